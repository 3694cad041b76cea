import inspect
import re
import runpy
import shlex
from pathlib import Path
from unittest.mock import patch

import pytest
import typer

import neurocause
from neurocause import Settings
from neurocause.cli.main import app
from neurocause.connectivity.methods import METHODS
from neurocause.features.inputs import INPUTS
from neurocause.study.catalogue import MODELS, check_estimator_settings

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(language):
    found = (block for page in PAGES for block in re.findall(r"```(\w*)\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
    return [code for kind, code in found if kind == language]


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(blocks("python")).replace("participants=60", "participants=18"), names)
    assert names["classifier"].predict_proba(names["weights"]).shape == (18, 3)


@pytest.mark.parametrize("code", blocks("toml"))
def test_the_config_examples_are_valid(tmp_path, code):
    (tmp_path / "c.toml").write_text(code)
    settings = Settings.load(tmp_path / "c.toml")
    check_estimator_settings(settings)
    assert settings != Settings()


def commands():
    lines = [line for code in blocks("") for line in code.replace("\\\n", " ").splitlines()]
    return [
        shlex.split(line, comments=True)[1:]
        for line in lines
        if line.strip().startswith("neurocause ") and "[" not in line
    ]


def test_every_command_in_the_docs_parses():
    group = typer.main.get_command(app)
    assert len(commands()) > 20
    for name, *arguments in commands():
        group.commands[name].make_context(name, [re.sub(r"^\$\w+$", "cohort.tsv", each) for each in arguments])


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.name)
def test_an_example_runs(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with patch.dict(MODELS), patch.dict(INPUTS):  # an example may add to these
        runpy.run_path(str(script), run_name="__main__")
    assert "AUC" in capsys.readouterr().out


def test_the_api_reference_has_every_public_name_and_argument():
    text = (ROOT / "docs" / "api.md").read_text("utf-8")
    for name in neurocause.__all__:
        public = getattr(neurocause, name)
        line = next(line for line in text.splitlines() if line.startswith(f"| `{name}"))
        assert all(
            argument in line
            for argument in (inspect.signature(public).parameters if inspect.isfunction(public) else [])
        )


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text("utf-8"))]
    for page, link in links:
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), (page, link)
        titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles], (
            page,
            link,
        )


def test_every_method_model_and_setting_is_documented():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    names = {*METHODS, *MODELS, *Settings.model_fields} - {"estimators", "columns", "preprocessing"}
    assert not [name for name in names if f"`{name}`" not in text]


def test_the_files_that_the_architecture_names_exist():
    names = re.findall(r"`([\w/]+(?:\.py|/))`", (ROOT / "docs" / "architecture.md").read_text("utf-8"))
    assert len(names) > 15
    assert not [name for name in names if not (any((ROOT / "src").rglob(name)) or (ROOT / name).exists())]
