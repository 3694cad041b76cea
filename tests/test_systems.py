"""What Windows does differently, imitated here; and the bounds in pyproject.toml."""

import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import psutil
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from neurocause.execution.cache import read_entry, write_entry
from neurocause.execution.cluster import _marker
from neurocause.execution.outputs import OutputFolder

ROOT = Path(__file__).resolve().parents[1]


def open_under(folder):
    return [file.path for file in psutil.Process().open_files() if Path(file.path).is_relative_to(folder.resolve())]


def test_the_marker_for_a_clusters_workers_is_not_held_open(tmp_path):
    with _marker(tmp_path) as marker:
        assert marker.is_file() and not open_under(tmp_path)
    assert not marker.exists()


def test_a_killed_runs_draft_is_deleted_with_no_file_open(tmp_path, quick, monkeypatch):
    (dead := tmp_path / ".draft-dead").mkdir()
    (dead / "lock").touch()
    rmtree = shutil.rmtree

    def as_on_windows(folder, **options):
        if open_under(Path(folder)):
            raise PermissionError
        rmtree(folder, **options)

    monkeypatch.setattr(shutil, "rmtree", as_on_windows)
    with OutputFolder(tmp_path, "evaluate", quick).writing(None):
        assert not dead.exists()


def test_an_entry_that_another_process_is_reading_need_not_be_replaced(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    write_entry(tmp_path / "there.npz", entry := {"x": np.ones(1)})
    monkeypatch.setattr(Path, "replace", refuse)
    write_entry(tmp_path / "there.npz", entry)
    assert read_entry(tmp_path / "there.npz") == entry
    with pytest.raises(PermissionError):
        write_entry(tmp_path / "new.npz", entry)
    assert [path.name for path in tmp_path.iterdir()] == ["there.npz"]


def test_a_worker_leaves_with_the_command_though_that_is_not_its_parent_process():
    """As under Windows' launcher for virtual environments."""
    code = "from neurocause.execution.parallel import _start_worker as s; s({}); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        subprocess.Popen([sys.executable, "-c", "input()"], **pipes) as command,
        subprocess.Popen([sys.executable, "-c", code.format(command.pid)], **pipes) as worker,
    ):
        assert worker.stdout.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            worker.wait(0.6)
        command.kill()
        assert worker.wait(10) == 1


def test_every_dependency_has_a_lower_bound_and_a_pin_within_its_bounds():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    lines = [line.split("==") for line in (ROOT / "constraints.txt").read_text("utf-8").splitlines()[1:]]
    pins, extras = {canonicalize_name(name): version for name, version in lines}, project["optional-dependencies"]
    for needed in map(Requirement, [*project["dependencies"], *extras["llm"], *extras["cluster"]]):
        assert ">=" in str(needed.specifier) and pins[canonicalize_name(needed.name)] in needed.specifier, needed
