"""The table of confounds that fMRIPrep writes for a run."""

from pathlib import Path

import numpy as np
import pandas as pd

from neurocause.cohort.formats.fmriprep import confounds_file
from neurocause.cohort.formats.headers import FailedScan
from neurocause.errors import some
from neurocause.scan_settings import Preprocessing

MOTION = [f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz"]  # millimetres and radians
DISPLACEMENT = "framewise_displacement"


class BadConfounds(FailedScan):
    """The run is left out. If that befalls every run, the cause is the cohort's, and an error."""


def read_confounds(scan: Path, volumes: int, settings: Preprocessing) -> pd.DataFrame:
    """The run's table, with a row per volume and with values in the columns that the settings need."""
    if (path := confounds_file(scan)) is None:
        raise BadConfounds("its confounds file (desc-confounds_timeseries.tsv) is missing from its folder")
    try:
        table = pd.read_csv(path, sep="\t")
    except ValueError:  # empty, ragged or not text
        raise BadConfounds("its confounds file is not a table") from None
    if len(table) != volumes:
        raise BadConfounds(f"it has {volumes} volumes, but its confounds file has {len(table)} rows")
    needed = [*MOTION, DISPLACEMENT]
    if settings.confounds != "compcor":
        needed += ["csf", "white_matter"]
    if settings.global_signal:
        needed.append("global_signal")
    if absent := [name for name in needed if name not in table]:
        raise BadConfounds(f"its confounds file has no column {some(absent)}")
    is_number = np.isfinite(table[needed].apply(pd.to_numeric, errors="coerce"))
    is_number.loc[0, DISPLACEMENT] = True  # the first volume has none
    if empty := is_number.columns[~is_number.all()].tolist():
        raise BadConfounds(f"its confounds file has cells with no number in column {some(empty)}")
    return table
