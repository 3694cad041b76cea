"""The one loop that fits and tests predictors. It knows no model, and makes each fit once, however many share it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from neurocause.encoding import Codec
from neurocause.errors import InputError
from neurocause.evaluation.splits import EXTERNAL, Fold, as_folds
from neurocause.execution.cache import Cache, Entry
from neurocause.execution.parallel import run_tasks, sharing_gpu
from neurocause.features.dataset import Dataset
from neurocause.features.labels import Labels
from neurocause.files import array_hash, json_hash
from neurocause.models.predictions import Estimates, Predictions
from neurocause.models.predictor import BasePredictor, Predictor
from neurocause.models.stacking import StackedPredictor
from neurocause.settings import Settings
from neurocause.tasks.task import Task


class Inspection(Protocol):
    """Looks at one fitted predictor where it was fitted, as it does not come back. `key` goes into the cache's."""

    @property
    def key(self) -> str: ...

    def __call__(self, fitted: Predictor, tested: Dataset) -> Any: ...


# From a planned predictor, its fold and its extracted inputs of all the rows.
Inspector = Callable[[Predictor, Fold, Dataset], Inspection]


@dataclass(frozen=True)
class FoldResult:
    """One predictor on one fold.

    predictor    fitted only if `return_predictors` asked for that, but it has its `classes_`, and a stack its weights
    fold         who was trained on, and who was tested
    predictions  of the fold's `test` rows: `Predictions` of classes, or else `Estimates`
    held_out     (the fold's `train` rows, classes) log odds from when each was held out in training, or else NaN
    inspection   what the inspector found
    members      a stack's results for each of its members
    """

    predictor: Any
    fold: Fold
    predictions: Any
    held_out: np.ndarray
    inspection: Any = None
    members: Sequence["FoldResult"] = ()

    @property
    def parts(self) -> Sequence["FoldResult"]:
        """The results of what was fitted to the inputs."""
        return self.members or [self]


def cross_validate(
    predictors: Mapping[Any, BasePredictor],
    X: Dataset,
    y: ArrayLike | Task | Labels,
    *,
    cv: Any = 5,
    groups: ArrayLike | None = None,
    confounders: pd.DataFrame | None = None,
    external: Dataset | None = None,
    inspector: Inspector | None = None,
    return_predictors: bool = False,
    codec: Codec | None = None,
    settings: Settings | None = None,
) -> dict[Any, list[FoldResult]]:
    """Fit each predictor to each fold's training rows, and predict its test rows.

    Parameters
    ----------
    predictors : mapping of name to `Predictor` or `StackedPredictor`
    X : Dataset
    y : (rows,) classes, a `Regression` or a `Survival`
    cv : a number of stratified folds, a scikit-learn splitter, `Fold`s, or a mapping from each name to its `Fold`s
    groups : (rows,) participants, who count once and must not be on both sides of a fold
    confounders : (rows, columns) numbers or categories to adjust for within each fold
    external : Dataset
        Whose rows a fold tests if its `split` is "external".
    inspector : callable
        Makes an `Inspection` for each fit.
    return_predictors : bool
        Whether the fitted predictors come back.
    codec : Codec
        The classes of the inspections' results and of returned predictors. Those are cached only with it.
    settings : Settings
        The cache, the workers and the seed of the folds.

    Returns
    -------
    Each name's results, fold by fold.
    """
    if not isinstance(predictors, Mapping) or not all(isinstance(each, BasePredictor) for each in predictors.values()):
        raise InputError('cross_validate takes predictors by name, as in {"mine": Predictor(classifier, inputs)}.')
    settings, labels = settings or Settings(), Labels.for_rows(X, y, groups, confounders)
    folds = cv if isinstance(cv, Mapping) else dict.fromkeys(predictors, as_folds(cv, labels, settings.seed))
    can_store = codec is not None or not return_predictors
    codec = Codec({"predictions": Predictions, "estimates": Estimates}) | (codec or Codec()) if can_store else None
    planner = _Planner(X, labels, external, inspector, return_predictors, codec, settings)
    planned = {
        name: [(fold, [planner.fit_of(part, fold) for part in predictor.parts]) for fold in folds[name]]
        for name, predictor in predictors.items()
    }

    found = {key: stored for key, fit in planner.fits.items() if (stored := fit.entry.read())}
    waiting = [fit for key, fit in planner.fits.items() if key not in found]
    # The longest go first, so that no worker is left with one at the end.
    waiting.sort(key=lambda fit: not fit.predictor.estimator.is_slow)
    workers = sharing_gpu(settings, (fit.predictor.estimator for fit in waiting))
    are_slow = any(fit.predictor.estimator.is_slow for fit in waiting)
    tasks = map(_Fit.arguments, waiting)
    done = run_tasks(_fit_and_test, tasks, len(waiting), "Training and testing", workers, are_slow)
    found |= {fit.key: result for fit, result in zip(waiting, done, strict=True)}

    results: dict[Any, list[FoldResult]] = {name: [] for name in predictors}
    for name, predictor in predictors.items():
        for fold, fits in planned[name]:
            parts = [fit.result(found[fit.key], fold) for fit in fits]
            results[name].append(combined(predictor, parts, X, labels, keep_all=return_predictors))
    return results


