"""How a series was sampled, and cutting series to one way of sampling.

Every estimate of a network shows how much data it came from: its noise, its shrinkage and its number of edges. A
classifier reads that as well as it reads a disease.
"""

from dataclasses import dataclass

import numpy as np

from neurocause.cohort.series import MIN_TIME_POINTS

_SAME_TR = 1.02


@dataclass(frozen=True)
class Sampling:
    """Limits on a series; None is no limit.

    tr      seconds between the frames that are kept
    span    time points from the start, censored ones included
    frames  usable time points
    gaps    the runs of censored frames that a series has once it is down to `frames`
    """

    tr: float | None = None
    span: int | None = None
    frames: int | None = None
    gaps: int = 0

    def kept(self, usable: np.ndarray, tr: float) -> tuple[np.ndarray, np.ndarray]:
        """The time points to take from a series with these `usable` ones, and which of them stay uncensored.

        Its `tr` is NaN if it is not known.
        """
        points = np.arange(len(usable))
        if self.tr and self.tr > tr * _SAME_TR:
            # The nearest frames, as interpolation would smooth the noise.
            points = np.arange(0, len(usable) - 0.5, self.tr / tr).round().astype(int)
        is_usable = usable[points]
        needed = np.searchsorted(is_usable.cumsum(), MIN_TIME_POINTS) + 1
        if self.span:
            points, is_usable = (each[: max(self.span, needed)] for each in (points, is_usable))
        if self.frames and is_usable.sum() > self.frames:
            is_usable = _censored_down(is_usable, self.frames, self.gaps)
        return points, is_usable

    def __and__(self, other: "Sampling") -> "Sampling":
        """The stricter of each limit."""
        span, frames = (
            min(filter(None, each), default=None) for each in ((self.span, other.span), (self.frames, other.frames))
        )
        tr = max(filter(None, (self.tr, other.tr)), default=None)
        return Sampling(tr, span, frames, max(self.gaps, other.gaps))

    def __bool__(self) -> bool:
        return bool(self.tr or self.span or self.frames)

    def __str__(self) -> str:
        limits = {f"a frame every {self.tr or 0:g} s": self.tr, f"the first {self.span} time points": self.span}
        limits[f"{self.frames} usable time points"] = self.frames
        return ", ".join(text for text, limit in limits.items() if limit)


def count_gaps(usable: np.ndarray) -> int:
    return int((usable[:-1] & ~usable[1:]).sum())


def _censored_down(usable: np.ndarray, frames: int, gaps: int) -> np.ndarray:
    """Frames go as censoring takes them: scattered ones hold more of a slow signal than as many in a row."""
    usable, random = usable.copy(), np.random.default_rng([len(usable), *np.flatnonzero(~usable)])
    for _ in range(usable.sum() - frames):
        padded = np.r_[True, usable, count_gaps(usable) > 0]
        neighbours = padded[:-2].astype(int) + padded[2:]
        wanted = usable & (neighbours == (2 if count_gaps(usable) < gaps else 1))
        usable[random.choice(np.flatnonzero(wanted if wanted.any() else usable))] = False
    return usable
