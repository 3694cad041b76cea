"""What cannot be known or measured is asked, and the answer that is printed settles it."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import changed, read, records, write_cohort

from neurocause import InputError, check, evaluate, load_cohort, summarize, train
from neurocause.cohort.codes import piles
from neurocause.features.leaks import leaks_among
from neurocause.report.headline import headline

COUNT = 240
ILL = np.arange(COUNT) % 2 == 1
RANDOM = np.random.default_rng(1)


def flag(in_patients, in_controls):
    return (RANDOM.random(COUNT) < np.where(ILL, in_patients, in_controls)) * 1


def noise(spread=1.0):
    return RANDOM.normal(0, spread, COUNT).round(2)


def table_with(folder, columns, descriptions=None):
    return write_cohort(folder, records(COUNT, effect=0).assign(**columns), descriptions)


SUBTYPE, A, B, COIN = RANDOM.integers(4, size=COUNT), noise(10), noise(10), flag(0.5, 0.5)
CUT = np.sort(noise(10))[np.argsort(np.argsort(ILL + RANDOM.random(COUNT) / 2))]
JOINT = {
    "four flags": {f"k{n}": ILL * (n == SUBTYPE) for n in range(4)},
    "four words": {f"k{n}": np.where(ILL * (n == SUBTYPE), "ja", "nein") for n in range(4)},
    "flags with a measure's words": {
        f"{w}_workup": ILL * (n == SUBTYPE) for n, w in enumerate(["tau", "csf", "pet", "tbi"])
    },
    "a difference": {"u": A, "v": A + 5 * ILL},
    "a noisy difference with gaps": {"u": np.where(RANDOM.random(COUNT) < 0.1, np.nan, A), "v": A + 6 * ILL + noise()},
    "three numbers": {"u": A, "v": B, "w": A - B + 4 * ILL},
    "a cut through a sum": {"u": A, "v": CUT - A},
    "either but not both": {"u": COIN, "v": COIN ^ ILL},
}
FAMILY = RANDOM.permutation(9000)[: COUNT // 2][np.arange(COUNT) // 4 * 2 + ILL]
ASKED = {
    "a code in a test": ("mmse", np.where(flag(0.08, 0.08), 99, RANDOM.integers(15, 31, COUNT))),
    "one impossible value": ("moca", np.r_[92, RANDOM.integers(15, 31, COUNT - 1)]),
    "a negative code": ("lab", np.where(flag(0.6, 0.05), -4, (50 + noise(10)).round())),
    "a code among ages": ("age", np.where(flag(0.1, 0.1), 99, (72 + noise(6)).round())),
    "a code in a flag": ("smoker", np.where(flag(0.05, 0.05), 9, flag(0.3, 0.3))),
    "a pile of zeros": ("hippocampus", np.where(flag(0.05, 0.05), 0, 7000 + noise(700))),
    "a code among times": ("trails_b", np.where(flag(0.2, 0.02), 888, (110 + noise(30)).round())),
    "zeros among weights": ("weight", np.where(flag(0.3, 0.1), 0, 72 + noise(12))),
    "a later test": ("mmse_last", RANDOM.integers(15, 26, COUNT) + 4 * ~ILL),
    "a drug": ("rx7", flag(0.5, 0.01)),
    "a rating": ("sb", np.where(ILL, RANDOM.integers(1, 18, COUNT) / 2, RANDOM.choice([0, 0, 0, 0.5, 1], COUNT))),
    "a censored time": ("jahre", np.where(flag(0.05, 0.8), 5, RANDOM.uniform(0, 5, COUNT).round(2))),
    "a death": ("verstorben", flag(0.5, 0.1)),
    "a site": ("csf_lab", np.where(flag(0.75, 0.25), "Nord", "Süd")),
    "coded sites": ("ort", np.where(flag(0.85, 0.15), RANDOM.choice([1, 4], COUNT), RANDOM.choice([2, 3], COUNT))),
    "a year": ("jahr", 2008 + RANDOM.integers(8, size=COUNT) + 3 * ILL),
    "a later measurement": ("hippocampus_v3", noise() - ILL),
    "families under another name": ("sippe", FAMILY),
}


@pytest.mark.parametrize("name", JOINT)
def test_a_label_in_several_columns_is_left_out_in_each_fold(tmp_path, quick, name):
    result = evaluate(table_with(tmp_path, JOINT[name]), models="clinical", settings=changed(quick, folds=5))
    assert set(result.audit.query("check == 'label_copy'")["subject"]) == set(JOINT[name])
    assert result.metric("auc")["value"] < 0.6


@pytest.mark.parametrize("name", ASKED)
def test_a_doubtful_column_is_a_question_that_the_printed_answers_settle(tmp_path, quick, name):
    column, cells = ASKED[name]
    table = table_with(tmp_path, {column: cells})
    [question] = check(table, settings=quick).questions
    for command in (evaluate, train):
        with pytest.raises(InputError, match=f"column {column}: "):
            command(table, settings=quick)
    # Were that code real, it would be a question of its own that patients have it.
    for line in str(question).splitlines()[1 : 2 if name == "a negative code" else None]:
        answer = json.loads("{" + line[line.index(f': "{column}"') + 2 :] + "}")
        assert not check(table_with(tmp_path, {column: cells}, answer), settings=quick).questions


def test_all_questions_come_at_once_and_a_draft_answers_them_without_overwriting(tmp_path, quick):
    table = table_with(tmp_path, dict(ASKED.values()))
    with pytest.raises(InputError) as raised:
        evaluate(table, settings=quick)
    assert {problem.split("column ")[1].split(":")[0] for problem in raised.value.problems} >= {"mmse", "rx7", "ort"}
    check(table, write_descriptions=True, settings=quick)
    first = table.with_suffix(".json").read_bytes()
    assert json.loads(first)["mmse"]["Missing"] == [99] and not check(table, settings=quick).questions
    assert "participants.draft.json" in check(table, write_descriptions=True, settings=quick).remarks[-1]
    assert table.with_suffix(".json").read_bytes() == first


def test_a_code_is_not_told_in_a_summary(tmp_path, quick):
    with pytest.raises(InputError, match="outside its range"):
        summarize(table_with(tmp_path, dict([ASKED["a code in a test"]])), settings=quick)


@given(st.integers(0, 9999), st.sampled_from([60, 300]))
def test_skewed_counted_and_floored_measurements_hold_no_code(seed, count):
    random = np.random.default_rng(seed)
    for values in (
        random.lognormal(3, 0.8, count).round(1),
        random.poisson(2, count),
        random.normal(0, 2, count).round(),
        random.normal(1200, 400, count).clip(200, 1700).round(),
        random.choice([8, 12, 16, 20], count),
        random.gamma(2, 10, count).round() * (random.random(count) < 0.4),
    ):
        assert not piles(values.astype(float))


@pytest.mark.parametrize("count", [60, 400])
def test_strong_biomarkers_stay_features_under_any_name(tmp_path, quick, count):
    random, ill = np.random.default_rng(5), np.arange(count) % 2
    markers = {
        "ptau217": random.lognormal(1.5 * ill, 0.5),
        "x1": random.normal(2.5 * ill),
        "x2": random.normal(2 * ill),
    }
    markers["amyloid_status"] = random.random(count) < 0.15 + 0.75 * ill
    checked = check(write_cohort(tmp_path, records(count, effect=0).assign(**markers)), settings=quick)
    assert not checked.questions and not leaks_among(checked) and set(markers) < set(checked.schema.features)


@pytest.mark.parametrize("name", ["oasis1/participants.tsv", "abide/participants.tsv", "eyes/participants.tsv"])
def test_the_public_cohorts_raise_no_question(shared, quick, name):
    checked = check(shared / name, settings=changed(quick, folds=5))
    assert not checked.questions and not leaks_among(checked)


def test_every_analyte_of_a_real_panel_is_a_feature(shared, quick):
    checked = check(shared / "measures" / "csf_panel.csv", settings=changed(quick, folds=5))
    assert not checked.questions and not leaks_among(checked) and not checked.schema.cognitive_tests
    assert len(checked.schema.features) == 130 and checked.schema.positive == "Impaired"


def relatives():
    """Pairs who are alike in everything, with no sign of the disease."""
    family = np.arange(COUNT) // 4 * 2 + ILL
    alike = np.random.default_rng(0).normal(size=(COUNT // 2, 150))[family]
    rows = records(COUNT)[["participant_id", "diagnosis"]]
    return rows.join(pd.DataFrame(alike).add_prefix("x").round(2)), family


@pytest.mark.parametrize(
    ("column", "prefix"), [("family_id", "F"), ("Household", ""), ("twin_pair", ""), ("kin", "K-")]
)
def test_relatives_stay_in_one_fold(tmp_path, quick, column, prefix):
    rows, family = relatives()
    table = write_cohort(tmp_path, rows.iloc[:, :4].assign(**{column: [f"{prefix}{n}" for n in family]}))
    result = evaluate(table, models="clinical", settings=quick)
    folds = result.predictions.sort_values("participant_id")["fold"].to_numpy()
    assert (pd.Series(folds).groupby(family).nunique() == 1).all() and result.metric("auc")["participants"] == COUNT


def test_relatives_give_chance_and_may_not_be_the_external_cohort(tmp_path, quick):
    rows, family = relatives()
    rows, described = rows.assign(sippe=family), {"sippe": {"Role": "group"}}
    auc = evaluate(write_cohort(tmp_path, rows, described), models="clinical", settings=quick).metric("auc")
    assert auc["ci_low"] < 0.5 < auc["ci_high"]
    rows = rows.filter(regex="^(?!x[0-9]{2})")
    one, other = (write_cohort(tmp_path / str(n), rows[rows.index // 2 % 2 == n], described) for n in (0, 1))
    with pytest.raises(InputError, match="share their sippe"):
        evaluate(one, external=other, settings=quick)


def test_ids_that_end_in_a_visit_stay_in_one_fold(tmp_path, quick):
    rows = pd.concat(records(60).assign(participant_id=records(60)["participant_id"] + f"_MR{n}") for n in (1, 2))
    found = evaluate(write_cohort(tmp_path, rows), models="clinical", settings=quick).predictions
    assert (found.groupby(found["participant_id"].str[:4])["fold"].nunique() == 1).all()


def test_an_id_that_is_no_family_links_nobody_and_a_placeholder_is_asked_about(tmp_path, quick):
    family = np.where(np.arange(COUNT) < 100, 1 + np.arange(COUNT) // 2, 0)
    checked = check(table_with(tmp_path, {"visit_id": "bl", "rater_id": SUBTYPE, "family_id": family}), settings=quick)
    assert checked.schema.with_role("group") == ["family_id"]
    assert next(iter(checked.questions[0].answers.values())) == {"Missing": ["0"]}


@pytest.mark.parametrize("respell", [lambda n: f"p{n:03d}", lambda n: f"P{n}", lambda n: f"sub-p_{n}"])
def test_ids_that_differ_only_in_spelling_are_a_question(tmp_path, quick, respell):
    first = records(60).assign(participant_id=[f"p{n}" for n in range(60)], session_id="a")
    rows = pd.concat([first, first.assign(participant_id=[*map(respell, range(60))], session_id="b")])
    with pytest.raises(InputError, match="differ only in padding"):
        evaluate(write_cohort(tmp_path, rows), settings=quick)
    for spelling, people in [("loose", 60), ("exact", 120)]:
        checked = check(write_cohort(tmp_path, rows, {"participant_id": {"Spelling": spelling}}), settings=quick)
        assert not checked.questions and len(set(checked.participants)) == people


@pytest.mark.parametrize(
    ("name", "scale", "described"), [("Age at MRI", 1, {}), ("interview_age", 12, {}), ("v1", 0.01, {"Role": "age"})]
)
def test_the_headline_gives_the_age_matched_auc_under_any_name(tmp_path, quick, name, scale, described):
    age = np.random.default_rng(0).normal(68 + 10 * ILL, 6).round()
    rows = (
        records(COUNT, effect=0).drop(columns="age").assign(**{name: age * scale, "volume": 8000 - 60 * age + 15 * A})
    )
    result = evaluate(write_cohort(tmp_path, rows, {name: described}), settings=quick)
    matched = result.subgroups.query("by == 'age'")["auc"].item()
    assert result.metric("auc")["value"] > 0.85 and matched < 0.6
    assert (
        f"matched for age, the AUC is {matched:.2f}" in headline(result)[0] and "demographics" in result.pipelines.index
    )


@pytest.mark.parametrize("trouble", ["half have no age", "a class is tiny"])
def test_matching_for_an_age_that_says_nothing_moves_no_headline(tmp_path, quick, trouble):
    rows, is_later = records(COUNT), np.arange(COUNT) >= COUNT / 2
    if trouble == "half have no age":
        rows = rows.assign(age=rows["age"].where(is_later), score=noise() + 3 * ILL * ~is_later)
    else:
        rows.loc[:3, "diagnosis"] = "MCI"
    assert "matched" not in headline(evaluate(write_cohort(tmp_path, rows), models="clinical", settings=quick))[0]


def test_a_hospital_is_adjusted_for_and_can_be_left_out(tmp_path, quick):
    where = np.where(flag(0.8, 0.2), "A", "B")
    table = table_with(tmp_path, {"hospital": where})
    assert evaluate(table, settings=quick).metric("auc")["value"] < 0.6
    left_out = evaluate(table, models="clinical", settings=changed(quick, leave_site_out=True)).predictions
    assert (left_out.merge(read(table), on="participant_id").groupby("hospital")["fold"].nunique() == 1).all()


def test_which_references_run_does_not_depend_on_the_labels(tmp_path, quick):
    table = table_with(tmp_path, {"age": np.where(ILL, 80, 60), "sex": None})
    result = evaluate(table, settings=quick)
    assert result.metric("auc", "demographics")["value"] == 0.5


def test_a_loaded_cohort_can_be_checked(tmp_path, quick):
    table = table_with(tmp_path, dict([ASKED["a drug"]]))
    assert check(load_cohort(table), settings=quick).remarks == check(table, settings=quick).remarks
