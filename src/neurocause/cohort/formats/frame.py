"""A pandas DataFrame as the cells that a file of it would hold."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurocause.cohort.formats.rows import MAX_ROWS, column_key, trimmed
from neurocause.errors import InputError, some

# Stands for a frame's path in messages. Its folder is the working directory, where relative paths then start.
FRAME = Path("<DataFrame>")
_EXACT_WHOLE = 2**53


def with_index_as_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """With column keys for names, and the named levels of the index as columns. Rows are numbered as by `iloc`."""
    if len(frame) > MAX_ROWS:
        raise InputError(f"{FRAME}: more rows than the limit of {MAX_ROWS:,}. Keep one row per visit, or split it.")
    if frame.columns.nlevels > 1:
        raise InputError(f"{FRAME}: its columns have several levels of names. Give each column one name.")
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if levels:
        frame = frame.reset_index(levels)
    frame = frame.reset_index(drop=True).rename(columns=lambda name: column_key(str(name)))
    # As in a file, a column with no name is a row counter.
    return frame.loc[:, frame.columns != ""]


def frame_cells(frame: pd.DataFrame) -> pd.DataFrame:
    """(rows, columns) text, in which what is missing is empty and no number is rounded."""
    if frame.empty:
        raise InputError(f"{FRAME}: it has no rows, or no columns.")
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()].unique()
        raise InputError(f"{FRAME}: several columns are called {some(repeated)}. Rename all but one.")
    return pd.DataFrame({name: _texts(cells) for name, cells in frame.items()}, index=frame.index, dtype=object)


def ordered_levels(frame: pd.DataFrame, passed_over: Collection[str]) -> dict[str, dict[str, Any]]:
    """For each ordered Categorical, the entry of a JSON file that gives its order."""
    return {
        str(name): {"Levels": _texts(pd.Series(cells.cat.categories))}
        for name, cells in frame.items()
        if isinstance(cells.dtype, pd.CategoricalDtype) and cells.cat.ordered and name not in passed_over
    }


def _texts(cells: pd.Series) -> list[str]:
    if isinstance(cells.dtype, pd.CategoricalDtype):
        names = [*_texts(pd.Series(cells.cat.categories)), ""]  # the code of a gap is -1
        return [names[code] for code in cells.cat.codes]
    known = cells.dropna().infer_objects()
    if known.dtype.kind == "f" and np.isfinite(known).all():
        is_whole = (known % 1 == 0) & (known.abs() < _EXACT_WHOLE)
        if is_whole.all():  # a gap turns a column of codes or ids into floats
            known = known.astype("int64")
    texts = known.astype(str).map(trimmed).astype(object)
    return texts.reindex(cells.index, fill_value="").tolist()
