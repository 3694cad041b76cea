"""Where benchmarks find their data and keep their results."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import neurocause

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("NEUROCAUSE_DATA", ROOT.parent / "shared" / "data"))
RESULTS = ROOT / "benchmarks" / "results"
SIMULATED = 480  # participants: half to train on, and half to test


def cached(name: str, compute: Callable[[], Any]) -> Any:
    """The stored result of this name, or a new one. Delete benchmarks/results to measure again."""
    path = RESULTS / f"{name}.json"
    if not path.exists():
        value = json.dumps(compute())
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(value)
    return json.loads(path.read_text())


def simulated_table() -> Path:
    table = RESULTS / "cohorts" / "simulated" / "participants.tsv"
    return table if table.exists() else neurocause.simulate_cohort(table.parent, SIMULATED)


def command(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "neurocause.cli.main", *map(str, arguments)]


def timed(arguments: list[str]) -> float:
    """The seconds that a command takes."""
    started = time.perf_counter()
    subprocess.run(arguments, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def contents(folder: Path) -> dict[Path, bytes]:
    """A result folder's files, without the drafts of a killed run."""
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path: (folder / path).read_bytes() for path in files if not path.parts[0].startswith(".")}


def median_seconds(work: Callable[[], object], repeats: int) -> float:
    """After one run to warm up."""
    times = []
    for _ in range(repeats + 1):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return float(np.median(times[1:]))


def with_intervals(metrics: dict[str, list[Any]]) -> pd.DataFrame:
    """AUC and balanced accuracy by pipeline, from the columns of a metrics.tsv."""
    rows = pd.DataFrame(metrics).query("metric in ['auc', 'balanced_accuracy']")
    rows["cell"] = [f"{row.value:.3f} ({row.ci_low:.2f}–{row.ci_high:.2f})" for row in rows.itertuples()]
    return rows.pivot_table("cell", "pipeline", "metric", "first", sort=False)


def show(title: str, table: pd.DataFrame, digits: int = 3) -> None:
    """Print a table as Markdown."""
    cells = table.map(lambda cell: f"{cell:.{digits}f}" if isinstance(cell, float) else str(cell))
    lines = [["", *map(str, table.columns)], ["---"] * (table.shape[1] + 1)]
    lines += [[str(name), *row] for name, row in zip(cells.index, cells.to_numpy(), strict=True)]
    print(f"\n{title}\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n", flush=True)
