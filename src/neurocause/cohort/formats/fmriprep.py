"""Recognising fMRIPrep's output by its name."""

import re
from pathlib import Path

from neurocause.errors import InputError

_PREPROCESSED = re.compile(r"_desc-preproc_bold\.nii(\.gz)?$")
ADULT_MNI = re.compile(r"_space-MNI(?!Infant|Pediatric)")
CONFOUNDS = ("desc-confounds_timeseries.tsv", "desc-confounds_regressors.tsv")  # since version 20.2, and before


def is_fmriprep(path: Path) -> bool:
    return bool(_PREPROCESSED.search(path.name))


def confounds_file(path: Path) -> Path:
    if not ADULT_MNI.search(path.name):
        raise InputError("this fMRIPrep scan is not in adult MNI space. Name the run's space-MNI152 file")
    run = re.sub(r"_(space|cohort|res|den)-[^_]+", "", _PREPROCESSED.sub("", path.name))
    names = [f"{run}_{ending}" for ending in CONFOUNDS]
    for name in names:
        if path.with_name(name).is_file():
            return path.with_name(name)
    raise InputError(f"its confounds file {names[0]} is missing. Put it in the same folder")


def require_confounds(path: Path, volumes: int) -> None:
    table = confounds_file(path)
    with table.open("rb") as lines:
        rows = sum(bool(line.strip()) for line in lines) - 1
    if rows != volumes:
        raise InputError(
            f"it has {volumes} volumes, but its confounds file {table.name} has {rows} rows. "
            "Use both as fMRIPrep wrote them"
        )
