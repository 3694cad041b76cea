"""A linear model for each of many columns, tested by permutation.

The family-wise p-value comes from the largest statistic among all columns in each shuffle (Westfall and Young 1993).
Each p-value is found both as in `shuffles.py` and as in `flips.py`. The larger is given, so it holds if either does.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from neurocause.errors import InputError
from neurocause.statistics.design import Contrast, Design
from neurocause.statistics.flips import Flips
from neurocause.statistics.sandwich import Regression
from neurocause.statistics.shuffles import Draws, Shuffles

PERMUTATIONS = 5000
_SWAP, _FLIP = "swap", "flip"
_DRAWS_AT_ONCE = 250
_COLUMNS_AT_ONCE = 512
_STATISTICS_AT_ONCE = 2**24
_TAIL = 3.0  # null statistics beyond it are kept, to tell apart the p-values that no column's own shuffles reach
# Null statistics have single precision. One within this ratio of the observed is a tie, and past the limit all are.
_TIE, _SURE = 0.9995, 50.0
# Past so many patterns of gaps, a pattern is shuffled as a fuller one is, if it lacks at most this share of that.
_OWN_PATTERNS, _MAX_LACKING = 16, 0.2


@dataclass(frozen=True)
class PermutationResult:
    """Tests of some columns. A column that is constant, or that too few people have, gets NaN.

    Parameters
    ----------
    table : DataFrame with a row per column
        The `effect` of the `contrast`, its 95% interval `ci_low` to `ci_high`, the t `statistic`, the two-sided
        `p_value`, Benjamini and Hochberg's `q_value`, the family-wise `p_corrected`, and the number of `participants`.
        With three or more groups, the row is the pair that differs most, and its p-values test whether any pair does.
    contrasts : DataFrame with a row per `column` and `contrast`
        The intervals hold for all of a column's pairs at once, and `p_corrected` for all pairs of all columns.
    null_summaries : (ways of shuffling, permutations)
        What `summarise` made of each shuffle.
    """

    table: pd.DataFrame
    contrasts: pd.DataFrame
    null_summaries: np.ndarray


def permutation_test(
    values: ArrayLike,
    design: Design,
    *,
    permutations: int = PERMUTATIONS,
    seed: int = 0,
    summarise: Callable[[np.ndarray], np.ndarray] | None = None,
) -> PermutationResult:
    """Test each column for a difference between groups, or a slope on a score, beyond the covariates.

    Parameters
    ----------
    values : (rows, columns)
        NaN is missing: each column is fitted to the rows that have it.
    design : Design
    permutations : int
        How many shuffles are drawn, in each way.
    seed : int
    summarise : function
        From some shuffles' (draws, columns) absolute statistics to a number for each, such as its largest cluster.
    """
    return joint_permutation_test([(values, design)], permutations=permutations, seed=seed, summarise=summarise)


def joint_permutation_test(
    parts: Sequence[tuple[ArrayLike, Design]],
    *,
    permutations: int = PERMUTATIONS,
    seed: int = 0,
    summarise: Callable[[np.ndarray], np.ndarray] | None = None,
) -> PermutationResult:
    """As `permutation_test`, for columns that are corrected together but need different covariates.

    Parameters
    ----------
    parts : pairs of (rows, columns) values and a Design
        The designs differ only in their covariates. The result has the parts' columns in turn.
    permutations, seed, summarise : as in `permutation_test`
    """
    if permutations < 1:
        raise InputError("A permutation test needs one or more permutations.")
    design, arrays = parts[0][1], [_checked(values, own) for values, own in parts]
    if any(own.within != design.within or not np.array_equal(own.families, design.families) for _, own in parts):
        raise InputError("The designs of a joint test may differ only in their covariates.")
    names, offsets = [each.name for each in design.contrasts], np.cumsum([0, *(each.shape[1] for each in arrays)])
    estimates, batches = _Estimates(len(names), offsets[-1]), []
    for values, (_, own), offset in zip(arrays, parts, offsets, strict=False):
        patterns = _patterns(values)
        for number, contrast in enumerate(own.contrasts):
            batches += _fit(values, own, contrast, patterns, estimates, number, offset)

    sizes = np.abs(estimates.effect / estimates.error)
    observed = np.fmax.reduce(sizes, axis=0)
    nulls = [_Null.of(batches, design, way, observed, permutations, seed, summarise) for way in (_SWAP, _FLIP)]
    largest = np.array([null.largest for null in nulls])
    contrasts = estimates.table(names).assign(p_corrected=p_among(largest, _to_match(sizes)).ravel())
    strongest = np.nan_to_num(sizes, nan=-1).argmax(axis=0) * offsets[-1] + np.arange(offsets[-1])
    table = contrasts.iloc[strongest].drop(columns="column").reset_index(drop=True)
    p_values, is_tested = np.max([null.p_values(observed) for null in nulls], axis=0), ~np.isnan(observed)
    q_values = np.full(len(table), np.nan)
    q_values[is_tested] = stats.false_discovery_control(p_values[is_tested])
    place = table.columns.get_loc("statistic") + 1
    table.insert(place, "q_value", q_values)
    table.insert(place, "p_value", p_values)
    table["participants"] = table.pop("participants")
    return PermutationResult(table, contrasts, np.array([null.summaries for null in nulls]))


def p_among(null: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """The p-value of each `observed` number, by the least favourable row of the (ways, permutations) `null` ones."""
    as_large = np.max([len(own) - np.searchsorted(np.sort(own), observed) for own in null], axis=0)
    return np.where(np.isnan(observed), np.nan, (1 + as_large) / (1 + null.shape[1]))


class _Estimates:
    """Each array is (contrasts, columns)."""

    def __init__(self, contrasts: int, columns: int) -> None:
        self.effect, self.error, self.freedom = np.full((3, contrasts, columns), np.nan)
        self.participants = np.zeros((contrasts, columns), dtype=int)

    def table(self, names: list[str]) -> pd.DataFrame:
        margin = stats.t.isf(0.025 / len(names), self.freedom) * self.error
        contrast, column = np.indices(self.effect.shape)
        columns = {
            "column": column,
            "contrast": np.array(names)[contrast],
            "effect": self.effect,
            "ci_low": self.effect - margin,
            "ci_high": self.effect + margin,
            "statistic": self.effect / self.error,
            "participants": self.participants,
        }
        return pd.DataFrame({name: cells.ravel() for name, cells in columns.items()})


@dataclass
class _Batch:
    """Blocks of columns that are shuffled as one `regression` is: their positions, and residuals over its rows.

    Each column's `flips` are of its own rows.
    """

    regression: Regression
    blocks: list[tuple[np.ndarray, np.ndarray]] = field(default_factory=list)
    flips: list[tuple[np.ndarray, Flips]] = field(default_factory=list)

    def lacking(self, other: Regression) -> float:
        """The share of the tested column that `other` lacks, or all of it if `other` has rows beyond these."""
        if (other.present & ~self.regression.present).any():
            return 1.0
        return float((self.regression.x[~other.present[self.regression.rows]] ** 2).sum())

    @cached_property
    def shuffles(self) -> Shuffles:
        return Shuffles(self.regression)

    def squares(self, way: str, draws: Draws) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each block's columns, with their (columns, draws) squared statistics."""
        if way == _FLIP:
            for columns, flips in self.flips:
                yield columns, flips.squares(draws.signs)
            return
        sandwich = self.regression.sandwich(self.shuffles.columns(draws))
        for columns, residuals in self.blocks:
            slopes, variances = sandwich.fit(residuals)
            yield columns, (slopes * slopes / variances).T

    def add(self, columns: np.ndarray, residuals: np.ndarray, own: Regression) -> None:
        if not len(columns):
            return
        self.flips.append((columns, Flips(own, residuals)))
        spread = np.zeros((len(self.regression.design), len(columns)), dtype=np.float32)
        spread[own.rows] = residuals
        spread = spread[self.regression.rows]
        if self.blocks and len(self.blocks[-1][0]) + len(columns) <= _COLUMNS_AT_ONCE:
            earlier = self.blocks.pop()
            columns, spread = np.concatenate([earlier[0], columns]), np.hstack([earlier[1], spread])
        self.blocks.append((columns, spread))


