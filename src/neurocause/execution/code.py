"""A hash of the code that a step runs, so that a cache entry lasts exactly as long as that code does.

It covers the step's modules, all that they import, the data files beside them and the libraries that they use.
Comments and layout are not in compiled code, so they change nothing.
"""

import functools
import hashlib
import inspect
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from types import CodeType

_PACKAGE = "neurocause"
_ROOT = Path(__file__).parents[1]
# Nearly every step uses these, if only through another library.
_NUMERICAL = ("numpy", "scipy", "pandas", "scikit-learn", "nibabel")
# The others that decide a result, by the name under which they are imported.
_LIBRARIES = {
    **{name: name for name in ("torch", "nilearn", "deepbet", "dcm2niix", "transformers", "matplotlib", "jinja2")},
    "SimpleITK": "simpleitk",
}


def code_hash(steps: Iterable[object]) -> str | None:
    """Of functions, classes or their instances. None if one is not neurocause's: what it runs cannot be known."""
    modules = {(step if inspect.isroutine(step) or inspect.isclass(step) else type(step)).__module__ for step in steps}
    if not all(map(_source, modules)):
        return None
    return _hash_of(frozenset(modules))


def package_hash() -> str:
    """Of all of neurocause."""
    files = (path.relative_to(_ROOT.parent).with_suffix("") for path in _ROOT.rglob("*.py"))
    return _hash_of(frozenset(".".join(file.parts).removesuffix(".__init__") for file in files))


def dependencies(modules: Iterable[str]) -> set[str]:
    """These modules of neurocause, and all that they import from it at any time."""
    found, waiting = set(), list(modules)
    while waiting:
        if (module := waiting.pop()) not in found:
            found.add(module)
            waiting += _imports(module)
    return found


@functools.cache
def _hash_of(modules: frozenset[str]) -> str:
    digest, needed = hashlib.sha256(), sorted(dependencies(modules))
    for module in needed:
        digest.update(f"{module} {_own_hash(module)}".encode())
    for folder in sorted({source.parent for module in needed if (source := _source(module))}):
        for file in _data_files(folder):
            digest.update(file.read_bytes())
    imported = {name.partition(".")[0] for module in needed for name in _names(module)}
    for library in [*_NUMERICAL, *(_LIBRARIES[name] for name in sorted(imported & set(_LIBRARIES)))]:
        digest.update(f"{library} {_version(library)}".encode())
    return digest.hexdigest()


@functools.cache
def _source(module: str) -> Path | None:
    package, *parts = module.split(".")
    if package != _PACKAGE or not all(map(str.isidentifier, parts)):
        return None
    path = _ROOT.joinpath(*parts)
    return next(filter(Path.is_file, [path / "__init__.py", path.with_name(f"{path.name}.py")]), None)


@functools.cache
def _compiled(module: str) -> list[CodeType]:
    """The module's code, and that of everything defined in it."""
    code = SourceFileLoader(module, str(_source(module))).get_code(module)
    assert code is not None
    return list(_with_nested(code))


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)


def _names(module: str) -> set[str]:
    return {name for code in _compiled(module) for name in code.co_names}


@functools.cache
def _imports(module: str) -> list[str]:
    """`from package import name` leaves both among the names, so any name of a module in that package counts."""
    names = _names(module)
    named = [name for name in names if _source(name)]
    packages = [name for name in named if str(_source(name)).endswith("__init__.py")]
    return named + [f"{package}.{name}" for package in packages for name in names if _source(f"{package}.{name}")]


@functools.cache
def _own_hash(module: str) -> str:
    digest = hashlib.sha256()
    for code in _compiled(module):
        signature = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags
        names = code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
        constants = [_constant(value) for value in code.co_consts]
        digest.update(repr((code.co_qualname, signature, names, constants)).encode())
        digest.update(code.co_code + code.co_exceptiontable)
    return digest.hexdigest()


def _constant(value: object) -> object:
    """In a form that is the same in every process."""
    if isinstance(value, frozenset):
        return sorted(map(repr, value))
    return value.co_qualname if isinstance(value, CodeType) else value


def _data_files(folder: Path) -> list[Path]:
    files = [*folder.glob("*.toml"), *folder.glob("*.txt"), *folder.glob("templates/*")]
    return sorted(filter(Path.is_file, files))


@functools.cache
def _version(library: str) -> str:
    with suppress(PackageNotFoundError):  # an optional one
        return version(library)
    return ""
