"""What a fitted pipeline says of some rows, and how an ensemble joins its members' verdicts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from neurocause.cohort.columns import NOTES, SCAN_COLUMNS
from neurocause.models.calibration import at_prevalence
from neurocause.models.ensemble import Ensemble

_INPUTS = (*SCAN_COLUMNS, "record", NOTES)


@dataclass(frozen=True)
class Verdicts:
    """(rows, classes) `probabilities`, which hold at the training `shares`, and `sets`; and each row's `inputs`."""

    probabilities: np.ndarray
    sets: np.ndarray
    shares: np.ndarray
    inputs: list[str]

    @property
    def log_odds(self) -> np.ndarray:
        """NaN for a row with no input."""
        informed = np.array([bool(names) for names in self.inputs], dtype=bool)
        return np.where(informed[:, None], np.log(np.maximum(self.probabilities, 1e-12) / self.shares), np.nan)

    @classmethod
    def joined(cls, ensemble: Ensemble, members: Sequence[tuple[np.ndarray, "Verdicts"]]) -> "Verdicts":
        """Each member comes with the mask of the rows that it judged."""
        odds = side_by_side([(rows, verdicts.log_odds) for rows, verdicts in members])
        inputs = joined_inputs([(rows, verdicts.inputs) for rows, verdicts in members])
        return cls(*ensemble.predict_sets(odds), ensemble.shares_, inputs)

    def table(self, classes: Sequence[str], decision: str, prevalence: np.ndarray | None = None) -> pd.DataFrame:
        """The balanced decision takes the class whose probability most exceeds its share of the training cohort,
        so that a rare class counts as much as a common one."""
        shown = self.probabilities if prevalence is None else at_prevalence(self.probabilities, self.shares, prevalence)
        balanced = (self.probabilities / self.shares).argmax(axis=1)
        predicted = balanced if decision == "balanced" else shown.argmax(axis=1)
        names, unit = np.array(classes), np.eye(len(classes), dtype=bool)
        plausible = self.sets | unit[predicted] | unit[balanced]
        return pd.DataFrame(
            {
                "predicted": names[predicted],
                **{f"p_{name}": column for name, column in zip(classes, shown.T, strict=True)},
                "prediction_set": ["|".join(names[row]) for row in plausible],
                "inputs": self.inputs,
                "predicted_balanced": names[balanced],
            }
        )


def decisions(predictions: pd.DataFrame, classes: Sequence[str]) -> dict[str, np.ndarray]:
    """Each row's class under each rule, from a table of verdicts."""
    probabilities = predictions[[f"p_{name}" for name in classes]].to_numpy(dtype=float)
    found = {"most-probable": np.array(classes)[probabilities.argmax(axis=1)]}
    return found | (
        {"balanced": predictions["predicted_balanced"].to_numpy()} if "predicted_balanced" in predictions else {}
    )


def side_by_side(members: Sequence[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """(rows, members, classes) from each member's mask of rows and its log odds for them; NaN elsewhere."""
    odds = np.full((len(members[0][0]), len(members), members[0][1].shape[1]), np.nan)
    for member, (rows, own) in enumerate(members):
        odds[rows, member] = own
    return odds


def joined_inputs(members: Sequence[tuple[np.ndarray, list[str]]]) -> list[str]:
    """For each row, the inputs that any member used, from each member's mask of rows and its inputs for them."""
    used: list[set[str]] = [set() for _ in members[0][0]]
    for rows, inputs in members:
        for row, names in zip(np.flatnonzero(rows), inputs, strict=True):
            used[row].update(names.split("+"))
    return ["+".join(name for name in _INPUTS if name in names) for names in used]
