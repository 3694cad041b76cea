"""Objects as JSON and arrays, for saved models and the cache.

Decoding runs no stored code: an object is rebuilt only if its class is one of `kinds`.
"""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

Kinds = Mapping[str, type]


class UnknownKindError(LookupError):
    """Stored data name a class that this release lacks."""


def encode(root: Any, kinds: Kinds) -> tuple[Any, dict[str, np.ndarray]]:
    arrays: dict[str, np.ndarray] = {}

    def plain(value: Any) -> Any:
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
        if kinds.get(type(value).__name__) is type(value):
            return {"kind": type(value).__name__, "state": {key: plain(item) for key, item in vars(value).items()}}
        return value.item() if isinstance(value, np.generic) else value

    return plain(root), arrays


def decode(value: Any, arrays: Mapping[str, np.ndarray], kinds: Kinds) -> Any:
    match value:
        case list():
            return [decode(item, arrays, kinds) for item in value]
        case {"array": key}:
            return arrays[key]
        case {"bytes": array}:
            return decode(array, arrays, kinds).tobytes()
        case {"table": columns}:
            return pd.DataFrame(decode(columns, arrays, kinds))
        case {"dict": items}:
            return {key: decode(item, arrays, kinds) for key, item in items}
        case {"tuple": items}:
            return tuple(decode(items, arrays, kinds))
        case {"kind": kind, "state": state}:
            if kind not in kinds:
                raise UnknownKindError(kind)
            return _rebuild(kinds[kind], {key: decode(item, arrays, kinds) for key, item in state.items()})
    return value


def _rebuild(kind: Any, state: dict[str, Any]) -> Any:
    """Settings go to the constructor, and learned values are set afterwards."""
    if issubclass(kind, BaseModel):
        return kind(**state)
    rebuilt = kind(**{field.name: state.pop(field.name) for field in fields(kind) if field.name in state})
    vars(rebuilt).update(state)
    return rebuilt
