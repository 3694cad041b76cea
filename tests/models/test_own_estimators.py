import copy
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
from making import changed, records, shortcut, write_cohort
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    StackingClassifier,
)
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.multiclass import OutputCodeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from neurocause import InputError, evaluate, load_model, train
from neurocause.encoding import UnreadableError
from neurocause.models.adapter import AdaptedClassifier
from neurocause.models.boosting import Boosting
from neurocause.models.own.parts import described
from neurocause.models.own.saving import SavedEstimators
from neurocause.models.references import FieldBoosting, FieldForest
from neurocause.study.saving import model_codec


def by_name(*numbers):
    columns = make_column_transformer((StandardScaler(), list(numbers)), (OneHotEncoder(), ["sex"]))
    return make_pipeline(columns, LogisticRegression())


class Duck(ClassifierMixin):
    """No BaseEstimator, no weights, no seed, and labels only from 0 to k - 1."""

    def fit(self, X, y):
        assert set(y) == set(range(len(set(y))))
        self.centres = np.array([X["score"][y == label].mean() + np.random.normal(0, 0.01) for label in set(y)])  # noqa: NPY002

    def predict(self, X):
        return np.abs(X[["score"]].to_numpy() - self.centres).argmin(axis=1)


SAVED = {
    "logistic": LogisticRegression(),
    "no collinearity": QuadraticDiscriminantAnalysis(),
    "scores only": LinearSVC(),
    "forest": RandomForestClassifier(15, min_samples_leaf=5),
    "boosted": GradientBoostingClassifier(n_estimators=8, max_depth=1),
    "histograms": HistGradientBoostingClassifier(max_iter=8),
    "perceptron": MLPClassifier(4, learning_rate_init=0.05, max_iter=20),
    "by name": by_name("score", "age"),
    "search": GridSearchCV(
        by_name("score"), {"logisticregression__C": [0.1, 1]}, cv=GroupKFold(2), scoring="roc_auc_ovr"
    ),
    "calibrated": CalibratedClassifierCV(LinearSVC(), cv=2),
    "stack": StackingClassifier([("a", LinearSVC()), ("b", LogisticRegression())], cv=2),
}
UNSAVED = {
    "pairs": SVC(decision_function_shape="ovo"),
    "neighbours": make_pipeline(StandardScaler(), KNeighborsClassifier(15)),
    "duck": Duck(),
    "function": make_pipeline(FunctionTransformer(lambda X: X[["score"]]), LogisticRegression()),
}


def table(count, seed):
    """Two visits each, with gaps."""
    random, stages = np.random.default_rng(seed), np.arange(count) // 2 % 3
    record = pd.DataFrame({"score": 500 + 20 * stages + random.normal(0, 8, count), "age": random.normal(70, 5, count)})
    record["sex"] = random.choice(["F", "M"], count)
    return record.mask(random.random(record.shape) < 0.05), stages, np.arange(count) // 2


@pytest.mark.parametrize("name", SAVED | UNSAVED)
def test_any_classifier_learns_repeatably_and_is_left_as_it_was(name):
    estimator, (new, stages, _) = (SAVED | UNSAVED)[name], table(150, 1)
    before = described(estimator), set(vars(estimator))
    model, again = (AdaptedClassifier(estimator, inner_folds=2).fit(*table(150, 0)) for _ in range(2))
    probabilities = model.predict_proba(new)
    assert roc_auc_score(stages, probabilities, multi_class="ovr") > 0.78
    np.testing.assert_array_equal(again.predict_proba(new), probabilities)
    assert (described(estimator), set(vars(estimator))) == before
    assert bool(model.cannot_be_saved) == (name in UNSAVED)
    if name in SAVED:
        codec = model_codec()
        np.testing.assert_array_equal(codec.decode(*codec.encode(model)).predict_proba(new), probabilities)


class Spy(ClassifierMixin, BaseEstimator):
    """Column 0 is the participant."""

    def fit(self, X, y, sample_weight=None):
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        np.testing.assert_allclose(pd.Series(weights).groupby(X[:, 0]).sum(), 1)
        self.classes_, self.seen_ = np.unique(y), set(X[:, 0])
        return self

    def predict(self, X):
        assert not self.seen_ & set(X[:, 0])
        return np.zeros(len(X), dtype=int)


def class_difference(probabilities, labels):
    """Unlike the AUC, this stays near zero for a model that gives everyone nearly the same answer."""
    return probabilities[labels == 1].mean() - probabilities[labels == 0].mean()


def searched(estimator):
    return GridSearchCV(estimator, {}, cv=3, error_score="raise")


