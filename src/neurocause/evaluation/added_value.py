"""What each block and each kind of scan predicts alone, and what it adds to the clinical fields."""

from collections.abc import Mapping

import pandas as pd

from neurocause.cohort.cohort import KEYS
from neurocause.evaluation.comparisons import difference
from neurocause.evaluation.scoring import Scoring
from neurocause.models.ensemble import Ensemble
from neurocause.models.predictor import BasePredictor, Predictor
from neurocause.models.stacking import StackedPredictor

CLINICAL = "clinical"
COLUMNS = [
    *("block", "metric", "alone", "gain", "gain_low", "gain_high", "p_value"),
    *("alone_low", "alone_high", "clinical", "with_clinical", "participants", "pipeline"),
]


def added_value_predictors(
    alone: Mapping[str, Predictor], clinical: Predictor | None, combiner: Ensemble
) -> dict[str, BasePredictor]:
    """`alone` has a predictor for each input. Each is stacked with `clinical`, so their fits serve both."""
    predictors: dict[str, BasePredictor] = {_alone(name): each for name, each in alone.items()}
    if clinical and alone:
        predictors[CLINICAL] = clinical
        predictors |= {_joined(name): StackedPredictor([clinical, each], combiner) for name, each in alone.items()}
    return predictors


def added_value_table(
    alone: Mapping[str, Predictor], predictions: Mapping[str, pd.DataFrame], scoring: Scoring
) -> pd.DataFrame:
    """From the `predictions` of `added_value_predictors`. Every figure of a row is among those who have its input."""
    lines = []
    for name, predictor in alone.items():
        own = predictions[_alone(name)]
        line = {"block": name, "metric": scoring.metric, "participants": own["participant_id"].nunique()}
        line |= dict(zip(("alone", "alone_low", "alone_high"), scoring.with_interval(own), strict=True))
        if CLINICAL in predictions:
            without, joined = (predictions[each].merge(own[[*KEYS, "repeat"]]) for each in (CLINICAL, _joined(name)))
            line["clinical"], line["with_clinical"] = (scoring.estimate(each).value for each in (without, joined))
            if gain := difference(joined, without, scoring):
                line |= {"gain": gain.value, "gain_low": gain.low, "gain_high": gain.high, "p_value": gain.p_value}
        lines.append(line | {"pipeline": predictor.name})
    return pd.DataFrame(lines, columns=COLUMNS)


def _alone(name: str) -> str:
    return f"{name} alone"


def _joined(name: str) -> str:
    return f"{name} with {CLINICAL}"
