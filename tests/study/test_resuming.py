"""Runs that stop, share a cache, or use a cluster end with the results of one plain run."""

import errno
import os
import platform
import signal
import subprocess
import sys
import time
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from making import changed, read, records, write_cohort

from neurocause import InputError, cache_contents, clear_cache, evaluate
from neurocause.execution import cache
from neurocause.execution.cluster import on_cluster
from neurocause.execution.outputs import OutputFolder
from neurocause.execution.parallel import run_tasks, sharing_gpu
from neurocause.models.hgnn import HGNN
from neurocause.models.neural.training import Training
from neurocause.models.predictor import Predictor
from neurocause.study.catalogue import build

MODELS = "pearson+hgnn,voxels,clinical"
LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0", "dashboard": False},
}


@pytest.fixture(scope="module")
def plain(simulated, quick):
    return evaluate(simulated, models=MODELS, settings=quick).predictions


@pytest.fixture
def fits(monkeypatch):
    """The names of the pipelines' fits, without the baselines'."""
    made, fit = [], Predictor.fit_extracted

    def watched(predictor, *rest):
        if not predictor.name.endswith(" alone"):
            made.append(predictor.name)
        return fit(predictor, *rest)

    monkeypatch.setattr(Predictor, "fit_extracted", watched)
    return made


def test_only_what_changed_or_was_damaged_is_fitted_again(tmp_path, quick, fits):
    settings, rows = changed(quick, cache=tmp_path / "cache"), records().assign(site=[*"aabb"] * 15)

    def refitted(rows, **changes):
        fits.clear()
        evaluate(write_cohort(tmp_path, rows), models="clinical,demographics", settings=changed(settings, **changes))
        return len(fits)

    assert [refitted(rows), refitted(rows[::-1])] == [6, 0]
    for path in settings.cache.rglob("*.npz"):
        path.write_bytes(path.read_bytes()[:-30])
    assert refitted(rows) == 6
    assert refitted(rows.assign(score=rows["score"] + 1e-9)) == 3
    assert refitted(rows.assign(site=[*"aaab"] * 15)) == refitted(rows, adjust=False) == refitted(rows, seed=1) == 6
    assert refitted(rows, threads=2) == 6
    assert refitted(rows, estimators={"clinical": {"inner_folds": 2}}) == 3
    assert refitted(rows, decision="most-probable") == 0


def test_a_full_disk_loses_no_finished_fold(simulated, quick, plain, tmp_path, monkeypatch, fits):
    settings, write = changed(quick, cache=tmp_path / "cache"), cache.write_entry

    def cramped(path, arrays):
        if len(fits) > 4:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, arrays)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(cache, "write_entry", cramped)
        evaluate(simulated, tmp_path / "out", models=MODELS, settings=settings)
    assert not list((tmp_path / "out").iterdir())
    pd.testing.assert_frame_equal(evaluate(simulated, models=MODELS, settings=settings).predictions, plain)
    assert len(fits) == 9 + 1


def test_killed_runs_and_two_at_once_end_with_the_same_predictions(simulated, plain, tmp_path):
    (config := tmp_path / "c.toml").write_text(
        "folds = 3\nexplain = false\ncognitive_tests = 'use'\n[hgnn]\nepochs = 2\ninner_folds = 2"
    )
    options = ["--model", MODELS, "--config", config, "--cache", tmp_path / "cache", "--jobs", "1", "--device", "cpu"]

    def started(out):
        command = [
            sys.executable,
            "-m",
            "neurocause.cli.main",
            "evaluate",
            simulated,
            "--out",
            tmp_path / out,
            *options,
        ]
        # As a shell's background job, pytest ignores SIGINT, and the command would inherit that.
        interruptible = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        return subprocess.Popen(command, stdout=subprocess.DEVNULL, preexec_fn=interruptible)

    for stop, section in [(signal.SIGINT, "imaging"), (signal.SIGKILL, "connectivity")]:
        run = started("one")
        while len(list(tmp_path.glob(f"cache/{section}/*.npz"))) < 5:
            assert run.poll() is None
            time.sleep(0.005)
        run.send_signal(stop)
        assert run.wait() != 0 and not list((tmp_path / "one").iterdir())
    assert [run.wait() for run in [started("one"), started("other")]] == [0, 0]
    for out in ("one", "other"):
        np.testing.assert_allclose(read(tmp_path / out / "predictions.tsv")["p_AD"], plain["p_AD"], rtol=1e-7)


