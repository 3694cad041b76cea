"""Where regions lie, from an optional table beside the cohort's: participants_regions.tsv for participants.tsv."""

from pathlib import Path

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import Cohort
from neurocause.cohort.formats.table import ID, read_table
from neurocause.cohort.values import parse_numbers
from neurocause.errors import InputError, raise_problems, some


def centres_path(table: Path) -> Path:
    return table.with_name(f"{table.stem}_regions.tsv")


def stated_centres(cohort: Cohort) -> np.ndarray | None:
    """(regions, 3) in MNI millimetres, from the columns `region`, `x`, `y` and `z`."""
    if not cohort.schema.regions or not (path := centres_path(cohort.path)).is_file():
        return None
    try:
        table, problems = read_table(path, {"region": ID})
        cells = table[[ID, "x", "y", "z"]]
    except (InputError, KeyError):
        raise InputError(f"{path}: expected a table with the columns region, x, y and z.") from None
    axes = {axis: parse_numbers(cells[axis].astype(str), f"{path}, column {axis}") for axis in "xyz"}
    raise_problems(problems + [problem for _, found in axes.values() for problem in found])
    centres = pd.DataFrame({axis: numbers for axis, (numbers, _) in axes.items()}).set_axis(cells[ID])
    if unclear := [name for name in cohort.schema.regions if (centres.index == name).sum() != 1]:
        raise InputError(f"{path}: list each region of the series once. Missing or repeated: {some(unclear)}.")
    return centres.loc[cohort.schema.regions].to_numpy()
