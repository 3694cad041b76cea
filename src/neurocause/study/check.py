"""The `check` workflow."""

from dataclasses import replace
from pathlib import Path

from neurocause.cohort.cohort import Cohort
from neurocause.cohort.columns import SCAN_COLUMNS
from neurocause.cohort.load import load_cohort
from neurocause.errors import InputError
from neurocause.evaluation.leaks import label_copies
from neurocause.evaluation.splits import require_enough_for_folds
from neurocause.participants import participant_weights
from neurocause.settings import Settings


def check(cohort: str | Path, *, classes: str | None = None, settings: Settings | None = None) -> Cohort:
    """The cohort as `evaluate` would use it by default. What would stop an evaluation is in its `remarks`."""
    settings = settings or Settings()
    checked = load_cohort(cohort, settings)
    labelled = checked.has("diagnosis").any()
    if labelled:
        checked = checked.labelled(classes.split(",") if classes else None)
    checked = checked.with_scans([column for column in SCAN_COLUMNS if checked.has(column).any()])
    if not labelled:
        return replace(checked, remarks=(*checked.remarks, "No diagnosis is given, so evaluate and train cannot run."))

    remarks = list(checked.remarks)
    try:
        require_enough_for_folds(checked, checked.has("diagnosis"), settings)
    except InputError as error:
        remarks += [f"evaluate would stop: {problem}" for problem in error.problems]
    else:
        record = checked.rows[
            [name for name in checked.schema.features if name not in checked.schema.declared_features]
        ]
        remarks += [
            f"{name} all but gives the diagnosis, so training will leave it out."
            for name in label_copies(record, checked.labels, participant_weights(checked.participants))
        ]
    return replace(checked, remarks=tuple(remarks))
