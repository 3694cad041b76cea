"""One evaluation's trials, and the tables and pages that follow from them."""

from collections import Counter
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd

from neurocause.cohort.cohort import KEYS
from neurocause.cohort.columns import SCAN_COLUMNS
from neurocause.devices import without_gpu_number
from neurocause.errors import InputError
from neurocause.evaluation import splits
from neurocause.evaluation.auc import as_written
from neurocause.evaluation.comparisons import compare
from neurocause.evaluation.metrics import summarise
from neurocause.evaluation.reliability import class_results
from neurocause.evaluation.result import Evaluation
from neurocause.evaluation.subgroups import subgroup_results
from neurocause.files import array_hash
from neurocause.study.findings import audit, probes
from neurocause.study.findings.explaining import Anatomy, explain, explained_parts
from neurocause.study.fitting.bench import Bench
from neurocause.study.fitting.trials import Outcome, Trial, by_part, predictions_of, run_trials
from neurocause.study.fitting.verdicts import decisions
from neurocause.study.plans.pipelines import REFERENCES, Pipeline
from neurocause.study.plans.planning import require_an_input


@dataclass(frozen=True)
class Experiment:
    """Everything that one evaluation runs."""

    bench: Bench
    pipelines: list[Pipeline]
    folds: list[splits.Fold]
    trials: list[Trial]
    probes: dict[str, list[Trial]]
    anatomy: Anatomy

    @classmethod
    def of(cls, bench: Bench, pipelines: list[Pipeline]) -> "Experiment":
        cohort, settings = bench.cohort, bench.settings
        folds, split = splits.make_folds(cohort, bench.rows.groups, settings), "holdout" if settings.holdout else "cv"
        explained, trials = tuple(bench.recipe(p).key for p in explained_parts(pipelines, settings.explain)), []
        for pipeline in pipelines:
            for fold in folds:
                trial = Trial(bench, pipeline, split, fold, explained=explained if fold.repeat == 1 else ())
                tested = cohort.labels[trial.rows.test]
                if settings.holdout and len(set(tested)) < len(cohort.schema.classes):
                    raise InputError(
                        f"{cohort.path}: a class is too small for this split. Leave it out with --classes."
                    )
                if len(tested):
                    trials.append(trial)
            if bench.external:
                everyone = (each.has("participant_id") for each in (cohort, bench.external))
                trials.append(Trial(bench, pipeline, "external", splits.Fold(1, 1, *everyone)))
        probed = probes.probe_trials(bench, pipelines[0], folds, split, explained)
        anatomy = Anatomy.of(cohort, bench.inputs.grid) if settings.explain else Anatomy(None, None, [])
        return cls(bench, pipelines, folds, trials, probed, anatomy)

    @property
    def all_trials(self) -> list[Trial]:
        return [*self.trials, *(trial for trials in self.probes.values() for trial in trials)]

    def entry(self, with_files: bool) -> Path:
        """Where the finished evaluation is cached. Beside the fits, its tables and pages show the cohorts."""
        bench, anatomy = self.bench, self.anatomy
        cohorts = [
            [
                c.rows.drop(columns=list(SCAN_COLUMNS), errors="ignore").to_csv(),
                c.excluded.to_csv(),
                c.remarks,
                {name: column.model_dump() for name, column in c.schema.columns.items()},
                c.schema.regions,
                c.schema.classes,
                c.schema.reference,
            ]
            for c in (bench.cohort, bench.external)
            if c
        ]
        places = [anatomy.names, *(array_hash(each) for each in (anatomy.centres, anatomy.labels) if each is not None)]
        fits = [part.entry.name for trial in self.all_trials for part in trial.parts]
        settings = without_gpu_number(bench.settings.outcome_settings())
        return bench.cache.path(fits, self.pipelines, cohorts, places, settings, with_files)

    def carry_out(self, with_files: bool) -> dict[str, Any]:
        bench, settings, primary = self.bench, self.bench.settings, self.pipelines[0].name
        classes, done = bench.cohort.schema.classes, iter(everything := run_trials(self.all_trials, settings))
        outcomes = [next(done) for _ in self.trials]
        runs = groupby(zip(self.trials, outcomes, strict=True), lambda each: (each[0].pipeline.name, each[0].split))
        predictions = pd.concat([predictions_of(*zip(*run, strict=True)) for _, run in runs], ignore_index=True)
        ours = dict(iter(predictions[predictions["pipeline"] == primary].groupby("split", sort=False)))
        probed = {name: predictions_of(trials, [next(done) for _ in trials]) for name, trials in self.probes.items()}
        fields = _field_use(self.trials, outcomes)
        require_an_input(self.pipelines[0], bench.cohort, uses_fields=bool(fields["used"].any()))
        by_rule = {
            rule: summarise(predictions.assign(predicted=calls), classes, bench.cohort.schema.positive, settings.seed)
            for rule, calls in decisions(predictions, classes).items()
        }
        tables: dict[str, Any] = {
            "predictions": as_written(predictions),
            "metrics": by_rule[settings.decision],
            "operating_points": _operating_points(by_rule),
            "classes": class_results(predictions, classes),
            "comparisons": compare(predictions, primary, classes),
            "probes": probes.probe_table(bench, next(iter(ours.values())), probed, self.folds),
            "subgroups": pd.concat(subgroup_results(rows, bench.tested(split).cohort) for split, rows in ours.items()),
            "curves": _curves(self.trials, outcomes),
            "fields": fields,
        }
        auc = tables["metrics"].query("metric == 'auc'")["value"].iloc[0]
        shrunk = [
            (part.pipeline.name, own.shrinking) for part, own in by_part(self.all_trials, everything) if own.shrinking
        ]
        tables["audit"] = audit.audit_table(
            bench, self.trials, outcomes, tables["probes"], tables["subgroups"], auc, shrunk
        )
        explanation = explain(bench, self.trials, outcomes, self.anatomy)
        tables["explanations"] = explanation.tables | _ensemble_weights(self.trials, outcomes)
        if not with_files:
            return {"tables": tables}
        from neurocause.report.evaluation import evaluation_files  # loads matplotlib

        result = Evaluation(bench.cohort, bench.external, settings, pipeline_table(self.pipelines), **tables)
        return {"tables": tables, "files": evaluation_files(result, explanation, _twins(bench))}


