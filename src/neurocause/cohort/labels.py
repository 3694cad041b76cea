"""The order of the diagnosis classes, and which of them is the healthy one.

`levels` are the label's Levels. Where a class's own name says nothing, as a code does, its meaning there may.
"""

import re
from collections.abc import Iterable, Mapping, Sequence

from neurocause.cohort.values import spelling_key
from neurocause.cohort.vocabulary import stage
from neurocause.errors import InputError


def stages_of(classes: Iterable[str], levels: Mapping[str, str]) -> dict[str, int]:
    """The place of each class that has a usual name on the way from health, which is 0, to dementia."""
    ranks = {name: stage(levels.get(name, "")) if stage(name) is None else stage(name) for name in classes}
    return {name: rank for name, rank in ranks.items() if rank is not None}


def are_stages(classes: Sequence[str], levels: Mapping[str, str]) -> bool:
    """Whether each class is a known stage of its own, so that a model may treat them as ordinal."""
    return len(set(stages_of(classes, levels).values())) == len(classes)


def healthiest(classes: Sequence[str], levels: Mapping[str, str]) -> str | None:
    """The controls, or the earliest of known stages. None if the names do not say."""
    ranks = stages_of(classes, levels)
    lowest = [name for name, rank in ranks.items() if rank == min(ranks.values())]
    if len(lowest) == 1 and (ranks[lowest[0]] == 0 or len(ranks) == len(classes)):
        return lowest[0]
    return None


def order_classes(found: Iterable[str], levels: Mapping[str, str]) -> list[str]:
    """The healthiest first, and known stages in their order. Other classes follow `levels`, or else are sorted."""
    names, listed = set(found), list(levels)
    ranks = stages_of(names, levels)

    def place(name: str) -> tuple[int, bool, float, str]:
        position = listed.index(name) if name in listed else len(listed)
        number = float(name) if re.fullmatch(r"-?\d+(\.\d+)?", name) else 0
        return position, name not in ranks, number, name.casefold()

    classes = sorted(names, key=place)
    by_stage = iter(sorted((name for name in classes if name in ranks), key=ranks.__getitem__))
    classes = [next(by_stage) if name in ranks else name for name in classes]
    first = healthiest(classes, levels)
    return sorted(classes, key=lambda name: name != first)


def choose_classes(wanted: Sequence[str], classes: Sequence[str]) -> list[str]:
    """The wanted classes, in the cohort's spelling."""
    spelling = {spelling_key(name): name for name in classes}
    if unknown := [name for name in wanted if spelling_key(name) not in spelling]:
        raise InputError(f"The cohort has no class {', '.join(unknown)}. Choose from: {', '.join(classes)}.")
    return list(dict.fromkeys(spelling[spelling_key(name)] for name in wanted))


def arrange_chosen(chosen: Sequence[str], levels: Mapping[str, str]) -> tuple[list[str], str | None]:
    """The order of the classes in `--classes`, and the healthy one: by its name, or else the first."""
    ranks = stages_of(chosen, levels)
    starts_with_a_disease = ranks.get(chosen[0], 0) > 0
    if len(ranks) == len(chosen) and healthiest(chosen, levels):
        return order_classes(chosen, levels), None
    first = healthiest(chosen, levels) or (None if starts_with_a_disease else chosen[0])
    return sorted(chosen, key=lambda name: name != first), first
