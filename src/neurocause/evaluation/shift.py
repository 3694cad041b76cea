"""New rows that a model must not judge: in other units or codes than its training rows, or with an impossible value.

A profile holds means and spreads, and no value that is one participant's.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from neurocause.cohort import region_order
from neurocause.cohort.codes import is_usual_code
from neurocause.cohort.cohort import Cohort, Scan
from neurocause.cohort.columns import MATRICES, Column, is_cognitive_test, possible_range
from neurocause.cohort.values import is_among
from neurocause.cohort.volume_screening import in_other_units, usual_peak
from neurocause.errors import raise_problems, some
from neurocause.models.fields import MIN_PARTICIPANTS

_MIN_ROWS = 3  # to speak of a table as a whole
_MIN_TRAINED = 30  # people, to take what they never had as impossible
_MAX_CODES = 5
_FAR_CODE, _FAR_PERSON = 4.0, 10.0  # deviations
# The same for a table's median, by whether the field has a range and the table ten rows.
_FAR_TABLE = {(True, False): 6.0, (True, True): 3.5, (False, False): 3.5, (False, True): 2.5}
_NARROWER = 10
_MANY = 0.2
_FAR_OUTSIDE = "far outside anything that was seen in training"
_SCANS_IN_MEAN, _SCANS_REORDERED = 200, 30
_FEWER = 0.2  # of the rows
_NETWORKS = {"timeseries": "series", MATRICES: "matrices"}


def is_scarcer(share: float, in_training: float) -> bool:
    """Whether so many fewer rows have an input than in training that the measured figures are not theirs."""
    return share < in_training - _FEWER


@dataclass(frozen=True)
class NumberProfile:
    """`logs` are the mean and spread of the logarithms, where all values were positive. `codes` are the values of a
    field that had only a few whole ones. `has_floor` says that none was negative."""

    mean: float
    spread: float
    logs: tuple[float, float] | None = None
    codes: list[float] = field(default_factory=list)
    has_floor: bool = False

    @classmethod
    def fit(cls, cells: pd.Series) -> "NumberProfile":
        logs = np.log(cells) if cells.min() > 0 else None
        is_coded = len(cells) >= _MIN_TRAINED and cells.nunique() <= _MAX_CODES and (cells % 1 == 0).all()
        return cls(
            float(cells.mean()),
            float(cells.std()),
            None if logs is None else (float(logs.mean()), float(logs.std())),
            sorted(cells.unique().tolist()) if is_coded else [],
            bool(len(cells) >= _MIN_TRAINED and cells.min() >= 0),
        )

    def deviations(self, cells: pd.Series) -> pd.Series:
        """A skewed measure reaches far above its mean, and can be a thousand times too small close below it.
        Its logarithm judges both."""
        plain = (cells - self.mean) / max(self.spread, 1e-300)
        if not self.logs:
            return plain
        logged = (np.log(cells.where(cells > 0)) - self.logs[0]) / max(self.logs[1], 1e-300)
        return np.fmin(plain, logged)

    def impossible(self, cells: pd.Series, limits: tuple[float, float] | None) -> tuple[pd.Series, str]:
        """Which cells are, and why. `limits` are a known range."""
        if limits:
            return ~cells.between(*limits), f"outside its possible range of {limits[0]:g} to {limits[1]:g}"
        if len(self.codes) == 2:
            return ~cells.isin(self.codes), f"neither {self.codes[0]:g} nor {self.codes[1]:g}, as it was in training"
        far = self.deviations(cells).abs()
        suspects = cells[(far > _FAR_CODE) | ((cells < 0) & self.has_floor)].unique()
        is_usual = cells.isin(list(filter(is_usual_code, suspects)))
        is_code = (is_usual | ((cells == 0) & bool(self.logs))) & (far > _FAR_CODE)
        if self.has_floor:
            # Values that spread up from zero and never cross it are amounts.
            is_code |= (cells < 0) & (is_usual | (far > _FAR_CODE) | (2 * self.spread > self.mean))
        return (is_code | (far > _FAR_PERSON)) & (self.spread > 0), _FAR_OUTSIDE

    def is_absurd(self, cells: pd.Series) -> pd.Series:
        return ((cells - self.mean).abs() > _FAR_PERSON * self.spread) & (self.spread > 0) & (not self.codes)

    def mismatch(self, cells: pd.Series, impossible: pd.Series, has_range: bool) -> str:
        """How a whole column differs from the training one; empty if it does not."""
        if len(cells) < _MIN_ROWS or not self.spread:
            return ""
        here = f"its values run from {cells.min():g} to {cells.max():g}"
        if self.codes:
            unseen, is_shifted = ~cells.isin(self.codes), not {self.codes[0], self.codes[-1]} <= set(cells)
            is_off = unseen.sum() >= _MIN_ROWS and (
                unseen.mean() >= 2 * _MANY or (is_shifted and unseen.mean() >= _MANY / 4)
            )
            return (
                f"{here}, but its codes in training were {some(f'{code:g}' for code in self.codes)}" if is_off else ""
            )
        is_narrow = cells.nunique() > _MAX_CODES and cells.std() * _NARROWER < self.spread and not self.logs
        # A few patients can lie far out within a test's range. Many people at another level of a marker seldom do.
        is_far = abs(self.deviations(cells).median()) > _FAR_TABLE[has_range, len(cells) >= 10]
        is_off = is_far or is_narrow or (impossible.sum() >= _MIN_ROWS and impossible.mean() >= _MANY)
        return f"{here}, but in training its mean was {self.mean:.3g} (SD {self.spread:.2g})" if is_off else ""


@dataclass(frozen=True)
class SeriesProfile:
    """The mean `pattern` of the training series' correlations, or of the training matrices, and the least
    similarity to it (a correlation) that a new one should reach. Saved models hold that as `least_likeness`."""

    pattern: np.ndarray
    least_likeness: float

    @classmethod
    def fit(cls, scans: Sequence[Scan]) -> "SeriesProfile":
        chosen = scans[:: max(1, len(scans) // _SCANS_IN_MEAN)]
        patterns = np.array([region_order.pattern(scan.correlations()) for scan in chosen])
        total = patterns.sum(axis=0)
        alike = [region_order.similarity(own, total - own) for own in patterns]
        return cls.around(total / len(patterns), float(np.median(alike)), float(np.min(alike)))

    @classmethod
    def around(cls, pattern: np.ndarray, usual: float, lowest: float) -> "SeriesProfile":
        """From the training series' similarity. Where they have little in common, nothing can be asked of a new one."""
        least = min(0.35 * usual, 0.7 * lowest, usual - 5 / len(pattern) ** 0.5)
        return cls(pattern, float(least) if usual > 0.4 else -1)

    def is_reordered(self, scans: Sequence[Scan]) -> bool:
        """Whether the series are consistently more like the training ones in another usual order of their regions."""
        if self.least_likeness <= -1:
            return False
        matrices = [scan.correlations() for scan in scans[:_SCANS_REORDERED]]
        orders = [np.arange(len(matrices[0])), *region_order.usual_reorderings(len(matrices[0]))]
        alike = np.array([[self.similarity(own[np.ix_(order, order)]) for own in matrices] for order in orders])
        gains = alike[1:] - alike[0]
        error = gains.std(axis=1) / max(len(matrices) - 1, 1) ** 0.5 if len(matrices) >= 8 else np.inf
        is_large = gains.mean(axis=1) > max(0.15, 5 / len(self.pattern) ** 0.5)
        return bool((is_large | (gains.mean(axis=1) > 0.005 + 5 * error)).any())

    def similarity(self, matrix: np.ndarray) -> float:
        return float(region_order.similarity(region_order.pattern(matrix), self.pattern))


