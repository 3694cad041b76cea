"""What do FreeSurfer's volumes, cortical thickness and CSF markers add, and does a block of noise seem to add anything?

python benchmarks/blocks.py [freesurfer] [thickness] [csf] [noise] [ensemble]
"""

import sys
from typing import Any

import numpy as np
import pandas as pd
from common import DATA, cached, show

from neurocause import Settings, evaluate, load_cohort

MEASURES = DATA / "measures"
FREESURFER = [MEASURES / f"oasis1_{name}.tsv" for name in ("aseg", "lh_aparc", "rh_aparc")]
COHORTS, PEOPLE, NOISE_FIELDS = 100, 150, 30
SEEDS = 5
SHOWN = [
    "alone",
    "alone_low",
    "alone_high",
    "clinical",
    "with_clinical",
    "gain",
    "gain_low",
    "gain_high",
    "participants",
]


def oasis(tables: dict[str, Any]) -> Any:
    """The people of OASIS-1 who have FreeSurfer's volumes."""
    cohort = load_cohort(DATA / "oasis1" / "participants.tsv", Settings(tables=tables))
    return cohort.without(~cohort.has("left_hippocampus"), "no FreeSurfer volumes")


def added_value(cohort: Any, block: str, **settings: Any) -> dict[str, Any]:
    table = evaluate(cohort, models=f"{block}+logistic", settings=Settings(explain=False, **settings)).blocks
    return table.set_index("block").loc[block, SHOWN].astype(float).to_dict()


def without_scans(cohort: Any) -> Any:
    return cohort.ignoring(["t1w"], "not part of this question")


def freesurfer() -> dict[str, Any]:
    cohort = without_scans(oasis({"fs": FREESURFER}))
    uncorrected = cohort.ignoring(["estimatedtotalintracranialvol"], "to show what the correction does")
    return {"corrected for head size": added_value(cohort, "fs"), "without head size": added_value(uncorrected, "fs")}


def thickness() -> dict[str, Any]:
    cohort = without_scans(oasis({"fs": FREESURFER, "thickness": MEASURES / "oasis1_thickness.tsv"}))
    return {"ANTs thickness": added_value(cohort.ignoring(cohort.schema.blocks["fs"], "another question"), "thickness")}


def csf() -> dict[str, Any]:
    """Against age, sex and APOE genotype."""
    panel = pd.read_csv(MEASURES / "csf_panel.csv")
    markers = ["tau", "p_tau", "Ab_42"]
    frame = panel[["participant_id", "diagnosis", "age", "male", "Genotype", *markers]]
    return {"tau and amyloid": added_value(frame, "csf", blocks={"csf": markers})}


def noise() -> dict[str, Any]:
    """Simulated cohorts with one telling clinical field, and a block that has nothing to do with the diagnosis."""
    gains = []
    for seed in range(COHORTS):
        random, ill = np.random.default_rng(seed), np.arange(PEOPLE) % 2
        frame = pd.DataFrame(random.normal(size=(PEOPLE, NOISE_FIELDS))).add_prefix("noise_")
        frame = frame.assign(diagnosis=np.array(["CN", "AD"])[ill], score=random.normal(size=PEOPLE) + ill)
        described = {name: {"Role": "feature", "Block": "noise"} for name in frame.filter(like="noise")}
        gains.append(
            added_value(load_cohort(frame, descriptions=described), "noise", seed=seed, jobs=1, progress=False)
        )
    table = pd.DataFrame(gains)
    shares = {"significant gain": (table["gain_low"] > 0).mean(), "significant loss": (table["gain_high"] < 0).mean()}
    return {f"{COHORTS} simulated cohorts": shares | {"mean gain": table["gain"].mean()}}


def ensemble() -> dict[str, Any]:
    """The default pipelines, with the T1 slabs. How the folds are dealt matters as much as the last digit aimed at."""
    cohort, aucs = oasis({"fs": FREESURFER}), {}
    for seed in range(SEEDS):
        metrics = evaluate(cohort, settings=Settings(explain=False, cognitive_tests="use", seed=seed)).metrics
        aucs[seed] = metrics.query("metric == 'auc'").set_index("pipeline")["value"]
    table = pd.DataFrame(aucs)
    return table.agg(["mean", "min", "max"], axis=1).assign(default=table[0]).T.to_dict()


if __name__ == "__main__":
    for measure in (freesurfer, thickness, csf, noise, ensemble):
        if measure.__name__ in sys.argv[1:] or not sys.argv[1:]:
            show(measure.__name__, pd.DataFrame(cached(f"blocks/{measure.__name__}", measure)).T)
