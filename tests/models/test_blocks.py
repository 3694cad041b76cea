"""Blocks as inputs to MediAD and as members of an ensemble, on simulated data."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from making import changed, edited
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from neurocause import evaluate, load_model, train
from neurocause.cohort.load import load_cohort
from neurocause.features.blocks import BlockTransformer
from neurocause.features.dataset import Dataset, Volumes
from neurocause.features.tables import FieldTransformer
from neurocause.features.transformer import Transformer
from neurocause.lazy_array import LazyArray
from neurocause.models.calibration import input_combinations
from neurocause.models.ensemble import Ensemble
from neurocause.models.mediad.classifier import MediAD
from neurocause.models.mismatches import field_mismatches
from neurocause.models.predictor import Predictor
from neurocause.models.references import Clinical
from neurocause.models.targets import Targets
from neurocause.study.saving import model_codec


def people(count, seed, effect=1.0, lacking=(0.2, 0.2)):
    """Only `csf` has a sign of the label. Each class lacks it at its rate."""
    random, labels = np.random.default_rng(seed), np.arange(count) % 2
    csf = pd.DataFrame(random.normal(size=(count, 4)) + effect * labels[:, None]).add_prefix("marker")
    csf[random.random(count) < np.array(lacking)[labels]] = np.nan
    inputs = {
        "t1w": Volumes(LazyArray.of(random.normal(0.9, 0.1, size=(count, 8, 8, 8)))),
        "record": pd.DataFrame({"age": random.normal(70, 5, count)}),
        "csf": csf,
        "wide": pd.DataFrame(random.normal(size=(count, 60))).add_prefix("region"),
    }
    return Dataset(inputs), labels


def mediad(**settings):
    inputs = {"t1w": Transformer(), "record": FieldTransformer(), "csf": BlockTransformer(), "wide": BlockTransformer()}
    return Predictor(MediAD(inner_folds=2, **settings), inputs)


@pytest.mark.parametrize("direct_paths", [True, False])
def test_mediad_learns_from_a_block(direct_paths):
    model, (new, labels) = mediad(direct_paths=direct_paths).fit(*people(240, 0)), people(120, 1)
    found, has = model.predictions(new), new["csf"].present
    assert roc_auc_score(labels[has], found.probabilities[has, 1]) > 0.85  # the best possible is 0.92
    np.testing.assert_array_equal(found.inputs["csf"], has)
    assert {"age", "marker0", "region59"} <= set(model.used_fields)

    codec, few = model_codec(), new[:5].replacing(Dataset({"wide": new[:5]["wide"].frame * np.nan}).inputs)
    np.testing.assert_array_equal(codec.decode(*codec.encode(model)).predict_proba(few), model.predict_proba(few))
    assert [each.field for each in field_mismatches(model, model.extract(few))] == ["wide"]


def test_who_has_a_block_tells_mediad_nothing():
    model = mediad().fit(*people(240, 0, effect=0, lacking=(0.7, 0.1)))
    new, labels = people(200, 1, effect=0, lacking=(0.7, 0.1))
    assert roc_auc_score(labels, new["csf"].present) > 0.75
    assert roc_auc_score(labels, model.predict_proba(new)[:, 1]) == pytest.approx(0.5, abs=0.1)


def test_an_ensemble_of_many_members_weighs_a_bounded_number_of_combinations():
    random, labels = np.random.default_rng(0), np.arange(100) % 2
    odds = random.normal(size=(100, 24, 2)) + 0.5 * np.eye(2)[labels][:, None]
    odds[:30, 3:6] = np.nan
    ensemble = Ensemble()
    ensemble.fit_members(odds, Targets.of(labels))
    assert len(ensemble.calibrations_.by_parts) == 2 * 24 + 2 and "111000" + "1" * 18 in ensemble.calibrations_.by_parts
    assert len(input_combinations(np.ones((5, 8), dtype=bool), 256)) == 256


def test_a_linear_models_field_shifts_equal_those_of_hiding_each_field():
    random, labels = np.random.default_rng(0), np.arange(90) % 3
    record = pd.DataFrame({"skewed": np.exp(random.normal(labels)), "plain": random.normal(labels)})
    record["kind"] = np.where(random.normal(labels) > 1, "a", "b")
    model = Clinical().fit(record, labels)
    shifts = model.field_shifts(record)
    assert model.fields_.powers and set(shifts) == set(record)
    for name, shift in shifts.items():
        expected = model.log_odds(record) - model.log_odds(record.assign(**{name: np.nan}))
        np.testing.assert_allclose(shift, expected, atol=1e-10)


def test_a_cohorts_block_reaches_mediad_and_an_own_estimator_and_may_be_absent_later(simulated, quick, tmp_path):
    marker = np.where(np.arange(24) % 8, np.random.default_rng(0).normal(size=24).round(3), np.nan)
    cohort = load_cohort(edited(simulated, tmp_path / "cohort", lambda rows: rows.assign(marker=marker)))
    column = cohort.schema.columns["marker"].model_copy(update={"block": "csf"})
    cohort = replace(cohort, schema=replace(cohort.schema, columns=cohort.schema.columns | {"marker": column}))
    models = {"mediad": "mediad", "mine": ("clinical+csf", LogisticRegression())}
    inputs = evaluate(cohort, models=models, methods="pearson", settings=changed(quick, folds=2)).predictions
    assert inputs["inputs"].str.contains("csf").groupby(inputs["pipeline"]).sum().tolist() == [21, 21]
    train(cohort, tmp_path / "model", model="mediad", method="pearson", settings=quick)
    found = load_model(tmp_path / "model").predict(simulated, quick)
    assert len(found.table) == 24 and any(text.startswith("csf: This block") for text in found.warnings)
