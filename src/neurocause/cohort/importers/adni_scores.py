"""ADNIMERGE's scores and assays, from the tables that they come from."""

import pandas as pd

from neurocause.cohort.importers.adni_codes import ASSAYS, BASELINE, MERGED_ONLY, SCREENING
from neurocause.cohort.importers.adni_keys import UNNAMED, VISIT, rids, visit_codes
from neurocause.cohort.importers.finding import Layout
from neurocause.cohort.importers.ledger import Ledger
from neurocause.cohort.importers.options import Options
from neurocause.cohort.importers.tables import SourceTable, first_recorded

_SAME_VISIT_DAYS = 183
_EARLIER_TEST_DAYS = 90
_WRONG_SUMS = 0.02

# Each table's fields and their columns. ADNI1's ADAS totals were once a table of their own.
_TOTALS = {
    "MMSE": {"mmse": "mmscore"},
    "MOCA": {"moca": "moca"},
    "FAQ": {"faq": "faqtotal"},
    "ADAS": {"adas11": "totscore", "adas13": "total13"},
    "ADASSCORES": {"adas11": "total11", "adas13": "totalmod"},
    "NEUROBAT": {"logical_memory_delayed": "ldeltotal", "digit_symbol": "digitscor", "trails_b": "trabscor"},
    "UPENNBIOMK_ROCHE_ELECSYS": {"csf_abeta42": "abeta42", "csf_tau": "tau", "csf_ptau": "ptau"},
    "UCBERKELEY_AMY_6MM": {"pet_centiloids": "centiloids"},
    "UCSFFSX": {},
}
# UCSF's codes for FreeSurfer's volumes, left before right. The ventricles include their inferior horns.
_UCSF_VOLUMES = {
    "mri_icv": ["st10cv"],
    "mri_ventricles": ["st37sv", "st96sv", "st30sv", "st89sv"],
    "mri_hippocampus": ["st29sv", "st88sv"],
    "mri_entorhinal": ["st24cv", "st83cv"],
    "mri_fusiform": ["st26cv", "st85cv"],
    "mri_mid_temp": ["st40cv", "st99cv"],
}
IMAGING = ("UCBERKELEY_AMY_6MM", "UCSFFSX")
_RAVLT_TRIALS = [f"avtot{trial}" for trial in range(1, 6)]
_MOCA_POINTS = (
    *("trails", "cube", "clockcon", "clockno", "clockhan", "lion", "rhino", "camel", "digfor", "digback"),
    *("repeat1", "repeat2", "abstran", "absmeas", "date", "month", "year", "day", "place", "city"),
)
_MOCA_SUBTRACTIONS = [f"serial{number}" for number in range(1, 6)]
_MOCA_RECALL = [f"delw{number}" for number in range(1, 6)]
_CORRECT = {"1|correct": "1", "0|incorrect": "0"}
_RECALLED = {"1|correct with no cue": "1", "0|incorrect": "0", "2|3|correct with (category|mult).*": "0"}
COLUMNS = {
    *(name for totals in _TOTALS.values() for name in totals.values()),
    *(*_RAVLT_TRIALS, *_MOCA_POINTS, *_MOCA_SUBTRACTIONS, *_MOCA_RECALL, "letters", "ffluency"),
    *(name for names in _UCSF_VOLUMES.values() for name in names),
    *("overallqc", "qc_flag", "scandate"),
}


def _layout(file_name: str, *needs: str) -> Layout:
    # ADNIMERGE has some of the same names, and must not pass for one of these when it lacks a column.
    return Layout((*VISIT, *needs), needs[0].split("|"), file_name, (*MERGED_ONLY, "dx"))


LAYOUTS = {
    "MMSE": Layout((*VISIT, "mmscore"), ["mmscore"], "mmse"),
    "MOCA": _layout("moca(?!b)", "moca|clockcon"),
    "FAQ": _layout("faq", "faqtotal"),
    "ADAS": _layout("adas(?!scores)", "total13"),
    "ADASSCORES": _layout("adasscores", "totalmod"),
    "NEUROBAT": _layout("neurobat", "ldeltotal|trabscor|avtot1"),
    # The older AlzBio3 assay, whose column is ABETA, is on another scale.
    "UPENNBIOMK_ROCHE_ELECSYS": Layout((*VISIT, "abeta42", "tau", "ptau"), [], "elecsys"),
    "UCBERKELEY_AMY_6MM": Layout((*VISIT, "centiloids", "scandate"), [], "ucberkeley_amy"),
    "UCSFFSX": Layout((*VISIT, "st10cv", "st29sv", "st88sv"), [], "ucsffsx"),
}


