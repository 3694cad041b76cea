"""What a usable region series is: its limits, its censored frames, and its missing or copied regions."""

import numpy as np

MIN_TIME_POINTS = 50
MAX_TIME_POINTS = 50_000
MAX_REGIONS = 2_000
_MIN_REGIONS_OF_COPY = 5  # fewer rounded values could repeat by chance


def censored_frames(values: np.ndarray) -> np.ndarray:
    """Time points with no value in any region: censored volumes, or a row put between two runs."""
    return ~np.isfinite(values).any(axis=1)


def with_censored_frames(values: np.ndarray) -> np.ndarray:
    """Programs write censored frames as zeros, which scaling turns into copies of one row. Both become NaN."""
    is_finite = np.isfinite(values)
    filled = values if is_finite.all() else np.where(is_finite, values, 0)
    is_blank = np.asarray(~filled.any(axis=1))
    if values.shape[1] >= _MIN_REGIONS_OF_COPY:
        # Equal sums find the candidates quickly, but whole numbers share a sum by chance.
        _, by_sum, counts = np.unique(filled.sum(axis=1), return_inverse=True, return_counts=True)
        if len(candidates := np.flatnonzero(counts[by_sum] >= 3)):
            _, by_row, counts = np.unique(filled[candidates], axis=0, return_inverse=True, return_counts=True)
            is_blank[candidates] |= counts[by_row.ravel()] >= 3
    is_blank &= is_finite.any(axis=1)
    return np.where(is_blank[:, None], np.nan, values) if is_blank.any() and not is_blank.all() else values


def missing_regions(values: np.ndarray) -> np.ndarray:
    """Regions that are flat, or have no value at a time point that is not censored."""
    kept = values[~censored_frames(values)]
    if not len(kept):
        return np.ones(values.shape[1], dtype=bool)
    finite = np.isfinite(kept).all(axis=0)
    kept = np.where(finite, kept, 0)
    return ~finite | (np.ptp(kept, axis=0) <= 1e-12 * np.abs(kept).max(axis=0))


def identical_regions(values: np.ndarray) -> tuple[int, int] | None:
    """Two regions that are copies of each other up to scale, if there are any."""
    present = np.flatnonzero(~missing_regions(values))
    if len(present) < 2:
        return None
    return copies_among(np.corrcoef(values[~censored_frames(values)][:, present], rowvar=False), present)


def copies_among(correlations: np.ndarray, regions: np.ndarray) -> tuple[int, int] | None:
    """The same, from the correlations between these regions."""
    pairs = np.argwhere(np.triu(np.abs(correlations) > 1 - 1e-7, 1))
    return (int(regions[pairs[0, 0]]), int(regions[pairs[0, 1]])) if len(pairs) else None
