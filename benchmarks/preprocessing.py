"""How well, and how fast, raw scans are preprocessed.

python benchmarks/preprocessing.py [alignment|run|real|masker|filters|screening]
python benchmarks/preprocessing.py speed

`speed` needs a quiet machine. anatomy.py times the T1.
"""

import io
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import graphs
import nibabel
import numpy as np
import pandas as pd
from common import DATA, RESULTS, cached, show
from matplotlib import image as pictures
from nibabel.orientations import axcodes2ornt, io_orientation, ornt_transform
from nilearn import datasets, image
from nilearn.interfaces.fmriprep import load_confounds_strategy
from nilearn.maskers import NiftiLabelsMasker
from scipy import interpolate, ndimage
from scipy.spatial.transform import Rotation

from neurocause import Settings, preprocess
from neurocause.cohort.formats.timing import Stated
from neurocause.cohort.preparation import ALIGNED, FMRIPREP
from neurocause.cohort.raw import RawScan
from neurocause.connectivity.braingan.estimator import BrainGAN
from neurocause.connectivity.skew import Skew
from neurocause.files import write_json, write_tsv
from neurocause.imaging import motion
from neurocause.imaging.atlas import fetch_aal
from neurocause.imaging.cleaning import clean
from neurocause.imaging.dicom import as_image_file
from neurocause.imaging.mni_bold import preprocess_mni_run
from neurocause.imaging.quality import judge
from neurocause.imaging.raw_bold import AlignedAnatomy, preprocess_raw_run
from neurocause.imaging.t1 import AlignedT1, preprocess_t1
from neurocause.imaging.template import T1_GRID
from neurocause.imaging.volume import Volume
from neurocause.scan_settings import Preprocessing
from neurocause.simulate import bold, scanner

os.environ.setdefault("NILEARN_DATA", str(DATA / "nilearn_data"))
SCANS = DATA / "scans"
HEADS = ["colin27_T1w.nii.gz", "chris_T1w.nii.gz", "uts01_T1w.nii.gz", "forrest_t1", "avg152T1.hdr"]
VOLUMES, DROPPED = 140, 5
FILTERS = {
    "none": Preprocessing(),
    "above 0.01 Hz": Preprocessing(high_pass_hz=0.01),
    "0.01 to 0.1 Hz": Preprocessing(high_pass_hz=0.01, low_pass_hz=0.1),
    "0.01 to 0.08 Hz": Preprocessing(high_pass_hz=0.01, low_pass_hz=0.08),
}
# Each runs in a process of its own, and prints the seconds of its work, which leave out its imports.
OURS = """
import sys, time, neurocause, neurocause.study.preprocess as p
started = time.perf_counter()
asked = {"anatomy_atlas": sys.argv[3]}
settings = neurocause.Settings(cache=sys.argv[2] + "-cache", progress=False, threads=1, preprocessing=asked)
assert p.preprocess(sys.argv[1], sys.argv[2], settings=settings).cohort.excluded.empty
print(time.perf_counter() - started)
"""
LOAD = """
import sys, time, neurocause.cohort.load as c
started = time.perf_counter()
c.load_cohort(sys.argv[1])
print(time.perf_counter() - started)
"""


def dice(t1: AlignedT1) -> float:
    """By nilearn, against its own brain mask."""
    mask = datasets.load_mni152_brain_mask()
    found = nibabel.Nifti1Image((t1.brain > 0).astype(np.uint8), T1_GRID.affine)
    ours, theirs = image.resample_to_img(found, mask, "nearest").get_fdata(), mask.get_fdata()
    return 2 * (ours * theirs).sum() / (ours.sum() + theirs.sum())


