"""NACC: the investigator file of UDS visits, versions 1 to 4, and the MRI file."""

from functools import partial
from pathlib import Path

import pandas as pd

from neurocause.cohort.formats.table import ID
from neurocause.cohort.importers import nacc_images, nacc_measures
from neurocause.cohort.importers.dates import day_numbers
from neurocause.cohort.importers.finding import Layout, Tables, spelt_out
from neurocause.cohort.importers.ledger import Ledger
from neurocause.cohort.importers.nacc_downloads import find_downloads
from neurocause.cohort.importers.options import Options
from neurocause.cohort.importers.tables import Codes, SourceTable, first_recorded, numbered
from neurocause.cohort.importers.visits import SCAN_LIST, choose_rows
from neurocause.cohort.importers.vocabulary import IMPAIRED, MIDDLE_EASTERN, OTHER_DEMENTIA
from neurocause.errors import InputError, some

_DATE = ("visitdate|visityr", "visitdate|visitmo", "visitdate|visitday")
_TABLES = {
    "UDS visits": Layout(
        ("naccid", "naccvnum", *_DATE, "naccudsd", "naccalzd"),
        ["naccudsd", "naccalzd"],
        r"investigator_(?!.*(mri|csf)).*nacc",
    ),
    "MRI": Layout(("naccid", "mriyr", "mrimo", "mridy", "naccmrfi"), ["naccmrfi", "mriyr"], "investigator_mri"),
    "CSF": Layout(("naccid", "csflpyr", "csflpmo", "csflpdy", "csfabeta|csfttau|csfptau"), ["csfabeta"], "_f?csf"),
}
_NOT_COLLECTED = (-4, -4.4)
_UNTESTED = (95, 96, 97, 98)  # the reason is not kept: one of them says that the person was too impaired
_UNTIMED = (995, 996, 997, 998)
NUMBERS: dict[str, tuple[str, tuple[float, ...]]] = {
    "age": ("naccage", ()),
    "education": ("educ", (99,)),
    "apoe4": ("naccne4s", (9,)),
    "bmi": ("naccbmi", (888.8,)),
    "systolic": ("bpsys", (777, 888)),
    "diastolic": ("bpdias", (777, 888)),
    "pulse": ("hrate", (888,)),
    "smoking": ("smokyrs", (88, 99)),
    "gds": ("naccgds", (88,)),
    "mmse": ("naccmmse", (88, *_UNTESTED)),
    "moca": ("mocatots", (88,)),
    "logical_memory_immediate": ("logimem", _UNTESTED),
    "logical_memory_delayed": ("memunits", _UNTESTED),
    "craft_immediate": ("craftvrs", _UNTESTED),
    "craft_delayed": ("craftdvr", _UNTESTED),
    "benson_delayed": ("udsbentd", _UNTESTED),
    "digit_symbol": ("wais", _UNTESTED),
    "trails_a": ("traila", _UNTIMED),
    "trails_b": ("trailb", _UNTIMED),
    "animals": ("animals", _UNTESTED),
    "vegetables": ("veg", _UNTESTED),
    "boston_naming": ("boston", _UNTESTED),
    "mint": ("minttots", _UNTESTED),
}
# Version 4 measures both arms, as did the version 3 visits whose single reading is coded 777.
ARMS = {"systolic": ("naccbpsysl", "naccbpsysr"), "diastolic": ("naccbpdial", "naccbpdiar")}
_SEX = {"1": "M", "2": "F", "8|9": None}
_NO_YES = {"0": "no", "1": "yes", "9": None}
_HISTORY = {"0": "absent", "1": "active", "2": "past", "9": None}
_RACE = {"1": "White", "2": "Black", "3": "American Indian", "4": "Pacific Islander", "5": "Asian", "99": None}
# Where a field has several variables, the first that is recorded counts.
CATEGORIES: dict[str, dict[str, Codes]] = {
    "sex": {"naccsex": _SEX, "sex": _SEX, "birthsex": _SEX},
    "race": {"naccnihr": _RACE | {"6": "multiple", "7": MIDDLE_EASTERN}, "race": _RACE | {"50": "other"}},
    "hispanic": {"nacchisp": _NO_YES, "hispanic": _NO_YES},
    "marital_status": {
        "maristat": {"1|6": "married", "2": "widowed", "3|4": "divorced", "5": "never married", "9": None}
    },
    "handedness": {"handed": {"1": "left", "2": "right", "3": "mixed", "9": None}},
    "family_history": {"naccfam": _NO_YES},
    "hypertension": {"hyperten": _HISTORY},
    "diabetes": {"diabetes": _HISTORY},
    "high_cholesterol": {"hypercho": _HISTORY},
    "stroke": {"cbstroke": _HISTORY},
    "heart_attack": {"cvhatt": _HISTORY},
    "atrial_fibrillation": {"cvafib": _HISTORY},
    "head_injury": {"nacctbi": _NO_YES, "headinjury": _NO_YES},
}
_HEART = ("hrtattack", "cardarrest")  # the two questions into which version 4 splits CVHATT
FAQ_ITEMS = ("bills", "taxes", "shopping", "games", "stove", "mealprep", "events", "payattn", "remdates", "travel")
_STATUS = {"1": "CN", "2|8": IMPAIRED, "3": "MCI", "4": "AD"}
_FIELD_STRENGTH = {"1": "1.5T", "2": "3T", "5": "other", "7|8|9": None}
_VENDOR = {"1": "GE", "2": "Siemens", "3": "Philips", "5": "other", "8|9": None}


