"""A user's estimator of a number, or of the hazard of an event, as scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from neurocause.tasks.survival import Survival


@dataclass(frozen=True)
class CauseModels:
    """A fitted estimator for each cause, or None for one with too few events, and the `moments` of its training scores.

    They follow scikit-survival: y holds each row's event and time, and `predict` ranks the rows.
    """

    fitted: list[Any]
    moments: list[tuple[float, float]]

    @classmethod
    def of(cls, fitted: list[Any], X: Any) -> "CauseModels":
        own = [_risks(each, X) for each in fitted]
        return cls(fitted, [(risks.mean(), risks.std() or 1.0) for risks in own])

    def predict(self, X: Any) -> np.ndarray:
        """(rows, causes), standardised: a forest's sum over the event times grows with the rows that it was given."""
        pairs = zip(self.fitted, self.moments, strict=True)
        return np.column_stack([(_risks(each, X) - mean) / spread for each, (mean, spread) in pairs])


def structured_outcome(task: Survival, cause: int) -> np.ndarray:
    """As scikit-survival takes it. The other cause counts as censoring."""
    return np.array([*zip(task.events == cause, task.times, strict=True)], [("event", bool), ("time", float)])


def _risks(fitted: Any, X: Any) -> np.ndarray:
    if fitted is None:
        return np.zeros(len(X))
    last = fitted.steps[-1][1] if hasattr(fitted, "steps") else fitted
    # Some of scikit-survival's models predict a time, and say so here.
    return np.asarray(fitted.predict(X.copy()), float) * (1 if getattr(last, "_predict_risk_score", True) else -1)