def mortal_task():
    """Made in place, so that workers get its code and need not import the tests."""

    def task(number, folder):
        if number == 2 and not (folder / "died").exists():
            (folder / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return number

    return task


def test_a_lost_local_worker_is_replaced(tmp_path, quick):
    assert run_tasks(mortal_task(), [(n, tmp_path) for n in range(9)], 9, "", changed(quick, jobs=2)) == [*range(9)]
    assert (tmp_path / "died").exists()


def test_a_dask_cluster_gives_the_single_machines_results_and_survives_a_lost_worker(
    simulated, quick, plain, tmp_path, fits
):
    from distributed import LocalCluster

    with LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster:
        settings = changed(quick, cache=tmp_path / "cache", scheduler=cluster.scheduler_address)
        pd.testing.assert_frame_equal(evaluate(simulated, models=MODELS, settings=settings).predictions, plain)
        assert not fits
        assert run_tasks(mortal_task(), [(n, tmp_path) for n in range(9)], 9, "", settings) == [*range(9)]
        few = write_cohort(tmp_path, records()[["participant_id", "diagnosis"]].assign(x=[1] + [None] * 59))
        with pytest.raises(InputError, match="No usable clinical field"):  # raised on a worker
            evaluate(few, models="chebconv", settings=settings)


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it is glibc that Dask sets to trim memory")
def test_a_dask_worker_reuses_freed_memory(quick):
    from distributed import LocalCluster

    def page_faults():
        import resource

        before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
        for _ in range(200):
            np.ones(3 * 2**17)
        return resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before

    with LocalCluster(n_workers=1, threads_per_worker=1, **LOOPBACK) as cluster:
        assert run_tasks(page_faults, [()], 1, "", changed(quick, scheduler=cluster.scheduler_address))[0] < 5000


def test_a_scheduler_that_stops_between_two_results_is_named(quick, monkeypatch):
    from distributed import LocalCluster

    monkeypatch.setattr("neurocause.execution.cluster._CONNECT_SECONDS", 2)
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, protocol="tcp", **LOOPBACK) as cluster:
        results = on_cluster(abs, ((n,) for n in range(50)), changed(quick, scheduler=cluster.scheduler_address))
        assert next(results) == 0
    with pytest.raises(InputError, match="the scheduler stopped"):
        list(results)


def test_a_batch_that_had_to_shrink_is_reported_also_from_the_cache(simulated, quick, tmp_path, monkeypatch):
    step, settings = Training._step, changed(quick, cache=tmp_path / "cache")

    def cramped(training, rows):
        if training.batch_size > 8:
            raise torch.OutOfMemoryError
        return step(training, rows)

    with monkeypatch.context() as patch:
        patch.setattr(Training, "_step", cramped)
        evaluate(simulated, models="pearson+hgnn", settings=settings)
    audit = evaluate(simulated, models="pearson+hgnn,clinical", settings=settings).audit
    assert "batch size of 8, not 32" in audit.query("check == 'batch_size'")["finding"].item()


def test_a_batch_that_shrinks_late_gives_the_fit_of_that_batch_size(monkeypatch):
    networks, labels = np.random.default_rng(0).normal(size=(40, 4, 4)), np.arange(40) % 2
    step, members = Training._step, []

    def cramped(training, rows):
        members.extend([training] * (training not in members))
        if len(members) == 2:
            raise torch.OutOfMemoryError
        return step(training, rows)

    asked = HGNN(batch_size=8, epochs=2, inner_folds=2).fit(networks, labels)
    monkeypatch.setattr(Training, "_step", cramped)
    shrunk = HGNN(batch_size=16, epochs=2, inner_folds=2).fit(networks, labels)
    np.testing.assert_array_equal(shrunk.predict_proba(networks), asked.predict_proba(networks))


def test_a_gpu_may_be_on_the_workers_alone_and_few_local_ones_share_it(quick, monkeypatch):
    on_workers = build("hgnn", changed(quick, device="cuda:77", scheduler="tcp://127.0.0.1:1"))
    with pytest.raises(InputError, match="no such GPU"):
        on_workers.fit(np.random.default_rng(0).normal(size=(12, 4, 4)), np.arange(12) % 2)
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    many = changed(quick, jobs=None)
    assert sharing_gpu(many, [build("svm", quick), on_workers]).jobs == 4
    assert sharing_gpu(many, [build("hgnn", quick)]).jobs is None and sharing_gpu(quick, [on_workers]).jobs == 1


def test_a_missing_extra_names_its_install_command(quick, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r'pip install "\.\[cluster\]"'):
        run_tasks(int, [()], 1, "", changed(quick, scheduler="tcp://127.0.0.1:1"))


def test_a_killed_runs_draft_is_removed_and_a_live_ones_is_not(tmp_path, quick):
    (dead := tmp_path / ".draft-dead").mkdir()
    (dead / "lock").touch()
    with OutputFolder(tmp_path, "evaluate", quick).writing(None) as live:
        with OutputFolder(tmp_path, "evaluate", quick).writing(None):
            pass
        assert live.exists() and not dead.exists()


def test_clearing_the_cache_deletes_its_entries_and_nothing_else(tmp_path, quick):
    settings = changed(quick, cache=tmp_path / "cache")
    evaluate(write_cohort(tmp_path, records()), models="clinical", settings=settings)
    (mine := settings.cache / "training" / "mine.npz").touch()
    (converting := settings.cache / "imaging" / ".scratch-killed").mkdir(parents=True)
    (converting / "series1.nii").touch()
    fits = 3 * len(["clinical", "age alone", "sex alone"])
    assert cache_contents(settings)["entries"].sum() == fits + 1 + 1 == clear_cache(settings)
    assert [path for path in settings.cache.rglob("*") if path.is_file()] == [mine]
