"""A download's files, and its tables by their columns."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from neurocause.cohort.formats.rows import WORKBOOKS, header_keys
from neurocause.errors import InputError, some

Signature = Sequence[str]  # the columns that mark a table, the id first; `a|b` is either
_SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOKS)


def walk(folder: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder with its files' names, in order, without hidden ones and Excel's lock files."""
    seen = set()
    for parent, folders, files in os.walk(folder.absolute(), followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        yield Path(parent), sorted(name for name in files if not name.startswith((".", "~$")))


def find_tables(source: Path, signatures: Mapping[str, Signature]) -> dict[str, list[Path]]:
    """The tables of each kind in a folder, whatever they are called; or the kind of one file."""
    paths = [source]
    if source.is_dir():
        paths = [parent / name for parent, names in walk(source) for name in names if name.lower().endswith(_SUFFIXES)]
    id_names = {name for signature in signatures.values() for name in signature[0].split("|")}
    found: dict[str, list[Path]] = {}
    for path in filter(Path.is_file, paths):
        keys = header_keys(path, id_names)
        for kind, signature in signatures.items():
            if all(keys.intersection(names.split("|")) for names in signature):
                found.setdefault(kind, []).append(path)
                break
    return found


def only(found: Mapping[str, list[Path]], kind: str) -> Path:
    if len(found[kind]) > 1:
        raise InputError(f"{some(found[kind])}: each is a {kind} table. Keep one in the folder, or name it as SOURCE.")
    return found[kind][0]


def not_found(source: Path, signatures: Mapping[str, Signature], *kinds: str) -> InputError:
    expected = (f"{kind} (columns {', '.join(signatures[kind]).upper().replace('|', ' or ')})" for kind in kinds)
    return InputError(
        f"{source}: no table of {' or of '.join(expected)}. Name a folder that holds it, unzipped, with its header."
    )
