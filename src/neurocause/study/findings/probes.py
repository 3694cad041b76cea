"""Other ways to the same answer, on the same folds: single traits, fewer inputs, and shuffled labels."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from neurocause.cohort.cohort import KEYS
from neurocause.evaluation.comparisons import compare
from neurocause.evaluation.metrics import pooled_auc, summarise
from neurocause.evaluation.permutation import Shuffler, site_strata
from neurocause.evaluation.splits import Fold, make_folds
from neurocause.models.calibration import at_prevalence
from neurocause.models.confounders import best_penalty, design, propensity
from neurocause.participants import class_shares, inner_splits, participant_weights
from neurocause.study.fitting.bench import Bench
from neurocause.study.fitting.trials import Trial
from neurocause.study.plans.pipelines import DEMOGRAPHICS, Pipeline
from neurocause.study.plans.planning import can_train

RECORD_ALONE, NO_TESTS, SHUFFLED = "the record alone", "without cognitive tests", "shuffled labels"
COLUMNS = ["probe", "participants", "auc", "ci_low", "ci_high", "gain", "gain_low", "gain_high", "p_value"]


def probe_trials(
    bench: Bench, primary: Pipeline, folds: Sequence[Fold], split: str, explained: tuple[str, ...]
) -> dict[str, list[Trial]]:
    """`explained` is as in the evaluation's own trials, so that a fit which both need is made once."""
    cohort, pipelines = bench.cohort, {}
    if primary.scan_columns and can_train(cohort, Pipeline("clinical")):
        pipelines[RECORD_ALONE] = Pipeline("clinical", visual=primary.visual)
    tests = [name for name in cohort.schema.cognitive_tests if name in primary.fields(cohort)]
    if tests and bench.settings.cognitive_tests == "compare":
        reduced = primary.without(tests)
        if members := tuple(part for part in reduced.parts if can_train(cohort, part)):
            pipelines[NO_TESTS] = replace(reduced, members=members) if reduced.members else reduced
    trials = {
        name: [Trial(bench, pipeline, split, fold, explained=explained * (fold.repeat == 1)) for fold in folds]
        for name, pipeline in pipelines.items()
    }
    return trials | ({SHUFFLED: list(_shuffled_trials(bench, primary, split))} if bench.settings.permutations else {})


def probe_table(
    bench: Bench, ours: pd.DataFrame, probed: dict[str, pd.DataFrame], folds: Sequence[Fold]
) -> pd.DataFrame:
    """`gain` is the AUC of the primary pipeline's predictions, `ours`, less the probe's."""
    classes, seed, primary = bench.cohort.schema.classes, bench.settings.seed, ours["pipeline"].iloc[0]
    lines: list[dict[str, Any]] = []
    for name, rows in (dict(_traits_alone(bench, folds, ours["split"].iloc[0])) | probed).items():
        if name == SHUFFLED:
            null = np.array([pooled_auc(each, classes) for _, each in rows.groupby("repeat")])
            observed, (low, high) = pooled_auc(ours[ours["repeat"] == 1], classes), np.percentile(null, [2.5, 97.5])
            line = {"auc": null.mean(), "ci_low": low, "ci_high": high, "gain": observed - null.mean()}
            line["p_value"] = (1 + (null >= observed - 1e-12).sum()) / (1 + len(null))
        else:
            rows = rows.assign(pipeline="probe").merge(ours[[*KEYS, "repeat"]])
            auc = summarise(rows, classes, seed).set_index("metric").loc["auc"]
            gain = compare(pd.concat([ours, rows]), primary, classes, seed).iloc[0]
            line = {"auc": auc["value"], "ci_low": auc["ci_low"], "ci_high": auc["ci_high"], "p_value": gain["p_value"]}
            line |= {"gain": gain["difference"], "gain_low": gain["ci_low"], "gain_high": gain["ci_high"]}
        lines.append({"probe": name, "participants": rows["participant_id"].nunique(), **line})
    return pd.DataFrame(lines, columns=COLUMNS)


def _shuffled_trials(bench: Bench, primary: Pipeline, split: str) -> Iterator[Trial]:
    """The whole first repeat again for each shuffle, which takes the place of the repeat's number."""
    cohort, settings = bench.cohort, bench.settings.model_copy(update={"repeats": 1})
    shuffle = Shuffler(bench.rows.groups, site_strata(cohort))
    for number in range(1, settings.permutations + 1):
        labels = shuffle(bench.rows.labels, np.random.default_rng([settings.seed, number]))
        relabelled = replace(cohort, rows=cohort.rows.assign(diagnosis=np.array(cohort.schema.classes)[labels]))
        for fold in make_folds(relabelled, bench.rows.groups, settings):
            yield Trial(bench, primary, split, replace(fold, repeat=number), labels)


def _traits_alone(bench: Bench, folds: Sequence[Fold], split: str) -> Iterator[tuple[str, pd.DataFrame]]:
    """Predictions of a logistic regression on each confounder, on age and on sex."""
    cohort, labels, groups = bench.cohort, bench.rows.labels, bench.rows.groups
    classes, traits = np.array(cohort.schema.classes), cohort.confounders
    traits = traits.assign(**{name: cohort.rows[name] for name in DEMOGRAPHICS if name in cohort.schema.features})
    for name, cells in traits.items():
        if cells.nunique() < 2 or (name == "site" and bench.settings.leave_site_out):
            continue
        covariates, predictions = design(cells.to_frame()), []
        for fold in folds:
            known = covariates[fold.train], labels[fold.train], participant_weights(groups[fold.train])
            penalty = best_penalty(*known, inner_splits(known[1], groups[fold.train], 3, bench.settings.seed))
            probabilities = special.softmax(covariates[fold.test] @ propensity(*known, penalty), axis=1)
            shares = class_shares(*known[1:])
            predicted, common = (probabilities / shares).argmax(axis=1), bench.common_shares(split)
            probabilities = probabilities if common is None else at_prevalence(probabilities, shares, common)
            predictions.append(
                cohort.rows.loc[fold.test, [*KEYS, "diagnosis"]].assign(
                    split=split,
                    repeat=fold.repeat,
                    fold=fold.number,
                    predicted=classes[predicted],
                    **{f"p_{label}": column for label, column in zip(classes, probabilities.T, strict=True)},
                )
            )
        yield f"{name} alone", pd.concat(predictions)