def _fit(
    values: np.ndarray,
    design: Design,
    contrast: Contrast,
    patterns: list[tuple[np.ndarray, np.ndarray]],
    estimates: _Estimates,
    number: int,
    offset: int,
) -> list[_Batch]:
    """Fill row `number` of the `estimates` from column `offset` on, and return what is to be shuffled."""
    batches: list[_Batch] = []
    for present, columns in patterns:
        regression = Regression(design, contrast, present)
        estimates.participants[number, offset + columns] = regression.participants
        if not regression.is_testable:
            continue
        hosts = batches if len(patterns) > _OWN_PATTERNS else []
        batch = next((each for each in hosts if each.lacking(regression) <= _MAX_LACKING), None)
        if batch is None:
            batches.append(batch := _Batch(regression))
        for block in np.split(columns, range(_COLUMNS_AT_ONCE, len(columns), _COLUMNS_AT_ONCE)):
            residuals, sizes = regression.residuals(values[:, block])
            cells = number, offset + block
            estimates.effect[cells], estimates.error[cells] = regression.effects(residuals, sizes)
            estimates.freedom[cells] = regression.freedom(residuals)
            batch.add(offset + block[sizes > 0], residuals[:, sizes > 0], regression)
    return batches


@dataclass(frozen=True)
class _Null:
    """One way of shuffling: how often each column was `as_large`, each shuffle's `largest` statistic and its
    `summaries`, and the sorted `tail` of all columns' statistics."""

    as_large: np.ndarray
    largest: np.ndarray
    summaries: np.ndarray
    tail: np.ndarray

    @classmethod
    def of(
        cls,
        batches: list[_Batch],
        design: Design,
        way: str,
        observed: np.ndarray,
        permutations: int,
        seed: int,
        summarise: Callable[[np.ndarray], np.ndarray] | None,
    ) -> "_Null":
        as_large, to_match = np.zeros(len(observed), dtype=int), _to_match(observed).astype(np.float32)
        largest, summaries, tail = [], [], []
        for sizes in _null_statistics(batches, design, way, len(observed), permutations, seed):
            as_large += (sizes >= to_match).sum(axis=0)
            largest.append(sizes.max(axis=1, initial=0))
            summaries.append(summarise(sizes) if summarise else largest[-1])
            tail.append(sizes[sizes >= _TAIL])
        return cls(as_large, np.concatenate(largest), np.concatenate(summaries), np.sort(np.concatenate(tail)))

    def p_values(self, observed: np.ndarray) -> np.ndarray:
        """A column that none of its own shuffles reach is set against those of all columns. Otherwise no p-value would
        be below 1 / permutations, and a few true findings among thousands could never have a small q-value."""
        draws, to_match, is_tested = 1 + len(self.largest), _to_match(observed), ~np.isnan(observed)
        own = (1 + self.as_large) / draws
        pooled = (1 + len(self.tail) - np.searchsorted(self.tail, to_match)) / (draws * max(is_tested.sum(), 1))
        is_beyond = (self.as_large == 0) & (to_match >= _TAIL)
        return np.where(is_tested, np.where(is_beyond, np.minimum(own, pooled), own), np.nan)


