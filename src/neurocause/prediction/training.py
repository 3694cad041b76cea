"""Fitting a predictor to a whole cohort, with what its model must know to judge new people."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import Schema
from neurocause.cohort.columns import ANATOMY, SKULL, Column
from neurocause.cohort.descriptions import Description
from neurocause.cohort.region_naming import portable_atlas
from neurocause.encoding import Codec
from neurocause.evaluation.audit import apparent_scanners, inseparable
from neurocause.evaluation.cross_validation import cross_validate
from neurocause.evaluation.design import StudyDesign
from neurocause.evaluation.membership import membership_auc
from neurocause.evaluation.shift import Profile
from neurocause.evaluation.splits import Fold
from neurocause.features.dataset import Dataset
from neurocause.models.attributions import evenly
from neurocause.models.predictions import input_names, joined_inputs
from neurocause.models.predictor import BasePredictor, Predictor
from neurocause.prediction.model import Model, corrected_volumes
from neurocause.prediction.norms import Norms
from neurocause.prediction.outliers import OutlierDetector

_ROWS_FOR_MEMBERSHIP = 300


def fit_model(
    study: StudyDesign, predictor: BasePredictor, performance: dict[str, pd.DataFrame], codec: Codec
) -> Model:
    """Fit `predictor` to all rows of `study`.

    `performance` holds the tables of the evaluation that it follows, if any. `codec` stores fits in the cache.
    """
    cohort, labels, everyone = study.cohort, study.labels, np.ones(len(study.X), dtype=bool)
    [result] = cross_validate(
        {predictor.name: predictor},
        study.X,
        labels,
        cv=[Fold(1, 1, everyone, ~everyone)],
        inspector=lambda predictor, fold, X: _OwnRows(X),
        return_predictors=True,
        codec=codec,
        settings=study.settings,
    )[predictor.name]
    fitted, parts = result.predictor, result.parts
    # Whoever has the folder has each part, so the most telling one counts.
    membership = max(membership_auc(part.inspection["log_odds"], part.held_out, labels.task) for part in parts)
    inputs = input_names(joined_inputs([part.inspection["inputs"] for part in parts]))
    warnings = [f"{part.name}: {part.estimator.warning}" for part in fitted.parts if part.estimator.warning]
    warnings += [finding for *_, finding in apparent_scanners(study, parts)]
    reading = {name: cohort.reading[name] for name in ("columns", "max_missing_regions")}
    reading["atlas"] = portable_atlas(cohort.reading["atlas"], cohort.schema.all_regions)
    # A head size is read, and must be in the same units, even where it is no feature of the model.
    fields = list(dict.fromkeys([*fitted.used_fields, *corrected_volumes(fitted)]))
    schema = cohort.schema
    if cohort.has(SKULL).any() and cohort.rows[SKULL].nunique() == 1:  # see `Schema.knows_skulls`
        schema = cohort.ignoring([SKULL], "no scan had one").schema
    is_read = {name for part in fitted.parts for name in part.inputs} | ({ANATOMY} if schema.has_anatomy else set())
    norms = Norms.fit(cohort, [block for block in schema.blocks if block in is_read])
    # Other units or codes in a new cohort would falsify the centiles. Other ages only get none.
    fields += [name for name in norms.columns if name not in (*fields, norms.age)] if norms else []
    return Model(
        fitted,
        OutlierDetector.fit(study, fitted, inputs),
        _shareable(schema, [*fields, norms.age] if norms else fields),
        reading,
        study.settings.decision,
        cohort.simulated,
        performance,
        [*inseparable(cohort).values(), *warnings],
        Profile.fit(cohort, fields, fitted.scans),
        round(membership, 3),
        norms,
        study.prevalence(everyone),
    )


@dataclass(frozen=True)
class _OwnRows:
    """Inspects a fit on its training rows `X`: the inputs that each has, and the log odds that it gives a sample."""

    X: Dataset
    key = "own rows"

    def __call__(self, fitted: Predictor, tested: Dataset) -> dict[str, np.ndarray | pd.DataFrame]:
        usable = fitted.usable(self.X)
        sample = np.flatnonzero(usable)[evenly(usable.sum(), _ROWS_FOR_MEMBERSHIP)]
        log_odds = np.full((len(self.X), len(fitted.estimator.classes_)), np.nan)
        log_odds[sample] = fitted.estimator.log_odds(fitted.estimator.arrange(fitted.transform(self.X[sample])))
        inputs = fitted.used_inputs(fitted.transform(self.X))
        inputs[~usable] = False
        return {"log_odds": log_odds, "inputs": inputs}


def _shareable(schema: Schema, fields: list[str]) -> Schema:
    """Only the label's and the fields' descriptions are kept, and the kind of map; any other could list participants
    or sites."""
    columns = {}
    for name, column in schema.columns.items():
        role = "ignore" if column.role in ("feature", "text") else column.role
        described = Description(map=column.described.map)
        unused = Column(role=role, reason="not used by the model", described=described, block=column.block)
        columns[name] = column if name in [*fields, "diagnosis", *schema.target_columns] else unused
    return replace(schema, columns=columns)
