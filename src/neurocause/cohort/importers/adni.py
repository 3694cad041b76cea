"""ADNI: ADNIMERGE, or DXSUM with PTDEMOG, MMSE and APOERES, in their old and current exports."""

import calendar
from pathlib import Path

import pandas as pd

from neurocause.cohort.importers import adni_images
from neurocause.cohort.importers.dates import day_numbers
from neurocause.cohort.importers.ledger import Ledger
from neurocause.cohort.importers.options import MCI_STAGES, Options
from neurocause.cohort.importers.tables import (
    Codes,
    SourceTable,
    find_tables,
    first_recorded,
    labelled,
    not_found,
    only,
)
from neurocause.cohort.importers.visits import choose_rows
from neurocause.cohort.importers.vocabulary import OTHER_DEMENTIA
from neurocause.cohort.table import ID
from neurocause.errors import InputError

_TABLES = {
    "ADNIMERGE": ("rid", "viscode", "examdate", "dx", "age", "years_bl"),
    "DXSUM": ("rid", "viscode|viscode2", "examdate", "diagnosis|dxcurren|dxchange"),
    "PTDEMOG": ("rid", "ptgender", "ptdobyy|ptdob"),
    "MMSE": ("rid", "viscode|viscode2", "mmscore"),
    "APOERES": ("rid", "genotype|apgen1"),
    "IDA": adni_images.LISTING,
}
_MISSING = (-1, -4)
_SCORES = {
    "apoe4": "apoe4",
    "mmse": "mmse",
    "moca": "moca",
    "faq": "faq",
    "adas11": "adas11",
    "adas13": "adas13",
    "ravlt_immediate": "ravlt_immediate",
    "logical_memory_delayed": "ldeltotal",
    "digit_symbol": "digitscor",
    "trails_b": "trabscor",
}
_ASSAYS = {"csf_abeta42": "abeta", "csf_tau": "tau", "csf_ptau": "ptau"}
_DEMOGRAPHICS: dict[str, tuple[str, Codes]] = {
    "sex": ("ptgender", {"1|male|m": "M", "2|female|f": "F"}),
    "handedness": ("pthand", {"1|right": "right", "2|left": "left"}),
    "hispanic": ("ptethcat", {"1|hisp.*": "yes", "2|not hisp.*": "no", "3|unknown": None}),
    "marital_status": (
        "ptmarry",
        {
            "1|married|6|domestic partner.*": "married",
            "2|widowed": "widowed",
            "3|divorced": "divorced",
            "4|never married": "never married",
            "5|unknown": None,
        },
    ),
    "race": (
        "ptraccat",
        {
            r"6|more than one.*|.+\|.+": "multiple",
            "1|am(erican)? indian.*": "American Indian",
            "2|asian": "Asian",
            "3|.*hawaiian.*|.*pacific.*": "Pacific Islander",
            "4|black.*": "Black",
            "5|white": "White",
            "7|unknown": None,
        },
    ),
}
# Early releases of ADNIMERGE write a change as "MCI to Dementia".
_DX = {"cn|(.* to )?nl": "CN", "mci|.* to mci": "MCI", "dementia|ad|.* to dementia": "AD"}
_DIAGNOSIS = {"1|cn|nl": "CN", "2|mci": "MCI", "3|dementia|ad": "AD"}
_DXCHANGE = {"1|7|9": "CN", "2|4|8": "MCI", "3|5|6": "AD"}
_TICKED = {"1|yes": "yes", "0|no": None}
_SCREENING, _BASELINE = ("sc", "f", "v01", "v02", "4_sc", "scmri"), ("bl", "v03", "4_bl")
_SAME_VISIT_DAYS = 183
_EARLIER_TEST_DAYS = 90
_KEPT = {
    *("ptid", "colprot", "phase", "site", "siteid", "viscode2", "visdate", "examdate", "dx_bl", "fldstreng"),
    *("dxddue", "dxad", "dxothdem", "pteducat", "ptdobmm", "apgen2"),
    *_SCORES.values(),
    *_ASSAYS.values(),
    *(name for name, _ in _DEMOGRAPHICS.values()),
}


