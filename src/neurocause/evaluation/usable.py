"""Whether predictors have something to go on in a cohort's rows."""

from collections.abc import Sequence

import numpy as np

from neurocause.cohort.cohort import Cohort
from neurocause.errors import InputError, some
from neurocause.features.inputs import dataset_of
from neurocause.models.predictor import BasePredictor


def drop_unusable_rows(cohort: Cohort, predictors: Sequence[BasePredictor], trained_on: Cohort | None = None) -> Cohort:
    """Leave out the rows that no pipeline on scans can take, so that references are tested on the same people."""
    if not (on_scans := [part for each in predictors for part in each.parts if part.scans]):
        return cohort
    X = dataset_of(cohort, (trained_on or cohort).schema)
    columns = list(dict.fromkeys(name for part in on_scans for name in part.scans))
    cohort = cohort.without(~np.any([part.usable(X) for part in on_scans], axis=0), f"no {' or '.join(columns)}")
    for column in columns:
        needing = [p.name.partition("[")[0] for p in on_scans if column in p.scans and not p.estimator.takes_any_input]
        if needing:
            reason = f"no usable {column}: left out of {some(dict.fromkeys(needing), 3)} only"
            cohort = cohort.noting(dict.fromkeys(cohort.rows.index[~cohort.has(column)], reason))
    return cohort


def require_an_input(predictor: BasePredictor, cohort: Cohort, uses_fields: bool) -> None:
    """After fitting, since only a fit settles which fields are used."""
    if not predictor.scans and not uses_fields:
        raise InputError(
            f"{cohort.path}: {predictor.name} has no field to go on. Too few participants have a value, or it gives "
            f"{cohort.schema.target} away, in {some(predictor.fields)}. `neurocause check` shows how each is used."
        )
