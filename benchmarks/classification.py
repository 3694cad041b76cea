"""Development results on the real cohorts, each beside its references on the same folds.

python benchmarks/classification.py NAME ...
"""

import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import DATA, RESULTS, cached, command, show, timed, with_intervals

from neurocause import estimate_networks, load_cohort
from neurocause.connectivity.braingan.estimator import BrainGAN

# What is of no use to a comparison of scores.
PLAIN = 'explain = false\ncognitive_tests = "use"'
BRIEF = f"{PLAIN}\n[medblip]\ninner_folds = 3"  # in place of five networks per fold
# Name: cohort, options of `neurocause evaluate`, config file.
RUNS: dict[str, tuple[str, str, str]] = {
    "oasis1": ("oasis1", "", ""),
    "eyes": ("eyes", "", ""),
    "abide": ("abide", "", ""),
    "oasis1-shuffled": ("oasis1", "", PLAIN),
    "oasis1-ablation": ("oasis1", "--model mediad,mediad-attention --sweep ablation", PLAIN),
    "oasis1-sensitivity": ("oasis1", "--model mediad --sweep sensitivity --holdout", PLAIN),
    "oasis1-comparators": ("oasis1", "--model resnet,vit,orcnn,adrank,corf,hope,neurosymad,chebconv", PLAIN),
    "oasis1-medblip": ("oasis1", "--model medblip", BRIEF),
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
    cohort, options, config = RUNS[name]
    table, out = DATA / cohort / "participants.tsv", RESULTS / "reports" / name
    with tempfile.TemporaryDirectory() as scratch:
        table = shuffled(table, Path(scratch)) if name.endswith("shuffled") else table
        (Path(scratch) / "c.toml").write_text(config)
        evaluation = command("evaluate", table, "--out", out, "--config", Path(scratch) / "c.toml", *options.split())
        timed(evaluation)
    kinds = ("metrics", "operating_points", "classes", "probes")
    tables = {kind: pd.read_csv(out / f"{kind}.tsv", sep="\t") for kind in kinds}
    # Balanced accuracy is published for the balanced decision, which is the one that aims at it.
    balanced = tables.pop("operating_points").query("decision == 'balanced'")
    tables["metrics"] = pd.concat([tables["metrics"].query("metric == 'auc'"), balanced])
    return {kind: table.to_dict("list") for kind, table in tables.items()}


def report(name: str) -> None:
    stored = cached(f"classification/{name}", partial(run, name))
    show(name, with_intervals(stored["metrics"]))
    if name == RUNS[name][0]:
        classes = pd.DataFrame(stored["classes"]).query("pipeline == 'ensemble'").set_index("class")
        show("The ensemble by class", classes[["participants", "set_coverage", "set_size", "calibration_error"]])
        show("Probes", pd.DataFrame(stored["probes"]).set_index("probe"))


def reliability() -> None:
    """Do weights repeat between seeds, and how sure is one real scan of its directions?"""
    eyes = estimate_networks(DATA / "eyes" / "participants.tsv", RESULTS / "reports" / "eyes-networks")["braingan"]
    confidence = np.concatenate([network.confidence[network.edges] for network in eyes.individual.values()])
    print(f"Median confidence in a scan: {np.median(confidence):.2f}.")
    for cohort in ("eyes", "abide"):
        scans = [scan.series() for scan in load_cohort(DATA / cohort / "participants.tsv").rows["timeseries"][:10]]
        one, other = (BrainGAN(random_state=seed).transform(scans) for seed in (0, 1))
        lowest = min(np.corrcoef(a.ravel(), b.ravel())[0, 1] for a, b in zip(one, other, strict=True))
        print(f"{cohort}: lowest correlation of weights between two seeds, over 10 scans: {lowest:.4f}")


if __name__ == "__main__":
    checks = {"reliability": reliability}
    for chosen in sys.argv[1:] or [*RUNS, *checks]:
        checks.get(chosen, partial(report, chosen))()
