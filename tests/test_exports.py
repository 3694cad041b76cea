"""The public names: lazy, typed and documented. And the imports behind them."""

import ast
import graphlib
import inspect
import os
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import grimp
import pytest

import neurocause

SOURCE = Path(neurocause.__file__).parent
PACKAGES = ["neurocause", *sorted(f"neurocause.{stub.parent.name}" for stub in SOURCE.glob("*/__init__.pyi"))]
EXPORTS = [(package, name) for package in PACKAGES for name in import_module(package).__all__]


def test_every_package_of_the_library_exports_names():
    packages = {f"neurocause.{file.parent.name}" for file in SOURCE.glob("*/__init__.py")}
    assert packages - set(PACKAGES) == {"neurocause.cli", "neurocause.study"}


@pytest.mark.parametrize("package", PACKAGES)
def test_every_export_is_listed_and_hides_no_submodule(package):
    module = import_module(package)
    submodules = {path.stem for path in Path(module.__file__).parent.iterdir()}
    assert module.__all__ and dir(module) == module.__all__
    assert not submodules & set(module.__all__)
    assert not [name for name in module.__all__ if inspect.ismodule(getattr(module, name))]


@pytest.mark.parametrize(
    ("package", "home", "name"),
    [
        ("connectivity", "braingan.estimator", "BrainGAN"),
        ("connectivity", "skew", "Skew"),
        ("models", "hgnn", "HGNN"),
        ("models", "linear", "SVM"),
    ],
)
def test_the_released_paths_are_the_real_homes(package, home, name):
    assert getattr(import_module(f"neurocause.{package}"), name).__module__ == f"neurocause.{package}.{home}"


def test_importing_the_packages_loads_nothing_heavy():
    script = f"import sys, {', '.join(PACKAGES)}; dir(neurocause); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "pandas", "pydantic", "sklearn", "torch"} & set(loaded)
    assert {name for name in loaded if name.startswith("neurocause")} == set(PACKAGES)


def test_type_checkers_see_every_export():
    """In a stub, only `import name as name` is passed on."""
    for stub in SOURCE.rglob("__init__.pyi"):
        aliases = [node for node in ast.walk(ast.parse(stub.read_text("utf-8"))) if isinstance(node, ast.alias)]
        assert [alias.asname for alias in aliases] == [alias.name for alias in aliases]


def lazy_names_in(source):
    """The names that some source takes from a package, where they are neither a submodule nor its version."""
    tree, taken, packages = ast.parse(source), [], {}
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, "the cache's keys do not follow relative imports"
            for alias in node.names:
                taken.append((node.module, alias.name))
                packages[alias.asname or alias.name] = f"{node.module}.{alias.name}"
        elif isinstance(node, ast.Import):
            packages |= {alias.asname or alias.name: alias.name for alias in node.names}
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            first, dot, rest = ast.unparse(node.value).partition(".")
            taken.append((packages.get(first, first) + dot + rest, node.attr))
    return [name for package, name in taken if (package, name) in EXPORTS]


def test_the_source_imports_each_name_from_the_module_that_defines_it():
    """A lazy name would hide its code from the cache's keys. The command line is no cached step."""
    assert lazy_names_in("from neurocause.models import HGNN, hgnn") == ["HGNN"]
    assert lazy_names_in("import neurocause as nc; nc.train, nc.__version__") == ["train"]
    assert lazy_names_in("from neurocause import models; models.SVM") == ["SVM"]
    files = [file for file in SOURCE.rglob("*.py") if file.parent.name != "cli"]
    assert not {str(file): names for file in files if (names := lazy_names_in(file.read_text("utf-8")))}


def test_no_modules_import_one_another_in_a_circle():
    graph = grimp.build_graph("neurocause", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "neurocause.errors" in imports["neurocause.files"]
    graphlib.TopologicalSorter(imports).prepare()  # its CycleError lists a circle


def unnamed_parameters(public):
    """A parameter is named in backticks, or at the start of a line as in numpydoc."""
    text = inspect.getdoc(public) or ""
    if inspect.isclass(public):
        text = vars(public).get("__doc__") or ""
        if text.startswith(f"{public.__name__}("):  # what dataclasses and named tuples write for themselves
            text = ""
    if not text:
        return ["a docstring"]
    named = set(re.findall(r"`\**(\w+)", text))
    for line in text.splitlines():
        if listed := re.match(r"\s*([\w*]+(?:, [\w*]+)*)(?: :|  |$)", line):
            named.update(re.findall(r"\w+", listed[1]))
    return [name for name in inspect.signature(public).parameters if name not in {"self", *named}]


def with_methods(public):
    """And a class's public methods, apart from those that it inherits from other libraries."""
    yield public
    for base in public.__mro__ if inspect.isclass(public) else []:
        for name, member in vars(base).items():
            is_public = name == "__call__" or not name.startswith("_")
            is_ours = str(getattr(member, "__module__", "")).startswith("neurocause")
            if is_public and is_ours and inspect.isroutine(method := getattr(public, name)):
                yield method


def test_a_parameter_that_is_only_a_word_of_the_prose_is_not_documented():
    def example(rows, seed, low, high, weights):
        """Some rows, by a `seed`.

        low, high : float
        """

    assert unnamed_parameters(example) == ["rows", "weights"]


def documented_cases():
    for package, name in EXPORTS:
        if callable(getattr(import_module(package), name)):
            yield package, name


@pytest.mark.parametrize(("package", "name"), list(documented_cases()))
def test_an_export_documents_its_parameters(package, name):
    callables = with_methods(getattr(import_module(package), name))
    assert not {each.__qualname__: lacking for each in callables if (lacking := unnamed_parameters(each))}


def test_a_table_needs_no_torch_and_no_workers(tmp_path):
    script = """
import sys, numpy, pandas, psutil, neurocause as nc
rows = pandas.DataFrame({"diagnosis": ["CN", "AD"] * 20, "mmse": 20 + numpy.arange(40) % 7})
settings = nc.Settings(folds=2)
nc.check(rows), nc.evaluate(rows, settings=settings), nc.train(rows, "model"), nc.predict("model", rows, "out")
print(len(psutil.Process().children()), *sys.modules)
"""
    environment = {name: value for name, value in os.environ.items() if name != "LOKY_MAX_CPU_COUNT"}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=tmp_path, env=environment)
    children, *loaded = done.stdout.split()
    assert children == "0" and not {"torch", "matplotlib", "nilearn", "openpyxl"} & set(loaded)