def variants(source: Path, folder: Path, number: int) -> Iterator[Path]:
    """The head as it is, with its voxels turned by 15° (about another axis for each head), and in the order PIR."""
    with as_image_file(source, 3, folder) as file:
        yield file
        stored = nibabel.squeeze_image(nibabel.load(file))
        head = nibabel.Nifti1Image(stored.get_fdata(dtype=np.float32), stored.affine)
    sizes, centre = np.diag(head.header.get_zooms()), (np.array(head.shape) - 1) / 2
    turn = np.linalg.inv(sizes) @ Rotation.from_euler("xyz"[number % 3], 15, degrees=True).as_matrix() @ sizes
    turned = ndimage.affine_transform(head.dataobj, turn, centre - turn @ centre, order=1)
    nibabel.save(nibabel.Nifti1Image(turned, head.affine), folder / "turned.nii")
    yield folder / "turned.nii"
    order = ornt_transform(io_orientation(head.affine), axcodes2ornt("PIR"))
    nibabel.save(head.as_reoriented(order), folder / "pir.nii")
    yield folder / "pir.nii"


def align(name: str, folder: Path) -> dict[str, object]:
    if name == "forrest_t1":
        with tarfile.open(SCANS / "forrest_dicom.tar.xz") as archive:
            archive.extractall(folder, filter="data")
    source = (folder if name == "forrest_t1" else SCANS) / name
    results = plain, turned, reordered = [preprocess_t1(path) for path in variants(source, folder, HEADS.index(name))]
    RESULTS.mkdir(exist_ok=True)
    overlays = [pictures.imread(io.BytesIO(t1.picture), "jpeg") for t1 in results]
    pictures.imsave(RESULTS / f"overlay-{name}.png", np.vstack(overlays))
    brain = plain.brain > 0
    return {
        "Dice": dice(plain),
        "Dice, turned": dice(turned),
        "Dice, reordered": dice(reordered),
        "r, turned": np.corrcoef(plain.brain[brain], turned.brain[brain])[0, 1],
        "r, reordered": np.corrcoef(plain.brain[brain], reordered.brain[brain])[0, 1],
        "fit": plain.measures["fit"],
        "passed": f"{sum(not judge('t1w', t1.measures, Preprocessing(), 0).reason for t1 in results)} of 3",
    }


def alignment(folder: Path) -> None:
    rows = {name: cached(f"preprocessing-{name}", lambda name=name: align(name, folder)) for name in HEADS}
    show("T1 alignment; r is with the head as it is, within the brain", pd.DataFrame.from_dict(rows, orient="index"))


def write_run(folder: Path, seed: int, tr: float) -> tuple[np.ndarray, np.ndarray]:
    """A simulated T1 and run with a signal in each AAL region. Returns the signals and the motion."""
    random, atlas = np.random.default_rng(seed), fetch_aal()
    series = bold.simulate_bold(np.zeros((116, 116)), random, round(VOLUMES * tr / bold.TR) + 1, noise=0)
    truth = interpolate.CubicSpline(np.arange(len(series)) * bold.TR, series)(np.arange(VOLUMES) * tr)
    pose, moved = scanner.head_pose(random), scanner.head_motion(VOLUMES, random)
    moved -= moved[DROPPED]
    run, sidecar = scanner.simulate_run(pose, truth, moved, Volume(atlas.labels, atlas.affine), random, 3.3, tr)
    nibabel.save(run, folder / "run.nii")
    write_json(folder / "run.json", sidecar)
    nibabel.save(scanner.simulate_head(pose, random), folder / "t1.nii")
    return truth[DROPPED:], moved[DROPPED:]


