"""A model on disk: model.json for its structure and weights.safetensors for its arrays."""

import json
from pathlib import Path
from typing import Any

import safetensors.numpy

import neurocause
from neurocause.encoding import Codec, FieldsError, UnknownTagError, UnreadableError, parse
from neurocause.errors import InputError
from neurocause.files import atomic, file_hash, json_hash, write_json
from neurocause.persistence.migration import from_version_1

FORMAT_VERSION = 2
STRUCTURE, WEIGHTS = "model.json", "weights.safetensors"


def save(model: Any, folder: Path, codec: Codec) -> None:
    """Write `model` into `folder`. `codec` lists the classes that it may hold."""
    structure, arrays = codec.encode(model)
    with atomic(folder / WEIGHTS) as draft:
        draft.write_bytes(safetensors.numpy.save(arrays))
    header = {"format_version": FORMAT_VERSION, "written_by": f"neurocause {neurocause.__version__}"}
    write_json(folder / STRUCTURE, {**header, "checksum": _checksum(structure, folder), "model": structure})


def load(folder: Path, codec: Codec) -> Any:
    """The model in `folder`, of this format or an earlier one. Only the classes that `codec` lists are built."""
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
    read = from_version_1 if stored["format_version"] == 1 else parse
    try:
        return codec.build(read(stored["model"], safetensors.numpy.load_file(folder / WEIGHTS)))
    except UnknownTagError as tag:
        raise InputError(
            f"{folder}: the model holds a {tag}, which this release lacks. Upgrade neurocause or, if that is your own "
            "kind of model or input, register it first."
        ) from None
    except UnreadableError as error:
        raise InputError(f"{folder}: the model cannot be opened: {error}.") from None
    except FieldsError as error:
        raise InputError(f"{folder}: the model cannot be read: {error}. Train it again.") from None


def _checksum(structure: Any, folder: Path) -> str:
    return json_hash([structure, file_hash(folder / WEIGHTS)])
