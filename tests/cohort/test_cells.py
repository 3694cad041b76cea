"""Cells as people type them, and the files of statistics programs."""

import json
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import records, write_cohort

from neurocause import InputError, check, load_cohort
from neurocause.cohort.values import parse_numbers


def column(tmp_path, name, cells, described=None, like=None, **others):
    rows = {"participant_id": [f"p{n:02}" for n in range(len(cells))], name: cells, **others}
    return load_cohort(write_cohort(tmp_path, rows, described and {name: described}), like=like)


@pytest.mark.parametrize(
    "error", ["#NULL!", "#DIV/0!", "#VALUE!", "#NAME?", "#NV", "#¡VALOR!", "#Н/Д", "Err:502", ".a"]
)
def test_a_spreadsheets_error_is_missing(tmp_path, error):
    cohort = column(tmp_path, "age", [70, error, 81], diagnosis=["CN", "AD", error], smoker=[error, "yes", "no"])
    assert cohort.schema.classes == ["CN", "AD"]
    assert cohort.rows[["smoker", "age", "diagnosis"]].isna().to_numpy().tolist() == np.eye(3, dtype=bool).tolist()


@pytest.mark.parametrize(
    ("name", "cells", "numbers"),
    [
        ("mmse", ["29/30", "18 / 30", "25", "30 of 30"], [29, 18, 25, 30]),
        ("recall", ["3/10", "9/10", "7/10"], [3, 9, 7]),
        ("age", ["74 years", "81yrs", "66.5 y", "70", "1 Year"], [74, 81, 66.5, 70, 1]),
        ("age", ["74", "89+", "66", "70"], [74, 89, 66, 70]),
        ("tau", ["301 pg/mL", "250,5 pg/ml", "<80 pg/mL", "410 pg/mL"], [301, 250.5, 80, 410]),
        ("span", ["4 blocks", "7 blocks", "5 blocks"], [4, 7, 5]),
        ("share", ["45%", "7.5 %"], [45, 7.5]),
        ("mmse", ["28", "not done", "Unknown", "unknown", "21"], [28, -1, -1, -1, 21]),
        ("icv", ["1.234.567", "1.300", "987"], [1234567, 1300, 987]),
        ("icv", ["1,234.5", "1,300", "987.25"], [1234.5, 1300, 987.25]),
        ("icv", ["1 234,5", "1'300", "987"], [1234.5, 1300, 987]),
        ("scale", ["1.234", "1.187", "1"], [1.234, 1.187, 1]),
    ],
)
def test_numbers_are_read_as_they_are_meant(tmp_path, name, cells, numbers):
    assert column(tmp_path, name, cells).rows[name].fillna(-1).tolist() == numbers


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("apoe", ["3/4", "2/4", "4/4", "3/4"]),
        ("pressure", ["120/80", "130/80", "140/80"]),
        ("severity", ["0 none", "0 none", "0 none", "1 mild"]),
        ("age", ["60-69 years", "70-79 years", "80 and over"]),
        ("age", ["60s", "70s", "80s"]),
        ("field", ["1.5T", "3T", "7T"]),
        ("proteinuria", ["0", "1+", "2+", "0"]),
        ("falls", ["0", "1", "0", "2+"]),
        ("race", ["White", "Unknown", "Black"]),
    ],
)
def test_categories_that_hold_digits_stay_categories(tmp_path, name, cells):
    assert column(tmp_path, name, cells).rows[name].tolist() == cells


@pytest.mark.parametrize(
    ("name", "cells", "message"),
    [
        ("abeta", ["1.200", "601", "1.412", "873"], "decimals or thousands"),
        ("mmse", ["29/30", "28/30", "22/28"], r"row 4 \('22/28'\)"),
        ("moca", ["18/22", "20/22", "27"], r"out of 22, but that in row 4 \('27'\) is higher"),
        ("weight", ["70 kg", "82 kg", "154 lb"], "154 lb"),
        ("duration", ["2", "3", "6 months"], "only some cells have a unit"),
        ("age", ["<65", ">=65", "<65"], "nor a limit"),
        ("age", ["60", "71", "83", "77", ">65"], "nor a limit"),
    ],
)
def test_a_number_that_could_mean_two_things_is_named(tmp_path, name, cells, message):
    with pytest.raises(InputError, match=message):
        column(tmp_path, name, cells)


