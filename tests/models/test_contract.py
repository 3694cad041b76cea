"""What every classifier in the catalogue promises, and scikit-learn's own checks."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import check_estimator

from neurocause import InputError
from neurocause.models.adapter import AdaptedClassifier
from neurocause.models.boosting import Boosting
from neurocause.models.forest import Forest
from neurocause.models.linear import SVM, Logistic
from neurocause.models.references import OnFields
from neurocause.models.visits import Visits
from neurocause.study.catalogue import MODELS, ModelKind
from neurocause.study.saving import model_codec

KINDS = {kind.classifier: kind for kind in reversed(MODELS.values())}
KINDS |= {kind.on_fields: kind for kind in MODELS.values() if kind.on_fields}
KINDS[AdaptedClassifier] = ModelKind(AdaptedClassifier)
BRIEF = {"epochs": 1, "inner_folds": 2, "trees": 10, "rounds": 5}


def made(classifier):
    model = classifier(LogisticRegression()) if classifier is AdaptedClassifier else classifier()
    return model.set_params(**{name: value for name, value in BRIEF.items() if name in model.get_params()})


def simulated(classifier, count, seed):
    random, stages = np.random.default_rng(seed), np.arange(count) % 3
    record = pd.DataFrame({"score": stages + random.normal(size=count), "sex": random.choice(["F", "M"], count)})
    record.loc[::7, "score"] = np.nan
    if issubclass(classifier, OnFields | AdaptedClassifier):
        return record, stages
    if KINDS[classifier].needs in ("volume", "record") and not classifier.takes_arrays:
        return Visits(record, volumes=random.normal(0.9, 0.1, size=(count, 8, 8, 8))), stages
    return random.normal(size=(count, 3, 3) if KINDS[classifier].needs == "members" else (count, 8, 8)), stages


@pytest.mark.parametrize("classifier", KINDS, ids=lambda classifier: classifier.__name__)
def test_the_contract(classifier):
    (X, stages), (new, _) = simulated(classifier, 36, 0), simulated(classifier, 6, 1)
    y, model = np.array([10, 20, 30])[stages], made(classifier)
    given = {"groups": np.arange(36) // 2, "confounders": pd.DataFrame({"site": list("AABB" * 9)})}
    with pytest.raises(NotFittedError):
        model.predict(new)
    with pytest.raises(InputError, match="36 rows"):
        model.fit(X, y[:-1])
    settings = model.description()
    try:
        assert model.fit(X, y, **given) is model
    except InputError as error:
        if "Cannot load" not in str(error):
            raise
        pytest.skip(str(error))
    assert model.description() == settings and list(model.classes_) == [10, 20, 30]

    probabilities, sets = model.predict_sets(new)
    assert probabilities.shape == sets.shape == (6, 3) and sets.dtype == bool
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_array_equal(model.predict(new), model.classes_[probabilities.argmax(axis=1)])
    np.testing.assert_allclose(model.log_odds(new), np.log(probabilities / model.class_prior_), atol=1e-4)
    np.testing.assert_allclose(model.predict_proba(new[4:5]), probabilities[4:5], atol=1e-12)
    assert model.predict_proba(new[:0]).shape == (0, 3)

    np.testing.assert_array_equal(clone(model).fit(X, y, **given).predict_proba(new), probabilities)
    codec = model_codec()
    np.testing.assert_allclose(codec.decode(*codec.encode(model)).predict_proba(new), probabilities, atol=1e-12)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "model",
    [Logistic(inner_folds=2), SVM(inner_folds=2), Forest(10, inner_folds=2), Boosting(10, inner_folds=2)],
    ids=lambda model: type(model).__name__,
)
def test_scikit_learns_checks(model):
    """None is excepted. The other classifiers take named tables, `Visits` or networks, which the checks cannot make."""
    results = check_estimator(model, on_fail=None)
    failed = {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"}
    assert len(results) > 50 and not failed
