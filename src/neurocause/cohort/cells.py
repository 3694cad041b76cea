"""From one column of a table's text to its role and its values."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from neurocause.cohort import values
from neurocause.cohort.cohort import KEYS, Schema
from neurocause.cohort.columns import SCAN_COLUMNS, Column, assign_role
from neurocause.cohort.descriptions import Description
from neurocause.cohort.formats.statistical import VariableLabels
from neurocause.cohort.formats.table import ID, has_semicolons
from neurocause.cohort.quantities import Quantities, unit_key
from neurocause.cohort.value_labels import labelled_numbers, with_labels
from neurocause.cohort.vocabulary import is_often_zero, stage
from neurocause.errors import some

_ANY_AMOUNT = (0, 1e300)  # JSON has no infinity


@dataclass(frozen=True)
class ReadColumn:
    """`cells` holds the recorded values, by row number."""

    column: Column
    cells: pd.Series
    problems: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


class ColumnReader:
    """With `like`, the schema of a training cohort, columns take their roles and levels from it."""

    def __init__(
        self, path: Path, table: pd.DataFrame, labels: Mapping[str, VariableLabels], like: Schema | None
    ) -> None:
        self.path, self.table, self.labels, self.like = path, table, labels, like
        # Spreadsheets separate cells by semicolons where the comma marks decimals, and the point thousands.
        unshown = "" if has_semicolons(path) else "."
        self.decimal_mark = values.decimal_mark((table[name] for name in table if name not in KEYS), unshown)

    def read(self, name: str, described: Description) -> ReadColumn:
        """The column called `name`, with its role and values. `described` is its entry in the JSON file."""
        is_data = name not in (*KEYS, *SCAN_COLUMNS)
        trained = self.like.columns.get(name) if self.like and is_data else None
        was_numeric = bool(trained and trained.numeric)
        cells = self.table[name]
        if name in self.labels and is_data:
            cells = values.recorded(cells, described)
            cells, described = with_labels(name, cells, self.labels[name], described, was_numeric)
        problems = []
        if trained:
            problems = _coding_conflicts(self._place(name), trained, described)
            if not was_numeric:
                cells = _decoded(cells, described, values.levels_of(name, trained.described))
            missing = [*trained.described.missing, *described.missing]
            described = trained.described.model_copy(update={"missing": missing})
        cells = values.recorded(cells, described)

        quantities = Quantities.of(values.known(cells), name, was_numeric or bool(described.units))
        numeric = values.is_numeric(quantities.cells, described) and not quantities.are_grades
        shown = quantities.cells if numeric else cells
        role, reason = assign_role(name, shown.set_axis(self.table[ID][shown.index]), numeric, described)
        if trained and role != "weight" and not (role == "group" and trained.role != "feature"):
            role, reason, numeric = trained.role, trained.reason, trained.numeric
        elif self.like and role in ("feature", "text"):
            role, reason = "ignore", "not in the training cohort"
        numeric = numeric and role in ("feature", "confounder", "weight") and name != "site"
        column = Column(role=role, reason=reason, numeric=numeric, described=described)
        if trained:
            column = column.model_copy(update={"block": trained.block})

        if name in KEYS:
            read = ReadColumn(column, self.table[name].astype(str))
        elif numeric:
            read = self._numbers(name, column, quantities, was_numeric)
        elif name == "diagnosis":
            read = self._diagnoses(name, column, cells)
        elif role in ("feature", "confounder"):
            read = ReadColumn(column, values.parse_categories(cells, values.levels_of(name, described)).astype(object))
        else:
            read = ReadColumn(column, cells.astype(object))
        return replace(read, problems=problems + read.problems)

    def _place(self, name: str) -> str:
        return f"{self.path}, column {name}"

    def _numbers(self, name: str, column: Column, quantities: Quantities, was_numeric: bool) -> ReadColumn:
        described = column.described
        numbers, problems = quantities.numbers(name, self._place(name), described, self.decimal_mark, was_numeric)
        described = described.model_copy(update={"units": described.units or quantities.unit})
        if quantities.maximum and not described.range:  # a model keeps it, to refuse scores out of another
            described = described.model_copy(update={"range": (0, quantities.maximum)})
        if is_often_zero(name) and not described.range:  # or its few other values would pass for codes
            described = described.model_copy(update={"range": _ANY_AMOUNT})
        column = column.model_copy(update={"described": described})
        remarks = quantities.remarks(name) + labelled_numbers(
            name, quantities.typed, self.labels.get(name, VariableLabels())
        )
        return ReadColumn(column, numbers, problems, remarks)

    def _diagnoses(self, name: str, column: Column, cells: pd.Series) -> ReadColumn:
        listed = column.described.levels
        levels = listed or dict.fromkeys(self.like.classes if self.like else [], "")
        diagnoses = values.known(values.parse_categories(cells, levels), levels).astype(object)
        remarks, problems = [], []
        if len(unknown := cells.drop(diagnoses.index)):
            remarks.append(
                f"{some(map(repr, unknown.unique()))} in {len(unknown)} rows counts as no diagnosis. "
                'To make it a class, list it in "Levels".'
            )
        if listed and not self.like:
            problems = [
                f"{self._place(name)}, row {some(same.index)}: {label!r} is not among the Levels "
                f'({", ".join(levels)}). Correct it, or add it to "Levels" or "Missing" in the JSON file.'
                for label, same in diagnoses[~diagnoses.isin(levels)].groupby(diagnoses)
            ]
        return ReadColumn(column, diagnoses, problems, remarks)


def _coding_conflicts(place: str, trained: Column, described: Description) -> list[str]:
    """A column whose units or codes mean something else here would be misread without a trace."""
    if trained.role not in ("feature", "label"):
        return []
    before = trained.described
    pairs = [("its unit", before.units, described.units)]
    pairs += [
        (f"code {code}", before.levels.get(code, ""), now)
        for code, now in described.levels.items()
        if now != code and (trained.role == "feature" or stage(code) is None)
    ]
    return [
        f"{place}: {what} is {now!r} here but {then!r} in the training cohort. Recode it, or describe it alike."
        for what, then, now in pairs
        if then and now and unit_key(then).rstrip("s") != unit_key(now).rstrip("s")
    ]


def _decoded(cells: pd.Series, described: Description, trained_levels: Mapping[str, str]) -> pd.Series:
    """Codes that the training cohort did not have give way to their meaning, where it had that as a category."""
    known = set(map(values.spelling_key, [*trained_levels, *trained_levels.values()]))
    meanings = {
        values.spelling_key(code): meaning
        for code, meaning in described.levels.items()
        if meaning and values.spelling_key(code) not in known and values.spelling_key(meaning) in known
    }
    return values.recorded(cells, described).map(lambda cell: meanings.get(values.spelling_key(cell), cell))
