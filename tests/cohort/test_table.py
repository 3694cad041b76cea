import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import records, write_cohort

from neurocause import InputError, Settings, load_cohort
from neurocause.cohort.columns import is_cognitive_test
from neurocause.cohort.formats.rows import column_key

CLEAN = "participant_id\tdiagnosis\tage\tsex\n007\tCN\t70.5\tF\n008\tAD\t81\tM\n009\tCN\t\tF\n"


def load(tmp_path, text, encoding="utf-8", **settings):
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    return load_cohort(tmp_path / "t.csv", Settings(**settings))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN, "utf-16"),
        (CLEAN.replace("\t", ","), "utf-8"),
        (CLEAN.replace("\t", ", "), "utf-8"),
        (CLEAN.replace("\t", ";").replace("70.5", "70,5"), "cp1252"),
        (CLEAN.replace("\n", "\r\n"), "utf-8"),
        (CLEAN.replace("\n", "\t\t\n\n"), "utf-8"),
        (CLEAN + "Total\t\t151.5\t\n-----\n", "utf-8"),
        (CLEAN.replace("009\tCN", "009\tCN.").replace("81", "８１"), "utf-8"),
        ("Memory clinic, wave 2\n\n" + CLEAN, "utf-8"),
        (CLEAN.replace("participant_id\tdiagnosis", "Participant ID\tDIAGNOSIS "), "utf-8"),
        (CLEAN.replace("009\tCN\t\tF", "009\tcn\tN/A\tfemale"), "utf-8"),
    ],
)
def test_a_table_as_people_save_it_reads_like_the_clean_one(tmp_path, text, encoding):
    rows = load(tmp_path, text, encoding).rows
    assert rows["participant_id"].tolist() == ["007", "008", "009"]
    assert rows["diagnosis"].tolist() == ["CN", "AD", "CN"]
    assert rows["age"].fillna(-1).tolist() == [70.5, 81, -1]
    assert rows["sex"].tolist() == ["F", "M", "F"]


