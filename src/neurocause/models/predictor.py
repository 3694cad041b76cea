"""The thing that is cross-validated and saved: a classifier, with how it reads each of its inputs."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from neurocause.cohort.columns import NOTES
from neurocause.cohort.sampling import Sampling
from neurocause.errors import InputError
from neurocause.features.dataset import Dataset, Table
from neurocause.features.labels import Labels
from neurocause.features.networks import NetworkTransformer
from neurocause.features.tables import FieldTransformer
from neurocause.features.transformer import Transformer
from neurocause.files import json_hash
from neurocause.models.base import Classifier
from neurocause.models.targets import Checkpoint, Targets
from neurocause.settings import Settings
from neurocause.tasks.task import Task


class BasePredictor:
    """What a `Predictor` and a `StackedPredictor` share. The `parts` are what is fitted to the inputs."""

    name: str
    classes_: list[Any]

    @property
    def parts(self) -> Sequence["Predictor"]:
        raise NotImplementedError

    @property
    def class_prior(self) -> np.ndarray:
        """(classes,): their shares among the training participants."""
        return self.final.class_prior_

    @property
    def fields(self) -> list[str]:
        """The columns of tables that it is offered."""
        return _distinct(name for part in self.parts for each in part.inputs.values() for name in each.fields)

    @property
    def used_fields(self) -> list[str]:
        """Those that it reads once fitted. It passes over any that too few training rows had."""
        used = {name for part in self.parts for name in part.estimator.used_fields}
        return [name for name in self.fields if name in used]

    @property
    def scans(self) -> list[str]:
        """The inputs that are files, such as `t1w`."""
        return _distinct(name for part in self.parts for name, each in part.inputs.items() if each.is_scan)

    def usable(self, X: Dataset) -> np.ndarray:
        """(rows,): those of `X` that it can be trained and tested on."""
        raise NotImplementedError

    def fit(
        self,
        X: Dataset,
        y: ArrayLike | Task | Labels,
        groups: ArrayLike | None = None,
        confounders: pd.DataFrame | None = None,
        settings: Settings | None = None,
    ) -> Self:
        """Fit to the rows that it can take.

        Parameters
        ----------
        X : Dataset
        y : (rows,) classes, in the order of a Categorical or else sorted; or a `Regression` or `Survival`
        groups : (rows,) participants, who count once and are never on both sides of an inner split
        confounders : (rows, columns) numbers or categories to adjust for
        settings : where scans are cached, and how many are read at once
        """
        raise NotImplementedError

    def predictions(self, X: Dataset, settings: Settings | None = None) -> Any:
        """For every row of `X`: `Predictions` of classes, or `Estimates` of a number or a risk.

        `settings` say where scans are cached, and how many are read at once.
        """
        raise NotImplementedError

    def predict_proba(self, X: Dataset) -> np.ndarray:
        """(rows, classes) for `X`, in the order of `classes_`; NaN for a row that it cannot take."""
        if not self.classes_:
            raise InputError(f"{self.name} was not fitted to classes. Its `predictions` has numbers and risks.")
        return self.predictions(X).probabilities

    @property
    def final(self) -> Classifier:
        """The estimator that has the last word."""
        return self.parts[0].estimator

    def weights(self, used: Sequence[bool] | None = None) -> np.ndarray:
        """(parts,): the factor on each one's log odds, for a row that `used` these parts or, by default, all."""
        return np.ones(1)

    def with_parts(self, parts: Sequence["Predictor"]) -> "BasePredictor":
        """The same with other `parts`, such as its own once they are fitted."""
        return parts[0]


