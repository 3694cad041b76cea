"""A model on disk: model.json for its structure and weights.safetensors for its arrays."""

import json
from pathlib import Path
from typing import Any

import safetensors.numpy

import neurocause
from neurocause.errors import InputError
from neurocause.files import atomic, file_hash, json_hash, write_json
from neurocause.study.execution.encoding import Kinds, UnknownKindError, decode, encode
from neurocause.study.trained.migration import from_version_1

FORMAT_VERSION = 2
STRUCTURE, WEIGHTS = "model.json", "weights.safetensors"


def save(model: Any, folder: Path, kinds: Kinds) -> None:
    structure, arrays = encode(model, kinds)
    with atomic(folder / WEIGHTS) as draft:
        draft.write_bytes(safetensors.numpy.save(arrays))
    header = {"format_version": FORMAT_VERSION, "written_by": f"neurocause {neurocause.__version__}"}
    write_json(folder / STRUCTURE, {**header, "checksum": _checksum(structure, folder), "model": structure})


def load(folder: Path, kinds: Kinds) -> Any:
    if not (folder / STRUCTURE).is_file():
        raise InputError(f"{folder}: this is not a model folder (no {STRUCTURE}). Make one with `neurocause train`.")
    damaged = InputError(f"{folder}: the model is damaged or incomplete. Copy it again, or train it again.")
    try:
        stored = json.loads((folder / STRUCTURE).read_bytes())
        is_newer = stored["format_version"] > FORMAT_VERSION
        is_whole = is_newer or stored["checksum"] == _checksum(stored["model"], folder)
    except (OSError, ValueError, KeyError, TypeError):
        raise damaged from None
    if is_newer:
        raise InputError(
            f"{folder}: the model has format version {stored['format_version']}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade neurocause."
        )
    if not is_whole:
        raise damaged
    try:
        model = decode(stored["model"], safetensors.numpy.load_file(folder / WEIGHTS), kinds)
    except UnknownKindError as kind:
        raise InputError(f"{folder}: the model holds a {kind}, which this release lacks. Upgrade neurocause.") from None
    return from_version_1(model) if stored["format_version"] == 1 else model


def _checksum(structure: Any, folder: Path) -> str:
    return json_hash([structure, file_hash(folder / WEIGHTS)])
