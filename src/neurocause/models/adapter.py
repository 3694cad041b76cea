"""A user's scikit-learn estimator as one of our classifiers."""

from dataclasses import dataclass
from typing import Any

from neurocause.models.base import Classifier, Folds


@dataclass(eq=False, repr=False)
class AdaptedClassifier(Classifier):
    """`estimator` is any scikit-learn classifier."""

    estimator: Any
    inner_folds: Folds = 5
    random_state: int = 0
