"""The `check` workflow."""

from pathlib import Path

from neurocause.cohort.cohort import Cohort
from neurocause.cohort.load import load_cohort
from neurocause.errors import InputError
from neurocause.evaluation.leaks import safe_to_tell
from neurocause.evaluation.splits import require_enough_for_folds
from neurocause.settings import Settings
from neurocause.study.findings.audit import inseparable
from neurocause.study.plans.pipelines import parts
from neurocause.study.plans.planning import choose_pipelines, labelled, served


def check(cohort: str | Path, *, classes: str | None = None, settings: Settings | None = None) -> Cohort:
    """The cohort as `evaluate` would use it by default. What would stop an evaluation is in its `remarks`."""
    settings = settings or Settings()
    checked = load_cohort(cohort, settings)
    if not checked.has("diagnosis").any():
        return checked.remarking("No diagnosis is given, so evaluate and train cannot run.")

    checked = labelled(checked, classes, settings)
    fields = checked.schema.record_columns
    safe = safe_to_tell(checked, fields)
    remarks = [
        f"{name} all but gives the diagnosis, so training will leave it out." for name in fields if name not in safe
    ]
    remarks += inseparable(checked).values()
    try:
        pipelines = choose_pipelines(checked, None, None, settings)
        checked = served(checked, pipelines)
        remarks.append(f"evaluate would run {', '.join(pipeline.name for pipeline in pipelines)}.")
        for pipeline in parts(pipelines):
            require_enough_for_folds(checked, pipeline.rows(checked, pipeline.fields(checked)), settings)
    except InputError as error:
        remarks += [f"evaluate would stop: {problem}" for problem in error.problems]
    return checked.remarking(*remarks)
