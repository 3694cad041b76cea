"""Classifiers of a table's fields. `Clinical` is the simple reference for records."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from neurocause.errors import InputError
from neurocause.models.base import Classifier
from neurocause.models.fields import Fields
from neurocause.models.forest import Forest
from neurocause.models.linear import SVM, Logistic
from neurocause.models.targets import Targets


class OnFields(Classifier):
    """Put before a classifier of arrays, it lets that take a data frame of numeric and categorical fields.

    A gap is filled with the training mean and not flagged: which tests were skipped tells how a study
    was run, and often gives the diagnosis away.
    """

    learned: ClassVar[tuple[str, ...]] = ("fields_",)

    def _fit(self, X: pd.DataFrame, targets: Targets) -> Iterator[np.ndarray]:
        self.fields_ = Fields.fit(_require_table(X), targets)
        return super()._fit(self._terms(X), targets)

    def _scores(self, X: pd.DataFrame, batched: bool = False) -> np.ndarray:
        return super()._scores(self._terms(X))

    def _terms(self, X: pd.DataFrame) -> np.ndarray:
        """With no usable field, everyone gets the class prior."""
        return self.fields_.linear_terms(_require_table(X)) if self.fields_.names else np.zeros((len(X), 1))


@dataclass(eq=False, repr=False)
class Clinical(OnFields, Logistic):
    """`Logistic` on a data frame of fields."""


@dataclass(eq=False, repr=False)
class FieldSVM(OnFields, SVM):
    """`SVM` on a data frame of fields."""


@dataclass(eq=False, repr=False)
class FieldForest(OnFields, Forest):
    """`Forest` on a data frame of fields."""


def _require_table(X: pd.DataFrame) -> pd.DataFrame:
    if not isinstance(X, pd.DataFrame):
        raise InputError("This takes a data frame with named columns. For an array, use Logistic, SVM or Forest.")
    return X
