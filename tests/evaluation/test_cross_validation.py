"""The core: data sets, predictors and the one loop over folds."""

import inspect
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from making import changed, records, write_cohort
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold, KFold

from neurocause import InputError, evaluate, load_cohort
from neurocause.evaluation.cross_validation import cross_validate
from neurocause.features.dataset import Dataset
from neurocause.features.tables import FieldTransformer
from neurocause.features.transformer import Transformer
from neurocause.models.base import Classifier
from neurocause.models.boosting import Boosting
from neurocause.models.effects import linear_effects
from neurocause.models.forest import Forest
from neurocause.models.linear import SVM, Logistic
from neurocause.models.predictor import Predictor
from neurocause.models.references import Clinical
from neurocause.models.stacking import StackedPredictor


def two_inputs(count=120, seed=0):
    """Each has its own sign of the label, and a fifth of the rows lack the array."""
    random, y = np.random.default_rng(seed), np.arange(count) % 2
    array = random.normal(size=(count, 3)) + 0.8 * y[:, None]
    array[::5] = np.nan
    table = pd.DataFrame({"marker": random.normal(size=count) + 1.4 * y, "copy": np.where(y, "ill", "well")})
    return Dataset({"table": table, "array": array}), np.where(y, "AD", "CN")


ON_TABLE = Predictor(Clinical(), {"table": FieldTransformer()})
ON_ARRAY = Predictor(Logistic(), {"array": Transformer()})
PREDICTORS = {"table": ON_TABLE, "array": ON_ARRAY, "both": StackedPredictor([ON_TABLE, ON_ARRAY])}


def test_each_fold_gives_what_a_fit_by_hand_gives_and_fits_are_shared(quick, tmp_path, monkeypatch):
    (X, y), fits, fit = two_inputs(), [], Predictor.fit_extracted
    with monkeypatch.context() as patch:
        patch.setattr(Predictor, "fit_extracted", lambda *given: fits.append(1) or fit(*given))
        results = cross_validate(PREDICTORS, X, y, cv=3, settings=changed(quick, cache=tmp_path))
    assert len(fits) == 2 * 3
    for name, predictor in PREDICTORS.items():
        for result in results[name]:
            by_hand = replace(predictor).fit(X[result.fold.train], y[result.fold.train])
            np.testing.assert_allclose(result.predictions.probabilities, by_hand.predict_proba(X[result.fold.test]))
    assert not hasattr(ON_TABLE.estimator, "coef_")


def test_a_stack_predicts_everyone_and_beats_its_members_and_a_copy_of_the_label_is_left_out():
    (X, y), (new, truth) = two_inputs(300), two_inputs(2000, 1)
    fitted = {name: replace(each).fit(X, y) for name, each in PREDICTORS.items()}
    found = {name: each.predictions(new) for name, each in fitted.items()}
    assert fitted["table"].left_out == ["copy"] and fitted["both"].classes_ == ["AD", "CN"]
    assert found["both"].made.all() and (found["array"].made == new["array"].present).all()
    assert found["both"].input_names[:2] == ["table", "table+array"]
    aucs = {n: roc_auc_score(truth[each.made] == "AD", each.probabilities[each.made, 0]) for n, each in found.items()}
    assert aucs["both"] > max(aucs["table"], aucs["array"]) + 0.03


def test_a_splitter_that_parts_a_group_is_refused(quick):
    (X, y), groups = two_inputs(), np.arange(120) % 40
    results = cross_validate({"table": ON_TABLE}, X, y, cv=GroupKFold(3), groups=groups, settings=quick)["table"]
    assert sum(result.fold.test for result in results).tolist() == [1] * 120
    with pytest.raises(InputError, match="group on both sides"):
        cross_validate({"table": ON_TABLE}, X, y, cv=KFold(3), groups=groups, settings=quick)


def test_evaluate_reaches_a_fit_in_six_calls(tmp_path, quick, monkeypatch):
    depths, fit = [], Classifier.fit_targets

    def watched(*given):
        callers = [frame.function for frame in inspect.stack(0)]
        depths.append(callers.index("evaluate") if "_fit_and_test" in callers else 0)
        return fit(*given)

    monkeypatch.setattr(Classifier, "fit_targets", watched)
    evaluate(write_cohort(tmp_path, records()), models="clinical", settings=changed(quick, cache=tmp_path / "cache"))
    assert max(depths) == 6


