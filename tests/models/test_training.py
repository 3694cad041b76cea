import numpy as np
import pandas as pd
import pytest
import torch
from making import shortcut
from sklearn.metrics import log_loss

from neurocause import InputError
from neurocause.models.calibration import at_prevalence
from neurocause.models.ensemble import Ensemble
from neurocause.models.hgnn import HGNN
from neurocause.models.linear import Logistic
from neurocause.models.mediad import visual
from neurocause.models.mediad.classifier import MediAD
from neurocause.models.neural import classifier as neural
from neurocause.models.neural.training import Training
from neurocause.models.targets import Targets
from neurocause.models.visits import Visits

FEATURES, LABELS, SITES = shortcut(40, 0.7, seed=1, width=64)
NETWORKS = FEATURES.reshape(-1, 8, 8)


class Fragile:
    """A checkpoint whose process dies after some saves."""

    def __init__(self, lives):
        self.state, self.lives, self.saves = b"", lives, 0

    def load(self):
        return self.state

    def save(self, state):
        self.state, self.saves = state, self.saves + 1
        if self.saves == self.lives:
            raise KeyboardInterrupt


@pytest.mark.parametrize("lives", [2, 3, 4])
@pytest.mark.parametrize("kind", [HGNN, MediAD])
def test_training_goes_on_from_the_last_epoch_with_the_same_result(kind, lives, monkeypatch):
    monkeypatch.setattr(neural, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    X = (
        NETWORKS
        if kind is HGNN
        else Visits(pd.DataFrame(FEATURES[:, :2], columns=["a", "b"]), volumes=FEATURES.reshape(-1, 4, 4, 4))
    )
    plain = Targets.of(LABELS, confounders=SITES, folds=2)
    targets = Targets(**vars(plain) | {"checkpoint": Fragile(lives)})
    with pytest.raises(KeyboardInterrupt):
        kind(epochs=3).fit_targets(X, targets)
    np.testing.assert_array_equal(kind(epochs=3).fit_targets(X, targets), kind(epochs=3).fit_targets(X, plain))
    assert targets.checkpoint.saves == 6  # no epoch ran twice


@pytest.mark.parametrize(("room", "size"), [(10, 8), (0, None)])
def test_running_out_of_gpu_memory_halves_the_batch(monkeypatch, room, size):
    step = Training._step

    def cramped(training, rows):
        if training.batch_size > room:
            raise torch.OutOfMemoryError
        return step(training, rows)

    monkeypatch.setattr(Training, "_step", cramped)
    model = HGNN(epochs=1, inner_folds=2)
    if size:
        assert model.fit(NETWORKS, LABELS).batch_size_ == size
    else:
        with pytest.raises(InputError, match="--device cpu"):
            model.fit(NETWORKS, LABELS)


def test_mixed_precision_leaves_the_tokens_in_full_precision_and_close(monkeypatch):
    torch.manual_seed(0)
    cnn, volumes = visual.VolumeTokens((1, 8, 8, 8), 8, 8, 4, patch_weights=True), torch.randn(5, 1, 8, 8, 8)
    exact = cnn(volumes)
    monkeypatch.setattr(visual, "mixed_precision", lambda *_: torch.autocast("cpu", torch.bfloat16))
    mixed = cnn(volumes)
    assert mixed.dtype == torch.float32 and 0 < (mixed - exact).abs().max() < 0.01


def test_an_ensemble_adds_independent_evidence_and_discounts_a_repeat_and_noise():
    random, labels = np.random.default_rng(0), np.arange(3000) % 2
    one, other = (random.normal(labels - 0.5) for _ in range(2))  # each is its own log odds
    odds = np.column_stack([one, one, other, random.normal(size=3000)])[..., None] * [-0.5, 0.5]
    ensemble = Ensemble()
    ensemble.fit_members(odds, Targets.of(labels))
    np.testing.assert_allclose(ensemble.calibrations_.overall.inverse_temperature, [0.5, 0.5, 1, 0], atol=0.12)
    odds[:, 1:] = np.nan  # without its repeat, the first member counts in full
    np.testing.assert_allclose(ensemble.predict_proba(odds)[:, 1], 1 / (1 + np.exp(-one)), atol=0.04)


def test_stages_that_lie_far_apart_are_calibrated_too():
    def stages(seed):
        labels = np.arange(150) % 3
        return np.random.default_rng(seed).normal(4 * labels)[:, None], labels

    new, labels = stages(1)
    best = np.exp(-((new - [0, 4, 8]) ** 2) / 2)
    found = Logistic(ordinal=True).fit(*stages(0)).predict_proba(new)
    assert log_loss(labels, found) < log_loss(labels, best / best.sum(axis=1, keepdims=True)) + 0.06


def test_a_change_of_prevalence_follows_bayes_rule():
    shifted = at_prevalence(np.array([[0.2, 0.8]]), np.array([0.5, 0.5]), np.array([0.9, 0.1]))
    assert shifted[0, 1] == pytest.approx(0.08 / (0.08 + 0.18))
