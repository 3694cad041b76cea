"""Development results on the real cohorts, each beside its references on the same folds.

python benchmarks/classification.py NAME ...
"""

import shutil
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import DATA, RESULTS, remembered, show, with_intervals

from neurocause import Settings, evaluate, load_cohort
from neurocause.connectivity.braingan.estimator import BrainGAN

# Three networks per fold instead of five, for the runs that would take longest.
BRIEF = {"estimators": {name: {"inner_folds": 3} for name in ("mediad", "mediad-attention", "medblip")}}
# Name: cohort, arguments of `evaluate`, settings.
RUNS: dict[str, tuple[str, dict[str, Any], dict[str, Any]]] = {
    "oasis1": ("oasis1", {}, {}),
    "eyes": ("eyes", {}, {}),
    "abide": ("abide", {}, {}),
    "oasis1-shuffled": ("oasis1", {}, {}),
    "eyes-shuffled": ("eyes", {}, {}),
    "eyes-pooling": ("eyes", {"models": "hgnn", "sweeps": ["pooling"]}, {}),
    "oasis1-ablation": ("oasis1", {"models": "mediad,mediad-attention", "sweeps": ["ablation"]}, BRIEF),
    "oasis1-sensitivity": ("oasis1", {"models": "mediad", "sweeps": ["sensitivity"]}, {"holdout": True}),
    "oasis1-comparators": ("oasis1", {"models": "resnet,vit,orcnn,adrank,corf,hope,neurosymad,chebconv"}, {}),
    "oasis1-medblip": ("oasis1", {"models": "medblip"}, BRIEF),
}


def shuffled(table: Path, folder: Path) -> Path:
    rows = pd.read_csv(table, sep="\t", dtype=str)
    rows["diagnosis"] = np.random.default_rng(0).permutation(rows["diagnosis"].to_numpy())
    for column in {"t1w", "timeseries"} & set(rows):
        rows[column] = [str(table.parent / name) for name in rows[column]]
    if table.with_suffix(".json").exists():
        shutil.copyfile(table.with_suffix(".json"), folder / "participants.json")
    rows.to_csv(folder / "participants.tsv", sep="\t", index=False)
    return folder / "participants.tsv"


def run(name: str) -> dict[str, Any]:
    """A run with default settings starts from an empty cache, so that its time is a first run's."""
    cohort, arguments, settings = RUNS[name]
    table = DATA / cohort / "participants.tsv"
    with tempfile.TemporaryDirectory() as scratch:
        table = shuffled(table, Path(scratch)) if name.endswith("shuffled") else table
        cache = Path(scratch) / "cache" if name == cohort else None
        started = time.perf_counter()
        result = evaluate(table, RESULTS / "reports" / name, settings=Settings(cache=cache, **settings), **arguments)
        return {"seconds": time.perf_counter() - started, "metrics": result.metrics.to_dict("list")}


def report(name: str) -> None:
    stored = remembered(f"classification/{name}", partial(run, name))
    show(f"{name}: {stored['seconds']:.0f} s", with_intervals(stored["metrics"]))


def seed_agreement() -> None:
    for cohort in ("eyes", "abide"):
        scans = [scan.series() for scan in load_cohort(DATA / cohort / "participants.tsv").rows["timeseries"][:10]]
        one, other = (BrainGAN(random_state=seed).transform(scans) for seed in (0, 1))
        lowest = min(np.corrcoef(a.ravel(), b.ravel())[0, 1] for a, b in zip(one, other, strict=True))
        print(f"{cohort}: lowest correlation of weights between two seeds, over 10 scans: {lowest:.4f}")


if __name__ == "__main__":
    for chosen in sys.argv[1:] or [*RUNS, "seeds"]:
        seed_agreement() if chosen == "seeds" else report(chosen)
