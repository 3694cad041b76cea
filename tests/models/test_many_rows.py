"""Linear models of more rows than a rows-by-rows matrix is made for. The limits are lowered here."""

import tracemalloc

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from neurocause.models import SVM, Logistic, linear
from neurocause.statistics import row_space


def factors(count, width, rank=20):
    random = np.random.default_rng(0)
    hidden = random.normal(size=(count, rank))
    features = hidden @ random.normal(size=(rank, width)) + random.normal(size=(count, width))
    return features, (hidden[:, 0] + random.normal(size=count) > 0).astype(int)


def lower_the_limits(monkeypatch):
    for module in (linear, row_space):
        monkeypatch.setattr(module, "MAX_PAIRED", 60)
    monkeypatch.setattr(row_space, "RANK", 40)


@pytest.mark.parametrize("kind", [Logistic, SVM])
@pytest.mark.parametrize("width", [100, 500])
def test_they_predict_as_the_exact_fit_does(kind, width, monkeypatch):
    X, y = factors(700, width)
    exact = kind(inner_folds=3).fit(X[:300], y[:300]).predict_proba(X[300:])[:, 1]
    lower_the_limits(monkeypatch)
    found = kind(inner_folds=3).fit(X[:300], y[:300]).predict_proba(X[300:])[:, 1]
    assert np.corrcoef(exact, found)[0, 1] > 0.97
    assert roc_auc_score(y[300:], found) == pytest.approx(roc_auc_score(y[300:], exact), abs=0.015)


def test_no_rows_by_rows_matrix_is_made(monkeypatch):
    lower_the_limits(monkeypatch)
    X, y = factors(3000, 130)
    tracemalloc.start()
    SVM(inner_folds=2).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000**2 * 4