def test_a_workbook_keeps_the_zeros_that_excel_shows(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Study"], ["participant_id", "age"], [7, 70.5]):
        book.active.append(row)
    book.active["A3"].number_format = "000"
    book.save(tmp_path / "t.xlsx")
    assert load_cohort(tmp_path / "t.xlsx").rows[["participant_id", "age"]].to_numpy().tolist() == [["007", 70.5]]


def test_all_problems_come_at_once_with_their_rows(tmp_path):
    text = "participant_id,age,timeseries\na,70,gone.npy\na,71,\n,72,\nb,7O,\nc,1,2,3\nd,73,\n"
    with pytest.raises(InputError) as raised:
        load(tmp_path, text)
    assert len(raised.value.problems) == 5
    for part in ["rows 2, 3: duplicate", "row 4, column participant_id", "row 5 ('7O')", "row 6: more", "gone.npy"]:
        assert part in str(raised.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("participant_id;volume\na;1,234\nb;2,500\n", "decimals or thousands"),
        ("participant_id;volume\na;1.234\nb;2,5\n", "decimals or thousands"),
        ("participant_id,abeta\na,>1700\nb,900\n", "not a number"),
        ("participant_id,mmse\n" + "".join(f"{n},{n if n < 5 else 'too ill'}\n" for n in range(12)), "not a number"),
        ("id,age\n1,2\n", "participant_id"),
        ("participant_id,age,Age\n1,2,3\n", "2 columns are called age"),
        ('participant_id,x\na,"open\nb,2\n', "quotation mark"),
        ("participant_id,age\n", "no rows"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, text)


def test_own_column_names_are_mapped_in_the_settings(tmp_path):
    cohort = load(tmp_path, "RID,DX\n1,AD\n2,CN\n", columns={"participant_id": "RID", "diagnosis": "DX"})
    assert cohort.schema.classes == ["CN", "AD"]


@pytest.mark.parametrize(
    ("name", "role"),
    [
        *(
            (name, "label_source")
            for name in [
                "CDR",
                "CDRSB",
                "cdr_global",
                "DX_bl",
                "NACCUDSD",
                "icd10",
                "Group",
                "ClinDx",
                "FinalDiagnosis",
            ]
        ),
        *((name, "identifier") for name in ["RID", "PTID", "subject", "MRI ID", "SubjectID", "last_name"]),
        *(
            (name, "confounder")
            for name in [
                "site",
                "SITE_ID",
                "scanner",
                "mean_fd",
                "func_mean_fd",
                "FD_mean",
                "mean_framewise_displacement",
            ]
        ),
        *((name, "feature") for name in ["mmse", "amyloid", "thyroid", "apoe4", "animals_named", "diabetes"]),
        ("EXAMDATE", "ignore"),
    ],
)
def test_a_column_gets_its_role_from_its_name(tmp_path, name, role):
    cohort = load(tmp_path, f"participant_id,{name}\na,1\nb,2\n")
    assert list(cohort.schema.columns.values())[1].role == role


def test_unique_text_and_dates_are_no_features(tmp_path):
    rows = records().assign(barcode=[f"x{n}y" for n in range(60)], seen="03/04/2021")
    assert load_cohort(write_cohort(tmp_path, rows)).schema.features == ["age", "sex", "score"]


def test_descriptions_give_roles_missing_codes_and_class_order(tmp_path):
    rows = {"participant_id": list("abc"), "diagnosis": ["x", "y", "Y"], "mmse": [88, 20, "-4.0"], "age": [88, 70, 60]}
    descriptions = {
        "diagnosis": {"Levels": {"y": "", "x": ""}},
        "MMSE": {"Missing": [88, -4]},
        "age": {"Role": "label_source"},
        "absent": {"Role": "nonsense"},
    }
    cohort = load_cohort(write_cohort(tmp_path, rows, descriptions))
    assert (cohort.schema.classes, cohort.schema.features) == (["y", "x"], ["mmse"])
    assert cohort.rows["mmse"].isna().tolist() == [True, False, True]


def test_a_misspelt_role_or_label_is_refused(tmp_path):
    with pytest.raises(InputError, match="label_source"):
        load_cohort(write_cohort(tmp_path, records(), {"score": {"Role": "labelsource"}}))
    with pytest.raises(InputError, match="'AD' is not among the Levels"):
        load_cohort(write_cohort(tmp_path, records(), {"diagnosis": {"Levels": {"CN": "", "MCI": ""}}}))


@given(st.permutations(["control", "eMCI", "MCI", "LMCI", "AD"]))
def test_usual_names_order_themselves(tmp_path_factory, names):
    table = write_cohort(tmp_path_factory.mktemp("t"), {"participant_id": list("abcde"), "diagnosis": names})
    assert load_cohort(table).schema.classes == ["control", "eMCI", "MCI", "LMCI", "AD"]


def test_a_new_cohort_is_read_by_the_training_schema(tmp_path):
    trained = load_cohort(
        write_cohort(tmp_path / "a", records(), {"age": {"Units": "years"}, "score": {"Missing": [9]}})
    )
    rows = pd.DataFrame({"participant_id": ["z"], "diagnosis": ["ad"], "score": [9], "extra": [1]})
    new = load_cohort(write_cohort(tmp_path / "b", rows), like=trained.schema)
    assert (new.schema.features, new.schema.classes, new.has("score").tolist()) == (["score"], ["AD"], [False])
    with pytest.raises(InputError, match="'months' here but 'years'"):
        load_cohort(write_cohort(tmp_path / "c", records(), {"age": {"Units": "months"}}), like=trained.schema)


def test_diagnosis_codes_that_mean_something_else_are_refused(tmp_path):
    rows = {"participant_id": ["a", "b"], "diagnosis": [1, 2]}
    trained = load_cohort(write_cohort(tmp_path / "a", rows, {"diagnosis": {"Levels": {"1": "well", "2": "ill"}}}))
    with pytest.raises(InputError, match="code 1 is 'ill' here but 'well'"):
        load_cohort(
            write_cohort(tmp_path / "b", rows, {"diagnosis": {"Levels": {"1": "ill", "2": "well"}}}),
            like=trained.schema,
        )


def test_the_row_limit_counts_filled_rows_of_text_and_of_workbooks(tmp_path, monkeypatch):
    monkeypatch.setattr("neurocause.cohort.formats.rows.MAX_ROWS", 3)
    assert len(load(tmp_path, CLEAN + "\t\t\t\n" * 9, "utf-16").rows) == 3
    with pytest.raises(InputError, match="limit of 3"):
        load(tmp_path, CLEAN + "010\tAD\t70\tM\n")
    book = openpyxl.Workbook()
    for row in (["participant_id"], ["a"], ["b"], [3]):
        book.active.append(row)
    book.active["A9"].number_format = "000"
    book.save(tmp_path / "t.xlsx")
    assert len(load_cohort(tmp_path / "t.xlsx").rows) == 3
    book.active["A9"] = 4
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="limit of 3"):
        load_cohort(tmp_path / "t.xlsx")


def test_a_cognitive_test_is_known_by_its_mark_or_else_its_name(tmp_path):
    tests = ["MMSE", "NACCMOCA", "ADAS13", "FAQ total", "Logical Memory II", "RAVLT_immediate", "TRAILB", "own"]
    others = ["age", "apoe4", "education", "vegetarian", "unique", "animals"]
    marks = {"own": {"CognitiveTest": True}, "animals": {"CognitiveTest": False}}
    rows = {"participant_id": ["a"]} | {name: [1] for name in tests + others}
    columns = load_cohort(write_cohort(tmp_path, rows, marks)).schema.columns
    assert [name for name, column in columns.items() if is_cognitive_test(name, column)] == list(map(column_key, tests))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_accents_survive_each_encoding(tmp_path, encoding):
    text = "participant_id,site\n1,Malmö\n2,Besançon – Süd\n"
    assert load(tmp_path, text, encoding).rows["site"].tolist() == ["Malmö", "Besançon – Süd"]


def test_an_old_excel_file_is_named_as_not_text(tmp_path):
    with pytest.raises(InputError, match="not a text file"):
        load(tmp_path, "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0participant_id", "latin-1")
