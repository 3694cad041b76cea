"""Whose fault a failure is: the input's, or the machine's."""

import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

DISK_FULL = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}
_OF_MACHINE = {*DISK_FULL, errno.EROFS, errno.ENAMETOOLONG, errno.EIO, errno.ESTALE, errno.ENOMEM, errno.EMFILE}


class InputError(ValueError):
    """One or more mistakes in the user's input, each with its place and remedy."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        if len(self.problems) == 1:
            return self.problems[0]
        return "\n  - ".join([f"{len(self.problems)} problems:", *self.problems])


def is_machines_fault(error: BaseException) -> bool:
    """Whether a file could not be reached or written, whatever it holds."""
    return isinstance(error, FileNotFoundError | PermissionError) or getattr(error, "errno", None) in _OF_MACHINE


def raise_problems(problems: Iterable[str]) -> None:
    if distinct := list(dict.fromkeys(problems)):
        raise InputError(*distinct)


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around the import of an optional package."""
    try:
        yield
    except ModuleNotFoundError as error:
        remedy = f'In a clone of neurocause, run: pip install ".[{extra}]"'
        raise InputError(f"This needs {error.name}, which is not installed. {remedy}") from None


def some(items: Iterable[object], limit: int = 5) -> str:
    """List the first few items for a message, and count the rest."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest
