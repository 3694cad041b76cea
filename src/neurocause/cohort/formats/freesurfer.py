"""The tables that FreeSurfer's asegstats2table and aparcstats2table write.

The first cell names the measure, and the ids are under it or, after --transpose, beside it.
"""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from neurocause.cohort.formats.rows import column_key
from neurocause.cohort.formats.table import ID, MAX_BYTES, table_of_rows
from neurocause.cohort.vocabulary import is_freesurfer_measure
from neurocause.errors import InputError
from neurocause.files import read_text

# aparcstats2table adds these to each of its tables, and asegstats2table has the first too.
WHOLE_BRAIN = ("brainsegvolnotvent", "etiv")
_CORNER = re.compile(
    r"(?:Measure:(?P<of_segments>\w+)|(?P<hemisphere>[lr]h)\.[\w.\-]+\.(?P<of_parcels>\w+))(?P<delimiter>[\t,; ])"
)
_UNITS = {"volume": "mm3", "area": "mm2", "area_mm2": "mm2", "thickness": "mm", "thicknessstd": "mm"}
_NO_VOLUME = re.compile(r"surfaceholes|_to_etiv")
_TOP_BYTES = 200


def is_freesurfer_table(path: Path) -> bool:
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        return False
    with path.open("rb") as file:
        return bool(_CORNER.match(file.read(_TOP_BYTES).decode("utf-8-sig", "replace")))


def read_freesurfer(path: Path) -> tuple[pd.DataFrame, dict[str, dict[str, Any]], list[str]]:
    """(subjects, measures) text, the entries that a JSON file would have for its columns, and its problems."""
    text = read_text(path)
    corner = _CORNER.match(text)
    assert corner
    delimiter = corner["delimiter"]
    rows = [line.strip().split(delimiter) for line in text.strip().splitlines()]
    if uneven := [number for number, row in enumerate(rows, 1) if len(row) != len(rows[0]) and any(row)]:
        raise InputError(f"{path}, row {uneven[0]}: it has not as many cells as the first row. Write the table again.")
    measure = (corner["of_segments"] or corner["of_parcels"]).casefold()
    if _count_measures([row[0] for row in rows[1:]]) > _count_measures(rows[0][1:]):
        rows = [list(row) for row in zip(*filter(any, rows), strict=True)]
    header = [ID, *(_full_name(column_key(name), corner["hemisphere"], measure) for name in rows[0][1:])]
    table, problems = table_of_rows(path, iter(rows[1:]), header)
    table[ID] = table[ID].str.rstrip("/")  # as a shell completes a subject's folder
    entries = {name: _entry(name, measure, is_parcel=bool(corner["hemisphere"])) for name in header[1:]}
    return table, entries, problems


def _count_measures(names: list[str]) -> int:
    return sum(is_freesurfer_measure(name) or name in ("insula", "precuneus") for name in names)


def _full_name(name: str, hemisphere: str | None, measure: str) -> str:
    """With its side and measure, which --parcid-only leaves off, and which tables of segments never have."""
    if name in WHOLE_BRAIN:
        return name
    if hemisphere:
        return name if name.endswith(f"_{measure}") else f"{hemisphere}_{name}_{measure}"
    return name if measure == "volume" else f"{name}_{measure}"


def _entry(name: str, measure: str, is_parcel: bool) -> dict[str, Any]:
    if name in WHOLE_BRAIN:
        return {"Units": _UNITS["volume"]}
    entry: dict[str, Any] = {}
    if measure in _UNITS and not _NO_VOLUME.search(name):
        entry["Units"] = _UNITS[measure]
    if is_parcel and measure in _UNITS:
        entry["Missing"] = [0]  # written for a parcel that a subject lacks
    return entry
