"""The manual's commands are run, but for those that need restricted data, a download or a server.

`preprocess` would take minutes for a cohort, so its result is supplied. study/test_from_bids.py runs it for real.
"""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from making import edited, read, records, write_cohort
from typer.testing import CliRunner

from neurocause.cli.main import app

ROOT = Path(__file__).resolve().parents[1]
OUT_OF_REACH = re.compile(r"--download|--llm|--scheduler|--clear|^neurocause preprocess")
ON_SIMULATED = [
    "../README",
    "anatomy",
    "compare",
    "large-studies",
    "matrices",
    "networks",
    "preprocessing",
    "summaries",
]
OTHERS = {"tour", "blocks", "series", "commands", "experiments"}  # the last two have templates, and need ADNI
QUICK = """folds = 2\njobs = 1\nexplain = false\ncognitive_tests = "use"
[hgnn]\nepochs = 1\ninner_folds = 2\n[mediad]\nepochs = 1\ninner_folds = 2\n[braingan]\nepochs = 9"""


def fenced(page, language):
    text = (ROOT / "docs" / f"{page}.md").read_text("utf-8")
    return [code for kind, code in re.findall(r"```(\w*)\n(.*?)```", text, re.DOTALL) if kind == language]


def commands(page):
    lines = [line for code in fenced(page, "") for line in code.splitlines() if line.startswith("neurocause ")]
    return [shlex.split(line, comments=True)[1:] for line in lines if not OUT_OF_REACH.search(line)]


def run(page, *options):
    """The page's commands must succeed, and print all that it quotes."""
    printed = ""
    for arguments in commands(page):
        result = CliRunner().invoke(app, [*arguments, *options])
        assert result.exit_code == 0, (arguments, result.exception)
        printed += result.output
    assert printed
    for line in (line for code in fenced(page, "text") for line in code.splitlines()):
        assert " ".join(line.split()) in " ".join(printed.split())


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("quick.toml").write_text(QUICK)


def test_no_page_with_commands_is_forgotten():
    assert {page.stem for page in (ROOT / "docs").glob("*.md") if commands(page.stem)} <= {*ON_SIMULATED, *OTHERS}
    assert len(list((ROOT / "docs" / "questions").iterdir())) == 5


def test_diagnosis_and_a_new_person(shared):
    shutil.copy(shared / "oasis1" / "oasis_cross-sectional.csv", ".")
    run("questions/diagnosis")
    Path("new.csv").write_text(*fenced("questions/new-person", "csv"))
    run("questions/new-person")
    assert [read(f"{name}/predictions.tsv")["predicted"].item() for name in ("new", "screening")] == ["MCI", "CN"]


def test_prognosis(shared):
    pd.read_csv(shared / "paquid" / "visits.tsv", sep="\t").to_csv("paquid.csv", index=False, na_rep="NA")
    run("questions/prognosis")


def test_added_value(shared):
    columns = ["participant_id", "diagnosis", "age", "male", "Genotype", "tau", "p_tau", "Ab_42"]
    pd.read_csv(shared / "measures" / "csf_panel.csv")[columns].to_csv("csf.csv", index=False)
    Path("csf.toml").write_text(*fenced("questions/added-value", "toml"))
    run("questions/added-value")


def test_differences(shared):
    """A few people of one site stand in for the download."""
    edited(shared / "abide" / "participants.tsv", Path("abide"), lambda rows: rows[rows["site"] == "NYU"][::7])
    run("questions/differences", "--permutations", "99")


def test_series(shared, monkeypatch):
    monkeypatch.setenv("NILEARN_DATA", str(shared / "nilearn_data"))
    edited(shared / "eyes" / "participants.tsv", Path(), lambda rows: rows[:4]).rename("cohort.tsv")
    run("series")


def test_the_tour():
    run("tour")
    assert len(list(Path("predictions/explanations").iterdir())) == 3


@pytest.mark.parametrize("page", ON_SIMULATED)
def test_a_page_on_a_simulated_cohort(page, simulated):
    table = edited(simulated, Path(), lambda rows: rows)
    for folder in ("cohort", "prepared"):
        edited(simulated, Path(folder), lambda rows: rows)
    rows = read(table)
    for number, path in enumerate(rows.pop("timeseries")):
        np.save(f"{number}.npy", pd.read_csv(path, sep="\t").corr())
    rows["connectivity"] = [f"{number}.npy" for number in rows.index]
    for name, own in {"cohort.tsv": rows, "new_people.tsv": read(table)[:1]}.items():
        write_cohort(Path(), own, name=name)
        shutil.copy("participants.json", Path(name).with_suffix(".json"))
    run(page, "--config", "quick.toml")


def test_blocks():
    def measures(name, people, seed):
        values = np.random.default_rng(seed).normal(10, 1, (len(people), 2)).round(2)
        table = people[["participant_id"]].join(pd.DataFrame(values).add_prefix(f"measure{seed}_"))
        table.to_csv(name, sep="," if name.endswith("csv") else "\t", index=False)

    ours, new, other = records(40), records(1, 1, prefix="new"), records(20, 2, prefix="other")
    for name, people in {"participants.tsv": ours, "new.tsv": new, "other.tsv": other}.items():
        write_cohort(Path(), people, name=name)
    for name, seed in {"aseg.tsv": 0, "lh.tsv": 1}.items():
        measures(name, ours, seed), measures(f"new_{name}", new, seed)
    measures("panel.csv", ours, 2), measures("other.csv", other, 2)
    run("blocks", "--config", "quick.toml")