def at_visits(
    visits: pd.DataFrame, phase_codes: pd.Series, tables: dict[str, SourceTable], options: Options, ledger: Ledger
) -> dict[str, pd.Series]:
    """Each field for the rows of `visits`, whose VISCODE is `phase_codes`."""
    keys = visits[["rid", "session_id", "day"]].assign(phase_code=phase_codes).reset_index()
    fields: dict[str, pd.Series] = {}
    for kind in _TOTALS:
        if kind not in tables:
            continue
        pairs = _pairs(keys, tables[kind], options)
        for field, scores in _scores(kind, tables[kind]).items():
            scored = pairs.assign(score=pairs["row"].map(scores)).dropna(subset="score")
            best = scored.sort_values(["other", "gap", "score"]).groupby("index")["score"].first()
            best = best.reindex(visits.index)
            fields[field] = first_recorded(fields[field], best) if field in fields else best
    usual = [kind for kind in _TOTALS if kind not in ("ADASSCORES", *IMAGING)]
    if absent := [kind for kind in usual if not _TOTALS[kind].keys() & fields]:
        ledger.remarks.append(f"For more of ADNIMERGE's fields, add the tables {', '.join(absent)}.")
    return fields


def _pairs(visits: pd.DataFrame, table: SourceTable, options: Options) -> pd.DataFrame:
    """The rows of `table` that may stand for each visit: its own, or else a recent one. Never a later visit's.

    Screening and baseline share out the tests between them, so they count as one visit, as in ADNIMERGE.
    """
    tests = pd.DataFrame(
        {
            "row": table.cells.index,
            "rid": rids(table),
            "code": visit_codes(table),
            "test_phase_code": table.words("viscode"),
            "tested": first_recorded(
                *(table.days(name, options.dates) for name in ("scandate", "visdate", "examdate"))
            ),
        }
    )
    pairs = visits.merge(tests, on="rid")
    before = pairs["day"] - pairs["tested"]
    same = (pairs["session_id"] == pairs["code"]) & (pairs["code"] != UNNAMED)
    same |= pairs["phase_code"] == pairs["test_phase_code"]  # VISCODE2 can be blank in one of the tables
    enrolment = pairs[["session_id", "code"]].isin([*SCREENING, *BASELINE]).all(axis=1)
    fits = ((same | enrolment) & ~(before.abs() > _SAME_VISIT_DAYS)) | before.between(0, _EARLIER_TEST_DAYS)
    return pairs.assign(other=~same, gap=before.abs()).loc[fits, ["index", "row", "other", "gap"]]


def _scores(kind: str, table: SourceTable) -> dict[str, pd.Series]:
    scores = {field: table.measure(field, name, censored=field in ASSAYS) for field, name in _TOTALS[kind].items()}
    if kind == "NEUROBAT":
        trials = pd.concat([table.numbers(name, (0, 15)) for name in _RAVLT_TRIALS], axis=1)
        scores["ravlt_immediate"] = trials.sum(axis=1, skipna=False)
    if kind == "MOCA":
        scores["moca"] = _completed_moca(scores["moca"], table)
    if kind == "UCSFFSX":
        failed = table.words("overallqc") == "fail"
        scores = {field: table.millilitres(field, names).mask(failed) for field, names in _UCSF_VOLUMES.items()}
    if kind == "UCBERKELEY_AMY_6MM":
        scores["pet_centiloids"] = scores["pet_centiloids"].mask(table.words("qc_flag") == "0")
    return scores


def _completed_moca(totals: pd.Series, table: SourceTable) -> pd.Series:
    """ADNI GO and 2 have only the items. The rows that have both show whether we read the items rightly."""
    sums = _moca_from_items(table)
    if (sums - totals).dropna().ne(0).mean() > _WRONG_SUMS:
        table.ledger.remarks.append(f"{table.path}: the items do not add up to MOCA, so only that column is used.")
        return totals
    return first_recorded(totals, sums)


def _moca_from_items(table: SourceTable) -> pd.Series:
    """As in ADNIMERGE, there is no point for education."""

    def points(names: tuple[str, ...] | list[str], codes: dict[str, str]) -> pd.Series:
        items = pd.concat([table.codes(name, codes).astype(float) for name in names], axis=1)
        return items.sum(axis=1, skipna=False)

    errors, words = table.numbers("letters", (0, 99)), table.numbers("ffluency", (0, 99))
    parts = [
        points(_MOCA_POINTS, _CORRECT),
        points(_MOCA_RECALL, _RECALLED),
        points(_MOCA_SUBTRACTIONS, _CORRECT).map({0: 0, 1: 1, 2: 2, 3: 2, 4: 3, 5: 3}),
        (errors < 2).astype(float).where(errors.notna()),
        (words >= 11).astype(float).where(words.notna()),
    ]
    return pd.concat(parts, axis=1).sum(axis=1, skipna=False)