def test_the_tables_decimal_commas_decide_about_three_digits(tmp_path):
    assert column(tmp_path, "scale", ["1,234", "1,187"], bmi=["24,5", "30"]).rows["scale"].tolist() == [1.234, 1.187]
    with pytest.raises(InputError, match="decimals or thousands"):
        column(tmp_path, "icv", ["1.234", "1.187"], bmi=["24,5", "30"])


@given(
    st.lists(st.integers(0, 10**9), min_size=1, max_size=6),
    st.sampled_from([0, 1, 2, 3]),
    st.sampled_from([("", "."), (",", "."), ("", ","), (".", ","), (" ", ","), ("'", ".")]),
)
def test_no_way_of_writing_numbers_is_misread(wholes, decimals, marks):
    numbers = [whole / 10**decimals for whole in wholes]
    table = str.maketrans({",": marks[0], ".": marks[1]})
    cells = pd.Series([f"{number:,.{decimals}f}".translate(table) for number in numbers], dtype=str)
    read, problems = parse_numbers(cells, "x", table_mark=marks[1])
    assert problems or read.tolist() == numbers
    assert not problems or (marks[0] in (",", ".") and not decimals)


def test_an_assays_limit_is_used_and_counted(tmp_path):
    cohort = column(tmp_path / "a", "abeta", ["900", ">1700", "1450", "> 1700", "<200", "610"])
    assert cohort.rows["abeta"].tolist() == [900, 1700, 1450, 1700, 200, 610]
    assert "3 values are given as a limit" in cohort.remarks[0]
    assert column(tmp_path / "b", "abeta", [">1700"], like=cohort.schema).rows["abeta"].tolist() == [1700]


def test_a_typed_unit_must_be_the_training_one(tmp_path):
    trained = column(tmp_path / "a", "weight", ["70 kg", "82 kg"]).schema
    assert column(tmp_path / "b", "weight", ["64kg"], like=trained).rows["weight"].tolist() == [64]
    with pytest.raises(InputError, match="its unit is 'kg'"):
        column(tmp_path / "c", "weight", ["154 lb"], like=trained)


def test_an_unknown_diagnosis_is_no_class_unless_it_is_listed(tmp_path):
    cells = ["CN", "AD", "Unknown", "not assessed"]
    cohort = column(tmp_path / "a", "diagnosis", cells)
    assert (cohort.schema.classes, len(cohort.labelled().excluded)) == (["CN", "AD"], 2)
    listed = column(tmp_path / "b", "diagnosis", cells, {"Levels": ["CN", "AD", "unknown"]})
    assert listed.schema.classes == ["CN", "AD", "unknown"]


@pytest.mark.parametrize(("codes", "asked"), [([0, 1, 9], 1), ([1, 2, -9], 1), ([-1, 1, 1], 0), ([5, 6, 7], 0)])
def test_a_diagnosis_coded_like_a_missing_value_is_asked_about(tmp_path, codes, asked):
    table = write_cohort(tmp_path, records().assign(diagnosis=codes * 20)[["participant_id", "diagnosis", "age"]])
    assert [question.column for question in check(table).questions] == ["diagnosis"] * asked


def test_a_formula_counts_by_its_result_and_one_without_is_refused(tmp_path):
    book = openpyxl.Workbook()
    for row in (["participant_id", "age", "twice"], ["a", 70, "=B2*2"], ["b", 81, 162]):
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="column twice, row 2: a formula that was never calculated"):
        load_cohort(tmp_path / "t.xlsx")
    for kind, result, expected in (("", "140", 140), ("", "0", 0), (' t="str"', "", -1)):
        with zipfile.ZipFile(tmp_path / "t.xlsx") as source, zipfile.ZipFile(tmp_path / "u.xlsx", "w") as saved:
            for part in source.namelist():
                text = source.read(part).decode().replace('fullCalcOnLoad="1"', "").replace("<v />", "<v></v>")
                text = text.replace("><f>B2*2</f><v></v>", f"{kind}><f>B2*2</f><v>{result}</v>")
                saved.writestr(part, text)
        assert load_cohort(tmp_path / "u.xlsx").rows["twice"].fillna(-1).tolist() == [expected, 162]


