"""Recognising fMRIPrep's output by the entities in its name, whose order has changed between versions."""

import re
from pathlib import Path

ADULT_MNI = re.compile(r"_space-MNI(?!Infant|Pediatric)")
_CONFOUNDS = ("timeseries", "regressors")  # the suffix since version 20.2, and before
_RESAMPLING = ("space", "cohort", "res", "den")
# One run has one table of confounds, whose name may or may not have these.
_VERSIONS = (*_RESAMPLING, "echo", "part")


def split_name(path: Path) -> tuple[dict[str, str], str, str]:
    """The entities, suffix and extension of a BIDS name."""
    *pairs, last = path.name.split("_")
    suffix, _, extension = last.partition(".")
    return dict(pair.partition("-")[::2] for pair in pairs), suffix, extension


def is_fmriprep(path: Path) -> bool:
    """Whether a file is named as fMRIPrep names a preprocessed run."""
    entities, suffix, extension = split_name(path)
    return entities.get("desc") == "preproc" and suffix == "bold" and extension in ("nii", "nii.gz")


def confounds_file(path: Path) -> Path | None:
    """The table of confounds beside the run at `path`, if there is one."""
    entities = split_name(path)[0]
    run = [pair for pair in path.name.split("_")[:-1] if pair.partition("-")[0] not in (*_RESAMPLING, "desc")]
    usual = path.with_name("_".join([*run, "desc-confounds_timeseries.tsv"]))
    if usual.is_file():
        return usual
    tables = [table for table in path.parent.glob("*desc-confounds*.tsv") if _belongs(table, entities)]
    return min(tables, key=lambda table: _distance(table, entities), default=None)


def needs_its_confounds(path: Path) -> bool:
    """Whether a scan lies beside confounds that are still to be regressed. C-PAC names those it has in `reg-`."""
    return is_fmriprep(path) and "reg" not in split_name(path)[0] and confounds_file(path) is not None


def _belongs(table: Path, scan: dict[str, str]) -> bool:
    entities, suffix, _ = split_name(table)
    if entities.get("desc") != "confounds" or suffix not in _CONFOUNDS:
        return False
    compared = {key for key in scan | entities if key not in _VERSIONS or (key in scan and key in entities)} - {"desc"}
    return all(scan.get(key) == entities.get(key) for key in compared) and table.is_file()


def _distance(table: Path, scan: dict[str, str]) -> tuple[int, int, str]:
    entities, suffix, _ = split_name(table)
    return len(scan.keys() ^ entities.keys()), _CONFOUNDS.index(suffix), table.name
