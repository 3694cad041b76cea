"""What the labels along a series' rows or columns say: that they are regions, that they are frames, or nothing."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

import numpy as np

Meaning = Literal["regions", "frames"]

FRAME_WORD = re.compile(r"t|tr|tp|time([ _]?points?)?([ _]?\(?s(ec)?\)?)?|seconds?|vol|volumes?|frames?|scans?", re.I)
REGION_WORD = re.compile(r"(roi|region|node|parcel|mean|nzmean)s?([ _](names?|labels?|ids?))?|node/volume", re.I)
_NUMBERED = re.compile(r"(?P<word>\D*?)[ _.:#-]*(?P<number>\d+(?:[.,]\d*)?(?:e[-+]\d+)?)(?: ?s)?", re.I)
_STATISTIC = re.compile(r"(?:NZ)?(?:Mean|Med)_(?=.)")
_MIN_UNEVEN_COUNTER = 10  # fewer measurements could rise nearly evenly by chance


@lru_cache(maxsize=10_000)  # every file of a cohort has the same labels
def region_key(label: str) -> str:
    """Equal for the spellings that tools give one region: `2001`, `2001.0` and AFNI's `Mean_2001`."""
    label = label[found.end() :] if (found := _STATISTIC.match(label)) else label
    return re.sub(r"^(\d+)\.0*$", r"\1", label)


def numbering(labels: Sequence[str]) -> tuple[str, np.ndarray] | None:
    """The word and the numbers of labels such as `ROI_1`, `ROI_2`. An empty label has NaN."""
    words, numbers = set(), np.full(len(labels), np.nan)
    for position, label in enumerate(labels):
        if found := _NUMBERED.fullmatch(label):
            words.add(found["word"])
            numbers[position] = float(found["number"].replace(",", "."))
        elif label:
            return None
    return (words.pop(), numbers) if len(words) == 1 else None


def is_counter(numbers: np.ndarray) -> bool:
    """Frame numbers or times. They may be rounded, skip censored frames, or start again with each run."""
    steps = np.diff(numbers)
    steps = steps[np.isfinite(steps)]
    if len(steps) < 3 or (usual := np.median(steps)) <= 0:
        return False
    if len(steps) < _MIN_UNEVEN_COUNTER:
        return bool(np.allclose(steps, usual, rtol=1e-2, atol=0))
    return bool(np.mean(np.abs(steps - usual) < 0.2 * usual) >= 0.7)


def jumps(labels: Sequence[str]) -> np.ndarray:
    """The positions of the frames that do not follow on the one before."""
    found = numbering(labels)
    if not found:
        return np.array([], dtype=int)
    steps = np.diff(found[1])
    usual = np.median(steps[steps > 0]) if (steps > 0).any() else np.nan
    return np.flatnonzero(np.abs(steps - usual) > 0.5 * usual) + 1


def meaning(labels: Sequence[str] | None, title: str = "") -> Meaning | None:
    """`title` heads a column of labels. A bare count, such as `1, 2, 3` or R's `V1, V2, V3`, could be either."""
    if not labels:
        return None
    word, numbers = numbering(labels) or (None, None)
    for text in (word or "", title):
        if REGION_WORD.fullmatch(text):
            return "regions"
        if FRAME_WORD.fullmatch(text):
            return "frames"
    if numbers is None:
        return "frames" if all(re.search(r"\d:\d\d", label) for label in labels if label) else "regions"
    return None if is_counter(numbers) or _could_be_scrubbed(numbers) else "regions"


def _could_be_scrubbed(numbers: np.ndarray) -> bool:
    """What is left of a count after heavy censoring. An atlas's codes, such as AAL's, leap much further."""
    return bool(np.all(np.diff(numbers) > 0) and np.ptp(numbers) < 10 * len(numbers))
