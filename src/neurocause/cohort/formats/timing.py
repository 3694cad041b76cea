"""When a run's volumes and slices were acquired, from its BIDS sidecars, the table or its header."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any, TypeGuard

import nibabel
import numpy as np
import pandas as pd

from neurocause.errors import InputError
from neurocause.files import read_text
from neurocause.scan_settings import Preprocessing

_SHORTEST_TR, _LONGEST_TR = 0.05, 20.0
_SECONDS_PER = {"sec": 1.0, "msec": 1e-3, "usec": 1e-6, "unknown": 1.0}
_MAX_ENTITIES = 10
_SAME_TR = 0.01
# The order in which each names the stored slices 0, 1, 2 and so on.
SLICE_ORDERS: dict[str, Callable[[list[int]], list[int]]] = {
    "ascending": lambda slices: slices,
    "descending": lambda slices: slices[::-1],
    "interleaved": lambda slices: slices[::2] + slices[1::2],
    "interleaved-even": lambda slices: slices[1::2] + slices[::2],
}


class TwoRepetitionTimes(InputError):
    """A sidecar contradicts itself."""


@dataclass(frozen=True)
class Timing:
    """In seconds. `slice_times` follows the stored order along `slice_axis`, and is empty if unknown."""

    tr: float | None = None
    slice_times: tuple[float, ...] = ()
    slice_axis: int = 2


@dataclass(frozen=True)
class Stated:
    """What a cohort says of a run: its columns `tr` and `slice_times`."""

    tr: float | None = None
    slice_times: str = ""


def read_timing(path: Path, image: Any, stated: Stated, raw: bool, settings: Preprocessing) -> Timing:
    """A scan that is already aligned needs a repetition time only to be filtered."""
    if not raw and not settings.filtered:
        with suppress(InputError):
            return Timing(sidecar_tr(read_sidecars(path), stated.tr) or stated.tr)
        return Timing(stated.tr)
    sidecar = read_sidecars(path)
    tr = sidecar_tr(sidecar, stated.tr) or stated.tr or _header_tr(image)
    if max(settings.low_pass_hz or 0, settings.high_pass_hz or 0) >= 0.5 / tr:
        raise InputError(f"at a repetition time of {tr:g} s, a filter must lie below {0.5 / tr:.3g} Hz. Lower it")
    if not (raw and settings.slice_timing and (sidecar.get("SliceTiming") or stated.slice_times)):
        return Timing(tr)
    direction = sidecar.get("SliceEncodingDirection")
    if direction is None:
        in_header = image.header.get_dim_info()[2] if isinstance(image, nibabel.Nifti1Pair) else None
        direction = "ijk"[2 if in_header is None else in_header]
    if direction not in ("i", "j", "k", "i-", "j-", "k-"):
        raise InputError(f"SliceEncodingDirection in its sidecar is {direction!r}. Use i, j, k, i-, j- or k-")
    axis = "ijk".index(direction[0])
    count = image.shape[axis]
    if times := sidecar.get("SliceTiming"):
        if not _are_slice_times(times, count, tr):
            raise InputError(
                f"SliceTiming in its sidecar must list {count} times, in seconds from 0 to {tr:g}. "
                "Correct it, or set slice_timing = false under [preprocessing]"
            )
        return Timing(tr, tuple(reversed(times) if direction.endswith("-") else times), axis)
    return Timing(tr, _stated_slice_times(stated.slice_times, count, tr), axis)


def _are_slice_times(times: Any, count: int, tr: float) -> bool:
    is_list = isinstance(times, list) and len(times) == count
    return is_list and all(isinstance(time, int | float) and 0 <= time <= tr for time in times)


def _stated_slice_times(cell: str, count: int, tr: float) -> tuple[float, ...]:
    if order := SLICE_ORDERS.get("-".join(re.findall(r"\w+", cell.casefold().replace("_", " ")))):
        return tuple((np.argsort(order(list(range(count)))) * tr / count).tolist())
    times = pd.to_numeric(pd.Series(re.findall(r"[^\s,;\[\]]+", cell)), errors="coerce").tolist()
    if not _are_slice_times(times, count, tr):
        raise InputError(
            f"column slice_times must list its {count} slices' times, in seconds from 0 to {tr:g}, or be one of "
            f"{', '.join(SLICE_ORDERS)}. Correct it"
        )
    return tuple(times)


def sidecar_tr(sidecar: dict[str, Any], stated: float | None = None) -> float | None:
    """The time between volumes. Where a sidecar gives two, only the one that is `stated` in the table settles it."""
    tr = sidecar.get("RepetitionTime")
    if tr is None:
        return None
    if not is_repetition_time(tr):
        raise InputError(f"RepetitionTime in its sidecar is {tr!r}. Give it in seconds")
    # dcm2niix may put its own estimate in RepetitionTime. A 3D or segmented volume takes several excitations.
    other = sidecar.get("RepetitionTimeExcitation")
    rivals = [other] if is_repetition_time(other) and other > 0.6 * tr and abs(other - tr) > _SAME_TR * tr else []
    for value in (tr, *rivals):
        if stated and abs(stated - value) <= _SAME_TR * stated:
            return float(value)
    if rivals:
        raise TwoRepetitionTimes(
            f"its sidecar gives two repetition times: RepetitionTime {tr:g} and RepetitionTimeExcitation {other:g}. "
            "Look in the scan's protocol, and put the right one in a column tr"
        )
    if stated:
        raise InputError(f"its repetition time is {tr:g} s, but column tr has {stated:g}. Correct one")
    return float(tr)


def is_repetition_time(value: object) -> TypeGuard[float]:
    """Whether it is a number of seconds that a scan could have."""
    return isinstance(value, int | float) and _SHORTEST_TR <= value <= _LONGEST_TR


def repetition_times(cells: pd.Series) -> pd.Series:
    """Seconds, from a table's cells in seconds or milliseconds; NaN where a cell holds neither."""
    text = cells.astype(object).map(str, na_action="ignore").astype("str")
    numbers = pd.to_numeric(text.str.replace(",", ".").str.rstrip("msec "), errors="coerce").astype(float)
    seconds = numbers.where(numbers <= _LONGEST_TR, numbers / 1000)
    return seconds.where(seconds.between(_SHORTEST_TR, _LONGEST_TR))


