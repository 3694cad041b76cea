import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score

from neurocause.models.mediad import visual
from neurocause.models.mediad.attention import Tokens, encoder
from neurocause.models.mediad.classifier import PAPER, MediAD
from neurocause.models.mediad.front_door import AttentionFrontDoor, MonteCarloFrontDoor
from neurocause.models.mediad.fusion import CaaM, CausalFusion, consistency_loss
from neurocause.models.mediad.vocabulary import Vocabulary, digest
from neurocause.models.targets import Targets
from neurocause.models.visits import Visits
from neurocause.summaries.facts import Sentence


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def visits(count, seed):
    random, labels = np.random.default_rng(seed), np.arange(count) % 2
    volumes = random.normal(0.9, 0.1, size=(count, 8, 8, 8))
    volumes[:, 2:5, 2:5, 2:5] -= 0.2 * (labels + random.normal(0, 0.4, count))[:, None, None, None]
    record = pd.DataFrame({"score": labels + random.normal(0, 0.4, count), "sex": random.choice(["F", "M"], count)})
    summaries = [[Sentence("score", "", f"Score is {score:.0f}.")] for score in record["score"]]
    return Visits(record, summaries, volumes), labels


def tokens(count, present=None):
    return Tokens(torch.randn(3, count, 8), torch.ones(3, count, dtype=torch.bool) if present is None else present)


@pytest.fixture(scope="module")
def fitted():
    return MediAD(inner_folds=2).fit(*visits(120, 0))


def test_one_model_predicts_from_the_scan_the_record_or_both(fitted):
    new, labels = visits(200, 1)
    scan, record, both = (
        roc_auc_score(labels, fitted.predict_proba(given)[:, 1])
        for given in (Visits(new.record[[]], volumes=new.volumes), Visits(new.record, new.summaries), new)
    )
    assert min(scan, record) > 0.85 and both > max(scan, record)


def test_a_prediction_is_the_same_alone_and_in_any_order(fitted):
    new, _ = visits(9, 1)
    together = fitted.predict_proba(new)
    np.testing.assert_array_equal(fitted.predict_proba(new[::-1])[::-1], together)
    np.testing.assert_array_equal(fitted.predict_proba(new[[4]]), together[[4]])


def test_an_unseen_category_counts_as_missing(fitted):
    new, _ = visits(3, 1)
    unseen, absent = (
        Visits(r, new.summaries, new.volumes) for r in (new.record.assign(sex="X"), new.record.assign(sex=None))
    )
    np.testing.assert_array_equal(fitted.predict_proba(unseen), fitted.predict_proba(absent))


def test_the_papers_preset_has_the_printed_structure_and_trains():
    model = MediAD(**PAPER | {"epochs": 1, "inner_folds": 2}).fit(*visits(12, 0))
    net = model._build()
    assert [len(net.visual_encoder), len(net.text_encoder), len(net.multimodal_encoder)] == [4, 4, 2]
    assert (model.batch_size, model.learning_rate, model.weight_decay, model.tau) == (64, 5e-5, 0.1, 5e-4)
    assert np.isfinite(model.predict_proba(visits(2, 1)[0])).all()


def test_padding_never_changes_a_result():
    blocks, fusion, door = encoder(8, 2, 2, 0), CausalFusion(8, 2, 0, residual=False), MonteCarloFrontDoor(8)
    attention_door = AttentionFrontDoor(8, 2)

    def run(image, text):
        text = blocks(text)
        mediator, features = fusion(image, text), Tokens.join(image, text)
        return door(attention_door(mediator, features), features).mean()

    image, text = tokens(4), tokens(5, torch.arange(5) < torch.tensor([[2], [5], [3]]))
    garbage = text.holding(torch.where(text.present[..., None], text.values, 1e3))
    longer = Tokens.join(garbage, tokens(2, torch.zeros(3, 2, dtype=torch.bool)))
    torch.testing.assert_close(run(image, longer), run(image, text))


def test_caam_sums_both_softmaxes_with_one_residual():
    caam, x = CaaM(8, 1, 0), tokens(4)
    normed = caam.norm(x.values)
    key, value = caam.attention.key_value(normed).chunk(2, dim=-1)
    scores = caam.attention.query(normed) @ key.mT / 8**0.5
    causal, other = (caam.attention.output(s.softmax(dim=-1) @ value) for s in (scores, -scores))
    causal = causal + x.values
    torch.testing.assert_close(caam(x).values, causal + caam.mlp(causal) + other + caam.mlp(other))


