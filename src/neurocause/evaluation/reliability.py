"""Whether probabilities and prediction sets mean what they say, and what a prediction is worth by class."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from neurocause.participants import prediction_weights

_BINS = 10
_MIN_PER_BIN = 15  # participants


def reliability(probabilities: np.ndarray, happened: np.ndarray, weights: np.ndarray) -> pd.DataFrame:
    """Rows in up to ten bins of equal size: their mean `predicted` probability, the `observed` share, the `weight`."""
    count = int(np.clip(weights.sum() // _MIN_PER_BIN, 2, _BINS))
    bins = np.searchsorted(np.quantile(probabilities, np.arange(1, count) / count), probabilities)
    sums = pd.DataFrame({"predicted": probabilities * weights, "observed": happened * weights, "weight": weights})
    sums = sums.groupby(bins).sum()
    return sums[["predicted", "observed"]].div(sums["weight"], axis=0).assign(weight=sums["weight"])


def class_results(predictions: pd.DataFrame, classes: Sequence[str]) -> pd.DataFrame:
    """From a table of `predictions`, a row per pipeline, split and each of the `classes` against the rest.

    Predictive values hold at the class's `prevalence` among these rows.
    """
    lines = [
        {"pipeline": pipeline, "split": split, "class": name, **_one_class(rows, name)}
        for (pipeline, split, _), rows in predictions.groupby(["pipeline", "split", "repeat"], sort=False)
        for name in classes
        if (rows["diagnosis"] == name).any()
    ]
    table = pd.DataFrame(lines).groupby(["pipeline", "split", "class"], sort=False).mean()
    people = predictions.groupby(["pipeline", "split", "diagnosis"])["participant_id"].nunique()
    table.insert(0, "participants", people.reindex(table.index).to_numpy())
    return table.reset_index()


def _one_class(rows: pd.DataFrame, name: str) -> dict[str, float]:
    weights = prediction_weights(rows) * np.asarray(rows.get("weight", 1))
    actual, called = ((rows[column] == name).to_numpy() for column in ("diagnosis", "predicted"))
    sets = rows["prediction_set"].map(lambda names: f"|{names}|")
    bins = reliability(rows[f"p_{name}"].to_numpy(), actual, weights)

    def share(event: np.ndarray, among: np.ndarray) -> float:
        return float(np.average(event[among], weights=weights[among])) if among.any() else np.nan

    return {
        "prevalence": np.average(actual, weights=weights),
        "sensitivity": share(called, actual),
        "specificity": share(~called, ~actual),
        "ppv": share(actual, called),
        "npv": share(~actual, ~called),
        "calibration_error": np.average((bins["predicted"] - bins["observed"]).abs(), weights=bins["weight"]),
        "set_coverage": share(sets.str.contains(f"|{name}|", regex=False).to_numpy(), actual),
        "set_size": share(sets.str.count(r"\|").to_numpy() - 1, actual),
    }
