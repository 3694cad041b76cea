"""From a path, a DataFrame or a cohort that is already loaded, to a cohort whose scans are ready to use."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from neurocause.cohort.blocks import absence, absent_blocks
from neurocause.cohort.cohort import Cohort, Schema
from neurocause.cohort.columns import ANATOMY, EVERY_MAP, SCAN_COLUMNS, SKULL, SLICE_CORRECTION, with_their_source
from neurocause.cohort.head_size import is_head_size
from neurocause.cohort.load import load_cohort
from neurocause.cohort.raw import RawScan
from neurocause.cohort.scans import MEAN_FD, scans_in
from neurocause.errors import InputError
from neurocause.features.dataset import RECORD
from neurocause.features.inputs import with_own_files
from neurocause.settings import Settings, TableSource

CohortSource: TypeAlias = str | Path | pd.DataFrame | Cohort


def open_cohort(
    source: CohortSource,
    settings: Settings,
    scans: Collection[str] | None,
    like: Schema | None = None,
    table_option: str = "--table",
) -> Cohort:
    """The cohort with the columns of files in `scans` opened; by default, the usual ones.

    Scans that need it are preprocessed, through the cache. With `like`, a training cohort's schema, that is done as
    it was there, and a remark names each of its blocks that is absent, and the `table_option` that would bring it.
    """
    cohort = loaded(source, settings, scans, like)
    will_be_measured = [ANATOMY] if like and like.has_anatomy and scans_in(cohort, "t1w", RawScan) else []
    if like and (absent := [block for block in absent_blocks(cohort, like) if block not in will_be_measured]):
        absences = [absence(block, like, table_option) for block in absent]
        asked = {RECORD, *like.blocks} if scans is None else set(scans)
        fields = [name for block, own in like.blocks.items() if block in asked for name in own]
        fields += [name for name in like.clinical_columns if RECORD in asked and not is_head_size(name)]
        if asked <= {RECORD, *like.blocks} and not will_be_measured and not cohort.has_any(fields).any():
            raise InputError(*(f"{cohort.path}: {text}" for text in absences))
        cohort = cohort.remarking(*absences)
    return with_ready_scans(cohort, settings, scans, like)


def with_ready_scans(
    cohort: Cohort, settings: Settings, scans: Collection[str] | None, like: Schema | None = None
) -> Cohort:
    """A loaded `cohort`, with those of its `scans` preprocessed that await it."""
    cohort = with_own_files(cohort, scans)
    wanted = SCAN_COLUMNS if scans is None else with_their_source(scans)
    waiting = [name for name in SCAN_COLUMNS if name in wanted and scans_in(cohort, name, RawScan)]
    if not waiting:
        return cohort
    from neurocause.imaging.preparing import prepare  # the imaging libraries take seconds to import

    ready = prepare(cohort, waiting, settings, like).cohort
    if scans is None or EVERY_MAP in scans:
        return ready
    # As in a prepared table, images that were not asked for are not there.
    made = [name for name in ready.schema.scan_columns if name in waiting or name not in cohort.rows]
    return replace(ready, rows=ready.rows.drop(columns=[name for name in made if name not in scans], errors="ignore"))


def loaded(
    source: CohortSource, settings: Settings, scans: Collection[str] | None, like: Schema | None = None
) -> Cohort:
    """A loaded cohort is read again if that is to be by another's schema, or with further blocks. It keeps its own."""
    if not isinstance(source, Cohort):
        return load_cohort(source, settings, scans=scans, like=like)
    origin = source.origin
    tables, blocks = settings.tables | origin.tables, settings.blocks | origin.blocks
    if like is None and _identities(tables) == _identities(origin.tables) and blocks == origin.blocks:
        return source
    table = source.path if origin.frame is None else origin.frame
    asked = source.preprocessing.overridden_by(settings.preprocessing)
    as_loaded = {**source.reading, "preprocessing": asked, "tables": origin.tables, "blocks": origin.blocks}
    settings = settings.model_copy(update=as_loaded)
    unchanged = load_cohort(table, settings, scans=[], descriptions=origin.descriptions)
    made = [*SCAN_COLUMNS, MEAN_FD, "tr", SLICE_CORRECTION, SKULL, *(f"{name}_source" for name in SCAN_COLUMNS)]
    made += source.schema.further_scans
    made += [name for name in source.schema.blocks.get(ANATOMY, []) if name not in unchanged.rows]
    cells, stored = (rows.drop(columns=made, errors="ignore") for rows in (source.rows, unchanged.rows))
    if not cells.equals(stored.reindex(cells.index)):
        raise InputError(
            f"This cohort's rows differ from {source.path}. Save the changes as a table and pass its path, "
            "or pass a DataFrame."
        )
    settings = settings.model_copy(update={"tables": tables, "blocks": blocks})
    cohort = load_cohort(table, settings, scans=scans, like=like, descriptions=origin.descriptions)
    return cohort.without(~cohort.rows.index.isin(source.rows.index), "not in the cohort that was passed")


def _identities(tables: dict[str, list[TableSource]]) -> dict[str, list[object]]:
    return {block: [each if isinstance(each, Path) else id(each) for each in own] for block, own in tables.items()}
