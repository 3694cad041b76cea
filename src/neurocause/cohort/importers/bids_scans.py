"""Which of a BIDS dataset's scans go into a cohort: raw ones, fMRIPrep's, C-PAC's, or XCP-D's series."""

from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from neurocause.cohort.cohort import KEYS
from neurocause.cohort.formats.fmriprep import ADULT_MNI, confounds_file, is_fmriprep
from neurocause.cohort.formats.timing import TwoRepetitionTimes, sidecar_tr
from neurocause.cohort.importers import cpac, xcpd
from neurocause.cohort.importers.bids_anatomy import t1_by_visit
from neurocause.cohort.importers.bids_files import BidsFile, present, read_numbers
from neurocause.cohort.importers.ledger import Ledger
from neurocause.cohort.importers.options import Options
from neurocause.cohort.importers.scanners import scanner
from neurocause.cohort.importers.vocabulary import FIELDS
from neurocause.errors import InputError

_PREFERRED_SPACE = "MNI152NLin2009cAsym"
_RAW, _FMRIPREP, _CPAC, _XCPD = "the raw scans", "fMRIPrep's scans", "C-PAC's denoised scans", "XCP-D's series"
_RESAMPLE = "Run fMRIPrep with --level full and --output-spaces MNI152NLin2009cAsym"


def scans_by_visit(files: list[BidsFile], options: Options, ledger: Ledger) -> tuple[pd.DataFrame, set[Path]]:
    """A row per participant and session that has a scan, and the files that were used."""
    visits: dict[tuple[str, str], dict[str, Any]] = defaultdict(dict)
    origin, functional = _functional(files, options, ledger)
    functional = _one_version(functional, ledger)
    displacements = _displacements(origin, functional, ledger)
    by_visit: dict[tuple[str, str], list[BidsFile]] = defaultdict(list)
    for run in functional:
        if run.path in displacements:
            by_visit[run.visit].append(run)
    for visit, runs in by_visit.items():
        visits[visit] = _functional_cells(runs, displacements, ledger)
    t1s = t1_by_visit(files, ledger)
    for visit, t1 in t1s.items():
        # fMRIPrep writes one T1 for all of a participant's sessions, beside them.
        sessions = [other for other in visits if other[0] == visit[0]] if not visit[1] else []
        if len(sessions) > 1:
            ledger.remarks.append(
                "Sessions share a T1, which fMRIPrep may have averaged over them. To have each session's own, "
                "name the raw dataset as SOURCE and the derivatives with --images."
            )
        for key in sessions or [visit]:
            visits[key] |= scanner(t1.metadata()) | {"t1w": t1.path}
    rows = pd.DataFrame([dict(zip(KEYS, key, strict=True)) | cells for key, cells in visits.items()])
    return rows, {file.path for file in [*functional, *t1s.values()]}


def _functional(files: list[BidsFile], options: Options, ledger: Ledger) -> tuple[str, list[BidsFile]]:
    """The most processed kind there is, of one task, atlas, strategy and space."""
    origin, runs = _most_processed(files, ledger)
    if options.atlas and origin != _XCPD:
        raise InputError("--atlas chooses among XCP-D's series, and there are none. Give it to `preprocess` instead.")
    if options.strategy and not any(map(cpac.strategy, runs)):
        raise InputError("--strategy chooses among the reg- labels of C-PAC's scans, and there are none. Leave it out.")
    if not runs:
        return origin, []
    runs = _one(runs, "task", options.task, lambda file: file.entities.get("task", ""), "rest", ledger)
    runs = _one(runs, "atlas", options.atlas, lambda file: file.atlas, None, ledger)
    strategy = options.strategy or _commonest(runs, cpac.strategy)
    runs = _one(runs, "strategy", strategy, cpac.strategy, None, ledger) if strategy else runs
    space = _commonest(runs, lambda file: file.entities.get("space", ""), _PREFERRED_SPACE)
    runs = _only(runs, "space", space, lambda file: file.entities.get("space", ""), ledger)
    how = "".join([f", in {space}" if space else "", f", by the strategy {strategy}" if strategy else ""])
    ledger.remarks.append(f"fMRI: {origin} of task {runs[0].entities.get('task')}{how}.")
    if origin == _CPAC:
        ledger.described["bold"] = FIELDS["bold"].entry() | {"Preprocessed": True}
    return origin, runs


def _most_processed(files: list[BidsFile], ledger: Ledger) -> tuple[str, list[BidsFile]]:
    if series := [file for file in files if file.suffix == "timeseries" and file.extension == "tsv" and file.atlas]:
        return _XCPD, series
    bold = [file for file in files if file.is_image and file.suffix == "bold"]
    if aligned := [file for file in bold if is_fmriprep(file.path) and ADULT_MNI.search(file.path.name)]:
        if not (denoised := cpac.denoised(aligned)):
            return _FMRIPREP, aligned
        _exclude_the_rest(aligned, denoised, "the run was not denoised as the others were", ledger)
        return _CPAC, denoised
    if derived := [file for file in bold if "desc" in file.entities]:
        raise InputError(
            f"{derived[0].root}: there are derived scans, but no space-MNI…_desc-preproc_bold file and no region "
            f"series. {_RESAMPLE}, or XCP-D with --atlases."
        )
    if references := [file for file in files if file.suffix == "boldref"]:
        ledger.remarks.append(
            f"{references[0].root} holds no resampled BOLD, only its references, as after fMRIPrep's --level minimal. "
            f"{_RESAMPLE}, or import the raw scans."
        )
    return _RAW, bold


