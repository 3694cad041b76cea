"""Numbers that are typed with more than digits: a unit (74 years), a maximum (29/30) or an assay's limit (>1700)."""

import re
from dataclasses import dataclass

import pandas as pd

from neurocause.cohort import values
from neurocause.cohort.descriptions import Description
from neurocause.cohort.vocabulary import kind_of, usual_range
from neurocause.errors import some

_QUANTITY = re.compile(
    r"(?P<limit>[<>≤≥]=?)?\s*(?P<number>[+\-−]?(?:\d[\d.,'’ ]*)?[.,]?\d(?:[eE][+-]?\d+)?)"
    r"(?:(?P<plus>\+)|\s*(?:/|of|out of)\s*(?P<maximum>\d{1,3})|(?P<gap>\s*)(?P<unit>(?:%|[^\W\d_])[\w/^.% ]{0,15}))?"
)
# Each unit with its other spellings.
_UNITS = {
    "years": r"y|y/?o|yrs?|years?( old)?|jahre?|j|ans|años|anni|anos|jaar|år",
    "months": r"mos?|months?",
    "weeks": r"wks?|weeks?",
    "days": r"days?",
    "seconds": r"s|secs?|seconds?",
    "points": r"pts?|points?",
    "kg/m2": r"kg/m\^?2",
}
_OTHER_UNITS = r"%|[cm]m3?|m[lg]|cc|kg|lbs?|min|ms|mmhg|bpm|[fpnμumk]?(g|mol|i?u)/[dmμu]?l"
_SMALLEST_MAXIMUM = 5  # 3/4 is a genotype
_MIN_DISTINCT = 3
_BEYOND_LIMIT = 0.05  # the share of measured values that may pass a limit, as those of another batch do


