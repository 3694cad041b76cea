"""Every command's time from an empty cache, beside plain scripts and release 0.1.0. Run it on a quiet machine.

python benchmarks/speed.py [small|commands|release|tangent|memory] ...
"""

import compileall
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import DATA, RESULTS, ROOT, cached, command, show, timed

import neurocause as nc
from neurocause.lazy_array import LazyArray
from neurocause.models import SVM, Logistic

RELEASE, SEED, TURNS = "ecf7be5", 2027, 5  # nothing was tuned on this seed
SCRATCH = tempfile.TemporaryDirectory()
Job = tuple[str, list[Any], Callable[..., object], list[Any]]  # its name, command, function, and plain script


def fresh() -> Path:
    """A name that nothing has yet."""
    return Path(tempfile.mkdtemp(dir=SCRATCH.name)) / "new"


def ours(*arguments: Any, out: Path | None = None) -> float:
    writes = [] if arguments[0] in ("check", "cache") else ["--out", out or fresh()]
    return timed(command(*arguments, *writes, "--cache", fresh()))


def plain(*arguments: Any) -> float:
    return timed([sys.executable, str(ROOT / "benchmarks" / "plain.py"), *map(str, arguments)])


def written(rows: pd.DataFrame) -> Path:
    rows.to_csv(path := fresh().with_suffix(".tsv"), sep="\t", index=False)
    return path


def with_series(series: Any, **columns: Any) -> Path:
    files = [fresh().with_suffix(".npy") for _ in series]
    for path, own in zip(files, series, strict=True):
        np.save(path, own)
    return written(pd.DataFrame({"participant_id": range(len(files)), "timeseries": files, **columns}))


def small() -> dict[str, Any]:
    """Medians of turns in which each job runs once, so that the machine's drift falls on all alike."""
    rows = pd.read_csv(DATA / "oasis1" / "participants.tsv", sep="\t").drop(columns="t1w")
    table, person, netsim = (
        written(rows),
        written(rows[:1]),
        with_series(np.load(DATA / "netsim" / "sim01.npz")["series"]),
    )
    ours("train", table, out=(model := fresh()))
    jobs = {
        "the plain script": partial(plain, "evaluate", table),
        "check": partial(ours, "check", table),
        "predict": partial(ours, "predict", model, person),
        "evaluate": partial(ours, "evaluate", table),
        "connectivity": partial(ours, "connectivity", netsim),
    }
    seconds = pd.DataFrame([{name: job() for name, job in jobs.items()} for _ in range(TURNS)]).median()
    return {name: {"seconds": own, "times the script's": own / seconds.iloc[0]} for name, own in seconds.items()}


