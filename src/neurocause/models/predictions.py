"""What a fitted predictor says of some rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from neurocause.cohort.columns import NOTES, SCAN_COLUMNS
from neurocause.features.dataset import RECORD
from neurocause.models.calibration import at_prevalence
from neurocause.tasks.survival import by_horizon

_FIRST_INPUTS = (*SCAN_COLUMNS, RECORD, NOTES)


class _ByRow:
    """What all predictions share. `_per_row` names the arrays with a row each; the first is NaN where none is made."""

    inputs: pd.DataFrame
    _per_row: ClassVar[tuple[str, ...]]

    @property
    def made(self) -> np.ndarray:
        """(rows,): those that were predicted."""
        return ~np.isnan(getattr(self, self._per_row[0])[:, 0])

    @property
    def informed(self) -> np.ndarray:
        """(rows,): those with some input. The others get what is usual, if anything."""
        return self.inputs.to_numpy(dtype=bool).any(axis=1)

    @property
    def input_names(self) -> list[str]:
        """Each row's inputs, such as `t1w+record`."""
        return input_names(self.inputs)

    def __getitem__(self: Any, rows: np.ndarray) -> Any:
        arrays = {name: getattr(self, name)[rows] for name in self._per_row}
        return replace(self, inputs=self.inputs.iloc[rows].reset_index(drop=True), **arrays)

    def among(self: Any, rows: np.ndarray) -> Any:
        """These as the masked `rows` of more, of which the others are not predicted."""

        def widened(values: np.ndarray) -> np.ndarray:
            whole = np.full((len(rows), values.shape[1]), False if values.dtype == bool else np.nan)
            whole[rows] = values
            return whole

        inputs = pd.DataFrame(widened(self.inputs.to_numpy(dtype=bool)), columns=self.inputs.columns)
        return replace(self, inputs=inputs, **{name: widened(getattr(self, name)) for name in self._per_row})


@dataclass(frozen=True)
class Estimates(_ByRow):
    """Predictions of a number or of a risk. A row that was not predicted is NaN.

    scores  (rows, width): the number in standard deviations from its mean, or each cause's log hazard ratio
    values  (rows, 3): the number and the ends of its 90% interval; or (rows, steps): the risk by each time
    steps   those times; None for a number
    inputs  (rows, inputs): which the predictor had to go on
    """

    scores: np.ndarray
    values: np.ndarray
    steps: np.ndarray | None
    inputs: pd.DataFrame
    _per_row = ("scores", "values")

    @property
    def log_odds(self) -> np.ndarray:
        """The `scores`, which an ensemble weighs as it does log odds; NaN for a row with no input."""
        return np.where(self.informed[:, None], self.scores, np.nan)

    def table(self, horizons: Sequence[float] = ()) -> pd.DataFrame:
        """The columns of predictions.tsv. A risk is given by each of the `horizons` that it was fitted for."""
        if self.steps is None:
            columns = dict(zip(("predicted", "lower", "upper"), self.values.T, strict=True))
        else:
            columns = {by_horizon("risk", each): self.values[:, self.steps.tolist().index(each)] for each in horizons}
        return pd.DataFrame(columns | {"inputs": self.input_names})


@dataclass(frozen=True)
class Predictions(_ByRow):
    """probabilities  (rows, classes), which hold at the `class_prior`; NaN for a row that was not predicted
    sets           (rows, classes): the classes that cannot be ruled out
    class_prior    (classes,): their shares in training
    inputs         (rows, inputs): which the predictor had to go on
    """

    probabilities: np.ndarray
    sets: np.ndarray
    class_prior: np.ndarray
    inputs: pd.DataFrame
    _per_row = ("probabilities", "sets")

    @property
    def log_odds(self) -> np.ndarray:
        """(rows, classes): log(probability / class prior), or NaN for a row with no input."""
        log_odds = np.log(np.maximum(self.probabilities, 1e-12) / self.class_prior)
        return np.where(self.informed[:, None], log_odds, np.nan)

    def table(self, classes: Sequence[str], decision: str, prevalence: np.ndarray | None = None) -> pd.DataFrame:
        """The columns of predictions.tsv for these `classes`, with the probabilities at a (classes,) `prevalence`.

        `decision` is the rule for `predicted`: "most-probable" or "balanced".
        The balanced decision takes the class whose probability most exceeds its share of the training cohort,
        so that a rare class counts as much as a common one.
        """
        shown = self.probabilities
        if prevalence is not None:
            shown = at_prevalence(shown, self.class_prior, prevalence)
        balanced = (self.probabilities / self.class_prior).argmax(axis=1)
        predicted = balanced if decision == "balanced" else shown.argmax(axis=1)
        names, one_hot = np.array(classes), np.eye(len(classes), dtype=bool)
        plausible = self.sets | one_hot[predicted] | one_hot[balanced]
        return pd.DataFrame(
            {
                "predicted": names[predicted],
                **{f"p_{name}": column for name, column in zip(classes, shown.T, strict=True)},
                "prediction_set": ["|".join(map(str, names[row])) for row in plausible],
                "inputs": self.input_names,
                "predicted_balanced": names[balanced],
            }
        )


def input_names(inputs: pd.DataFrame) -> list[str]:
    """From (rows, inputs) that were used to each row's, such as `t1w+record`."""
    first = [name for name in _FIRST_INPUTS if name in inputs]
    names = np.array([*first, *(name for name in inputs if name not in first)], dtype=str)
    return ["+".join(names[row]) for row in inputs[names].to_numpy(dtype=bool)]


def joined_inputs(inputs: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Those that any of several predictors used."""
    names = dict.fromkeys(name for each in inputs for name in each)
    return pd.DataFrame({name: np.any([each[name] for each in inputs if name in each], axis=0) for name in names})


def decisions(predictions: pd.DataFrame, classes: Sequence[str]) -> dict[str, np.ndarray]:
    """Each row's class under each rule, from a table of predictions."""
    probabilities = predictions[[f"p_{name}" for name in classes]].to_numpy(dtype=float)
    found = {"most-probable": np.array(classes)[probabilities.argmax(axis=1)]}
    if "predicted_balanced" in predictions:
        found["balanced"] = predictions["predicted_balanced"].to_numpy()
    return found
