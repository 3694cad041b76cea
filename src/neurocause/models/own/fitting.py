"""Fitting one copy of a user's estimator, so that a participant counts once and the result can be repeated."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from neurocause.models.own.parts import parameters, parts, tags
from neurocause.participants import inner_splits

_DEFAULT_FOLDS, _MAX_FOLDS = 5, 10
_ROWS_FOR_EARLY_STOPPING = 10_000  # above which early_stopping="auto" holds rows out
_FLOOR = 1e-3  # added to a probability, so that a zero has a logarithm and small ones keep their order


def takes_repeated_rows(estimator: Any, rows: int) -> bool:
    """Whether it can weigh a participant's several rows as one, and be made to keep them together in its splits."""
    splitting = [part for part in parts(estimator) if _splits_rows(part, rows)]
    reached = list(_given_all_rows(estimator))
    can_split = all(any(part is each for each in reached) and "cv" in parameters(part) for part in splitting)
    kinds = ("classifier", "regressor")
    predicting = [part for part in parts(estimator) if (own := tags(part)) and own.estimator_type in kinds]
    return can_split and all(_weight_argument(part) for part in [estimator, *predicting])


def fitted_copy(
    estimator: Any, X: Any, y: np.ndarray, labels: np.ndarray, weights: np.ndarray, groups: np.ndarray, seed: int
) -> Any:
    """A copy fitted to (rows, features) and (rows,) y. Its own splits spread the `labels`, and keep `groups` whole."""
    copy = clone(estimator, safe=False)
    for part in parts(copy):
        own = parameters(part)
        if own.get("random_state", 0) is None:
            part.set_params(random_state=seed)
        if "decision_function_shape" in own:  # a score for each class, not for each pair
            part.set_params(decision_function_shape="ovr")
        if "cv" in own:
            part.set_params(cv=_fold_count(own["cv"]))
    folds = [(part, part.cv) for part in _given_all_rows(copy) if "cv" in parameters(part)]
    for part, count in folds:
        # No more folds than the rarest class has groups: a score such as the AUC needs every class in each.
        rarest = min(len(set(groups[labels == label])) for label in set(labels))
        part.set_params(cv=inner_splits(labels, groups, max(2, min(count, rarest)), seed))
    arguments = {} if np.all(weights == 1) else {_weight_argument(copy): weights}
    with _repeatable(seed):
        copy.fit(X, y, **arguments)
    for part, count in folds:
        part.set_params(cv=count)
    return _without_searches(copy)


def class_scores(fitted: Any, X: Any, classes: int) -> np.ndarray:
    """(rows, classes): log probabilities, or else decision values, or else one for the predicted class."""
    with _repeatable(0):
        if hasattr(fitted, "predict_proba"):
            scores = np.log(np.asarray(fitted.predict_proba(X), dtype=float) + _FLOOR)
        elif hasattr(fitted, "decision_function"):
            scores = np.asarray(fitted.decision_function(X), dtype=float).reshape(len(X), -1)
            if scores.shape[1] == 1:
                scores = np.hstack([-scores, scores]) / 2
        else:
            predicted = np.ravel(fitted.predict(X))
            if not np.isin(predicted, np.arange(classes)).all():
                raise ValueError("predict gave something other than the labels that it was fitted to")
            return np.eye(classes)[predicted.astype(int)]
    if scores.shape != (len(X), classes) or not np.isfinite(scores).all():
        raise ValueError(f"it did not give a finite score for each of the {classes} classes")
    return scores[:, np.argsort(getattr(fitted, "classes_", np.arange(classes)))]


def amount_scores(fitted: Any, X: Any) -> np.ndarray:
    """(rows, width): what it predicts."""
    with _repeatable(0):
        scores = np.asarray(fitted.predict(X), dtype=float).reshape(len(X), -1)
    if not np.isfinite(scores).all():
        raise ValueError("it did not predict a finite number for each row")
    return scores


def one_row_each(participants: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """The positions of one row of each of the (rows,) participants, drawn at random."""
    order = generator.permutation(len(participants))
    return np.sort(order[~pd.Series(participants[order]).duplicated().to_numpy()])


def _is_search(estimator: Any) -> bool:
    return bool({"param_grid", "param_distributions"} & set(parameters(estimator)))


def _without_searches(fitted: Any) -> Any:
    """A search predicts by its winner alone. The rest of it may hold functions, which could not be saved."""
    if _is_search(fitted) and hasattr(fitted, "best_estimator_"):
        return _without_searches(fitted.best_estimator_)
    if isinstance(fitted, Pipeline):
        fitted.steps = [(name, _without_searches(step)) for name, step in fitted.steps]
    return fitted


def _weight_argument(estimator: Any) -> str:
    """The name under which its `fit` takes the rows' weights, if it does."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        inner = _weight_argument(last)
        return f"{name}__{inner}" if inner else ""
    if _is_search(estimator):
        return _weight_argument(estimator.estimator)
    return "sample_weight" if hasattr(estimator, "fit") and has_fit_parameter(estimator, "sample_weight") else ""


def _given_all_rows(estimator: Any) -> Iterator[Any]:
    """The parts that are fitted to the very rows that the whole is, so that positions mean the same to them."""
    yield estimator
    if type(estimator) is Pipeline:  # a subclass, such as imbalanced-learn's, may resample
        for _, step in estimator.steps:
            yield from _given_all_rows(step)


def _splits_rows(part: Any, rows: int) -> bool:
    own = parameters(part)
    stops_early = own.get("early_stopping", own.get("n_iter_no_change"))
    if stops_early == "auto":
        stops_early = rows > _ROWS_FOR_EARLY_STOPPING
    return "cv" in own or bool(stops_early) or own.get("probability") is True


def _fold_count(cv: Any) -> int:
    if isinstance(cv, int | np.integer):
        return int(cv)
    return max(2, min(getattr(cv, "n_splits", _DEFAULT_FOLDS), _MAX_FOLDS))


@contextmanager
def _repeatable(seed: int) -> Iterator[None]:
    """An estimator with no `random_state` draws from the global generators. The caller gets them back as they were."""
    numpy_state, python_state = np.random.get_state(), random.getstate()  # noqa: NPY002
    np.random.seed(seed)  # noqa: NPY002
    random.seed(seed)
    try:
        with config_context(enable_metadata_routing=False):
            yield
    finally:
        np.random.set_state(numpy_state)  # noqa: NPY002
        random.setstate(python_state)
