"""What every classifier shares."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import Field
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d

from neurocause.cohort.labels import are_stages, order_classes
from neurocause.errors import InputError, some
from neurocause.features.dataset import Dataset
from neurocause.files import json_hash
from neurocause.gpus import without_gpu_number
from neurocause.lazy_array import LazyArray
from neurocause.models.calibration import Calibrations, has_part
from neurocause.models.fields import Fields, text_columns
from neurocause.models.predictions import Estimates, Predictions
from neurocause.models.targets import Targets
from neurocause.participants import Split
from neurocause.tasks.classification import Classification
from neurocause.tasks.task import Task

Folds = Annotated[int, Field(ge=2)]


class Attribution(NamedTuple):
    """Means over rows, each shaped like one row of a standardised input.

    `slope` is the gradient of a contrast of log odds. `share` is the gradient times the input: what each value's
    departure from the training mean adds.
    """

    slope: np.ndarray
    share: np.ndarray


class Classifier(ClassifierMixin, BaseEstimator):
    """Learned values are arrays and plain data, so that a model can be stored without code.

    `fit` takes classes. Within a `Predictor`, one that `takes_any_task` also fits a number or a time to an event. Its
    "log odds" are then that task's scores, `classes_` numbers those, and it has no `class_prior_`.
    """

    inner_folds: int
    random_state: int
    # What `fit` learns beyond `fit_targets`: each class's place among the stages, and the columns of X.
    places_: np.ndarray | None = None
    layout_: tuple[list[Any], tuple[int, ...]] | None = None
    # What only some kinds learn: how to read clinical fields, and each network's losses by epoch.
    fields_: Any = None
    history_: Sequence[dict[str, list[float]]] = ()

    # The attributes that a saved model keeps, beside its settings. A subclass lists those that it adds.
    learned: ClassVar[tuple[str, ...]] = ("classes_", "class_prior_", "places_", "layout_", "calibrations_")
    always_ordinal: ClassVar[bool] = False
    takes_any_task: ClassVar[bool] = True
    takes_any_input: ClassVar[bool] = False  # whether one of its inputs is enough for a row
    is_slow: ClassVar[bool] = False  # a neural network, whose fits are started first
    has_signed_slopes: ClassVar[bool] = True  # whether `attribute` tells in which direction a value counts
    takes_arrays: ClassVar[bool] = False  # whether X is (rows, ...) numbers, which scikit-learn can check
    warning_check: ClassVar[str] = "fit"  # the name under which the audit lists its `warning`

    @property
    def key(self) -> str:
        """Equal for classifiers that fit the same thing."""
        files = [file for path in self.files for file in [path, *sorted(path.glob("*"))] if file.is_file()]
        versions = [(file, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        return json_hash([type(self).__module__, type(self).__qualname__, self.description(), versions])

    @property
    def code(self) -> list[object]:
        """The objects whose code decides its results."""
        return [self]

    @property
    def files(self) -> list[Path]:
        """The files and folders that its settings name."""
        return []

    @property
    def cannot_be_saved(self) -> str:
        """Why it must not be written to a model's folder, if so."""
        return ""

    @property
    def field_readers(self) -> list[Fields]:
        """How it reads each of its tables, once it is fitted."""
        return [] if self.fields_ is None else [self.fields_]

    @property
    def n_features_in_(self) -> int:
        """How many values a row had in `fit`."""
        if self.layout_ is None:
            raise AttributeError("n_features_in_ is set by fit.")
        return math.prod(self.layout_[1])

    @property
    def used_fields(self) -> list[str]:
        """The columns of a table that it reads, once it is fitted."""
        return [name for reader in self.field_readers for name in reader.names]

    @property
    def warning(self) -> str:
        """What its user should know about how it was fitted, if anything."""
        return ""

    @property
    def has_classes(self) -> bool:
        """Whether it was fitted to classes."""
        return self.class_prior_ is not None

    @property
    def unit(self) -> float:
        """What a score of one is worth once it is fitted: an amount of a numeric outcome, or else one log odds."""
        return getattr(self.calibrations_.overall, "unit", 1.0)

    def require_task(self, task: Task, name: str) -> None:
        """Refuse a `task` that it cannot take. `name` is what the message calls it."""
        if not isinstance(task, Classification) and not self.takes_any_task:
            raise InputError(f"{name} can only tell classes apart, so it cannot predict {task.title}. Leave it out.")

    def description(self) -> dict[str, Any]:
        """Its settings, as JSON."""
        return without_gpu_number(self.get_params())

    def arrange(self, inputs: Dataset) -> Any:
        """Its X, from a predictor's transformed `inputs`: tables side by side, or any one other input as numbers."""
        parts = [each.flat() for each in inputs.inputs.values()]
        if all(isinstance(part, pd.DataFrame) for part in parts):
            return self._checked(pd.concat([part.reset_index(drop=True) for part in parts], axis=1), min_rows=0)
        if len(parts) > 1:
            raise InputError(f"{type(self).__name__} takes tables or one other input, not {some(inputs.inputs)}.")
        return parts[0]

    def knows_a_field(self, fields: pd.DataFrame) -> np.ndarray:
        """(rows,): whether each row of `fields` has a value that it can use."""
        if not self.field_readers:
            return fields.notna().any(axis=1).to_numpy()
        return np.any([reader.knows_any(fields) for reader in self.field_readers], axis=0)

    @property
    def is_ordinal(self) -> bool:
        """Whether it takes the classes for stages in order."""
        return self.always_ordinal or getattr(self, "ordinal", False)

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        splits: Sequence[Split] | None = None,
        confounders: pd.DataFrame | None = None,
    ) -> Self:
        """Fit, calibrate, and find the thresholds of the prediction sets.

        Parameters
        ----------
        X : (rows, ...) of the kind that the class names
        y : (rows,) classes
        groups : (rows,) participants, who count once and are never on both sides of a split
        splits : (fit, validation) positions for tuning and early stopping; by default, `inner_folds` stratified folds
        confounders : (rows, columns) numbers or categories to adjust for
        """
        X = self._checked(X)
        classes, labels = np.unique(_checked_classes(y), return_inverse=True)
        places = _stages(y, classes) if self.is_ordinal and len(classes) > 2 else np.arange(len(classes))
        if len(labels) != len(X):
            raise InputError(f"X has {len(X)} rows, but y has {len(labels)}.")
        targets = Targets.of(places[labels], groups, splits, confounders, self.inner_folds, self.random_state)
        self.fit_targets(X, targets)
        # Only now, as the fit itself predicts from parts of its input.
        self.classes_, self.places_, self.layout_ = classes, places, _layout(X)
        return self

    def fit_targets(self, X: Any, targets: Targets) -> np.ndarray:
        """Fit to `X`, with the labels, weights, inner splits and adjustment that `targets` hold.

        Returns the (rows, classes) log odds from when each row was held out (NaN if it never was).
        """
        self.places_ = self.layout_ = None
        self.class_prior_: Any = targets.class_prior if targets.has_classes else None
        self.classes_ = np.arange(targets.task.width)
        scores, *views = self._fit(X, targets)
        self.calibrations_ = Calibrations.fit(scores, views, targets)
        return np.where(has_part(scores).any(axis=1)[:, None], self._log_odds(scores), np.nan)

    def predict_proba(self, X: Any) -> np.ndarray:
        """(rows, classes) for `X`, in the order of `classes_`. A row's probabilities do not depend on other rows."""
        return self.predict_sets(X)[0]

    def predict(self, X: Any) -> np.ndarray:
        """(rows,): the most probable class of each row of `X`."""
        most_probable = self.predict_proba(X).argmax(axis=1)
        return self.classes_[most_probable]

    def predict_sets(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Two (rows, classes) arrays for `X`: the probabilities, and the sets that keep 90% of each class."""
        check_is_fitted(self)
        X = self._checked(X, min_rows=0)
        if not len(X):
            return np.zeros((0, len(self.classes_))), np.zeros((0, len(self.classes_)), dtype=bool)
        return self._with_sets(self._scores(self._as_fitted(X)))

    def _with_sets(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        probabilities = self.calibrations_(scores)
        sets = probabilities >= [own.thresholds for own in self.calibrations_.of_rows(scores)]
        return self._by_class(probabilities), self._by_class(sets)

    def predictions(self, X: Any, inputs: pd.DataFrame, batched: bool = False) -> Predictions | Estimates:
        """What it says of the rows of `X`, whatever its task. `inputs` are the (rows, inputs) that it had to go on.

        A network is much quicker if they are `batched`, but then a row's last digits may depend on the others.
        """
        calibrations, X = self.calibrations_, self._checked(X, min_rows=0)
        if self.has_classes:
            found = (
                self._with_sets(self._scores(self._as_fitted(X), True)) if batched and len(X) else self.predict_sets(X)
            )
            return Predictions(*found, self.class_prior_, inputs)
        scores = self._scores(X, batched) if len(X) else np.zeros((0, *calibrations.overall.weighed.slopes.shape))
        steps = getattr(calibrations.overall, "steps", None)
        return Estimates(calibrations.weighed(scores), calibrations(scores), steps, inputs)

    def log_odds(self, X: Any) -> np.ndarray:
        """(rows, classes) log(probability / class prior) for `X`. Quick, but rounding may depend on the batch."""
        X = self._as_fitted(self._checked(X, min_rows=0))
        return self._by_class(self._log_odds(self._scores(X, batched=True)))

    def attribute(self, X: Any, contrast: np.ndarray) -> dict[str, Attribution]:
        """What moves the log odds of the rows of `X`, weighted by a (classes,) `contrast`.

        The keys are `features`, or `volumes`, `grey` and `edges`. There may be none.
        """
        return {}

    def field_shifts(self, X: Any) -> dict[str, np.ndarray] | None:
        """(rows, classes) by field of `X`: the log odds less those without it, if it has a quick way to find them."""
        return None

    def embed(self, X: Any) -> np.ndarray | None:
        """(rows, width) learnt features of `X`, if it is a neural network."""
        return None

    def kept_regions(self, X: Any) -> np.ndarray | None:
        """(levels, regions): how often each pooling keeps a region in the networks `X`, if it pools regions."""
        return None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.three_d_array = self.takes_arrays
        return tags

    def _checked(self, X: Any, min_rows: int = 1) -> Any:
        """Not `validate_data`, which knows only two axes and refuses named columns in another order."""
        if not self.takes_arrays or isinstance(X, LazyArray):
            return X
        if isinstance(X, pd.DataFrame) and (texts := text_columns(X)):
            raise InputError(
                f"{type(self).__name__} takes numbers, and there is something else in the columns {some(texts)}. "
                "Code them as numbers, or use neurocause.models.Clinical, which reads categories too."
            )
        floats = [np.float64, np.float32, np.float16]
        try:
            values = check_array(
                X, dtype=floats, ensure_all_finite="allow-nan", allow_nd=True, ensure_min_samples=min_rows
            )
        except ValueError as error:
            raise InputError(f"{type(self).__name__} takes (rows, ...) numbers. {error}") from None
        return pd.DataFrame(values, columns=X.columns) if isinstance(X, pd.DataFrame) else values

    def _by_class(self, values: np.ndarray) -> np.ndarray:
        """From the order of the stages to that of `classes_`, which scikit-learn expects to be sorted."""
        return values if self.places_ is None else values[:, self.places_]

    def _as_fitted(self, X: Any) -> Any:
        """Columns are matched by name where both fits and X have names, and otherwise by number."""
        if self.layout_ is None:
            return X
        (names, shape), (own_names, own_shape) = self.layout_, _layout(X)
        if names and own_names:
            given = set(own_names)
            if lacking := [name for name in names if name not in given]:
                raise InputError(f"X lacks the columns {some(lacking)}. Add them, with NaN if they were not recorded.")
            return X[names] if isinstance(X, pd.DataFrame) else X
        if own_shape != shape and len(own_shape) == len(shape) == 1:
            raise InputError(
                f"X has {own_shape[0]} features, but {type(self).__name__} is expecting {shape[0]} features as input. "
                f"The model was fitted to rows of shape {shape}."
            )
        if own_shape != shape:
            raise InputError(f"The rows of X have shape {own_shape}, but the model was fitted to {shape}.")
        return X

    def _log_odds(self, scores: np.ndarray) -> np.ndarray:
        if not self.has_classes:
            return self.calibrations_.weighed(scores)
        return np.log(np.maximum(self.calibrations_(scores), 1e-12) / self.class_prior_)

    def _fit(self, X: Any, targets: Targets) -> Iterator[np.ndarray]:
        """Fit. Yield the rows' held-out scores, then any views of them with inputs hidden; see calibration.py."""
        raise NotImplementedError

    def _scores(self, X: Any, batched: bool = False) -> np.ndarray:
        """(rows, parts, classes)."""
        raise NotImplementedError


def _checked_classes(y: Any) -> np.ndarray:
    if y is None:
        raise InputError("A classifier requires y to be passed, but the target y is None.")
    values = column_or_1d(np.asarray(y), warn=True)
    if pd.isna(values).any():
        raise InputError("y has missing labels (NaN). Leave those rows out.")
    if (kind := type_of_target(values, input_name="y")) not in ("binary", "multiclass"):
        raise InputError(f"Unknown label type: {kind}. y must hold classes.")
    return values


def _layout(X: Any) -> tuple[list[Any], tuple[int, ...]]:
    """The names of the columns, if they have any, and the shape of a row."""
    table = getattr(X, "record", X)
    shape = X.shape if hasattr(X, "shape") else np.shape(X)
    return list(table.columns) if isinstance(table, pd.DataFrame) else [], tuple(shape[1:])


def _stages(y: Any, classes: np.ndarray) -> np.ndarray:
    """Each of the sorted classes' place in the order of severity."""
    if getattr(getattr(y, "dtype", None), "ordered", False):
        order = [name for name in y.dtype.categories if name in classes]
    elif not isinstance(classes[0], str):
        order = list(classes)
    elif are_stages(list(classes), {}):
        order = order_classes(classes, {})
    else:
        raise InputError(
            f"An ordinal model needs the order of {some(classes)}. Give y as numbers, or as an ordered Categorical."
        )
    return np.array([order.index(name) for name in classes])
