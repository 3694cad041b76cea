"""An ensemble of predictors, weighed by how well each did on the training rows that it held out."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from neurocause.features.dataset import Dataset
from neurocause.features.labels import Labels
from neurocause.models.calibration import has_part
from neurocause.models.ensemble import Ensemble
from neurocause.models.predictions import Predictions, joined_inputs
from neurocause.models.predictor import BasePredictor, Predictor
from neurocause.models.targets import Targets
from neurocause.settings import Settings
from neurocause.tasks.task import Task


@dataclass(eq=False)
class StackedPredictor(BasePredictor):
    """A weighted sum of its members' log odds. A row is predicted by the members whose inputs it has.

    Parameters
    ----------
    members : sequence of Predictor
    combiner : Ensemble
        What learns the weights.
    name : str
        What tables and messages call it.
    classes_ : list
        Set by `fit`: the classes, in the order of the probabilities.
    """

    members: Sequence[Predictor]
    combiner: Ensemble = field(default_factory=Ensemble)
    name: str = "ensemble"
    classes_: list[Any] = field(default_factory=list, repr=False)

    @property
    def parts(self) -> Sequence[Predictor]:
        return self.members

    @property
    def final(self) -> Ensemble:
        return self.combiner

    def weights(self, used: Sequence[bool] | None = None) -> np.ndarray:
        calibrations = self.combiner.calibrations_
        return (calibrations.overall if used is None else calibrations.of_parts(np.array(used))).inverse_temperature

    def usable(self, X: Dataset) -> np.ndarray:
        return np.any([member.usable(X) for member in self.members], axis=0)

    def fit(
        self,
        X: Dataset,
        y: ArrayLike | Task | Labels,
        groups: ArrayLike | None = None,
        confounders: pd.DataFrame | None = None,
        settings: Settings | None = None,
    ) -> Self:
        labels = Labels.for_rows(X, y, groups, confounders)
        self.members = [replace(member) for member in self.members]
        held_out = [member.fit_all(X, labels, settings) for member in self.members]
        self.combiner = self.combine(held_out, labels, self.usable(X), None)[0].combiner
        self.classes_ = list(labels.task.classes)
        return self

    def predictions(self, X: Dataset, settings: Settings | None = None) -> Any:
        return self.join([member.predictions(X, settings) for member in self.members])

    def combine(
        self, held_out: Sequence[np.ndarray], labels: Labels, usable: np.ndarray, tested: Sequence[Predictions] | None
    ) -> tuple[Self, np.ndarray]:
        """Weigh fitted members. Returns the weighed stack, and its own (rows, classes) log odds.

        Parameters
        ----------
        held_out : each member's (rows, classes) log odds from when each training row was held out
        labels : those of the same rows
        usable : (rows,) mask of those that some member can take
        tested : each member's predictions, to weigh only the combinations of members that those have; or None
        """
        combiner = clone(self.combiner)
        targets = Targets.from_labels(labels[usable], combiner.inner_folds, combiner.random_state)
        combinations = None if tested is None else has_part(_side_by_side(tested))
        own = np.full_like(held_out[0], np.nan)
        own[usable] = combiner.fit_members(np.stack(held_out, axis=1)[usable], targets, combinations)
        return replace(self, combiner=combiner, classes_=list(labels.task.classes)), own

    def join(self, predictions: Sequence[Predictions]) -> Any:
        """Its own, from each member's `predictions` for the same rows."""
        made = np.any([each.made for each in predictions], axis=0)
        inputs = joined_inputs([each.inputs for each in predictions])
        return self.combiner.predictions(_side_by_side(predictions)[made], inputs[made]).among(made)

    def with_parts(self, parts: Sequence[Predictor]) -> "StackedPredictor":
        return replace(self, members=list(parts))


def _side_by_side(predictions: Sequence[Predictions]) -> np.ndarray:
    """(rows, members, classes) log odds."""
    return np.stack([each.log_odds for each in predictions], axis=1)