def read(source: Path, options: Options, ledger: Ledger) -> pd.DataFrame:
    found = listing = Tables([source], _TABLES, ledger)
    found.require("UDS visits")
    if options.images and "MRI" not in found:
        listing = Tables([source, options.images], _TABLES, ledger)
        listing.require("MRI")
    visits = _visits(found.only("UDS visits"), options, ledger)
    if "CSF" in found:
        samples = _samples(found.only("CSF"), ledger)
        visits = visits.join(nacc_measures.at_nearest_visits(visits, samples, options.window))
    if "MRI" not in listing:
        ledger.remarks.append(
            f"No MRI file (columns {spelt_out(_TABLES['MRI'].needs)}) was read, so the rows are visits, without scans."
        )
        return choose_rows(visits, None, options, ledger)
    scans = _with_files(_scans(listing.only("MRI"), ledger), options.images or source, options, ledger)
    return nacc_measures.with_volumes(choose_rows(visits, scans[SCAN_LIST], options, ledger), scans)


def _visits(path: Path, options: Options, ledger: Ledger) -> pd.DataFrame:
    keep = {
        "naccadc",
        "formver",
        "naccyod",
        "naccmod",
        "tobac100",
        *_HEART,
        *FAQ_ITEMS,
        *(name for name, _ in NUMBERS.values()),
    }
    keep = keep.union(*CATEGORIES.values(), *ARMS.values(), nacc_measures.READINGS.values())
    table = SourceTable(path, _TABLES["UDS visits"].needs, keep, ledger, _NOT_COLLECTED)
    status = table.codes("naccudsd", _STATUS)
    # NACCALZD is also set in MCI, so it decides only among those with dementia.
    cause = table.codes("naccalzd", {"1": "AD", "0|8": None}).fillna(OTHER_DEMENTIA)
    visits = pd.DataFrame(
        {
            ID: _ids(table),
            "session_id": numbered("v", table.whole_numbers("naccvnum", (1, 99)), 2).fillna("visit"),
            "day": _visit_days(table, options),
            "death_day": _death_days(table),
            "diagnosis": status.where(status != "AD", cause),
            "site": numbered("NACC-", table.whole_numbers("naccadc", (0, 99_999))),
            "study_phase": numbered("UDS", table.numbers("formver", (1, 9))),
            "faq": _faq(table),
            **nacc_measures.readings(table),
            **{field: table.measure(field, name, missing) for field, (name, missing) in NUMBERS.items()},
            **{
                field: first_recorded(*(table.codes(name, codes) for name, codes in variables.items()))
                for field, variables in CATEGORIES.items()
            },
        }
    )
    for field, cells in _from_version_4(table).items():
        visits[field] = first_recorded(visits[field], cells)
    table.check()
    return visits


def _visit_days(table: SourceTable, options: Options) -> pd.Series:
    """Version 4 has only VISITDATE."""
    days = _days(table, "visityr", "visitmo", "visitday")
    return first_recorded(days, table.days("visitdate", options.dates)) if days.isna().any() else days


def _death_days(table: SourceTable) -> pd.Series:
    """The middle of the month of death, or of its year."""
    years, months = (
        table.whole_numbers("naccyod", (1970, 2100), (8888, 9999)),
        table.whole_numbers("naccmod", (1, 12), (88, 99)),
    )
    starts = pd.to_datetime(pd.DataFrame({"year": years, "month": 1, "day": 1}), errors="coerce")
    return day_numbers(starts) + (months.fillna(6.5) - 0.5) * 365.25 / 12


