"""From the folds' results to an evaluation's tables."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from neurocause.evaluation import probes
from neurocause.evaluation.auc import as_written, on_one_scale
from neurocause.evaluation.audit import audit_table
from neurocause.evaluation.by_class import class_results, pair_results
from neurocause.evaluation.comparisons import compare
from neurocause.evaluation.cross_validation import FoldResult
from neurocause.evaluation.decision_curves import decision_curves
from neurocause.evaluation.design import StudyDesign
from neurocause.evaluation.risk_groups import risk_group_table
from neurocause.evaluation.stability import instability
from neurocause.evaluation.subgroups import subgroup_results
from neurocause.models.predictions import decisions
from neurocause.summaries.summarizer import Summaries

Results = Mapping[Any, Sequence[FoldResult]]


def evaluation_tables(
    study: StudyDesign, results: Results, probed: Results, summaries: Summaries | None
) -> dict[str, Any]:
    """The tables of an `Evaluation`. The first of the pipelines' `results` is the primary one's."""
    scoring, primary = study.scoring, next(iter(results))
    predictions = pd.concat([prediction_table(study, name, own) for name, own in results.items()], ignore_index=True)
    ours = dict(iter(predictions[predictions["pipeline"] == primary].groupby("split", sort=False)))
    for name in {probes.RECORD_ALONE, probes.NO_SCANS} & set(probed):
        probed = {**probed, name: [probes.without_scans(study, result) for result in probed[name]]}
    by_probe = {name: prediction_table(study, name, own) for name, own in probed.items()}
    tables = {
        "predictions": as_written(predictions),
        **_metric_tables(study, predictions),
        "comparisons": compare(predictions, primary, scoring),
        "probes": probes.probe_table(next(iter(ours.values())), by_probe, scoring),
        "subgroups": pd.concat(subgroup_results(rows, study.tested(str(split))) for split, rows in ours.items()),
        "curves": _curves(results),
        "fields": field_use(results[primary]),
    }
    return tables | {"audit": audit_table(study, results, probed, tables, summaries)}


def _metric_tables(study: StudyDesign, predictions: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The metrics, and the tables that only some tasks have. The others' are empty."""
    schema, settings = study.cohort.schema, study.settings
    tables = {name: pd.DataFrame() for name in ("operating_points", "classes", "pairs", "risk_groups")}
    tables["decision_curves"] = decision_curves(predictions, schema)
    if outcome := schema.outcome:
        tables["risk_groups"] = risk_group_table(predictions, outcome.horizons)
        return tables | {"metrics": study.scoring.summarise(predictions, settings.seed)}
    by_rule = {
        rule: study.scoring.summarise(predictions.assign(predicted=calls), settings.seed)
        for rule, calls in decisions(predictions, schema.classes).items()
    }
    if len(schema.classes) > 2:
        tables["pairs"] = pair_results(predictions, schema.classes, rescaled=not settings.leave_site_out)
    return tables | {
        "metrics": by_rule[settings.decision],
        "operating_points": _operating_points(by_rule),
        "classes": class_results(predictions, schema.classes),
    }


def prediction_table(study: StudyDesign, name: str, results: Sequence[FoldResult]) -> pd.DataFrame:
    """A row for each visit that a pipeline tested, ready for its metrics, with the `instability` of each kind of split.

    `results` are the pipeline's on the folds of `study`, from `cross_validate`. `name` fills the column `pipeline`.
    """
    classes, settings, outcome, tables = study.labels.task.classes, study.settings, study.cohort.schema.outcome, []
    for _, group in groupby(results, lambda result: result.fold.split):
        folds, rows = list(group), []
        for result in folds:
            made = result.predictions.made
            who = study.tested_rows(result.fold)[made].reset_index(drop=True)
            who.insert(2, "pipeline", name)
            how = [outcome.horizons] if outcome else [classes, settings.decision, study.stated_prior(result.fold)]
            rows.append(who.join(result.predictions[made].table(*how)))
        table = pd.concat(rows, ignore_index=True)
        # Left-out sites differ in their classes, so they keep their scales.
        if classes and (len(folds) == 1 or not settings.leave_site_out):
            table = on_one_scale(table, classes)
        tables.append(table.assign(instability=_instability(study, folds)))
    return pd.concat(tables, ignore_index=True)


def field_use(results: Sequence[FoldResult]) -> pd.DataFrame:
    """For each field that a pipeline was offered, the share of its folds that `used` it."""
    counts = Counter(name for each in results for name in {n for fit in each.parts for n in fit.inspection.used_fields})
    lines = [(name, counts[name] / len(results)) for name in results[0].predictor.fields]
    return pd.DataFrame(lines, columns=["field", "used"])


def ensemble_weights(results: Results) -> dict[str, pd.DataFrame]:
    """The table `ensemble`, if there is one: each member's mean weight."""
    lines = [
        {"member": member.name, "weight": weight}
        for result in results.get("ensemble", [])
        if result.members
        for member, weight in zip(result.predictor.members, result.predictor.weights(), strict=True)
    ]
    return {"ensemble": pd.DataFrame(lines).groupby("member", sort=False).mean().reset_index()} if lines else {}


def _instability(study: StudyDesign, results: Sequence[FoldResult]) -> float:
    """A single split tests one model, and has none."""
    if len(results) == 1 or results[0].fold.shuffle is not None:
        return 0.0
    held_out, width = [], len(study.labels.task.classes) or 1  # a competing event's score hardly moves the ranking
    for result in results:
        held_out.append(np.full((len(study.labels), width), np.nan))
        held_out[-1][result.fold.train] = result.held_out[:, :width]
    inner_folds = min(part.estimator.inner_folds for part in results[0].predictor.parts)
    return instability(held_out, study.labels.y, 1 - 1 / inner_folds)


def _operating_points(by_rule: dict[str, pd.DataFrame]) -> pd.DataFrame:
    table = pd.concat(by_rule, names=["decision", None]).reset_index("decision").query("metric != 'auc'")
    table.insert(2, "decision", table.pop("decision"))
    return table.reset_index(drop=True)


def _curves(results: Results) -> pd.DataFrame:
    runs = [(name, result) for name, own in results.items() for result in own]
    lines = [
        (name, f"{run}.{network}", epoch, *losses)
        for run, (name, result) in enumerate(runs)
        if not result.members
        for network, history in enumerate(result.inspection.history)
        for epoch, losses in enumerate(zip(history["training"], history["validation"], strict=True), 1)
    ]
    return pd.DataFrame(lines, columns=["pipeline", "network", "epoch", "training", "validation"])
