"""Outcomes from later visits."""

import numpy as np
import pandas as pd
import pytest
from cohort.importers.studies import frame, ida_scan, merged_visit, table, uds_visit
from making import read

from neurocause import InputError, check, evaluate, import_cohort, train

COURSES = """
    ID,age,dx,mmse,age_death
    converts,70,MCI,27,
    converts,72,MCI,25,
    converts,74,Dementia,23,
    stays,80,CN,,
    stays,83,MCI,28,
    stays,84,,27,
    dies,75,CN,30,78
    dies,76,CN,29,78
    dies long after,60,CN,30,90
    dies long after,62,CN,30,90
    ill,70,AD,20,
    ill,71,AD,18,
    once,70,CN,29,
"""
EXPECTED = {"converts": [3, 1], "dies": [3, 2], "dies long after": [2, 0], "stays": [3, 0]}


def visits(tmp_path, rows=None, **options):
    path = table(tmp_path / "visits.csv", COURSES) if rows is None else frame(tmp_path / "other.csv", rows)
    return import_cohort("visits", path, tmp_path / "out", **options)


def courses(tmp_path):
    return pd.read_csv(table(tmp_path / "visits.csv", COURSES))


def ends(result):
    return dict(
        zip(result.rows["participant_id"], result.rows[["time", "event"]].round(2).to_numpy().tolist(), strict=True)
    )


def test_an_onset_is_midway_and_only_the_baseline_is_kept(tmp_path):
    result = visits(tmp_path)
    assert ends(result) == EXPECTED
    written = read(result.table).set_index("participant_id")
    assert list(written) == ["diagnosis", "age", "mmse", "time", "event", "baseline_diagnosis"]
    assert written.loc["converts", "mmse"] == 27 and np.isnan(written.loc["stays", "mmse"])
    why = dict(zip(result.excluded["participant_id"], result.excluded["reason"], strict=True))
    assert "at or before baseline" in why["ill"] and "no follow-up" in why["once"]


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (lambda rows: rows[::-1], {}),
        (lambda rows: rows.assign(dx=rows["dx"].map({"CN": 1, "MCI": 2, "AD": 3, "Dementia": 4})), {"dementia": "3,4"}),
        (
            lambda rows: rows.assign(age=12 * rows["age"], age_death=12 * rows["age_death"]).set_axis(
                ["who", "m", "dx", "mmse", "end"], axis=1
            ),
            {"id": "who", "time": "m", "unit": "months", "death": "end"},
        ),
        (
            lambda rows: rows.assign(
                visit_date=(1930 + rows["age"]).map("{}-06-15".format),
                age_death=None,
                death_date=(1930 + rows["age_death"]).map("{:.0f}-06-15".format, na_action="ignore"),
            ).drop(columns="age_death"),
            {},
        ),
    ],
    ids=["newest first", "codes", "months", "dates"],
)
def test_other_layouts_give_the_same_follow_up(tmp_path, change, options):
    assert ends(visits(tmp_path, change(courses(tmp_path)), **options)) == EXPECTED


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda rows: rows.assign(dx=rows["dx"].factorize()[0] + 5), {}, "mean dementia"),
        (lambda rows: rows.assign(died=rows.pop("age_death").notna() * 1), {}, "tells of deaths, but not when"),
        (lambda rows: rows.assign(age_death=rows["age_death"] - 5), {}, "before the last visit"),
        (lambda rows: rows.rename(columns={"age": "time"}), {}, "in what unit"),
        (lambda rows: rows.assign(dx=rows["ID"].map({"converts": "AD"}).fillna("CN")), {}, "never changes"),
        (lambda rows: rows.fillna({"mmse": 99}), {"outcome": "slope", "score": "mmse"}, "99 in rows 5"),
        (lambda rows: rows, {"outcome": "slope"}, "go together"),
    ],
)
def test_what_could_mean_two_things_is_asked(tmp_path, change, options, message):
    with pytest.raises(InputError, match=message):
        visits(tmp_path, change(courses(tmp_path)), **options)


def test_a_slope_is_per_year_and_its_own_baseline_cannot_predict_it(tmp_path):
    result = visits(tmp_path, outcome="slope", score="MMSE")
    slopes = dict(zip(result.rows["participant_id"], result.rows["mmse_slope"], strict=True))
    assert slopes == {"converts": -1, "dies": -1, "dies long after": 0, "stays": -1}
    assert set(check(result.table).schema.features) == {"age", "baseline_diagnosis"}


def test_paquids_future_is_no_feature(shared, tmp_path, quick):
    source = pd.read_csv(shared / "paquid" / "visits.tsv", sep="\t", dtype={"ID": str}).groupby("ID")
    last_seen, source = source["age"].max(), source.first()
    ends = source["agedem"].where(source["dem"] == 1, np.maximum(source["agedem"], last_seen))
    rows = import_cohort("visits", shared / "paquid" / "visits.tsv", tmp_path).rows.set_index("participant_id")
    assert not {"dem", "agedem", "diagnosis"} & set(rows) and rows["event"].equals(source["dem"][rows.index])
    np.testing.assert_allclose(rows["time"], (ends - source["age"])[rows.index], atol=0.01)


def test_the_clock_starts_at_a_scan_that_follows_its_visit(tmp_path):
    course = {"2011-01-01": "MCI", "2012-01-01": "MCI", "2014-01-01": "Dementia"}
    frame(tmp_path / "in" / "ADNIMERGE.csv", [merged_visit(1, f"m{day[3]}", day, dx) for day, dx in course.items()])
    ida_scan(tmp_path / "in", 1, "2011-04-02", 7)
    assert ends(import_cohort("adni", tmp_path / "in", tmp_path / "out", outcome="dementia")) == {
        "002_S_0001": [1.75, 1]
    }