def recover(folder: Path, seed: int, tr: float) -> dict[str, dict[str, float]]:
    truth, moved = write_run(folder, seed, tr)
    t1, scores = preprocess_t1(folder / "t1.nii"), {}
    for route, anatomy in {
        "through the T1": AlignedAnatomy(t1.brain, t1.to_scan, t1.anatomy.offsets),
        "no T1": None,
    }.items():
        found = preprocess_raw_run(folder / "run.nii", Stated(), anatomy, fetch_aal(), False, Preprocessing())
        kept = np.isfinite(found.series).any(axis=1)
        errors = np.abs(found.motion * np.repeat([1, 180 / np.pi], 3) - moved)
        regressors = motion.regressors(moved / np.repeat([1, 180 / np.pi], 3), kept, "principal")
        flawless = clean(truth, np.column_stack([np.arange(len(moved)), regressors]), kept, tr, Preprocessing())
        ours, best = (np.diag(np.corrcoef(x[kept].T, truth[kept].T), 116) for x in (found.series, flawless))
        scores[f"TR {tr:g} s, seed {seed}, {route}"] = {
            "median r": np.median(ours),
            "lowest r": ours.min(),
            "ceiling": np.median(best),
            "largest error, mm": errors[:, :3].max(),
            "largest error, °": errors[:, 3:].max(),
        }
    return scores


def run(folder: Path) -> None:
    rows = {}
    for tr, seed in [(3, 1), (3, 2), (3, 3), (2, 1)]:
        rows |= cached(f"preprocessing-run-{tr}-{seed}", lambda s=seed, tr=tr: recover(folder, s, tr))
    title = "Simulated raw runs; the ceiling is the truth itself after regressing the trend and the true motion"
    show(title, pd.DataFrame.from_dict(rows, orient="index"))


def masker(folder: Path) -> None:
    """Noise on fMRIPrep's grid, made coarser, with a real confounds file."""
    atlas, confounds = fetch_aal(), next((DATA / "formats").glob("*confounds_timeseries.tsv"))
    for file in (confounds, confounds.with_suffix(".json")):
        (folder / file.name).write_bytes(file.read_bytes())
    count = len(pd.read_csv(confounds, sep="\t"))
    voxels = 1000 + 20 * np.random.default_rng(0).standard_normal((49, 58, 49, count), np.float32)
    scan = nibabel.Nifti1Image(voxels, nibabel.affines.from_matvec(4 * np.eye(3), [-96.5, -132.5, -78.5]))
    plain = folder / "aligned.nii"
    named = folder / confounds.name.replace("desc-confounds_timeseries.tsv", "space-MNI152_desc-preproc_bold.nii")
    nibabel.save(scan, plain)
    nibabel.save(scan, named)
    theirs, rows = NiftiLabelsMasker(atlas.image(), standardize=None), {}
    exact = nibabel.Nifti1Image(voxels.astype(float), scan.affine)
    for strategy in (None, "simple", "scrubbing", "compcor"):
        settings = Preprocessing(confounds=strategy or "simple")
        scan = RawScan((named,), FMRIPREP) if strategy else RawScan((plain,), ALIGNED)
        ours = preprocess_mni_run(scan.paths[0], scan, atlas, False, settings).series
        kept = np.flatnonzero(np.isfinite(ours).any(axis=1))
        regressors = load_confounds_strategy(f"{named}.gz", strategy)[0] if strategy else None
        error = np.abs(ours[kept] - theirs.fit_transform(exact, confounds=regressors, sample_mask=kept)).max()
        rows[f"fMRIPrep, {strategy}" if strategy else "already in MNI space"] = {"largest difference": f"{error:.0e}"}
    show("Beside nilearn's masker, on signals of about 1000", pd.DataFrame.from_dict(rows, orient="index"))


