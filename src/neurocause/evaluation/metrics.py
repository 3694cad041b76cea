"""Metrics in which a participant counts once, with their intervals.

With a `positive` class, sensitivity and its kin are that class's. Without one, each is the mean over classes of one
class against the rest. A metric is computed for each repeat, then averaged. auc.py lists the columns that are read.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from neurocause.evaluation.auc import estimate_auc, groups_of
from neurocause.evaluation.intervals import Statistic, auc_interval, share_interval
from neurocause.participants import prediction_weights, scoring_weights

OF_DECISIONS = ["balanced_accuracy", "accuracy", "sensitivity", "specificity", "precision", "recall", "f1"]
METRICS = ["auc", *OF_DECISIONS]
COLUMNS = ["pipeline", "split", "metric", "value", "ci_low", "ci_high", "participants", "positive_class"]
RESAMPLES = 2000
_WEIGHTS_AT_ONCE = 2**19
_HEAVY_TAILS = 1.3  # the errors that training adds are not normal; this much more restores 95% in simulations

Estimate = tuple[float, float, float]  # a value and its 95% interval


def summarise(
    predictions: pd.DataFrame, classes: Sequence[str], positive: str | None, seed: int, resamples: int = RESAMPLES
) -> pd.DataFrame:
    """Metrics with their 95% intervals, as in metrics.tsv: a row per pipeline, split and metric.

    Parameters
    ----------
    predictions : data frame with the columns of predictions.tsv
    classes : names, in order
    positive : name or None
        The class whose sensitivity and so on are given. None gives the mean over the classes.
    seed, resamples : int
        Of the bootstrap behind the intervals of all but the AUC.
    """
    lines = []
    for (pipeline, split), rows in predictions.groupby(["pipeline", "split"], sort=False):
        found = {"auc": auc_with_interval(rows, classes), **_of_decisions(rows, classes, positive, seed, resamples)}
        people = rows["participant_id"].nunique()
        lines += [(pipeline, split, metric, *found[metric], people, positive or "") for metric in METRICS]
    return pd.DataFrame(lines, columns=COLUMNS)


def auc_with_interval(rows: pd.DataFrame, classes: Sequence[str]) -> Estimate:
    """The AUC over these `classes`, and the ends of its 95% interval, from one pipeline's `rows` of predictions."""
    estimate = estimate_auc(rows, classes)
    variance = estimate.variance * training_widening(rows, estimate, 0.5)
    return estimate.value, *auc_interval(estimate.value, variance, _members(rows, classes))


def training_widening(rows: pd.DataFrame, estimate: Statistic, chance: float) -> float:
    """The factor on the variance of a metric's `estimate` from these `rows`, which is at `chance` for noise."""
    if instability := instability_of(rows):
        # A model of noise is all chance, however well its folds happen to agree. So where noise could have given the
        # result, the measured share is not relied on.
        errors_above_chance = (estimate.value - chance) / max(estimate.variance, 1e-12) ** 0.5
        instability = max(instability, float(np.interp(errors_above_chance, [2.5, 4.5], [1, 0])))
    return widening_for(rows, instability)


def instability_of(rows: pd.DataFrame) -> float:
    return float(rows["instability"].mean()) if "instability" in rows else 0.0


def _of_decisions(
    rows: pd.DataFrame, classes: Sequence[str], positive: str | None, seed: int, resamples: int
) -> dict[str, Estimate]:
    values, members = resampled_scores(rows, classes, positive, seed, resamples), _members(rows, classes)
    weights = prediction_weights(rows) / rows["repeat"].nunique()
    calls = np.array([weights[rows["predicted"] == name].sum() for name in classes])
    place = classes.index(positive) if positive else None
    widening = widening_for(rows, instability_of(rows))
    found = {}
    for metric, (value, *resampled) in values.items():
        variance = float(np.nanvar(resampled))
        found[metric] = value, *share_interval(metric, value, variance, widening, members, calls, place)
    return found


def widening_for(rows: pd.DataFrame, instability: float) -> float:
    """The factor on a variance for the chance in training, and for its being estimated from few groups."""
    freedom = max(groups_of(rows).nunique() - 1, 1)
    return (1 + _HEAVY_TAILS * instability) * (stats.t.ppf(0.975, freedom) / stats.norm.ppf(0.975)) ** 2


def _members(rows: pd.DataFrame, classes: Sequence[str]) -> np.ndarray:
    return rows.groupby("diagnosis")["participant_id"].nunique().reindex(classes, fill_value=0).to_numpy()


def resampled_scores(
    rows: pd.DataFrame, classes: Sequence[str], positive: str | None, seed: int, resamples: int = RESAMPLES
) -> dict[str, np.ndarray]:
    """Each metric of one pipeline's decisions: first as observed, then in each resample of its groups."""
    groups = groups_of(rows)
    diagnoses = rows["diagnosis"].groupby(groups)
    # Resampling within diagnoses keeps every class; converters form one stratum, however they convert.
    strata = diagnoses.first().where(diagnoses.nunique() == 1, "")
    cells = [groups, rows["repeat"], rows["diagnosis"], rows["predicted"]]
    shares = pd.Series(scoring_weights(rows), rows.index, name="weight")
    rows = shares.groupby(cells).sum().reset_index(["repeat", "diagnosis", "predicted"])
    # Groups with the same rows are interchangeable, so one stands for all `copies`, and only their number is drawn.
    patterns = pd.util.hash_pandas_object(rows.round(9), index=False).groupby(level=0).sum()
    _, kept, copies = np.unique(patterns, return_index=True, return_counts=True)
    kept, copies = np.sort(kept), copies[kept.argsort()]
    owners, strata = strata.index[kept].get_indexer(rows.index), strata.iloc[kept]
    rows, owners = rows[owners >= 0], owners[owners >= 0]
    by_stratum, weights = list(strata.groupby(strata).indices.values()), rows["weight"].to_numpy()
    truth, predicted = (pd.Index(classes).get_indexer(pd.Index(rows[name])) for name in ("diagnosis", "predicted"))
    repeats = rows.groupby("repeat").indices.values()
    place = classes.index(positive) if positive else None

    def mean_scores(counts: np.ndarray) -> np.ndarray:
        each = [scores(truth[own], predicted[own], counts[:, owners[own]] * weights[own], place) for own in repeats]
        return np.mean([[found[metric] for metric in OF_DECISIONS] for found in each], axis=0)

    results, random = [mean_scores(copies[None])], np.random.default_rng(seed)
    step = max(1, _WEIGHTS_AT_ONCE // len(strata))
    for size in np.diff([*range(0, resamples, step), resamples]):
        counts = np.empty((size, len(strata)))
        for members in by_stratum:
            counts[:, members] = random.multinomial(
                copies[members].sum(), copies[members] / copies[members].sum(), size
            )
        results.append(mean_scores(counts))
    return dict(zip(OF_DECISIONS, np.hstack(results), strict=True))


def scores(
    truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray, positive: int | None
) -> dict[str, np.ndarray]:
    """Each metric under each line of (resamples, rows) weights. Classes with no member are not scored."""
    present = np.unique(truth)
    scored = present if positive is None else [positive]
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
            "balanced_accuracy": per_class["recall"].mean(axis=1),
            "accuracy": hits.sum(axis=1) / total[:, 0],
            **{name: values[:, np.isin(present, scored)].mean(axis=1) for name, values in per_class.items()},
        }