@dataclass(frozen=True)
class Profile:
    """Of a training cohort. `categories` are listed for the fields in which nearly everyone had a common one.
    `recorded` is the share of rows that had each input. `peaks` show the units of each column of maps,
    and of matrices that are not correlations."""

    numbers: dict[str, NumberProfile] = field(default_factory=dict)
    categories: dict[str, list[str]] = field(default_factory=dict)
    series: SeriesProfile | None = None
    recorded: dict[str, float] = field(default_factory=dict)
    peaks: dict[str, float] = field(default_factory=dict)
    matrices: SeriesProfile | None = None

    @classmethod
    def fit(cls, cohort: Cohort, fields: Sequence[str], scan_columns: Sequence[str]) -> "Profile":
        """Of the `fields` and `scan_columns` that a model reads."""
        numbers, categories = {}, {}
        for name in [name for name in fields if name in cohort.schema.features]:
            cells = cohort.rows.groupby("participant_id")[name].first().dropna()
            counts = cells.value_counts()
            if cohort.schema.columns[name].numeric and len(cells) >= MIN_PARTICIPANTS:
                numbers[name] = NumberProfile.fit(cohort.rows[name].dropna())
            elif (common := counts[counts >= MIN_PARTICIPANTS]).sum() > 0.8 * len(cells):
                categories[name] = sorted(common.index)
        scans = {name: list(cohort.rows[name].dropna()) for name in scan_columns if name in cohort.rows}
        patterns = {
            name: SeriesProfile.fit(scans[name])
            for name in _NETWORKS
            if len(scans.get(name, [])) >= MIN_PARTICIPANTS
            and len(cohort.schema.regions_of(name)) >= region_order.MIN_REGIONS
        }
        recorded = {name: float(cohort.has(name).mean()) for name in [*fields, *scan_columns]}
        peaks = {name: usual_peak(scans[name]) for name in scans if name in (*cohort.schema.volume_columns, MATRICES)}
        # Rounded, as the median is one participant's.
        rounded = {name: float(f"{peak:.2g}") for name, peak in peaks.items() if peak}
        return cls(numbers, categories, patterns.get("timeseries"), recorded, rounded, patterns.get(MATRICES))

    def screened(self, cohort: Cohort, columns: Mapping[str, Column], allowed: Collection[str]) -> Cohort:
        """Without the rows that hold an impossible value. A column that is off as a whole is refused, unless `allowed`.

        `columns` are the training cohort's.
        """
        problems, reasons = [], dict[int, str]()
        for name, mismatch, impossible, why in self._findings(cohort, columns, allowed):
            reasons = dict.fromkeys(impossible.index[impossible], f"{name} is {why}") | reasons
            if mismatch and name not in allowed:
                problems.append(
                    f"{cohort.path}, column {name}: {mismatch}. Make it as it was in training or, if these people "
                    f'really are so different, set allow_shift = ["{name}"] in a config file.'
                )
        raise_problems(problems)
        return cohort.noting(reasons).without(cohort.rows.index.isin(reasons), "")

    def _findings(
        self, cohort: Cohort, columns: Mapping[str, Column], allowed: Collection[str]
    ) -> Iterator[tuple[str, str, pd.Series, str]]:
        """For each input: how it is off as a whole, which rows are impossible, and why."""
        recorded = {name: cohort.rows[name].dropna() for name in cohort.rows if cohort.has(name).any()}
        for name in [name for name in self.numbers if name in recorded]:
            limits = possible_range(name, columns[name])
            impossible, why = self.numbers[name].impossible(recorded[name], limits)
            mismatch = self.numbers[name].mismatch(recorded[name], impossible, bool(limits))
            yield name, mismatch, impossible & bool(limits or name not in allowed), why
            # A built-in range is wide, and only a test's is all in use.
            if limits and not (
                columns[name].described.range or is_cognitive_test(name, columns[name]) or name in allowed
            ):
                yield name, "", self.numbers[name].is_absurd(recorded[name]), _FAR_OUTSIDE
        for name in [name for name in self.categories if name in recorded]:
            unseen = ~is_among(recorded[name], self.categories[name])
            is_off = unseen.sum() >= _MIN_ROWS and unseen.mean() > 2 * _MANY
            here, before = some(sorted(set(recorded[name][unseen]))), some(self.categories[name])
            mismatch = f"it holds {here}, but held {before} in training"
            yield name, mismatch if is_off else "", unseen[:0], ""
        for name in [name for name in self.peaks if name in recorded]:
            usual, peak = self.peaks[name], usual_peak(recorded[name])
            # One person's matrix may be far from the usual one, as a map never is.
            judged = [peak] if name == MATRICES else [scan.peak for scan in recorded[name]]
            if any(in_other_units(each, usual) for each in judged):
                mismatch = f"its {_NETWORKS.get(name, 'maps')} reach {peak:.3g}, but reached {usual:g} in training"
                yield name, mismatch, pd.Series(dtype=bool), ""
        for name, profile in (("timeseries", self.series), (MATRICES, self.matrices)):
            if profile and name in recorded and name not in allowed:
                scans = recorded[name]
                alike = pd.Series([profile.similarity(scan.correlations()) for scan in scans], scans.index)
                unlike = alike < profile.least_likeness
                is_off = (unlike.sum() >= _MIN_ROWS and unlike.mean() >= _MANY) or profile.is_reordered(list(scans))
                why = f"unlike the training {_NETWORKS[name]}, as with another atlas or order of regions"
                yield name, f"its correlations are {why}" if is_off else "", unlike, why
