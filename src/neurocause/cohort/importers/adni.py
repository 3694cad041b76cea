"""ADNI: its visits and scans, joined by the participants' two kinds of id."""

from pathlib import Path

import pandas as pd

from neurocause.cohort.formats.table import ID
from neurocause.cohort.importers import adni_images, adni_scores, adni_slices
from neurocause.cohort.importers.adni_codes import KEPT, MERGED_ONLY, MISSING
from neurocause.cohort.importers.adni_keys import VISIT
from neurocause.cohort.importers.adni_visits import merged_visits, separate_visits
from neurocause.cohort.importers.finding import Layout, Tables, pass_over_archives
from neurocause.cohort.importers.ledger import Ledger
from neurocause.cohort.importers.options import MCI_STAGES, Options
from neurocause.cohort.importers.tables import SourceTable, first_recorded, numbered
from neurocause.cohort.importers.visits import choose_rows
from neurocause.errors import InputError, raise_problems

_TABLES = {
    "ADNIMERGE": Layout(("rid", "viscode", "examdate", "dx", "age", "years_bl"), MERGED_ONLY, "adnimerge"),
    "DXSUM": Layout(
        (*VISIT, "examdate", "diagnosis|dxcurren|dxchange"), ["diagnosis", "dxcurren", "dxchange", "dxddue"], "dxsum"
    ),
    "PTDEMOG": Layout(("rid", "ptgender", "ptdobyy|ptdob"), ["ptdobyy", "ptdob", "pthand"], "ptdemog"),
    **adni_scores.LAYOUTS,
    "APOERES": Layout(("rid", "genotype|apgen1"), ["genotype", "apgen1"], "apoeres"),
    "IDA": Layout(adni_images.LISTING, ["image_data_id", "imaging_protocol", "acq_date"], "idasearch"),
    "NFQ": adni_slices.LAYOUT,
}
_MISSING = {"UCBERKELEY_AMY_6MM": ()}  # -1 and -4 are ordinary Centiloids


def read(source: Path, options: Options, ledger: Ledger) -> pd.DataFrame:
    found = Tables([source], _TABLES, ledger)
    found.require("ADNIMERGE", "DXSUM")
    found.require("ADNIMERGE", "PTDEMOG")
    kinds = ["ADNIMERGE", "DXSUM"] if "ADNIMERGE" in found else ["DXSUM", "PTDEMOG", *adni_scores.LAYOUTS, "APOERES"]
    for kind in [kind for kind in adni_scores.IMAGING if kind in kinds and len(found.paths.get(kind, [])) > 1]:
        kinds.remove(kind)  # FreeSurfer's versions, for one, give volumes on different scales
        ledger.remarks.append(f"There are several {kind} tables, so none is read. Keep one in the folder.")
    keep = {*KEPT, *adni_scores.COLUMNS}
    tables = {
        kind: SourceTable(found.only(kind), _TABLES[kind].needs, keep, ledger, _MISSING.get(kind, MISSING))
        for kind in kinds
        if kind in found
    }
    visits = (merged_visits if "ADNIMERGE" in found else separate_visits)(tables, options, ledger)
    raise_problems(problem for table in tables.values() for problem in table.problems)

    folder = options.scan_folder(source)
    pass_over_archives(folder, ledger)
    with_images = Tables([source, options.images], _TABLES, ledger) if options.images else found
    listed = adni_images.read_listings(with_images.paths.get("IDA", []), ledger)
    scans = adni_images.find_scans(folder, listed, options, ledger)
    visits = _with_ids(visits, tables, [listed[ID], *([] if scans is None else [scans[ID]])], ledger)
    if options.classes == MCI_STAGES:
        visits = _with_stages(source, visits, listed, ledger)
    rows = adni_images.with_scanners(choose_rows(visits, scans, options, ledger))
    if scans is None:
        return rows
    return rows.assign(
        slice_times=adni_slices.slice_times(rows, scans, with_images.paths.get("NFQ", []), options, ledger)
    )


def _with_ids(
    visits: pd.DataFrame, tables: dict[str, SourceTable], others: list[pd.Series], ledger: Ledger
) -> pd.DataFrame:
    """A PTID is the site and the RID. Old exports have only the RID, but image folders and lists have both."""
    cells = pd.concat([*others, *(table.text("ptid") for table in tables.values())]).dropna().astype(str).str.upper()
    ptids = {int(ptid.rpartition("_")[2]): ptid for ptid in cells[cells.str.fullmatch(adni_images.PTID)].unique()[::-1]}
    ids = visits["rid"].map(ptids).astype(object)
    if unknown := visits.loc[ids.isna(), "rid"].nunique():
        ledger.remarks.append(
            f"No file gives the PTID of {unknown} participants, so they are named like ADNI_0123, after their RID. "
            "--external cannot tell that they are the same people as in an import with PTIDs."
        )
    sites = ids.map(lambda ptid: f"ADNI-{ptid[:3]}", na_action="ignore").astype(object)
    return visits.assign(
        participant_id=first_recorded(ids, numbered("ADNI_", visits["rid"], 4)),
        site=first_recorded(sites, visits["site"]),
    )


def _with_stages(source: Path, visits: pd.DataFrame, listed: pd.DataFrame, ledger: Ledger) -> pd.DataFrame:
    """Early and late MCI are groups at enrolment, so a visit has one only while its diagnosis still agrees."""
    groups = visits[ID].map(listed.groupby(ID)["group"].first()).astype(object)
    groups = first_recorded(visits["group"], groups) if "group" in visits else groups
    if groups.isna().all():
        raise InputError(
            f"{source}: nothing says who enrolled with early or late MCI. Add ADNIMERGE, for its DX_bl, "
            "or the IDA image list, for its Group."
        )
    stages = {("CN", "CN"): "NC", ("EMCI", "MCI"): "eMCI", ("LMCI", "MCI"): "LMCI"}
    labels = [
        stages.get((group, now), f"not NC, eMCI or LMCI: enrolled as {group}, now {now}")
        for group, now in zip(groups.fillna("unknown"), visits["diagnosis"], strict=True)
    ]
    ledger.described["diagnosis"] = {
        "Description": "The group at enrolment, where the diagnosis at the visit agrees with it",
        "Levels": {"NC": "cognitively normal", "eMCI": "early MCI", "LMCI": "late MCI"},
    }
    return visits.assign(diagnosis=pd.Series(labels, index=visits.index).where(visits["diagnosis"].notna()))
