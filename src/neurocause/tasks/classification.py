"""Classes, such as diagnoses. A class's score is its log odds."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from neurocause.tasks.task import Loss, Task


@dataclass(frozen=True)
class Classification(Task):
    """`labels` are each row's position among the `classes`."""

    labels: np.ndarray
    classes: list[Any] = field()
    title = "a class"

    @classmethod
    def of(cls, labels: np.ndarray) -> Self:
        """From (rows,) `labels` alone, for classes that are known by their numbers."""
        return cls(labels, list(range(labels.max() + 1)))

    @property
    def width(self) -> int:
        return len(self.classes)

    @property
    def columns(self) -> dict[str, np.ndarray]:
        return {"diagnosis": np.array(self.classes)[self.labels]}

    @property
    def numbers(self) -> list[np.ndarray]:
        return [self.labels]

    @property
    def strata(self) -> np.ndarray:
        return self.labels

    @property
    def strata_names(self) -> list[Any]:
        return self.classes

    @property
    def codes(self) -> np.ndarray:
        return np.eye(self.width)[self.labels]

    def loss(self, weights: np.ndarray) -> Loss:
        truth = np.asfortranarray(weights[:, None] * self.codes)  # in the layout of log_softmax

        def cross_entropy(scores: np.ndarray) -> tuple[float, np.ndarray]:
            logs = log_softmax(scores)
            return -(logs * truth).sum(), weights[:, None] * np.exp(logs) - truth

        return cross_entropy

    def hinge(self, weights: np.ndarray) -> Loss:
        """Of each class against the rest, where both sides get half of the `weights`."""
        inside = self.codes > 0
        shares = weights @ inside / weights.sum()
        signs, factors = 2.0 * inside - 1, weights[:, None] / (2 * np.where(inside, shares, 1 - shares))

        def squared_hinge(scores: np.ndarray) -> tuple[float, np.ndarray]:
            shortfalls = np.maximum(1 - signs * scores, 0)
            return (factors * shortfalls**2).sum() / 2, -factors * shortfalls * signs

        return squared_hinge

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(self.labels[rows], self.classes)

    def __len__(self) -> int:
        return len(self.labels)


def log_softmax(scores: np.ndarray) -> np.ndarray:
    """By row. SciPy's takes several times as long on the small arrays of an optimiser's every step."""
    shifted = np.array(scores.T, order="C")  # numpy is slow along a short last axis
    shifted -= shifted.max(axis=0)
    return (shifted - np.log(np.exp(shifted).sum(axis=0))).T
