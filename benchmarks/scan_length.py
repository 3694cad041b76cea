"""What the sampling of series predicts by itself. 0.5 is right.

python benchmarks/scan_length.py

ABIDE's controls at NYU get labels at random, and those labelled as patients lose frames. The AUCs are means over draws.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import DATA, cached, show

import neurocause as nc

MODELS = "tangent+svm,partial+svm,pearson+svm,granger+logistic,braingan+svm"
DRAWS = 3


def censored(series: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """About a quarter of the frames, in bursts of three."""
    is_lost = np.convolve(random.random(len(series)) < 0.09, np.ones(3), "same") > 0
    return np.where(is_lost[:, None], np.nan, series)


# What happens to a patient's series, and their repetition time. The controls' is 2 s.
CHANGES = {
    "nothing": (lambda series, random: series, 2),
    "125 of 176 volumes": (lambda series, random: series[:125], 2),
    "a quarter censored": (censored, 2),
    "twice the repetition time": (lambda series, random: series[::2], 4),
}


def measure(change: str, draw: int) -> dict[str, float]:
    rows = pd.read_csv(DATA / "abide" / "participants.tsv", sep="\t").query("site == 'NYU' and diagnosis == 'control'")
    random, (alter, tr) = np.random.default_rng(draw), CHANGES[change]
    ill = random.permutation(len(rows)) % 2 == 1
    with tempfile.TemporaryDirectory() as folder:
        for number, (name, is_ill) in enumerate(zip(rows["timeseries"], ill, strict=True)):
            series = np.load(DATA / "abide" / name).astype(float)
            np.save(Path(folder) / f"{number}.npy", alter(series, random) if is_ill else series)
        rows = rows[["participant_id"]].assign(diagnosis=np.where(ill, "AD", "CN"), tr=np.where(ill, tr, 2))
        rows["timeseries"] = [f"{number}.npy" for number in range(len(rows))]
        rows.to_csv(table := Path(folder) / "t.csv", index=False)
        result = nc.evaluate(table, models=MODELS, settings=nc.Settings(progress=False))
    aucs = result.metrics.query("metric == 'auc'").set_index("pipeline")["value"].to_dict()
    return aucs | {"significant connections": int((result.explanations["connections"]["p_corrected"] <= 0.05).sum())}


if __name__ == "__main__":
    means = {
        change: pd.DataFrame(
            cached(f"scan_length/{change} {draw}", partial(measure, change, draw)) for draw in range(DRAWS)
        ).mean()
        for change in CHANGES
    }
    show(f"Means of {DRAWS} draws", pd.DataFrame(means).T, 2)
