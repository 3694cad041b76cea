"""A planted site effect that matches the diagnosis 90% of the time in training, and 10% in testing.

python benchmarks/confounding.py [simulated-t1|simulated-fmri|oasis1|eyes]

Each person is scanned at one site for training with the shortcut, at one for training without it, and at one for
the test. So every line of a table is tested on the same scans.
"""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
import pandas as pd
from common import DATA, RESULTS, SIMULATED, cached, show, simulated_table
from scipy import ndimage

from neurocause import Settings, cross_validate, load_cohort
from neurocause.cohort.formats.series import read_series
from neurocause.evaluation import Fold, StudyDesign, prediction_table, summarise
from neurocause.participants import deal_folds
from neurocause.study.planning import Request

Rescan = Callable[[Path, int, Path], Path]  # a scan, a site and where to write it


@dataclass(frozen=True)
class Condition:
    """`mediad` are changes to MediAD, which only the cohorts with volumes run."""

    training: str
    settings: dict[str, Any]
    mediad: dict[str, Any] | None = None
    site_is_hidden: bool = False


REDRAWN = ("No shortcut, not adjusted", "Observed, the default")  # the others use the first draw of sites only
UNADJUSTED, NO_FRONT_DOOR = {"adjust": False}, {"front_door": "none", "tau": 0}
CONDITIONS = {
    "No shortcut, not adjusted": Condition("fair", UNADJUSTED),
    "No shortcut, adjusted": Condition("fair", {}),
    "Observed, the default": Condition("shortcut", {}),
    "Observed, back-door only": Condition("shortcut", {}, NO_FRONT_DOOR),
    "Not adjusted": Condition("shortcut", UNADJUSTED),
    "Not adjusted, no front-door": Condition("shortcut", UNADJUSTED, NO_FRONT_DOOR),
    "Hidden, the default": Condition("shortcut", {}, site_is_hidden=True),
    "Hidden, infer_sites": Condition("shortcut", UNADJUSTED | {"infer_sites": True}),
}


def scanned_volume(source: Path, site: int, target: Path) -> Path:
    """Another scanner: its own contrast and smooth shading, and for the third a slight blur."""
    image: Any = nibabel.load(source)
    voxels = image.get_fdata(dtype=np.float32)
    shading = ndimage.zoom(np.random.default_rng(site).normal(size=(5, 5, 5)), np.divide(voxels.shape, 5), order=1)
    voxels = (voxels / voxels.max()) ** (1.15 if site == 1 else 0.85) * (1 + 0.05 * shading / shading.std())
    if site == 2:
        voxels = ndimage.gaussian_filter(voxels, 1 / np.array(image.header.get_zooms()[:3]))
    path = target.with_suffix(".nii")
    nibabel.save(nibabel.Nifti1Image((1000 * voxels).astype(np.int16), image.affine), path)
    return path


def scanned_series(source: Path, site: int, target: Path) -> Path:
    """Another scanner: a fluctuation of its own, which reaches each region with a strength of its own."""
    series = read_series(source).values
    pattern = np.random.default_rng(site).normal(0, 0.5, series.shape[1])
    fluctuation = np.random.default_rng([site, *source.name.encode()]).normal(size=len(series))
    np.save(path := target.with_suffix(".npy"), series + np.outer(fluctuation, pattern * series.std(axis=0)))
    return path


def sites(labels: np.ndarray, matching: float, random: np.random.Generator) -> np.ndarray:
    """As many sites as classes. `matching` of each class is at its own site, and the rest evenly at the others."""
    count, found = labels.max() + 1, labels.copy()
    for label in range(count):
        members = random.permutation(np.flatnonzero(labels == label))
        moved = members[round(matching * len(members)) :]
        found[moved] = (label + 1 + np.arange(len(moved)) % (count - 1)) % count
    return found


