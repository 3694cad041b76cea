"""A DataFrame as the cohort. All people are made up."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import chain, linear_series, records, series_cohort, write_cohort

from neurocause import InputError, Settings, check, estimate_networks, evaluate, load_cohort, summarize, train


def test_a_frame_gives_what_its_file_does(tmp_path, quick):
    random = np.random.default_rng(1)
    frame = records().assign(
        marker=random.normal(size=60),
        single=random.normal(size=60).astype("float32"),
        count=pd.array([*random.integers(9, size=59), pd.NA], dtype="Int64"),
        smoker=random.random(60) < 0.5,
        hand=pd.Categorical([None, *random.choice(["left", "right"], 59)]),
        seen=pd.to_datetime([None, *["2020-03-01"] * 59]),
    )
    table, indexed = write_cohort(tmp_path, frame), frame.set_index("participant_id")
    from_file, from_frame = load_cohort(table), load_cohort(indexed)
    assert from_frame.schema == from_file.schema
    pd.testing.assert_frame_equal(*(each.rows.reset_index(drop=True) for each in (from_file, from_frame)))
    model = train(indexed, settings=quick)
    expected = train(table, settings=quick).predict(table, quick).table
    for new in (indexed, from_frame):
        pd.testing.assert_frame_equal(model.predict(new, quick).table, expected)
    assert summarize(indexed, settings=quick).table.equals(summarize(table, settings=quick).table)


@given(st.lists(st.floats(-1e30, 1e30), min_size=1, max_size=8))
def test_no_number_is_rounded(numbers):
    frame = pd.DataFrame({"marker": numbers})
    assert load_cohort(frame, descriptions={"marker": {"Role": "feature"}}).rows["marker"].tolist() == numbers


def test_an_ordered_categorical_orders_the_classes():
    grades = pd.Categorical(["worst", "fine", "poor"], ["fine", "unused", "worst", "poor"], ordered=True)
    assert load_cohort(pd.DataFrame({"diagnosis": grades})).schema.classes == ["fine", "worst", "poor"]


def test_ids_are_row_numbers_only_where_no_one_can_have_two_rows(quick):
    frame = records().drop(columns="participant_id")
    assert load_cohort(frame).rows["score"].tolist() == frame["score"].tolist()
    twice = np.arange(60) // 2
    for doubtful in (frame.assign(subject=twice), frame.assign(visit=[1, 2] * 30), frame.set_axis(twice)):
        with pytest.raises(InputError, match="no participant_id"):
            load_cohort(doubtful)
    with pytest.raises(InputError, match="repeated"):
        load_cohort(pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3))[twice]).add_prefix("x"))
    with pytest.raises(InputError, match="no column code"):
        load_cohort(frame, Settings(columns={"participant_id": "code"}))
    outside = records(seed=1).drop(columns="participant_id")
    result = evaluate(frame, models="clinical", external=outside, settings=quick)
    assert (result.predictions["split"] == "external").sum() == 60


def test_descriptions_answer_questions_and_nothing_is_written(tmp_path, monkeypatch, quick):
    monkeypatch.chdir(tmp_path)
    frame = records().assign(mmse=[99, 99, *np.arange(58) % 7 + 22])
    with pytest.raises(InputError, match=r"load_cohort\(frame, descriptions="):
        train(frame, settings=quick)
    with pytest.raises(InputError, match="no JSON file"):
        check(frame, write_descriptions=True, settings=quick)
    cohort = load_cohort(frame, descriptions={"MMSE": {"Missing": [99]}})
    assert len(train(cohort, settings=quick).predict(cohort, quick).table) == 60
    assert not list(tmp_path.iterdir())


def test_paths_start_from_the_working_directory(tmp_path, monkeypatch, quick):
    table = series_cohort(tmp_path, [linear_series(chain(), 100, seed) for seed in range(2)])
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame({"participant_id": ["s0", "s1"], "timeseries": [Path("s0.npy"), tmp_path / "s1.npy"]})
    ours, theirs = (estimate_networks(each, methods="pearson", settings=quick)["pearson"] for each in (frame, table))
    assert np.array_equal(ours.individual["s1"].weights, theirs.individual["s1"].weights)


@pytest.mark.parametrize("bad", [pd.DataFrame(), pd.DataFrame([[1, 2]], columns=["Age", "age"]), np.zeros((2, 2))])
def test_what_is_no_table_is_refused(bad):
    with pytest.raises(InputError):
        load_cohort(bad)
