"""Who is unlike the people that a model was trained on. Its measured performance says little about them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from neurocause.cohort.columns import SCAN_COLUMNS
from neurocause.evaluation.likeness import Typical
from neurocause.models.fields import MIN_PARTICIPANTS, Fields
from neurocause.models.targets import Targets
from neurocause.study.fitting.inputs import Inputs
from neurocause.study.fitting.recipe import Recipe, fields_of
from neurocause.study.fitting.verdicts import joined_inputs
from neurocause.study.plans.pipelines import scan_columns

_DEVIATIONS = 4.0


@dataclass(frozen=True)
class Novelty:
    """The typical scan of each column, and the spread of each numeric field.

    `combinations` are the sets of inputs, such as `t1w+record`, that several training participants had.
    """

    scans: dict[str, Typical]
    fields: Fields
    combinations: list[str]

    @classmethod
    def fit(cls, inputs: Inputs, recipes: list[Recipe], targets: Targets) -> "Novelty":
        columns = scan_columns([recipe.pipeline for recipe in recipes])
        used = joined_inputs(
            [(rows := r.rows(inputs.cohort), r.inputs_used(inputs.visits(r)[rows]).tolist()) for r in recipes]
        )
        people = pd.Series(targets.weights).groupby(used).sum()
        has = {
            name: inputs.cohort.has(name) for name in SCAN_COLUMNS if name in columns and name in inputs.fingerprints
        }
        scans = {
            name: Typical.fit(inputs.fingerprints[name][rows], targets.weights[rows]) for name, rows in has.items()
        }
        return cls(
            scans,
            Fields.fit(inputs.cohort.rows[fields_of(recipes)].select_dtypes("number"), targets),
            [*people.index[people >= MIN_PARTICIPANTS]],
        )

    def unusual(self, inputs: Inputs, rows: np.ndarray, used: list[str]) -> list[str]:
        """For each of a mask of rows, the scans and fields that lie far from the training data, as in `t1w+age`;
        and `inputs` if the combination that was `used` is new."""
        numbers, _ = self.fields.numbers(inputs.cohort.rows)
        far = {
            name: inputs.cohort.has(name) & typical.is_unusual(inputs.fingerprints[name])
            for name, typical in self.scans.items()
            if name in inputs.fingerprints
        } | dict(zip(self.fields.numeric, np.abs(numbers.T) > _DEVIATIONS, strict=True))
        far = {name: flags[rows] for name, flags in far.items()} | {"inputs": ~np.isin(used, self.combinations)}
        return ["+".join(name for name in far if far[name][row]) for row in range(len(used))]
