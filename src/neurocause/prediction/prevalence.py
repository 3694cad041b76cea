"""How common the classes are among new people, and what a prediction is then worth."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import Schema
from neurocause.cohort.labels import choose_classes
from neurocause.errors import InputError


def parse_prevalence(
    given: float | str | Sequence[float] | Mapping[str, float], schema: Schema, class_prior: np.ndarray
) -> np.ndarray:
    """A share per class, from shares by name (`AD=0.1`), one for each class in order, or one of all but the healthy.

    Classes that get none divide the rest as they do in training, by the `class_prior`.
    """
    classes, healthy = schema.classes, schema.reference
    mistake = InputError(
        f"--prevalence is {given}. Give shares between 0 and 1 that add up to at most 1: by name, as in "
        f"{classes[-1]}=0.1; or one for each of {', '.join(classes)}"
        + (f"; or one for everyone who is not {healthy}." if healthy else ".")
    )
    try:
        items = _items(given)
    except (ValueError, TypeError):
        raise mistake from None
    names, values = [name for name, _ in items], np.array([value for _, value in items])
    found = np.full(len(classes), np.nan)
    if names and all(names):
        found[[classes.index(choose_classes([name], classes)[0]) for name in names]] = values
    elif names == [""]:
        if healthy is None:
            raise InputError(
                f"--prevalence is {given}, but of which class? The names {', '.join(classes)} do not say who is "
                f"healthy. Give it by name, as in --prevalence {classes[-1]}={given}."
            )
        found[classes.index(healthy)] = 1 - values[0]
    elif names == [""] * len(classes):
        found[:] = values
    rest = np.isnan(found)
    if rest.sum() != len(classes) - len(items) or rest.all():
        raise mistake
    found[rest] = (1 - np.nansum(found)) * class_prior[rest] / max(class_prior[rest].sum(), 1e-12)
    if not (found > 0).all() or abs(found.sum() - 1) > 0.015:
        raise mistake
    return found / found.sum()


def predictive_values(confusion: pd.DataFrame, prevalence: np.ndarray) -> pd.DataFrame:
    """Each class's sensitivity and predictive values, by Bayes' rule.

    Parameters
    ----------
    confusion : (classes, classes) data frame
        The share of each true class (row) that is given each prediction (column).
    prevalence : (classes,) shares that add up to one
    """
    joint = prevalence[:, None] * confusion.to_numpy()
    hits, called = joint.diagonal(), joint.sum(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        values = {"ppv": hits / called, "npv": (1 - called - prevalence + hits) / (1 - called)}
    return pd.DataFrame(
        {"class": confusion.columns, "prevalence": prevalence, "sensitivity": hits / prevalence, **values}
    )


def _items(given: float | str | Sequence[float] | Mapping[str, float]) -> list[tuple[str, float]]:
    if isinstance(given, str):
        items = []
        for part in given.split(","):
            name, _, text = part.rpartition("=")
            number = float(text.rstrip("% "))
            items.append((name.strip(), number / 100 if "%" in text else number))
        return items
    if isinstance(given, Mapping):
        return [(name, float(value)) for name, value in given.items()]
    return [("", float(value)) for value in np.atleast_1d(given)]
