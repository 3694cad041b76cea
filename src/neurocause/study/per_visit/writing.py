"""Summaries of a cohort's records, by the template or by a language model whose every sentence is checked."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import KEYS, Cohort, Schema
from neurocause.cohort.columns import NOTES
from neurocause.devices import resolve_device
from neurocause.errors import InputError
from neurocause.settings import Settings
from neurocause.study.execution.cache import Cache, read_entry, write_entry
from neurocause.study.execution.parallel import tracked
from neurocause.summaries import notes
from neurocause.summaries.check import is_faithful
from neurocause.summaries.facts import Fact, Sentence, facts
from neurocause.summaries.local import local_replies
from neurocause.summaries.personal import blank_in_category
from neurocause.summaries.prompt import chat, read_prompt
from neurocause.summaries.server import require_allowed, server_replies


@dataclass(frozen=True)
class Summaries:
    """Each row's sentences; how many of the model's were `replaced`, and how many of the notes' `withheld`."""

    sentences: list[list[Sentence]]
    replaced: list[int]
    withheld: list[int]
    too_long: int
    llm: str | None

    def account(self) -> str:
        total, replaced = sum(map(len, self.sentences)), sum(self.replaced)
        author = f"The template wrote {total} sentences."
        if self.llm:
            author = (
                f"{self.llm} wrote {total} sentences; {replaced} ({replaced / max(total, 1):.0%}) failed the "
                "fact check and were replaced by the template's."
            )
        withheld = f" {sum(self.withheld)} sentences of notes were withheld, as they may state the diagnosis."
        too_long = f" {self.too_long} sentences of notes were past the limits of length, and left out."
        return author + (withheld if any(self.withheld) else "") + (too_long if self.too_long else "")


@dataclass(frozen=True)
class Writer:
    """How summaries are made. A saved model keeps its writer, and so makes new ones the same way."""

    llm: str | None = None
    url: str | None = None
    prompt: str = ""
    blanks_names: bool = True  # for a server they always are

    @classmethod
    def of(cls, settings: Settings) -> "Writer":
        if not settings.llm:
            if settings.llm_url or settings.llm_prompt:
                raise InputError("--llm-url and --llm-prompt need --llm, the name of the model.")
            return cls()
        if settings.llm_url:
            require_allowed(settings.llm_url, settings.allow_remote_llm)
        is_folder = not settings.llm_url and Path(settings.llm).is_dir()
        name = str(Path(settings.llm).resolve()) if is_folder else settings.llm
        return cls(name, settings.llm_url, read_prompt(settings.llm_prompt))

    def write(self, cohort: Cohort, schema: Schema, fields: list[str], settings: Settings) -> Summaries:
        """Summarise the `fields` of every row, reading them as `schema` says."""
        columns = {name: schema.columns[name] for name in fields}
        identifiers = [*KEYS, *cohort.schema.with_role("identifier"), *cohort.schema.with_role("group")]
        telltale, records, withheld, too_long = notes.telltale_pattern(schema), [], [], 0
        blanks_names = self.blanks_names or bool(self.url)
        free = [name for name, own in columns.items() if not (own.numeric or own.described.levels or name == NOTES)]
        for row in cohort.rows.to_dict("records"):
            text = row[NOTES] if NOTES in fields and not pd.isna(row.get(NOTES)) else ""
            own_names = [str(row[name]) for name in identifiers if not pd.isna(row[name])]
            cleared = notes.clear(text, telltale, own_names, blanks_names)
            row |= {name: blank_in_category(row[name]) for name in free if blanks_names and not pd.isna(row.get(name))}
            records.append(facts(row, columns, cleared.sentences))
            withheld.append(cleared.withheld)
            too_long += cleared.too_long

        own = self._own_sentences(list(dict.fromkeys(fact for record in records for fact in record)), settings)
        sentences = [[own.get(fact) or fact.plainly() for fact in record] for record in records]
        replaced = [sum(fact not in own for fact in record) if self.llm else 0 for record in records]
        return Summaries(sentences, replaced, withheld, too_long, self.llm)

    def _own_sentences(self, distinct: list[Fact], settings: Settings) -> dict[Fact, Sentence]:
        """The model's sentences that pass the check. A fact that many participants share is asked once."""
        if not self.llm:
            return {}
        cache, chats = Cache(settings, "summaries"), {fact: chat(self.prompt, fact) for fact in distinct}
        files = [] if self.url else sorted(Path(self.llm).glob("*.*"))
        version = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        paths = {fact: cache.path(self.llm, self.url, version, turns) for fact, turns in chats.items()}
        replies = {fact: str(entry["reply"]) for fact, path in paths.items() if (entry := read_entry(path))}
        if waiting := [fact for fact in distinct if fact not in replies]:
            asked = [chats[fact] for fact in waiting]
            if self.url:
                answers = server_replies(self.llm, self.url, settings, asked)
            else:
                answers = local_replies(self.llm, resolve_device(settings.device), asked)
            for position, reply in tracked(answers, len(waiting), "Summaries", settings):
                replies[fact := waiting[position]] = reply = " ".join(reply.split())
                if reply or not self.url:  # a server may do better next time
                    write_entry(paths[fact], {"reply": np.array(reply)})
        faithful = {fact: reply for fact, reply in replies.items() if is_faithful(reply, fact)}
        return {
            fact: Sentence(fact.column, fact.heading, reply.removesuffix(".") + ".") for fact, reply in faithful.items()
        }
