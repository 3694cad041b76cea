"""The one exception that means "the input is at fault"."""

from collections.abc import Iterable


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


def some(items: Iterable[object], limit: int = 5) -> str:
    """List the first few items for a message, and count the rest."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest
