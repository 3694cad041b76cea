"""A hash of the code that a step runs, so that a cache entry lasts exactly as long as that code does.

It covers the step's modules, all that they import, the data files beside them and the libraries that they use.
Comments are not in compiled code, so they change nothing. The code is loaded as an import loads it, so where Python
runs an outdated .pyc file, the hash is of that too.

Only static imports are followed. So a module imports each name from the module that defines it, never from a package.
"""

import dataclasses
import dis
import functools
import hashlib
import inspect
import logging
import sys
import time
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from types import CodeType

_PACKAGE = "neurocause"
_ROOT = Path(__file__).parents[1]
_NOT_DATA = (".py", ".pyi", ".pyc", ".typed")
# Nearly every step uses these, if only through another library.
_NUMERICAL = ("numpy", "scipy", "pandas", "scikit-learn", "nibabel")
# The others that decide a result, by the name under which they are imported.
_LIBRARIES = {
    **{name: name for name in ("torch", "nilearn", "deepbet", "dcm2niix", "transformers", "matplotlib", "jinja2")},
    "SimpleITK": "simpleitk",
}


def code_hash(steps: Iterable[object]) -> str | None:
    """Of `steps`: functions, classes, or instances with the objects of ours that they hold.

    None if what they run cannot be known: one is not neurocause's, or its files have changed since it was imported.
    """
    modules = frozenset(module for step in steps for module in _modules_of(step))
    if not all(map(_source, modules)):
        return None
    if any(map(_changed_since_import, _files(modules))):
        _warn_of_change()
        return None
    return _hash_of(modules)


def package_hash() -> str:
    """Of all of neurocause."""
    files = (path.relative_to(_ROOT.parent).with_suffix("") for path in _ROOT.rglob("*.py"))
    return _hash_of(frozenset(".".join(file.parts).removesuffix(".__init__") for file in files))


def dependencies(modules: Iterable[str]) -> set[str]:
    """These `modules` of neurocause, and all that they import from it at any time."""
    found, waiting = set(), list(modules)
    while waiting:
        if (module := waiting.pop()) not in found:
            found.add(module)
            waiting += _imports(module)
    return found


def _modules_of(step: object) -> Iterator[str]:
    if inspect.ismethod(step):
        yield from _modules_of(step.__self__)
    elif inspect.isroutine(step) or inspect.isclass(step):
        yield step.__module__
    else:
        yield type(step).__module__
        for held in _held_by(step):
            yield from _modules_of(held)


def _held_by(step: object) -> Iterator[object]:
    """The instances of our classes, or of their subclasses, in a dataclass's fields. It need not import their code."""
    if not dataclasses.is_dataclass(step):
        return
    waiting = [getattr(step, field.name, None) for field in dataclasses.fields(step)]
    while waiting:
        value = waiting.pop()
        if _derives_from_ours(type(value)):  # type: ignore[arg-type]
            yield value
        elif isinstance(value, list | tuple):
            waiting += value
        elif isinstance(value, Mapping):
            waiting += value.values()


@functools.cache
def _derives_from_ours(kind: type) -> bool:
    return any(_source(base.__module__) for base in kind.__mro__)


def _changed_since_import(file: Path) -> bool:
    """Then this process may run the old code or the new. A date in the future is only another machine's clock."""
    try:
        return sys.modules[_PACKAGE]._IMPORTED_AT < file.stat().st_mtime_ns <= time.time_ns()
    except FileNotFoundError:
        return True


@functools.cache
def _warn_of_change() -> None:
    logging.getLogger(_PACKAGE).warning(
        "neurocause's own files have changed since it was imported, so its cache is not used. Restart Python."
    )


@functools.cache
def _files(modules: frozenset[str]) -> list[Path]:
    """The sources of these modules' dependencies, and the data files beside them."""
    sources = {source for module in dependencies(modules) if (source := _source(module))}
    data = {file for folder in {source.parent for source in sources} for file in _data_files(folder)}
    return sorted(sources | data)


@functools.cache
def _hash_of(modules: frozenset[str]) -> str:
    digest, needed = hashlib.sha256(), sorted(dependencies(modules))
    for module in needed:
        digest.update(f"{module} {_own_hash(module)}".encode())
    for file in _files(modules):
        if file.suffix != ".py":
            digest.update(f"{file.relative_to(_ROOT).as_posix()} {_data_hash(file)}".encode())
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
        digest.update(repr((code.co_qualname, signature, names, _constants(code))).encode())
        digest.update(code.co_code + code.co_exceptiontable)
    return digest.hexdigest()


def _constants(code: CodeType) -> list[object]:
    constants = [_constant(value) for value in code.co_consts]
    # From Python 3.13 a class holds the number of its first line, which a comment above it changes.
    if "__firstlineno__" in code.co_names:
        loaded = [each for each in dis.get_instructions(code) if each.opcode in dis.hasconst]
        places = [each.arg for each in loaded if each.argval == code.co_firstlineno]
        if len(places) == 1 and places[0] is not None:  # else the class uses that number itself
            constants[places[0]] = None
    return constants


def _constant(value: object) -> object:
    """In a form that is the same in every process."""
    if isinstance(value, frozenset):
        return sorted(map(repr, value))
    return value.co_qualname if isinstance(value, CodeType) else value


def _data_files(folder: Path) -> Iterator[Path]:
    """In a package and in its folders, such as templates, that are no packages themselves."""
    for path in folder.iterdir():
        if path.name.startswith((".", "__")) or path.name.endswith("~"):  # Python's and editors' own
            continue
        if path.is_dir() and not (path / "__init__.py").exists():
            yield from _data_files(path)
        elif path.is_file() and path.suffix not in _NOT_DATA:
            yield path


@functools.cache
def _data_hash(file: Path) -> str:
    content = file.read_bytes()
    if file.suffix == ".toml":  # without its comments
        content = repr(tomllib.loads(content.decode())).encode()
    return hashlib.sha256(content).hexdigest()


@functools.cache
def _version(library: str) -> str:
    with suppress(PackageNotFoundError):  # an optional one
        return version(library)
    return ""
