"""A study's table, read variable by variable against what is documented."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import pandas as pd

from neurocause.cohort import values
from neurocause.cohort.descriptions import Description
from neurocause.cohort.formats.table import read_columns
from neurocause.cohort.importers.dates import parse_days
from neurocause.cohort.importers.finding import Signature
from neurocause.cohort.importers.ledger import Ledger
from neurocause.cohort.importers.vocabulary import FIELDS
from neurocause.errors import raise_problems

Codes = Mapping[str, str | None]  # a pattern of lower-case cells, and our word for it or None for "not known"
# A few stray values are slips of data entry. More mean that the column is not what we take it for.
_STRAY_SHARE = 0.02
_MM3_PER_ML = 1000


class SourceTable:
    """An absent column reads as empty. Problems gather until `check`. `missing` are codes of every column."""

    def __init__(
        self, path: Path, signature: Signature, keep: Collection[str], ledger: Ledger, missing: Sequence[float] = ()
    ) -> None:
        self.path, self.ledger, self.missing = path, ledger, missing
        names = {name for names in signature for name in names.split("|")}
        self.cells, self.problems = read_columns(path, signature[0].split("|"), {*names, *keep})
        ledger.tables.append(path)

    def check(self) -> None:
        raise_problems(self.problems)

    def place(self, name: str) -> str:
        return f"{self.path}, column {name.upper()}"

    def text(self, name: str) -> pd.Series:
        return self._spread(name, self._distinct(name)).astype(object)

    def words(self, name: str) -> pd.Series:
        """Text in one spelling, in lower case."""
        return self._spread(name, self._distinct(name).map(values.spelling_key)).astype("str")

    def ids(self, name: str, pattern: str, example: str) -> pd.Series:
        """In capitals. Every row must have one."""
        cells = self.cells[name].str.normalize("NFKC").str.upper().str.removeprefix("'")
        if len(wrong := self.cells[name][~cells.str.fullmatch(pattern)]):
            self.problems.append(
                f"{self.place(name)}: no id like {example} in {values.quote_rows(wrong)}. Correct or delete the row."
            )
            self.check()
        return cells.astype(object)

    def numbers(
        self, name: str, limits: tuple[float, float], missing: Sequence[float] = (), censored: bool = False
    ) -> pd.Series:
        """With `censored`, a value beyond an assay's range, such as >1700, is taken as that bound."""
        if name not in self.cells:
            return self._empty()
        cells = self._distinct(name, missing)
        plain = cells.str.replace(r"^[<>≤≥]=?\s*", "", regex=True) if censored else cells
        numbers, problems = values.parse_numbers(plain, self.place(name), "Write a plain number, or empty the cell.")
        self.problems += problems
        if censored and (bounds := self._spread(name, cells[plain != cells]).count()):
            self.ledger.remarks.append(f"{name.upper()}: {bounds} censored values were set to the assay's bound.")
        inside = numbers.between(*limits)
        self._strays(name, cells, numbers.index[~inside], f"from {limits[0]:g} to {limits[1]:g}")
        return self._spread(name, numbers[inside]).astype(float)

    def whole_numbers(self, name: str, limits: tuple[float, float], missing: Sequence[float] = ()) -> pd.Series:
        """For a code or a part of a date. A fraction there, as in 1.234, has a thousands separator or is a slip."""
        numbers = self.numbers(name, limits, missing)
        if (fractional := numbers % 1 > 0).any():
            self.problems.append(
                f"{self.place(name)}: not a whole number in {values.quote_rows(self.cells[name][fractional])}. "
                "Write it with no separator."
            )
        return numbers.mask(fractional)

    def measure(self, field: str, name: str, missing: Sequence[float] = (), censored: bool = False) -> pd.Series:
        """The numbers of a field of the vocabulary."""
        limits = FIELDS[field].limits
        assert limits
        self.ledger.described[field] = {"Missing": [*self.missing, *missing]}
        return self.numbers(name, limits, missing, censored)

    def millilitres(self, field: str, names: Sequence[str]) -> pd.Series:
        """A volume of the vocabulary: the sum of some columns in mm³."""
        limits = FIELDS[field].limits
        assert limits
        in_mm3 = limits[0] * _MM3_PER_ML / len(names), limits[1] * _MM3_PER_ML / len(names)
        parts = pd.concat([self.numbers(name, in_mm3, missing=[0]) for name in names], axis=1)
        return parts.sum(axis=1, skipna=False) / _MM3_PER_ML

    def codes(self, name: str, codes: Codes) -> pd.Series:
        if name not in self.cells:
            return self._empty().astype(object)
        cells = self._distinct(name)
        patterns = _patterns(cells, codes)
        self._stray_codes(name, cells, patterns, codes)
        return self._spread(name, patterns.dropna().map(codes)).astype(object)

    def ticked_codes(self, name: str, codes: Codes, several: str) -> pd.Series:
        """For a question that allows several answers, such as `4|5`. Those that mean different things are `several`."""
        cells = self._distinct(name)
        answers = cells.str.split(r"\s*[|:;]\s*").explode()
        patterns = _patterns(answers, codes)
        self._stray_codes(name, cells, patterns, codes)
        meanings = patterns.drop(patterns.index[patterns.isna()]).map(codes).dropna().groupby(level=0)
        return self._spread(name, meanings.first().where(meanings.nunique() == 1, several)).astype(object)

    def days(self, name: str, order: str | None) -> pd.Series:
        days, problems = parse_days(self._distinct(name), self.place(name), order)
        self.problems += problems
        return self._spread(name, days).astype(float)

    def _distinct(self, name: str, missing: Sequence[float] = ()) -> pd.Series:
        """Each recorded spelling once, under its first row: a long column has few."""
        cells = self.cells[name].drop_duplicates() if name in self.cells else pd.Series([], dtype=object)
        return values.recorded(cells, Description(missing=[str(code) for code in (*self.missing, *missing)]))

    def _empty(self) -> pd.Series:
        return pd.Series(float("nan"), index=self.cells.index)

    def _spread(self, name: str, distinct: pd.Series) -> pd.Series:
        if distinct.empty:
            return self._empty()
        return self.cells[name].map(dict(zip(self.cells[name][distinct.index], distinct, strict=True)))

    def _stray_codes(self, name: str, recorded: pd.Series, patterns: pd.Series, codes: Codes) -> None:
        known = ", ".join(pattern.split("|")[0] for pattern in codes)
        self._strays(name, recorded, patterns.index[patterns.isna()].unique(), f"among the documented codes ({known})")

    def _strays(self, name: str, recorded: pd.Series, rows: pd.Index, expected: str) -> None:
        if rows.empty:
            return
        strays = self._spread(name, recorded[rows]).dropna()
        finding = f"{self.place(name)}: not {expected} in {values.quote_rows(strays)}."
        if len(strays) > _STRAY_SHARE * self._spread(name, recorded).count():
            self.problems.append(f"{finding} Correct or empty these cells.")
        else:
            self.ledger.remarks.append(f"{finding} These count as missing.")


def _patterns(cells: pd.Series, codes: Codes) -> pd.Series:
    """The pattern that each cell fits, if any."""
    keys = cells.map(values.spelling_key)
    return keys.map(lambda key: next((pattern for pattern in codes if re.fullmatch(pattern, key)), None))


def first_recorded(*columns: pd.Series) -> pd.Series:
    """For a variable that changed its name between versions of a form."""
    merged = columns[0]
    for column in columns[1:]:
        merged = merged.where(merged.notna(), column)
    return merged


def numbered(prefix: str, numbers: pd.Series, digits: int = 1) -> pd.Series:
    """Whole numbers as names: 2 becomes ADNI-002."""
    return numbers.map({number: f"{prefix}{int(number):0{digits}d}" for number in numbers.dropna().unique()})