def planted(table: Path, column: str, fields: list[str], folder: Path, draw: int, rescan: Rescan) -> Path:
    """In odd draws the sites swap their classes, since a scanner's effect may resemble the disease or oppose it."""
    rows, random = pd.read_csv(table, sep="\t", dtype=str), np.random.default_rng(draw)
    labels = rows["diagnosis"].map(load_cohort(table, scans=[]).schema.classes.index).to_numpy()
    rescan, versions = cache(rescan), []
    folder.mkdir(parents=True, exist_ok=True)
    for role, matching in {"shortcut": 0.9, "fair": 1 / (labels.max() + 1), "test": 0.1}.items():
        where = sites(labels, matching, random)
        where = labels.max() - where if draw % 2 else where
        files = [
            rescan(table.parent / name, site, folder / f"{row}-{site}") if site else table.parent / name
            for row, (name, site) in enumerate(zip(rows[column], where, strict=True))
        ]
        session = f"{role}:" + rows.get("session_id", "")
        versions.append(
            rows[["participant_id", "diagnosis", *fields]].assign(session_id=session, site=where, **{column: files})
        )
    pd.concat(versions).to_csv(folder / "participants.tsv", sep="\t", index=False)
    (folder / "participants.json").write_text(json.dumps({"t1w": {"Preprocessed": True}}))
    return folder / "participants.tsv"


def measure(table: Path, models: str, condition: Condition, simulated: bool, draw: int) -> list[dict[str, Any]]:
    estimators = {"mediad": condition.mediad or {}}
    settings = Settings(decision="balanced", default_method="braingan", estimators=estimators, **condition.settings)
    cohort = load_cohort(table)
    cohort = cohort.ignoring(["site"], "not recorded") if condition.site_is_hidden else cohort
    roles = cohort.rows["session_id"].str.partition(":")[0]
    cohort = cohort.without(~roles.isin([condition.training, "test"]).to_numpy(), "another condition")
    is_test = (roles[cohort.rows.index] == "test").to_numpy()
    if simulated:
        known = pd.factorize(cohort.participants)[0] < SIMULATED // 2
        cohort = cohort.without(known == is_test, "not needed")
        test = is_test[known != is_test]
        folds = [Fold(1, 1, ~test, test)]
    else:
        part = deal_folds(cohort.labels, cohort.participants, 5, draw)
        folds = [Fold(1, k + 1, (part != k) & ~is_test, (part == k) & is_test) for k in range(5)]
    study = StudyDesign.of(cohort, settings)
    # Scans of one person from two scanners are no duplicates to be found.
    people = pd.factorize(cohort.participants)[0]
    study = replace(study, labels=replace(study.labels, participants=people, groups=people))
    predictors = {spec.name: spec.predictor(cohort, settings) for spec in Request(models).specs(cohort, settings)}
    results = cross_validate(predictors, study.X, study.labels, cv=folds, settings=settings)
    predictions = pd.concat(prediction_table(study, name, own) for name, own in results.items())
    return summarise(predictions, cohort.schema.classes, cohort.schema.positive, 0, resamples=2).to_dict("records")


ON_VOLUMES, ON_SERIES = "ensemble,mediad,voxels", "ensemble,hgnn,tangent+svm"
# Name: the table, its scans, its fields, the pipelines and the number of draws of sites.
COHORTS: dict[str, tuple[Callable[[], Path], str, list[str], str, int]] = {
    "simulated-t1": (simulated_table, "t1w", [], ON_VOLUMES, 4),
    "simulated-fmri": (simulated_table, "timeseries", [], ON_SERIES, 1),
    "oasis1": (
        lambda: DATA / "oasis1" / "participants.tsv",
        "t1w",
        ["age", "sex", "education", "ses", "mmse"],
        ON_VOLUMES,
        1,
    ),
    "eyes": (lambda: DATA / "eyes" / "participants.tsv", "timeseries", [], ON_SERIES, 2),
}


def report(name: str) -> None:
    source, column, fields, models, draws = COHORTS[name]
    lines = []
    for draw in range(draws):
        rescan = scanned_volume if column == "t1w" else scanned_series
        table = planted(source(), column, fields, RESULTS / "cohorts" / f"confounded-{name}", draw, rescan)
        for title, condition in CONDITIONS.items():
            if (column == "t1w" or not condition.mediad) and (title in REDRAWN or not draw):
                compute = partial(measure, table, models, condition, name.startswith("simulated"), draw)
                lines += [
                    row | {"": title, "draw": draw} for row in cached(f"confounding/{name}/{draw} {title}", compute)
                ]
    rows = pd.DataFrame(lines)
    parts = {"first draw": rows.query("draw == 0"), f"mean of {draws}": rows[rows[""].isin(REDRAWN)]}
    for which, part in list(parts.items())[:draws]:
        means = part.pivot_table("value", "", ["metric", "pipeline"], sort=False).map("{:.3f}".format)
        show(f"{name}, {which}: AUC / balanced accuracy", means["auc"] + " / " + means["balanced_accuracy"])


if __name__ == "__main__":
    for chosen in sys.argv[1:] or COHORTS:
        report(chosen)
