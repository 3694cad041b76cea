"""Objects as JSON and arrays, for saved models and the cache.

An object is written under a tag, with every one of its fields. Decoding runs no stored code: it builds only the
classes that the codec lists.
"""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from neurocause.registry import path_of, resolved

Arrays = dict[str, np.ndarray]


class UnknownTagError(LookupError):
    """Stored data name a kind of object that this release lacks."""


class FieldsError(ValueError):
    """A stored object lacks a field, or has one too many. A default never stands in, as defaults change."""


class UnreadableError(ValueError):
    """A stored object cannot be rebuilt here. The message says why, and what to do."""


@dataclass
class Stored:
    """An object that is read but not yet built. A migration works on these."""

    tag: str
    fields: dict[str, Any]


@dataclass(frozen=True)
class Codec:
    """`classes` maps each tag to a dataclass or a pydantic model, or to its path. A class with several tags is written
    under the first.

    What is stored of an object are its constructor's arguments, and the attributes that its class lists as `learned`.
    If some are not plain data, its `stored_as()` gives what to write in their place, and its `restore()` undoes that.
    """

    classes: Mapping[str, type | str] = dataclasses.field(default_factory=dict)

    def __or__(self, other: "Codec") -> "Codec":
        return Codec({**self.classes, **other.classes})

    def encode(self, root: Any) -> tuple[Any, Arrays]:
        """The structure as JSON, and the arrays that it names."""
        arrays: Arrays = {}
        tags = {kind: tag for tag, kind in reversed(list(self.classes.items()))}

        def plain(value: Any) -> Any:
            if tag := tags.get(type(value)) or tags.get(path_of(type(value))):
                fields = {name: getattr(value, name) for name in stored_fields(type(value))}
                if hasattr(value, "stored_as"):
                    fields |= value.stored_as()
                return {"tag": tag, "fields": {name: plain(item) for name, item in fields.items()}}
            if isinstance(value, np.ndarray):
                arrays[key := str(len(arrays))] = np.array(value, order="C")
                return {"array": key}
            if isinstance(value, bytes):
                return {"bytes": plain(np.frombuffer(value, np.uint8))}
            if isinstance(value, pd.DataFrame):
                columns = {n: c.to_numpy() if c.dtype.kind in "fiub" else c.tolist() for n, c in value.items()}
                return {"table": plain(columns)}
            if isinstance(value, dict):
                return {"dict": [[key, plain(item)] for key, item in value.items()]}
            if isinstance(value, list | tuple):
                items = [plain(item) for item in value]
                return {"tuple": items} if isinstance(value, tuple) else items
            return value.item() if isinstance(value, np.generic) else value

        return plain(root), arrays

    def decode(self, structure: Any, arrays: Mapping[str, np.ndarray]) -> Any:
        """The object for which `encode` gave this `structure` and these `arrays`."""
        return self.build(parse(structure, arrays))

    def build(self, value: Any) -> Any:
        """From `Stored` objects to real ones."""
        if isinstance(value, list | tuple):
            return type(value)(map(self.build, value))
        if isinstance(value, dict):
            return {key: self.build(item) for key, item in value.items()}
        if not isinstance(value, Stored):
            return value
        if value.tag not in self.classes:
            raise UnknownTagError(value.tag)
        kind, fields = resolved(self.classes[value.tag]), self.build(value.fields)
        if differing := set(fields) ^ set(stored_fields(kind)):
            raise FieldsError(f"{value.tag} must have all its fields and no others, but differs in {sorted(differing)}")
        built = kind(**{name: fields.pop(name) for name in _arguments(kind)})
        for name, learned in fields.items():
            setattr(built, name, learned)
        if hasattr(built, "stored_as"):
            built.restore()
        return built


def parse(value: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """From JSON to plain data, arrays, tables and `Stored` objects."""
    match value:
        case list():
            return [parse(item, arrays) for item in value]
        case {"array": key}:
            return arrays[key]
        case {"bytes": array}:
            return parse(array, arrays).tobytes()
        case {"table": columns}:
            return pd.DataFrame(parse(columns, arrays))
        case {"dict": items}:
            return {key: parse(item, arrays) for key, item in items}
        case {"tuple": items}:
            return tuple(parse(items, arrays))
        case {"tag": tag, "fields": fields}:
            return Stored(tag, {name: parse(item, arrays) for name, item in fields.items()})
    return value


def stored_fields(kind: type) -> list[str]:
    """The names of all that is stored of an object of this class."""
    learned = [name for base in reversed(kind.__mro__) for name in vars(base).get("learned", ())]
    return [*_arguments(kind), *dict.fromkeys(learned)]


def _arguments(kind: Any) -> list[str]:
    if issubclass(kind, BaseModel):
        return list(kind.model_fields)
    return [field.name for field in dataclasses.fields(kind) if field.init]
