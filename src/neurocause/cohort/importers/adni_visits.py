"""A row per ADNI visit: from ADNIMERGE, or from DXSUM joined to PTDEMOG, APOERES and the tables of scores."""

import calendar

import pandas as pd

from neurocause.cohort.importers import adni_images, adni_scores
from neurocause.cohort.importers.adni_codes import (
    ASSAYS,
    DEMOGRAPHICS,
    DIAGNOSIS,
    DX,
    DXCHANGE,
    RACE,
    SCORES,
    TICKED,
    UPTAKES,
    VOLUMES,
)
from neurocause.cohort.importers.adni_keys import month_of_study, rids, visit_codes
from neurocause.cohort.importers.dates import day_numbers
from neurocause.cohort.importers.ledger import Ledger
from neurocause.cohort.importers.options import Options
from neurocause.cohort.importers.tables import SourceTable, first_recorded, numbered
from neurocause.cohort.importers.vocabulary import OTHER_DEMENTIA


def _visits(table: SourceTable, options: Options) -> pd.DataFrame:
    phase = first_recorded(table.words("colprot"), table.words("phase"))
    return pd.DataFrame(
        {
            "rid": rids(table),
            "session_id": visit_codes(table),
            "day": table.days("examdate", options.dates),
            "study_phase": phase.str.upper().str.replace(" ", ""),
        }
    )


def _demographics(table: SourceTable) -> dict[str, pd.Series]:
    coded = {field: table.codes(name, codes) for field, (name, codes) in DEMOGRAPHICS.items()}
    race = table.ticked_codes("ptraccat", RACE, "multiple")
    return coded | {"race": race, "education": table.measure("education", "pteducat")}


def merged_visits(tables: dict[str, SourceTable], options: Options, ledger: Ledger) -> pd.DataFrame:
    table = tables["ADNIMERGE"]
    visits = _visits(table, options).assign(
        diagnosis=table.codes("dx", DX),
        group=table.codes("dx_bl", adni_images.GROUPS),
        site=numbered("ADNI-", table.whole_numbers("site", (0, 999)), 3),
        field_strength=table.codes("fldstreng", {"1.5 tesla mri|1[.,]5.*": "1.5T", "3 tesla mri|3.*": "3T"}),
        # AGE is the age at baseline on every row.
        age=(table.measure("age", "age") + table.numbers("years_bl", (-1, 50))).round(1),
        **_demographics(table),
        **{field: table.measure(field, name) for field, name in SCORES.items()},
        **{field: table.measure(field, name, censored=True) for field, name in ASSAYS.items()},
        **{field: table.measure(field, name) for field, name in UPTAKES.items() if name in table.cells},
        **{field: table.millilitres(field, [name]) for field, name in VOLUMES.items() if name in table.cells},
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
        table.codes("diagnosis", DIAGNOSIS), table.codes("dxcurren", DIAGNOSIS), table.codes("dxchange", DXCHANGE)
    )
    cause = first_recorded(
        table.codes("dxddue", {"1|.*alzheimer.*": "AD", "2|.*other.*": OTHER_DEMENTIA}),
        table.codes("dxad", TICKED).map({"yes": "AD"}).astype(object),
        table.codes("dxothdem", TICKED).map({"yes": OTHER_DEMENTIA}).astype(object),
    )
    if unstated := int(((diagnosis == "AD") & cause.isna()).sum()):
        ledger.remarks.append(f"DXSUM gives no cause for the dementia at {unstated} visits. They count as AD.")
    return _visits(table, options).assign(diagnosis=diagnosis.where(diagnosis != "AD", cause.fillna("AD")))


def separate_visits(tables: dict[str, SourceTable], options: Options, ledger: Ledger) -> pd.DataFrame:
    visits = _diagnosed_visits(tables["DXSUM"], options, ledger)
    visits["site"] = numbered("ADNI-siteid-", tables["DXSUM"].whole_numbers("siteid", (0, 99_999)))
    visits = visits.join(_people(tables["PTDEMOG"]), on="rid")
    visits["age"] = ((visits["day"] - visits.pop("born")) / 365.25).round(1)
    visits = visits.assign(**adni_scores.at_visits(visits, tables["DXSUM"].words("viscode"), tables, options, ledger))
    if "APOERES" in tables:
        visits["apoe4"] = visits["rid"].map(_apoe4(tables["APOERES"]))
    return visits


def _people(table: SourceTable) -> pd.DataFrame:
    """Each field as it was first recorded: a later marital status could follow from the disease."""
    order = visit_codes(table).map(month_of_study).astype(float)
    records = pd.DataFrame({"rid": rids(table), "order": order, "born": _birthdays(table), **_demographics(table)})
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


def _apoe4(table: SourceTable) -> pd.Series:
    pairs = table.codes("genotype", {"4/4": "2", "3/4|2/4|4/[23]": "1", "3/3|[23]/[23]": "0"}).astype(float)
    first, second = (table.numbers(name, (2, 4)) for name in ("apgen1", "apgen2"))
    alleles = ((first == 4).astype(float) + (second == 4)).where(first.notna() & second.notna())
    return first_recorded(pairs, alleles).groupby(rids(table)).first()
