"""OASIS-1 (cross-sectional) and OASIS-2 (longitudinal)."""

import re
from functools import partial
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd

from neurocause.cohort.formats.headers import FailedScan, open_image
from neurocause.cohort.formats.table import ID
from neurocause.cohort.importers.finding import Layout, Tables, files, pass_over_archives
from neurocause.cohort.importers.ledger import Ledger
from neurocause.cohort.importers.options import Options
from neurocause.cohort.importers.tables import SourceTable
from neurocause.cohort.importers.visits import label_rows, usable_visits
from neurocause.errors import InputError

_TABLES = {
    "OASIS-2": Layout(("mri_id", "m/f|mf", "age", "cdr", "mr_delay"), ["mri_id", "mr_delay"], "oasis.longitudinal"),
    "OASIS-1": Layout(("id", "m/f|mf", "age", "cdr"), ["m/f", "nwbv"], "oasis.cross", ["mri_id", "mr_delay"]),
}
_SCAN = r"OAS[12]_\d{4}_MR\d"
_SUFFIX = r"\.(hdr|nii|nii\.gz)"
_GREY_MATTER = "modulated grey-matter maps"
# In order of preference. The first two are stored sagittally.
_IMAGES = {
    "averages of the raw scans": r".*_anon_sbj_111",
    "first raw scans": r"(.*_)?mpr-1(_anon|\.nifti)",
    "atlas-registered scans": r".*_111_t88_gfc",
    "atlas-registered, masked scans": r".*_111_t88_masked_gfc",
    _GREY_MATTER: r"mwrc1OAS1_.*",
}
# Their alignment by DARTEL went wrong. They are in the archive, but nilearn's fetcher does not list them.
_OUTLYING_MAPS = [f"OAS1_{number:04d}_MR1" for number in (27, 57, 66, 83, 122, 157, 222, 269, 282, 287, 309, 428)]
_BY_CDR = {"0": "CN", "0.5": "MCI", "1|2|3": "AD"}


def read(source: Path, options: Options, ledger: Ledger) -> pd.DataFrame:
    found = Tables([source], _TABLES, ledger)
    found.require("OASIS-1", "OASIS-2")
    if len(found.paths) > 1:
        raise InputError(
            f"{source} holds both OASIS-1 and OASIS-2, which have people in common under different ids. "
            "Name one table as SOURCE, and its scans with --images."
        )
    [release] = found.paths
    if options.outcome != "diagnosis" and release == "OASIS-1":
        raise InputError(f"{source}: OASIS-1 has no follow-up. --outcome {options.outcome} needs OASIS-2.")
    visits = _visits(found.only(release), release, ledger)
    ledger.described["diagnosis"] = {
        "Description": "From the Clinical Dementia Rating; 0.5 stands in for MCI",
        "Levels": {"CN": "CDR 0", "MCI": "CDR 0.5", "AD": "CDR 1 or more"},
    }
    rows = usable_visits(ledger.drop(visits, visits["diagnosis"].isna(), "no CDR, so no diagnosis"), ledger)
    folder = options.scan_folder(source)
    pass_over_archives(folder, ledger)
    kind, images = _find_images(folder, set(visits["scan"]), ledger) if folder else ("", {})
    if images:
        ledger.remarks.append(f"The t1w column names the {kind}.")
        if kind == _GREY_MATTER:
            ledger.described["t1w"] = {"Description": "Modulated grey-matter map", "Preprocessed": True, "Map": "grey"}
            rows = ledger.drop(rows, rows["scan"].isin(_OUTLYING_MAPS), "nilearn leaves this map out as an outlier")
        rows = ledger.drop(rows, ~rows["scan"].isin(images), "no scan at this visit")
        if sagittal := kind in list(_IMAGES)[:2]:
            is_whole = rows["scan"].map(images).map(_is_whole).astype(bool)
            rows = ledger.drop(rows, ~is_whole, "the scan is truncated or damaged")
        rows = rows.assign(t1w=[_oriented(s, images[s], ledger) if sagittal else images[s] for s in rows["scan"]])
    elif options.images:
        raise InputError(f"{folder}: no {release} scans, in folders such as OAS1_0001_MR1. Unpack the discs there.")
    else:
        ledger.remarks.append("No scan files were found, so the rows are visits. Unpack them, or use --images.")
    return label_rows(rows, visits, options, ledger)


