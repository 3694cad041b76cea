import tracemalloc

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from neurocause import lazy_array
from neurocause.lazy_array import LazyArray
from neurocause.models.linear import Logistic


@given(st.lists(st.integers(-1, 5), min_size=1, max_size=9).filter(lambda rows: max(rows) >= 0))
def test_a_stack_is_the_array_that_it_stands_for(rows):
    array = np.random.default_rng(0).normal(size=(6, 3, 4)).astype(np.float16)
    stack, expected = (
        LazyArray(array.__getitem__, np.array(rows), (3, 4)),
        array[rows] * (np.array(rows) >= 0)[:, None, None],
    )
    np.testing.assert_array_equal(stack.stored()[::-1], expected[::-1])
    np.testing.assert_array_equal(stack.mapped(np.transpose), expected.mT)
    np.testing.assert_array_equal(
        np.hstack([block for _, block in stack.column_blocks()]), expected.reshape(len(rows), -1)
    )


def test_a_linear_model_of_volumes_never_holds_them_all(monkeypatch):
    monkeypatch.setattr(lazy_array, "_BYTES_IN_MEMORY", 1000)
    monkeypatch.setattr(lazy_array, "_VALUES_PER_BLOCK", 50_000)
    labels = np.arange(120) % 2
    volumes = LazyArray(
        lambda row: np.random.default_rng(row).normal(0.02 * labels[row], size=(30, 30, 30)), np.arange(120), (30,) * 3
    )
    tracemalloc.start()
    streamed = Logistic(inner_folds=2).fit(volumes, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 120 * 30**3 * 8 / 6
    monkeypatch.undo()
    whole = Logistic(inner_folds=2).fit(np.asarray(volumes), labels)
    np.testing.assert_allclose(streamed.predict_proba(volumes[:9]), whole.predict_proba(volumes[:9]), atol=1e-4)
