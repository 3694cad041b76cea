"""The `evaluate` workflow."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from neurocause.cohort.cohort import Cohort
from neurocause.evaluation import splits
from neurocause.evaluation.result import Evaluation
from neurocause.settings import Settings
from neurocause.study.execution.resuming import remembered
from neurocause.study.findings.experiment import Experiment, pipeline_table
from neurocause.study.fitting.bench import Bench
from neurocause.study.outputs import OutputFolder
from neurocause.study.per_visit.opening import CohortSource
from neurocause.study.plans import external as externals
from neurocause.study.plans.naming import Names, named_pipelines
from neurocause.study.plans.pipelines import Pipeline, parts
from neurocause.study.plans.planning import choose_pipelines, open_for, served
from neurocause.study.plans.sweeps import with_sweeps


def evaluate(
    cohort: CohortSource,
    out: str | Path | None = None,
    *,
    models: Names = None,
    methods: Names = None,
    classes: Names = None,
    external: CohortSource | None = None,
    sweeps: Sequence[str] = (),
    settings: Settings | None = None,
) -> Evaluation:
    """Cross-validate pipelines on shared folds, and test them on `external` after training on everyone.

    With `out`, the tables, figures and reports are written there.
    """
    settings = settings or Settings()
    folder = OutputFolder(out, "evaluate", settings) if out is not None else None
    cohort = open_for(cohort, models, methods, classes, settings)
    pipelines, outside, unshared = choose_pipelines(cohort, models, methods, settings), None, []
    if external is not None:
        outside = externals.open_external(external, cohort, pipelines, settings)
        unshared = externals.unshared_columns(cohort, outside, named_pipelines(models, methods, settings))
        cohort = cohort.ignoring(unshared, externals.NOT_SHARED)
        pipelines = choose_pipelines(cohort, models, methods, settings)
        externals.require_testable(cohort, outside, pipelines)
        outside = served(outside, pipelines, trained_on=cohort)
    pipelines = with_sweeps(pipelines, sweeps, settings)
    cohort = served(cohort, pipelines)
    for needed in dict.fromkeys(tuple(part.scan_columns[:1]) or ("diagnosis",) for part in parts(pipelines)):
        splits.require_enough_for_folds(cohort, cohort.has_any(needed), settings)
    splits.make_folds(cohort, splits.fold_groups(cohort), settings)  # to refuse a bad split before the long work

    with threadpool_limits(settings.threads):  # as in the tasks: the small steps between them only lose by more
        experiment = Experiment.of(Bench(cohort, outside, settings), pipelines)
        found = remembered(
            experiment.entry(with_files=bool(folder)), lambda: experiment.carry_out(with_files=bool(folder))
        )
    result = Evaluation(cohort, outside, settings, pipeline_table(pipelines), **found["tables"])
    if folder:
        request = {"models": models, "methods": methods, "sweeps": list(sweeps), "unshared_columns": unshared}
        _write(result, found["files"], experiment.bench, pipelines, request, folder)
    return result


def _write(
    result: Evaluation,
    files: dict[str, bytes],
    bench: Bench,
    pipelines: list[Pipeline],
    request: dict[str, Any],
    folder: OutputFolder,
) -> None:
    cohort: Cohort = result.cohort
    excluded, inputs = cohort.excluded, {"cohort": cohort.hashes}
    if result.external:
        theirs = result.external.excluded
        excluded = pd.concat([excluded, theirs.assign(reason=[f"external cohort: {why}" for why in theirs["reason"]])])
        inputs["external"] = result.external.hashes
    described = {part.name: bench.recipe(part).description() for part in parts(pipelines)}
    described |= {p.name: {"members": [member.name for member in p.members]} for p in pipelines if p.members}
    details = {
        "primary": result.primary,
        "classes": cohort.schema.classes,
        "reference_class": cohort.schema.reference,
        "rows": cohort.rows_digest,
        "simulated": cohort.simulated,
        "request": request,
        "pipelines": described,
        "inputs": inputs,
    }
    with folder.writing(excluded, **details) as draft:
        for name, content in files.items():
            (draft / name).parent.mkdir(exist_ok=True)
            (draft / name).write_bytes(content)
