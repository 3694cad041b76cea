import json
import subprocess
import sys

import pytest
import typer
from making import chain, linear_series, read, records, series_cohort, write_cohort

from neurocause.cli.main import app, main


@pytest.fixture
def run(monkeypatch, capsys):
    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["neurocause", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    return command


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "neurocause.cli.main", "evaluate", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--external" in done.stdout and "typer" in done.stderr
    assert not any(name in done.stderr for name in ("torch", "pandas", "numpy"))


def test_check_shows_classes_sites_roles_gaps_and_exclusions(run, tmp_path):
    rows = records().assign(site="[bold]Lund", cdr=0.5)
    rows.loc[0, "diagnosis"], rows.loc[1:7, "score"] = None, None
    status, out, _ = run("check", write_cohort(tmp_path, rows))
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert status == 0 and "[bold]Lund 59 29 30" in lines and "2 p000 no diagnosis" in lines
    assert any(line.startswith("cdr label_source") for line in lines)
    assert any(line.startswith("score feature") and line.endswith(" 7") for line in lines)


def test_options_win_over_the_config_file(run, tmp_path):
    table = write_cohort(tmp_path, records().rename(columns={"diagnosis": "DX"}))
    (tmp_path / "c.toml").write_text('folds = 4\nseed = 5\n[columns]\ndiagnosis = "DX"\n[clinical]\ninner_folds = 3\n')
    options = ["--config", tmp_path / "c.toml", "--jobs", 1]
    assert run("evaluate", table, "--out", tmp_path / "out", "--folds", 2, *options)[0] == 0
    record = json.loads((tmp_path / "out" / "run.json").read_text())
    assert (record["settings"]["folds"], record["seed"], record["pipelines"]["clinical"]["model"]["inner_folds"]) == (
        2,
        5,
        3,
    )
    assert run("train", table, "--out", tmp_path / "model", *options)[0] == 0
    assert run("predict", tmp_path / "model", table, "--out", tmp_path / "new")[0] == 0
    assert len(read(tmp_path / "new" / "predictions.tsv")) == 60


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["check", "absent.tsv"], "no such file"),
        (["evaluate", "participants.tsv", "--out", "o", "--folds", "1"], "folds is 1"),
        (["evaluate", "participants.tsv", "--out", "o", "--preset", "big"], "'paper'"),
        (["evaluate", "participants.tsv", "--out", "o", "--device", "cuda:77"], "no such GPU"),
        (["evaluate", "participants.tsv", "--out", "o", "--config", "participants.tsv"], "TOML"),
        (["evaluate", "participants.tsv", "--out", "."], "did not write"),
        (["connectivity", "participants.tsv", "--out", "o"], "no row has a usable series"),
        (["predict", ".", "participants.tsv", "--out", "o"], "not a model folder"),
        (["simulate", "--out", "o", "--participants", "0"], "from 1 to"),
    ],
)
def test_a_mistake_ends_with_status_two_and_a_message(run, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(write_cohort(tmp_path, records()).parent)
    status, _, error = run(*arguments)
    assert status == 2 and message in error


def test_the_demo_runs_both_methods_and_says_that_it_is_simulated(run, tmp_path, monkeypatch):
    monkeypatch.setattr("neurocause.study.simulation.PARTICIPANTS", 18)
    brief = "".join(f"[{model}]\nepochs = 1\ninner_folds = 2\n" for model in ("hgnn", "mediad"))
    (tmp_path / "c.toml").write_text("folds = 2\n" + brief)
    status, out, _ = run("demo", "--out", tmp_path / "demo", "--config", tmp_path / "c.toml", "--jobs", 1)
    assert status == 0 and all(word in out for word in ("simulated", "mediad", "tangent+hgnn"))
    for report in ("report.html", "connectivity/report.html"):
        assert "Simulated data." in (tmp_path / "demo" / report).read_text()


def test_every_command_takes_the_common_options_and_those_on_series_an_atlas():
    commands = typer.main.get_command(app).commands
    options = {name: {flag for each in command.params for flag in each.opts} for name, command in commands.items()}
    common = {"--seed", "--jobs", "--scheduler", "--device", "--cache", "--config"}
    assert len(options) == 12 and not [name for name in options if not common <= options[name]]
    on_series = ("check", "connectivity", "compare", "evaluate", "train", "predict", "preprocess")
    assert all("--atlas" in options[name] for name in on_series)


def test_the_common_options_and_the_atlas_reach_the_workflow(run, tmp_path):
    table = series_cohort(tmp_path, [linear_series(chain(3), seed=seed) for seed in range(2)])
    (tmp_path / "names.txt").write_text("front\nmiddle\nback\n")
    options = ["--atlas", tmp_path / "names.txt", "--cache", tmp_path / "kept", "--seed", 7, "--jobs", 1]
    assert run("check", table, *options, "--device", "cpu")[0] == 0
    assert run("connectivity", table, "--out", tmp_path / "out", "--method", "pearson", *options)[0] == 0
    assert read(tmp_path / "out" / "networks" / "s0_weights.tsv")["source"].tolist() == ["front", "middle", "back"]
    assert json.loads((tmp_path / "out" / "run.json").read_text())["seed"] == 7 and (tmp_path / "kept").is_dir()
