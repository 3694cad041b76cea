"""Everyone has the same network here. Only how the series were sampled goes with the diagnosis."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import changed, series_cohort
from scipy import signal

from neurocause import InputError, evaluate, load_model, train
from neurocause.cohort.sampling import Sampling, count_gaps
from neurocause.features.lengths import common_sampling

COUNT, REGIONS = 80, 30
ILL = np.arange(COUNT) % 2 == 1
MIXING = np.eye(REGIONS) + np.random.default_rng(9).normal(0, 0.25, (REGIONS, REGIONS))
DIAGNOSES = np.where(ILL, "AD", "CN")


def scan(random, length, tr=3, censored=0, blank=np.nan):
    inputs = signal.lfilter([1], [1, -np.exp(-tr / 4)], random.normal(size=(length + 30, REGIONS)), axis=0)[30:]
    return np.where(random.random((length, 1)) < censored, blank, inputs @ MIXING)


@pytest.mark.parametrize(
    ("patients", "controls"),
    [
        ({"length": 100}, {"length": 197}),
        ({"length": 200, "censored": 0.4}, {"length": 200}),
        ({"length": 200, "censored": 0.4, "blank": 0}, {"length": 200}),
    ],
    ids=["length", "censoring", "rows of zeros"],
)
def test_sampling_alone_gives_chance_and_no_connection(tmp_path, quick, patients, controls):
    random = np.random.default_rng(0)
    table = series_cohort(tmp_path, [scan(random, **patients if ill else controls) for ill in ILL], diagnosis=DIAGNOSES)
    result = evaluate(table, models="tangent+svm,partial+svm,granger+logistic", settings=changed(quick, explain=True))
    assert (result.metrics.query("metric == 'auc'")["ci_low"] < 0.5).all()
    assert result.explanations["connections"]["p_corrected"].min() > 0.05
    assert result.probes.set_index("probe")["auc"]["scan length alone"] == 1 and "scan_length" in set(
        result.audit["check"]
    )


def test_the_repetition_time_alone_gives_chance(tmp_path, quick):
    random, times = np.random.default_rng(0), np.where(ILL, 3, 1)
    scans = [scan(random, 200, tr) for tr in times]
    table = series_cohort(tmp_path, scans, diagnosis=DIAGNOSES, RepetitionTime=times * 1000)
    result = evaluate(table, models="tangent+svm,granger+logistic", settings=quick)
    assert (result.metrics.query("metric == 'auc'")["ci_low"] < 0.5).all()


def test_a_repetition_time_for_one_class_only_is_refused(tmp_path, quick):
    random = np.random.default_rng(0)
    table = series_cohort(tmp_path, [scan(random, 60) for _ in ILL], diagnosis=DIAGNOSES, tr=np.where(ILL, 3, np.nan))
    with pytest.raises(InputError, match="Fill it in for every series"):
        evaluate(table, models="pearson+svm", settings=quick)


def test_an_external_cohort_is_cut_where_its_own_lengths_go_with_the_diagnosis(tmp_path, quick):
    random = np.random.default_rng(0)
    table = series_cohort(tmp_path / "a", [scan(random, 197) for _ in ILL], diagnosis=DIAGNOSES)
    scans, ids = [scan(random, 100 if ill else 197) for ill in ILL], [f"q{n}" for n in range(COUNT)]
    unequal, equal = (
        evaluate(
            table,
            external=series_cohort(tmp_path / name, own, diagnosis=DIAGNOSES, participant_id=ids),
            models="tangent+svm",
            settings=quick,
        )
        for name, own in [("b", scans), ("c", [each[:100] for each in scans])]
    )
    assert unequal.predictions.equals(equal.predictions) and "scan_length" in set(unequal.audit["check"])


def test_a_model_cuts_new_series_as_it_cut_its_own(tmp_path, quick):
    random = np.random.default_rng(0)
    table = series_cohort(tmp_path / "a", [scan(random, 100 if ill else 197) for ill in ILL], diagnosis=DIAGNOSES)
    train(table, tmp_path / "model", model="tangent+svm", settings=quick)
    long = scan(random, 300)
    found = load_model(tmp_path / "model").predict(series_cohort(tmp_path / "b", [long, long[:100]]), quick).table
    assert found["p_AD"][0] == found["p_AD"][1]


def test_series_are_cut_only_where_and_as_far_as_needed():
    def limits(lengths):
        return common_sampling([np.ones(n, bool) for n in lengths], np.full(COUNT, np.nan), ILL * 1, np.ones(COUNT))

    assert not limits(np.where(np.arange(COUNT) < COUNT / 2, 140, 197))
    assert limits([55, *np.where(ILL, 140, 197)[1:]]) == Sampling(span=140)


@given(st.integers(0, 999), st.integers(50, 90), st.integers(0, 15))
def test_censoring_down_leaves_the_frames_asked_for_and_revives_none(seed, frames, gaps):
    usable = np.random.default_rng(seed).random(150) > seed % 2 * 0.03
    points, kept = Sampling(frames=frames, gaps=gaps).kept(usable, np.nan)
    assert kept.sum() == frames and not (kept & ~usable[points]).any()
    assert count_gaps(kept) <= max(gaps, count_gaps(usable), 1)