def test_a_file_cut_within_its_last_number_is_refused(tmp_path):
    text = "participant_id,mmse\n" + "\n".join(f"p{n},{20 + n % 9}" for n in range(30))
    (tmp_path / "t.csv").write_text(text)
    assert len(load_cohort(tmp_path / "t.csv").rows) == 30
    (tmp_path / "t.csv").write_text(text[:-1])
    with pytest.raises(InputError, match="cut off"):
        load_cohort(tmp_path / "t.csv")


def test_a_linked_table_keeps_its_descriptions_and_files(tmp_path):
    real = write_cohort(tmp_path / "real", records()[:1].assign(timeseries="s.npy"), {"score": {"Role": "ignore"}})
    np.save(tmp_path / "real" / "s.npy", np.random.default_rng(0).normal(size=(60, 4)))
    (link := tmp_path / "link.tsv").symlink_to(real.relative_to(tmp_path))
    cohort = load_cohort(link)
    assert (cohort.schema.columns["score"].role, cohort.has("timeseries").all()) == ("ignore", True)
    link.with_suffix(".json").write_text(json.dumps({"score": {"Role": "confounder"}}))
    assert load_cohort(link).schema.columns["score"].role == "confounder"


CODED = pd.DataFrame(
    {
        "participant_id": [7, 8, 9, 10],
        "diagnosis": [2, 1, 1, 9],
        "sex": [1, 2, 2, 1],
        "smoker": [0, 1, 2, 1],
        "mmse": [21, 30, 99, 27],
        "age": [70.1, 81, np.nan, 66.25],
    }
)
VALUE_LABELS = {
    "diagnosis": {1: "Control", 2: "AD", 9: "Unknown"},
    "sex": {1: "Male", 2: "Female"},
    "smoker": {0: "never", 1: "<10 years", 2: ">10 years"},
    "mmse": {30: "best", 99: "not done"},
}


@pytest.mark.parametrize("suffix", ["sav", "zsav", "dta"])
def test_spss_and_stata_files_are_read_with_their_labels(tmp_path, suffix):
    path, labels = tmp_path / f"t.{suffix}", {"column_labels": {"smoker": "Smoking"}}
    if suffix == "dta":
        CODED.astype({"age": "float32"}).to_stata(
            path, write_index=False, value_labels=VALUE_LABELS, variable_labels=labels["column_labels"]
        )
    else:
        pyreadstat.write_sav(CODED, path, compress=suffix == "zsav", variable_value_labels=VALUE_LABELS, **labels)
    cohort = load_cohort(path)
    assert cohort.rows.sort_index().drop(columns="session_id").fillna(-1).to_numpy().tolist() == [
        ["7", "AD", "M", "never", 21, 70.1],
        ["8", "Control", "F", "<10 years", 30, 81],
        ["9", "Control", "F", ">10 years", -1, -1],
        ["10", -1, "M", "<10 years", 27, 66.25],
    ]
    assert (cohort.schema.positive, cohort.schema.columns["smoker"].described.description) == ("AD", "Smoking")


def test_the_missing_codes_that_a_file_declares_are_missing(tmp_path):
    rows = pd.DataFrame({"participant_id": [7, 8, 9], "score": [3, 97, -1]})
    ranges = {"score": [{"lo": 95, "hi": 98}, -1]}
    pyreadstat.write_sav(rows, tmp_path / "t.sav", missing_ranges=ranges, variable_format={"participant_id": "N3"})
    read = load_cohort(tmp_path / "t.sav").rows.set_index("participant_id")["score"]
    assert read.dropna().to_dict() == {"007": 3}
    rows["score"] = pd.Series([3, "a", "b"], dtype=object)
    pyreadstat.write_dta(rows, tmp_path / "t.dta", missing_user_values={"score": ["a", "b"]})
    assert load_cohort(tmp_path / "t.dta").rows["score"].dropna().tolist() == [3]


@pytest.mark.parametrize(
    ("suffix", "write"), [("xpt", pyreadstat.write_xport), ("sas7bdat", pyreadstat.write_sas7bdat)]
)
def test_sas_files_are_read_and_a_damaged_one_is_named(tmp_path, suffix, write):
    write(CODED, path := tmp_path / f"t.{suffix}")
    assert load_cohort(path).rows.sort_index()["age"].fillna(-1).tolist() == [70.1, 81, -1, 66.25]
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(InputError, match="cannot read this file"):
        load_cohort(path)


