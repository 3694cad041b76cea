import json
import subprocess
import sys

import pytest
from cohort.importers.studies import frame, merged_visit, mri_row, table, touch, uds_visit

from neurocause import InputError
from neurocause.study.importing import import_cohort

RUN = """
import sys, typer
from neurocause.cli.importing import import_command
assert "pandas" not in sys.modules
app = typer.Typer()
app.command()(import_command)
app(standalone_mode=False)
assert "torch" not in sys.modules
"""


def test_the_command_counts_who_is_left_out_and_needs_no_torch(tmp_path):
    frame(tmp_path / "in" / "a.csv", [uds_visit(1, status=3), uds_visit(1, 2, "2016-03-15", 4), uds_visit(2, status=3)])
    arguments = ["nacc", "in", "--out", "out", "--outcome", "progression", "--horizon", "12"]
    done = subprocess.run([sys.executable, "-c", RUN, *arguments], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "progressive: 1" in done.stdout and "1  followed for less than 12 months" in done.stdout
    run = json.loads((tmp_path / "out" / "run.json").read_text())
    assert run["options"]["horizon"] == 12 and len(run["inputs"]) == 1


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("aibl", {}, "Choose from: adni"),
        ("nacc", {"labels": "NC,eMCI,LMCI"}, "--labels is not for nacc, only for adni"),
        ("adni", {"download": True}, "only for oasis, abide"),
        ("adni", {"visits": "last"}, "first or all"),
        ("adni", {"outcome": "progression"}, "needs --horizon"),
        ("adni", {"horizon": 12}, "only with --outcome"),
        ("adni", {"outcome": "progression", "horizon": 12, "visits": "all"}, "Leave out --visits"),
        ("adni", {"require": "bold"}, r"no one is left to import. Left out: 1 \(no bold"),
        ("nacc", {}, "no table of UDS visits .*NACCUDSD"),
    ],
)
def test_options_that_cannot_work_are_refused(tmp_path, kind, options, message):
    frame(tmp_path / "in" / "a.csv", [merged_visit(1)])
    with pytest.raises(InputError, match=message):
        import_cohort(kind, tmp_path / "in", tmp_path / "out", **options)


@pytest.mark.parametrize(
    ("kind", "name", "text", "study"),
    [
        ("oasis", "cdr.csv", "OASISID,days_to_visit,CDRTOT\nOAS30001,0,0", "OASIS-3"),
        ("oasis", "a.csv", "ID,M/F,Age,CDR\nOAS42001,F,70,0", "OASIS-4"),
        ("oasis", "OAS30001_MR_d0129/anat1/scan.nii.gz", "-", "OASIS-3"),
        ("abide", "a.csv", "SITE_ID,SUB_ID,DX_GROUP\nABIDEII-BNI_1,29006,1", "ABIDE II"),
        ("adni", "aibl_pdxconv_01-Jun-2018.csv", "RID,SITEID,VISCODE,DXCURREN\n2,1,bl,1", "AIBL"),
        ("OASIS3", "a.csv", "-", "OASIS-3"),
        ("abide-ii", "a.csv", "-", "ABIDE II"),
        ("aibl", "a.csv", "-", "AIBL"),
    ],
)
def test_a_study_that_is_not_supported_is_named_with_what_to_do(tmp_path, kind, name, text, study):
    table(tmp_path / "in" / name, text)
    with pytest.raises(InputError, match=f"{study} is not supported.*import bids"):
        import_cohort(kind, tmp_path / "in", tmp_path / "out")


def test_a_table_is_not_refused_for_its_name_alone(tmp_path):
    source = table(tmp_path / "oasis_3_classes.csv", "ID,M/F,Age,CDR\nOAS1_0001_MR1,F,70,0")
    assert len(import_cohort("oasis", source, tmp_path / "out").rows) == 1


def test_aibls_scores_are_not_given_to_adnis_people_of_the_same_number(tmp_path):
    table(tmp_path / "in" / "a.csv", "RID,VISCODE,EXAMDATE,DIAGNOSIS\n2,bl,2011-03-15,1")
    table(tmp_path / "in" / "b.csv", "RID,PTGENDER,PTDOBYY\n2,1,1940")
    table(tmp_path / "in" / "aibl_mmse_01-Jun-2018.csv", "RID,VISCODE,MMSCORE\n2,bl,11")
    with pytest.raises(InputError, match=r"aibl_mmse.*from AIBL"):
        import_cohort("adni", tmp_path / "in", tmp_path / "out")


