"""Comparing the fields of blocks."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import Cohort
from neurocause.cohort.head_size import head_size_column, head_size_note, volume_fields
from neurocause.comparison.result import Family
from neurocause.comparison.sample import Sample
from neurocause.errors import some
from neurocause.statistics.permutation import joint_permutation_test

CLINICAL = "clinical"


def fields_to_test(cohort: Cohort, taken: Collection[str], has_networks: bool) -> dict[str, list[str]]:
    """By block, less the columns that are `taken` for another job. With nothing else, the clinical fields."""
    blocks = cohort.schema.blocks or ({} if has_networks else {CLINICAL: cohort.schema.features})
    kept = {block: [name for name in names if name not in taken] for block, names in blocks.items()}
    return {block: names for block, names in kept.items() if cohort.has_any(names).any()}


def compare_measures(
    sample: Sample, blocks: dict[str, list[str]], permutations: int, seed: int
) -> tuple[Family, list[str]]:
    """One family for all the `blocks`, and notes. Head size is one more covariate, of the volumes only."""
    cohort, notes = sample.cohort, []
    if not cohort.schema.blocks:  # so that volumes among the clinical fields are known as such
        columns_in = {name: each.model_copy(update={"block": CLINICAL}) for name, each in cohort.schema.columns.items()}
        cohort = replace(cohort, schema=replace(cohort.schema, columns=columns_in))
    by_head_size: dict[str, list[tuple[str, str, np.ndarray]]] = {}
    for block, fields in blocks.items():
        volumes = [name for name in volume_fields(cohort, block) if name in fields]
        head_size = head_size_column(cohort, block) or ""
        if head_size == sample.by.column:
            volumes = []
        if volumes:
            subject = f"The volumes of {block}" + (f" ({len(volumes)})" if head_size else "")
            notes.append(head_size_note(cohort, subject, cohort.has_any(volumes), head_size))
        for name in fields:
            columns = by_head_size.setdefault(head_size if name in volumes else "", [])
            columns += [(block, measure, values) for measure, values in _as_numbers(cohort, name)]
    by_head_size = {name: columns for name, columns in by_head_size.items() if columns}
    parts, keys = [], []
    for head_size, columns in by_head_size.items():
        covariates = sample.covariates.assign(**{head_size: cohort.rows[head_size]} if head_size else {})
        design, values = sample.design_with(covariates), np.column_stack([values for *_, values in columns])
        parts.append((np.where(design.complete[:, None], values, np.nan), design))
        keys += [(block, measure, head_size) for block, measure, _ in columns]
    result = joint_permutation_test(parts, permutations=permutations, seed=seed)
    table = pd.DataFrame(keys, [measure for _, measure, _ in keys], ["block", "measure", "head_size"])
    values = np.hstack([own for own, _ in parts])
    if sample.by.groups and not sample.within:
        has_one = (pd.DataFrame(values).groupby(sample.design.by).nunique() == 1).any()
        if len(flat := table.index[has_one & result.table["statistic"].notna()]):
            notes.append(
                f"Everyone in a group has the same value of {some(flat, 3)}. The interval takes that group to have no "
                "spread, and may be too narrow. Go by the p-values."
            )
    return Family.of(sample, table, values, result), notes


def _as_numbers(cohort: Cohort, name: str) -> Iterator[tuple[str, np.ndarray]]:
    """A category is tested as the share who are in it. Of two, one is enough."""
    cells = cohort.rows[name]
    if cohort.schema.columns[name].numeric:
        yield name, cells.to_numpy(dtype=float)
        return
    levels = sorted(cells.dropna().unique())
    for level in levels[1:] if len(levels) == 2 else levels:
        yield f"{name}: {level}", np.where(cells.isna(), np.nan, cells == level)
