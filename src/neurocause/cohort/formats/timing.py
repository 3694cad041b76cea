"""When a run's volumes and slices were acquired, from its BIDS sidecars, the table or its header."""

import json
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

import nibabel
import pandas as pd

from neurocause.errors import InputError
from neurocause.files import read_text
from neurocause.scan_settings import Preprocessing

_SHORTEST_TR, _LONGEST_TR = 0.05, 20.0
_SECONDS_PER = {"sec": 1.0, "msec": 1e-3, "usec": 1e-6, "unknown": 1.0}
_MAX_ENTITIES = 10


@dataclass(frozen=True)
class Timing:
    """In seconds. `slice_times` follows the stored order along `slice_axis`, and is empty if unknown."""

    tr: float | None = None
    slice_times: tuple[float, ...] = ()
    slice_axis: int = 2


def read_timing(path: Path, image: Any, stated_tr: float | None, raw: bool, settings: Preprocessing) -> Timing:
    """A scan that is already aligned needs a repetition time only to be filtered."""
    if not raw and not settings.filtered:
        with suppress(InputError):
            known = read_sidecars(path).get("RepetitionTime", stated_tr)
            return Timing(known if is_repetition_time(known) else None)
        return Timing()
    sidecar = read_sidecars(path)
    tr = _repetition_time(sidecar.get("RepetitionTime"), stated_tr, image)
    if max(settings.low_pass_hz or 0, settings.high_pass_hz or 0) >= 0.5 / tr:
        raise InputError(f"at a repetition time of {tr:g} s, a filter must lie below {0.5 / tr:.3g} Hz. Lower it")
    times = sidecar.get("SliceTiming")
    if not (raw and settings.slice_timing and times):
        return Timing(tr)
    direction = sidecar.get("SliceEncodingDirection")
    if direction is None:
        in_header = image.header.get_dim_info()[2] if isinstance(image, nibabel.Nifti1Pair) else None
        direction = "ijk"[2 if in_header is None else in_header]
    if direction not in ("i", "j", "k", "i-", "j-", "k-"):
        raise InputError(f"SliceEncodingDirection in its sidecar is {direction!r}. Use i, j, k, i-, j- or k-")
    axis = "ijk".index(direction[0])
    in_range = isinstance(times, list) and all(isinstance(time, int | float) and 0 <= time <= tr for time in times)
    if not in_range or len(times) != image.shape[axis]:
        raise InputError(
            f"SliceTiming in its sidecar must list {image.shape[axis]} times, in seconds from 0 to {tr:g}. "
            "Correct it, or set slice_timing = false under [preprocessing]"
        )
    return Timing(tr, tuple(reversed(times) if direction.endswith("-") else times), axis)


def is_repetition_time(value: object) -> bool:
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


def _repetition_time(in_sidecar: Any, stated: float | None, image: Any) -> float:
    if in_sidecar is not None:
        if not is_repetition_time(in_sidecar):
            raise InputError(f"RepetitionTime in its sidecar is {in_sidecar!r}. Give it in seconds")
        if stated and abs(stated - in_sidecar) > 0.01 * stated:
            raise InputError(f"its repetition time is {in_sidecar:g} s, but column tr has {stated:g}. Correct one")
        return float(in_sidecar)
    if stated:
        return stated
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