def combined(
    predictor: BasePredictor, parts: Sequence[FoldResult], X: Dataset, labels: Labels, keep_all: bool = False
) -> FoldResult:
    """A predictor's result on a fold, from those of its parts. Unless `keep_all`, it can predict only the test rows."""
    if not isinstance(predictor, StackedPredictor):
        return parts[0]
    fold, tested = parts[0].fold, [part.predictions for part in parts]
    stack, held_out = predictor.with_parts([part.predictor for part in parts]).combine(
        [part.held_out for part in parts],
        fold.labels(labels)[fold.train],
        predictor.usable(X)[fold.train],
        None if keep_all else tested,
    )
    return FoldResult(stack, fold, stack.join(tested), held_out, members=parts)


@dataclass(frozen=True)
class _Fit:
    """One part of a predictor on one fold. `known` and `tested` are extracted, and still have all their rows."""

    key: str
    entry: Entry
    predictor: Predictor
    fold: Fold
    known: Dataset
    labels: Labels
    tested: Dataset
    inspection: Inspection | None
    keep: bool

    def arguments(self) -> tuple[Any, ...]:
        """Those of `_fit_and_test`, which never gets a test row's label."""
        train, test = self.fold.train, self.fold.test
        data = self.known[train], self.labels[train], self.tested[test]
        return replace(self.predictor), *data, self.inspection, self.keep, self.entry

    def result(self, found: dict[str, Any], fold: Fold) -> FoldResult:
        predictor = found["predictor"] if self.keep else self.predictor
        predictor = replace(predictor, name=self.predictor.name, classes_=list(self.labels.task.classes))
        return FoldResult(predictor, fold, found["predictions"], found["held_out"], found["inspection"])


@dataclass
class _Planner:
    """Extracts what each fit reads, and names its cache entry for everything that decides its result."""

    X: Dataset
    labels: Labels
    external: Dataset | None
    inspector: Inspector | None
    keep: bool
    codec: Codec | None
    settings: Settings
    fits: dict[str, _Fit] = field(default_factory=dict)

    def fit_of(self, predictor: Predictor, fold: Fold) -> _Fit:
        labels = fold.labels(self.labels)
        predictor.estimator.require_task(labels.task, predictor.name)
        _require_every_class(predictor, self.X, labels, fold, self.settings)
        predictor = predictor.planned(self.X, labels, fold.train)
        known = tested = predictor.extract(self.X, self.settings)
        if fold.split == EXTERNAL:
            assert self.external is not None
            tested = predictor.extract(self.external, self.settings)
        inspection = self.inspector(predictor, fold, known) if self.inspector else None
        data = array_hash(known.digests()[fold.train], tested.digests()[fold.test])
        key = json_hash(
            [
                predictor.key,
                labels.task.classes,
                data,
                labels[fold.train].digest,
                inspection and inspection.key,
                self.keep,
            ]
        )
        code = [_fit_and_test, *predictor.code, *map(type, known.inputs.values()), *filter(None, [inspection])]
        entry = Cache(self.settings, "training", code).entry(key, codec=self.codec) if self.codec else Entry(None)
        fit = _Fit(key, entry, predictor, fold, known, labels, tested, inspection, self.keep)
        self.fits.setdefault(key, fit)
        return fit


def _require_every_class(predictor: Predictor, X: Dataset, labels: Labels, fold: Fold, settings: Settings) -> None:
    fitted = fold.train & predictor.usable(X)
    if fold.validation is not None:
        fitted &= ~fold.validation
    if not labels.task.classes:
        if len(set(labels.task[fitted].strata)) < 2:
            cause = "the events are at one site only" if settings.leave_site_out else "too few have it"
            raise InputError(f"{X.source}: in a fold, {predictor.name} has no outcome to learn from, as {cause}.")
    elif len(set(labels.y[fitted])) < len(labels.classes):
        cause = "is at one site only" if settings.leave_site_out else "is too small for this split"
        raise InputError(f"{X.source}: a class {cause}. Leave it out with --classes.")


def _fit_and_test(
    predictor: Predictor,
    known: Dataset,
    labels: Labels,
    tested: Dataset,
    inspection: Inspection | None,
    keep: bool,
    entry: Entry,
) -> dict[str, Any]:
    if stored := entry.read():  # another run got there first
        return stored
    held_out = predictor.fit_extracted(known, labels, entry.checkpoint)
    result = {
        "predictor": predictor if keep else None,
        "predictions": predictor.predictions(tested, batched=True),
        "held_out": held_out,
        "inspection": inspection and inspection(predictor, tested),
    }
    return entry.write(result)