def real(folder: Path) -> None:
    """A real Philips run through its T1. Left and right of one region should be far more alike than other pairs."""
    with tarfile.open(SCANS / "forrest_dicom.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    table = one_row(folder, t1w="forrest_t1", bold=SCANS / "forrest_bold.nii.gz", tr=2)
    result = preprocess(table, RESULTS / "forrest", settings=Settings(cache=folder / "cache"))
    correlations = pd.read_csv(result.table.parent / "timeseries" / "a.tsv", sep="\t").dropna(axis=1).corr()
    left = [name for name in correlations if name.endswith("_L") and f"{name[:-1]}R" in correlations]
    measures = result.quality.set_index("scan").loc["bold", ["fit", "mean_fd", "censored", "regions_missing"]].to_dict()
    measures["median r, left with right"] = np.median([correlations.loc[name, f"{name[:-1]}R"] for name in left])
    measures["median r, all pairs"] = np.median(correlations.to_numpy()[np.triu_indices(len(correlations), 1)])
    show(f"A real run; its overlays are in {result.table.parent}", pd.DataFrame([measures]))


def directions(settings: Preprocessing) -> dict[str, float]:
    """On the NetSim simulations that the paper uses, whose repetition time is 3 s."""
    cases = [case for case in graphs.published("netsim") if case[0] in ("sim01", "sim08", "sim10", "sim22")]
    scans = [clean(scan, None, np.ones(len(scan), bool), 3, settings) for _, series, _ in cases for scan in series]
    truth = np.concatenate([case[2] for case in cases])
    one_way, scores = truth & ~truth.transpose(0, 2, 1), {}
    for name, estimator in {"braingan": BrainGAN(batch_size=25), "skew": Skew()}.items():
        weights = np.abs([network.weights for network in estimator.estimate(scans)])
        scores[name] = (weights > weights.transpose(0, 2, 1))[one_way].mean()
    return scores


def filters(_: Path) -> None:
    rows = {name: cached(f"preprocessing-{name}", lambda s=s: directions(s)) for name, s in FILTERS.items()}
    show("Direction accuracy by filter, NetSim 1, 8, 10 and 22", pd.DataFrame.from_dict(rows, orient="index"))


def timed(python: str, code: str, *arguments: object) -> dict[str, float]:
    environment = os.environ | dict.fromkeys(("ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS", "OMP_NUM_THREADS"), "2")
    # Linux's own record of the peak; getrusage would start from the memory of this process.
    code += "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    started = time.perf_counter()
    printed = subprocess.check_output([python, "-c", code, *map(str, arguments)], env=environment)
    seconds, kilobytes = map(float, printed.split()[-2:])
    return {"seconds": seconds, "with start-up": time.perf_counter() - started, "peak GB": kilobytes * 1024 / 1e9}


def one_row(folder: Path, **cells: object) -> Path:
    write_tsv(folder / "one.tsv", pd.DataFrame([{"participant_id": "a", **cells}]))
    return folder / "one.tsv"


def speed(folder: Path) -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    rows, atlas = {}, DATA / "cerebra" / "cerebra.nii.gz"
    write_run(folder, 0, 3)
    table = one_row(folder, bold="run.nii", t1w="t1.nii")
    rows["simulated run of 140 volumes, with its T1"] = timed(sys.executable, OURS, table, folder / "run", atlas)
    show("Preprocessing on two cores", pd.DataFrame.from_dict(rows, orient="index"), 1)


def screening(folder: Path) -> None:
    random, rows = np.random.default_rng(0), {}
    write_tsv(folder / "s.tsv", pd.DataFrame(random.normal(size=(200, 116)), columns=fetch_aal().names))
    nibabel.save(
        image.resample_img(datasets.load_mni152_template(), T1_GRID.affine, T1_GRID.shape), folder / "v.nii.gz"
    )
    write_json(folder / "many.json", {"t1w": {"Preprocessed": True}})
    for column, file, title in [("timeseries", "s.tsv", "series of 200 × 116"), ("t1w", "v.nii.gz", "volumes of 128³")]:
        for count in (200, 2000):
            write_tsv(folder / "many.tsv", pd.DataFrame({"participant_id": range(count), column: file}))
            rows[f"{count} {title}"] = timed(sys.executable, LOAD, folder / "many.tsv")
    show("Opening a cohort", pd.DataFrame.from_dict(rows, orient="index"), 2)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (alignment, run, real, masker, filters, screening, speed)}
    for chosen in sys.argv[1:2] or ["alignment", "run", "real", "masker", "filters"]:
        with tempfile.TemporaryDirectory() as name:
            parts[chosen](Path(name))