def _from_version_4(table: SourceTable) -> dict[str, pd.Series]:
    """The fields that version 4 asks for in another way."""
    fields = {}
    for field, arms in ARMS.items():
        readings = [table.measure(field, arm, NUMBERS[field][1]) for arm in arms]
        fields[field] = pd.concat(readings, axis=1).mean(axis=1)
    events = pd.concat([table.codes(name, _HISTORY) for name in _HEART], axis=1)
    fields["heart_attack"] = first_recorded(
        *(events.eq(state).any(axis=1).map({True: state}).astype(object) for state in ("active", "past")),
        events.iloc[:, 0],
    )
    # Someone who never smoked is not asked for how long.
    fields["smoking"] = table.codes("tobac100", _NO_YES).map({"no": 0.0}).astype(float)
    return fields


def _ids(table: SourceTable) -> pd.Series:
    return table.ids("naccid", r"NACC\w+", "NACC123456")


def _days(table: SourceTable, year: str, month: str, day: str) -> pd.Series:
    parts = pd.DataFrame(
        {
            "year": table.whole_numbers(year, (1980, 2100), (8888, 9999)),
            "month": table.whole_numbers(month, (1, 12), (88, 99)),
            "day": table.whole_numbers(day, (1, 31), (88, 99)),
        }
    ).dropna()
    dates = pd.to_datetime(parts, errors="coerce")
    if dates.isna().any():
        table.problems.append(
            f"{table.place(day)}, row {some(dates.index[dates.isna()])}: that month has no such day. Correct the date."
        )
    return day_numbers(dates).reindex(table.cells.index)


def _faq(table: SourceTable) -> pd.Series:
    """The sum of all ten items. An activity that the person never did (8) adds nothing."""
    codes = {"0": "0", "1": "1", "2": "2", "3": "3", "8": "8", "9": None}
    items = pd.DataFrame({name: table.codes(name, codes).astype(float) for name in FAQ_ITEMS})
    return items.where(items != 8, 0).sum(axis=1, skipna=False).where((items != 8).any(axis=1))


def _samples(path: Path, ledger: Ledger) -> pd.DataFrame:
    keep = [name for names in nacc_measures.ASSAYS.values() for name in names]
    table = SourceTable(path, _TABLES["CSF"].needs, keep, ledger, _NOT_COLLECTED)
    days = _days(table, "csflpyr", "csflpmo", "csflpdy")
    samples = pd.DataFrame({ID: _ids(table), "day": days, **nacc_measures.assays(table)})
    table.check()
    return samples


def _scans(path: Path, ledger: Ledger) -> pd.DataFrame:
    keep = ["mrit1", "mrifield", "mrimanu", *nacc_measures.VOLUMES.values()]
    table = SourceTable(path, _TABLES["MRI"].needs, keep, ledger, _NOT_COLLECTED)
    scans = pd.DataFrame(
        {
            ID: _ids(table),
            "session_id": table.text("naccmrfi").fillna(""),
            "day": _days(table, "mriyr", "mrimo", "mridy"),
            "field_strength": table.codes("mrifield", _FIELD_STRENGTH),
            "vendor": table.codes("mrimanu", _VENDOR),
            "lacks_t1": table.numbers("mrit1", (0, 9)) == 0,
            **nacc_measures.volumes(table),
        }
    )
    table.check()
    # The file also has a row for each person who was never scanned.
    scans = scans[scans["day"].notna() | (scans["session_id"] != "")].drop_duplicates()
    scans = ledger.drop(scans, scans["lacks_t1"], "the MRI file lists no T1 for this scan")
    return scans.assign(kind="t1w", path=None, rank=0, tr=None)


def _with_files(scans: pd.DataFrame, folder: Path, options: Options, ledger: Ledger) -> pd.DataFrame:
    downloads = find_downloads(folder, scans, ledger)
    if not any(downloads.values()):
        if options.images:
            raise InputError(f"{folder}: no file or folder here has a name from the MRI file's NACCMRFI.")
        ledger.remarks.append(
            "No scan files were found, so the rows are the MRI file's scans. Name their folder with --images, "
            "or name the investigator file itself as SOURCE to import everyone."
        )
        return scans
    scans = scans.loc[list(downloads)].copy()
    for row, parts in downloads.items():
        participant, name = scans.loc[row, [ID, "session_id"]]
        try:
            series = nacc_images.find_t1(parts, ledger)
        except InputError as error:
            ledger.exclude(participant, name, str(error))
            continue
        if not (path := series.in_place):
            stem = f"{participant}_{series.download.name.removesuffix('.zip')}"
            path = Path("t1w", stem + series.suffix)
            if path in ledger.writers:  # two of a person's scans may have one name
                path = Path("t1w", f"{stem}_{row}{series.suffix}")
            ledger.writers[path] = partial(nacc_images.unpack, series)
        scans.loc[row, "path"] = path
        for column, value in series.scanner.items():
            scans.loc[row, column] = value
    return scans[scans["path"].notna()]
