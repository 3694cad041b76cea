"""Choosing a device, with stand-in GPUs that work or fail as real ones do."""

import json
import os
import sys
import time
from pathlib import Path
from uuid import uuid4

import numpy as np
import pytest
import torch
from making import chain, changed, linear_series, series_cohort
from stand_in_gpu import NO_CONTEXT, NO_KERNELS, stand_in_gpus

import neurocause.gpus
from neurocause import InputError, devices, estimate_networks, evaluate
from neurocause.devices import gpu_count, own_device, resolve_device
from neurocause.execution.parallel import one_per_gpu, run_tasks, sharing_gpu
from neurocause.gpus import without_gpu_number, work_among_others
from neurocause.study.catalogue import build

BRIEFEST = {"hgnn": {"epochs": 1, "inner_folds": 2}, "braingan": {"epochs": 18}}


@pytest.fixture
def series(tmp_path):
    return series_cohort(tmp_path / "cohort", [linear_series(chain(4), 80, seed) for seed in range(2)])


def test_auto_falls_back_to_the_cpu_with_one_remark_that_the_record_keeps(series, quick, tmp_path, caplog):
    with stand_in_gpus(["V100"], {0: NO_KERNELS}) as gpus:
        estimate_networks(series, tmp_path / "out", settings=changed(quick, device="auto"))
        estimate_networks(series, tmp_path / "on_cpu", settings=quick)
    [remark] = caplog.messages
    assert "no kernel image" in remark and remark.endswith("The CPU is used instead.") and not gpus.used
    assert json.loads((tmp_path / "out" / "run.json").read_text())["device_remark"] == remark
    assert "device_remark" not in json.loads((tmp_path / "on_cpu" / "run.json").read_text())


@pytest.mark.parametrize(("models", "expected"), [([], "cpu"), (["A"], "cuda")])
def test_auto_says_nothing_when_nothing_is_wrong(models, expected, caplog):
    with stand_in_gpus(models):
        assert str(resolve_device("auto")) == expected and not caplog.messages


@pytest.mark.parametrize(
    ("device", "error", "cause"),
    [
        ("cuda", NO_KERNELS, "no kernel image is available.*This build of torch"),
        ("cuda:1", NO_CONTEXT, "out of memory. It is full"),
        ("cuda:2", NO_CONTEXT, "no such GPU. It counts 2"),
    ],
)
def test_a_gpu_that_was_asked_for_fails_with_its_cause(device, error, cause, series, quick):
    with stand_in_gpus(broken={0: error, 1: error}), pytest.raises(InputError, match=f"^Device {device} .*{cause}"):
        estimate_networks(series, settings=changed(quick, device=device))


@pytest.mark.skipif(torch.backends.cuda.is_built(), reason="needs a build of torch without CUDA")
def test_a_build_without_cuda_is_named():
    with pytest.raises(InputError, match="not compiled with CUDA"):
        resolve_device("cuda")


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (RuntimeError(NO_CONTEXT), "CUDA error: out of memory. It is full.*fewer --jobs"),
        (RuntimeError("CUDA error: CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate(handle)`"), "CUBLAS"),
        (RuntimeError("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR"), "CUDNN.*--device cpu"),
        (torch.OutOfMemoryError(), "memory ran out"),
    ],
)
def test_a_gpu_that_fails_in_a_task_is_named_and_other_errors_stay_as_they_are(error, message, quick):
    def fail(error):
        raise error

    with pytest.raises(InputError, match=message):
        run_tasks(fail, [(error,)], 1, "", quick)
    with pytest.raises(RuntimeError, match="shapes"):
        run_tasks(fail, [(RuntimeError("shapes cannot be multiplied"),)], 1, "", quick)


def test_which_gpu_computed_changes_no_result_and_no_cache_key(series, quick, tmp_path):
    entries = []
    for broken, working in [(0, 1), (1, 0)]:
        with stand_in_gpus(broken={broken: NO_CONTEXT}) as gpus:
            estimate_networks(series, settings=changed(quick, device="auto", cache=tmp_path / str(working)))
        assert gpus.used == {working}
        files = (tmp_path / str(working) / "connectivity").iterdir()
        entries.append({file.name: np.load(file)["weights"].tolist() for file in files})
    assert entries[0] == entries[1] != {}
    assert without_gpu_number({"device": "cuda:1", "epochs": 2}) == {"device": "cuda", "epochs": 2}


def test_workers_are_counted_by_the_gpus_of_one_model(quick, monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    with stand_in_gpus(["A", "B", "A", "A"]):
        for device, gpus in {"auto": 3, "cuda": 3, "cuda:2": 1}.items():
            settings = changed(quick, device=device, jobs=None)
            assert gpu_count(device) == one_per_gpu(settings).jobs == gpus
            assert sharing_gpu(settings, [build("hgnn", settings)]).jobs == 4 * gpus


def test_a_worker_keeps_to_a_pinned_gpu_and_fails_clearly_without_a_context():
    with stand_in_gpus():
        work_among_others()
        assert own_device("cuda:1").index == 1
    with stand_in_gpus(broken={0: NO_CONTEXT, 1: NO_CONTEXT}), pytest.raises(InputError, match="fewer --jobs"):
        work_among_others()
        own_device("cuda")


def test_a_worker_touches_no_gpu_but_its_own():
    with stand_in_gpus() as gpus:
        work_among_others()
        assert own_device("cuda").index == 0
        first_seat = devices._process.seat
        devices._workers_gpu.cache_clear()  # as a second worker
        gpus.used.clear()
        assert own_device("cuda").index == 1 and gpus.used == {1} and first_seat.is_locked


def gpus_of_two_workers(settings, folder):
    """Of four GPUs, the second is of another model and the third is full."""
    tests, serial = str(Path(__file__).parent), uuid4().hex

    def task():
        sys.path.append(tests)
        import stand_in_gpu

        is_worker = neurocause.gpus.among_workers.is_set()
        with stand_in_gpu.stand_in_gpus(["A", "B", "A", "A"], {2: stand_in_gpu.NO_CONTEXT}, serial):
            neurocause.gpus.among_workers.set() if is_worker else neurocause.gpus.among_workers.clear()
            indices = {devices.own_device("cuda").index for _ in range(3)}
            (folder / f"{os.getpid()}.seated").touch()
            for _ in range(3000):
                if len(list(folder.glob("*.seated"))) == 2:
                    break
                time.sleep(0.02)
        return sorted(indices)

    return sorted(run_tasks(task, [(), ()], 2, "", settings))


def test_local_workers_spread_over_the_gpus(quick, tmp_path):
    assert gpus_of_two_workers(changed(quick, jobs=2), tmp_path) == [[0], [3]]


def test_dask_workers_spread_over_the_gpus(quick, tmp_path):
    from distributed import LocalCluster

    no_dashboard = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, scheduler_kwargs=no_dashboard
    ) as cluster:
        assert gpus_of_two_workers(changed(quick, scheduler=cluster.scheduler_address), tmp_path) == [[0], [3]]
    assert not list(quick.cache.glob("training/.marker-*"))


def test_work_on_one_pinned_gpu_is_not_done_again_for_another(simulated, quick, tmp_path):
    for device, computed in {"cuda:0": {0}, "cuda:1": set(), "auto": set()}.items():
        settings = changed(quick, device=device, cache=tmp_path, estimators=BRIEFEST)
        with stand_in_gpus() as gpus:
            resolve_device(device)
            gpus.used.clear()
            evaluate(simulated, models="braingan+hgnn", settings=settings)
        assert gpus.used == computed
