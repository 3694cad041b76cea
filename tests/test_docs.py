import re
from pathlib import Path

import pytest

from neurocause import Settings
from neurocause.connectivity.methods import METHODS
from neurocause.study.catalogue import MODELS, check_estimator_settings

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    return [
        code for page in PAGES for code in re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    ]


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


def test_every_method_model_and_setting_is_documented():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    names = {*METHODS, *MODELS, *Settings.model_fields} - {"estimators", "columns"}
    assert not [name for name in names if f"`{name}`" not in text]
