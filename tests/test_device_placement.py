"""Every torch model on the second of two stand-in GPUs, against the CPU."""

import numpy as np
import pandas as pd
import pytest
import torch
from making import chain, changed, edited, linear_series
from stand_in_gpu import stand_in_gpus

from neurocause import load_model, predict, train
from neurocause.connectivity.braingan.estimator import BrainGAN
from neurocause.connectivity.braingan.paper import PaperBrainGAN
from neurocause.models.neural import classifier
from neurocause.models.neural.classifier import NeuralClassifier
from neurocause.models.neural.training import Training
from neurocause.models.visits import Visits
from neurocause.registry import resolved
from neurocause.study.catalogue import MODELS
from neurocause.study.saving import model_codec
from neurocause.summaries.facts import Sentence

GPU = "cuda:1"
NEURAL = [name for name, kind in MODELS.items() if issubclass(kind.classifier, NeuralClassifier)]
SMALL_PAPER = {"width": 8, "heads": 2, "channels": 2, "visual_tokens": 8, "visual_blocks": 1, "text_blocks": 1}
CASES = {name: (name, {}) for name in NEURAL} | {
    "hgnn-paper": ("hgnn", resolved(MODELS["hgnn"].paper)),
    "mediad-paper": ("mediad", resolved(MODELS["mediad"].paper) | SMALL_PAPER | {"multimodal_blocks": 1}),
    "mediad-ordinal": ("mediad", {"ordinal": True}),
}
STAGES = np.arange(24) % 3
SPLITS = [(np.arange(15), np.arange(15, 24))]


def inputs_of(name):
    random = np.random.default_rng(0)
    networks = random.normal(size=(24, 6, 6)) * (1 - np.eye(6))
    if MODELS[name].needs == "network":
        return networks
    record = pd.DataFrame({"score": STAGES + random.normal(size=24), "age": random.normal(70, 5, 24)})
    summaries = [[Sentence("score", "", f"the score is {stage}")] for stage in STAGES]
    return Visits(record.assign(sex=[*"FM"] * 12), summaries, random.normal(0.9, 0.1, (24, 12, 12, 12)), networks)


@pytest.fixture(scope="module")
def tiny_t5(tmp_path_factory):
    from tiny_models import letter_tokenizer
    from transformers import T5Config, T5ForConditionalGeneration

    folder, tokenizer = tmp_path_factory.mktemp("t5"), letter_tokenizer()
    config = T5Config(
        vocab_size=len(tokenizer), d_model=8, d_kv=4, d_ff=8, num_layers=1, num_heads=2, decoder_start_token_id=0
    )
    T5ForConditionalGeneration(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def results_on(device, name, settings):
    """Of a model that was fitted, stored and opened again."""
    given = inputs_of(name)
    model = MODELS[name].classifier(**settings | {"epochs": 1, "device": device}).fit(given, STAGES, splits=SPLITS)
    few = given[[0, 1]]
    if name == "chebconv":  # it is never stored, and reads no scan
        return [model.predict_proba(few), model.embed(few)]
    model = model_codec().decode(*model_codec().encode(model))
    attributions = model.attribute(few, np.array([-1.0, 0, 1]))
    assert attributions
    return [model.predict_proba(few), model.embed(few), *(each.share for each in attributions.values())]


@pytest.mark.parametrize("case", CASES)
def test_a_model_is_fitted_stored_used_and_explained_on_its_own_gpu(case, request):
    name, settings = CASES[case]
    if name == "medblip":
        settings = {"language_model": request.getfixturevalue("tiny_t5")}
    expected = results_on("cpu", name, settings)
    with stand_in_gpus() as gpus:
        found = results_on(GPU, name, settings)
    assert gpus.used == {1}
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-3)


@pytest.mark.parametrize("estimator", [BrainGAN(epochs=18), PaperBrainGAN(epochs=3)], ids=["default", "paper"])
def test_brain_gan_fits_a_batch_on_its_own_gpu(estimator):
    scans = [linear_series(chain(4), 80, seed) for seed in range(3)]
    expected = estimator.set_params(device="cpu").transform(scans)
    with stand_in_gpus() as gpus:
        found = estimator.set_params(device=GPU).transform(scans)
    assert gpus.used == {1}
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_a_fit_that_stopped_on_one_gpu_goes_on_on_another(simulated, quick, tmp_path, monkeypatch):
    """Then the saved model predicts and explains there, and predicts alike on a CPU."""
    settings, epochs, run_epoch = changed(quick, cache=tmp_path / "cache", device="cuda"), [], Training.run_epoch

    def stopping(training):
        epochs.append(training.device.index)
        if len(epochs) == 2:
            raise KeyboardInterrupt
        run_epoch(training)

    monkeypatch.setattr(Training, "run_epoch", stopping)
    monkeypatch.setattr(classifier, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    with stand_in_gpus(), pytest.raises(KeyboardInterrupt):
        train(simulated, model="pearson+hgnn", settings=settings)
    few = edited(simulated, tmp_path, lambda rows: rows[:1])
    with stand_in_gpus(broken={0: "CUDA error: unknown error"}) as gpus:
        train(simulated, tmp_path / "model", model="pearson+hgnn", settings=settings)
        on_gpu = predict(tmp_path / "model", few, tmp_path / "out", explain=True, settings=settings).table
    assert epochs == [0, 0, 1, 1, 1] and gpus.used == {1}
    on_cpu = load_model(tmp_path / "model").predict(few, quick).table
    np.testing.assert_allclose(on_gpu.filter(regex="^p_"), on_cpu.filter(regex="^p_"), atol=1e-5)


@pytest.mark.parametrize("wrong", ["cpu", "cuda:0"])
def test_the_stand_in_catches_a_tensor_planted_on_the_wrong_device(wrong, monkeypatch):
    """The graph layer marks the regions that it keeps."""
    one_hot = torch.nn.functional.one_hot
    monkeypatch.setattr(torch.nn.functional, "one_hot", lambda *given: one_hot(*given).to(wrong))
    with stand_in_gpus(), pytest.raises(RuntimeError, match="same device"):
        results_on(GPU, "hgnn", {})


class _Forgetful(torch.autograd.Function):
    @staticmethod
    def forward(context, values):
        context.scale = torch.ones(2)
        return values.clone()

    @staticmethod
    def backward(context, slope):
        return slope * context.scale


@pytest.mark.parametrize(
    "fault",
    [
        lambda values: values.detach().numpy(),
        lambda values: values + torch.from_numpy(np.ones(2)),
        lambda values: torch.nn.Linear(2, 2)(values),
        lambda values: torch.ones(2)[values.argsort()],
        lambda values: torch.randn(2, device=values.device, generator=torch.Generator()),
        lambda values: _Forgetful.apply(values).sum().backward(),
    ],
)
def test_the_stand_in_refuses_what_cuda_refuses(fault):
    fault(torch.ones(2, requires_grad=True))
    with stand_in_gpus(), pytest.raises((RuntimeError, TypeError), match="device"):
        fault(torch.ones(2, device=GPU).requires_grad_())
