"""Whose fault a failure is: the input's, or the machine's."""

import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

DISK_FULL = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}
# A library's own complaint has no number; the others come from a seek to a damaged header's offset.
_OF_CONTENTS = {None, errno.EINVAL, errno.EOVERFLOW}


class InputError(ValueError):
    """One or more `problems` in the user's input, each a text with its place and remedy."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        if len(self.problems) == 1:
            return self.problems[0]
        return "\n  - ".join([f"{len(self.problems)} problems:", *self.problems])


def is_machines_fault(error: BaseException) -> bool:
    """Whether a file could not be reached or written, whatever it holds."""
    return isinstance(error, FileNotFoundError | PermissionError) or getattr(error, "errno", None) not in _OF_CONTENTS


def changed_meanwhile(path: Path) -> InputError:
    return InputError(f"{path}: it has changed or gone since the cohort was read. Run the command again.")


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


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
