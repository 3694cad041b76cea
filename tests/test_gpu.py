"""The GPU against the CPU."""

import numpy as np
import pytest
import torch
from making import chain, changed, linear_series

from neurocause import evaluate, load_model, train
from neurocause.connectivity.braingan.estimator import BrainGAN
from neurocause.connectivity.braingan.paper import PaperBrainGAN

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
SCANS = [linear_series(chain(12), 200, seed) for seed in range(6)]


@pytest.mark.parametrize("estimator", [BrainGAN(), PaperBrainGAN(epochs=40)])
def test_networks_agree_with_the_cpus(estimator):
    on_cpu = estimator.set_params(device="cpu").transform(SCANS)
    on_gpu = estimator.set_params(device="cuda").transform(SCANS)
    np.testing.assert_allclose(on_gpu, on_cpu, atol=1e-3)
    np.testing.assert_allclose(estimator.transform(SCANS[2:3]), on_gpu[2:3], atol=1e-4)


@pytest.mark.parametrize("model", ["mediad", "braingan+hgnn"])
def test_a_model_trained_on_a_gpu_predicts_alike_on_a_cpu(model, simulated, quick, tmp_path):
    gpu = quick.model_copy(update={"device": "cuda"})
    train(simulated, tmp_path / "model", model=model, settings=gpu)
    on_gpu, on_cpu = (
        load_model(tmp_path / "model").predict(simulated, s).table.filter(regex="^p_") for s in (gpu, quick)
    )
    np.testing.assert_allclose(on_gpu, on_cpu, atol=1e-4)


def test_the_same_seed_gives_the_same_results_on_a_gpu(simulated, quick, tmp_path):
    runs = (changed(quick, device="cuda", cache=tmp_path / name) for name in "12")
    one, other = (evaluate(simulated, models="mediad,hgnn", settings=s).predictions.filter(regex="^p_") for s in runs)
    np.testing.assert_allclose(one, other, atol=1e-5)
