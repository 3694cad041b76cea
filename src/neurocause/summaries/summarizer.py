"""Summaries of a cohort's records, by the template or by a language model whose every sentence is checked."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from neurocause.cohort.cohort import Schema
from neurocause.cohort.columns import NOTES
from neurocause.errors import InputError
from neurocause.settings import Settings
from neurocause.summaries import notes
from neurocause.summaries.asking import AGAINST_THINKING, cached_replies
from neurocause.summaries.check import is_faithful
from neurocause.summaries.facts import Fact, Sentence, facts
from neurocause.summaries.personal import blank_in_category
from neurocause.summaries.prompt import chat, read_prompt
from neurocause.summaries.reply import Failure, Reply
from neurocause.summaries.server import require_allowed


@dataclass(frozen=True)
class Summaries:
    """Some rows' summaries, and how they were written.

    Parameters
    ----------
    sentences : a list for each row
    replaced, withheld : (rows,) counts
        Of the model's sentences that the template's replaced, and of the notes' that may state the diagnosis.
    too_long : int
        The sentences of notes that were past the limits of length.
    llm : the model's name, or None for the template
    causes : the replaced sentences, counted by what became of their reply
    """

    sentences: list[list[Sentence]]
    replaced: list[int]
    withheld: list[int]
    too_long: int
    llm: str | None
    causes: Counter[str]

    def account(self) -> str:
        """A few sentences on who wrote the summaries, and on what was replaced or left out."""
        total, replaced = sum(map(len, self.sentences)), sum(self.replaced)
        causes = "; ".join(f"{count} {cause}" for cause, count in self.causes.most_common())
        if not self.llm:
            account = f"The template wrote {total} sentences."
        elif not replaced:
            account = f"{self.llm} wrote {total} sentences, and all passed the fact check."
        elif replaced == total:
            account = f"No reply of {self.llm} could be used, so the template wrote all {total} sentences: {causes}."
        else:
            account = (
                f"{self.llm} wrote {total} sentences, of which {replaced} ({replaced / total:.0%}) were replaced by "
                f"the template's: {causes}."
            )
        if Failure.THINKING in self.causes:
            account += f" {AGAINST_THINKING}"
        if any(self.withheld):
            account += f" {sum(self.withheld)} sentences of notes were withheld, as they may state the diagnosis."
        if self.too_long:
            account += f" {self.too_long} sentences of notes were past the limits of length, and left out."
        return account


@dataclass(frozen=True)
class Summarizer:
    """How summaries are made. A saved model keeps its summarizer, and so makes new ones the same way.

    Parameters
    ----------
    llm : a language model's name or folder, or None for the template
    url : the server that runs it, or None to run it here
    prompt : the text of its instructions
    blanks_names : bool
        Whether names in notes and free text are blanked. For a server they always are.
    """

    llm: str | None = None
    url: str | None = None
    prompt: str = ""
    blanks_names: bool = True

    @classmethod
    def of(cls, settings: Settings) -> "Summarizer":
        """The one that `settings` ask for. Refuses a remote server unless they allow it."""
        if not settings.llm:
            if settings.llm_url or settings.llm_prompt:
                raise InputError("--llm-url and --llm-prompt need --llm, the name of the model.")
            return cls()
        if settings.llm_url:
            require_allowed(settings.llm_url, settings.allow_remote_llm)
        is_folder = not settings.llm_url and Path(settings.llm).is_dir()
        name = str(Path(settings.llm).resolve()) if is_folder else settings.llm
        return cls(name, settings.llm_url, read_prompt(settings.llm_prompt))

    def write(
        self, rows: pd.DataFrame, schema: Schema, fields: list[str], identifiers: Sequence[str], settings: Settings
    ) -> Summaries:
        """Summarise every row.

        Parameters
        ----------
        rows : data frame with a row per visit
        schema : Schema
            What the columns and their codes mean.
        fields : the columns to summarise
        identifiers : the columns whose values no sentence may repeat
        settings : Settings
            The cache, the device and the server's limits.
        """
        columns = {name: schema.columns[name] for name in fields}
        telltale, records, withheld, too_long = notes.telltale_pattern(schema), [], [], 0
        blanks_names = self.blanks_names or bool(self.url)
        free = [name for name, own in columns.items() if not (own.numeric or own.described.levels or name == NOTES)]
        for row in rows.to_dict("records"):
            text = row[NOTES] if NOTES in fields and not pd.isna(row.get(NOTES)) else ""
            own_names = [str(row[name]) for name in identifiers if not pd.isna(row[name])]
            cleared = notes.clear(text, telltale, own_names, blanks_names)
            if blanks_names:
                row |= {name: blank_in_category(row[name]) for name in free if not pd.isna(row.get(name))}
            records.append(facts(row, columns, cleared.sentences))
            withheld.append(cleared.withheld)
            too_long += cleared.too_long

        replies = self._replies(list(dict.fromkeys(fact for record in records for fact in record)), settings)
        own, unused = {}, {}
        for fact, reply in replies.items():
            if reply.text and is_faithful(reply.text, fact):
                own[fact] = Sentence(fact.column, fact.heading, reply.text.removesuffix(".") + ".")
            else:
                unused[fact] = reply.failure or "failed the fact check"
        sentences = [[own.get(fact) or fact.plainly() for fact in record] for record in records]
        replaced = [sum(fact in unused for fact in record) for record in records]
        causes = Counter(unused[fact] for record in records for fact in record if fact in unused)
        return Summaries(sentences, replaced, withheld, too_long, self.llm, causes)

    def _replies(self, distinct: list[Fact], settings: Settings) -> dict[Fact, Reply]:
        """A fact that many participants share is asked once."""
        if not self.llm:
            return {}
        chats = [chat(self.prompt, fact) for fact in distinct]
        return dict(zip(distinct, cached_replies(self.llm, self.url, chats, settings), strict=True))