@pytest.mark.parametrize(
    ("kind", "row"),
    [
        ("adni", {"RID": 1, "VISCODE": "bl", "EXAMDATE": "2011-03-15", "DIAGNOSIS": 1, "DXDDUE": ""}),
        ("adni", {"RID": 1, "VISCODE": "bl", "EXAMDATE": 1, "DX": 1, "AGE": 1, "Years_bl": 0, "DX_bl": "CN"}),
        ("nacc", {"NACCID": 1, "NACCVNUM": 1, "VISITDATE": 1, "NACCUDSD": 1, "NACCALZD": 8, "NACCADC": 1}),
        ("oasis", {"ID": 1, "M/F": "F", "Age": 70, "CDR": 0, "nWBV": 0.7}),
        ("abide", {"SUB_ID": 1, "SITE_ID": "A", "DX_GROUP": 1, "AGE_AT_SCAN": 9}),
    ],
)
def test_a_table_that_lacks_a_column_is_named_with_that_column(tmp_path, kind, row):
    *needed, _ = row
    for absent in needed:
        frame(tmp_path / absent / "export.csv", [{name: cell for name, cell in row.items() if name != absent}])
        with pytest.raises(InputError, match=rf"export\.csv: .* without the column {absent.upper()}\b") as raised:
            import_cohort(kind, tmp_path / absent, tmp_path / "out")
        assert not [name for name in needed if name != absent and f" {name.upper()}," in str(raised.value)]


def test_what_an_import_passed_over_is_said(tmp_path):
    frame(tmp_path / "in" / "a.csv", [uds_visit(1)])
    table(tmp_path / "in" / "scans.csv", "NACCID,MRIYR,MRIMO,NACCMRFI\nNACC000001,2015,3,a.zip")
    table(tmp_path / "in" / "csf.csv", "NACCID,CSFABETA\nNACC000001,500")
    touch(tmp_path / "in" / "old.xls"), touch(tmp_path / "in" / "README.txt", b"Notes")
    remarks = "\n".join(import_cohort("nacc", tmp_path / "in", tmp_path / "out").remarks)
    assert "scans.csv: this looks like the MRI table" in remarks and "the column MRIDY." in remarks
    assert "Passed over, tables: csf.csv, scans.csv." in remarks and "old.xls" in remarks


def test_two_exports_of_one_table_are_not_chosen_between(tmp_path):
    for name in ("old.csv", "new.csv"):
        frame(tmp_path / "in" / name, [merged_visit(1)])
    with pytest.raises(InputError, match=r"new\.csv.*old\.csv"):
        import_cohort("adni", tmp_path / "in", tmp_path / "out")


def test_nothing_is_overwritten(tmp_path):
    source = frame(tmp_path / "a.csv", [merged_visit(1), merged_visit(1, "m12", "2012-03-15")])
    first = import_cohort("adni", source, tmp_path / "out").table.read_text()
    import_cohort("adni", source, tmp_path / "out", visits="all")
    assert (tmp_path / "out" / "earlier" / "1" / "participants.tsv").read_text() == first
    with pytest.raises(InputError, match="did not write"):
        import_cohort("adni", source, touch(tmp_path / "mine" / "participants.tsv").parent)


@pytest.mark.parametrize(
    ("cells", "date", "reason"),
    [({"NACCUDSD": -4}, "2015-03-15", "no diagnosis"), ({}, "2019-03-15", "within 183"), ({}, "8888-88-88", "no date")],
)
@pytest.mark.parametrize("options", [{}, {"outcome": "progression", "horizon": 12}])
def test_when_no_one_is_left_the_reasons_are_given(tmp_path, cells, date, reason, options):
    frame(tmp_path / "in" / "a.csv", [uds_visit(1, **cells)])
    frame(tmp_path / "in" / "b.csv", [mri_row(1, date, "x.zip")])
    with pytest.raises(InputError, match=f"no one is left.*{reason}"):
        import_cohort("nacc", tmp_path / "in", tmp_path / "out", **options)