def _visits(path: Path, release: str, ledger: Ledger) -> pd.DataFrame:
    table = SourceTable(path, _TABLES[release].needs, ["educ", "ses", "mmse"], ledger)
    scans = table.ids(_TABLES[release].needs[0], _SCAN, "OAS1_0001_MR1")
    # OASIS-1 has levels of education and a repeat scan weeks later; OASIS-2 has years, and days of follow-up.
    education = "education_level" if release == "OASIS-1" else "education"
    visits = pd.DataFrame(
        {
            ID: scans.str[:9],
            "session_id": scans.str[10:],
            "scan": scans,
            "day": scans.str[-1].astype(float)
            if release == "OASIS-1"
            else table.whole_numbers("mr_delay", (0, 20_000)),
            "diagnosis": table.codes("cdr", _BY_CDR),
            "sex": table.codes("m/f" if "m/f" in table.cells else "mf", {"f|female": "F", "m|male": "M"}),
            education: table.measure(education, "educ"),
            **{name: table.measure(name, name) for name in ("age", "ses", "mmse", "cdr")},
        }
    )
    table.check()
    return visits


def _find_images(folder: Path, scans: set[str], ledger: Ledger) -> tuple[str, dict[str, Path]]:
    """One kind of image for everyone, the one that most have, lest a model learn who had which."""
    found: dict[str, dict[str, Path]] = {kind: {} for kind in _IMAGES}
    every = [path for path in files(folder) if re.fullmatch(f".*{_SUFFIX}", path.name)]
    for path in every:
        owners = re.findall(_SCAN, str(path))
        for kind, pattern in _IMAGES.items():
            if re.fullmatch(pattern + _SUFFIX, path.name) and owners and owners[-1] in scans:
                found[kind].setdefault(owners[-1], path)
    kind, images = max(found.items(), key=lambda item: len(item[1]))
    others = (path.name for path in every if not re.fullmatch(_IMAGES[kind] + _SUFFIX, path.name))
    ledger.pass_over("images", (re.sub(_SCAN, "*", name) for name in others))
    return kind, images


def _is_whole(path: Path) -> bool:
    try:
        return bool(open_image(path))
    except FailedScan:
        return False


def _oriented(scan: str, path: Path, ledger: Ledger) -> Path:
    """Analyze has no reliable orientation, and is read as axial. Such a scan gets a NIfTI copy that has one."""
    image = open_image(path)
    has_own = isinstance(image, nibabel.Nifti1Pair) and (image.header["sform_code"] or image.header["qform_code"])
    as_acquired = image.shape[0] == image.shape[1] > image.shape[2]
    if has_own and (not as_acquired or nibabel.aff2axcodes(image.affine)[2] in "LR"):
        return path
    copy = Path("t1w", f"{scan}.nii.gz")
    ledger.writers[copy] = partial(_write_oriented, path)
    return copy


def _write_oriented(path: Path, target: Path) -> None:
    """The stored axes run to anterior, superior and left, as Clinica's converter also takes them."""
    image = open_image(path)
    try:
        voxels = np.asanyarray(image.dataobj).reshape(image.shape[:3])
    except (OSError, EOFError, ValueError) as error:
        raise InputError(f"{path}: cannot be read ({error}). Unpack it again, or remove it.") from None
    affine = np.eye(4)
    affine[:3, :3] = np.array([[0, 0, -1], [1, 0, 0], [0, 1, 0]]) * np.abs(image.header.get_zooms()[:3])
    affine[:3, 3] = -affine[:3, :3] @ (np.array(voxels.shape) - 1) / 2
    target.parent.mkdir(exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(voxels, affine), target)