def read_sidecars(path: Path) -> dict[str, Any]:
    """By BIDS's inheritance principle: a nearer or more specific file overrides the others."""
    merged: dict[str, Any] = {}
    for sidecar in filter(Path.is_file, _possible_sidecars(path)):
        try:
            merged |= json.loads(read_text(sidecar))
        except (ValueError, TypeError):
            raise InputError(f"its sidecar {sidecar} is not a valid JSON object. Correct or remove it") from None
    return merged


def _possible_sidecars(path: Path) -> list[Path]:
    stem = Path(path.name.removesuffix(".gz")).stem
    *entities, suffix = stem.split("_")
    if not stem.startswith("sub-") or not 0 < len(entities) <= _MAX_ENTITIES:
        return [path.with_name(f"{stem}.json")]
    # The data set's root holds the participant's folder, which holds at most a session and a data type.
    depth = next((n + 2 for n, folder in enumerate(path.parents[:3]) if folder.name == entities[0]), 1)
    names = ["_".join([*some, suffix]) for size in range(len(entities) + 1) for some in combinations(entities, size)]
    return [folder / f"{name}.json" for folder in reversed(path.parents[:depth]) for name in names]


def _header_tr(image: Any) -> float:
    remedy = "Give it in seconds in a column tr, or as RepetitionTime in a JSON sidecar"
    unit = image.header.get_xyzt_units()[1] if isinstance(image, nibabel.Nifti1Pair) else "unknown"
    unit = "msec" if isinstance(image, nibabel.MGHImage) else unit
    step = float(image.header.get_zooms()[3])
    # Programs that know no repetition time write a step of one.
    if not step or unit not in _SECONDS_PER or (unit, step) == ("unknown", 1):
        raise InputError(f"its repetition time is not recorded. {remedy}")
    if not is_repetition_time(tr := step * _SECONDS_PER[unit]):
        raise InputError(f"its header gives a repetition time of {tr:g} s, which may be in milliseconds. {remedy}")
    return tr
