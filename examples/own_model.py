"""A new model: one class, and one line in the registry. The cohort is simulated."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

import neurocause as nc
from neurocause.models.base import Classifier, Folds
from neurocause.models.references import OnFields
from neurocause.models.targets import Targets
from neurocause.statistics.scaling import Scaling
from neurocause.study.catalogue import MODELS, ModelKind


@dataclass(eq=False, repr=False)
class NearestMean(Classifier):
    """Scores each class by how near its mean lies. Calibration and prediction sets come with `Classifier`."""

    inner_folds: Folds = 5
    random_state: int = 0
    learned: ClassVar[tuple[str, ...]] = ("scaling_", "means_")  # what a saved model keeps

    def _fit(self, X: np.ndarray, targets: Targets) -> Iterator[np.ndarray]:
        """Fit, and yield each row's (parts, classes) scores from when it was held out."""
        X = np.asarray(X).reshape(len(X), -1)
        self.scaling_ = Scaling.fit(X, targets.weights)
        held_out = []
        for fit, held in targets.splits:
            self._fit_means(X, targets, fit)
            held_out.append(self._nearness(X[held]))
        self._fit_means(X, targets, targets.fit_rows)
        yield targets.by_row(held_out)

    def _fit_means(self, X: np.ndarray, targets: Targets, rows: np.ndarray) -> None:
        # Under these weights a participant counts once, and no confounder goes with the label.
        members = np.eye(len(self.classes_))[targets.labels[rows]] * targets.balanced_weights[rows, None]
        self.means_ = members.T @ self.scaling_(X[rows]) / members.sum(axis=0)[:, None]

    def _scores(self, X: np.ndarray, batched: bool = False) -> np.ndarray:
        return self._nearness(np.asarray(X).reshape(len(X), -1))

    def _nearness(self, X: np.ndarray) -> np.ndarray:
        return -((self.scaling_(X)[:, None] - self.means_) ** 2).mean(axis=2)[:, None]


@dataclass(eq=False, repr=False)
class FieldNearestMean(OnFields, NearestMean):
    """The same on a table's numbers and categories."""


MODELS["nearest"] = ModelKind(NearestMean, on_fields=FieldNearestMean)

random, ill = np.random.default_rng(0), np.arange(120) % 2
people = pd.DataFrame({"participant_id": [f"p{n:03}" for n in range(120)], "diagnosis": np.where(ill, "AD", "CN")})
people["age"], people["mmse"] = random.integers(60, 90, 120), random.binomial(30, 0.9 - 0.08 * ill)
people.to_csv("people.tsv", sep="\t", index=False)

settings = nc.Settings(jobs=1)
result = nc.evaluate("people.tsv", models="clinical+nearest,clinical", settings=settings)
print(f"AUC: {result.metric('auc')['value']:.2f}")
nc.train("people.tsv", "nearest-model", model="clinical+nearest", settings=settings)
print(nc.load_model("nearest-model").predict("people.tsv", settings).table.head())
