"""Whether MediAD ignores the scanner when no column names it, and which of its parts does that. Scans alone.

python benchmarks/mediator.py [clean|held-out|ablation|kinds] ...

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
from confounding import HIDDEN, Condition, measure, planted
from mediad_inputs import EVERYTHING
from mediad_inputs import measure as measure_clean
from scanner_effects import HELD_OUT

from neurocause import Settings
from neurocause.cohort.formats.volumes import FieldOfView
from neurocause.features.tissue_fractions import Tissues, change_for, tissue_maps
from neurocause.imaging.grid import Grid
from neurocause.lazy_array import LazyArray
from neurocause.models.tissue_inputs import TissueInputs
from neurocause.models.visits import Visits

COHORTS = {"oasis1": lambda: DATA / "oasis1" / "participants.tsv", "simulated": simulated_table}
# The first site's scans stay as they are.
SCANNERS = {1: ("ringing", "ghosting", "distortion"), 2: ("thick_slices", "s_curve", "denoising")}
DRAWS = 2  # the second swaps the scanners of the first and last class
TRACED, RESCANNED = 100, 20  # scans to fit the inputs to, and of those, to give each effect
# Each adds one part to the one before. None stands for `voxels`.
STEPS: dict[str, dict[str, Any] | None] = {
    "voxels": None,
    "fixed curves": {"tissue_fractions": False, "tau": 5e-4},
    "+ tissue fractions": {"scanner_directions": False, "focus": False, "tau": 0},
    "+ scanner directions": {"focus": False, "tau": 0},
    "+ focus": {"tau": 0},
    "+ consistency loss (the default)": {},
}
ENDS = ("voxels", "fixed curves", "+ consistency loss (the default)")


@cache
def on_held_out_scanner(source: Path, site: int, target: Path) -> Path:
    image: Any = nibabel.load(source)
    voxels = image.get_fdata(dtype=np.float32)
    for name in SCANNERS[site]:
        voxels = HELD_OUT[name](voxels, float(image.header.get_zooms()[0]))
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
    settings = Settings(repeats=2, jobs=1, estimators={"mediad": STEPS[step] or {}})
    models = {"voxels" if STEPS[step] is None else "mediad": {step: EVERYTHING}}
    return auc(measure_clean(folder / "participants.tsv", models, settings, SIMULATED // 2 * (cohort == "simulated")))


def planted_auc(cohort: str, step: str, training: str, networks: int, draw: int) -> float:
    table = planted(COHORTS[cohort](), "t1w", [], RESULTS / "cohorts" / f"held-out-{cohort}", draw, on_held_out_scanner)
    model = "voxels" if STEPS[step] is None else "mediad"
    condition = Condition(training, HIDDEN, (STEPS[step] or {}) | {"inner_folds": networks})
    return auc(measure(table, model, condition, cohort == "simulated", draw))


def by_draw(cohort: str, step: str, training: str, networks: int = 5) -> np.ndarray:
    case = cohort, step, training, 5 if STEPS[step] is None else networks
    return np.array([cached(f"mediator/{case} {draw}", partial(planted_auc, *case, draw)) for draw in range(DRAWS)])


def clean() -> None:
    def cell(cohort: str, step: str) -> float:
        return cached(f"mediator/clean {cohort} {step}", partial(clean_auc, cohort, step))

    show("No planted effect: AUC", pd.DataFrame({c: {step: cell(c, step) for step in ENDS} for c in COHORTS}))


def losses() -> None:
    for cohort in COHORTS:
        lines = {}
        for step in (ENDS[0], ENDS[-1]):
            fair, shortcut = (by_draw(cohort, step, training) for training in ("fair", "shortcut"))
            lines[step] = {"no shortcut": fair.mean(), "shortcut": shortcut.mean(), "lost": (fair - shortcut).mean()}
            lines[step] |= {f"lost in draw {draw + 1}": lost for draw, lost in enumerate(fair - shortcut)}
        show(f"{cohort}, held-out effects: AUC", pd.DataFrame(lines).T)


def ablation() -> None:
    cells = {c: {step: by_draw(c, step, "shortcut", networks=2).mean() for step in STEPS} for c in COHORTS}
    show("AUC under the shortcut, with two networks per fold", pd.DataFrame(cells))


def traces(cohort: str) -> dict[str, float]:
    """What each held-out kind leaves in MediAD's input: its mean at the 100 places that it moves most, in units of
    the people's standard deviation there. The inputs are fitted to unchanged scans."""
    table = COHORTS[cohort]()
    images: list[Any] = [nibabel.load(table.parent / name) for name in pd.read_csv(table, sep="\t")["t1w"][:TRACED]]
    affine, scans = images[0].affine, [image.get_fdata(dtype=np.float32) for image in images]
    grid = Grid.for_laptop(FieldOfView.of(scans[0].shape, affine))
    sizes, digests = grid.view.extent / grid.shape, [f"{number:x}" for number in range(TRACED)]

    def visits(volumes: list[np.ndarray]) -> Visits:
        maps = [tissue_maps(grid.resample(v, affine), sizes, d) for v, d in zip(volumes, digests, strict=False)]
        changes = np.array([change_for(digest) for digest in digests[: len(maps)]])
        tissues = Tissues(LazyArray.of(maps), changes, tuple(2 * sizes))
        return Visits(pd.DataFrame(index=range(len(maps))), volumes=tissues.maps, tissues=tissues)

    inputs = TissueInputs.fit(unchanged := visits(scans), np.ones(TRACED), ignore_scanners=True)
    own, found = np.asarray(inputs(unchanged), np.float32), {}
    spread = np.maximum(own.std(axis=0), 0.5)  # half the usual one, for places that hardly vary
    for name, effect in HELD_OUT.items():
        changed = np.asarray(inputs(visits([effect(scan, affine[0, 0]) for scan in scans[:RESCANNED]])), np.float32)
        found[name] = float(np.sort(np.abs((changed - own[:RESCANNED]).mean(axis=0) / spread), None)[-100:].mean())
    return found


def kinds() -> None:
    cells = {cohort: cached(f"mediator/kinds {cohort}", partial(traces, cohort)) for cohort in COHORTS}
    show("What is left of each kind, in standard deviations", pd.DataFrame(cells), digits=1)


if __name__ == "__main__":
    parts = {"clean": clean, "held-out": losses, "ablation": ablation, "kinds": kinds}
    for part in sys.argv[1:] or parts:
        parts[part]()
