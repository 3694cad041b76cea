"""Other ways to the same answer, on the same folds: fewer inputs, and shuffled labels."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import KEYS, Cohort
from neurocause.evaluation.comparisons import difference
from neurocause.evaluation.cross_validation import FoldResult, combined
from neurocause.evaluation.design import StudyDesign
from neurocause.evaluation.permutation import Shuffler, site_strata
from neurocause.evaluation.scoring import Scoring
from neurocause.evaluation.splits import Fold, make_folds
from neurocause.models.ensemble import Ensemble
from neurocause.models.fields import MIN_PARTICIPANTS
from neurocause.models.predictor import BasePredictor, Predictor
from neurocause.models.stacking import StackedPredictor

RECORD_ALONE, WITH_RECORD = "the record alone", "with the record"
NO_SCANS = "without scans"  # in place of the record alone, where blocks are read too
NO_TESTS, SHUFFLED = "without cognitive tests", "shuffled labels"
_COLUMNS = ["ci_low", "ci_high", "gain", "gain_low", "gain_high", "p_value"]


def can_train(cohort: Cohort, fields: Sequence[str]) -> bool:
    """Whether any of these fields is recorded often enough to learn from. It does not look at the labels."""
    return any(len(set(cohort.participants[cohort.has(name)])) >= 2 * MIN_PARTICIPANTS for name in fields)


def blocks_read(cohort: Cohort, predictor: BasePredictor) -> list[str]:
    return [name for name in cohort.schema.blocks if any(name in part.inputs for part in predictor.parts)]


def probe_predictors(
    study: StudyDesign, primary: BasePredictor, clinical: Predictor, combiner: Ensemble
) -> dict[str, BasePredictor]:
    """`clinical` and `combiner` are those that the study's settings give."""
    cohort, probes = study.cohort, dict[str, BasePredictor]()
    # What the scans add is a model with them against the same model without them.
    parts = [part for part in primary.parts if not part.scans or part.estimator.takes_any_input]
    if primary.scans and parts:
        unscanned = parts[0] if len(parts) == 1 else primary.with_parts(parts)
        if blocks_read(cohort, unscanned):
            probes[NO_SCANS] = unscanned
        elif can_train(cohort, clinical.fields):
            probes[RECORD_ALONE] = unscanned
    elif primary.scans and can_train(cohort, clinical.fields):
        probes[RECORD_ALONE] = clinical
        probes[WITH_RECORD] = StackedPredictor([*primary.parts, clinical], combiner)
    tests = [name for name in cohort.schema.cognitive_tests if name in primary.fields]
    if tests and study.settings.cognitive_tests == "compare":
        reduced = [part.without_fields(tests) for part in primary.parts]
        if parts := [part for part in reduced if part.scans or can_train(cohort, part.fields)]:
            probes[NO_TESTS] = primary.with_parts(parts)
    if study.settings.permutations:
        probes[SHUFFLED] = primary
    return probes


def shuffled_folds(study: StudyDesign) -> Iterator[Fold]:
    """The whole first repeat again for each shuffle, which takes the place of the repeat's number."""
    cohort, labels, settings = study.cohort, study.labels, study.settings.model_copy(update={"repeats": 1})
    shuffle = Shuffler(labels.groups, site_strata(cohort))
    for number in range(1, settings.permutations + 1):
        order = shuffle(np.arange(len(labels)), np.random.default_rng([settings.seed, number]))
        outcomes = {name: cohort.rows[name].to_numpy()[order] for name in cohort.schema.target_columns}
        for fold in make_folds(replace(cohort, rows=cohort.rows.assign(**outcomes)), labels.groups, settings):
            yield replace(fold, repeat=number, shuffle=order)


def without_scans(study: StudyDesign, result: FoldResult) -> FoldResult:
    """The same fits, tested with the scans hidden."""
    parts = [replace(part, predictions=part.inspection.without_scans or part.predictions) for part in result.parts]
    return combined(result.predictor, parts, study.X, study.labels)


def probe_table(ours: pd.DataFrame, probed: Mapping[str, pd.DataFrame], scoring: Scoring) -> pd.DataFrame:
    """`gain` is the metric of the primary pipeline's predictions, `ours`, less the probe's. Against the record alone,
    a pipeline that does not read the record is first joined with it."""
    lines = []
    for name, rows in probed.items():
        if name == SHUFFLED:
            line = _against_shuffles(ours, rows, scoring)
        else:
            rows = rows.merge(ours[[*KEYS, "repeat"]])
            line = dict(zip((scoring.metric, "ci_low", "ci_high"), scoring.with_interval(rows), strict=True))
            if gain := difference(probed.get(WITH_RECORD, ours) if name == RECORD_ALONE else ours, rows, scoring):
                line |= {"gain": gain.value, "gain_low": gain.low, "gain_high": gain.high, "p_value": gain.p_value}
        lines.append({"probe": name, "participants": rows["participant_id"].nunique(), **line})
    return pd.DataFrame(lines, columns=["probe", "participants", scoring.metric, *_COLUMNS])


def _against_shuffles(ours: pd.DataFrame, shuffled: pd.DataFrame, scoring: Scoring) -> dict[str, Any]:
    null = np.array([scoring.estimate(each).value for _, each in shuffled.groupby("repeat")])
    observed, (low, high) = scoring.estimate(ours[ours["repeat"] == 1]).value, np.percentile(null, [2.5, 97.5])
    p_value = (1 + (null >= observed - 1e-12).sum()) / (1 + len(null))
    found = {"ci_low": low, "ci_high": high, "gain": observed - null.mean(), "p_value": p_value}
    return {scoring.metric: null.mean(), **found}