@pytest.mark.parametrize(
    "estimator", [searched(Spy()), make_pipeline(FunctionTransformer(), searched(Spy())), searched(searched(Spy()))]
)
def test_a_participant_counts_once_and_is_on_one_side_of_an_estimators_own_splits(estimator):
    people = np.random.default_rng(0).permutation(np.arange(120) % 40)
    model = AdaptedClassifier(estimator, inner_folds=2).fit(people[:, None], people % 2, people)
    assert ("one visit of every participant" in model.warning) == isinstance(
        getattr(estimator, "estimator", 0), GridSearchCV
    )


@pytest.mark.parametrize(
    "model",
    [
        AdaptedClassifier(LogisticRegression(), inner_folds=2),
        AdaptedClassifier(KNeighborsClassifier(), inner_folds=2),
        AdaptedClassifier(RandomForestClassifier(20), inner_folds=2),
        Boosting(20, inner_folds=2),
    ],
)
def test_a_planted_site_effect_is_not_learnt(model):
    """The features tell only the site. It goes with the label in training, and against it in the test."""
    X, labels, sites = shortcut(400, 0.85, 1, width=20, effect=0)
    new, new_labels, _ = shortcut(400, 0.15, 10, width=20, effect=0)
    plain, adjusted = (model.fit(X, labels, confounders=given).predict_proba(new)[:, 1] for given in (None, sites))
    assert class_difference(plain, new_labels) < -0.3 and abs(class_difference(adjusted, new_labels)) < 0.05


@pytest.mark.parametrize(
    "model", [AdaptedClassifier(RandomForestClassifier(40), inner_folds=2), FieldForest(40), FieldBoosting(30)]
)
def test_trees_learn_nothing_from_who_was_tested(model):
    def noise(seed):
        random, labels = np.random.default_rng(seed), np.arange(800) % 2
        skipped = random.random((800, 2)) < np.where(labels, 0.6, 0.05)[:, None]
        return pd.DataFrame(random.normal(size=(800, 8))).add_prefix("x").mask(skipped.repeat(4, axis=1)), labels

    new, labels = noise(1)
    assert roc_auc_score(labels, new.isna().sum(axis=1)) > 0.85
    assert abs(class_difference(model.fit(*noise(2)).predict_proba(new)[:, 1], labels)) < 0.03  # 0.57 if it learns


@pytest.mark.parametrize("classes", [2, 3])
def test_the_stored_boosting_equals_scikit_learns(classes):
    random, labels = np.random.default_rng(0), np.arange(90) % classes
    X, new = random.normal(size=(90, 6)) + labels[:, None], random.normal(size=(40, 6))
    model = Boosting(15).fit(X, labels)
    expected = HistGradientBoostingClassifier(**model._settings(0)).fit(model.scaling_(X).astype(np.float32), labels)
    logs = np.log(expected.predict_proba(model.scaling_(new).astype(np.float32)))
    np.testing.assert_allclose(np.diff(model._scores(new)[:, 0]), np.diff(logs), atol=1e-9)


@pytest.fixture
def cohort(tmp_path):
    rows = records(90)
    return write_cohort(tmp_path / "cohort", rows.assign(code=np.where(rows["diagnosis"] == "AD", 7.5, 2.5)))


def test_evaluate_then_train_then_predict(cohort, quick, tmp_path):
    mine = by_name("score", "age")
    others = {"weak": by_name("age"), "classes": OutputCodeClassifier(LinearSVC(), code_size=4), "ours": "clinical"}
    result = evaluate(cohort, tmp_path / "run", models={"mine": mine} | others, settings=quick)
    auc = result.metrics.query("metric == 'auc'").set_index("pipeline")["value"]
    assert auc["mine"] == pytest.approx(auc["ours"], abs=0.04) and auc["weak"] < 0.7 < auc["mine"]
    assert result.audit.query("check == 'own_estimator'")["subject"].tolist() == ["classes"]

    with pytest.raises(InputError, match=r"model=\{'mine': estimator\}"):
        train(cohort, tmp_path / "model", evaluation=tmp_path / "run")
    with pytest.raises(InputError, match="the estimator, its parameters or its inputs differ"):
        train(cohort, evaluation=tmp_path / "run", model={"mine": by_name("score")}, settings=quick)
    assert train(cohort, evaluation=tmp_path / "run", model="ours", settings=quick).name == "ours"
    model = train(cohort, tmp_path / "model", evaluation=tmp_path / "run", model={"mine": mine}, settings=quick)
    assert model.performance and {path.suffix for path in (tmp_path / "model").iterdir()} == {".json", ".safetensors"}
    new = write_cohort(tmp_path / "new", records(8, 1).drop(columns=["age", "diagnosis"]))
    pd.testing.assert_frame_equal(load_model(tmp_path / "model").predict(new).table, model.predict(new).table)


