"""Other ways to the same answer, on the same folds: single traits, fewer inputs, and shuffled labels."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import KEYS
from neurocause.evaluation.auc import estimate_auc
from neurocause.evaluation.comparisons import difference
from neurocause.evaluation.metrics import auc_with_interval
from neurocause.evaluation.permutation import Shuffler, site_strata
from neurocause.evaluation.splits import Fold, make_folds
from neurocause.study.findings.shortcuts import shortcut_predictions
from neurocause.study.fitting.bench import Bench
from neurocause.study.fitting.trials import Trial
from neurocause.study.plans.pipelines import Pipeline
from neurocause.study.plans.planning import can_train

RECORD_ALONE, WITH_RECORD = "the record alone", "with the record"
NO_TESTS, SHUFFLED = "without cognitive tests", "shuffled labels"
COLUMNS = ["probe", "participants", "auc", "ci_low", "ci_high", "gain", "gain_low", "gain_high", "p_value"]


def probe_trials(
    bench: Bench, primary: Pipeline, folds: Sequence[Fold], split: str, explained: tuple[str, ...]
) -> dict[str, list[Trial]]:
    """`explained` is as in the evaluation's own trials, so that a fit which both need is made once."""

    def trials_of(pipeline: Pipeline, scanless: bool = False) -> list[Trial]:
        return [
            Trial(bench, pipeline, split, fold, explained=explained if fold.repeat == 1 else (), scanless=scanless)
            for fold in folds
        ]

    cohort, clinical, trials = bench.cohort, Pipeline("clinical", visual=primary.visual), {}
    if primary.scan_columns and can_train(cohort, clinical):
        # What the scans add is a model with them against the same model without them.
        if parts := tuple(part for part in primary.parts if part.kind.needs == "record" or part.kind.flexible):
            trials[RECORD_ALONE] = trials_of(parts[0] if len(parts) == 1 else replace(primary, members=parts), True)
        else:
            trials[RECORD_ALONE] = trials_of(clinical)
            trials[WITH_RECORD] = trials_of(Pipeline("ensemble", members=(*primary.parts, clinical)))
    tests = [name for name in cohort.schema.cognitive_tests if name in primary.fields(cohort)]
    if tests and bench.settings.cognitive_tests == "compare":
        reduced = primary.without(tests)
        if members := tuple(part for part in reduced.parts if can_train(cohort, part)):
            trials[NO_TESTS] = trials_of(replace(reduced, members=members) if reduced.members else reduced)
    return trials | ({SHUFFLED: list(_shuffled_trials(bench, primary, split))} if bench.settings.permutations else {})


def probe_table(
    bench: Bench, ours: pd.DataFrame, probed: dict[str, pd.DataFrame], folds: Sequence[Fold]
) -> pd.DataFrame:
    """`gain` is the AUC of the primary pipeline's predictions, `ours`, less the probe's. Against the record alone,
    a pipeline that does not read the record is first joined with it."""
    classes, lines = bench.cohort.schema.classes, []
    for name, rows in (dict(shortcut_predictions(bench, folds, ours["split"].iloc[0])) | probed).items():
        if name == SHUFFLED:
            line = _against_shuffles(ours, rows, classes)
        else:
            rows = rows.merge(ours[[*KEYS, "repeat"]])
            line = dict(zip(("auc", "ci_low", "ci_high"), auc_with_interval(rows, classes), strict=True))
            if gain := difference(probed.get(WITH_RECORD, ours) if name == RECORD_ALONE else ours, rows, classes):
                line |= {"gain": gain.value, "gain_low": gain.low, "gain_high": gain.high, "p_value": gain.p_value}
        lines.append({"probe": name, "participants": rows["participant_id"].nunique(), **line})
    return pd.DataFrame(lines, columns=COLUMNS)


def _against_shuffles(ours: pd.DataFrame, shuffled: pd.DataFrame, classes: Sequence[str]) -> dict[str, Any]:
    null = np.array([estimate_auc(each, classes).value for _, each in shuffled.groupby("repeat")])
    observed, (low, high) = estimate_auc(ours[ours["repeat"] == 1], classes).value, np.percentile(null, [2.5, 97.5])
    p_value = (1 + (null >= observed - 1e-12).sum()) / (1 + len(null))
    return {"auc": null.mean(), "ci_low": low, "ci_high": high, "gain": observed - null.mean(), "p_value": p_value}


def _shuffled_trials(bench: Bench, primary: Pipeline, split: str) -> Iterator[Trial]:
    """The whole first repeat again for each shuffle, which takes the place of the repeat's number."""
    cohort, settings = bench.cohort, bench.settings.model_copy(update={"repeats": 1})
    shuffle = Shuffler(bench.rows.groups, site_strata(cohort))
    for number in range(1, settings.permutations + 1):
        labels = shuffle(bench.rows.labels, np.random.default_rng([settings.seed, number]))
        relabelled = replace(cohort, rows=cohort.rows.assign(diagnosis=np.array(cohort.schema.classes)[labels]))
        for fold in make_folds(relabelled, bench.rows.groups, settings):
            yield Trial(bench, primary, split, replace(fold, repeat=number), labels)
