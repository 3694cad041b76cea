"""ABIDE I: the phenotypic table, and region series from the Preprocessed Connectomes Project."""

import re
from collections import defaultdict
from pathlib import Path

import pandas as pd

from neurocause.cohort.formats.table import ID
from neurocause.cohort.importers.finding import Layout, Tables, files, pass_over_archives
from neurocause.cohort.importers.ledger import Ledger
from neurocause.cohort.importers.options import Options
from neurocause.cohort.importers.scanners import NIFTI
from neurocause.cohort.importers.tables import SourceTable
from neurocause.errors import InputError, some

DEFAULT_ATLAS = "aal"
_KIND = "ABIDE phenotypes"
_TABLES = {_KIND: Layout(("sub_id", "site_id", "dx_group"), ["dx_group", "dsm_iv_tr", "age_at_scan"], "phenotypic")}
_RATINGS = ("qc_rater_1", "qc_anat_rater_2", "qc_func_rater_2", "qc_anat_rater_3", "qc_func_rater_3")
_NUMBERS = {"age": "age_at_scan", "fiq": "fiq", "viq": "viq", "piq": "piq", "mean_fd": "func_mean_fd"}
_HANDS = {"r": "right", "l": "left", "ambi|mixed|l->r": "mixed"}
_SERIES = re.compile(r".*_0*(\d+)_rois_(\w+)\.1D", re.IGNORECASE)


def read(source: Path, options: Options, ledger: Ledger) -> pd.DataFrame:
    found = Tables([source], _TABLES, ledger)
    found.require(_KIND)
    keep = ["sex", "handedness_category", *_RATINGS, *_NUMBERS.values()]
    table = SourceTable(found.only(_KIND), _TABLES[_KIND].needs, keep, ledger, (-9999,))
    ratings = [table.codes(name, {"ok|maybe": None, "fail": "fail"}) for name in _RATINGS]
    rows = pd.DataFrame(
        {
            ID: "sub-" + table.ids("sub_id", r"0*\d{5}([.,]0*)?", "50003").str.extract(r"0*(\d{5})")[0],
            "session_id": "",
            "diagnosis": table.codes("dx_group", {"1": "autism", "2": "control"}),
            "site": table.words("site_id").str.upper(),
            "sex": table.codes("sex", {"1": "M", "2": "F"}),
            "handedness": table.codes("handedness_category", _HANDS),
            "failed": pd.concat(ratings, axis=1).notna().any(axis=1),
            **{field: table.measure(field, name) for field, name in _NUMBERS.items()},
        }
    ).drop_duplicates()
    table.check()
    ledger.described["diagnosis"] = {"Levels": {"control": "typical control", "autism": "autism spectrum disorder"}}
    rows = ledger.drop(rows, rows.duplicated(ID, keep=False), "two rows for this participant disagree")
    rows = ledger.drop(rows, rows["diagnosis"].isna(), "no diagnosis")
    folder = options.scan_folder(source)
    pass_over_archives(folder, ledger)
    if not (series := _find_series(folder, options, ledger) if folder else {}):
        ledger.remarks.append("No region series were found, so the rows have none. Use --images, or --download.")
        return rows
    if not options.keep_failed:
        rows = ledger.drop(rows, rows["failed"], "a rater failed the scan; --keep-failed keeps it")
    rows = rows.assign(timeseries=rows[ID].map(series))
    return ledger.drop(rows, rows["timeseries"].isna(), "no region series")


def _find_series(folder: Path, options: Options, ledger: Ledger) -> dict[str, Path]:
    atlases: dict[str, list[tuple[str, Path]]] = defaultdict(list)
    for path in files(folder):
        if match := _SERIES.fullmatch(path.name):
            atlases[match[2].lower()].append((f"sub-{match[1]}", path))
        elif path.name.lower().endswith(NIFTI):
            ledger.pass_over("images (`import bids` takes raw scans)", [re.sub(r".*\d{5}", "*", path.name)])
    if not atlases and not options.images:
        return {}
    atlas = (options.atlas or (next(iter(atlases)) if len(atlases) == 1 else DEFAULT_ATLAS)).lower()
    if atlas not in atlases:
        remedy = f"Choose --atlas from: {', '.join(sorted(atlases))}." if atlases else "Check the folder."
        raise InputError(f"{folder}: no files such as Pitt_0050003_rois_{atlas}.1D. {remedy}")
    strategies = {re.sub(r"(filt_(no)?global).*", r"\1", str(path.parent)) for _, path in atlases[atlas]}
    if len(dict(atlases[atlas])) < len(atlases[atlas]) or sum("filt_" in name for name in strategies) > 1:
        raise InputError(
            f"{folder} holds series from several pipelines ({some(sorted(strategies))}). Name one with --images."
        )
    ledger.pass_over("atlases (--atlas chooses)", set(atlases) - {atlas})
    return dict(atlases[atlas])