def test_effects_per_standard_deviation_are_those_of_a_plain_regression(tmp_path, quick):
    random, count = np.random.default_rng(0), 4000
    rows = pd.DataFrame({"age": random.normal(70, 8, count), "tau": random.normal(300, 50, count)})
    rows["sex"] = random.choice(["F", "M"], count)
    terms = pd.DataFrame({"age": (rows["age"] - 70) / 8, "tau": (rows["tau"] - 300) / 50, "sex": rows["sex"] == "M"})
    is_ill = random.logistic(size=count) < terms.to_numpy(float) @ [1, -0.5, 0.8]
    rows = rows.assign(participant_id=[f"p{n}" for n in range(count)], diagnosis=np.where(is_ill, "AD", "CN"))
    result = evaluate(write_cohort(tmp_path, rows), models="clinical", settings=changed(quick, folds=5))
    effects = result.explanations["effects"].set_index("field").loc[list(terms)]
    expected = sm.Logit(is_ill, sm.add_constant(terms.astype(float))).fit(disp=0).params[list(terms)]
    np.testing.assert_allclose(effects["effect"], expected, atol=0.04)
    assert effects["change"].tolist() == ["per SD", "per SD", "M against F"]
    assert set(effects["contrast"] + ", " + effects["interval"]) == {"AD against CN, descriptive"}
    assert (effects["low"] < expected).all() and (expected < effects["high"]).all()


@pytest.mark.parametrize(("sign", "change"), [(1, "mean to 1 SD above"), (-1, "1 SD below to mean")])
def test_the_effect_of_a_skewed_field_is_that_of_the_step_that_it_names(quick, sign, change):
    random, count = np.random.default_rng(0), 2000
    amount = random.lognormal(0, 1, count)
    is_ill = random.logistic(size=count) < 0.8 * np.log(amount)
    rows = records(count)[["participant_id"]].assign(marker=sign * amount, diagnosis=np.where(is_ill, "AD", "CN"))
    (effect,) = evaluate(rows, models="clinical", settings=quick).explanations["effects"].itertuples()
    planted = 0.8 * np.log(1 + amount.std() / amount.mean())  # the step about the mean has twice this
    assert effect.change == change and effect.effect == pytest.approx(sign * planted, abs=0.15)

    model = Clinical().fit(rows[["marker"]], is_ill)
    ends = np.sort(sign * (amount.mean() + np.array([0, amount.std()])))
    low, high = model.log_odds(pd.DataFrame({"marker": ends})) @ [-1, 1]
    assert linear_effects(model, np.array([[-1, 1]]))["effect"].item() == pytest.approx(high - low, abs=1e-4)


def test_a_field_that_is_skewed_in_only_some_folds_has_one_effect_from_all(quick):
    rows = records(90, effect=1)
    rows.loc[1, "score"] = 12  # the fold that tests this person trains on no skew
    effects = evaluate(rows, models="clinical", settings=quick).explanations["effects"].query("field == 'score'")
    assert effects[["change", "folds"]].to_numpy().tolist() == [["mean to 1 SD above", 3]]


@pytest.mark.parametrize("kind", [Logistic, SVM, Forest, Boosting])
def test_a_classifier_of_numbers_names_the_columns_of_text(kind):
    table, y = records()[["age", "sex"]], np.arange(60) % 2
    with pytest.raises(InputError, match=r"columns sex\. .*Clinical"):
        kind().fit(table, y)
    with pytest.raises(InputError, match=r"columns sex\. .*Clinical"):
        Predictor(kind(), {"table": FieldTransformer()}).fit(Dataset({"table": table}), y)


@pytest.mark.parametrize("kind", [Logistic, Clinical])
def test_text_in_place_of_a_number_is_named(kind):
    table = records()[["age", "score"]]
    model = kind().fit(table, np.arange(60) % 2)
    for predict in (model.predict_proba, model.log_odds):
        with pytest.raises(InputError, match="columns score"):
            predict(table.assign(score="high"))


def test_nullable_numbers_are_read_as_plain_ones():
    table, y = records(effect=1)[["age", "score"]].mask(np.eye(60, 2, dtype=bool)), np.arange(60) % 2
    plain, nullable = (
        Predictor(Logistic(), {"table": FieldTransformer()}).fit(X, y).predict_proba(X)
        for X in (Dataset({"table": table}), Dataset({"table": table.convert_dtypes()}))
    )
    np.testing.assert_allclose(nullable, plain)


