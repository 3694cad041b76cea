"""Finding the label in a few columns together, none of which gives it away alone.

Tests and biomarkers that are known by name also do well together, so they are left out only for a gap that no
measurement leaves.
"""

import heapq
from collections.abc import Collection, Iterator
from itertools import chain, combinations_with_replacement

import numpy as np
import pandas as pd
from scipy import special

from neurocause.cohort.vocabulary import MEASURED, is_known_measure, kind_of
from neurocause.features.separation import MAX_ERROR, MIN_CLASS, Separation, is_commonest, two_sides
from neurocause.statistics.regression import softmax_regression

MAX_COLUMNS = 2000  # that are paired; in a wider table, those that tell most alone
_TILE = 128
_PURITY = 0.97
_CHANCE = 1e-4
_MAX_FLAGS, _MAX_CODES, _MAX_NUMBERS = 30, 4, 4
_MIN_DISTANCE = 2.0  # a cut through a sum of normal scores gives 2.65


def joint_copies(record: pd.DataFrame, labels: np.ndarray, weights: np.ndarray, declared: Collection[str]) -> list[str]:
    """The columns to leave out, so that no few of the rest give a class away. The arguments are `leaking_fields`'."""
    found: list[str] = []
    for inside in two_sides(labels):
        if min(weights @ inside, weights @ ~inside) < MIN_CLASS:
            continue
        while len(record.columns) > 1:
            sets = chain(*(search(record, inside, weights) for search in (_flags, _code_pairs, _sums)))
            culprits = ([name for name in names if name not in declared] for names in sets)
            if not (names := next(filter(None, culprits), None)):
                break
            found, record = found + names, record.drop(columns=names)
    return found


def _unknown(names: Collection[str]) -> list[str]:
    return [name for name in names if kind_of(name) not in MEASURED]


def _flags(record: pd.DataFrame, inside: np.ndarray, weights: np.ndarray) -> Iterator[list[str]]:
    """Columns that each mark some of one side and hardly anyone else, and together mark all of it."""
    names, marks = list[str](), list[np.ndarray]()
    for name in [name for name in record if not is_known_measure(name)]:
        codes = pd.factorize(record[name], use_na_sentinel=False)[0]
        if (usual := is_commonest(codes)).mean() >= 0.25:
            names += [name, name]
            marks += [usual, ~usual]
    if not marks:
        return
    flags = np.array(marks)
    for side in (inside, ~inside):
        ours, theirs = (np.where(each, weights, 0) / (weights @ each) for each in (side, ~side))
        pure = np.flatnonzero(flags @ theirs <= 0.1 * (flags @ ours))
        marked, chosen = np.zeros(len(side), dtype=bool), list[int]()
        while len(pure) and len(chosen) < _MAX_FLAGS:
            gains = (flags[pure] & ~marked) @ (ours - theirs)
            if gains.max() <= 0:
                break
            chosen.append(pure[gains.argmax()])
            marked |= flags[chosen[-1]]
        # Among very many rare flags, some would cover a small class by chance.
        chance = special.comb(len(flags), len(chosen)) * np.average(side, weights=weights) ** (
            weights @ (marked & side)
        )
        if len(chosen) > 1 and (1 + marked @ (ours - theirs)) / 2 >= _PURITY and chance < _CHANCE:
            yield list(dict.fromkeys(names[place] for place in chosen))


def _code_pairs(record: pd.DataFrame, inside: np.ndarray, weights: np.ndarray) -> Iterator[list[str]]:
    """Two columns of codes whose combination is the side."""
    coded = {str(name): pd.factorize(cells) for name, cells in record.items()}
    coded = {name: found for name, found in coded.items() if 2 <= len(found[1]) <= _MAX_CODES}
    names = list(coded)[:MAX_COLUMNS]
    if len(names) < 2:
        return
    sizes = np.array([len(coded[name][1]) for name in names])
    cells = np.hstack([coded[name][0][:, None] == np.arange(size) for name, size in zip(names, sizes, strict=True)])
    cells, starts = cells.astype(np.float32), sizes.cumsum() - sizes

    def by_pair(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(np.add.reduceat(values, starts, axis=0), starts, axis=1)

    counts = [(cells.T * np.where(side, weights, 0).astype(np.float32)) @ cells for side in (inside, ~inside)]
    people = [by_pair(each) for each in counts]
    shares = [each / np.maximum(n, 1).repeat(sizes, 0).repeat(sizes, 1) for each, n in zip(counts, people, strict=True)]
    is_enough = np.minimum(*people) >= 2 * MIN_CLASS + np.outer(sizes, sizes)
    accuracy = np.where(is_enough, by_pair(np.maximum(*shares)) / 2, 0)
    for pair in np.argwhere(np.triu(accuracy >= _PURITY, 1)):
        alone = accuracy[pair, pair].max()
        yield _unknown([names[place] for place in pair]) if alone < 0.9 else []


def _sums(record: pd.DataFrame, inside: np.ndarray, weights: np.ndarray) -> Iterator[list[str]]:
    """Up to four numbers whose weighted sum sets the sides apart too cleanly."""
    numbers = record.select_dtypes("number")
    numbers = pd.DataFrame(numbers.to_numpy(dtype=float), columns=numbers.columns)  # one array, not one a column
    numbers = ((numbers - numbers.mean()) / numbers.std()).dropna(axis="columns", how="all")
    if len(numbers.columns) < 2:
        return
    gaps = (numbers[inside].mean() - numbers[~inside].mean()).abs().fillna(0)
    numbers = numbers[gaps.nlargest(MAX_COLUMNS).index]
    values = numbers.to_numpy()
    for columns in [*_best_pairs(values, inside, weights), *_best_few(values, inside, weights)]:
        rows = ~np.isnan(values[:, columns]).any(axis=1)
        own, side, own_weights = values[rows][:, columns], inside[rows], weights[rows]
        found, names = _separation(own, side, own_weights), list(numbers.columns[columns])
        if found.error > MAX_ERROR:
            continue
        # Where one can be spared, the others were judged before, or by themselves.
        if any(_separation(np.delete(own, n, axis=1), side, own_weights).error <= MAX_ERROR for n in range(len(names))):
            continue
        alone = [Separation.of(column, side, own_weights).distance for column in own.T]
        # Independent signs of a disease add up as the sides of a right triangle do.
        if found.distance >= max(4, 2 * np.linalg.norm(alone)):
            yield _unknown(names) or names
        elif found.has_sharp_edge(len(columns)):
            yield _unknown(names)


def _separation(values: np.ndarray, inside: np.ndarray, weights: np.ndarray) -> Separation:
    if min(weights @ inside, weights @ ~inside) < MIN_CLASS:
        return Separation()
    # Whitened, since the sum that matters may be a small difference of two large columns.
    axes = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)[0] * len(values) ** 0.5
    loadings = np.array([[-0.5, 0.5]])
    slopes = softmax_regression(axes, np.ones((len(axes), 1)), inside.astype(int), weights, loadings, 1e-3).slopes
    return Separation.of(axes @ slopes[:, 1], inside, weights)


