"""The prompt template: chat turns, each under a line `[system]`, `[user]` or `[assistant]`.

A prompt holds one fact and nothing else of the record, so a model cannot tie a value to another field.
"""

import json
import re
from pathlib import Path
from string import Template

from neurocause.errors import InputError
from neurocause.files import read_text
from neurocause.summaries.facts import Fact

Chat = list[dict[str, str]]
DEFAULT = Path(__file__).with_name("prompt.txt")
_PLACEHOLDERS = {"field", "value", "heading"}


def read_prompt(path: Path | None) -> str:
    path = path or DEFAULT
    if not path.is_file():
        raise InputError(f"{path}: no such prompt file. Start from a copy of {DEFAULT}.")
    text = read_text(path)
    used = set(Template(text).get_identifiers())
    if not Template(text).is_valid() or not {"field", "value"} <= used <= _PLACEHOLDERS:
        raise InputError(f"{path}: a prompt needs $field and $value, may use $heading, and writes a dollar as $$.")
    return text


def chat(prompt: str, fact: Fact) -> Chat:
    """The turns are cut before the fact goes in, as quoted strings, so its text can never start a turn."""
    parts = {"field": fact.label, "value": fact.value, "heading": fact.heading}
    # Angle brackets are escaped too: chat models mark their own turns with tokens like <|im_end|>.
    quoted = {name: json.dumps(text, ensure_ascii=False).replace("<", r"\u003c") for name, text in parts.items()}
    before, *rest = re.split(r"^\[(system|user|assistant)\]\s*$", prompt, flags=re.MULTILINE | re.IGNORECASE)
    turns = [("user", before), *zip(rest[::2], rest[1::2], strict=True)]
    return [
        {"role": role.lower(), "content": Template(text.strip()).substitute(quoted)}
        for role, text in turns
        if text.strip()
    ]


def without_system(turns: Chat) -> Chat:
    """For a model that has no system role: the instructions open the user's turn that follows them."""
    merged: Chat = []
    for turn in turns:
        role = "user" if turn["role"] == "system" else turn["role"]
        if merged and merged[-1]["role"] == role:
            merged[-1] = {"role": role, "content": f"{merged[-1]['content']}\n\n{turn['content']}"}
        else:
            merged.append({"role": role, "content": turn["content"]})
    return merged