def test_a_named_column_that_leaks_is_constant_and_one_that_is_misspelt_is_an_error(cohort, quick):
    result = evaluate(cohort, models={"mine": by_name("code", "age")}, settings=quick)
    assert result.metrics.query("metric == 'auc'")["value"].iloc[0] < 0.7
    assert "code" in result.audit.query("check == 'label_copy'")["subject"].tolist()
    with pytest.raises(InputError, match=r"Pipeline failed .* columns age, sex, score"):
        evaluate(cohort, models={"mine": by_name("scroe")}, settings=quick)


def test_an_estimator_that_changes_between_runs_is_fitted_again(cohort, quick):
    estimator = LogisticRegression()
    first = evaluate(cohort, models={"mine": estimator}, settings=quick).predictions
    second = evaluate(cohort, models={"mine": estimator.set_params(C=1e-3)}, settings=quick).predictions
    assert not np.allclose(first["p_AD"], second["p_AD"])


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (LinearRegression(), "is a regressor"),
        (SVC, r"call it: SVC\(\)"),
        (StandardScaler(), "has no predict_proba"),
        (3, "pair"),
    ],
)
def test_what_is_no_classifier_is_refused(entry, message, cohort, quick):
    with pytest.raises(InputError, match=message):
        evaluate(cohort, models={"mine": entry}, settings=quick)


def test_training_rows_are_not_saved_but_can_be_used(cohort, quick, tmp_path):
    with pytest.raises(InputError, match="SVC keeps participants' training rows"):
        train(tmp_path / "not even read.tsv", tmp_path / "model", model={"mine": SVC()}, settings=quick)
    brief = changed(quick, estimators={"chebconv": {"epochs": 1, "inner_folds": 2}})
    for model in ({"mine": SVC()}, "chebconv"):
        assert len(train(cohort, model=model, settings=brief).predict(cohort).table) == 90


def test_another_scikit_learn_an_untrusted_type_and_a_damaged_tree_are_not_opened():
    from skops import io

    tree = DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    with pytest.raises(UnreadableError, match=r"Install scikit-learn==0\.24\.2"):
        SavedEstimators(io.dumps([tree]), "0.24.2").opened()
    with pytest.raises(UnreadableError, match="Duck"):
        SavedEstimators(io.dumps([Duck()]), sklearn.__version__).opened()
    for name in ("children_left", "feature"):
        damaged = copy.deepcopy(tree)
        getattr(damaged.tree_, name)[0] = 99
        with pytest.raises(UnreadableError, match="damaged"):
            SavedEstimators.of([damaged]).opened()


@pytest.mark.parametrize("inputs", ["pearson", "t1w"])
def test_an_estimator_reads_scans(inputs, simulated, quick, tmp_path):
    models, settings = {"mine": (inputs, LinearSVC())}, changed(quick, explain=True)
    assert len(evaluate(simulated, tmp_path / "run", models=models, settings=settings).predictions) == 24
    model = train(
        simulated, tmp_path / "model", evaluation=tmp_path / "run", model={"mine": LinearSVC()}, settings=settings
    )
    pd.testing.assert_frame_equal(
        load_model(tmp_path / "model").predict(simulated, quick).table, model.predict(simulated, quick).table
    )


def test_a_class_of_the_main_script_runs_in_workers(cohort, tmp_path):
    script = f"""
import neurocause
from sklearn.linear_model import LogisticRegression
class Mine(LogisticRegression): pass
def run(jobs):
    settings = neurocause.Settings(jobs=jobs, folds=2, device='cpu', progress=False, cache={str(tmp_path / "cache")!r})
    return neurocause.evaluate({str(cohort)!r}, models={{"mine": Mine()}}, settings=settings).predictions
assert run(2).equals(run(1))
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_bare_model_reads_the_table_of_a_cohort_without_scans(cohort, quick, tmp_path):
    settings = changed(quick, estimators={"rf": {"trees": 10}, "boosting": {"rounds": 10}})
    result = evaluate(cohort, models="rf,boosting,logistic,svm", settings=settings)
    assert list(result.pipelines.index) == ["clinical+rf", "clinical+boosting", "clinical+logistic", "clinical+svm"]
    assert (result.metrics.query("metric == 'auc'")["value"] > 0.8).all()
    model = train(cohort, tmp_path / "model", model="boosting", settings=settings)
    pd.testing.assert_frame_equal(load_model(tmp_path / "model").predict(cohort).table, model.predict(cohort).table)