def test_the_front_door_is_the_mean_of_g_over_the_batch_and_is_no_mere_bias():
    door, mediator, features = MonteCarloFrontDoor(8), tokens(2), tokens(2)

    def g(m, f):
        return m + door.output(torch.nn.functional.gelu(door.from_mediator(m) + door.from_feature(f)))

    adjusted = door(mediator, features).values
    torch.testing.assert_close(adjusted, torch.stack([g(mediator.values, f) for f in features.mean()]).mean(dim=0))
    shift = door(mediator, tokens(2)).values - adjusted
    assert (shift[0, 0] - shift[1, 1]).abs().max() > 1e-3


def test_the_bank_keeps_the_mean_and_no_ones_own_features():
    door, features = MonteCarloFrontDoor(8), torch.randn(40, 8)
    door.fill_bank(features, torch.ones(40))
    torch.testing.assert_close(door.bank_weights @ door.bank, features.mean(dim=0))
    assert door.bank_weights[door.bank_weights > 0].min() >= 5 / 40 - 1e-6
    assert torch.cdist(door.bank, features).min() > 0.5


def test_the_consistency_loss_is_tau_times_the_norm():
    mediator = Tokens(torch.zeros(1, 3, 2), torch.tensor([[True, True, False]]))
    moved = mediator.holding(torch.tensor([[[3.0, 0], [0, 4], [9, 9]]]))
    assert consistency_loss(mediator, moved, 0.1) == pytest.approx(0.5)


def test_recomputing_the_cnn_in_parts_gives_the_same_gradient(monkeypatch):
    cnn, volumes = visual.VolumeTokens((1, 8, 8, 8), 8, 8, 4, patch_weights=True), torch.randn(5, 1, 8, 8, 8)
    whole = torch.autograd.grad(cnn(volumes).square().sum(), list(cnn.parameters()))
    monkeypatch.setattr(visual, "_VOXELS_AT_ONCE", 2 * 8**3)
    parts = torch.autograd.grad(cnn(volumes).square().sum(), list(cnn.parameters()))
    torch.testing.assert_close(parts, whole, rtol=1e-4, atol=1e-4)


def test_the_vocabulary_holds_no_word_of_a_few_participants():
    summaries = [[Sentence("job", "", "Job is astronaut." if row < 8 else "Job is none.")] for row in range(14)]
    groups = np.array([0] * 8 + [1, 2, 3, 4, 5, 6])
    assert Vocabulary.fit(summaries, Targets.of(groups % 2, groups)).known == [*map(digest, ["is", "job", "none"])]


def test_a_network_and_a_note_each_carry_a_signal():
    def others(count, seed):
        blank, labels = visits(count, seed)[0], np.random.default_rng(seed).integers(2, size=count)
        networks = np.random.default_rng(seed + 9).normal(size=(count, 8, 8))
        networks[:, :3, 4:7] += 1.5 * labels[:, None, None]
        notes = [[Sentence("notes", "", "Gets lost" if ill else "Finds the way")] for ill in labels]
        return Visits(blank.record[[]], notes, blank.volumes, networks), labels

    model, (new, labels) = MediAD(inner_folds=2, direct_paths=False).fit(*others(120, 0)), others(80, 1)
    for given in (Visits(new.record, networks=new.networks), Visits(new.record, new.summaries)):
        assert roc_auc_score(labels, model.predict_proba(given)[:, 1]) > 0.9


@pytest.mark.parametrize("recorded_in_controls", [0.0, 0.2])
def test_which_fields_are_missing_does_not_tell_the_diagnosis(recorded_in_controls):
    def gappy(count, seed):
        random, labels = np.random.default_rng(seed), np.arange(count) % 2
        recorded = random.random(count) < np.where(labels, 1, recorded_in_controls)
        record = pd.DataFrame({"test": np.where(recorded, random.normal(size=count), np.nan)})
        return Visits(record, volumes=random.normal(0.9, 0.1, size=(count, 4, 4, 4))), labels

    new, labels = gappy(200, 1)
    assert roc_auc_score(labels, MediAD(inner_folds=2).fit(*gappy(120, 0)).predict_proba(new)[:, 1]) < 0.7