def test_naccs_deaths_compete_and_any_dementia_counts(tmp_path):
    rows = [uds_visit(n, NACCYOD=2016 if n == 1 else 8888, NACCMOD=9, NACCFAM=1) for n in (1, 2)]
    frame(tmp_path / "in" / "investigator_nacc71.csv", [*rows, uds_visit(2, 2, "2017-03-15", 4, NACCALZD=0)])
    result = import_cohort("nacc", tmp_path / "in", tmp_path / "out", outcome="dementia")
    assert ends(result) == {"NACC000001": [1.51, 2], "NACC000002": [1, 1]} and "family_history" not in result.rows


def test_progressions_probabilities_hold_for_those_who_dropped_out_too(tmp_path, quick):
    """Of 200, a tenth convert in the first year. Half of the rest are then lost, and a tenth of the others convert."""
    fates = [["Dementia"]] * 20 + [["MCI"]] * 90 + [["MCI", "Dementia"]] * 9 + [["MCI", "MCI"]] * 81
    rows = [
        merged_visit(rid, f"m{year}", f"{2011 + year}-03-15", dx, MMSE=24 + rid % 7)
        for rid, fate in enumerate(fates, 1)
        for year, dx in enumerate(["MCI", *fate])
    ]
    frame(tmp_path / "in" / "ADNIMERGE.csv", rows)
    done = import_cohort("adni", tmp_path / "in", tmp_path / "out", outcome="progression", horizon=24)
    assert (done.rows["diagnosis"] == "progressive").mean() == pytest.approx(29 / 110)
    result = evaluate(done.table, models="clinical", settings=quick)
    assert result.predictions["p_progressive"].mean() == pytest.approx(0.19, abs=0.01)
    assert result.classes.set_index("class").loc["progressive", "prevalence"] == pytest.approx(0.19)
    new = train(done.table, model="clinical", settings=quick).predict(done.table, quick)
    assert new.table["p_progressive"].mean() == pytest.approx(0.19, abs=0.01)


def many_courses(count=60):
    """Three yearly visits. Every third person has dementia at the last."""
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"id": np.arange(count).repeat(3), "years": np.tile([0, 1, 2], count)})
    rows["age"], rows["mmse"] = 65 + rows["id"] % 20 + rows["years"], random.integers(20, 31, len(rows))
    return rows.assign(dx=np.where((rows["id"] % 3 == 0) & (rows["years"] == 2), "dementia", "normal"))


@pytest.mark.parametrize("free", ["normal", "MCI", "no dementia"])
def test_a_diagnosis_written_with_hindsight_leaves_no_trace(tmp_path, free):
    rows = many_courses()
    rows = rows.assign(dx=np.where(rows["id"] % 3, free, "dementia"), onset=np.where(rows["id"] % 3, np.nan, 1.5))
    found = visits(tmp_path, rows).rows
    assert found["event"].sum() == 20 and not {"diagnosis", "baseline_diagnosis"} & set(found)
    with pytest.raises(InputError, match="never changes"):
        visits(tmp_path / "slope", rows.drop(columns="onset"), outcome="slope", score="mmse")


@pytest.mark.parametrize(
    "label", ["non demented", "no_dementia", "dementia-free", "pre-dementia", "questionable dementia"]
)
def test_a_label_that_only_mentions_dementia_is_not_taken_for_it(tmp_path, label):
    rows = many_courses().replace({"dx": {"normal": label}})
    options = {} if label.startswith("no") else {"dementia": "dementia"}
    if options:
        with pytest.raises(InputError, match="mean dementia"):
            visits(tmp_path, rows)
    found = visits(tmp_path, rows, **options).rows
    assert (len(found), found["event"].sum()) == (60, 20)


def test_a_death_is_read_in_its_own_unit_and_never_from_another_zero(tmp_path):
    rows = many_courses()
    assert ends(visits(tmp_path, rows.assign(death_months=30.0)))["1"] == [2.5, 2]
    for name in ("age_at_death", "death"):
        with pytest.raises(InputError, match="same zero"):
            visits(tmp_path / name, rows.assign(**{name: 85 + rows["id"] % 7}))


@pytest.mark.parametrize("missed", [None, "lost", "-4"])
@pytest.mark.parametrize("options", [{}, {"onset": "began"}])
def test_a_missed_visit_is_not_free_of_dementia(tmp_path, missed, options):
    rows = many_courses()
    rows["began"], rows.loc[5, "dx"] = np.where(rows["id"] % 3, np.nan, 1.5), missed
    found = ends(visits(tmp_path, rows, dementia="dementia", **options))
    assert (found["0"], found["1"], found["2"]) == ([1.5, 1], [1, 0], [2, 0])


def test_columns_from_later_visits_are_dropped_by_name_or_by_their_values(tmp_path):
    rows = many_courses()
    scores = rows.groupby("id")["mmse"]
    later = {"a": scores.transform("min"), "b": scores.shift(-1), "c": scores.transform("mean"), "age_at_exit": 90}
    rows = rows.assign(**later, mmse_bl=scores.transform("first"), z=(scores.transform("first") - 25) / 3, flag=1)
    assert set(visits(tmp_path, rows).rows) & {*later, "mmse_bl", "z", "flag", "age"} == {"mmse_bl", "z", "flag", "age"}
    slopes = visits(tmp_path / "slope", rows, outcome="slope", score="mmse")
    assert not {"mmse", "mmse_bl", "z"} & set(check(slopes.table).schema.features)