@dataclass(eq=False)
class Predictor(BasePredictor):
    """A classifier on one or more inputs of a `Dataset`.

    Parameters
    ----------
    estimator : Classifier
    inputs : mapping of an input's name to its `Transformer`
    name : str
        What tables and messages call it.
    adjusted : bool
        Whether confounders are adjusted for.
    classes_ : list
        Set by `fit`: the classes, in the order of the probabilities.
    """

    estimator: Classifier
    inputs: Mapping[str, Transformer]
    name: str = "predictor"
    adjusted: bool = True
    classes_: list[Any] = field(default_factory=list, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.estimator, Classifier):
            raise InputError(
                f"A Predictor takes a classifier of neurocause.models, not {type(self.estimator).__name__}. "
                "Wrap one of scikit-learn's as neurocause.models.AdaptedClassifier(estimator)."
            )
        if not isinstance(self.inputs, Mapping) or not all(isinstance(t, Transformer) for t in self.inputs.values()):
            raise InputError('A Predictor takes a transformer for each input, as in {"table": FieldTransformer()}.')

    @property
    def parts(self) -> Sequence["Predictor"]:
        return [self]

    @property
    def main_input(self) -> Transformer:
        return next(iter(self.inputs.values()))

    @property
    def sampling(self) -> Sampling:
        """What its series are cut to."""
        cuts = [each.sampling for each in self.inputs.values() if isinstance(each, NetworkTransformer)]
        return cuts[0] if cuts else Sampling()

    @property
    def left_out(self) -> list[str]:
        """The fields that gave the label away in the training rows."""
        return [name for each in self.inputs.values() if isinstance(each, FieldTransformer) for name in each.left_out]

    @property
    def key(self) -> str:
        """Equal for predictors that fit the same thing, whatever their names."""
        return json_hash([self.estimator.key, {name: each.key for name, each in self.inputs.items()}, self.adjusted])

    @property
    def code(self) -> list[object]:
        """The objects whose code decides its results."""
        methods = [each.method for each in self.inputs.values() if isinstance(each, NetworkTransformer)]
        return [self, *self.estimator.code, *self.inputs.values(), *methods]

    def description(self) -> dict[str, Any]:
        """The resolved settings, for run.json."""
        found: dict[str, Any] = {"model": self.estimator.description(), "method": None, "grid": None, "fields": []}
        found |= {"llm": None, "prompt": None}
        for transformer in self.inputs.values():
            own = transformer.description()
            fields = found["fields"] + own.get("fields", [])
            found |= {key: value for key, value in own.items() if value is not None} | {"fields": fields}
        return found

    def without_fields(self, names: list[str]) -> "Predictor":
        """One that is not offered the fields with these `names`."""
        tables = {key: each.without(names) for key, each in self.inputs.items() if isinstance(each, FieldTransformer)}
        return replace(self, inputs={**self.inputs, **tables})

    def on_this_machine(self, settings: Settings) -> "Predictor":
        """A saved one, with the device and the language-model server that `settings` ask for now."""
        estimator = copy.copy(self.estimator)
        if "device" in estimator.get_params(deep=False):
            from neurocause.devices import resolve_device  # loads torch

            estimator.set_params(device=str(resolve_device(settings.device)))
        inputs = {name: each.on_this_machine(settings) for name, each in self.inputs.items()}
        return replace(self, estimator=estimator, inputs=inputs)

    def usable(self, X: Dataset) -> np.ndarray:
        if self.estimator.takes_any_input:
            return np.any([each.present(X[name]) for name, each in self.inputs.items()], axis=0)
        required = [each.present(X[name]) for name, each in self.inputs.items() if each.is_required]
        return np.all([np.ones(len(X), dtype=bool), *required], axis=0)

    def planned(self, X: Dataset, labels: Labels, train: np.ndarray) -> "Predictor":
        """A copy that has made the choices on which extraction depends, from the `train` mask of `X` and `labels`."""
        return replace(self, inputs={name: each.planned(X[name], labels, train) for name, each in self.inputs.items()})

    def extract(self, X: Dataset, settings: Settings | None = None) -> Dataset:
        """Its own inputs of `X`, with what depends on one visit alone computed. `settings` give cache and workers."""
        settings = settings or Settings()
        return Dataset({name: each.extract(X[name], settings) for name, each in self.inputs.items()}, X.source)

    def fit(
        self,
        X: Dataset,
        y: ArrayLike | Task | Labels,
        groups: ArrayLike | None = None,
        confounders: pd.DataFrame | None = None,
        settings: Settings | None = None,
    ) -> Self:
        self.fit_all(X, Labels.for_rows(X, y, groups, confounders), settings)
        return self

    def fit_all(self, X: Dataset, labels: Labels, settings: Settings | None) -> np.ndarray:
        """Plan and extract `X` under `settings`, then `fit_extracted` with the `labels` and return its log odds."""
        self.inputs = self.planned(X, labels, np.ones(len(X), dtype=bool)).inputs
        return self.fit_extracted(self.extract(X, settings), labels)

    def fit_extracted(self, X: Dataset, labels: Labels, checkpoint: Checkpoint | None = None) -> np.ndarray:
        """Fit to the extracted training rows `X` and their `labels`. A neural network resumes from a `checkpoint`.

        Returns their (rows, classes) log odds from when each was held out, or else NaN.
        """
        self.estimator.require_task(labels.task, self.name)
        usable = self.usable(X)
        X, labels = X[usable], labels[usable]
        if not self.adjusted:
            labels = replace(labels, confounders=labels.confounders[[]], fingerprints=(), textures=None)
        self.inputs = {name: each.fitted(X[name], labels) for name, each in self.inputs.items()}
        self.estimator, self.classes_ = clone(self.estimator), list(labels.task.classes)
        targets = Targets.from_labels(labels, self.estimator.inner_folds, self.estimator.random_state, checkpoint)
        transformed = self.transform(X)
        own = self.estimator.fit_targets(self.estimator.arrange(transformed), targets)
        held_out = np.full((len(usable), labels.task.width), np.nan)
        held_out[usable] = np.where(self.used_inputs(transformed).to_numpy().any(axis=1, keepdims=True), own, np.nan)
        return held_out

    def transform(self, X: Dataset) -> Dataset:
        """From the extracted inputs `X` to those that the estimator reads."""
        return Dataset({name: each.transform(X[name]) for name, each in self.inputs.items()}, X.source)

    def predictions(self, X: Dataset, settings: Settings | None = None, batched: bool = False) -> Any:
        """For the rows of `X`, extracted under `settings`. `batched` is as in `Classifier.predictions`."""
        X = self.extract(X, settings)
        usable = self.usable(X)
        transformed = self.transform(X[usable])
        found = self.estimator.predictions(self.estimator.arrange(transformed), self.used_inputs(transformed), batched)
        return found.among(usable)

    def used_inputs(self, transformed: Dataset) -> pd.DataFrame:
        """(rows, inputs): where the fitted estimator has something to go on in the `transformed` inputs."""
        used = {}
        for name, data in transformed.inputs.items():
            if not isinstance(data, Table):
                used[name] = data.present
                continue
            used[name] = self.estimator.knows_a_field(data.frame)
            if NOTES in self.estimator.used_fields and data.sentences is not None:
                used[NOTES] = np.array([any(each.column == NOTES for each in row) for row in data.sentences], bool)
        return pd.DataFrame(used)


def _distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))
