"""The `evaluate` workflow."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from neurocause.encoding import Codec
from neurocause.evaluation import diagnostics
from neurocause.evaluation.cross_validation import cross_validate
from neurocause.evaluation.design import StudyDesign
from neurocause.evaluation.extras import Extras
from neurocause.evaluation.result import Evaluation
from neurocause.evaluation.splits import fold_groups, make_folds
from neurocause.evaluation.tables import Results, ensemble_weights, evaluation_tables, field_use
from neurocause.evaluation.usable import require_an_input
from neurocause.execution.cache import Cache
from neurocause.execution.outputs import OutputFolder
from neurocause.explain.effects import effects_table
from neurocause.explain.folds import Space, explain
from neurocause.features.opening import CohortSource
from neurocause.models.attributions import contrasts_of
from neurocause.settings import Settings
from neurocause.study.catalogue import build
from neurocause.study.pipelines import Models, Names, named_pipelines, split_names
from neurocause.study.planning import Plan, Request


def evaluate(
    cohort: CohortSource,
    out: str | Path | None = None,
    *,
    models: Models = None,
    methods: Names = None,
    classes: Names = None,
    outcome: str | None = None,
    time: str | None = None,
    event: str | None = None,
    horizon: float | str | Sequence[float] | None = None,
    external: CohortSource | None = None,
    sweeps: Sequence[str] = (),
    settings: Settings | None = None,
) -> Evaluation:
    """Cross-validate pipelines on shared folds, beside simple references and with an audit.

    Parameters
    ----------
    cohort : path or Cohort
    out : path
        A new or empty folder for the tables, figures and reports. Without it, nothing is written.
    models : names, or a mapping from names to scikit-learn estimators
        The pipelines, the primary one first. By default, those that the cohort allows, led by their ensemble. An
        estimator reads the clinical fields, unless it is paired with its inputs, as in `("clinical+csf", estimator)`.
    methods : names
        How networks are estimated, for a model that is named without one.
    classes : names
        The diagnoses to use, the healthy one first.
    outcome, time, event, horizon : names of columns, and times
        As in `Settings`: a number to predict in place of the diagnosis, or the time to an event.
    external : path or Cohort
        Another cohort, tested after training on all of the first.
    sweeps : names, or texts such as `hgnn.width=4,8`
    settings : Settings
    """
    settings = (settings or Settings()).with_options(outcome=outcome, time=time, event=event, horizon=horizon)
    request = Request(models, methods, classes, sweeps)
    folder = OutputFolder(out, "evaluate", settings) if out is not None else None
    cohort = request.open(cohort, settings)
    if external is None:
        plan = Plan.of(cohort, request.specs(cohort, settings), settings)
    else:
        plan = Plan.with_external(cohort, external, request, settings)
    plan.require_enough_for_folds(settings)
    make_folds(plan.cohort, fold_groups(plan.cohort), settings)  # to refuse a bad split before the long work

    with threadpool_limits(settings.threads):  # as in the tasks: the small steps between them only lose by more
        study, space = StudyDesign.of(plan.cohort, settings, plan.external), Space.of(plan.cohort, settings)
        pipelines = list(plan.predictors.values())
        code = [evaluate, *(each for pipeline in pipelines for part in pipeline.parts for each in part.code)]
        key = study.key(pipelines), plan.specs, space.key, bool(folder)
        entry = Cache(settings, "training", code).entry(*key, codec=Codec())
        if not (found := entry.read()):
            clinical = named_pipelines("clinical", None, settings)[0].part(plan.cohort, settings)
            extras = Extras.of(study, pipelines, clinical, plan.single_inputs(settings), build("ensemble", settings))
            contrasts = contrasts_of(study.labels.task, plan.cohort.schema.staged)
            results = cross_validate(
                {**plan.predictors, **extras.predictors},
                study.X.replacing(extras.inputs),
                study.labels,
                cv={**study.folds_of(plan.predictors), **extras.folds},
                external=study.external_X,
                inspector=diagnostics.FitInspector(pipelines, contrasts, settings.explain),
                codec=diagnostics.CODEC,
                settings=settings,
            )
            found = entry.write(_findings(plan, study, results, extras, space, with_files=bool(folder)))
    if folder:
        _write(plan, request, found["files"], folder)
    return Evaluation(plan.cohort, plan.external, settings, plan.table(), **found["tables"])


def _findings(
    plan: Plan, study: StudyDesign, everything: Results, extras: Extras, space: Space, with_files: bool
) -> dict[str, Any]:
    results = {name: everything[name] for name in plan.predictors}
    require_an_input(plan.primary, plan.cohort, uses_fields=bool(field_use(results[plan.primary.name])["used"].any()))
    explanation = explain(study, results, space)
    probed = extras.probed(everything)
    tables = evaluation_tables(study, results, probed, study.summaries(list(plan.predictors.values())))
    tables["blocks"] = extras.blocks_table(everything)
    if len(effects := effects_table(results, plan.cohort.schema)):
        explanation.tables["effects"] = effects
    tables["explanations"] = explanation.tables | ensemble_weights(results)
    if not with_files:
        return {"tables": tables}
    from neurocause.report.evaluation import evaluation_files  # loads matplotlib

    result = Evaluation(plan.cohort, plan.external, study.settings, plan.table(), **tables)
    return {"tables": tables, "files": evaluation_files(result, explanation, study.twins)}


def _write(plan: Plan, request: Request, files: Mapping[str, bytes], folder: OutputFolder) -> None:
    cohort, excluded, inputs = plan.cohort, plan.cohort.excluded, {"cohort": plan.cohort.hashes}
    if plan.external:
        theirs = plan.external.excluded
        excluded = pd.concat([excluded, theirs.assign(reason=[f"external cohort: {why}" for why in theirs["reason"]])])
        inputs["external"] = plan.external.hashes
    described = {part.name: part.description() for each in plan.predictors.values() for part in each.parts}
    described |= {spec.name: {"members": [each.name for each in spec.members]} for spec in plan.specs if spec.members}
    asked = {"models": request.stored_models, "methods": request.methods, "sweeps": list(request.sweeps)}
    if cohort.schema.outcome:
        asked["classes"] = split_names(request.classes)
    details = {
        "primary": plan.primary.name,
        "classes": cohort.schema.classes,
        "reference_class": cohort.schema.reference,
        "rows": cohort.rows_digest,
        "simulated": cohort.simulated,
        "request": asked | {"unshared_columns": plan.unshared},
        "pipelines": described,
        "inputs": inputs,
    }
    with folder.writing(excluded, **details) as draft:
        cohort.origin.write_unmatched(draft)
        if plan.external:
            plan.external.origin.write_unmatched(draft, "unmatched_external.tsv")
        for name, content in files.items():
            (draft / name).parent.mkdir(exist_ok=True)
            (draft / name).write_bytes(content)