def read(source: Path, options: Options, ledger: Ledger) -> pd.DataFrame:
    found = find_tables(source, _TABLES)
    if "ADNIMERGE" not in found and "DXSUM" not in found:
        raise not_found(source, _TABLES, "ADNIMERGE", "DXSUM")
    if "ADNIMERGE" not in found and "PTDEMOG" not in found:
        raise not_found(source, _TABLES, "PTDEMOG")
    kinds = ["ADNIMERGE", "DXSUM"] if "ADNIMERGE" in found else ["DXSUM", "PTDEMOG", "MMSE", "APOERES"]
    tables = {k: SourceTable(only(found, k), _TABLES[k], _KEPT, ledger, _MISSING) for k in kinds if k in found}
    visits = (_merged_visits if "ADNIMERGE" in found else _separate_visits)(tables, options, ledger)
    if problems := [problem for table in tables.values() for problem in table.problems]:
        raise InputError(*dict.fromkeys(problems))

    folder = options.images or (source if source.is_dir() else None)
    listings = found.get("IDA", []) + (find_tables(options.images, _TABLES).get("IDA", []) if options.images else [])
    listed = adni_images.read_listings(listings, ledger)
    scans = adni_images.find_scans(folder, listed, options, ledger)
    visits = _with_ids(visits, tables, [listed[ID], *([] if scans is None else [scans[ID]])], ledger)
    if options.classes == MCI_STAGES:
        visits = _with_stages(source, visits, listed, ledger)
    return adni_images.with_scanners(choose_rows(visits, scans, options, ledger))


def _rids(table: SourceTable) -> pd.Series:
    return table.ids("rid", r"\d{1,6}([.,]0*)?", "4123").str.extract(r"(\d+)")[0].astype(int)


def _visit_codes(table: SourceTable) -> pd.Series:
    return first_recorded(table.words("viscode2"), table.words("viscode")).fillna("visit")


def _visits(table: SourceTable, options: Options) -> pd.DataFrame:
    phase = first_recorded(table.words("colprot"), table.words("phase"))
    return pd.DataFrame(
        {
            "rid": _rids(table),
            "session_id": _visit_codes(table),
            "day": table.days("examdate", options.dates),
            "study_phase": phase.str.upper().str.replace(" ", ""),
        }
    )


def _demographics(table: SourceTable) -> dict[str, pd.Series]:
    coded = {field: table.codes(name, codes) for field, (name, codes) in _DEMOGRAPHICS.items()}
    return coded | {"education": table.measure("education", "pteducat")}


def _merged_visits(tables: dict[str, SourceTable], options: Options, ledger: Ledger) -> pd.DataFrame:
    table = tables["ADNIMERGE"]
    visits = _visits(table, options).assign(
        diagnosis=table.codes("dx", _DX),
        group=table.codes("dx_bl", adni_images.GROUPS),
        site=labelled("ADNI-", table.numbers("site", (0, 999)), 3),
        field_strength=table.codes("fldstreng", {"1.5 tesla mri|1[.,]5.*": "1.5T", "3 tesla mri|3.*": "3T"}),
        # AGE is the age at baseline on every row.
        age=(table.measure("age", "age") + table.numbers("years_bl", (-1, 50))).round(1),
        **_demographics(table),
        **{field: table.measure(field, name) for field, name in _SCORES.items()},
        **{field: table.measure(field, name, censored=True) for field, name in _ASSAYS.items()},
    )
    if "DXSUM" not in tables:
        if (visits["diagnosis"] == "AD").any():
            ledger.remarks.append(
                "ADNIMERGE gives no cause of dementia, so all of it counts as AD. With DXSUM in the same folder, "
                "other causes are left out."
            )
        return visits
    diagnosed = _diagnosed_visits(tables["DXSUM"], options, ledger)
    other = diagnosed[diagnosed["diagnosis"] == OTHER_DEMENTIA]
    same = visits.reset_index().merge(other, on="rid", suffixes=("", "_dx"))
    same = same[(same["session_id"] == same["session_id_dx"]) | (same["day"] == same["day_dx"])]
    visits.loc[visits.index.isin(same["index"]) & (visits["diagnosis"] == "AD"), "diagnosis"] = OTHER_DEMENTIA
    if absent := len(set(diagnosed["rid"]) - set(visits["rid"])):
        ledger.remarks.append(
            f"The visits are ADNIMERGE's, which lacks {absent} participants of DXSUM. To import from DXSUM, "
            "move ADNIMERGE out of the folder."
        )
    return visits


def _diagnosed_visits(table: SourceTable, options: Options, ledger: Ledger) -> pd.DataFrame:
    diagnosis = first_recorded(
        table.codes("diagnosis", _DIAGNOSIS), table.codes("dxcurren", _DIAGNOSIS), table.codes("dxchange", _DXCHANGE)
    )
    cause = first_recorded(
        table.codes("dxddue", {"1|.*alzheimer.*": "AD", "2|.*other.*": OTHER_DEMENTIA}),
        table.codes("dxad", _TICKED).map({"yes": "AD"}).astype(object),
        table.codes("dxothdem", _TICKED).map({"yes": OTHER_DEMENTIA}).astype(object),
    )
    if unstated := int(((diagnosis == "AD") & cause.isna()).sum()):
        ledger.remarks.append(f"DXSUM gives no cause for the dementia at {unstated} visits. They count as AD.")
    return _visits(table, options).assign(diagnosis=diagnosis.where(diagnosis != "AD", cause.fillna("AD")))


