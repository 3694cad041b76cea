"""Who is unlike the people that a model was trained on. Its measured performance says little about them."""

from dataclasses import dataclass

import numpy as np

from neurocause.cohort.columns import SCAN_COLUMNS
from neurocause.evaluation.likeness import Typical
from neurocause.models.fields import Fields
from neurocause.models.targets import Targets
from neurocause.study.inputs import Inputs

_DEVIATIONS = 4.0


@dataclass(frozen=True)
class Novelty:
    """The typical scan of each column, and the spread of each numeric field."""

    scans: dict[str, Typical]
    fields: Fields

    @classmethod
    def fit(cls, inputs: Inputs, columns: list[str], fields: list[str], targets: Targets) -> "Novelty":
        has = {
            name: inputs.cohort.has(name) for name in SCAN_COLUMNS if name in columns and name in inputs.fingerprints
        }
        scans = {
            name: Typical.fit(inputs.fingerprints[name][rows], targets.weights[rows]) for name, rows in has.items()
        }
        return cls(scans, Fields.fit(inputs.cohort.rows[fields].select_dtypes("number"), targets))

    def unusual(self, inputs: Inputs) -> np.ndarray:
        """For each row, the scans and fields that lie far from the training data, as in `t1w+age`."""
        numbers, _ = self.fields.numbers(inputs.cohort.rows)
        far = {
            name: inputs.cohort.has(name) & typical.is_unusual(inputs.fingerprints[name])
            for name, typical in self.scans.items()
            if name in inputs.fingerprints
        } | dict(zip(self.fields.numeric, np.abs(numbers.T) > _DEVIATIONS, strict=True))
        return np.array(["+".join(name for name in far if far[name][row]) for row in range(len(numbers))], dtype=str)
