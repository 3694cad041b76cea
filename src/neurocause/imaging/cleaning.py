"""Taking nuisance signals out of series."""

import numpy as np
from nilearn import signal

from neurocause.cohort.formats.headers import FailedScan
from neurocause.cohort.series import MIN_TIME_POINTS
from neurocause.scan_settings import Preprocessing

_MIN_FREEDOM = 20
_VOXELS_AT_ONCE = 20_000


def clean(
    values: np.ndarray, confounds: np.ndarray | None, kept: np.ndarray, tr: float | None, settings: Preprocessing
) -> np.ndarray:
    """Filter series and regress their confounds out. The result has the shape of `values`.

    Confounds are filtered along with the signals, or regressing them would put the removed band back.

    Parameters
    ----------
    values : (volumes, signals)
    confounds : (volumes, confounds) or None
    kept : (volumes,) mask
        The other volumes become NaN, so that no lag crosses them.
    tr : seconds between volumes, which filtering needs
    settings : Preprocessing
        The filter's band.
    """
    cleaned = np.full(values.shape, np.nan)
    count = 0 if confounds is None else confounds.shape[1]
    if kept.sum() < MIN_TIME_POINTS:
        return cleaned  # quality control gives the reason
    if kept.sum() - count < _MIN_FREEDOM:
        raise FailedScan(f"{kept.sum()} usable volumes are too few to regress {count} confounds")
    values = values.astype(float)
    if settings.filtered:
        assert tr is not None
        values = _filtered(values, kept, tr, settings)
        confounds = None if confounds is None else _filtered(confounds, kept, tr, settings)
    cleaned[kept] = values[kept]
    if confounds is not None:
        cleaned[kept] = signal.clean(
            values[kept], confounds=confounds[kept], detrend=False, standardize=None, filter=False
        )
    return cleaned


def amplitudes(
    voxels: np.ndarray, confounds: np.ndarray | None, kept: np.ndarray, tr: float | None, settings: Preprocessing
) -> np.ndarray:
    """The standard deviation of each cleaned column."""
    parts = np.array_split(voxels, 1 + voxels.shape[1] // _VOXELS_AT_ONCE, axis=1)
    if not kept.any():
        return np.zeros(voxels.shape[1])
    return np.nan_to_num(np.hstack([clean(part, confounds, kept, tr, settings)[kept].std(axis=0) for part in parts]))


def join_runs(runs: list[np.ndarray]) -> np.ndarray:
    """(volumes, regions) `runs` end to end, with a row of NaN at each join.

    If there are several, each is standardised, since runs differ in mean and scale.
    """
    if len(runs) == 1:
        return runs[0]
    parts = []
    for run in runs:
        kept = run[np.isfinite(run).any(axis=1)]
        spread = kept.std(axis=0, ddof=1)
        # Scaling up a flat region would turn rounding errors into a signal.
        spread[spread <= 1e-9 * np.abs(kept).max(axis=0)] = np.nan
        parts += [(run - kept.mean(axis=0)) / spread, np.full((1, run.shape[1]), np.nan)]
    return np.vstack(parts[:-1])


def _filtered(values: np.ndarray, kept: np.ndarray, tr: float, settings: Preprocessing) -> np.ndarray:
    """Censored volumes are bridged first, so that the filter does not spread their artefacts."""
    frames = np.arange(len(values))
    if not kept.all():
        values = np.column_stack([np.interp(frames, frames[kept], column[kept]) for column in values.T])
    return signal.butterworth(values, 1 / tr, settings.low_pass_hz, settings.high_pass_hz, copy=True)
