"""Cache keys follow what a step depends on: no less, and no more. Changes are made to a copy of the package."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import grimp
import pytest

import neurocause
from neurocause import Predictor
from neurocause.connectivity import Pearson, Skew
from neurocause.execution.code import code_hash, dependencies
from neurocause.features import FieldTransformer, NetworkTransformer
from neurocause.models import Logistic
from neurocause.summaries import Summarizer

# The modules of what each step gives to its `Cache`. They are hashed by name, as importing them takes seconds.
STEPS = {
    "scan": ["imaging.scan_entries"],
    "network": ["features.networks", "connectivity.skew"],
    "logistic": ["evaluation.cross_validation", "evaluation.diagnostics", "models.linear"],
    "hgnn": ["evaluation.cross_validation", "evaluation.diagnostics", "models.hgnn"],
    "evaluation": ["study.evaluate"],
}
KEYS = f"""
import json
from neurocause.execution.code import code_hash

def keys():
    def step(module):
        return type("Step", (), dict(__module__="neurocause." + module))
    return {{name: code_hash(map(step, modules)) for name, modules in {STEPS}.items()}}
"""
CODE = "\nADDED = 1\n"


def run(package, script="print(json.dumps(keys()))", **variables):
    """In a new process that imports this copy."""
    environment = os.environ | {"PYTHONPATH": str(package.parent), "PYTHONDONTWRITEBYTECODE": ""} | variables
    done = subprocess.run([sys.executable, "-c", KEYS + script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def append(file, text):
    with file.open("a", encoding="utf-8") as opened:
        opened.write(text)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A copy, compiled by its first use, and its keys."""
    package = tmp_path_factory.mktemp("original") / "neurocause"
    shutil.copytree(Path(neurocause.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    keys = run(package, PYTHONHASHSEED="0")
    assert all(keys.values())
    return package, keys


@pytest.fixture
def package(original, tmp_path):
    return shutil.copytree(original[0], tmp_path / "neurocause")


@pytest.fixture
def outdated(original, package):
    return lambda: {step for step, key in run(package).items() if key != original[1][step]}


def test_dependencies_cover_the_import_graph():
    graph = grimp.build_graph("neurocause", cache_dir=None)
    for module in graph.modules:
        assert graph.find_upstream_modules(module) <= dependencies([module]), module


@pytest.mark.parametrize("seed", ["1", "2"])
def test_keys_are_equal_across_processes_folders_and_hash_seeds(original, package, seed):
    assert run(package, PYTHONHASHSEED=seed) == original[1]


def test_a_comment_anywhere_outdates_nothing(package, outdated):
    for file in [*package.rglob("*.py"), *package.rglob("*.toml")]:
        file.write_text("# A comment.\n\n" + file.read_text("utf-8") + "# Another.\n", "utf-8")
    assert outdated() == set()


@pytest.mark.parametrize(
    ("file", "text", "expected"),
    [
        ("cohort/importers/adni.py", CODE, set()),
        ("models/__init__.pyi", "from .fields import Fields as Fields\n", set()),
        ("report/templates/evaluation.html", "A typo.", {"evaluation"}),
        ("imaging/registration.py", CODE, {"scan", "evaluation"}),
        ("imaging/table.json", "{}", {"scan", "logistic", "hgnn", "evaluation"}),
        ("connectivity/significance.py", CODE, {"network", "evaluation"}),
        ("models/hgnn.py", CODE, {"hgnn"}),
        ("models/calibration.py", CODE, {"logistic", "hgnn", "evaluation"}),
        ("summaries/usual_words.txt", "added\n", {"network", "logistic", "hgnn", "evaluation"}),
        ("cohort/vocabulary.toml", "\n[added]\nword = 1\n", set(STEPS)),
    ],
)
def test_a_change_outdates_the_steps_that_depend_on_it(package, outdated, file, text, expected):
    append(package / file, text)
    assert outdated() == expected


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("def f(x): return x + 1", "def f(x): return x - 1"),
        ("def f(x): return x * 1", "def f(x): return x * 1.0"),
        ("def f(x, y=1): return x", "def f(x, y=2): return x"),
        ("def f(x): return x in {'a', 'b'}", "def f(x): return x in {'a', 'c'}"),
        ("class A:\n    x: int = 1", "class A:\n    x: float = 1"),
    ],
)
def test_the_smallest_change_of_code_counts(package, before, after):
    file, keys = package / "imaging" / "registration.py", []
    source = file.read_text("utf-8")
    for text in (before, after + "\n"):  # of another size, so that Python compiles it again
        file.write_text(source + text, "utf-8")
        keys.append(run(package)["scan"])
    assert keys[0] != keys[1]


@pytest.mark.parametrize(("library", "expected"), [("simpleitk", {"scan", "evaluation"}), ("numpy", set(STEPS))])
def test_a_librarys_version_outdates_the_steps_that_use_it(package, outdated, library, expected):
    (record := package.parent / f"{library}-999.dist-info").mkdir()
    (record / "METADATA").write_text(f"Name: {library}\nVersion: 999\n")
    assert outdated() == expected


def test_the_key_is_of_the_code_that_runs_even_from_an_outdated_pyc(package):
    """Python takes a source of the same size and date for the same source."""
    file = package / "errors.py"
    script = "import neurocause.errors as errors; print(json.dumps([errors.ADDED, keys()]))"
    append(file, CODE)
    before, stamp = run(package, script), file.stat()
    file.write_bytes(file.read_bytes().replace(b"ADDED = 1", b"ADDED = 2"))
    os.utime(file, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert run(package, script) == before

    shutil.rmtree(package / "__pycache__")
    added, keys = run(package, script)
    assert added == 2 and keys["scan"] != before[1]["scan"]


@pytest.mark.parametrize("first", ["", "keys()"])
def test_code_that_changes_under_a_running_process_is_not_cached(original, package, first):
    """A notebook may go on with the old code, or reload the new."""
    edit = f"open({str(package / 'models' / 'hgnn.py')!r}, 'a').write({CODE!r})"
    keys = run(package, f"{first}\nimport time; time.sleep(0.05)\n{edit}\nprint(json.dumps(keys()))")
    assert keys == original[1] | {"hgnn": None}


def test_code_that_is_reached_only_through_an_object_counts():
    def on(method):
        return code_hash([Predictor(Logistic(), {"timeseries": NetworkTransformer(method, 3)})])

    assert on(Pearson()) == on(Pearson(alpha=0.1)) != on(Skew())


def test_a_users_own_code_has_no_hash_however_it_is_reached():
    @dataclass(frozen=True)
    class Mine(Summarizer):
        pass

    assert code_hash([FieldTransformer(summarizer=Summarizer()), Summarizer().write])
    for step in (Mine, Mine(), Mine().write, FieldTransformer(summarizer=Mine()), lambda: None):
        assert code_hash([step]) is None
