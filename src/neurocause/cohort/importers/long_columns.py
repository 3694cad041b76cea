"""Which columns of a user's table of visits say who was seen, when, and what became of them."""

import re
from pathlib import Path

import pandas as pd

from neurocause.cohort import values
from neurocause.cohort.codes import is_usual_code, piles
from neurocause.cohort.columns import Column, possible_range
from neurocause.cohort.descriptions import Description, descriptions_place, parse_descriptions
from neurocause.cohort.formats.rows import column_key, header_keys
from neurocause.cohort.formats.table import ID, has_semicolons
from neurocause.cohort.importers.dates import parse_days
from neurocause.cohort.importers.follow_up import DAYS_PER_YEAR
from neurocause.cohort.importers.ledger import Ledger
from neurocause.cohort.importers.options import Options
from neurocause.cohort.quantities import Quantities, unit_key
from neurocause.cohort.sheets import read_sheet
from neurocause.cohort.value_labels import with_labels
from neurocause.cohort.vocabulary import kind_of
from neurocause.errors import InputError, raise_problems, some

_IDS = (ID, "subject_id", "patient_id", "id", "subject", "participant", "patient", "rid", "ptid", "pid", "record_id")
_DAYS_PER = {"years": DAYS_PER_YEAR, "months": DAYS_PER_YEAR / 12, "weeks": 7, "days": 1}
_UNIT_IN_NAME = {"days": "days?", "weeks": "weeks?", "months": "months?|mo", "years": "years?|yrs?"}
_TIME = re.compile(r"date|time|(^|_)(days?|weeks?|months?|years?|yrs|age)(_|$)")
_DIAGNOSIS = re.compile(r"dx|diagnosis|dem|dementia|demented")
_ONSET = re.compile(r"agedem|onset|(age|date|time|years?|months?).*dem|dem.*(age|date|time|years?|months?)")
_DEATH = re.compile(r"dea(d|th)|died|deceased|(^|_)dod(_|$)|vital")
_NONE = "none"
_FARTHEST_YEARS = 35  # of the usual onset or death from the last visit


