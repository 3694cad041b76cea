"""Finding a numeric outcome, or the time to an event, among the features: restated, banded, or as a sum of a few."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from neurocause.cohort.vocabulary import is_known_measure

COPY, NEAR_COPY = 0.975, 0.93  # correlations. A test agrees with its retest at up to about 0.9.
_MIN_ROWS, _ROWS_PER_BAND, _ROWS_PER_TERM = 15, 4, 4
_MAX_BANDS, _MAX_TERMS = 12, 12
_EXACT = 1e-3  # the share of the variance that rounding may leave
_MIN_RECORDED = 0.5


def number_copies(record: pd.DataFrame, amounts: np.ndarray, agreement: float = COPY) -> list[str]:
    """The columns that rank the rows all but as the (rows,) `amounts` do, or that are bands of those."""
    return [str(name) for name, cells in record.items() if _is_copy(cells, amounts, agreement)]


def summands(record: pd.DataFrame, amounts: np.ndarray, declared: Collection[str]) -> list[str]:
    """The columns to leave out, so that no sum or product of the rest gives the `amounts` exactly.

    Of an age at baseline and one at onset, only the one that is no known measure goes. The `declared` ones stay.
    """
    numbers, found = record.select_dtypes("number"), list[str]()
    numbers = numbers.loc[:, numbers.notna().mean() >= _MIN_RECORDED]
    while terms := _exact_terms(numbers, amounts) or _exact_factors(numbers, amounts):
        free = [name for name in terms if name not in declared]
        if not (culprits := [name for name in free if not is_known_measure(name)] or free):
            break
        found, numbers = found + culprits, numbers.drop(columns=culprits)
    return found


def _is_copy(cells: pd.Series, amounts: np.ndarray, agreement: float) -> bool:
    recorded = cells.notna().to_numpy()
    codes, amounts = pd.factorize(cells[recorded], sort=True)[0], amounts[recorded]
    if len(codes) < _MIN_ROWS or not codes.any() or not np.ptp(amounts):
        return False
    sizes = np.bincount(codes)
    if len(sizes) <= min(_MAX_BANDS, len(codes) / _ROWS_PER_BAND) and np.sort(sizes)[:-1].sum() >= _MIN_ROWS / 2:
        spans = pd.Series(amounts).groupby(codes).agg(["min", "max"]).sort_values("min").to_numpy()
        if (spans[1:, 0] > spans[:-1, 1]).all():
            return True
    if not pd.api.types.is_numeric_dtype(cells):
        return False
    pair = pd.DataFrame({"field": cells[recorded].to_numpy(dtype=float), "outcome": amounts})
    return bool(abs(np.corrcoef(pair.rank().T)[0, 1]) >= agreement)


def _exact_factors(numbers: pd.DataFrame, amounts: np.ndarray) -> list[str]:
    if amounts.min() <= 0:
        return []
    return _exact_terms(pd.DataFrame(np.log(numbers.loc[:, numbers.min() > 0])), np.log(amounts))


def _exact_terms(numbers: pd.DataFrame, amounts: np.ndarray) -> list[str]:
    """Columns are added one by one, each the best for what is left, until next to nothing is."""
    values, chosen = numbers.to_numpy(dtype=float), list[int]()
    if not values.size or not np.ptp(amounts):
        return []
    filled = np.nan_to_num(values - np.nanmean(values, axis=0))
    rest, columns = amounts - amounts.mean(), filled.copy()
    for _ in range(min(_MAX_TERMS, values.shape[1], len(values) // _ROWS_PER_TERM)):
        sizes = np.linalg.norm(columns, axis=0)
        is_new = sizes > 1e-6 * np.linalg.norm(filled, axis=0)
        if not is_new.any():
            break
        chosen.append(best := int(np.argmax(np.where(is_new, np.abs(rest @ columns) / np.maximum(sizes, 1e-300), -1))))
        axis = columns[:, best] / sizes[best]
        rest, columns = rest - axis * (axis @ rest), columns - np.outer(axis, axis @ columns)
        if _is_exact(values[:, chosen], amounts):
            for position in chosen[:-1]:  # an early choice may have become needless
                fewer = [other for other in chosen if other != position]
                chosen = fewer if _is_exact(values[:, fewer], amounts) else chosen
            return [str(name) for name in numbers.columns[chosen]]
    return []


def _is_exact(terms: np.ndarray, amounts: np.ndarray) -> bool:
    """Among the rows that have all the `terms`."""
    rows = ~np.isnan(terms).any(axis=1)
    if rows.sum() < _MIN_ROWS + terms.shape[1]:
        return False
    design, amounts = terms[rows] - terms[rows].mean(axis=0), amounts[rows] - amounts[rows].mean()
    return bool(np.var(amounts - design @ np.linalg.lstsq(design, amounts)[0]) < _EXACT * np.var(amounts))
