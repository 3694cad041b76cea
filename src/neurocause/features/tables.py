"""Reading the fields of a table, without those that give the label away."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from neurocause.cohort.columns import NOTES
from neurocause.errors import InputError, some
from neurocause.features.dataset import Table
from neurocause.features.labels import Labels
from neurocause.features.leaks import leaking_fields
from neurocause.features.transformer import Transformer
from neurocause.files import json_hash
from neurocause.settings import Settings
from neurocause.summaries.server import require_allowed
from neurocause.summaries.summarizer import Summaries, Summarizer


@dataclass(frozen=True)
class FieldTransformer(Transformer):
    """Takes a `Table`.

    columns     the fields to read; by default, all
    declared    those that the user vouches for, even if they give the label away
    summarizer  writes each row as sentences too
    withheld    copies of the label that every fold leaves out, so that no language model need be told them
    required    whether a row with none of the fields is beyond the predictor
    left_out    what the training rows showed to give the label away
    """

    columns: tuple[str, ...] | None = None
    declared: tuple[str, ...] = ()
    summarizer: Summarizer | None = None
    withheld: tuple[str, ...] = ()
    required: bool = False
    left_out: tuple[str, ...] = ()

    @property
    def is_required(self) -> bool:
        return self.required

    @property
    def fields(self) -> tuple[str, ...]:
        return self.columns or ()

    def without(self, names: list[str]) -> Self:
        """One that is not offered the fields with these `names`."""
        columns, declared = (tuple(name for name in each if name not in names) for each in (self.fields, self.declared))
        return replace(self, columns=columns, declared=declared)

    def present(self, data: Table) -> np.ndarray:
        return data.once(("present", self.columns), lambda: self._selected(data).present)

    def planned(self, data: Table, labels: Labels, train: np.ndarray) -> Self:
        return replace(self, columns=tuple(data.frame)) if self.columns is None else self

    def extract(self, data: Table, settings: Settings) -> Table:
        if data.sentences is not None:
            return data
        # A cohort's table has a schema, and its absent fields are reported where it is read.
        if data.schema is None and (absent := [name for name in self.fields if name not in data.frame]):
            raise InputError(f"The table has no column {some(absent)}. If no row has a value, add it as NaN.")
        summaries = self.summaries(data, settings)
        return data.once(
            ("extracted", self),
            lambda: replace(self._selected(data), sentences=summaries.sentences if summaries else None),
        )

    def summaries(self, data: Table, settings: Settings) -> Summaries | None:
        """The rows of `data` as sentences, with an account of how they were written; None without a summarizer.

        `settings` say where they are cached, and how a language model is reached.
        """
        summarizer, told = self.summarizer, [name for name in self.fields if name not in self.withheld]
        if summarizer is None or (schema := data.schema) is None:
            return None
        return data.once(
            (summarizer, *told), lambda: summarizer.write(data.frame, schema, told, data.identifiers, settings)
        )

    def fitted(self, data: Table, labels: Labels) -> Self:
        record = data.frame.drop(columns=NOTES, errors="ignore")
        return replace(self, left_out=tuple(leaking_fields(record, labels.task, labels.weights, self.declared)))

    def transform(self, data: Table) -> Table:
        table = data.without(*self.left_out)
        return replace(table, frame=table.frame.drop(columns=[*self.left_out, NOTES], errors="ignore"))

    def on_this_machine(self, settings: Settings) -> Self:
        if not (self.summarizer and self.summarizer.llm):
            return self
        if url := settings.llm_url or self.summarizer.url:
            require_allowed(url, settings.allow_remote_llm)
        return replace(self, summarizer=replace(self.summarizer, url=url))

    def description(self) -> dict[str, Any]:
        llm = self.summarizer and self.summarizer.llm
        return {
            "fields": [name for name in self.fields if name not in self.left_out],
            "llm": llm,
            "prompt": json_hash(self.summarizer.prompt) if self.summarizer and llm else None,
        }

    def _selected(self, data: Table) -> Table:
        return Table(data.frame if self.columns is None else data.frame.reindex(columns=self.columns))
