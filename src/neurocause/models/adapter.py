"""A user's scikit-learn estimator as one of our classifiers."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning

from neurocause.errors import InputError, some
from neurocause.files import json_hash
from neurocause.models.base import Classifier, Folds
from neurocause.models.fields import MIN_PARTICIPANTS, Fields, without_telling_gaps
from neurocause.models.own.amounts import CauseModels, structured_outcome
from neurocause.models.own.entries import require_fitting_kind
from neurocause.models.own.features import ArrayFeatures, TableFeatures
from neurocause.models.own.fitting import amount_scores, class_scores, fitted_copy, one_row_each, takes_repeated_rows
from neurocause.models.own.parts import described
from neurocause.models.own.saving import SavedEstimators, why_not_saved
from neurocause.models.targets import Targets
from neurocause.tasks.regression import Regression
from neurocause.tasks.survival import Survival
from neurocause.tasks.task import Task

OWN = "own estimator"  # its name where a model of the catalogue would stand
_SAMPLES = 5
# A fitted copy of the estimator, and the categories that it saw in each column of text, the commonest first.
_Member = tuple[Any, dict[str, list[str]]]


@dataclass(eq=False, repr=False)
class AdaptedClassifier(Classifier):
    """Any scikit-learn classifier, with participant weights, adjustment, calibration and prediction sets.

    It takes a (rows, fields) data frame, or (rows, ...) arrays. With confounders, copies of the estimator are fitted
    to matched samples and their scores are averaged: a flexible model would memorise a few heavily weighted rows.
    For a number it takes a regressor, and for the time to an event a model with scikit-survival's interface.

    Parameters
    ----------
    estimator : classifier
        It has `fit`, and `predict_proba`, `decision_function` or `predict`. Only copies of it are fitted.
    columns : names
        The fields that it may name, in order. One that is left out of a fit is given as a constant.
    inner_folds : int
        The folds that calibrate it.
    random_state : int
        Seeds the samples, and every part of the estimator that has no seed.
    """

    estimator: Any
    columns: tuple[str, ...] = ()
    inner_folds: Folds = 5
    random_state: int = 0
    learned: ClassVar[tuple[str, ...]] = ("fields_", "features_", "members_", "remarks_", "unit_")
    warning_check: ClassVar[str] = "own_estimator"

    @property
    def key(self) -> str:
        """Parameters do not show all that an estimator does, so only the very same object shares a fit."""
        return json_hash([id(self.estimator), self.columns, self.inner_folds, self.random_state])

    @property
    def code(self) -> list[object]:
        """With code from outside neurocause among it, nothing is cached. So `key` never outlives its process."""
        return [self, self.estimator, BaseEstimator]

    @property
    def warning(self) -> str:
        return " ".join(self.remarks_)

    @property
    def cannot_be_saved(self) -> str:
        return why_not_saved(self.estimator)

    def description(self) -> dict[str, Any]:
        settings = {"inner_folds": self.inner_folds, "random_state": self.random_state}
        return {"estimator": described(self.estimator), **settings}

    def require_task(self, task: Task, name: str) -> None:
        """Refuse a `task` for which the estimator is of the wrong kind. `name` is what the message calls it."""
        require_fitting_kind(self.estimator, task, name)

    def stored_as(self) -> dict[str, Any]:
        """What a `Codec` writes in place of the estimators."""
        if reason := self.cannot_be_saved:
            raise InputError(f"The model cannot be saved: {reason}.")
        saved = SavedEstimators.of([fitted for fitted, _ in self.members_])
        return {"estimator": saved, "members_": [categories for _, categories in self.members_]}

    def restore(self) -> None:
        """Undo `stored_as`. The first fitted copy stands for the estimator."""
        fitted, categories = self.estimator.opened(), list[Any](self.members_)
        self.members_: list[_Member] = list(zip(fitted, categories, strict=True))
        self.estimator = fitted[0] if fitted else None

    def _fit(self, X: Any, targets: Targets) -> Iterator[np.ndarray]:
        self.require_task(targets.task, "The estimator")
        self.unit_ = targets.task.unit if isinstance(targets.task, Regression) else 1.0
        self.fields_, self.features_, self.members_, self.remarks_ = None, None, [], list[str]()
        if isinstance(X, pd.DataFrame):
            X = X.rename(columns=str)
            self.fields_ = Fields.fit(X, targets)
            if not self.fields_.names:
                yield self._scores(X)
                return
            offered = list(dict.fromkeys([*self.columns, *X.columns]))
            forms: list[Any] = TableFeatures.candidates(self.estimator, self.fields_, X, targets.weights, offered)
            training = without_telling_gaps(X[self.fields_.names], targets, self.random_state)
        else:
            forms, training = [ArrayFeatures.fit(self.estimator, X, targets.weights)], X
        features = self._fit_first_form(forms, training, targets)
        # Held-out rows keep all their values, as new people do.
        whole = features if training is X else self.features_(X)  # type: ignore[misc]
        held_out = []
        for fit, held in targets.splits:
            held_out.append(self._mean_scores(self._members(features, fit, targets), _rows(whole, held)))
        has_scores = any(hasattr(self.members_[0][0], method) for method in ("predict_proba", "decision_function"))
        if targets.has_classes and not has_scores:
            self._remark("It gives only a class, so its probabilities take few values and its AUC may be too low.")
        yield targets.by_row(held_out)[:, None]

    def _scores(self, X: Any, batched: bool = False) -> np.ndarray:
        """With no usable field, everyone gets the class prior."""
        if self.features_ is None:
            return np.zeros((len(X), 1, len(self.classes_)))
        features = self.features_(X.rename(columns=str) if isinstance(X, pd.DataFrame) else X)
        return self._mean_scores(self.members_, features)[:, None]

    def _fit_first_form(self, forms: list[Any], X: Any, targets: Targets) -> Any:
        """Fit to the first form of X that the estimator accepts, and return that. Only a trial shows which it is."""
        errors = []
        for form in forms:
            features = form(X)
            try:
                self.features_, self.members_ = form, self._members(features, targets.fit_rows, targets)
                return features
            except InputError as error:
                errors.append(error)
        raise errors[0]

    def _members(self, features: Any, rows: np.ndarray, targets: Targets) -> list[_Member]:
        members = []
        for number, (sample, weights) in enumerate(self._samples(rows, targets)):
            own = _rows(features, sample)
            with self._reporting(own):
                fitted = self._fitted(own, sample, weights, targets, self.random_state + number)
            texts = [name for name in own if own[name].dtype == object] if isinstance(own, pd.DataFrame) else []
            members.append((fitted, {name: own[name].value_counts().index.tolist() for name in texts}))
        return members

    def _fitted(self, features: Any, rows: np.ndarray, weights: np.ndarray, targets: Targets, seed: int) -> Any:
        """The `features` and `weights` are those of the positions `rows`."""
        task, labels, is_adjusted = targets.task, targets.labels[rows], targets.adjustment.covariates.shape[1] > 1

        def fitted_to(y: np.ndarray) -> Any:
            return fitted_copy(self.estimator, features.copy(), y, labels, weights, targets.kept_together[rows], seed)

        if isinstance(task, Regression):
            left = task.values.mean() + task.unit * targets.responses(rows)[0][:, 0] if is_adjusted else task.values
            return fitted_to(left[rows])
        if not isinstance(task, Survival):
            return fitted_to(labels)
        if is_adjusted:
            self._remark("It cannot be adjusted for the confounders. Only its calibration allows for them.")
        outcomes = [structured_outcome(task[rows], cause + 1) for cause in range(task.causes)]
        return CauseModels.of([fitted_to(y) if y["event"].sum() > 1 else None for y in outcomes], features)

    def _samples(self, rows: np.ndarray, targets: Targets) -> list[tuple[np.ndarray, np.ndarray]]:
        """The rows and weights of each copy. One copy is enough if it can take all the rows."""
        has_repeats = len(set(targets.groups[rows])) < len(rows)
        needs_single_rows = has_repeats and not takes_repeated_rows(self.estimator, len(rows))
        if needs_single_rows:
            self._remark(
                "It cannot weigh a participant's rows as one, or keep them together in its own splits, so its copies "
                "were each fitted to one visit of every participant."
            )
        generator, samples = np.random.default_rng(self.random_state), {}
        for _ in range(_SAMPLES):
            sample, weights = rows, targets.weights
            if needs_single_rows:
                sample, weights = rows[one_row_each(targets.groups[rows], generator)], np.ones(len(weights))
                sample = _with_every_class(sample, rows, targets.labels)
            sample = sample[targets.adjustment[sample].matched(targets.labels[sample], weights[sample], generator)]
            samples[sample.tobytes()] = sample, (weights[sample] if has_repeats else np.ones(len(sample)))
            if (
                targets.adjustment.penalty
                and np.bincount(targets.labels[sample], weights[sample]).min() < MIN_PARTICIPANTS
            ):
                self._remark(
                    "It could hardly be adjusted: matching for the confounders left fewer than "
                    f"{MIN_PARTICIPANTS} participants of a class to fit it to."
                )
        return list(samples.values())

    def _mean_scores(self, members: list[_Member], features: Any) -> np.ndarray:
        scores = []
        for fitted, categories in members:
            own = features.copy()  # an estimator may work in place
            for name, seen in categories.items():
                own[name] = own[name].where(own[name].isin(seen), seen[0])
            with self._reporting(own):
                if self.has_classes:
                    scores.append(class_scores(fitted, own, len(self.classes_)))
                else:
                    scores.append(amount_scores(fitted, own) / self.unit_)
        return np.mean(scores, axis=0)

    @contextmanager
    def _reporting(self, features: Any) -> Iterator[None]:
        """The estimator's errors become ours, and its failure to converge is said once, not for every copy."""
        try:
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", ConvergenceWarning)
                yield
        except Exception as error:  # a user's code may raise anything
            columns = f" with the columns {some(features.columns, 12)}" if isinstance(features, pd.DataFrame) else ""
            classes = f" and classes numbered 0 to {len(self.classes_) - 1}" if self.has_classes else ""
            raise InputError(
                f"{type(self.estimator).__name__} failed on {len(features)} rows{columns}{classes}. "
                f"{type(error).__name__}: {error}"
            ) from error
        for each in caught:
            if issubclass(each.category, ConvergenceWarning):
                self._remark("It did not always converge. Scale its inputs, or allow it more iterations.")
            else:
                warnings.warn(each.message, stacklevel=1)

    def _remark(self, text: str) -> None:
        if text not in self.remarks_:
            self.remarks_.append(text)


def _rows(features: Any, rows: np.ndarray) -> Any:
    return features.iloc[rows].reset_index(drop=True) if isinstance(features, pd.DataFrame) else features[rows]


def _with_every_class(sample: np.ndarray, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A class that only converters have can be missed by a draw of one visit each. It then gets one of its `rows`."""
    missed = np.setdiff1d(labels[rows], labels[sample])
    return np.sort([*sample, *(rows[labels[rows] == label][0] for label in missed)])
