"""A model on disk: model.json for its structure and weights.safetensors for its arrays.

Loading runs no stored code: an object is rebuilt only if its kind is one of `kinds`.
"""

import json
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import BaseModel

import neurocause
from neurocause.errors import InputError
from neurocause.files import atomic, file_hash, json_hash, write_json

FORMAT_VERSION = 1
STRUCTURE, WEIGHTS = "model.json", "weights.safetensors"


def save(model: Any, folder: Path, kinds: Mapping[str, type]) -> None:
    arrays: dict[str, np.ndarray] = {}

    def encode(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays[key := str(len(arrays))] = np.array(value, order="C")
            return {"array": key}
        if isinstance(value, dict):
            return {"dict": [[key, encode(item)] for key, item in value.items()]}
        if isinstance(value, list | tuple):
            items = [encode(item) for item in value]
            return {"tuple": items} if isinstance(value, tuple) else items
        if kinds.get(type(value).__name__) is type(value):
            return {"kind": type(value).__name__, "state": {key: encode(item) for key, item in vars(value).items()}}
        return value.item() if isinstance(value, np.generic) else value

    structure = encode(model)
    with atomic(folder / WEIGHTS) as draft:
        draft.write_bytes(safetensors.numpy.save(arrays))
    header = {"format_version": FORMAT_VERSION, "written_by": f"neurocause {neurocause.__version__}"}
    write_json(folder / STRUCTURE, {**header, "checksum": _checksum(structure, folder), "model": structure})


def load(folder: Path, kinds: Mapping[str, type]) -> Any:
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
    arrays = safetensors.numpy.load_file(folder / WEIGHTS)

    def decode(value: Any) -> Any:
        match value:
            case list():
                return [decode(item) for item in value]
            case {"array": key}:
                return arrays[key]
            case {"dict": items}:
                return {key: decode(item) for key, item in items}
            case {"tuple": items}:
                return tuple(decode(items))
            case {"kind": kind, "state": state}:
                if kind not in kinds:
                    raise InputError(
                        f"{folder}: the model holds a {kind}, which this release lacks. Upgrade neurocause."
                    )
                return _rebuild(kinds[kind], {key: decode(item) for key, item in state.items()})
        return value

    return decode(stored["model"])


def _rebuild(kind: Any, state: dict[str, Any]) -> Any:
    """Settings go to the constructor, and learned values are set afterwards."""
    if issubclass(kind, BaseModel):
        return kind(**state)
    rebuilt = kind(**{field.name: state.pop(field.name) for field in fields(kind) if field.name in state})
    vars(rebuilt).update(state)
    return rebuilt


def _checksum(structure: Any, folder: Path) -> str:
    return json_hash([structure, file_hash(folder / WEIGHTS)])
