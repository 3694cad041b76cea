"""Classifiers of a table's fields. `Clinical` is the simple reference for records."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from neurocause.errors import InputError
from neurocause.models.base import Classifier
from neurocause.models.boosting import Boosting
from neurocause.models.docstrings import with_inherited_parameters
from neurocause.models.fields import MIN_PARTICIPANTS, Fields, without_telling_gaps
from neurocause.models.forest import Forest
from neurocause.models.linear import SVM, Logistic
from neurocause.models.targets import Targets
from neurocause.statistics.scaling import Scaling


class OnFields(Classifier):
    """Put before a classifier of arrays, it lets that take a data frame of numeric and categorical fields.

    A gap is filled with the training mean and not flagged: which tests were skipped tells how a study
    was run, and often gives the diagnosis away.
    """

    learned: ClassVar[tuple[str, ...]] = ("fields_",)
    takes_arrays: ClassVar[bool] = False
    is_linear: ClassVar[bool] = True

    def _fit(self, X: pd.DataFrame, targets: Targets) -> Iterator[np.ndarray]:
        self.fields_ = Fields.fit(_require_table(X), targets)
        if not self.is_linear:
            X = without_telling_gaps(X, targets, self.random_state)
        return super()._fit(self._terms(X), targets)

    def _scores(self, X: pd.DataFrame, batched: bool = False) -> np.ndarray:
        return super()._scores(self._terms(X))

    def _terms(self, X: pd.DataFrame) -> np.ndarray:
        """With no usable field, everyone gets the class prior."""
        if not self.fields_.names:
            return np.zeros((len(X), 1))
        return (
            self.fields_.linear_terms(_require_table(X)) if self.is_linear else self.fields_.matrix(_require_table(X))
        )


class _LinearOnFields(OnFields):
    scaling_: Scaling
    coef_: np.ndarray

    def field_shifts(self, X: pd.DataFrame) -> dict[str, np.ndarray]:
        """(rows, classes) by field of `X`: the log odds less those without it.

        A field's terms are subtracted from the scores, so the time grows with the fields and not their square.
        """
        if not self.fields_.names:
            return {}
        X = self._as_fitted(X)
        scores, terms = self._scores(X), self.scaling_(self._terms(X))
        whole, columns = self._log_odds(scores), defaultdict(list)
        for column, name in enumerate(self.fields_.term_fields):
            columns[name].append(column)
        return {
            name: self._by_class(whole - self._log_odds(scores - (terms[:, own] @ self.coef_[own])[:, None]))
            for name, own in columns.items()
        }


@with_inherited_parameters
@dataclass(eq=False, repr=False)
class Clinical(_LinearOnFields, Logistic):
    """`Logistic` on a data frame of fields."""


@dataclass(eq=False, repr=False)
class FieldSVM(_LinearOnFields, SVM):
    """`SVM` on a data frame of fields."""


@dataclass(eq=False, repr=False)
class FieldForest(OnFields, Forest):
    """`Forest` on a data frame of fields. Its trees are deeper, as a table has fewer and stronger features."""

    depth: PositiveInt = 8
    rows_per_leaf: ClassVar[int] = MIN_PARTICIPANTS
    is_linear: ClassVar[bool] = False


@dataclass(eq=False, repr=False)
class FieldBoosting(OnFields, Boosting):
    """`Boosting` on a data frame of fields."""

    is_linear: ClassVar[bool] = False


def _require_table(X: pd.DataFrame) -> pd.DataFrame:
    if not isinstance(X, pd.DataFrame):
        raise InputError("This takes a data frame with named columns. For an array, use Logistic, SVM or Forest.")
    return X
