"""Shared settings are described once, and `help()` shows them on every classifier that has them."""

import inspect
from typing import TypeVar

T = TypeVar("T", bound=type)

_HEADING = "\n\nParameters\n----------\n"


def with_inherited_parameters(cls: T) -> T:
    """Append the Parameters of the nearest base class that lists any. That section must end both docstrings."""
    own = inspect.cleandoc(cls.__doc__ or "")
    for base in cls.__mro__[1:]:
        _, _, inherited = inspect.cleandoc(base.__doc__ or "").partition(_HEADING)
        if inherited:
            cls.__doc__ = own + ("\n" if _HEADING in own else _HEADING) + inherited
            break
    return cls
