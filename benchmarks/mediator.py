"""Whether MediAD ignores the scanner when no column names it, and which of its parts does that. Scans alone.

python benchmarks/mediator.py [clean|held-out|development|ablation] ...

The shortcut is that of confounding.py: each of three classes has a scanner of its own 90% of the time in training, and
10% in testing. The loss is against a model that is trained without the shortcut and tested on the same scans.
"""

import sys
from functools import cache, partial
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
import pandas as pd
from common import DATA, RESULTS, SIMULATED, cached, show, simulated_table
from confounding import Condition, measure, planted
from mediad_inputs import EVERYTHING
from mediad_inputs import measure as measure_clean
from scanner_effects import SCANNERS

from neurocause import Settings

COHORTS = {"oasis1": lambda: DATA / "oasis1" / "participants.tsv", "simulated": simulated_table}
DRAWS = 2  # the second swaps the scanners of the first and last class
# Each adds one part to the one before. None stands for `voxels`.
STEPS: dict[str, dict[str, Any] | None] = {
    "voxels": None,
    "fixed curves": {"tissue_fractions": False, "tau": 5e-4},
    "+ tissue fractions": {"scanner_directions": False, "focus": False, "tau": 0},
    "+ scanner directions": {"focus": False, "tau": 0},
    "+ focus": {"tau": 0},
    "+ consistency loss": {},
    "+ scanner groups (the default)": {},
}
BEFORE, DEFAULT = "fixed curves", "+ scanner groups (the default)"


@cache
def rescanned(kinds: str, source: Path, site: int, target: Path) -> Path:
    image: Any = nibabel.load(source)
    voxels = image.get_fdata(dtype=np.float32)
    for effect in SCANNERS[kinds][site - 1]:
        voxels = effect(voxels, float(image.header.get_zooms()[0]))
    path = target.with_suffix(".nii")
    nibabel.save(nibabel.Nifti1Image((1000 * voxels / voxels.max()).astype(np.int16), image.affine), path)
    return path


def auc(rows: Any) -> float:
    return float(pd.DataFrame(rows).query("metric == 'auc'")["value"].item())


def clean_auc(cohort: str, step: str) -> float:
    """On the scans as they are: two repeats of five folds, or the simulated cohort's one split."""
    rows = pd.read_csv(table := COHORTS[cohort](), sep="\t")
    folder = RESULTS / "cohorts" / f"scans-alone-{cohort}"
    folder.mkdir(parents=True, exist_ok=True)
    rows = rows[["participant_id", "diagnosis"]].assign(t1w=[table.parent / name for name in rows["t1w"]])
    rows.to_csv(folder / "participants.tsv", sep="\t", index=False)
    (folder / "participants.json").write_text('{"t1w": {"Preprocessed": true}}')
    settings = Settings(repeats=2, find_scanners=step == DEFAULT, estimators={"mediad": STEPS[step] or {}})
    models = {"voxels" if STEPS[step] is None else "mediad": {step: EVERYTHING}}
    return auc(measure_clean(folder / "participants.tsv", models, settings, SIMULATED // 2 * (cohort == "simulated")))


def planted_auc(kinds: str, cohort: str, step: str, training: str, networks: int, draw: int) -> float:
    folder = RESULTS / "cohorts" / f"{kinds}-{cohort}"
    table = planted(COHORTS[cohort](), "t1w", [], folder, draw, partial(rescanned, kinds))
    model, changes = "voxels" if STEPS[step] is None else "mediad", (STEPS[step] or {}) | {"inner_folds": networks}
    condition = Condition(training, {"find_scanners": step == DEFAULT}, changes, site_is_hidden=True)
    return auc(measure(table, model, condition, cohort == "simulated", draw))


def by_draw(kinds: str, cohort: str, step: str, training: str, networks: int = 3) -> np.ndarray:
    case = kinds, cohort, step, training, 5 if STEPS[step] is None else networks
    return np.array([cached(f"mediator/{case} {draw}", partial(planted_auc, *case, draw)) for draw in range(DRAWS)])


def clean() -> None:
    def cell(cohort: str, step: str) -> float:
        return cached(f"mediator/clean {cohort} {step}", partial(clean_auc, cohort, step))

    cells = {cohort: {step: cell(cohort, step) for step in ("voxels", BEFORE, DEFAULT)} for cohort in COHORTS}
    show("No planted effect: AUC", pd.DataFrame(cells))


def losses(kinds: str) -> None:
    lines = {}
    for cohort in COHORTS:
        fair, shortcut = (by_draw(kinds, cohort, DEFAULT, training) for training in ("fair", "shortcut"))
        lines[cohort] = {"no shortcut": fair.mean(), "shortcut": shortcut.mean(), "lost": (fair - shortcut).mean()}
        lines[cohort] |= {f"lost in draw {draw + 1}": lost for draw, lost in enumerate(fair - shortcut)}
    show(f"mediad, {kinds} effects: AUC", pd.DataFrame(lines).T)


def ablation() -> None:
    cells = {c: {step: by_draw("development", c, step, "shortcut", 2).mean() for step in STEPS} for c in COHORTS}
    show("AUC under the shortcut, with two networks per fold", pd.DataFrame(cells))


if __name__ == "__main__":
    parts = {"clean": clean, **{kinds: partial(losses, kinds) for kinds in SCANNERS}, "ablation": ablation}
    for part in sys.argv[1:] or parts:
        parts[part]()
