import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from making import series_cohort

from neurocause import load_cohort
from neurocause.evaluation.overlap import fold_groups
from neurocause.participants import deal_folds


@given(st.integers(0, 10_000), st.integers(2, 7))
def test_folds_keep_participants_whole_and_classes_even_in_any_row_order(seed, folds):
    random = np.random.default_rng(seed)
    groups = random.integers(40, size=100)
    labels = random.integers(3, size=40)[groups]
    fold = deal_folds(labels, groups, folds, seed)
    people = pd.DataFrame({"group": groups, "label": labels, "fold": fold}).drop_duplicates()
    assert people["group"].is_unique
    counts = pd.crosstab(people["label"], people["fold"])
    assert (counts.max(axis=1) - counts.min(axis=1)).max() <= 1
    order = random.permutation(100)
    np.testing.assert_array_equal(deal_folds(labels[order], groups[order], folds, seed), fold[order])


def test_one_scan_under_two_ids_forms_one_group(tmp_path):
    scans = np.random.default_rng(0).normal(size=(3, 60, 4))
    groups = fold_groups(load_cohort(series_cohort(tmp_path, [*scans, scans[1]])))
    assert groups[1] == groups[3] and len(set(groups)) == 3