def test_a_decimal_comma_counts_beside_a_unit_and_among_empty_cells(tmp_path):
    for bmi in (["24,5 kg/m2", "30 kg/m2", "28 kg/m2"], ["24,5", "", ""]):
        with pytest.raises(InputError, match="decimals or thousands"):
            column(tmp_path, "icv", ["1.234", "1.187", "1.402"], bmi=bmi)


def test_one_column_with_commas_does_not_outvote_those_with_points(tmp_path):
    others = {"codes": ["1,2", "3"], "bmi": ["24.5", "30"]}
    with pytest.raises(InputError, match="decimals or thousands"):
        column(tmp_path, "icv", ["1,234", "1,187"], **others)
    cohort = column(tmp_path, "suvr", ["1.234", "1.187"], age=["70.5", "66"], **others)
    assert cohort.rows["suvr"].tolist() == [1.234, 1.187]


def test_between_semicolons_a_point_is_a_decimal_mark_only_if_the_table_shows_it(tmp_path):
    path = tmp_path / "new.csv"
    path.write_text("participant_id;age;abeta\np1;74;1.200\n")
    with pytest.raises(InputError, match="decimals or thousands"):
        load_cohort(path)
    path.write_text("participant_id;age;suvr\np1;74.5;1.200\n")
    assert load_cohort(path).rows["suvr"].tolist() == [1.2]


def test_a_score_must_be_out_of_the_training_maximum(tmp_path):
    whole = column(tmp_path / "a", "moca", ["28", "21"]).schema
    short = column(tmp_path / "b", "moca", ["18/22", "20/22"]).schema
    assert column(tmp_path / "c", "moca", ["19/30"], like=whole).rows["moca"].tolist() == [19]
    assert column(tmp_path / "c", "moca", ["19/22"], like=short).rows["moca"].tolist() == [19]
    with pytest.raises(InputError, match="out of 22, but the model expects one out of 30"):
        column(tmp_path / "c", "moca", ["19/22"], like=whole)
    with pytest.raises(InputError, match="out of 30, but the model expects one out of 22"):
        column(tmp_path / "c", "moca", ["19/30"], like=short)


def labelled(path, name, codes, labels):
    table = pd.DataFrame({"participant_id": [f"p{n:02}" for n in range(len(codes))], name: codes})
    pyreadstat.write_sav(table, path, variable_value_labels={name: labels})
    return load_cohort(path)


@pytest.mark.parametrize("label", ["9. Not answered", "Don’t know / Refused", "DK", "No answer", "Missing (refusal)"])
def test_a_code_that_is_labelled_as_no_answer_is_missing(tmp_path, label):
    cohort = labelled(tmp_path / "a.sav", "iadl", [8, 9, 6, 7], {9: label})
    assert cohort.rows["iadl"].fillna(-1).tolist() == [8, -1, 6, 7]


def test_other_labels_stay_and_those_among_numbers_are_shown(tmp_path):
    texts = {1: "No / not applicable", 2: "Dementia, unknown cause"}
    assert labelled(tmp_path / "a.sav", "kind", [1, 2], texts).rows["kind"].tolist() == list(texts.values())
    assert "9 (sin datos)" in labelled(tmp_path / "b.sav", "iadl", [8, 9, 6, 7], {9: "sin datos"}).remarks[0]


def test_described_codes_meet_a_model_that_was_trained_on_labels(tmp_path):
    trained = labelled(tmp_path / "a.sav", "smoker", [0, 1], {0: "No", 1: "Yes"}).schema
    new = column(tmp_path / "b", "smoker", ["1", "2"], {"Levels": {"1": "yes", "2": "no"}}, like=trained)
    assert new.rows["smoker"].tolist() == ["Yes", "No"]


@pytest.mark.parametrize(("suffix", "write"), [("dta", pyreadstat.write_dta), ("xpt", pyreadstat.write_xport)])
def test_a_cut_off_file_is_refused(tmp_path, suffix, write):
    path = tmp_path / f"a.{suffix}"
    write(pd.DataFrame({"participant_id": np.arange(50.0), "age": 70.0}), path)
    assert len(load_cohort(path).rows) == 50
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(InputError, match=r"cut off|cannot read"):
        load_cohort(path)
