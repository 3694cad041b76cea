"""What a language model answered, apart from what it thought first, or why there is no answer."""

import re
from collections.abc import Generator
from enum import StrEnum
from typing import NamedTuple

THINKING_TOKENS = 4096
# The marks of Qwen, DeepSeek and most others; then Mistral's, Gemma's and gpt-oss's.
_TAG = "(?:think|thinking|thought|reasoning)"
_OPENING = rf"<{_TAG}>|\[THINK\]|<\|channel>thought|<\|channel\|>analysis"
_CLOSING = rf"</{_TAG}>|\[/THINK\]|<channel\|>|<\|channel\|>final<\|message\|>"


class Failure(StrEnum):
    """Each completes a sentence about a reply."""

    THINKING = "ran out of tokens while the model was still thinking"
    CUT_OFF = "ran past the limit of length"
    EMPTY = "came back empty"
    DECLINED = "got a refusal from the server or its content filter"


class Reply(NamedTuple):
    """There is a `text` or a `failure`, never both."""

    text: str = ""
    failure: Failure | None = None

    @classmethod
    def of(cls, output: str, ended: bool, has_thought: bool = False) -> "Reply":
        """`has_thought` is what is known from elsewhere than the output's own marks."""
        if not ended:
            return cls(failure=Failure.THINKING if has_thought or shows_thought(output) else Failure.CUT_OFF)
        text = " ".join(after_thought(output).split())
        return cls(text) if text else cls(failure=Failure.EMPTY)


Replies = Generator[tuple[int, Reply], None, None]  # each with the position of its chat


def shows_thought(output: str) -> bool:
    """An empty pair of marks is how a model passes thinking over."""
    output = re.sub(rf"(?:{_OPENING})\s*(?:{_CLOSING})", "", output)
    return bool(re.search(f"{_OPENING}|{_CLOSING}", output))


def opens_thought(prompt: str) -> bool:
    """Some chat templates write the opening mark themselves, so the output has only the closing one."""
    return bool(re.search(rf"(?:{_OPENING})\s*$", prompt))


def after_thought(output: str) -> str:
    answer = re.split(_CLOSING, output)[-1]
    return re.split(_OPENING, answer)[0]
