"""What a user's estimator is made of, read from its parameters."""

import inspect
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from sklearn.utils import Tags, get_tags


def is_estimator(value: Any) -> bool:
    """Whether it is an object, and not a class, that can be fitted."""
    return hasattr(value, "fit") and not isinstance(value, type)


def parameters(estimator: Any) -> dict[str, Any]:
    """Its own, without those of the estimators within it."""
    return estimator.get_params(deep=False) if hasattr(estimator, "get_params") else {}


def parts(value: Any) -> Iterator[Any]:
    """An estimator and all those within it: a pipeline's steps, a search's candidates, an ensemble's members."""
    if is_estimator(value):
        yield value
        value = parameters(value)
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from parts(item)


def tags(estimator: Any) -> Tags | None:
    """scikit-learn's tags, if it has them."""
    try:
        return get_tags(estimator)
    except AttributeError:  # it, or a step of it, does not derive from BaseEstimator
        return None


def is_from_scikit_learn(estimator: Any) -> bool:
    """Whether its class is one of scikit-learn's own, and not a subclass of one."""
    return type(estimator).__module__.startswith("sklearn.")


def described(value: Any) -> Any:
    """An estimator or a parameter as JSON, which is the same in every process."""
    if is_estimator(value):
        return {"class": type(value).__qualname__, "parameters": described(parameters(value))}
    if isinstance(value, np.ndarray | np.generic):
        return described(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): described(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [described(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(map(str, value))
    if isinstance(value, str | int | None) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if inspect.isroutine(value) or inspect.isclass(value):
        return value.__qualname__
    if hasattr(value, "dist") and hasattr(value, "kwds"):  # one of SciPy's distributions, in a randomised search
        return described([value.dist.name, value.args, value.kwds])
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))
