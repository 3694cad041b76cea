"""Who is unlike the people that a model was trained on. Its measured performance says little about them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import Cohort
from neurocause.evaluation.design import StudyDesign
from neurocause.features.fingerprints import Typical
from neurocause.models.fields import MIN_PARTICIPANTS, Fields
from neurocause.models.predictor import BasePredictor
from neurocause.models.targets import Targets

_DEVIATIONS = 4.0


@dataclass(frozen=True)
class OutlierDetector:
    """The typical scan of each column, and the spread of each numeric field.

    `combinations` are the sets of inputs, such as `t1w+record`, that several training participants had.
    """

    scans: dict[str, Typical]
    fields: Fields
    combinations: list[str]

    @classmethod
    def fit(cls, study: StudyDesign, fitted: BasePredictor, inputs: list[str]) -> "OutlierDetector":
        """`inputs` are those that the predictor had of each training row."""
        cohort, labels = study.cohort, study.labels
        people = pd.Series(labels.weights).groupby(inputs).sum()
        scans = {
            name: Typical.fit(fingerprints[cohort.has(name)], labels.weights[cohort.has(name)])
            for name, fingerprints in study.fingerprints.items()
            if name in fitted.scans
        }
        numbers = cohort.rows[fitted.used_fields].select_dtypes("number")
        fields = Fields.fit(numbers, Targets.of(labels.y, labels.participants))
        return cls(scans, fields, [*people.index[people >= MIN_PARTICIPANTS]])

    def unusual(
        self, cohort: Cohort, fingerprints: dict[str, np.ndarray], rows: np.ndarray, used: list[str]
    ) -> list[str]:
        """For each of a mask of rows, the scans and fields that lie far from the training data, as in `t1w+age`;
        and `inputs` if the combination that was `used` is new."""
        numbers, _ = self.fields.numbers(cohort.rows)
        far = {
            name: cohort.has(name) & typical.is_unusual(fingerprints[name])
            for name, typical in self.scans.items()
            if name in fingerprints
        } | dict(zip(self.fields.numeric, np.abs(numbers.T) > _DEVIATIONS, strict=True))
        far = {name: flags[rows] for name, flags in far.items()} | {"inputs": ~np.isin(used, self.combinations)}
        return ["+".join(name for name in far if far[name][row]) for row in range(len(used))]
