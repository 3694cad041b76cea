"""The `train` workflow."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, cast

from neurocause.cohort.cohort import Cohort
from neurocause.cohort.outcome_reading import require_follow_up
from neurocause.errors import InputError
from neurocause.evaluation.audit import unadjusted
from neurocause.evaluation.design import StudyDesign
from neurocause.evaluation.splits import MIN_PER_CLASS, require_enough
from neurocause.evaluation.stored import StoredEvaluation
from neurocause.evaluation.usable import require_an_input
from neurocause.execution.outputs import OutputFolder, write_exclusions_beside
from neurocause.features.opening import CohortSource
from neurocause.features.scanner_groups import SCANNER
from neurocause.models.adapter import AdaptedClassifier
from neurocause.models.base import Classifier
from neurocause.models.confounders import scanners_to_adjust_for
from neurocause.models.own.entries import as_entries, split_entry, with_estimators
from neurocause.models.predictor import BasePredictor
from neurocause.persistence import store
from neurocause.prediction.model import Model
from neurocause.prediction.training import fit_model
from neurocause.settings import Settings
from neurocause.study.pipelines import Models, Names, choose_methods, split_names
from neurocause.study.planning import Plan, Request
from neurocause.study.saving import model_codec


def train(
    cohort: CohortSource,
    out: str | Path | None = None,
    *,
    model: Models = None,
    method: str | None = None,
    classes: Names = None,
    outcome: str | None = None,
    time: str | None = None,
    event: str | None = None,
    horizon: float | str | Sequence[float] | None = None,
    evaluation: str | Path | None = None,
    settings: Settings | None = None,
) -> Model:
    """Fit one pipeline to the whole cohort; by default, the ensemble of those that the cohort allows.

    Parameters
    ----------
    cohort : path, DataFrame or Cohort
    out : path
        Where the model is saved, for this user's eyes only. It holds no participant's id, so the list of who was left
        out goes beside it, as `<out>_excluded.tsv`.
    model : str or mapping
        A pipeline's name, or an estimator of your own as `evaluate` takes it: `{"mine": estimator}`.
    method : str
        The connectivity method by which series become networks.
    classes : str or sequence of str
        The diagnoses to tell apart, the healthy first; by default, all.
    outcome, time, event, horizon : names of columns, and times
        As in `Settings`: a number to predict in place of the diagnosis, or the time to an event.
    evaluation : path
        A folder that `evaluate` wrote. Its primary pipeline (or `model`) is fitted with its rows and settings, and
        keeps the measured performance. `method` and `classes` cannot be given with it.
    settings : Settings
    """
    settings = (settings or Settings()).with_options(outcome=outcome, time=time, event=event, horizon=horizon)
    evaluated = None if evaluation is None else StoredEvaluation.read(Path(evaluation))
    if evaluated and (method or classes):
        raise InputError("--from repeats the evaluation's method and classes. Name a pipeline with --model only.")
    settings = evaluated.settings(settings) if evaluated else settings
    folder = OutputFolder(out, "train", settings, private=True) if out is not None else None
    entries = as_entries(model) or {}
    names = list(entries) or split_names(cast(Names, model))
    if (entries or not evaluated) and (len(names) > 1 or len(choose_methods(method, settings)) > 1):
        raise InputError("`train` fits one pipeline. Name one --model and one --method.")
    for name, entry in entries.items():  # before any scan is read
        if folder and not isinstance(entry, str):
            _require_savable(name, AdaptedClassifier(split_entry(name, entry)[1]))
    if evaluated:
        wanted = ",".join(names) or evaluated.run["primary"]
        cohort, predictor = _as_evaluated(evaluated, cohort, wanted, entries, settings)
    else:
        cohort = (request := Request(model, method, classes)).open(cohort, settings)
        plan = Plan.of(cohort, request.specs(cohort, settings)[:1], settings)
        cohort, predictor = plan.cohort, plan.primary
    for part in predictor.parts:
        if folder:
            _require_savable(part.name, part.estimator)
        rows = cohort.has_any(part.scans[:1] or part.fields)
        require_enough(cohort, rows, MIN_PER_CLASS, "training", next(iter(part.inputs)))
    require_follow_up(cohort)

    study = StudyDesign.of(cohort, settings)
    trained = fit_model(study, predictor, evaluated.performance(predictor.name) if evaluated else {}, model_codec())
    require_an_input(predictor, cohort, uses_fields=bool(trained.fields))
    if folder:
        _write(trained, study, folder)
    return trained


def _as_evaluated(
    evaluated: StoredEvaluation, source: CohortSource, name: str, entries: Mapping[str, Any], settings: Settings
) -> tuple[Cohort, BasePredictor]:
    """The evaluation's rows, and its pipeline called `name`. `entries` are the user's own estimators."""
    asked = evaluated.run["request"]
    models = with_estimators(asked["models"], entries, name)
    request = Request(models, asked["methods"], evaluated.classes, asked["sweeps"])
    cohort = evaluated.as_evaluated(request.open(source, settings))
    plan = Plan.of(cohort, request.specs(cohort, settings), settings)
    wanted = name.strip().lower()
    by_model = [spec for spec in plan.specs if spec.model == wanted and not spec.changes]
    chosen = [spec for spec in plan.specs if spec.name.lower() == wanted] or by_model
    if len(chosen) != 1:
        raise InputError(f"{evaluated.folder} did not evaluate {wanted}. Choose from: {', '.join(plan.predictors)}.")
    predictor = plan.predictors[chosen[0].name]
    evaluated.require_same_rows(plan.cohort)
    evaluated.require_same_pipeline(predictor, [member.name for member in chosen[0].members])
    return plan.cohort, predictor


def _require_savable(name: str, estimator: Classifier) -> None:
    if reason := estimator.cannot_be_saved:
        raise InputError(f"{name} cannot be saved, so it is for evaluate only, or for train without `out`: {reason}.")


def _write(model: Model, study: StudyDesign, folder: OutputFolder) -> None:
    parts, summaries = model.predictor.parts, study.summaries([model.predictor])
    passed_over = {name for part in parts for name in unadjusted(study.labels[part.usable(study.X)])}
    scanners = [SCANNER] if scanners_to_adjust_for(study.labels) is not None else []
    kept = {name for part in parts for name in part.fields if name not in part.left_out}
    details = {
        "pipelines": {part.name: part.description() for part in parts},
        "left_out_as_label_copies": [name for name in model.predictor.fields if name not in kept],
        "series_cut_to": next((str(part.sampling) for part in parts if part.sampling), None),
        "membership_auc": model.membership_auc,
        "adjusted_for": [name for name in study.labels.confounders if name not in passed_over] + scanners,
        "warnings": model.warnings,
        "summaries": summaries and summaries.account(),
        "performance": model.performance["metrics"].to_dict("records") if model.performance else None,
        "classes": model.classes,
        "outcome": model.schema.outcome and asdict(model.schema.outcome),
        "simulated": model.simulated,
        "inputs": {"cohort": study.cohort.hashes},
    }
    with folder.writing(None, **details) as draft:
        store.save(model, draft, model_codec())
    try:
        write_exclusions_beside(folder.path, study.cohort.excluded)
    except OSError as error:
        raise InputError(
            f"The model is saved, but its list of exclusions cannot be written beside it: {error}"
        ) from None