def jobs_of_size(people: int, fields: int, scans: int, regions: int, heads: int) -> Iterator[Job]:
    random, stage = np.random.default_rng(SEED), np.arange(people) % 3
    values = random.normal(size=(people, fields)) + 0.5 * stage[:, None] * (np.arange(fields) < 5)
    rows = pd.DataFrame(values.round(3)).add_prefix("marker_").assign(age=random.integers(60, 90, people))
    rows = rows.assign(participant_id=range(people), diagnosis=np.array(["CN", "MCI", "AD"])[stage])
    table, size = written(rows), f"{people:,} × {fields}"
    later = [np.where(random.random(people) < 0.1 * visit, "AD", "CN") for visit in range(4)]
    visits = written(pd.concat(rows.assign(years=visit, diagnosis=own) for visit, own in enumerate(later)))
    ours("train", table, out=(model := fresh()))
    plain("train", table, pickled := fresh())
    yield f"import visits, {size}", ["import", "visits", visits], partial(nc.import_cohort, "visits", visits), []
    yield f"check, {size}", ["check", table], lambda out, settings: nc.check(table, settings=settings), []
    yield f"summarize, {size}", ["summarize", table], partial(nc.summarize, table), []
    yield f"evaluate, {size}", ["evaluate", table], partial(nc.evaluate, table), ["evaluate", table]
    yield f"train, {size}", ["train", table], partial(nc.train, table), ["train", table, fresh()]
    yield f"predict, {size}", ["predict", model, table], partial(nc.predict, model, table), ["predict", table, pickled]

    series = random.normal(size=(scans, 150, regions)) @ (np.eye(regions) + 0.4 * np.eye(regions, k=1))
    cohort = with_series(series, diagnosis=["CN", "AD"] * (scans // 2), age=random.integers(60, 90, scans))
    size, pearson = f"{scans} scans × {regions}", ["--method", "pearson"]
    networks, compared = partial(nc.estimate_networks, methods="pearson"), partial(nc.compare, method="pearson")
    yield (
        f"connectivity, {size}",
        ["connectivity", cohort, *pearson],
        partial(networks, cohort),
        ["connectivity", cohort, fresh()],
    )
    yield f"compare, {size}", ["compare", cohort, *pearson], partial(compared, cohort), ["compare", cohort, fresh()]
    count = scans // 4
    yield (
        f"simulate, {count} people",
        ["simulate", "--participants", count],
        partial(nc.simulate_cohort, participants=count),
        [],
    )

    files = sorted((DATA / "traced").glob("*_brain.nii.gz"))[:heads]
    raw, config = written(pd.DataFrame({"participant_id": range(heads), "t1w": files})), fresh().with_suffix(".toml")
    config.write_text(f'[preprocessing]\nanatomy_atlas = "{DATA / "cerebra" / "cerebra.nii.gz"}"')

    def preprocess(out: Path, settings: nc.Settings) -> None:
        nc.preprocess(raw, out, settings=nc.Settings.load(config).model_copy(update={"cache": settings.cache}))

    yield f"preprocess, {heads} T1", ["preprocess", raw, "--config", config], preprocess, []


def commands() -> dict[str, Any]:
    """A function's time is that in a session which has its imports. `release` times the demo."""
    for name in nc.__all__:
        getattr(nc, name)
    found = {"cache": {"command": ours("cache")}}
    for name, arguments, function, script in [*jobs_of_size(200, 10, 20, 20, 1), *jobs_of_size(5000, 50, 200, 116, 4)]:
        started = time.perf_counter()
        function(out=fresh(), settings=nc.Settings(cache=fresh(), progress=False))
        found[name] = {"function": time.perf_counter() - started, "command": ours(*arguments)}
        found[name] |= {"plain script": plain(*script)} if script else {}
    return found


def primary_auc(folder: Path) -> float:
    return float(pd.read_csv(folder / "metrics.tsv", sep="\t").query("metric == 'auc'")["value"].iloc[0])


def against_release(name: str, source: Path) -> dict[str, float]:
    """The demo's cohort is simulated otherwise now, so both AUCs are on the release's."""
    arguments = ["demo"] if name == "demo" else ["evaluate", DATA / name / "participants.tsv"]
    before, now = fresh(), RESULTS / "reports" / name
    theirs = timed(["env", f"PYTHONPATH={source}", *command(*arguments, "--out", before, "--cache", fresh())])
    seconds = ours(*arguments, out=now)
    if name == "demo":
        ours("evaluate", before / "cohort" / "participants.tsv", "--folds", 3, out=(now := fresh()))
    found = {"release": theirs, "now": seconds, "times as fast": theirs / seconds}
    return found | {"its AUC": primary_auc(before), "AUC now": primary_auc(now)}


def release() -> dict[str, Any]:
    archive = subprocess.run(["git", "archive", RELEASE, "src"], cwd=ROOT, check=True, capture_output=True).stdout
    subprocess.run(["tar", "-x", "-C", folder := fresh().parent], input=archive, check=True)
    compileall.compile_dir(folder, quiet=1)
    names = ("oasis1", "eyes", "abide", "demo")
    return {name: cached(f"speed/release-{name}", partial(against_release, name, folder / "src")) for name in names}


def tangent() -> dict[str, Any]:
    """`evaluate` always also adjusts for site and motion, audits itself and writes its report."""
    table, out, config = DATA / "abide" / "participants.tsv", fresh(), fresh().with_suffix(".toml")
    config.write_text("explain = false")
    seconds = ours("evaluate", table, "--model", "tangent+logistic", "--config", config, out=out)
    started = time.perf_counter()
    script = [sys.executable, str(ROOT / "benchmarks" / "plain.py"), "tangent", str(table)]
    auc = float(subprocess.run(script, check=True, capture_output=True, text=True).stdout.split()[-1])
    theirs = {"seconds": time.perf_counter() - started, "AUC": auc}
    return {"neurocause": {"seconds": seconds, "AUC": primary_auc(out)}, "nilearn with scikit-learn": theirs}


def memory() -> dict[str, Any]:
    """Of simulated scans with 9,000 features, which are made as they are read."""
    loadings, found = np.random.default_rng(SEED).standard_normal((10, 9000), np.float32), {}

    def scan(row: int) -> np.ndarray:
        random = np.random.default_rng([SEED, row])
        return (random.standard_normal(10, np.float32) + row % 2 / 2) @ loadings + random.standard_normal(
            9000, np.float32
        )

    for kind in (Logistic, SVM):
        for count in (5000, 20000):
            tracemalloc.start()
            kind(inner_folds=2).fit(LazyArray(scan, np.arange(count), (9000,)), np.arange(count) % 2)
            found[f"{kind.__name__}, {count:,} scans"] = {"peak GB": tracemalloc.get_traced_memory()[1] / 1e9}
            tracemalloc.stop()
    return found


if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    compileall.compile_dir(Path(nc.__file__).parent, quiet=1)  # as pip does
    parts = {each.__name__: each for each in (small, commands, release, tangent, memory)}
    for chosen in sys.argv[1:] or parts:
        table = pd.DataFrame(cached(f"speed/{chosen}", parts[chosen])).T
        show(chosen, table.astype(object).fillna(""), digits=3 if chosen in ("release", "tangent") else 2)
