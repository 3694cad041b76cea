"""How often a 95% interval holds the true value, beside the percentiles of the same resamples.

python benchmarks/intervals.py

The classes' scores are simulated: normal, and 1, 2.4 or 3.3 deviations apart; or 5 apart, with 5% or 20% of the
patients scoring like the first class.
"""

from itertools import product

import numpy as np
import pandas as pd
from common import show
from scipy.special import softmax

from neurocause.evaluation.metrics import METRICS, resampled_scores, summarise

SIZES = [(10, 10), (50, 10), (135, 30), (135, 70, 30)]
SCORES = [(1, 0), (2.4, 0), (3.3, 0), (5, 0.05), (5, 0.2)]  # separation, and the share who look healthy
COHORTS, RESAMPLES = 400, 400


def predictions(sizes: np.ndarray, separation: float, look_healthy: float, random: np.random.Generator) -> pd.DataFrame:
    classes = np.arange(len(sizes))
    truth = np.repeat(classes, sizes)
    looks = truth * (random.random(len(truth)) >= look_healthy)
    shares = softmax(-((random.normal(separation * looks)[:, None] - separation * classes) ** 2) / 2, axis=1)
    rows = pd.DataFrame(shares).add_prefix("p_").assign(pipeline="any", split="cv", repeat=1)
    return rows.assign(participant_id=rows.index, diagnosis=truth.astype(str), predicted=shares.argmax(1).astype(str))


def coverage(sizes: tuple[int, ...], separation: float, look_healthy: float) -> pd.DataFrame:
    random, classes, held = np.random.default_rng(0), [*map(str, range(len(sizes)))], []
    population = predictions(5000 * np.array(sizes), separation, look_healthy, random)
    true = np.ravel([*resampled_scores(population, classes, 0, 0).values()])
    for seed in range(COHORTS):
        rows = predictions(np.array(sizes), separation, look_healthy, random)
        ours = summarise(rows, classes, seed, RESAMPLES)[["ci_low", "ci_high"]].to_numpy().T
        resampled = np.array([*resampled_scores(rows, classes, seed, RESAMPLES).values()])[:, 1:]
        plain = np.percentile(resampled, [2.5, 97.5], axis=1)
        held.append([(low <= true) & (true <= high) for low, high in (ours, plain)])
    return pd.DataFrame(np.mean(held, axis=0), index=["ours", "percentiles"], columns=METRICS)


if __name__ == "__main__":
    table = pd.concat({f"{sizes} {kind}": coverage(sizes, *kind) for sizes, kind in product(SIZES, SCORES)})
    show("By class sizes and separation", table, 2)
    show("Over those", table.groupby(level=1).agg(["min", "mean"]).stack(), 2)
