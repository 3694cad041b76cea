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

from neurocause import Settings, estimate_networks, evaluate, load_cohort
from neurocause.connectivity.braingan.estimator import BrainGAN
from neurocause.report.connectivity import network_summary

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


def shuffled(table: Path, folder: Path, seed: int = 0) -> Path:
    rows = pd.read_csv(table, sep="\t", dtype=str)
    rows["diagnosis"] = np.random.default_rng(seed).permutation(rows["diagnosis"].to_numpy())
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


def reliability() -> None:
    """Do weights repeat between seeds, and directions between halves of a real cohort?"""
    eyes = estimate_networks(DATA / "eyes" / "participants.tsv", RESULTS / "reports" / "eyes-networks")["braingan"]
    confidence = np.concatenate([network.confidence[network.edges] for network in eyes.individual.values()])
    print(network_summary("braingan", eyes.group), f"Median confidence in a scan: {np.median(confidence):.2f}.")
    for cohort in ("eyes", "abide"):
        scans = [scan.series() for scan in load_cohort(DATA / cohort / "participants.tsv").rows["timeseries"][:10]]
        one, other = (BrainGAN(random_state=seed).transform(scans) for seed in (0, 1))
        lowest = min(np.corrcoef(a.ravel(), b.ravel())[0, 1] for a, b in zip(one, other, strict=True))
        print(f"{cohort}: lowest correlation of weights between two seeds, over 10 scans: {lowest:.4f}")


def null_spread() -> None:
    """How far one shuffle can stray: the cheapest pipeline on 40 of them."""
    table, settings = DATA / "oasis1" / "participants.tsv", Settings(jobs=1, progress=False)
    with tempfile.TemporaryDirectory() as scratch:
        results = (
            evaluate(shuffled(table, Path(scratch), seed), models="clinical", settings=settings) for seed in range(40)
        )
        aucs = pd.DataFrame([result.metric("auc") for result in results])
    above = (aucs["ci_low"] > 0.5).sum()
    print(f"clinical: mean AUC {aucs['value'].mean():.3f}, SD {aucs['value'].std():.3f}; {above} intervals above 0.5")


if __name__ == "__main__":
    checks = {"reliability": reliability, "null": null_spread}
    for chosen in sys.argv[1:] or [*RUNS, *checks]:
        checks.get(chosen, partial(report, chosen))()
