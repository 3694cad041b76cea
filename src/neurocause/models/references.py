"""The simple references for records. (`voxels` is linear.py's logistic regression on a volume.)"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from neurocause.models.base import Targets
from neurocause.models.fields import Fields
from neurocause.models.linear import Logistic


@dataclass(eq=False, repr=False)
class Clinical(Logistic):
    """Logistic regression on a data frame of fields.

    A gap is filled with the training mean and not flagged: which tests were skipped tells how a study
    was run, and often gives the diagnosis away.
    """

    def _fit(self, X: pd.DataFrame, targets: Targets) -> np.ndarray:
        self.fields_ = Fields.fit(X, targets).required()
        return super()._fit(self.fields_.matrix(X), targets)

    def _predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return super()._predict_proba(self.fields_.matrix(X))
