"""Time and memory on large simulated cohorts, and with two workers. Run it on a quiet machine.

python benchmarks/scale.py [networks|volumes|workers|projection|start]

Memory is the peak of the sum over the command's processes, sampled five times a second. It needs Linux.
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import psutil
from common import cached, command, median_seconds, show, timed
from distributed import LocalCluster

from neurocause.simulate import Atrophy, t1

# Few epochs and networks, to finish in minutes. With more, the steps that grow in proportion would weigh more still.
CONFIG = (
    'default_method = "braingan"\n[braingan]\nepochs = 9\n'
    "[hgnn]\nepochs = 2\ninner_folds = 2\n[mediad]\nepochs = 1\ninner_folds = 2"
)
PEOPLE, TURNS = 214, 3


def write_cohort(folder: Path, column: str, people: int) -> Path:
    """Series of 135 × 116, or T1 phantoms, which the models resample to 300,000 voxels."""
    random, ill, files = np.random.default_rng(0), np.arange(people) % 2, []
    phantoms = [t1.simulate_t1(Atrophy.drawn(number % 2, 72, random), random) for number in range(40)]
    for row in range(people):
        if column == "t1w":
            voxels = phantoms[row % 40] * random.normal(1, 0.05, t1.SHAPE).astype(np.float32)
            nibabel.save(nibabel.Nifti1Image(voxels, t1.AFFINE), path := folder / f"{row}.nii")
        else:
            mixing = np.eye(116) + (0.5 - 0.03 * ill[row]) * np.eye(116, k=1)
            np.save(path := folder / f"{row}.npy", random.gamma(2, size=(135, 116)) @ mixing)
        files.append(path.name)
    rows = {"participant_id": files, "diagnosis": np.where(ill, "AD", "CN"), column: files}
    pd.DataFrame(rows).to_csv(folder / "participants.tsv", sep="\t", index=False)
    (folder / "participants.json").write_text(json.dumps({"t1w": {"Preprocessed": True}}))
    return folder / "participants.tsv"


def watched(arguments: list[str]) -> dict[str, float]:
    """`own` figures are those of the command's first process, which no worker relieves."""
    started, peak, own_peak, own_seconds = time.perf_counter(), 0, 0, 0.0
    process = psutil.Popen(arguments, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            sizes = [each.memory_info().rss for each in [process, *process.children(recursive=True)]]
            peak, own_peak, own_seconds = max(peak, sum(sizes)), max(own_peak, sizes[0]), sum(process.cpu_times()[:2])
        time.sleep(0.2)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, arguments)
    seconds = time.perf_counter() - started
    return {"seconds": seconds, "peak GB": peak / 1e9, "own seconds": own_seconds, "own GB": own_peak / 1e9}


def measure(column: str, people: int, config: str, *arguments: object) -> dict[str, float]:
    """A command on a new cohort, from an empty cache."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "c.toml").write_text(f'cache = "cache"\n{config}')
        table = write_cohort(folder, column, people)
        return watched(command(*arguments, table, "--out", folder / "out", "--config", folder / "c.toml"))


def on_dask(count: int, people: int, config: str) -> dict[str, float]:
    """`connectivity` on new workers. The scheduler runs in this process's other threads."""
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=count, **options) as cluster:
        before = time.process_time() - time.thread_time()
        found = measure("timeseries", people, config, "connectivity", "--scheduler", cluster.scheduler_address)
        return found | {"scheduler seconds": time.process_time() - time.thread_time() - before}


def growth(column: str, people: int) -> None:
    runs = {
        count: cached(f"scale/{column}-{count}", partial(measure, column, count, CONFIG, "evaluate"))
        for count in (people, 10 * people)
    }
    table = pd.DataFrame(runs)
    show(f"evaluate on {column}", table.assign(ratio=table[10 * people] / table[people]).T, 2)


def with_workers(kind: str, count: int, turn: int) -> float:
    """Seconds, with the default Brain GAN."""
    local = partial(measure, "timeseries", PEOPLE, "", "connectivity", "--jobs", count)
    run = local if kind == "joblib" else partial(on_dask, count, PEOPLE, "")
    return cached(f"scale/{kind}-{count}-{turn}", run)["seconds"]


def workers() -> None:
    """One worker and two take turns, since a shared machine's speed drifts."""
    for kind in ("joblib", "dask"):
        table = pd.DataFrame([{count: with_workers(kind, count, turn) for count in (1, 2)} for turn in range(TURNS)])
        table["ratio"] = table[1] / table[2]
        show(f"connectivity on {PEOPLE} people, seconds by {kind} workers", table.agg(["median", "min", "max"]), 2)


def projection(people: int = 50_000, count: int = 100) -> None:
    """What lies outside the workers is a line through two sizes of cohort. It does not depend on the epochs."""
    small, large = (
        pd.Series(cached(f"scale/outside-{size}", partial(on_dask, 2, size, CONFIG))) for size in (PEOPLE, 10 * PEOPLE)
    )
    outside = small + (large - small) * (people - PEOPLE) / (9 * PEOPLE)
    per_person = np.median([with_workers("dask", 1, turn) for turn in range(TURNS)]) / PEOPLE
    print(
        f"A projection for {people:,} people on {count} workers, at {per_person:.2f} s each: "
        f"{per_person * people / count / 60:.0f} min in the workers, {outside['own seconds'] / 60:.0f} min and "
        f"{outside['own GB']:.0f} GB in the command, and {outside['scheduler seconds'] / 60:.0f} min in the scheduler."
    )


def start() -> None:
    print(f"neurocause --help: {median_seconds(partial(timed, command('--help')), 9):.2f} s")


if __name__ == "__main__":
    parts = {"networks": partial(growth, "timeseries", PEOPLE), "volumes": partial(growth, "t1w", 200)}
    parts |= {part.__name__: part for part in (workers, projection, start)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
