"""Telling from their correlations that series have their regions in another order.

Scans of different people share much of their pattern of correlations. Reordering the regions destroys that
similarity, and the right order restores it.
"""

from collections.abc import Callable, Mapping

import numpy as np
from scipy import optimize
from scipy.spatial import distance

from neurocause.cohort.series import censored_frames, missing_regions

MIN_REGIONS = 10  # with fewer, patterns are alike or unlike by chance
_SAMPLE = 2048
_SCANS_IN_MEAN = 20


def correlations(series: np.ndarray, missing: np.ndarray | None = None) -> np.ndarray:
    """(regions, regions). A missing region's are the mean of the others, and so say nothing."""
    present = ~(missing_regions(series) if missing is None else missing)
    own = np.corrcoef(series[~censored_frames(series)][:, present], rowvar=False)
    if present.all():
        return own
    matrix = np.full((len(present), len(present)), own[np.triu_indices(len(own), 1)].mean())
    matrix[np.ix_(present, present)] = own
    return matrix


def pattern(matrix: np.ndarray) -> np.ndarray:
    """A fixed sample of the pairs of regions."""
    return fixed_sample(matrix[np.triu_indices(len(matrix), 1)])


def fixed_sample(values: np.ndarray) -> np.ndarray:
    """Steps of the golden ratio spread evenly over any shape, and are the same in every release."""
    if values.size <= _SAMPLE:
        return values.ravel().astype(np.float32)
    places = (np.arange(_SAMPLE) * (5**0.5 - 1) / 2 % 1 * values.size).astype(int)
    return values.ravel()[places].astype(np.float32)


def usual_reorderings(count: int) -> list[np.ndarray]:
    """Left and right swapped, alternating against one after the other, reversed, and numbers sorted as text."""
    places = np.arange(count)
    as_text = [np.argsort((places + start).astype(str)) for start in (0, 1)]
    orders = [places[::-1], *as_text]
    if count % 2 == 0:
        orders += [places ^ 1, np.roll(places, count // 2), np.r_[places[::2], places[1::2]]]
    return [*orders, *map(np.argsort, orders)]


def similarity(patterns: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The correlation of each pattern with the reference."""
    return _unit(patterns) @ _unit(reference)


def reordered_scans(patterns: Mapping[int, np.ndarray], read: Callable[[int], np.ndarray]) -> list[int]:
    """The rows of a cohort that are unlike most, and like them in another order. `read` gives its correlations."""
    if len(patterns) < 6:
        return []
    rows, units = np.array(list(patterns)), _unit(np.array(list(patterns.values())))
    # The reference is a scan's neighbours, since the mean of two orders would be like both.
    candidates = units[:: max(1, len(rows) // 200)]
    centre = candidates[np.quantile(candidates @ units.T, 0.6, axis=1).argmax()]
    nearest = np.argsort(-units @ centre)[: max(3, len(rows) // 3)]
    alike = similarity(units, units[nearest].mean(axis=0))
    usual = np.median(alike[nearest])
    odd = np.flatnonzero(alike < 0.5 * usual)
    if usual < 0.5 or not len(odd):
        return []

    def mean_of(places: np.ndarray) -> np.ndarray:
        return np.mean([read(rows[place]) for place in places[:_SCANS_IN_MEAN]], axis=0)

    reference, theirs = mean_of(nearest), mean_of(odd)
    before, *after = (
        similarity(pattern(theirs[np.ix_(order, order)]), pattern(reference))
        for order in [np.arange(len(theirs)), *usual_reorderings(len(theirs)), _best_order(reference, theirs)]
    )
    # A search among all orders finds some similarity in anything, so it has to find nearly all of it.
    is_restored = max(after[:-1]) > max(0.8 * usual, before + 0.25) or after[-1] > max(0.9, before + 0.4)
    return sorted(rows[odd].tolist()) if is_restored else []


def _best_order(reference: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Regions are first matched by their sorted correlations, which need no order, and then by them as they stand."""
    order = optimize.linear_sum_assignment(distance.cdist(np.sort(reference), np.sort(other)))[1]
    for _ in range(10):
        order = optimize.linear_sum_assignment(distance.cdist(reference, other[:, order], "sqeuclidean"))[1]
    return order


def _unit(patterns: np.ndarray) -> np.ndarray:
    centred = patterns - patterns.mean(axis=-1, keepdims=True)
    return centred / np.maximum(np.linalg.norm(centred, axis=-1, keepdims=True), 1e-12)
