"""The results class by class, and for each pair of classes, with their 95% intervals."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd

from neurocause.evaluation.auc import on_one_scale
from neurocause.evaluation.calibration import calibration_metrics
from neurocause.evaluation.intervals import Effects, mean_with_effects, normal_interval, wilson
from neurocause.evaluation.metrics import auc_with_interval, instability_of, widening_for
from neurocause.evaluation.reliability import calibration_error
from neurocause.evaluation.scoring import over_repeats

PAIR_COLUMNS = ["pipeline", "split", "first", "second", "participants", "auc", "ci_low", "ci_high"]
_RELEASED = ["prevalence", "sensitivity", "specificity", "ppv", "npv", "calibration_error", "set_coverage", "set_size"]
_REST = ""  # no class has this name


def class_results(predictions: pd.DataFrame, classes: Sequence[str]) -> pd.DataFrame:
    """From a table of `predictions`, a row per pipeline, split and each of the `classes` against the rest.

    Predictive values hold at the class's `prevalence` among these rows.
    """
    lines = [
        {"pipeline": pipeline, "split": split, "class": name, **_one_class(rows, name)}
        for (pipeline, split), rows in predictions.groupby(["pipeline", "split"], sort=False)
        for name in classes
        if (rows["diagnosis"] == name).any()
    ]
    table, first = pd.DataFrame(lines), ["pipeline", "split", "class", "participants", *_RELEASED]
    return table[[*first, *table.columns.drop(first)]]


def pair_results(predictions: pd.DataFrame, classes: Sequence[str], rescaled: bool) -> pd.DataFrame:
    """The AUC of each two classes, among their members and by the ratio of their probabilities.

    Folds are `rescaled` as for the overall AUC.
    """
    lines = []
    for (pipeline, split), rows in predictions.groupby(["pipeline", "split"], sort=False):
        for pair in combinations(classes, 2):
            own = rows[rows["diagnosis"].isin(pair)]
            if own["diagnosis"].nunique() == 2:
                first, second = (np.log(own[f"p_{name}"].clip(lower=1e-300)) for name in pair)
                own = on_one_scale(own, pair) if rescaled else own.assign(**{f"score_{pair[1]}": second - first})
                lines.append((pipeline, split, *pair, own["participant_id"].nunique(), *auc_with_interval(own, pair)))
    return pd.DataFrame(lines, columns=PAIR_COLUMNS)


def _one_class(rows: pd.DataFrame, name: str) -> dict[str, float]:
    is_member, ids = rows["diagnosis"] == name, rows["participant_id"]
    line = {"participants": ids[is_member].nunique()}
    against_rest = rows.assign(diagnosis=rows["diagnosis"].where(is_member, _REST))
    line |= zip(("auc", "auc_low", "auc_high"), auc_with_interval(against_rest, [_REST, name]), strict=True)
    widening, shares = widening_for(rows, instability_of(rows)), _shares(rows, name)
    for metric, found in over_repeats(rows, partial(_measures, name=name)).items():
        line[metric] = value = found.value
        if metric in ("calibration_slope", "calibration_intercept"):
            ends = normal_interval(value, found.variance * widening)
        elif metric in shares or metric == "brier":
            value = np.clip(value, 0, 1)
            spread = value * (1 - value)
            trials = spread / found.variance if min(spread, found.variance) > 1e-14 else ids.nunique()
            if metric in shares:  # never surer than a proportion of the people in its denominator
                trials = min(trials, ids[shares[metric][1]].nunique())
            ends = wilson(value, max(trials / widening, 1))
        else:
            continue
        line[f"{metric}_low"], line[f"{metric}_high"] = ends
    return line


def _shares(rows: pd.DataFrame, name: str) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each proportion, masks of the rows that it counts and of those among which it counts them."""
    actual, called = ((rows[column] == name).to_numpy() for column in ("diagnosis", "predicted"))
    in_set = np.array([f"|{name}|" in f"|{names}|" for names in rows["prediction_set"]])
    return {
        "sensitivity": (called, actual),
        "specificity": (~called, ~actual),
        "ppv": (actual, called),
        "npv": (~actual, ~called),
        "set_coverage": (in_set, actual),
    }


def _measures(rows: pd.DataFrame, weights: np.ndarray, name: str) -> dict[str, Effects]:
    actual, probabilities = (rows["diagnosis"] == name).to_numpy(), rows[f"p_{name}"].to_numpy()
    sizes, nothing = np.array([names.count("|") + 1 for names in rows["prediction_set"]]), np.zeros(len(rows))

    def mean(values: np.ndarray, among: np.ndarray) -> Effects:
        return mean_with_effects(values, weights * among / (weights @ among)) if among.any() else (np.nan, nothing)

    people = weights * rows["participant_id"].nunique()
    return {
        "prevalence": mean_with_effects(actual, weights),
        **{metric: mean(*masks) for metric, masks in _shares(rows, name).items()},
        "set_size": mean(sizes, actual),
        "calibration_error": (calibration_error(probabilities, actual, people), nothing),
        **calibration_metrics(actual, probabilities, weights),
    }
