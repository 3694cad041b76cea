"""A table from any source, as text with the descriptions of its columns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from neurocause.cohort.descriptions import descriptions_path, keyed_entries, merged_entries, read_entries
from neurocause.cohort.formats.frame import FRAME, frame_cells, ordered_levels, with_index_as_columns
from neurocause.cohort.formats.freesurfer import is_freesurfer_table, read_freesurfer
from neurocause.cohort.formats.statistical import VariableLabels
from neurocause.cohort.formats.table import ID, read_labelled_table
from neurocause.files import file_hash, json_hash


@dataclass(frozen=True)
class Sheet:
    """`cells` are (rows, columns) text by row number, under our column names. A frame's may lack `participant_id`.

    `entries` are as a JSON file has them, and `labels` as an SPSS, Stata or SAS file does.
    """

    path: Path
    cells: pd.DataFrame
    entries: dict[str, Any]
    digest: str
    labels: dict[str, VariableLabels] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


def read_sheet(
    source: Path | pd.DataFrame, renames: Mapping[str, str], descriptions: Mapping[str, Any] | None = None
) -> Sheet:
    """`renames` maps the user's column keys to ours. `descriptions` win over the JSON file, key by key."""
    given = keyed_entries(descriptions or {}, renames)
    if isinstance(source, pd.DataFrame):
        frame = with_index_as_columns(source).rename(columns=renames)
        cells = frame_cells(frame)
        entries = merged_entries(ordered_levels(frame, (ID, "session_id")), given)
        return Sheet(FRAME, cells, entries, json_hash([list(cells), cells.to_numpy().tolist()]))
    implied: dict[str, Any] = {}
    labels: dict[str, VariableLabels] = {}
    if is_freesurfer_table(source):
        cells, implied, problems = read_freesurfer(source)
    else:
        cells, labels, problems = read_labelled_table(source, renames)
    entries = merged_entries(merged_entries(implied, read_entries(descriptions_path(source), renames)), given)
    return Sheet(source, cells, entries, file_hash(source), labels, problems)