def _one(
    files: list[BidsFile],
    option: str,
    wanted: str | None,
    label: Callable[[BidsFile], str],
    usual: str | None,
    ledger: Ledger,
) -> list[BidsFile]:
    labels = sorted(set(map(label, files)))
    if wanted:
        fitting = [name for name in labels if name.casefold() == wanted.casefold()]
    else:
        fitting = [name for name in labels if usual and name.casefold().startswith(usual)] or labels
    if len(fitting) != 1:
        finding = f"no {option} {wanted}" if wanted else f"more than one {option}"
        raise InputError(f"{files[0].root}: there is {finding}. Choose --{option} from: {', '.join(labels)}.")
    return _only(files, f"--{option}", fitting[0], label, ledger)


def _only(
    files: list[BidsFile], what: str, chosen: str, label: Callable[[BidsFile], str], ledger: Ledger
) -> list[BidsFile]:
    kept = [file for file in files if label(file) == chosen]
    ledger.pass_over(f"fMRI of another {what}", set(map(label, files)) - {chosen, ""})
    _exclude_the_rest(files, kept, f"no fMRI of the {what.lstrip('-')} {chosen} at this visit", ledger)
    return kept


def _exclude_the_rest(files: list[BidsFile], kept: list[BidsFile], reason: str, ledger: Ledger) -> None:
    """Logs the visits that a choice among the files leaves with none."""
    for visit in {file.visit for file in files} - {file.visit for file in kept}:
        ledger.exclude(*visit, reason)


def _commonest(files: list[BidsFile], label: Callable[[BidsFile], str], preferred: str = "") -> str:
    """The label that most visits have."""
    visits = Counter(name for name, _ in {(label(file), file.visit) for file in files})
    return max(sorted(visits), key=lambda name: (visits[name], name == preferred))


def _one_version(files: list[BidsFile], ledger: Ledger) -> list[BidsFile]:
    """Of each run: its echoes combined, or else the second, which has most signal; and the first resolution."""
    runs: dict[object, list[BidsFile]] = defaultdict(list)
    for file in present(files, ledger):
        runs[file.run].append(file)

    def rank(file: BidsFile) -> tuple[bool, bool]:
        return "echo" in file.entities, file.entities.get("echo", "").lstrip("0") == "1"

    return [min(versions, key=rank) for versions in runs.values()]


def _displacements(origin: str, runs: list[BidsFile], ledger: Ledger) -> dict[Path, pd.Series | None]:
    """The framewise displacement of each run that can be used; None where it is not known."""
    if origin == _FMRIPREP:
        return _from_confounds(runs, ledger)
    found: dict[Path, pd.Series | None] = dict.fromkeys(run.path for run in runs)
    for run in runs:
        try:
            if path := run.beside("motion"):
                found[run.path] = read_numbers(path, ["framewise_displacement"]).iloc[:, 0]
            elif path := run.beside("motion", "1D", "FDPower"):
                found[run.path] = cpac.read_displacement(path)
        except InputError:
            ledger.pass_over("motion files that cannot be read", [path.name] if path else [])
    return found


def _from_confounds(runs: list[BidsFile], ledger: Ledger) -> dict[Path, pd.Series | None]:
    """fMRIPrep's runs cannot be cleaned without their confounds."""
    tables = {run.path: table for run in runs if (table := confounds_file(run.path))}
    if runs and not tables:
        ledger.remarks.append(
            "No run has fMRIPrep's desc-confounds_timeseries.tsv beside it, and none can be cleaned without. Put them "
            'there or, if the scans are already denoised, add "Preprocessed": true to bold in participants.json.'
        )
        return dict.fromkeys(run.path for run in runs)
    found: dict[Path, pd.Series | None] = {}
    for run in runs:
        if run.path not in tables:
            ledger.exclude(*run.visit, "a run whose confounds file is missing is not used")
            continue
        try:
            found[run.path] = read_numbers(tables[run.path], ["framewise_displacement"]).iloc[:, 0]
        except InputError:
            ledger.exclude(*run.visit, "a run whose confounds file has no readable framewise_displacement is not used")
            ledger.pass_over("confounds files that cannot be read", [tables[run.path].name])
    return found


def _functional_cells(
    runs: list[BidsFile], displacements: dict[Path, pd.Series | None], ledger: Ledger
) -> dict[str, Any]:
    visit, is_series = runs[0].visit, runs[0].suffix == "timeseries"
    if is_series:  # XCP-D's own concatenation has fewer entities than its parts, and hides the joins
        runs = [run for run in runs if not any(run.run < other.run for other in runs)]
    times = [_repetition_time(run, ledger) for run in runs]
    tr = Counter(times).most_common(1)[0][0]
    if len(set(times)) > 1:
        ledger.exclude(*visit, "a run whose repetition time differs from the others' is not used")
    runs = [run for run, time in zip(runs, times, strict=True) if time == tr]
    cells: dict[str, Any] = {"tr": tr, **scanner(runs[0].metadata())}
    if motion := [known for run in runs if (known := displacements[run.path]) is not None]:
        cells["mean_fd"] = round(pd.concat(motion).mean(), 5)
    if not is_series:
        return cells | {"bold": [run.path for run in runs]}
    joined = Path("series", f"{'_'.join(filter(None, visit))}.tsv")
    ledger.writers[joined] = partial(xcpd.join_runs, runs)
    return cells | {"timeseries": joined}


def _repetition_time(run: BidsFile, ledger: Ledger) -> float | None:
    try:
        tr = sidecar_tr(run.metadata())
    except TwoRepetitionTimes:
        ledger.remarks.append(
            "Some sidecars give two repetition times (RepetitionTime and RepetitionTimeExcitation). Their cells in the "
            "column tr are empty: fill in the protocol's value."
        )
        return None
    except InputError as error:
        raise InputError(f"{run.path}: {str(error).removeprefix(f'{run.path}: ').rstrip('.')}.") from None
    return tr and round(tr, 4)
