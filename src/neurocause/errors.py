"""The one exception that means "the input is at fault"."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """One or more mistakes in the user's input, each with its place and remedy."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        if len(self.problems) == 1:
            return self.problems[0]
        return "\n  - ".join([f"{len(self.problems)} problems:", *self.problems])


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
