"""XCP-D's region series, with censored volumes and the joins between runs as empty rows."""

from pathlib import Path

import numpy as np
import pandas as pd

from neurocause.cohort.importers.bids_files import BidsFile, read_numbers
from neurocause.errors import InputError
from neurocause.files import write_text


def join_runs(runs: list[BidsFile], target: Path) -> None:
    parts = [_with_gaps(run) for run in runs]
    regions = parts[0].columns
    for run, part in zip(runs, parts, strict=True):
        if set(part.columns) != set(regions):
            raise InputError(f"{run.path}: its regions differ from those of {runs[0].path.name}. Remove one run.")
    gap = pd.DataFrame(np.nan, index=[0], columns=regions)
    joined = pd.concat([piece for part in parts for piece in (gap, part)][1:])
    write_text(target, joined.to_csv(sep="\t", index=False, na_rep="n/a", lineterminator="\n"))


def _with_gaps(run: BidsFile) -> pd.DataFrame:
    """XCP-D removes or interpolates high-motion volumes, by its mode. Either would pass for a true lag."""
    series = read_numbers(run.path)
    if not (path := run.beside("outliers")):
        return series
    kept = np.flatnonzero((outliers := read_numbers(path, ["framewise_displacement"])).iloc[:, 0] == 0)
    if len(series) not in (len(outliers), len(kept)):
        raise InputError(
            f"{run.path}: it has {len(series)} rows, but {path.name} has {len(outliers)} volumes, of which "
            f"{len(kept)} are kept. Use files from one run of XCP-D."
        )
    return (series.iloc[kept] if len(series) == len(outliers) else series.set_axis(kept)).reindex(outliers.index)
