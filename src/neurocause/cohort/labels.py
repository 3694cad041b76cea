"""The order of the diagnosis classes."""

import re
from collections.abc import Iterable, Sequence

from neurocause.cohort.values import spelling_key
from neurocause.errors import InputError

_STAGES = [
    r"controls?|cn|nc|hc|cu|td|healthy( controls?)?|(cognitively )?normal|non-? ?demented|no|false|negative",
    r"smc|scd",
    r"e-?mci",
    r"s-?mci|stable",
    r"a?mci",
    r"l-?mci",
    r"p-?mci|progressive",
    r"ad|alzheimer.*|dementia|demented",
]


def stage(name: str) -> int | None:
    """A usual class name's place on the way from control to dementia."""
    key = spelling_key(name)
    return next((rank for rank, pattern in enumerate(_STAGES) if re.fullmatch(pattern, key)), None)


def are_stages(classes: Sequence[str]) -> bool:
    """Whether these are usual names in order of severity, so that a model may treat them as ordinal."""
    ranks = [rank for name in classes if (rank := stage(name)) is not None]
    return len(set(ranks)) == len(classes) and ranks in (sorted(ranks), sorted(ranks, reverse=True))


def order_classes(found: Iterable[str], levels: Sequence[str]) -> list[str]:
    """Classes in the order of `levels`; failing that, usual names by stage, then the rest sorted."""

    def place(name: str) -> tuple[int, int, float, str]:
        rank = stage(name)
        return (
            levels.index(name) if name in levels else len(levels),
            len(_STAGES) if rank is None else rank,
            float(name) if re.fullmatch(r"-?\d+(\.\d+)?", name) else 0,
            name.casefold(),
        )

    return sorted(set(found), key=place)


def choose_classes(wanted: Sequence[str], classes: Sequence[str]) -> list[str]:
    """The wanted classes, in the cohort's order and spelling."""
    keys = {spelling_key(name) for name in wanted}
    if unknown := [name for name in wanted if spelling_key(name) not in map(spelling_key, classes)]:
        raise InputError(f"The cohort has no class {', '.join(unknown)}. Choose from: {', '.join(classes)}.")
    return [name for name in classes if spelling_key(name) in keys]
