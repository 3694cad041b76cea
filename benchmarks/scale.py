"""Time and memory on large simulated cohorts, and with two workers. Run it on a quiet machine.

python benchmarks/scale.py [networks|volumes|workers|start]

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
from typing import Any

import nibabel
import numpy as np
import pandas as pd
import psutil
from common import command, median_seconds, remembered, show, timed

from neurocause.simulate import t1

# Few epochs and folds, to finish in minutes. With more, the steps that grow in proportion would weigh more still.
CONFIG = "folds = 2\n[braingan]\nepochs = 9\n[hgnn]\nepochs = 2\ninner_folds = 2\n[mediad]\nepochs = 1\ninner_folds = 2"


def write_cohort(folder: Path, column: str, people: int) -> Path:
    """Series of 135 × 116, or T1 phantoms, which the models resample to 300,000 voxels."""
    random, ill, files = np.random.default_rng(0), np.arange(people) % 2, []
    phantoms = [t1.simulate_t1(number % 2, 72, random) for number in range(40)]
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
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(arguments, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
        time.sleep(0.2)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, arguments)
    return {"seconds": time.perf_counter() - started, "peak GB": peak / 1e9}


def measure(column: str, people: int, config: str, *arguments: object) -> dict[str, float]:
    """A command on a new cohort, from an empty cache."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "c.toml").write_text(f'cache = "cache"\n{config}')
        table = write_cohort(folder, column, people)
        return watched(command(*arguments, table, "--out", folder / "out", "--config", folder / "c.toml"))


def growth(column: str, model: str, people: int) -> None:
    runs: dict[Any, Any] = {
        count: remembered(
            f"scale/{column}-{count}", partial(measure, column, count, CONFIG, "evaluate", "--model", model)
        )
        for count in (people, 10 * people)
    }
    table = pd.DataFrame(runs)
    show(f"evaluate --model {model}", table.assign(ratio=table[10 * people] / table[people]).T, 2)


def workers(people: int = 214) -> None:
    """With the default Brain GAN. The projection takes the cost per person to be that of one worker here."""
    runs = {
        jobs: remembered(
            f"scale/jobs-{jobs}", partial(measure, "timeseries", people, "", "connectivity", "--jobs", jobs)
        )
        for jobs in (1, 2)
    }
    one, two = (runs[jobs]["seconds"] for jobs in (1, 2))
    show(f"connectivity, {people} people: two workers are {one / two:.2f} times as fast", pd.DataFrame(runs).T, 2)
    shared, serial = (seconds * 50_000 / people / 60 for seconds in (2 * (one - two), 2 * two - one))
    print(
        f"Projected for 50,000 people on 100 workers: {shared / 100:.0f} min in them, and at most {serial:.0f} outside."
    )


def start() -> None:
    print(f"neurocause --help: {median_seconds(partial(timed, command('--help')), 9):.2f} s")


if __name__ == "__main__":
    parts = {
        "networks": partial(growth, "timeseries", "hgnn", 214),
        "volumes": partial(growth, "t1w", "mediad", 200),
        "workers": workers,
        "start": start,
    }
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
