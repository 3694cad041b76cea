"""What a fitted predictor says of some rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from neurocause.cohort.columns import NOTES, SCAN_COLUMNS
from neurocause.features.dataset import RECORD
from neurocause.models.calibration import at_prevalence

_FIRST_INPUTS = (*SCAN_COLUMNS, RECORD, NOTES)


@dataclass(frozen=True)
class Predictions:
    """probabilities  (rows, classes), which hold at the `class_prior`; NaN for a row that was not predicted
    sets           (rows, classes): the classes that cannot be ruled out
    class_prior    (classes,): their shares in training
    inputs         (rows, inputs): which the predictor had to go on
    """

    probabilities: np.ndarray
    sets: np.ndarray
    class_prior: np.ndarray
    inputs: pd.DataFrame

    @property
    def made(self) -> np.ndarray:
        """(rows,): those that were predicted."""
        return ~np.isnan(self.probabilities[:, 0])

    @property
    def informed(self) -> np.ndarray:
        """(rows,): those with some input. The others get the class prior, if anything."""
        return self.inputs.to_numpy(dtype=bool).any(axis=1)

    @property
    def log_odds(self) -> np.ndarray:
        """(rows, classes): log(probability / class prior), or NaN for a row with no input."""
        log_odds = np.log(np.maximum(self.probabilities, 1e-12) / self.class_prior)
        return np.where(self.informed[:, None], log_odds, np.nan)

    @property
    def input_names(self) -> list[str]:
        """Each row's inputs, such as `t1w+record`."""
        return input_names(self.inputs)

    def __getitem__(self, rows: np.ndarray) -> "Predictions":
        inputs = self.inputs.iloc[rows].reset_index(drop=True)
        return Predictions(self.probabilities[rows], self.sets[rows], self.class_prior, inputs)

    def among(self, rows: np.ndarray) -> "Predictions":
        """These as the masked `rows` of more, of which the others are not predicted."""

        def widened(values: np.ndarray, blank: float | bool) -> np.ndarray:
            whole = np.full((len(rows), values.shape[1]), blank)
            whole[rows] = values
            return whole

        inputs = pd.DataFrame(widened(self.inputs.to_numpy(), False), columns=self.inputs.columns)
        return Predictions(widened(self.probabilities, np.nan), widened(self.sets, False), self.class_prior, inputs)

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
