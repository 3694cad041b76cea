import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import records, series_cohort

from neurocause import Settings, load_cohort
from neurocause.evaluation.overlap import fold_groups
from neurocause.evaluation.splits import is_enough_in_every_fold, make_folds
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


def with_scarce_blocks(**counts):
    """Three classes of 100. Each block has so many people of each, and the blocks overlap by chance."""
    random, people = np.random.default_rng(0), records(300).assign(diagnosis=np.tile(["CN", "MCI", "AD"], 100))
    for name, count in counts.items():
        people[name] = np.where(np.repeat(random.permutation(100) < count, 3), random.normal(size=300), np.nan)
    return load_cohort(people, Settings(blocks={name: [name] for name in counts}))


@pytest.mark.parametrize("seed", range(5))
def test_those_who_have_a_block_are_spread_evenly_over_the_folds(seed):
    cohort, settings = with_scarce_blocks(mri=60, pet=7), Settings(seed=seed)
    folds = make_folds(cohort, fold_groups(cohort), settings)

    def tested(rows):
        return {count for fold in folds for count in np.bincount(cohort.labels[fold.test & rows], minlength=3)}

    assert tested(True) == {20} and tested(cohort.has("pet")) == {1, 2} and tested(cohort.has("mri")) <= {11, 12, 13}
    assert is_enough_in_every_fold(cohort, cohort.has("pet"), settings)


def test_a_block_that_everyone_has_leaves_the_folds_as_they_are():
    folds = [
        [fold.test for fold in make_folds(cohort, fold_groups(cohort), Settings())]
        for cohort in (with_scarce_blocks(), with_scarce_blocks(mri=100))
    ]
    np.testing.assert_array_equal(*folds)


def test_a_holdout_gives_no_auc_of_a_block_for_only_some_of_the_classes():
    cohort, settings = with_scarce_blocks(mri=60), Settings(holdout=True)
    (fold,) = make_folds(cohort, fold_groups(cohort), settings)
    assert is_enough_in_every_fold(cohort, cohort.has("mri"), settings)
    assert not is_enough_in_every_fold(cohort, cohort.has("mri") & ~(fold.test & (cohort.labels == 1)), settings)
