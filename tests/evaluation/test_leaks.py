import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurocause import load_cohort
from neurocause.features.fingerprints import Typical, inferred_sites, near_copies, series_fingerprints
from neurocause.features.leaks import label_copies, telling_gaps
from neurocause.participants import deal_folds

LABELS, ONES, RANDOM = np.arange(90) % 3, np.ones(90), np.random.default_rng(0)
COPIES = {
    "renamed": np.array(["a", "b", "c"])[LABELS],
    "recoded out of order": np.array([7.0, 1, 4])[LABELS],
    "coarser": LABELS > 0,
    "sum of boxes": np.choose(LABELS, [0 * ONES, RANDOM.integers(1, 9, 90) / 2, RANDOM.integers(9, 30, 90) / 2]),
    "with noise": np.array([5, 0, 9])[LABELS] + RANDOM.random(90),
    "many wordings": [f"{label}{wording}" for label, wording in zip(LABELS, RANDOM.integers(5, size=90), strict=True)],
    "recorded for the ill only": np.where(LABELS == 2, RANDOM.normal(size=90), np.nan),
    "with two mistakes": np.where(np.arange(90) < 2, 2, LABELS),
}


@pytest.mark.parametrize("name", COPIES)
def test_the_label_is_found_under_any_coding(name):
    assert label_copies(pd.DataFrame({name: COPIES[name]}), LABELS, ONES) == [name]


@given(st.integers(0, 999), st.sampled_from([20, 40, 90]))
def test_noise_and_a_good_test_are_no_copies(seed, count):
    random, labels = np.random.default_rng(seed), LABELS[:count]
    record = {
        "noise": random.normal(size=count),
        "codes": random.choice([*"abcde"], count),
        "test": random.normal(1.2 * labels),
    }
    assert not label_copies(pd.DataFrame(record), labels, ONES[:count])


@pytest.mark.parametrize("classes", [["CN", "MCI", "AD"], ["CN", "AD"]])
def test_in_oasis_the_cdr_is_a_copy_and_the_mmse_is_not(shared, classes):
    cohort = load_cohort(shared / "oasis1" / "participants.tsv", scans=[]).labelled(classes)
    record = cohort.rows[cohort.schema.features].assign(stage=cohort.rows["cdr"].astype(float) * -3 + 1)
    for seed in range(20):
        rows = deal_folds(cohort.labels, cohort.participants, 5, seed) > 0
        assert label_copies(record[rows], cohort.labels[rows], np.ones(rows.sum())) == ["stage"]


def test_a_telling_gap_is_found():
    present = pd.DataFrame(
        {"telling": (LABELS > 0) | (np.arange(90) < 45), "random": np.arange(90) < 45, "whole": True}
    )
    assert telling_gaps(present, LABELS, ONES).to_dict("index") == {"telling": {0: 0.5, 1: 1, 2: 1}}


@pytest.mark.parametrize(
    "again", [lambda s: s.astype(np.float16), lambda s: 100 + 3 * s, lambda s: s[:-40], lambda s: s[2:]], ids=range(4)
)
def test_a_series_that_was_saved_again_is_found_and_no_other(again):
    scans = list(np.random.default_rng(0).normal(size=(40, 200, 12)))
    prints = [series_fingerprints(series.astype(float)) for series in [*scans, again(scans[3])]]
    pairs = np.vstack([near_copies(np.array([each[kind] for each in prints])) for kind in prints[0]])
    assert {tuple(sorted(pair)) for pair in pairs.tolist()} == {(3, 40)}


def test_scans_from_another_scanner_are_unusual_and_form_a_cluster():
    random = np.random.default_rng(0)
    known, new, scanner = random.normal(size=(60, 200)), random.normal(size=(300, 200)), random.normal(size=200)
    typical = Typical.fit(known, np.ones(60))
    assert typical.is_unusual(new).mean() < 0.02 and typical.is_unusual(new + scanner).mean() > 0.95
    sites = inferred_sites(np.vstack([known, new[:30] + scanner]), seed=0)
    assert len(set(sites[:60])) == len(set(sites[60:])) == 1 and sites[0] != sites[-1]
    assert not inferred_sites(new, seed=0).any()


def test_people_at_a_small_site_are_no_copies_of_one_another():
    random = np.random.default_rng(0)
    assert not len(near_copies(random.normal(size=(240, 100)) + 6 * random.normal(size=(60, 100)).repeat(4, axis=0)))
