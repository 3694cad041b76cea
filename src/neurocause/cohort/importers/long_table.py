"""A user's own table with a row per visit. A person's first row is kept as it is; later ones give the outcome."""

import re
from pathlib import Path

import pandas as pd

from neurocause.cohort import values
from neurocause.cohort.columns import MATRICES, SCAN_COLUMNS
from neurocause.cohort.formats.table import ID
from neurocause.cohort.importers.follow_up import with_slope, with_time_to_dementia
from neurocause.cohort.importers.hindsight import copies_of, later_columns
from neurocause.cohort.importers.ledger import Ledger
from neurocause.cohort.importers.long_columns import LongTable
from neurocause.cohort.importers.options import Options
from neurocause.cohort.vocabulary import kind_of, stage
from neurocause.errors import InputError, some

_DEATH = re.compile(r"dea(d|th)|died|deceased")
_KIND = r"probable|possible|mild|moderate|severe|vascular|mixed|other|frontotemporal|lewy body|alzheimer\S*( disease)?"
_DEMENTIA = re.compile(rf"(({_KIND}) )*dementia( (with|due to) .+)?|vad|ftd|bvftd|dlb|lbd|pdd")
_NOT_SEEN = re.compile(r"-\d+|(88|99)[89]*|lost.*|missed|missing|refus.*|withdr.*|drop.*|not (seen|assessed|attend.*)")
_FLAGS = {"0": False, "no": False, "false": False, "1": True, "yes": True, "true": True}
_FREE = "no dementia"
_SET_AT_BASELINE = ("sex", "site", "identifier")


def read(source: Path, options: Options, ledger: Ledger) -> pd.DataFrame:
    if not source.is_file():
        raise InputError(f"{source}: this is a folder. Name the table of visits inside it.")
    table = LongTable(source, options, ledger)
    cells, days = table.cells, table.days(table.time)
    visits = pd.DataFrame({ID: cells[ID], "session_id": values.sessions(cells), "day": days, "diagnosis": _FREE})
    diagnosis, used = table.diagnosis_column(), [] if kind_of(table.time) == "age" else [table.time]
    if diagnosis:
        visits["diagnosis"] = _diagnoses(table, diagnosis, options.dementia)
        visits = _with_stated_onsets(table, visits, diagnosis, used)
        visits = _with_deaths(table, visits, diagnosis, used)
    elif options.outcome != "slope":
        raise InputError(f"{source}: no column says who has dementia. Name it with --diagnosis: {table.choices}.")
    else:
        ledger.remarks.append("No column says who has dementia, so no one is left out for it. --diagnosis names one.")

    _describe(table, [*used, diagnosis], days, ledger)
    baselines = _baselines(visits, cells, ledger)
    if options.outcome == "slope":
        score = table.named(options.score or "", "--score")
        rows = with_slope(baselines, visits.assign(**{score: table.numbers(score)}), score, ledger)
        if copies := [
            name for name in copies_of(score, cells.loc[rows.index]) if name in ledger.described and name != score
        ]:
            ledger.described |= {name: ledger.described[name] | {"Role": "label_source"} for name in copies}
            ledger.remarks.append(f"For the same reason as {score}, these are no features: {some(copies, 12)}.")
    else:
        rows = with_time_to_dementia(baselines, visits, ledger)
    kept = [name for name in cells if name in ledger.described and name not in ledger.derived]
    rows = rows[[ID, "session_id", "diagnosis", *ledger.derived]]
    if set(rows["diagnosis"]) <= {_FREE}:
        rows = rows.drop(columns="diagnosis")
    return rows.join(_with_paths(table, cells[kept].loc[rows.index]))


def _diagnoses(table: LongTable, name: str, dementia: str | None) -> pd.Series:
    """Each visit's: "AD" for any dementia, and otherwise as the table has it. NaN if there is none, or for a death."""
    levels = table.described(name).levels
    cells = values.parse_categories(table.recorded(name), levels)
    meanings = cells.map(lambda cell: values.spelling_key(levels.get(cell) or cell))
    is_unseen = meanings.str.fullmatch(_NOT_SEEN) & ~values.is_among(cells, (dementia or "").split(","))
    unseen, cells = cells[is_unseen].unique(), cells[~is_unseen & ~meanings.str.fullmatch(_DEATH)]
    if dementia is not None:
        codes = [code.strip() for code in dementia.split(",")]
        if unknown := [code for code in codes if not values.is_among(cells, [code]).any()]:
            raise InputError(f"{table.place(name)}: no row has {some(unknown)}. It holds {some(cells.unique(), 12)}.")
        has_dementia = values.is_among(cells, codes)
    else:
        is_flag = set(meanings[cells.index]) <= set(_FLAGS) and re.search(r"dem|^ad$|event", name)
        has_dementia = meanings[cells.index].map(_FLAGS if is_flag else _means_dementia)
        if has_dementia.isna().any():
            raise InputError(
                f"{table.place(name)}: which of {some(sorted(cells.unique()), 12)} mean dementia? List them with "
                "--dementia, separated by commas."
            )
    ill, free = (some(sorted(cells[has_dementia.astype(bool) == each].unique()), 12) for each in (True, False))
    no_visit = f" These are no diagnosis: {some(unseen)}." if len(unseen) else ""
    table.ledger.remarks.append(f"Taken as dementia: {ill or 'none'}. Taken as free of it: {free or 'none'}.{no_visit}")
    is_named = cells.map(lambda cell: stage(levels.get(cell) or cell) is not None or cells.nunique() > 2)
    return cells.where(is_named, _FREE).mask(has_dementia.astype(bool), "AD").astype(object).reindex(table.cells.index)


