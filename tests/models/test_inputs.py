"""What scikit-learn's users pass to an estimator is taken rightly, or refused."""

import numpy as np
import pandas as pd
import pytest

from neurocause import InputError
from neurocause.connectivity.pearson import Pearson
from neurocause.models.linear import Logistic
from neurocause.models.references import Clinical

STAGES = np.arange(90) % 3
X = pd.DataFrame(np.random.default_rng(0).normal(STAGES[:, None] * [2, 0, -1]), columns=[*"abc"])


@pytest.mark.parametrize(
    "labels",
    [np.array(["CN", "MCI", "AD"])[STAGES], pd.Categorical.from_codes(STAGES, ["z", "a", "m"], ordered=True)],
    ids=["usual names", "ordered categories"],
)
def test_an_ordinal_model_takes_text_labels_in_the_order_of_their_stages(labels):
    numbered, named = Logistic(ordinal=True).fit(X, STAGES), Logistic(ordinal=True).fit(X, labels)
    found = pd.DataFrame(named.predict_proba(X), columns=named.classes_)
    np.testing.assert_allclose(found[list(labels[:3])], numbered.predict_proba(X))
    assert list(named.classes_) == sorted(named.classes_) and named.score(X, labels) == numbered.score(X, STAGES) > 0.75


def test_an_ordinal_model_refuses_labels_with_no_known_order():
    with pytest.raises(InputError, match="needs the order"):
        Logistic(ordinal=True).fit(X, np.array([*"xyz"])[STAGES])


@pytest.mark.parametrize("kind", [Logistic, Clinical])
def test_columns_are_matched_by_name_and_none_may_lack(kind):
    model = kind().fit(X, STAGES)
    np.testing.assert_array_equal(model.predict_proba(X[[*"cab"]]), model.predict_proba(X))
    with pytest.raises(InputError, match="lacks the columns b"):
        model.predict_proba(X[[*"ac"]])
    with pytest.raises(InputError, match="shape"):
        model.predict_proba(X.to_numpy()[:, :1])


def test_a_missing_label_is_no_class_and_an_array_is_no_table():
    with pytest.raises(InputError, match="missing labels"):
        Logistic().fit(X, np.where(STAGES == 2, np.nan, STAGES))
    with pytest.raises(InputError, match="data frame"):
        Clinical().fit(X.to_numpy(), STAGES)


def test_a_missing_region_is_nan_as_in_the_workflows():
    series = np.random.default_rng(0).normal(size=(80, 4)) * [1, 1, 0, 1]
    missing = np.arange(4) == 2
    np.testing.assert_array_equal(np.isnan(Pearson().transform([series])[0]), missing | missing[:, None])