@dataclass(frozen=True)
class Quantities:
    """A column's cells with their unit or maximum taken off. `limits` holds < or > for the cells that give a limit."""

    cells: pd.Series
    typed: pd.Series
    limits: pd.Series
    unit: str = ""
    maximum: int | None = None
    are_grades: bool = False

    @classmethod
    def of(cls, cells: pd.Series, name: str, is_measure: bool) -> "Quantities":
        """A cell with another ending than most stays whole, and so is no number.

        `is_measure` says that the column is known to hold numbers, so that a single cell is proof enough.
        """
        is_typed = cells.str.contains(r"[^\d.,+\-eE]|\+$")
        parts = cells[is_typed].str.normalize("NFKC").str.extract(f"^{_QUANTITY.pattern}$").dropna(subset="number")
        is_measure = is_measure or kind_of(name) in ("age", "test")
        units = parts["unit"].map(unit_key, na_action="ignore")
        unit, maximum = _common_unit(parts, units, is_measure), _common_maximum(parts, is_measure)
        parts = parts[(units.isna() | (units == unit)) & (parts["maximum"].isna() | (parts["maximum"] == maximum))]
        signs = parts["limit"].fillna(parts["plus"]).dropna().astype(str).str[0]
        bare = cells.copy()
        bare[parts.index] = parts["number"]
        limits = signs.map({"<": "<", "≤": "<", ">": ">", "≥": ">", "+": ">"})
        # 0, 1+ and 2+ are categories.
        are_grades = not is_measure and (signs == "+").any() and bare.drop(signs.index).nunique() < _MIN_DISTINCT
        return cls(bare, cells, limits, unit, int(maximum) if maximum else None, bool(are_grades))

    def numbers(
        self, name: str, place: str, described: Description, table_mark: str, is_trained: bool
    ) -> tuple[pd.Series, list[str]]:
        """The numbers, and a problem for those that cannot be read safely."""
        numbers, problems = values.parse_numbers(self.cells, place, table_mark=table_mark)
        if problem := self._unit_problem(name, described, numbers.index):
            problems.append(f"{place}: {problem}")
        if problem := self._maximum_problem(name, described, numbers, is_trained):
            problems.append(f"{place}: {problem}")
        if not problems and not is_trained and len(odd := self._no_limits(numbers)):
            problems.append(
                f"{place}: {values.quote_rows(self.typed[odd])} is not a number, nor a limit at the end of a range of "
                'measured values. Write plain numbers, or in the JSON file list it under "Missing" or give the '
                'column "Levels".'
            )
        return numbers, problems

    def remarks(self, name: str) -> list[str]:
        counts = self.typed[self.limits.index].value_counts()
        if counts.empty:
            return []
        listing = some(f"{text} in {count}" for text, count in counts.items())
        return [f"{name}: {counts.sum()} values are given as a limit ({listing}), and are used as that limit."]

    def _unit_problem(self, name: str, described: Description, readable: pd.Index) -> str:
        if not self.unit:
            return ""
        has_unit = self.typed[readable].str.contains(r"%|[^\W\deE]")
        example = values.quote_rows(self.typed[readable][has_unit].head(2))
        if described.units:
            is_same = unit_key(described.units) == self.unit
            return "" if is_same else f"its unit is {described.units!r}, unlike that in {example}. Convert the values."
        is_usual = self.unit == "points" or (self.unit == "years" and (kind_of(name) == "age" or "educ" in name))
        if has_unit.all() or is_usual:
            return ""
        return (
            f"only some cells have a unit, as in {example}. If it is that of all, say so in the JSON file: "
            f'"{name}": {{"Units": "{self.unit}"}}. Otherwise convert those values.'
        )

    def _maximum_problem(self, name: str, described: Description, numbers: pd.Series, is_trained: bool) -> str:
        """A short form, such as the MoCA out of 22, is on another scale than the whole test."""
        if self.maximum is None or not (limits := described.range or usual_range(name)):
            return ""
        has_maximum = self.typed[numbers.index] != self.cells[numbers.index]
        example = values.quote_rows(self.typed[numbers.index][has_maximum].head(2))
        found = f"the score in {example} is out of {self.maximum}"
        remedy = "Put all scores on one scale, and write them as plain numbers."
        if is_trained and limits[1] != self.maximum:
            return f"{found}, but the model expects one out of {limits[1]:g}. {remedy}"
        plain = numbers[~has_maximum]
        if len(higher := plain[(plain > self.maximum) & (plain <= limits[1])]):
            others = values.quote_rows(self.typed[higher.index].head(2))
            return f"{found}, but that in {others} is higher. {remedy}"
        return ""

    def _no_limits(self, numbers: pd.Series) -> pd.Index:
        """The rows whose < or > marks a group, such as an age of <65, and not the end of what can be measured."""
        measured = numbers.drop(self.limits.index)
        if measured.nunique() < _MIN_DISTINCT:
            return self.limits.index
        beyond = [
            (measured > numbers[row] if sign == ">" else measured < numbers[row]).mean()
            for row, sign in self.limits.items()
        ]
        return self.limits.index[[share > _BEYOND_LIMIT for share in beyond]]


def unit_key(unit: str) -> str:
    """Equal for spellings of one unit."""
    key = values.spelling_key(unit)
    return next((name for name, pattern in _UNITS.items() if re.fullmatch(pattern, key)), key)


def _common_unit(parts: pd.DataFrame, units: pd.Series, is_measure: bool) -> str:
    """A known unit, or any word that stands apart after several numbers. `1 mild` and `017A` have none."""
    if units.isna().all():
        return ""
    unit = units.mode().iloc[0]
    own = parts[units == unit]
    is_word = (own["gap"] != "").all() and (is_measure or own["number"].nunique() >= _MIN_DISTINCT)
    is_known = unit in _UNITS or re.fullmatch(_OTHER_UNITS, unit)
    is_band = re.search(r"\d\d|\b(to|or|and|plus)\b", unit)
    are_decades = (own["number"] + own["gap"] + own["unit"]).str.fullmatch(r"\d0s").all() and len(own) > 1
    return unit if (is_known and not are_decades) or (is_word and not is_band) else ""


def _common_maximum(parts: pd.DataFrame, is_measure: bool) -> str:
    """The 30 of 29/30. A blood pressure of 120/80 has none."""
    if parts["maximum"].isna().all():
        return ""
    maximum = parts["maximum"].mode().iloc[0]
    scores = pd.to_numeric(parts.loc[parts["maximum"] == maximum, "number"].str.replace(",", "."), errors="coerce")
    is_score = is_measure or (scores.nunique() >= _MIN_DISTINCT and int(maximum) >= _SMALLEST_MAXIMUM)
    return maximum if is_score and scores.median() <= int(maximum) else ""
