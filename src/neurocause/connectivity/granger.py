"""Granger causality: does the past of a source improve the forecast of a target?

The weight is log(RSS without the source / RSS with it), signed by the sum of the source's coefficients.
"""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, NonNegativeFloat
from scipy import stats

from neurocause.connectivity.base import Connectivity, Network
from neurocause.errors import InputError
from neurocause.settings import Share

Lags = Annotated[int, Field(ge=1, le=10)]
_MIN_FORECASTS = 30


@dataclass(eq=False, repr=False)
class Granger(Connectivity):
    """Granger causality, one pair of regions at a time.

    Parameters
    ----------
    lags : int
        How many past time points a forecast uses.
    alpha : float
        An edge's F-test has a p-value below this, uncorrected.
    """

    directed: ClassVar[bool] = True
    lags: Lags = 1
    alpha: Share = 0.05

    def _estimate(self, series: np.ndarray) -> Network:
        past, now = _lagged(series, self.lags)
        count, regions = now.shape
        gain, sign = np.zeros((2, regions, regions))
        for target in range(regions):
            own = np.linalg.qr(past[:, target])[0]
            residual = now[:, target] - own @ (own.T @ now[:, target])
            sources = past.transpose(1, 0, 2) - own @ (own.T @ past.transpose(1, 0, 2))
            cross = sources.mT @ residual
            coefficients = np.linalg.solve(sources.mT @ sources + 1e-9 * np.eye(self.lags), cross[..., None])[..., 0]
            explained = (coefficients * cross).sum(axis=1)
            gain[:, target] = explained / np.maximum(residual @ residual - explained, 1e-12)
            sign[:, target] = np.sign(coefficients.sum(axis=1))
        return _tested(gain, sign, self.lags, count - 2 * self.lags - 1, self.alpha)


@dataclass(eq=False, repr=False)
class MultivariateGranger(Connectivity):
    """Granger causality of each source, given the past of all other regions.

    Parameters
    ----------
    lags : int
        How many past time points a forecast uses.
    alpha : float
        An edge's F-test has a p-value below this, uncorrected.
    shrinkage : float
        Few degrees of freedom are left, so the other regions' coefficients get a ridge penalty of
        shrinkage · (coefficients / forecasts)². The F-test uses the effective degrees of freedom.
    """

    directed: ClassVar[bool] = True
    lags: Lags = 1
    alpha: Share = 0.05
    shrinkage: NonNegativeFloat = 1.0

    def _estimate(self, series: np.ndarray) -> Network:
        past, now = _lagged(series, self.lags)
        count, regions = now.shape
        design = past.reshape(count, -1)
        if not self.shrinkage and design.shape[1] + 1 >= count:
            raise InputError("mgranger has more coefficients than time points here. Set its shrinkage above 0.")
        gram = design.T @ design
        penalty = count * self.shrinkage * (design.shape[1] / count) ** 2 + 1e-9
        inverse = np.linalg.inv(gram + penalty * np.eye(len(gram)))
        # A region's own past is fitted first and in full: shrinking it would pass its autocorrelation
        # on to every region that correlates with it.
        own = np.linalg.solve(np.einsum("trk,trl->rkl", past, past), np.einsum("trk,tr->rk", past, now)[..., None])
        innovations = now - np.einsum("trk,rk->tr", past, own[..., 0])
        coefficients = inverse @ design.T @ innovations
        squares = ((innovations - design @ coefficients) ** 2).sum(axis=0)

        smoother = inverse @ gram
        freedom = count - 1 - 2 * np.trace(smoother) + (smoother * smoother.T).sum()
        covariance = np.einsum("rkrl->rkl", (smoother @ inverse).reshape(regions, self.lags, regions, self.lags))
        coefficients = coefficients.reshape(regions, self.lags, regions)
        explained = (coefficients * np.linalg.solve(covariance, coefficients)).sum(axis=1)
        gain = explained / np.maximum(squares, 1e-12)
        return _tested(gain, np.sign(coefficients.sum(axis=1)), self.lags, freedom, self.alpha)


def _lagged(series: np.ndarray, lags: int) -> tuple[np.ndarray, np.ndarray]:
    """Centred past (forecasts, regions, lags) and present. No lag crosses a censored frame."""
    windows = np.lib.stride_tricks.sliding_window_view(series, lags + 1, axis=0)
    windows = windows[~np.isnan(windows).any(axis=(1, 2))]
    if len(windows) < _MIN_FORECASTS:
        raise InputError(
            f"A series is too short for Granger causality: {len(windows)} time points follow {lags} uncensored "
            f"ones, and {_MIN_FORECASTS} are needed. Use fewer lags or another method."
        )
    windows = windows - windows.mean(axis=0)
    return windows[..., :-1], windows[..., -1]


def _tested(gain: np.ndarray, sign: np.ndarray, lags: int, freedom: float, alpha: float) -> Network:
    """`gain` is (RSS without the source − RSS with it) / RSS with it."""
    return Network.by_weight(sign * np.log1p(gain), stats.f.sf(gain * freedom / lags, lags, freedom) < alpha)
