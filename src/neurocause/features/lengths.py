"""Choosing how far series must be cut for their sampling to say nothing about the label."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import stats

from neurocause.cohort.sampling import Sampling, count_gaps
from neurocause.cohort.series import MIN_TIME_POINTS
from neurocause.errors import InputError

_GOES_WITH, _GONE = 0.05, 0.2  # p-values: where a cut is needed, and where it has gone far enough
_UNSTATED = 0.001
_STEP = 1.06  # limits lie on a coarse scale, so that folds mostly agree and share their networks


def common_sampling(
    usable: Sequence[np.ndarray], times: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> Sampling:
    """The mildest limits under which neither the repetition `times`, the length nor the number of `usable` time points
    goes with the label. Usually that is none."""
    sampling, stated = Sampling(), ~np.isnan(times)
    if _p_value(stated, labels, weights) < _UNSTATED:
        raise InputError("it is given for some classes far more than for others. Fill it in for every series.")
    if _p_value(times[stated].round(1), labels[stated], weights[stated]) < _GOES_WITH:
        sampling = Sampling(tr=float(np.nanmax(times)))

    def kept() -> list[np.ndarray]:
        return [sampling.kept(own, tr)[1] for own, tr in zip(usable, times, strict=True)]

    if sampling and (fewest := min(own.sum() for own in kept())) < MIN_TIME_POINTS:
        raise InputError(
            f"it goes with the diagnosis, and at the longest one ({sampling.tr:g} s) a series has "
            f"only {fewest} time points, where {MIN_TIME_POINTS} are needed. Leave out the series that are so short."
        )
    sampling = replace(sampling, span=_limit(np.array([len(own) for own in kept()]), labels, weights))
    frames, gaps = np.array([(own.sum(), count_gaps(own)) for own in kept()]).T
    if limit := _limit(frames, labels, weights):
        nearest = np.argsort(np.abs(frames - limit), kind="stable")[: max(3, len(frames) // 10)]
        sampling = replace(sampling, frames=limit, gaps=round(np.median(gaps[nearest])))
    return sampling


def _limit(lengths: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> int | None:
    if _p_value(lengths, labels, weights) >= _GOES_WITH:
        return None
    distinct, counts = np.unique(lengths, return_counts=True)
    scale = (MIN_TIME_POINTS * _STEP ** np.arange(130)).astype(int)
    candidates = {*distinct[counts >= 0.1 * len(lengths)], *scale[(scale > distinct[0]) & (scale < distinct[-1])]}
    for limit in sorted(candidates - {distinct[-1]}, reverse=True):
        if _p_value(np.minimum(lengths, limit), labels, weights) >= _GONE:
            return int(limit)
    return int(distinct[0])


def _p_value(values: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    """Of a difference between the classes in the mean rank, or in the mix of up to six ranges of values."""
    classes, labels = np.unique(labels, return_inverse=True)
    distinct, codes = np.unique(values, return_inverse=True)
    if len(distinct) < 2 or len(classes) < 2:
        return 1.0
    ranks = stats.rankdata(values) / (len(values) + 1)
    centred, sizes = ranks - np.average(ranks, weights=weights), np.bincount(labels, weights)
    trend = (np.bincount(labels, weights * centred) ** 2 / sizes).sum() / np.average(centred**2, weights=weights)
    ranges = codes if len(distinct) <= 6 else (ranks * 6).astype(int)
    table = pd.crosstab(ranges, labels, weights, aggfunc="sum").fillna(0)
    mix = stats.chi2_contingency(table, correction=False).pvalue
    return min(1.0, 2 * min(stats.chi2.sf(trend, len(classes) - 1), mix))
