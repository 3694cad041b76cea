import json
import subprocess
import sys

import pytest
from cohort.importers.studies import frame, merged_visit, mri_row, touch, uds_visit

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
