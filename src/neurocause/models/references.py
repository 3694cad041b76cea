"""The simple references for records. (`voxels` is linear.py's logistic regression on a volume.)"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from neurocause.models.fields import Fields
from neurocause.models.linear import Logistic
from neurocause.models.targets import Targets


@dataclass(eq=False, repr=False)
class Clinical(Logistic):
    """Logistic regression on a data frame of fields.

    A gap is filled with the training mean and not flagged: which tests were skipped tells how a study
    was run, and often gives the diagnosis away.
    """

    def _fit(self, X: pd.DataFrame, targets: Targets) -> Iterator[np.ndarray]:
        self.fields_ = Fields.fit(X, targets).required()
        return super()._fit(self.fields_.linear_terms(X), targets)

    def _scores(self, X: pd.DataFrame, batched: bool = False) -> np.ndarray:
        return super()._scores(self.fields_.linear_terms(X))
