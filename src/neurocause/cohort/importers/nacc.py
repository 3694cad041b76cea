"""NACC: the investigator file of UDS visits, versions 1 to 4, and the MRI file."""

from functools import partial
from pathlib import Path

import pandas as pd

from neurocause.cohort.formats.table import ID
from neurocause.cohort.importers import nacc_images
from neurocause.cohort.importers.dates import day_numbers
from neurocause.cohort.importers.finding import find_tables, not_found, only
from neurocause.cohort.importers.ledger import Ledger
from neurocause.cohort.importers.options import Options
from neurocause.cohort.importers.tables import Codes, SourceTable, first_recorded, numbered
from neurocause.cohort.importers.visits import SCAN_LIST, choose_rows
from neurocause.cohort.importers.vocabulary import IMPAIRED, OTHER_DEMENTIA
from neurocause.errors import InputError, some

_TABLES = {
    "UDS visits": ("naccid", "naccvnum", "visityr", "visitmo", "visitday", "naccudsd", "naccalzd"),
    "MRI": ("naccid", "mriyr", "mrimo", "mridy", "naccmrfi"),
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
_SEX = {"1": "M", "2": "F", "8|9": None}
_NO_YES = {"0": "no", "1": "yes", "9": None}
_HISTORY = {"0": "absent", "1": "active", "2": "past", "9": None}
_RACE = {"1": "White", "2": "Black", "3": "American Indian", "4": "Pacific Islander", "5": "Asian", "99": None}
# Where a field has several variables, the first that is recorded counts.
CATEGORIES: dict[str, dict[str, Codes]] = {
    "sex": {"naccsex": _SEX, "sex": _SEX},
    "race": {"naccnihr": _RACE | {"6": "multiple"}, "race": _RACE | {"50": "other"}},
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
    "head_injury": {"nacctbi": _NO_YES},
}
FAQ_ITEMS = ("bills", "taxes", "shopping", "games", "stove", "mealprep", "events", "payattn", "remdates", "travel")
_STATUS = {"1": "CN", "2|8": IMPAIRED, "3": "MCI", "4": "AD"}
_FIELD_STRENGTH = {"1": "1.5T", "2": "3T", "5": "other", "7|8|9": None}
_VENDOR = {"1": "GE", "2": "Siemens", "3": "Philips", "5": "other", "8|9": None}


def read(source: Path, options: Options, ledger: Ledger) -> pd.DataFrame:
    found = find_tables(source, _TABLES)
    if "UDS visits" not in found:
        raise not_found(source, _TABLES, "UDS visits")
    if options.images and "MRI" not in found:
        if "MRI" not in (beside := find_tables(options.images, _TABLES)):
            raise not_found(source, _TABLES, "MRI")
        found["MRI"] = beside["MRI"]
    visits = _visits(only(found, "UDS visits"), ledger)
    if "MRI" not in found:
        ledger.remarks.append(
            f"There is no MRI file (columns {', '.join(_TABLES['MRI']).upper()}), so the rows are visits."
        )
        return choose_rows(visits, None, options, ledger)
    scans = _with_files(_scans(only(found, "MRI"), ledger), options.images or source, options, ledger)
    return choose_rows(visits, scans[SCAN_LIST], options, ledger)


def _visits(path: Path, ledger: Ledger) -> pd.DataFrame:
    keep = {"naccadc", "formver", *FAQ_ITEMS, *(name for name, _ in NUMBERS.values())}
    table = SourceTable(path, _TABLES["UDS visits"], keep.union(*CATEGORIES.values()), ledger, _NOT_COLLECTED)
    status = table.codes("naccudsd", _STATUS)
    # NACCALZD is also set in MCI, so it decides only among those with dementia.
    cause = table.codes("naccalzd", {"1": "AD", "0|8": None}).fillna(OTHER_DEMENTIA)
    visits = pd.DataFrame(
        {
            ID: _ids(table),
            "session_id": numbered("v", table.numbers("naccvnum", (1, 99)), 2).fillna("visit"),
            "day": _days(table, "visityr", "visitmo", "visitday"),
            "diagnosis": status.where(status != "AD", cause),
            "site": numbered("NACC-", table.numbers("naccadc", (0, 99_999))),
            "study_phase": numbered("UDS", table.numbers("formver", (1, 9))),
            "faq": _faq(table),
            **{field: table.measure(field, name, missing) for field, (name, missing) in NUMBERS.items()},
            **{
                field: first_recorded(*(table.codes(name, codes) for name, codes in variables.items()))
                for field, variables in CATEGORIES.items()
            },
        }
    )
    table.check()
    return visits


def _ids(table: SourceTable) -> pd.Series:
    return table.ids("naccid", r"NACC\w+", "NACC123456")


def _days(table: SourceTable, year: str, month: str, day: str) -> pd.Series:
    parts = pd.DataFrame(
        {
            "year": table.numbers(year, (1980, 2100), (8888, 9999)),
            "month": table.numbers(month, (1, 12), (88, 99)),
            "day": table.numbers(day, (1, 31), (88, 99)),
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


def _scans(path: Path, ledger: Ledger) -> pd.DataFrame:
    table = SourceTable(path, _TABLES["MRI"], ["mrit1", "mrifield", "mrimanu"], ledger, _NOT_COLLECTED)
    scans = pd.DataFrame(
        {
            ID: _ids(table),
            "session_id": table.text("naccmrfi").fillna(""),
            "day": _days(table, "mriyr", "mrimo", "mridy"),
            "field_strength": table.codes("mrifield", _FIELD_STRENGTH),
            "vendor": table.codes("mrimanu", _VENDOR),
            "lacks_t1": table.numbers("mrit1", (0, 9)) == 0,
        }
    )
    table.check()
    # The file also has a row for each person who was never scanned.
    scans = scans[scans["day"].notna() | (scans["session_id"] != "")].drop_duplicates()
    scans = ledger.drop(scans, scans["lacks_t1"], "the MRI file lists no T1 for this scan")
    return scans.assign(kind="t1w", path=None, rank=0, tr=None)


def _with_files(scans: pd.DataFrame, folder: Path, options: Options, ledger: Ledger) -> pd.DataFrame:
    downloads = scans["session_id"].map(nacc_images.find_downloads(folder, scans["session_id"]))
    if downloads.isna().all():
        if options.images:
            raise InputError(f"{folder}: no zip file or folder here has a name from the MRI file's NACCMRFI.")
        ledger.remarks.append(
            "No scan files were found, so the rows are the MRI file's scans. Name their folder with --images, "
            "or name the investigator file itself as SOURCE to import everyone."
        )
        return scans
    scans = ledger.drop(scans, downloads.isna(), "the listed scan was not found").copy()
    for row, download in downloads.dropna().items():
        participant, name = scans.loc[row, [ID, "session_id"]]
        try:
            series = nacc_images.find_t1(download, ledger.scratch)
        except InputError as error:
            ledger.exclude(participant, name, str(error))
            continue
        if not (path := series.in_place):
            path = Path("t1w", f"{participant}_{download.name.removesuffix('.zip')}{series.suffix}")
            ledger.writers[path] = partial(nacc_images.unpack, series)
        scans.loc[row, "path"] = path
        for column, value in series.scanner.items():
            scans.loc[row, column] = value
    return scans[scans["path"].notna()]
