import pytest
from cohort.importers.studies import Imported, dataset

from neurocause import InputError, load_cohort

ONCE = {f"sub-{n}/anat/sub-{n}_T1w.nii": "" for n in (1, 2)}
TWICE = {f"sub-{n}/ses-{s}/anat/sub-{n}_ses-{s}_T1w.nii": "" for n, s in ["1a", "1b", "2a"]}


def bids(tmp_path, files, **options):
    return Imported("bids", dataset(tmp_path / "in", files), tmp_path / "out", **options)


def dated(participant, session, time):
    return {f"sub-{participant}/ses-{session}/sub-{participant}_ses-{session}_scans.tsv": f"filename,acq_time\n{time}"}


def test_phenotype_tables_come_with_their_descriptions_and_clashing_names_get_the_tables(tmp_path):
    files = {
        "participants.tsv": "participant_id,age,sex\nsub-1,70,F\nsub-2,80,M\n",
        "phenotype/moca.tsv": "participant_id,total,age,sex,delay\nsub-2,19,81,M,99\n1,28,71,F,5\nsub-3,1,1,F,1\n",
        "phenotype/moca.json": {"MeasurementToolMetadata": {"Description": "MoCA"}, "delay": {"Missing": [99]}},
        "phenotype/cdr.tsv": "participant_id,total,orient,group\nsub-1,0,0,CN\nsub-2,1,2,AD\n",
        "phenotype/broken.tsv": "subject,score\n1,2\n",
    }
    done = bids(tmp_path, ONCE | files, diagnosis="group")
    assert done.cells("diagnosis", "age", "moca_age", "moca_total", "cdr_total", "delay") == [
        "CN,70,71,28,0,5",
        "AD,80,81,19,1,",
    ]
    schema = load_cohort(done.table, scans=[]).schema
    assert not {"orient", "cdr_total", "moca_sex"} & set(schema.features) and "moca_total" in schema.features
    assert schema.columns["delay"].described.cognitivetest
    assert "phenotype/broken.tsv is not used" in done.remarks and "1 of the 3 rows of phenotype/moca" in done.remarks


def test_two_columns_for_the_label_are_not_chosen_between(tmp_path):
    files = {"participants.tsv": "participant_id,diagnosis\n1,CN\n", "phenotype/a.tsv": "participant_id,dx\n1,AD\n"}
    with pytest.raises(InputError, match="its dx and another column both give the diagnosis"):
        bids(tmp_path, ONCE | files, diagnosis="dx")


@pytest.mark.parametrize("column", ["session_id", "Session"])
def test_a_row_goes_to_its_own_session_only(tmp_path, column):
    rows = f"participant_id,{column},mmse\nsub-1,ses-b,20\nsub-2,a,29\nsub-2,ses-b,25\n"
    assert bids(tmp_path, TWICE | {"phenotype/t.tsv": rows}, visits="all").cells("mmse") == ["", "20", "29"]


def test_a_scan_without_a_session_takes_only_a_first_sessions_row(tmp_path):
    rows = "participant_id,session_id,mmse\nsub-1,followup,20\nsub-1,baseline,28\nsub-2,followup,25\n"
    assert bids(tmp_path, ONCE | {"phenotype/t.tsv": rows}).cells("mmse") == ["28", ""]


def test_rows_that_cannot_be_told_apart_are_not_chosen_between(tmp_path):
    done = bids(tmp_path, ONCE | {"phenotype/t.tsv": "participant_id,mmse\nsub-1,20\nsub-1,28\nsub-2,25\n"})
    assert done.cells("mmse") == ["", "25"] and "several rows" in done.remarks


def test_with_several_sessions_an_undated_score_is_left_out_and_a_dated_one_finds_its_scan(tmp_path):
    files = {
        "phenotype/undated.tsv": "participant_id,apoe4,mmse\nsub-1,1,20\nsub-2,0,29\n",
        "phenotype/dated.tsv": "participant_id,acq_time,moca\nsub-1,2003-04-01,18\nsub-2,2002-03-01,22\n",
    }
    files |= dated(1, "a", "x,2001-03-01") | dated(1, "b", "x,2003-03-01T09:00:00") | dated(2, "a", "x,2001-03-01")
    done = bids(tmp_path, TWICE | files, visits="all")
    assert done.cells("apoe4", "moca") == ["1,", "1,18", "0,"]
    assert "mmse" not in done.rows and "left out: mmse" in done.remarks


@pytest.mark.parametrize(
    ("first", "second", "kept"),
    [
        ("x,2003-03-01T09:00:00\ny,n/a", "x,n/a\ny,2001-03-01T09:00:00.5Z", "ses-b"),
        ("x,1901-03-01T09:00:00", "x,1903-03-01T09:00:00", "ses-a"),
    ],
)
def test_sessions_are_ordered_by_the_times_of_their_scans(tmp_path, first, second, kept):
    done = bids(tmp_path, TWICE | dated(1, "a", first) | dated(1, "b", second))
    assert done.cells("session_id") == [kept, "ses-a"] and "without an acq_time" not in done.remarks


def test_times_that_a_spreadsheet_has_rewritten_are_read_but_never_guessed(tmp_path):
    files = TWICE | dated(1, "a", "x,01/03/2003 10:00") | dated(1, "b", "x,02/01/2003 10:00")
    with pytest.raises(InputError, match=r"ambiguous, as in row 2 of sub-1_ses-a_scans.tsv.*--dates"):
        bids(tmp_path, files)
    assert bids(tmp_path, files, dates="month-first").cells("session_id")[0] == "ses-a"
    assert bids(tmp_path, files | dated(2, "a", "x,25/03/2001")).cells("session_id")[0] == "ses-b"


def test_the_import_keeps_the_decimal_commas_that_put_a_point_in_doubt(tmp_path):
    (folder := tmp_path / "in" / "phenotype").mkdir(parents=True)
    (folder / "csf.csv").write_text("participant_id;tau;ptau\nsub-1;1.200;22,5\nsub-2;1.100;30,5\n")
    with pytest.raises(InputError, match=r"column tau: the point .* decimals or thousands"):
        load_cohort(bids(tmp_path, ONCE).table, scans=[])
