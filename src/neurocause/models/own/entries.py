"""The entries of `models={name: ...}`: an estimator, a pair of its inputs and an estimator, or a pipeline's name."""

from collections.abc import Mapping
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator

from neurocause.errors import InputError
from neurocause.models.own.parts import parts, tags
from neurocause.tasks.classification import Classification
from neurocause.tasks.regression import Regression
from neurocause.tasks.survival import Survival
from neurocause.tasks.task import Task

_PREDICTIONS = ("predict_proba", "decision_function", "predict")
_KINDS = {
    Classification: ("classifier", "a classifier"),
    Regression: ("regressor", "a regressor"),
    Survival: (None, "a survival model, such as one of scikit-survival's"),
}


def as_entries(models: Any) -> Mapping[str, Any] | None:
    """`models` by name, or None if it holds only pipelines' names. A bare estimator is named after its class."""
    if hasattr(models, "fit"):
        return {getattr(models, "__name__", type(models).__name__): models}
    return {str(name): entry for name, entry in models.items()} if isinstance(models, Mapping) else None


def split_entry(name: str, entry: Any) -> tuple[list[str], Any]:
    """The inputs, such as `["clinical", "csf"]`, and the estimator of an entry that is no pipeline's name."""
    items = list(entry) if isinstance(entry, tuple | list) else [entry]
    estimators = [item for item in items if hasattr(item, "fit")]
    named = [item for item in items if not hasattr(item, "fit")]
    sources = [each for item in named for each in (item if isinstance(item, tuple | list) else [item])]
    if len(estimators) != 1 or not all(isinstance(source, str) for source in sources):
        raise InputError(f'models[{name!r}] must be an estimator such as SVC(), or a pair such as ("csf", SVC()).')
    require_unfitted(estimators[0], f"models[{name!r}]")
    words = [word.strip().lower() for source in sources for word in source.replace(",", "+").split("+")]
    return [word for word in words if word] or ["clinical"], estimators[0]


def require_unfitted(estimator: Any, name: str) -> None:
    """Refuse what cannot be fitted anew. `name` is what the message calls it."""
    if isinstance(estimator, type):
        raise InputError(f"{name} is a class. It must be an estimator, so call it: {estimator.__name__}().")
    if any(isinstance(part, FrozenEstimator) for part in parts(estimator)):
        raise InputError(f"{name} holds a FrozenEstimator, which may have seen the test rows. Give it unfrozen.")


def require_fitting_kind(estimator: Any, task: Task, name: str) -> None:
    """Refuse an estimator of another kind than the `task` needs. One that does not say its kind gets a trial."""
    require_unfitted(estimator, name)
    own, (needed, wanted) = tags(estimator), _KINDS[type(task)]
    if own and own.estimator_type not in (None, needed):
        kind = str(own.estimator_type).replace("_", " ")
        raise InputError(f"{name} is a {kind}, and the outcome is {task.title}. Give {wanted}.")
    methods = _PREDICTIONS if task.classes else _PREDICTIONS[-1:]
    if not (own and own.estimator_type) and not any(hasattr(estimator, method) for method in methods):
        raise InputError(f"{name} has no {' or '.join(methods)}. Give {wanted}.")


def without_estimators(entries: Mapping[str, Any]) -> dict[str, str | list[str]]:
    """The entries as JSON: a pipeline's name, or the list of an estimator's inputs."""
    return {name: entry if isinstance(entry, str) else split_entry(name, entry)[0] for name, entry in entries.items()}


class _StandIn(BaseEstimator):
    """Of no kind, so that it passes for any task. It is never fitted."""

    fit = predict = None


def with_estimators(stored: Any, given: Mapping[str, Any], wanted: str) -> Any:
    """An evaluation's `stored` models, with the `given` estimators put back, so that `wanted` can be trained.

    The other estimators get a stand-in: only their inputs matter, which decide the rows.
    """
    own = (
        [name.casefold() for name in stored if not isinstance(stored[name], str)] if isinstance(stored, Mapping) else []
    )
    for name, entry in given.items():
        if not isinstance(entry, str) and name.casefold() not in own:
            raise InputError(f"The evaluation had no estimator of yours called {name}. Evaluate it first.")
    if not isinstance(stored, Mapping):
        return stored
    entries, given = dict(stored), {name.casefold(): entry for name, entry in given.items()}
    for name, inputs in stored.items():
        if isinstance(inputs, str):
            continue
        if name.casefold() == wanted.strip().casefold() and name.casefold() not in given:
            raise InputError(
                f"{name} was your own estimator, which an evaluation does not keep. Pass it again in Python: "
                f"train(cohort, out, evaluation=..., model={{{name!r}: estimator}})."
            )
        entry = given.get(name.casefold(), _StandIn())
        entries[name] = entry if isinstance(entry, tuple | list) else (inputs, entry)
    return entries