def _null_statistics(
    batches: list[_Batch], design: Design, way: str, width: int, permutations: int, seed: int
) -> Iterator[np.ndarray]:
    """(draws, columns) at a time: the largest absolute t among each column's contrasts."""
    random = np.random.default_rng(seed)
    step = int(np.clip(_STATISTICS_AT_ONCE // width, 1, _DRAWS_AT_ONCE))
    for done in range(0, permutations, step):
        draws = Draws.of(min(step, permutations - done), design, random)
        squares = np.zeros((width, len(draws.signs)), dtype=np.float32)
        for batch in batches:
            for columns, own in batch.squares(way, draws):
                squares[columns] = np.maximum(squares[columns], own)
        yield np.sqrt(squares, out=squares).T


def _to_match(observed: np.ndarray) -> np.ndarray:
    return np.minimum(observed, _SURE) * _TIE


def _checked(values: ArrayLike, design: Design) -> np.ndarray:
    array = np.asarray(values)
    if array.dtype.kind != "f":
        array = np.where(pd.isna(array), np.nan, array).astype(float)
    if np.ma.is_masked(values):
        array = np.where(np.ma.getmask(values), np.nan, array)
    if array.ndim != 2 or len(array) != len(design) or not array.shape[1]:
        raise InputError(f"Expected values of shape ({len(design)}, columns), not {array.shape}.")
    if np.isinf(array).any():
        raise InputError("Some values are infinite. Give NaN for what is missing.")
    return array


def _patterns(values: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each distinct mask of the rows that are present, with its columns. The fullest come first."""
    columns: dict[bytes, list[int]] = {}
    for column, cells in enumerate(values.T):
        columns.setdefault(np.isfinite(cells).tobytes(), []).append(column)
    patterns = [(np.frombuffer(mask, dtype=bool), np.array(own)) for mask, own in columns.items()]
    return sorted(patterns, key=lambda pattern: -pattern[0].sum())