def test_a_block_gains_only_what_the_clinical_fields_lack(tmp_path, quick):
    random, rows = np.random.default_rng(0), records(300, effect=1)
    ill = rows["diagnosis"] == "AD"
    rows["new"] = (random.normal(size=300) + 1.5 * ill).where(np.arange(300) >= 60)
    rows["echo"], rows["noise"] = rows["score"] + random.normal(0, 0.1, 300), random.normal(size=300)
    blocks = {name: {"Block": f"b{name}"} for name in ("new", "echo", "noise")}
    result = evaluate(load_cohort(write_cohort(tmp_path, rows, blocks)), tmp_path / "out", settings=quick)
    table = result.blocks.set_index("block")
    assert table["participants"].to_dict() == {"bnew": 240, "becho": 300, "bnoise": 300}
    assert (table["gain_low"] > 0).to_dict() == {"bnew": True, "becho": False, "bnoise": False}
    assert table["alone"]["becho"] > 0.7
    assert result.pipelines["members"]["ensemble"] == ["clinical", "bnew+logistic", "becho+logistic", "bnoise+logistic"]
    named = evaluate(result.cohort, models="clinical+becho+logistic,clinical,becho+logistic", settings=quick)
    both, without, alone = named.metrics.query("metric == 'auc'")["value"]
    assert (both - without, alone) == pytest.approx(table.loc["becho", ["gain", "alone"]].tolist())
    assert "What each input adds" in (tmp_path / "out" / "report.html").read_text("utf-8")


def test_each_fold_names_the_classes_of_its_probabilities(quick):
    X, y = two_inputs()
    for [first, *_] in cross_validate(PREDICTORS, X, y, cv=np.int64(2), settings=quick).values():
        made, column = first.predictions.made, first.predictor.classes_.index("AD")
        assert roc_auc_score(y[first.fold.test][made] == "AD", first.predictions.probabilities[made, column]) > 0.7


def test_pandas_objects_in_different_orders_are_not_matched_by_position(quick):
    people = records()
    X, shuffled = Dataset({"table": people[["score"]]}), people.sample(frac=1, random_state=0)
    with pytest.raises(InputError, match="different orders"):
        Dataset({"table": people[["score"]], "more": shuffled[["age"]]})
    with pytest.raises(InputError, match="table and y have the same index in different orders"):
        cross_validate({"table": ON_TABLE}, X, shuffled["diagnosis"], settings=quick)
    with pytest.raises(InputError, match="different orders"):
        replace(ON_TABLE).fit(X, people["diagnosis"], confounders=shuffled["sex"])
    fitted = replace(ON_TABLE).fit(Dataset({"table": shuffled["score"]}), shuffled["diagnosis"], None, shuffled["sex"])
    assert roc_auc_score(people["diagnosis"] == "AD", fitted.predict_proba(X)[:, 0]) > 0.85


def test_a_column_that_a_plain_table_lacks_is_not_taken_for_gaps():
    X, y = two_inputs()
    with pytest.raises(InputError, match="no column markr"):
        Predictor(Clinical(), {"table": FieldTransformer(("markr",))}).fit(X, y)
    with pytest.raises(InputError, match="no column marker"):
        replace(ON_TABLE).fit(X, y).predict_proba(Dataset({"table": X["table"].frame.rename(columns=str.title)}))


@pytest.mark.parametrize(
    ("message", "call"),
    [
        ("AdaptedClassifier", lambda X, y: Predictor(LogisticRegression(), {"array": Transformer()})),
        ("a transformer for each input", lambda X, y: Predictor(Clinical(), "table")),
        ("predictors by name", lambda X, y: cross_validate(ON_TABLE, X, y)),
        ("must be a Dataset", lambda X, y: cross_validate(PREDICTORS, X["table"].frame, y)),
        ("2 to 120 folds", lambda X, y: cross_validate(PREDICTORS, X, y, cv=200)),
        ("groups has missing", lambda X, y: cross_validate(PREDICTORS, X, y, groups=[None, *y[1:]])),
        ("infinite", lambda X, y: Dataset({"table": pd.DataFrame({"ratio": [1, np.inf]})})),
        ("numbers of one shape", lambda X, y: Dataset({"array": y})),
    ],
)
def test_a_mistaken_argument_gets_its_remedy(message, call):
    with pytest.raises(InputError, match=message):
        call(*two_inputs())