def _separate_visits(tables: dict[str, SourceTable], options: Options, ledger: Ledger) -> pd.DataFrame:
    visits = _diagnosed_visits(tables["DXSUM"], options, ledger)
    visits["site"] = labelled("ADNI-siteid-", tables["DXSUM"].numbers("siteid", (0, 99_999)))
    visits = visits.join(_people(tables["PTDEMOG"]), on="rid")
    visits["age"] = ((visits["day"] - visits.pop("born")) / 365.25).round(1)
    if "MMSE" in tables:
        visits["mmse"] = _mmse(visits, tables["MMSE"], options)
    else:
        ledger.remarks.append("There is no MMSE table (columns RID, VISCODE, MMSCORE), so the cohort has no MMSE.")
    if "APOERES" in tables:
        visits["apoe4"] = visits["rid"].map(_apoe4(tables["APOERES"]))
    return visits


def _people(table: SourceTable) -> pd.DataFrame:
    """Each field as it was first recorded: a later marital status could follow from the disease."""
    codes = _visit_codes(table)
    month = codes.str.extract(r"^m(\d+)$")[0].astype(float)
    order = month.mask(codes.isin(_SCREENING), -1).mask(codes.isin(_BASELINE), 0)
    records = pd.DataFrame({"rid": _rids(table), "order": order, "born": _birthdays(table), **_demographics(table)})
    return records.sort_values(list(records.columns)).groupby("rid").first().drop(columns="order")


def _birthdays(table: SourceTable) -> pd.Series:
    """The middle of the month of birth, or of the year. PTDOB is 03/1941, or Mar-41 after a spreadsheet."""
    whole, year_cells = table.text("ptdob").fillna(""), table.text("ptdobyy").fillna("")
    years = first_recorded(*(cells.str.extract(r"\b(19\d\d)\b")[0].astype(float) for cells in (year_cells, whole)))
    if len(unread := table.cells.index[years.isna() & (year_cells + whole != "")]) > len(years) / 2:
        table.problems.append(
            f"{table.place('ptdobyy')}: no year of birth in row {unread[0]} and most others. Write it as 1941."
        )
    names = {name.lower(): number for number, name in enumerate(calendar.month_abbr) if name}
    months = first_recorded(
        table.numbers("ptdobmm", (1, 12)),
        whole.str.extract(r"^(\d{1,2})[/.-]\d{4}$")[0].astype(float),
        whole.str.extract(r"^\d{4}-(\d\d)\b")[0].astype(float),
        whole.str[:3].str.lower().map(names).astype(float),
    )
    starts = pd.to_datetime(pd.DataFrame({"year": years, "month": 1, "day": 1}), errors="coerce")
    return day_numbers(starts) + (months.where(months.between(1, 12)).fillna(6.5) - 0.5) * 365.25 / 12


def _mmse(visits: pd.DataFrame, table: SourceTable, options: Options) -> pd.Series:
    """The score of the same visit, of screening for a baseline, or else a recent one. Never a later visit's."""
    tested = first_recorded(table.days("visdate", options.dates), table.days("examdate", options.dates))
    tests = pd.DataFrame(
        {"rid": _rids(table), "code": _visit_codes(table), "tested": tested, "mmse": table.measure("mmse", "mmscore")}
    )
    pairs = visits[["rid", "session_id", "day"]].reset_index().merge(tests.dropna(subset="mmse"), on="rid")
    before = pairs["day"] - pairs["tested"]
    same = pairs["session_id"] == pairs["code"]
    screening = pairs["session_id"].isin([*_SCREENING, *_BASELINE]) & pairs["code"].isin(_SCREENING)
    fits = ((same | screening) & ~(before.abs() > _SAME_VISIT_DAYS)) | before.between(0, _EARLIER_TEST_DAYS)
    pairs = pairs.assign(other=~same, gap=before.abs())[fits].sort_values(["other", "gap", "mmse"])
    return pairs.groupby("index")["mmse"].first()


def _apoe4(table: SourceTable) -> pd.Series:
    pairs = table.codes("genotype", {"4/4": "2", "3/4|2/4|4/[23]": "1", "3/3|[23]/[23]": "0"}).astype(float)
    first, second = (table.numbers(name, (2, 4)) for name in ("apgen1", "apgen2"))
    alleles = ((first == 4).astype(float) + (second == 4)).where(first.notna() & second.notna())
    return first_recorded(pairs, alleles).groupby(_rids(table)).first()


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
        participant_id=first_recorded(ids, labelled("ADNI_", visits["rid"], 4)),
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
