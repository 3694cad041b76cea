"""ADNI: its visits and scans, joined by the participants' two kinds of id."""

from pathlib import Path

import pandas as pd

from neurocause.cohort.formats.table import ID
from neurocause.cohort.importers import adni_images
from neurocause.cohort.importers.adni_codes import KEPT, MISSING
from neurocause.cohort.importers.adni_visits import merged_visits, separate_visits
from neurocause.cohort.importers.finding import find_tables, not_found, only
from neurocause.cohort.importers.ledger import Ledger
from neurocause.cohort.importers.options import MCI_STAGES, Options
from neurocause.cohort.importers.tables import SourceTable, first_recorded, numbered
from neurocause.cohort.importers.visits import choose_rows
from neurocause.errors import InputError, raise_problems

_TABLES = {
    "ADNIMERGE": ("rid", "viscode", "examdate", "dx", "age", "years_bl"),
    "DXSUM": ("rid", "viscode|viscode2", "examdate", "diagnosis|dxcurren|dxchange"),
    "PTDEMOG": ("rid", "ptgender", "ptdobyy|ptdob"),
    "MMSE": ("rid", "viscode|viscode2", "mmscore"),
    "APOERES": ("rid", "genotype|apgen1"),
    "IDA": adni_images.LISTING,
}


def read(source: Path, options: Options, ledger: Ledger) -> pd.DataFrame:
    found = find_tables(source, _TABLES)
    if "ADNIMERGE" not in found and "DXSUM" not in found:
        raise not_found(source, _TABLES, "ADNIMERGE", "DXSUM")
    if "ADNIMERGE" not in found and "PTDEMOG" not in found:
        raise not_found(source, _TABLES, "PTDEMOG")
    kinds = ["ADNIMERGE", "DXSUM"] if "ADNIMERGE" in found else ["DXSUM", "PTDEMOG", "MMSE", "APOERES"]
    tables = {k: SourceTable(only(found, k), _TABLES[k], KEPT, ledger, MISSING) for k in kinds if k in found}
    visits = (merged_visits if "ADNIMERGE" in found else separate_visits)(tables, options, ledger)
    raise_problems(problem for table in tables.values() for problem in table.problems)

    folder = options.scan_folder(source)
    listings = found.get("IDA", []) + (find_tables(options.images, _TABLES).get("IDA", []) if options.images else [])
    listed = adni_images.read_listings(listings, ledger)
    scans = adni_images.find_scans(folder, listed, options, ledger)
    visits = _with_ids(visits, tables, [listed[ID], *([] if scans is None else [scans[ID]])], ledger)
    if options.classes == MCI_STAGES:
        visits = _with_stages(source, visits, listed, ledger)
    return adni_images.with_scanners(choose_rows(visits, scans, options, ledger))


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
