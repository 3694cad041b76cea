"""Which block each field belongs to: by its description, the table that it came from, or a pattern."""

import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase

from neurocause.cohort.cohort import Cohort, Schema
from neurocause.cohort.columns import NOTES, SCAN_COLUMNS, Column
from neurocause.cohort.formats.rows import column_key
from neurocause.errors import raise_problems, some

# The other words of a pipeline's name. A test keeps this in step with the registries, which lie in higher layers.
RESERVED = {
    *("clinical", "record", "all", "given", "connectivity", NOTES, *SCAN_COLUMNS),
    *("braingan", "braingan-paper", "pearson", "partial", "tangent", "sparse", "lowrank", "sparse-lowrank"),
    *("braingan-cohort", "granger", "mgranger", "skew"),
    *(
        "hgnn",
        "svm",
        "rf",
        "boosting",
        "linear",
        "logistic",
        "mediad",
        "mediad-attention",
        "voxels",
        "demographics",
        "hippocampus",
        "resnet",
        "vit",
    ),
    *("orcnn", "adrank", "corf", "hope", "neurosymad", "chebconv", "medblip", "ensemble"),
}
_NAME = re.compile(r"[^\W_][\w-]*")


def with_blocks(
    columns: Mapping[str, Column], of_tables: Mapping[str, str], patterns: Mapping[str, Sequence[str]]
) -> dict[str, Column]:
    """The `columns`, each feature with its block.

    `of_tables` has the block of each joined column, and `patterns` is the setting `blocks`.
    """
    blocks = {
        name: {column.described.block, of_tables.get(name, "")} - {""}
        for name, column in columns.items()
        if column.role == "feature"
    }
    problems = []
    for block, own in patterns.items():
        for pattern in own:
            if not (matched := [name for name in columns if fnmatchcase(name, _pattern_key(pattern))]):
                problems.append(f"Setting blocks.{block}: no column matches {pattern!r}. Correct or remove it.")
            for name in blocks.keys() & matched:
                blocks[name].add(block)
        if not problems and not any(block in each for each in blocks.values()):
            problems.append(f"Setting blocks.{block}: none of its columns is a feature. `neurocause check` shows why.")
    in_several: dict[str, list[str]] = {}
    for name, own_blocks in blocks.items():
        if len(own_blocks) > 1:
            in_several.setdefault(" and ".join(sorted(own_blocks)), []).append(name)
    problems += [
        f'{some(names)}: in the blocks {both}. A field can be in one only: correct "Block", [blocks] or --table.'
        for both, names in in_several.items()
    ]
    problems += _name_problems({*patterns, *of_tables.values()}.union(*blocks.values()) - {""}, columns)
    raise_problems(problems)
    return {
        name: column.model_copy(update={"block": min(blocks[name])}) if blocks.get(name) else column
        for name, column in columns.items()
    }


def _pattern_key(pattern: str) -> str:
    """Spelt as column keys are, apart from ranges such as [a-c]."""
    parts = re.split(r"(\[.*?\])", pattern)
    return "".join(part.casefold() if part.startswith("[") else column_key(part) for part in parts)


def _name_problems(blocks: set[str], columns: Mapping[str, Column]) -> Iterator[str]:
    scans = [name for name, column in columns.items() if column.role == "input" or column.described.map]
    for block in sorted(blocks):
        if not _NAME.fullmatch(block):
            yield f"{block!r} cannot name a block. Use letters, digits, _ and -."
        elif block in RESERVED or block in scans:
            yield f"{block} cannot name a block, since it names a model, a method or another input. Choose another."


def absent_blocks(cohort: Cohort, like: Schema) -> list[str]:
    """The blocks of a training cohort's schema of which no row of `cohort` has any field."""
    return [block for block, fields in like.blocks.items() if not cohort.has_any(fields).any()]


def absence(block: str, like: Schema, option: str) -> str:
    """A sentence on an absent block, with the command's `option` that would bring it."""
    return (
        f"Block {block} is absent: no row has any of {some(like.blocks[block], 3)}. "
        f"Give it with {option} {block}=FILE, or as columns of the table."
    )
