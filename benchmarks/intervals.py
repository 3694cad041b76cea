"""How often a 95% interval holds the true value, and how often a comparison finds a gap. All data are simulated.

python benchmarks/intervals.py [coverage] [power] [fixed]

coverage  `evaluate --model clinical` on tables of normal fields. The true AUC is that of the model which `train` fits
          to the same table, in closed form; `expected` is its mean over the tables.
power     `clinical` against `demographics`, which reads only `age`.
fixed     Scores of a fixed model with small classes: normal, and 1, 2.4 or 3.3 deviations apart; or 5 apart, with 5%
          or 20% of the patients scoring like the first class.
"""

import sys
import tempfile
from functools import partial
from itertools import product
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from common import cached, show
from scipy.special import softmax
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

import neurocause as nc
from neurocause.evaluation.metrics import METRICS, summarise

# People, fields, the true AUC of the best possible model, and one in how many is a patient.
TABLES = [
    *[(60, 5, 0.5, 2), (100, 5, 0.5, 2), (100, 5, 0.5, 5), (200, 30, 0.5, 2), (1000, 5, 0.5, 2)],
    *[(60, 5, 0.8, 2), (200, 5, 0.65, 2), (200, 30, 0.8, 2), (1000, 5, 0.8, 2)],
]
# The AUC of age, and that of age with a marker. In the last two, the marker is noise and the gap is none.
GAPS = [(0.6, 0.7), (0.7, 0.8), (0.8, 0.9), (0.5, 0.5), (0.75, 0.75)]
RUNS = 200
SIZES = [(10, 10), (50, 10), (135, 30), (135, 70, 30)]
SCORES = [(1, 0), (2.4, 0), (3.3, 0), (5, 0.05), (5, 0.2)]  # separation, and the share who look healthy


def distance_for(auc: float) -> float:
    return float(norm.ppf(auc) * 2**0.5)


def written(folder: str, ill: np.ndarray, fields: pd.DataFrame) -> tuple[Path, nc.Settings]:
    rows = fields.round(3).assign(participant_id=[f"p{n}" for n in fields.index], diagnosis=np.where(ill, "AD", "CN"))
    rows.to_csv(table := Path(folder) / "t.csv", index=False)
    return table, nc.Settings(jobs=1, progress=False, explain=False, cache=Path(folder) / "cache")


def one_interval(people: int, width: int, best: float, one_in: int, seed: int) -> list[float]:
    random, ill = np.random.default_rng([seed, people, width, one_in]), np.arange(people) % one_in == 0
    shift = np.full(width, distance_for(best) / width**0.5)
    fields = pd.DataFrame(random.normal(ill[:, None] * shift)).add_prefix("x")
    with tempfile.TemporaryDirectory() as folder:
        table, settings = written(folder, ill, fields)
        result = nc.evaluate(table, models="clinical", settings=settings)
        model = nc.train(table, model="clinical", settings=settings).predictor.parts[0].estimator
    # The log odds are all but linear in the fields, so their slopes give the AUC in the population.
    odds = [model.log_odds(pd.DataFrame(sign * np.eye(width), columns=fields.columns)) @ [-1, 1] for sign in (1, -1)]
    slopes = odds[0] - odds[1]
    true = norm.cdf(slopes @ shift / np.linalg.norm(slopes) / 2**0.5)
    pooled = roc_auc_score(result.predictions["diagnosis"] == "AD", result.predictions["p_AD"])
    return [*result.metric("auc")[["value", "ci_low", "ci_high"]], true, pooled]


def one_comparison(alone: float, together: float, seed: int) -> list[float]:
    random, ill = np.random.default_rng([seed, round(100 * together)]), np.arange(200) % 2 == 0
    marker = (distance_for(together) ** 2 - distance_for(alone) ** 2) ** 0.5
    fields = {"age": 72 + 6 * random.normal(ill * distance_for(alone)), "marker": random.normal(ill * marker)}
    with tempfile.TemporaryDirectory() as folder:
        table, settings = written(folder, ill, pd.DataFrame(fields))
        found = nc.evaluate(table, models="clinical,demographics", settings=settings).comparisons.iloc[0]
    return [found["difference"], found["p_value"]]


def runs(function: partial) -> np.ndarray:
    def compute() -> list[list[float]]:
        return joblib.Parallel(-1)(joblib.delayed(function)(seed) for seed in range(RUNS))

    return np.array(cached(f"intervals/{function.func.__name__}{function.args}", compute))


def coverage() -> None:
    lines = {}
    for setting in TABLES:
        auc, low, high, true, pooled = runs(partial(one_interval, *setting)).T
        lines[str(setting)] = {
            "expected": true.mean(),
            "mean AUC": auc.mean(),
            "if pooled": pooled.mean(),
            "holds true": ((low <= true) & (true <= high)).mean(),
            "holds expected": ((low <= true.mean()) & (true.mean() <= high)).mean(),
            "width / needed": (high - low).mean() / (2 * 1.96 * auc.std()),
        }
    show(f"By people, fields, best AUC and one patient in; {RUNS} tables each", pd.DataFrame(lines).T)


def power() -> None:
    found = {str(gap): runs(partial(one_comparison, *gap)) for gap in GAPS}
    lines = {name: {"mean gap": own[:, 0].mean(), "p < 0.05": (own[:, 1] < 0.05).mean()} for name, own in found.items()}
    show(f"By the true AUCs; {RUNS} tables of 200 people each", pd.DataFrame(lines).T)


def scored(sizes: np.ndarray, separation: float, look_healthy: float, random: np.random.Generator) -> pd.DataFrame:
    classes = np.arange(len(sizes))
    truth = np.repeat(classes, sizes)
    looks = np.where(random.random(len(truth)) < look_healthy, 0, truth)
    shares = softmax(-((random.normal(separation * looks)[:, None] - separation * classes) ** 2) / 2, axis=1)
    rows = pd.DataFrame(shares).add_prefix("p_").assign(pipeline="any", split="cv", repeat=1)
    rows = rows.assign(participant_id=rows.index, diagnosis=truth.astype(str), predicted=shares.argmax(1).astype(str))
    resamples = 400 if len(rows) < 1000 else 2
    return summarise(rows, [*map(str, classes)], "1" if len(sizes) == 2 else None, 0, resamples).set_index("metric")


def fixed_coverage(sizes: tuple[int, ...], kind: tuple[float, float]) -> pd.Series:
    random = np.random.default_rng(0)
    true = scored(2000 * np.array(sizes), *kind, random)["value"]
    found = (scored(np.array(sizes), *kind, random) for _ in range(400))
    return pd.concat([true.between(each["ci_low"], each["ci_high"]) for each in found], axis=1).mean(axis=1)[METRICS]


def fixed() -> None:
    table = pd.DataFrame(joblib.Parallel(-1)(joblib.delayed(fixed_coverage)(*each) for each in product(SIZES, SCORES)))
    show("Over 20 settings of 400 cohorts", table.agg(["mean", "min"]), 2)


if __name__ == "__main__":
    for name in sys.argv[1:] or ["coverage", "power", "fixed"]:
        {"coverage": coverage, "power": power, "fixed": fixed}[name]()