def pipeline_table(pipelines: list[Pipeline]) -> pd.DataFrame:
    roles = ["variant" if p.changes else "reference" if p.name in REFERENCES else "other" for p in pipelines]
    return pd.DataFrame(
        {
            "role": ["primary", *roles[1:]],
            "model": [p.model for p in pipelines],
            "method": [p.method if p.kind.needs == "network" else None for p in pipelines],
            "family": [p.family for p in pipelines],
            "changes": [p.changes for p in pipelines],
            "members": [[member.name for member in p.members] for p in pipelines],
        },
        index=[p.name for p in pipelines],
    )


def _operating_points(by_rule: dict[str, pd.DataFrame]) -> pd.DataFrame:
    table = pd.concat(by_rule, names=["decision", None]).reset_index("decision").query("metric != 'auc'")
    table.insert(2, "decision", table.pop("decision"))
    return table.reset_index(drop=True)


def _field_use(trials: list[Trial], outcomes: list[Outcome]) -> pd.DataFrame:
    """For each field that the primary pipeline was offered, the share of its folds that used it."""
    primary, cohort = trials[0].pipeline, trials[0].bench.cohort
    ours = [own for trial, own in zip(trials, outcomes, strict=True) if trial.pipeline is primary]
    counts = Counter(name for own in ours for name in {n for fit in own.members or [own] for n in fit.used})
    return pd.DataFrame(
        [(name, counts[name] / len(ours)) for name in primary.fields(cohort)], columns=["field", "used"]
    )


def _curves(trials: list[Trial], outcomes: list[Outcome]) -> pd.DataFrame:
    lines = [
        (trial.pipeline.name, f"{run}.{member}", epoch, *losses)
        for run, (trial, outcome) in enumerate(zip(trials, outcomes, strict=True))
        for member, history in enumerate(outcome.history)
        for epoch, losses in enumerate(zip(history["training"], history["validation"], strict=True), 1)
    ]
    return pd.DataFrame(lines, columns=["pipeline", "network", "epoch", "training", "validation"])


def _ensemble_weights(trials: list[Trial], outcomes: list[Outcome]) -> dict[str, pd.DataFrame]:
    lines = [
        {"member": member.name, "weight": weight}
        for trial, outcome in zip(trials, outcomes, strict=True)
        if outcome.weights is not None
        for member, weight in zip(trial.pipeline.members, outcome.weights, strict=True)
    ]
    return {"ensemble": pd.DataFrame(lines).groupby("member", sort=False).mean().reset_index()} if lines else {}


def _twins(bench: Bench) -> list[list[str]]:
    """The ids that share a scan, group by group."""
    ids = bench.cohort.rows[KEYS[0]].groupby(bench.rows.people).unique()
    return [list(group) for group in ids if len(group) > 1]
