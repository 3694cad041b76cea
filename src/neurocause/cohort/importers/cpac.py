"""C-PAC's denoised runs, whose names end as those of fMRIPrep's undenoised ones do."""

from pathlib import Path

import pandas as pd

from neurocause.cohort.importers.bids_files import BidsFile
from neurocause.errors import InputError


def strategy(file: BidsFile) -> str:
    """The nuisance regressors, and any filter of the motion estimates."""
    return "_".join(file.entities[key] for key in ("reg", "filt") if key in file.entities)


def denoised(runs: list[BidsFile]) -> list[BidsFile]:
    """None of fMRIPrep's. A name without a strategy needs the sidecar's list of steps to show the regression."""
    if named := [run for run in runs if "reg" in run.entities]:
        return named
    steps = [run.metadata().get("CpacProvenance") for run in runs]
    regressed = [run for run, done in zip(runs, steps, strict=True) if "nuisance_regression" in str(done)]
    if any(steps) and not regressed:
        raise InputError(
            f"{runs[0].root}: C-PAC wrote these scans without nuisance regression. Run it with that, or import the "
            "raw scans."
        )
    return regressed


def read_displacement(path: Path) -> pd.Series:
    """From desc-FDPower_motion.1D: a number per volume, of which the first is a stand-in 0."""
    try:
        return pd.read_csv(path, header=None, comment="#", dtype=float).iloc[1:, 0]
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: not the column of numbers that was expected ({error}). Restore the file.") from None