def _best_pairs(values: np.ndarray, inside: np.ndarray, weights: np.ndarray) -> list[list[int]]:
    """By Mahalanobis distance between the sides, among the rows that have both numbers."""
    recorded, filled = (~np.isnan(values)).astype(float), np.nan_to_num(values)
    powers = np.stack([recorded.T, filled.T, filled.T**2])
    sides = [(np.ascontiguousarray(powers[:, :, side]), weights[side]) for side in (inside, ~inside)]
    found = []
    # Tile by tile, which stays in the processor's cache and skips the pairs below the diagonal.
    for top, left in combinations_with_replacement(range(0, values.shape[1], _TILE), 2):
        squares = _pair_distances(sides, slice(top, top + _TILE), slice(left, left + _TILE))
        for first, second in np.argwhere(np.triu(squares > 0, 1 + top - left)):
            found.append((-squares[first, second], int(top + first), int(left + second)))
    return [[first, second] for _, first, second in heapq.nsmallest(3, found)]


def _pair_distances(sides: list[tuple[np.ndarray, np.ndarray]], firsts: slice, seconds: slice) -> np.ndarray:
    """(firsts, seconds) squared distances; zero for a pair that is no suspect.

    A side has its (3, columns, rows) values to the powers 0, 1 and 2, which are zero in a gap, and its weights.
    """
    gaps, variances, covariances, is_enough = [], [], [], np.array(True)
    for powers, weights in sides:
        (has_a, a, a_squared), (has_b, b, b_squared) = powers[:, firsts] * weights, powers[:, seconds].mT
        people = has_a @ has_b
        is_enough = is_enough & (people >= MIN_CLASS)
        people = people.clip(1)
        means = np.array([a @ has_b, has_a @ b]) / people
        gaps.append(means)
        variances.append(np.array([a_squared @ has_b, has_a @ b_squared]) / people - means**2)
        covariances.append(a @ b / people - means[0] * means[1])
    (gap_a, gap_b), covariance = gaps[0] - gaps[1], (covariances[0] + covariances[1]) / 2
    variance_a, variance_b = (variances[0] + variances[1]) / 2 + 2e-7
    squares = gap_a**2 * variance_b + gap_b**2 * variance_a - 2 * gap_a * gap_b * covariance
    squares /= variance_a * variance_b - covariance**2
    # A pair has to do clearly better than either of its numbers, or every pair of a strong one would come first.
    alone = np.maximum(gap_a**2 / variance_a, gap_b**2 / variance_b)
    return np.where(is_enough & (squares >= np.maximum(_MIN_DISTANCE**2, 1.3 * alone)), squares, 0)


def _best_few(values: np.ndarray, inside: np.ndarray, weights: np.ndarray) -> list[list[int]]:
    """Three and four numbers, by dropping the least useful of all in turn. That needs more people than numbers."""
    if not 3 <= values.shape[1] <= weights.sum() / 2:
        return []
    is_complete = ~np.isnan(values).any(axis=1)
    rows = is_complete if weights @ is_complete >= max(3 * values.shape[1], weights.sum() / 3) else slice(None)
    values, inside = np.nan_to_num(values[rows]), inside[rows]
    if min(inside.sum(), (~inside).sum()) < MIN_CLASS:
        return []
    gap = values[inside].mean(axis=0) - values[~inside].mean(axis=0)
    within = sum(np.cov(values[side], rowvar=False) for side in (inside, ~inside)) / 2
    precision, kept, found = np.linalg.inv(within + 1e-6 * np.eye(len(gap))), np.arange(len(gap)), list[list[int]]()
    while len(kept) > 2 and (slopes := precision @ gap[kept]) @ gap[kept] >= _MIN_DISTANCE**2:
        if len(kept) <= _MAX_NUMBERS:
            found.insert(0, kept.tolist())
        least = np.argmin(slopes**2 / precision.diagonal())
        precision = precision - np.outer(precision[least], precision[least]) / precision[least, least]
        precision, kept = np.delete(np.delete(precision, least, 0), least, 1), np.delete(kept, least)
    return found
