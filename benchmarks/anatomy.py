"""Morphometry against manual tracings, planted changes and ANTsPy. All scans go through `neurocause preprocess`.

python benchmarks/anatomy.py [traced] [atrophy] [scanners] [speed]

`speed` needs a quiet machine, and a Python with antspyx in the variable ANTS_PYTHON.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
import pandas as pd
import planted
from common import DATA, RESULTS, command, show
from scipy import ndimage

from neurocause.cohort.formats.anatomy_atlas import read_anatomy_atlas
from neurocause.imaging.template import fine_template

FOLDER = RESULTS / "anatomy"
ATLAS = DATA / "cerebra" / "cerebra.nii.gz"
TRACED = pd.read_csv(DATA / "traced" / "participants.tsv", sep="\t").set_index("t1w").rename(lambda file: file[:4])
# Ours, then the tracings'.
HIPPOCAMPI, VENTRICLES = {"left": (99, 48), "right": (48, 47)}, {"left": (92, 52), "right": (41, 51)}
# Most constants were chosen with changes planted in 1002 and 1122.
PLANTED_IN = ("1006", "1113", "1128")
HEADS = ("chris", "colin27", "uts01")
MEASURES = ["hippocampus", "lateral_ventricle", "amygdala", "entorhinal", "grey", "white", "icv"]
ONE_CORE = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"], "1")
ANTS = """
import sys, ants
scan, template, atlas = (ants.image_read(path) for path in sys.argv[1:4])
mask = ants.threshold_image(scan, 1e-6, 1e9)
even = ants.n4_bias_field_correction(scan, mask)
warp = ants.registration(even, template, "SyN", outprefix=sys.argv[4], random_seed=1)
tissues = ants.atropos(even, mask, i="Kmeans[3]", m="[0.2,1x1x1]")["segmentation"]
labels = ants.apply_transforms(even, atlas, warp["fwdtransforms"], "nearestNeighbor")
ants.image_write(labels, sys.argv[4] + "warped.nii")
ants.image_write(labels * (tissues == 2), sys.argv[4] + "grey.nii")
"""


def preprocessing(scans: dict[str, Path], folder: Path, *options: object) -> list[str]:
    folder.mkdir(parents=True, exist_ok=True)
    pd.DataFrame({"participant_id": list(scans), "t1w": list(scans.values())}).to_csv(folder / "scans.csv", index=False)
    (folder / "atlas.toml").write_text(f"[preprocessing]\nanatomy_atlas = {json.dumps(str(ATLAS))}\n")
    return command(
        "preprocess", folder / "scans.csv", "--out", folder / "out", "--config", folder / "atlas.toml", *options
    )


def measured(scans: dict[str, Path], name: str) -> pd.DataFrame:
    """volumes.tsv, with the sums of both sides."""
    if not (table := FOLDER / name / "out" / "volumes.tsv").exists():
        subprocess.run(preprocessing(scans, FOLDER / name), check=True, stdout=subprocess.DEVNULL)
    volumes = pd.read_csv(table, sep="\t", dtype={"participant_id": str}).set_index("participant_id").loc[list(scans)]
    return volumes.copy().assign(**{each: volumes.filter(regex=f"^{each}_").sum(axis=1) for each in MEASURES})


def voxels(path: Path) -> np.ndarray:
    return np.asarray(nibabel.as_closest_canonical(nibabel.load(path)).dataobj, np.float32)


def saved(image: np.ndarray, like: Path, name: str) -> Path:
    (FOLDER / "planted").mkdir(parents=True, exist_ok=True)
    affine = nibabel.as_closest_canonical(nibabel.load(like)).affine
    nibabel.save(nibabel.Nifti1Image(image.astype(np.float32), affine), path := FOLDER / "planted" / f"{name}.nii.gz")
    return path


def brain_of(number: str) -> Path:
    return DATA / "traced" / f"{number}_brain.nii.gz"


def tracing_of(number: str) -> np.ndarray:
    return voxels(DATA / "traced" / f"{number}_labels.nii.gz")


def originals() -> tuple[dict[str, Path], pd.DataFrame]:
    scans = {number: brain_of(number) for number in TRACED.index}
    scans |= {name: DATA / "scans" / f"{name}_T1w.nii.gz" for name in HEADS}
    return scans, measured(scans, "originals")


def labels_of(name: str) -> np.ndarray:
    return voxels(FOLDER / "originals" / "out" / "labels" / f"{name}.nii.gz")


def hippocampal_dice(labels: np.ndarray, tracing: np.ndarray) -> float:
    pairs = [(labels == ours, tracing == theirs) for ours, theirs in HIPPOCAMPI.values()]
    return float(np.mean([2 * (one & other).sum() / (one.sum() + other.sum()) for one, other in pairs]))


def traced() -> None:
    volumes, lines, sides = originals()[1], {}, []
    for number, age in TRACED["age"].items():
        tracing = tracing_of(number)
        lines[number] = {"age": age, "Dice": hippocampal_dice(labels_of(number), tracing)}
        for region, codes in ("hippocampus", HIPPOCAMPI), ("lateral_ventricle", VENTRICLES):
            for side, (_, code) in codes.items():
                sides.append((region, volumes.loc[number, f"{region}_{side}_ml"], (tracing == code).sum() / 1000))
    table = pd.DataFrame(lines).T
    found = {"Dice, mean": table["Dice"].mean(), "Dice, lowest": table["Dice"].min()}
    found["Dice, lowest over 60"] = table.query("age > 60")["Dice"].min()
    for region, own in pd.DataFrame(sides, columns=["region", "ours", "traced"]).groupby("region"):
        found[f"{region}: r, each side"] = own["ours"].corr(own["traced"])
        found[f"{region}: ours over traced"] = own["ours"].sum() / own["traced"].sum()
    show("Against the tracings of 16 scans", pd.Series(found).to_frame("value"))
    twice = volumes.loc[TRACED.index, ["hippocampus_left_ml", "hippocampus_right_ml", *MEASURES]]
    change = twice.groupby(TRACED["participant_id"]).agg(lambda own: 100 * np.ptp(own) / own.mean())
    show("Rescan difference, %", change[TRACED.groupby("participant_id").size() > 1], 1)


def atrophy() -> None:
    (scans, before), cases = originals(), {}

    def plant(name: str, change: str, image: np.ndarray, measure: str, factor: float) -> None:
        key = f"{name}-{len(cases)}"
        cases[key] = {"file": saved(image, scans[name], key), "of": name, "change": change, "in": measure, "by": factor}

    for number in PLANTED_IN:
        image, tracing, labels = voxels(scans[number]), tracing_of(number), labels_of(number)
        found, drawn = np.isin(labels, [48, 99]), np.isin(tracing, [47, 48])
        ventricles = np.isin(tracing, [51, 52])
        fluid = float(np.median(image[ndimage.binary_erosion(ventricles)]))
        for share in (0.1, 0.25):
            for outline, region in ("traced", drawn), ("found", found):
                shrunk, factor = planted.resized(image, region, 1 - share)
                plant(number, f"{outline} hippocampus shrinks by {share:.0%}", shrunk, "hippocampus", factor)
            lost = planted.dissolved(image, found, share, fluid)
            plant(number, f"{share:.0%} of the found hippocampus turns to fluid", lost, "hippocampus", 1 - share)
        lost = planted.dissolved(image, drawn, 0.25, fluid)
        plant(number, "25% of the traced hippocampus turns to fluid", lost, "hippocampus", 0.75)
        grown, factor = planted.resized(image, ventricles, 3)
        plant(number, "ventricles swell threefold", grown, "lateral_ventricle", factor)
        plant(
            number, "ventricles flood threefold", planted.flooded(image, ventricles, 3, fluid), "lateral_ventricle", 3
        )
    for name in HEADS:
        image, labels = voxels(scans[name]), labels_of(name)
        outside = ndimage.distance_transform_edt(labels == 0)
        brain = ndimage.distance_transform_edt(ndimage.binary_fill_holes(outside < 10)) > 9
        fluid = float(np.median(image[ndimage.binary_erosion(np.isin(labels, [41, 92]))]))
        for measure in ("icv", "grey"):
            plant(name, f"brain shrinks by 10%: {measure}", planted.withered(image, brain, 0.1, fluid), measure, 0.9)
    after = measured({key: case["file"] for key, case in cases.items()}, "atrophy")
    table = pd.DataFrame(cases).T
    seen = [after.loc[key, case["in"]] / before.loc[case["of"], case["in"]] - 1 for key, case in cases.items()]
    table["share"] = 100 * np.array(seen) / (table["by"].astype(float) - 1)
    summary = table.groupby("change", sort=False)["share"].agg(["mean", "min", "max"])
    show("% of a planted change that is measured, in three scans", summary, 0)


def scanners() -> None:
    (scans, before), cases = originals(), {}
    for name in (*PLANTED_IN[1:], *HEADS[::2]):
        image, labels = voxels(scans[name]), labels_of(name)
        levels = [np.median(image[ndimage.binary_erosion(np.isin(labels, codes))]) for codes in ([41, 92], [19, 70])]
        levels.append(np.percentile(image[ndimage.binary_fill_holes(ndimage.binary_closing(labels, iterations=6))], 85))
        noise = np.random.default_rng(0).normal(0, 0.04 * levels[2], image.shape) * (image > 0)
        changed = {
            "power 0.75, shading, 1.5 mm blur": planted.rescanned(image, 0.75, 0.2, 1.5),
            "power 1.3, shading, 1.5 mm blur": planted.rescanned(image, 1.3, -0.2, 1.5),
            "paler grey matter": planted.remixed(image, levels, [levels[0], 1.12 * levels[1], levels[2]]),
            "2.5 mm blur": planted.rescanned(image, 1, 0, 2.5),
            "4% noise": np.abs(image + noise),
        }
        for change, own in changed.items():
            cases[f"{name}-s{len(cases)}"] = name, change, saved(own, scans[name], f"{name}-s{len(cases)}")
    names, changes, files = zip(*cases.values(), strict=True)
    after = measured(dict(zip(cases, files, strict=True)), "scanners")
    differences = 100 * (after[MEASURES] / before.loc[list(names), MEASURES].to_numpy() - 1)
    largest = differences.groupby(np.array(changes), sort=False).agg(lambda own: own.iloc[own.abs().argmax()])
    show("The largest change of volume among four scans, %", largest, 1)


def usage(arguments: list[Any]) -> dict[str, float]:
    started = time.perf_counter()
    process = subprocess.Popen(arguments, env=os.environ | ONE_CORE, stdout=subprocess.DEVNULL)
    _, status, resources = os.wait4(process.pid, 0)
    assert not status, arguments
    return {"seconds": time.perf_counter() - started, "GB": resources.ru_maxrss / 2**20}


def speed() -> None:
    lines, atlas, template = {}, read_anatomy_atlas(ATLAS), fine_template()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        options = "--jobs", 1, "--device", "cpu", "--cache", folder / "cache"
        for head in HEADS:
            scan = {head: DATA / "scans" / f"{head}_T1w.nii.gz"}
            lines[f"neurocause, whole head {head}"] = usage(preprocessing(scan, folder / head, *options))
        nibabel.save(nibabel.Nifti1Image(template.voxels, template.affine), folder / "mni.nii")
        # ANTs gets the atlas where we put it: half a voxel from where this copy's header has it.
        centred = nibabel.affines.from_matvec(np.eye(3), [0.5] * 3) @ atlas.affine
        nibabel.save(nibabel.Nifti1Image(atlas.labels, centred), folder / "atlas.nii")
        for number in PLANTED_IN:
            tracing, prefix = tracing_of(number), folder / f"ants{number}"
            ours = usage(preprocessing({number: brain_of(number)}, folder / number, *options))
            dice = hippocampal_dice(voxels(folder / number / "out" / "labels" / f"{number}.nii.gz"), tracing)
            lines[f"neurocause, brain {number}"] = ours | {"Dice": dice}
            inputs = brain_of(number), folder / "mni.nii", folder / "atlas.nii", prefix
            theirs = usage([os.environ["ANTS_PYTHON"], "-c", ANTS, *inputs])
            dice = max(hippocampal_dice(voxels(Path(f"{prefix}{each}.nii")), tracing) for each in ("warped", "grey"))
            lines[f"ANTsPy, brain {number}"] = theirs | {"Dice": dice}
    show("One T1 on one core, from the command's start to its end", pd.DataFrame(lines).T, 2)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["traced", "atrophy", "scanners"]:
        {"traced": traced, "atrophy": atrophy, "scanners": scanners, "speed": speed}[part]()