def _means_dementia(meaning: str) -> bool | None:
    rank = stage(meaning)
    return True if _DEMENTIA.fullmatch(meaning) else None if rank is None else rank >= (stage("AD") or 0)


def _with_stated_onsets(table: LongTable, visits: pd.DataFrame, diagnosis: str, used: list[str]) -> pd.DataFrame:
    """Some tables say in every row whether the person ever got dementia, and when. For the others, that time may be
    the last contact."""
    has_dementia = (visits["diagnosis"] == "AD").where(visits["diagnosis"].notna())
    by_person = has_dementia.groupby(visits[ID])
    is_of_the_future = by_person.nunique().max() == 1 and (by_person.sum() > 1).any()
    if not (onset := table.onset_column(is_of_the_future)):
        if is_of_the_future and not (table.options.outcome == "slope" and table.options.onset):
            is_slope = table.options.outcome == "slope"
            of_baseline = " If it is the diagnosis at baseline, give --onset none." if is_slope else ""
            raise InputError(
                f"{table.place(diagnosis)}: it never changes between a person's visits. If it says who got dementia "
                f"in the end, name the column that says when with --onset: {table.choices}.{of_baseline}"
            )
        return visits
    used.append(onset)
    stated, ever = table.per_person(onset), by_person.transform("max").eq(True)
    if len(undated := visits.loc[ever & stated.isna(), ID].unique()):
        raise InputError(f"{table.place(onset)}: it is empty for {some(undated)}, who got dementia. Fill it in.")
    if is_of_the_future or (has_dementia.eq(True) & (visits["day"] < stated)).any():
        # Whatever else the column says was written with hindsight too, so nothing of it is kept.
        visits = visits.assign(diagnosis=visits["diagnosis"].mask(visits["diagnosis"].notna(), _FREE))
    return visits.assign(onset_day=stated.where(ever), contact_day=stated.mask(ever))


def _with_deaths(table: LongTable, visits: pd.DataFrame, diagnosis: str, used: list[str]) -> pd.DataFrame:
    levels = table.described(diagnosis).levels
    is_death = table.cells[diagnosis].map(
        lambda cell: bool(_DEATH.fullmatch(values.spelling_key(levels.get(cell) or cell)))
    )
    deaths = visits["day"].where(is_death).groupby(visits[ID]).transform("min")
    if table.options.outcome != "slope" and (name := table.death_column(is_known=bool(is_death.any()))):
        used.append(name)
        deaths = table.per_person(name).fillna(deaths)
        last_seen = visits["day"].where(visits["diagnosis"].notna()).groupby(visits[ID]).transform("max")
        if len(early := visits.loc[deaths < last_seen - table.resolution, ID].unique()):
            raise InputError(
                f"{table.place(name)}: it lies before the last visit of {some(early)}. It must say when the person "
                f"died, as {table.time} says when they were seen, and be empty for the living."
            )
    return visits.assign(death_day=deaths)


def _baselines(visits: pd.DataFrame, cells: pd.DataFrame, ledger: Ledger) -> pd.DataFrame:
    """Each person's first visit that has a time and a diagnosis."""
    visits = visits[~cells.duplicated()]
    dated = ledger.drop(visits, visits["day"].isna(), "the visit has no time").sort_values([ID, "day"])
    dated = ledger.drop(
        dated, dated["diagnosis"].isna() & (dated["day"] != dated["death_day"]), "no diagnosis at this visit"
    )
    dated = dated[dated["diagnosis"].notna()]
    first = dated[dated["day"] == dated.groupby(ID)["day"].transform("min")]
    return ledger.drop(first, first.duplicated(ID, keep=False), "two different rows for the first visit")


def _describe(table: LongTable, used: list[str | None], days: pd.Series, ledger: Ledger) -> None:
    """Which columns are kept, each with its entry of the JSON file."""
    names = [name for name in table.cells if name not in (ID, "session_id", "diagnosis", *used)]
    later = [name for name in later_columns(table.cells.drop(columns=ID), table.cells[ID], days) if name in names]
    ledger.described |= {name: table.described(name).entry() for name in names if name not in later}
    ledger.described |= {ID: table.described(ID).entry(), "diagnosis": {"Description": "The diagnosis at baseline"}}
    ledger.pass_over("columns that tell of the follow-up", later)
    unclear = [name for name in names if name not in later and kind_of(name) not in _SET_AT_BASELINE]
    if fixed := [name for name in unclear if table.is_fixed(name)]:
        ledger.remarks.append(
            f"Never changes between visits: {some(fixed, 30)}. Any that was filled in later, such as a final "
            'diagnosis, needs "Role": "ignore" in participants.json.'
        )


def _with_paths(table: LongTable, cells: pd.DataFrame) -> pd.DataFrame:
    """The new table lies in another folder."""
    cells, folder = cells.drop(columns=[ID, "diagnosis"], errors="ignore"), table.path.parent.resolve()
    for name in cells:
        if name in (*SCAN_COLUMNS, MATRICES) or table.described(name).map:
            paths = table.recorded(name).map(lambda cell: [folder / each.strip() for each in cell.split("|")])
            cells[name] = paths if name in SCAN_COLUMNS else paths.map(lambda own: own[0].as_posix())
    return cells