class LongTable:
    """The table's `cells`, as text. A column is the one that an option names, or else the only one that fits."""

    def __init__(self, path: Path, options: Options, ledger: Ledger) -> None:
        self.path, self.options, self.ledger = path, options, ledger
        own_id = column_key(options.id) if options.id else _id_column(path)
        sheet = read_sheet(path, {own_id: ID} if own_id != ID else {})
        raise_problems(sheet.problems)
        ledger.tables.append(path)
        self.cells = sheet.cells
        self.descriptions = parse_descriptions(sheet.entries, descriptions_place(path), list(self.cells))
        self._labels, self.choices = sheet.labels, some(self.cells.columns.drop(ID), 20)
        if len(blank := self.cells.index[self.cells[ID].map(values.is_blank).astype(bool)]):
            raise InputError(f"{self.place(own_id)}: rows {some(blank)} have no id. Fill it in for every visit.")
        self.time = self._time_column()
        self.unit = self._unit()
        found = "as a date" if self.unit is None else f"in {self.unit}"
        ledger.remarks.append(f"People are told apart by {own_id}, and {self.time} says when they were seen, {found}.")

    def place(self, name: str) -> str:
        return f"{self.path}, column {name}"

    def named(self, name: str, option: str) -> str:
        if column_key(name) not in self.cells:
            raise InputError(f"{self.path}: there is no column {name}. Give {option} one of: {self.choices}.")
        return column_key(name)

    def described(self, name: str) -> Description:
        return self._labelled(name)[1]

    def recorded(self, name: str) -> pd.Series:
        cells, described = self._labelled(name)
        return values.known(values.recorded(cells, described), described.levels)

    def is_fixed(self, name: str) -> bool:
        """Whether no one has two values of it."""
        return bool(self.recorded(name).groupby(self.cells[ID]).nunique().max() <= 1)

    def numbers(self, name: str) -> pd.Series:
        """A code for a missing value is refused: here no later check would see it."""
        described, quantities = self.described(name), Quantities.of(self.recorded(name), name, is_measure=True)
        mark = values.decimal_mark((self.cells[each] for each in self.cells), "" if has_semicolons(self.path) else ".")
        numbers, problems = quantities.numbers(name, self.place(name), described, mark, is_trained=False)
        raise_problems(problems)
        limits = possible_range(name, Column(role="feature", reason="", described=described))
        codes = [code for code in piles(numbers.to_numpy()) if is_usual_code(code)]
        if (odd := ~numbers.between(*limits) if limits else numbers.isin(codes)).any():
            raise InputError(
                f"{self.place(name)}: {some(f'{each:g}' for each in numbers[odd].unique())} in rows "
                f'{some(numbers.index[odd])} seems no real value. List it under "Missing" in '
                f'{self.path.with_suffix(".json").name}, or give the column a "Range" there.'
            )
        return numbers.reindex(self.cells.index).astype(float)

    def days(self, name: str) -> pd.Series:
        """A column that is on the scale of `time`, in days."""
        if self.unit:
            return self.numbers(name) * _DAYS_PER[self.unit]
        days, problems = parse_days(self.recorded(name), self.place(name), self.options.dates)
        raise_problems(problems)
        return days.reindex(self.cells.index).astype(float)

    @property
    def resolution(self) -> float:
        """In days: how far rounding may have moved a time."""
        return _DAYS_PER[self.unit] if self.unit else 31

    def per_person(self, name: str) -> pd.Series:
        """`days` of a column that holds one time for each person, in any of their rows."""
        days = self._on_the_same_clock(name).groupby(self.cells[ID])
        if len(several := days.nunique().loc[lambda counts: counts > 1].index):
            raise InputError(f"{self.place(name)}: {some(several)} have several values, and it needs one per person.")
        if set(self.recorded(name).map(values.spelling_key)) == {"0", "1"}:
            raise InputError(f"{self.place(name)}: it says whether, and must say when, as {self.time} does.")
        return days.transform("first")

    def _on_the_same_clock(self, name: str) -> pd.Series:
        """In days. A column's name or `Units` may give it another unit than `time`, but not another zero."""
        unit = self._stated_unit(name)
        if not self.unit:
            return self.days(name)
        days = self.numbers(name) * _DAYS_PER[unit or self.unit]
        beyond = (days - self.days(self.time).groupby(self.cells[ID]).transform("max")).median()
        if (unit and _is_age(name) != _is_age(self.time)) or abs(beyond) > _FARTHEST_YEARS * DAYS_PER_YEAR:
            raise InputError(
                f"{self.place(name)}: it does not count from the same zero as {self.time}, as when only one is an age. "
                "Give both as ages, as dates or as times since baseline; --time names another column for the visits."
            )
        return days

    def _stated_unit(self, name: str) -> str:
        in_name = (unit for unit, word in _UNIT_IN_NAME.items() if re.search(rf"(^|_)({word})(_|$)", name))
        unit = unit_key(self.described(name).units) or next(in_name, "years" if _is_age(name) else "")
        return unit if unit in _DAYS_PER else ""

    def diagnosis_column(self) -> str | None:
        plain = [name for name in self.cells if _DIAGNOSIS.fullmatch(name)]
        fitting = plain or [name for name in self.cells if kind_of(name) == "diagnosis" and not _ONSET.search(name)]
        return self._chosen(self.options.diagnosis, "--diagnosis", fitting, "who has dementia")

    def onset_column(self, is_needed: bool) -> str | None:
        fitting = [name for name in self.cells if is_needed and _ONSET.search(name) and self.is_fixed(name)]
        return self._chosen(self.options.onset, "--onset", fitting, "when dementia began")

    def death_column(self, is_known: bool) -> str | None:
        """Passing over a column of deaths would overstate every risk, so one that cannot be read stops the import."""
        about = [name for name in self.cells if not is_known and _DEATH.search(name)]
        fitting = [name for name in about if _TIME.search(name) or self.recorded(name).nunique() > 3]
        if about and not fitting and not self.options.death:
            raise InputError(
                f"{self.place(about[0])}: it tells of deaths, but not when. Name a column that does with --death, or "
                f"give --death {_NONE} to count the dead as censored, which overstates the risk."
            )
        return self._chosen(self.options.death, "--death", fitting, "when people died")

    def _chosen(self, asked: str | None, option: str, fitting: list[str], meaning: str) -> str | None:
        if asked:
            return None if asked.casefold() == _NONE else self.named(asked, option)
        if len(fitting) > 1:
            raise InputError(f"{self.path}: which of {some(fitting)} says {meaning}? Name it with {option}.")
        self.ledger.remarks += [f"{name} is taken to say {meaning}; {option} names another." for name in fitting]
        return next(iter(fitting), None)

    def _time_column(self) -> str:
        if self.options.time:
            return self.named(self.options.time, "--time")
        varying = [name for name in self.cells if _TIME.search(name) and not self.is_fixed(name)]
        # A date is the most exact, and an age often the least. What is measured, such as a walking time, is neither.
        dates = [name for name in varying if "date" in name]
        times = [name for name in varying if kind_of(name) not in ("age", "test", "measure")]
        fitting = dates or times or [name for name in varying if kind_of(name) == "age"]
        if len(fitting) != 1:
            choices = some(fitting) if fitting else self.choices
            raise InputError(f"{self.path}: which column says when each visit was? Name it with --time: {choices}.")
        return fitting[0]

    def _unit(self) -> str | None:
        """None for dates."""
        cells = self.recorded(self.time)
        are_numbers = values.is_numeric(Quantities.of(cells, self.time, is_measure=True).cells, Description())
        if "date" in self.time or not are_numbers or cells.str.fullmatch(r"(19|20)\d{6}").all():
            return None
        unit = self.options.unit or self._stated_unit(self.time)
        if unit not in _DAYS_PER:
            raise InputError(f"{self.place(self.time)}: in what unit? Give --unit {' or '.join(_DAYS_PER)}.")
        return unit

    def _labelled(self, name: str) -> tuple[pd.Series, Description]:
        cells, described = self.cells[name], self.descriptions.get(name, Description())
        if name in self._labels and name != ID:
            return with_labels(name, values.recorded(cells, described), self._labels[name], described, False)
        return cells, described


def _is_age(name: str) -> bool:
    return bool(re.search(r"(^|_)age(?!nt)|(death|onset|dem)age$", name)) or kind_of(name) == "age"


def _id_column(path: Path) -> str:
    header = header_keys(path, _IDS)
    found = [name for name in _IDS if name in header]
    if ID not in found and len(found) != 1:
        raise InputError(f"{path}: which column says whose each visit is? Name it with --id.")
    return found[0]
