"""Classes by name, where some are imported only on first use. torch alone takes longer to import than a small job."""

import pkgutil
from collections import UserDict
from typing import Any


def resolved(entry: Any) -> Any:
    """The `entry` itself, or what it names if it is a text such as `neurocause.models.hgnn:HGNN`."""
    return pkgutil.resolve_name(entry) if isinstance(entry, str) else entry


def path_of(kind: type) -> str:
    """The text that names a class."""
    return f"{kind.__module__}:{kind.__qualname__}"


class Registry(UserDict[str, Any]):
    """A dict whose values are `resolved` as they are read. `data` has them as they were given."""

    def __getitem__(self, name: str) -> Any:
        return resolved(self.data[name])
