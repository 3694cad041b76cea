"""Which of a BIDS dataset's scans go into a cohort: raw ones, fMRIPrep's, or XCP-D's series."""

from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from neurocause.cohort.cohort import KEYS
from neurocause.cohort.formats.fmriprep import ADULT_MNI, CONFOUNDS
from neurocause.cohort.formats.timing import is_repetition_time
from neurocause.cohort.importers import xcpd
from neurocause.cohort.importers.bids_files import BidsFile, read_numbers
from neurocause.cohort.importers.ledger import Ledger
from neurocause.cohort.importers.options import Options
from neurocause.cohort.importers.scanners import scanner
from neurocause.errors import InputError

_PREFERRED_SPACE = "MNI152NLin2009cAsym"
_MOTION = (*CONFOUNDS, "motion.tsv")


def scans_by_visit(files: list[BidsFile], options: Options, ledger: Ledger) -> pd.DataFrame:
    """A row per participant and session that has a scan."""
    visits: dict[tuple[str, str], dict[str, Any]] = defaultdict(dict)
    for visit, runs in _by_visit(_functional(files, options, ledger), ledger).items():
        visits[visit] = _functional_cells(runs, ledger)
    t1s = [file for file in files if _is_image(file, "T1w") and "space" not in file.entities]
    t1s = [file for file in t1s if "desc" not in file.entities] or [f for f in t1s if f.entities["desc"] == "preproc"]
    for visit, versions in _by_visit([file for file in t1s if "ce" not in file.entities], ledger).items():
        # fMRIPrep writes one T1 for all of a participant's sessions, beside them.
        sessions = [other for other in visits if other[0] == visit[0]] if not visit[1] else []
        if len(sessions) > 1:
            ledger.remarks.append(
                "Sessions share a T1, which fMRIPrep may have averaged over them. To have each session's own, "
                "name the raw dataset as SOURCE and the derivatives with --images."
            )
        for key in sessions or [visit]:
            visits[key] |= scanner(versions[0].metadata()) | {"t1w": versions[0].path}
    return pd.DataFrame([dict(zip(KEYS, key, strict=True)) | cells for key, cells in visits.items()])


def _is_image(file: BidsFile, suffix: str) -> bool:
    return file.suffix == suffix and file.extension in ("nii", "nii.gz") and file.entities.get("part", "mag") == "mag"


def _atlas(file: BidsFile) -> str:
    return file.entities.get("seg") or file.entities.get("atlas", "")


def _functional(files: list[BidsFile], options: Options, ledger: Ledger) -> list[BidsFile]:
    """The most processed kind there is, of one task, atlas and space."""
    series = [file for file in files if file.suffix == "timeseries" and file.extension == "tsv" and _atlas(file)]
    bold = [file for file in files if _is_image(file, "bold")]
    derived = [file for file in bold if "desc" in file.entities]
    preprocessed = [file for file in derived if file.entities["desc"] == "preproc" and ADULT_MNI.search(file.path.name)]
    if derived and not series and not preprocessed:
        raise InputError(
            f"{derived[0].root}: there are derived scans, but no space-MNI…_desc-preproc_bold file and no region "
            "series. Run fMRIPrep with --output-spaces MNI152NLin2009cAsym, or XCP-D with --atlases."
        )
    if options.atlas and not series:
        raise InputError("--atlas chooses among XCP-D's series, and there are none. Give it to `preprocess` instead.")
    if not (runs := series or preprocessed or bold):
        return []
    runs = _one(runs, "task", options.task, lambda file: file.entities.get("task", ""), "rest")
    runs = _one(runs, "atlas", options.atlas, _atlas, None)
    spaces = Counter(space for space, _ in {(file.entities.get("space", ""), file.visit) for file in runs})
    space = max(sorted(spaces), key=lambda name: (spaces[name], name == _PREFERRED_SPACE))
    what = "XCP-D's series" if series else "fMRIPrep's scans" if preprocessed else "the raw scans"
    runs = [file for file in runs if file.entities.get("space", "") == space]
    where = f", in {space}" if space else ""
    ledger.remarks.append(f"fMRI: {what} of task {runs[0].entities.get('task')}{where}.")
    return runs


def _one(
    files: list[BidsFile], option: str, wanted: str | None, label: Callable[[BidsFile], str], usual: str | None
) -> list[BidsFile]:
    present = sorted(set(map(label, files)))
    if wanted:
        fitting = [name for name in present if name.casefold() == wanted.casefold()]
    else:
        fitting = [name for name in present if usual and name.casefold().startswith(usual)] or present
    if len(fitting) != 1:
        finding = f"no {option} {wanted}" if wanted else f"more than one {option}"
        raise InputError(f"{files[0].root}: there is {finding}. Choose --{option} from: {', '.join(present)}.")
    return [file for file in files if label(file) == fitting[0]]


def _by_visit(files: list[BidsFile], ledger: Ledger) -> dict[tuple[str, str], list[BidsFile]]:
    """One version of each run: the first resolution or reconstruction, and the second echo, which has most signal."""
    visits: dict[tuple[str, str], dict[object, BidsFile]] = defaultdict(dict)
    for file in files:
        if not file.path.is_file():
            ledger.exclude(*file.visit, "a scan is a link to a file that is not there; with DataLad, get it first")
        elif (chosen := visits[file.visit].setdefault(file.run, file)).entities.get("echo", "").lstrip("0") == "1":
            visits[file.visit][file.run] = file if file.entities.get("echo") != chosen.entities["echo"] else chosen
    return {visit: list(runs.values()) for visit, runs in visits.items()}


def _functional_cells(runs: list[BidsFile], ledger: Ledger) -> dict[str, Any]:
    visit, is_series = runs[0].visit, runs[0].suffix == "timeseries"
    if is_series:  # XCP-D's own concatenation has fewer entities than its parts, and hides the joins
        runs = [run for run in runs if not any(run.run < other.run for other in runs)]
    times = [_repetition_time(run) for run in runs]
    tr = Counter(times).most_common(1)[0][0]
    if len(set(times)) > 1:
        ledger.exclude(*visit, "a run whose repetition time differs from the others' is not used")
    runs = [run for run, time in zip(runs, times, strict=True) if time == tr]
    cells: dict[str, Any] = {"tr": tr, **scanner(runs[0].metadata())}
    if motion := [read_numbers(path, ["framewise_displacement"]) for run in runs if (path := run.beside(*_MOTION))]:
        cells["mean_fd"] = round(pd.concat(motion).iloc[:, 0].mean(), 5)
    if not is_series:
        return cells | {"bold": [run.path for run in runs]}
    joined = Path("series", f"{'_'.join(filter(None, visit))}.tsv")
    ledger.writers[joined] = partial(xcpd.join_runs, runs)
    return cells | {"timeseries": joined}


def _repetition_time(run: BidsFile) -> float | None:
    if (tr := run.metadata().get("RepetitionTime")) is None:
        return None
    if not is_repetition_time(tr):
        raise InputError(f"{run.path}: its sidecar's RepetitionTime is {tr!r}. Write it as a number of seconds.")
    return round(tr, 4)
