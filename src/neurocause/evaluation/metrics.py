"""Metrics in which a participant counts once, with intervals from resampling participants.

With two classes the later one is "positive". With more, each metric is the mean over classes of one
class against the rest. A metric is computed on a repeat's pooled predictions, then averaged over repeats.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from neurocause.evaluation.intervals import interval
from neurocause.participants import participant_weights, prediction_weights

METRICS = ["auc", "balanced_accuracy", "accuracy", "sensitivity", "specificity", "precision", "recall", "f1"]
RESAMPLES = 2000
_WEIGHTS_AT_ONCE = 2**19


def summarise(predictions: pd.DataFrame, classes: Sequence[str], seed: int, resamples: int = RESAMPLES) -> pd.DataFrame:
    """A row per pipeline, split and metric, with its 95% interval."""
    lines = []
    for (pipeline, split), rows in predictions.groupby(["pipeline", "split"], sort=False):
        values = resampled_scores(rows, classes, seed, resamples)
        members = rows.groupby("diagnosis")["participant_id"].nunique().reindex(classes, fill_value=0).to_numpy()
        weights = prediction_weights(rows) / rows["repeat"].nunique()
        calls = np.array([weights[rows["predicted"] == name].sum() for name in classes])
        for metric in METRICS:
            value = values[metric][0]
            low, high = interval(metric, value, np.nanvar(values[metric][1:]), members, calls)
            lines.append((pipeline, split, metric, value, low, high, rows["participant_id"].nunique()))
    return pd.DataFrame(lines, columns=["pipeline", "split", "metric", "value", "ci_low", "ci_high", "participants"])


def resampled_scores(
    rows: pd.DataFrame, classes: Sequence[str], seed: int, resamples: int = RESAMPLES
) -> dict[str, np.ndarray]:
    """Each metric for one pipeline's predictions: first as observed, then in each resample.

    A column `weight`, if there is one, multiplies the rows' weights.
    """
    diagnoses = rows.groupby("participant_id")["diagnosis"]
    # Resampling within diagnoses keeps every class; converters form one stratum, however they convert.
    strata = diagnoses.first().where(diagnoses.nunique() == 1, "")
    random, repeats = np.random.default_rng(seed), [repeat for _, repeat in rows.groupby("repeat")]
    owners = [strata.index.get_indexer(repeat["participant_id"]) for repeat in repeats]
    cells = list(strata.groupby(strata).indices.values())

    def mean_scores(counts: np.ndarray) -> np.ndarray:
        each = [_row_scores(repeat, classes, counts[:, own]) for repeat, own in zip(repeats, owners, strict=True)]
        return np.mean([[found[metric] for metric in METRICS] for found in each], axis=0)

    results = [mean_scores(np.ones((1, len(strata))))]
    step = max(1, _WEIGHTS_AT_ONCE // len(strata))
    for size in np.diff([*range(0, resamples, step), resamples]):
        counts = np.empty((size, len(strata)))
        for members in cells:
            counts[:, members] = random.multinomial(len(members), np.full(len(members), 1 / len(members)), size)
        results.append(mean_scores(counts))
    return dict(zip(METRICS, np.hstack(results), strict=True))


def pooled_auc(rows: pd.DataFrame, classes: Sequence[str]) -> float:
    """Of one repeat's predictions."""
    return float(_row_scores(rows, classes, np.ones((1, len(rows))))["auc"][0])


def _row_scores(rows: pd.DataFrame, classes: Sequence[str], counts: np.ndarray) -> dict[str, np.ndarray]:
    weights = participant_weights(rows["participant_id"].to_numpy(dtype=str)) * np.asarray(rows.get("weight", 1))
    truth, predicted = (pd.Index(classes).get_indexer(rows[name]) for name in ("diagnosis", "predicted"))
    return scores(truth, predicted, rows[[f"p_{name}" for name in classes]].to_numpy(), counts * weights)


def scores(
    truth: np.ndarray, predicted: np.ndarray, probabilities: np.ndarray, weights: np.ndarray
) -> dict[str, np.ndarray]:
    """Each metric under each line of (resamples, rows) weights. Classes with no member are not scored."""
    present = np.unique(truth)
    scored = present[1:] if probabilities.shape[1] == 2 else present
    actual, called = truth[:, None] == present, predicted[:, None] == present
    hits, members, calls = weights @ (actual & called), weights @ actual, weights @ called
    total = weights.sum(axis=1, keepdims=True)
    with np.errstate(invalid="ignore", divide="ignore"):
        per_class = {
            "sensitivity": hits / members,
            "specificity": 1 - (calls - hits) / (total - members),
            "precision": np.nan_to_num(hits / calls),
            "recall": hits / members,
            "f1": 2 * hits / (members + calls),
        }
        return {
            "auc": np.mean([auc(truth == k, probabilities[:, k], weights) for k in scored], axis=0),
            "balanced_accuracy": per_class["recall"].mean(axis=1),
            "accuracy": hits.sum(axis=1) / total[:, 0],
            **{name: values[:, np.isin(present, scored)].mean(axis=1) for name, values in per_class.items()},
        }


def auc(positive: np.ndarray, score: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted share of (positive, negative) pairs in the right order; a tie counts half."""
    order = score.argsort()
    starts = np.unique(score[order], return_index=True)[1]
    positives = np.add.reduceat((weights * positive)[:, order], starts, axis=1)
    negatives = np.add.reduceat((weights * ~positive)[:, order], starts, axis=1)
    beaten = negatives.cumsum(axis=1) - negatives / 2
    return (positives * beaten).sum(axis=1) / (positives.sum(axis=1) * negatives.sum(axis=1))
