"""From a table's file columns to scans: those that are ready, and those that await preprocessing."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from neurocause.cohort import preparation
from neurocause.cohort.cohort import Cohort, Scan, Schema
from neurocause.cohort.columns import (
    ANATOMY,
    EVERY_MAP,
    GREY,
    MATRICES,
    SCAN_COLUMNS,
    VOLUME_COLUMNS,
    Column,
    can_hold_maps,
    is_measured,
    with_their_source,
)
from neurocause.cohort.descriptions import Description, descriptions_path
from neurocause.cohort.formats.atlas import AAL_REGIONS
from neurocause.cohort.matrix_keys import MatrixKeys
from neurocause.cohort.matrix_screening import screen_matrices
from neurocause.cohort.preparation import ALIGNED, ROUTES, SUPPLIED, Preparation
from neurocause.cohort.questions import require_answers
from neurocause.cohort.raw import MNI_BRAIN, RawScan, misses, screen_bold, screen_raw_t1
from neurocause.cohort.screening import Screening
from neurocause.cohort.series_screening import screen_series
from neurocause.cohort.volume_screening import MAPS, names_grey_matter, screen_volumes
from neurocause.errors import InputError, raise_problems, some
from neurocause.files import json_hash
from neurocause.settings import Settings

MEAN_FD = "mean_fd"
WAITING = "Awaiting preprocessing"
_UNLIKE = "Prepared unlike the training scans"


def with_scans(
    cohort: Cohort, wanted: Collection[str], entries: Mapping[str, Any], like: Schema | None, settings: Settings
) -> Cohort:
    """Replace the names of files by scans, in the `wanted` columns. `entries` is the JSON file."""
    cohort = _with_own_descriptions(cohort, entries) if like else cohort
    columns, further = cohort.schema.columns, cohort.schema.further_scans
    wanted = [*wanted, *cohort.schema.map_columns] if EVERY_MAP in wanted else wanted
    usable = [name for name in cohort.schema.scan_columns if name in columns and columns[name].role == "input"]
    cells = {name: cohort.rows[name].dropna() for name in usable if cohort.has(name).any()}
    # The record of the T1 says how its anatomy was measured, also where its volumes are not opened.
    recorded = with_their_source(wanted)
    records = {
        name: record
        for name in cells
        if name in (*recorded, "bold")
        and name not in further
        and (record := preparation.read_record(cohort.path, name, entries.get(name)))
    }
    ready = {"timeseries", *further, *records}
    if "t1w" in cells:
        cohort = _with_kind_of_map(cohort, cells["t1w"], like)
        if cohort.schema.columns["t1w"].described.preprocessed or cohort.schema.map_of("t1w"):
            ready.add("t1w")
        if "t1w" not in ready and _wants_anatomy(wanted, cohort, like):
            wanted = [*wanted, "t1w"]
    source = cohort
    problems = [
        f'{descriptions_path(cohort.path)}: {name} has the key "Map", but a column of that name holds something else. '
        "Remove the key, or give the column of maps another name."
        for name, column in columns.items()
        if column.described.map and not can_hold_maps(name)
    ]
    if like and like.has_anatomy and "t1w" in records and records["t1w"].settings.warp:
        problems += _measured_under_other_names(cohort, like)
    raise_problems(problems)
    cohort = replace(
        cohort,
        rows=cohort.rows.drop(columns=list(cohort.schema.scan_columns), errors="ignore"),
        schema=replace(cohort.schema, prepared={name: records[name] for name in records if name in recorded}),
    )
    for name in [name for name in cells if name in wanted and name in ready]:
        try:
            if name == MATRICES:
                keys = MatrixKeys.of(entries.get(name), descriptions_path(cohort.path))
                cohort = _with_matrices(cohort, cells[name], keys, like, settings)
            else:
                cohort = with_files(cohort, cells[name], like, settings)
        except InputError as error:
            problems += error.problems
    try:
        raw = {name: cells[name] for name in cells if name not in ready}
        cohort = _with_raw(cohort, source.rows, raw, wanted, like)
        remarks = _agreement(cohort, like)
    except InputError as error:
        problems += error.problems
    raise_problems(problems)
    return cohort.remarking(*remarks)


def _wants_anatomy(wanted: Collection[str], cohort: Cohort, like: Schema | None) -> bool:
    """Whether one of the `wanted` inputs is to be measured in the T1."""
    if like:
        return like.has_anatomy and any(map(is_measured, wanted))
    return any(is_measured(name) and name not in (*cohort.schema.blocks, *cohort.rows) for name in wanted)


def _measured_under_other_names(cohort: Cohort, like: Schema) -> list[str]:
    """A measure takes a longer name where the user's table has its own, and so may differ between two cohorts."""
    ours = [name for name, column in like.columns.items() if column.block == ANATOMY or is_measured(name)]
    plain = [name.removeprefix(f"{ANATOMY}_") for name in ours]
    if differing := [name for name in plain if (f"{ANATOMY}_{name}" in cohort.rows) != (f"{ANATOMY}_{name}" in ours)]:
        return [
            f"{cohort.path}: of this table and the training cohort, only one had its own column {some(differing, 3)} "
            "before it was preprocessed, so the measures have other names in each. Give the table of raw scans instead."
        ]
    return []


def _with_own_descriptions(cohort: Cohort, entries: Mapping[str, Any]) -> Cohort:
    """A new cohort's columns are described as in training, but its maps may be stored otherwise, or be others."""
    columns = dict(cohort.schema.columns)
    for name in cohort.schema.map_columns:
        own = Description.of(entries.get(name, {}))
        described = own.model_copy(update={"map": own.map or cohort.schema.map_of(name)})
        columns[name] = columns[name].model_copy(update={"described": described})
    return replace(cohort, schema=replace(cohort.schema, columns=columns))


def _with_kind_of_map(cohort: Cohort, cells: pd.Series, like: Schema | None) -> Cohort:
    """Grey-matter maps that the JSON file does not mark are known by their names. A model keeps its own reading."""
    column = cohort.schema.columns["t1w"]
    if column.described.map or (like and not like.map_of("t1w")) or not any(map(names_grey_matter, cells)):
        return cohort
    if others := [row for row, cell in cells.items() if not names_grey_matter(cell)]:
        raise InputError(
            f"{cohort.path}, column t1w: some files are named as grey-matter maps, but not those in rows "
            f'{some(others)}. Use one kind of image. If all are such maps, add "t1w": {{"Map": "grey"}} to the '
            "JSON file."
        )
    column = column.model_copy(update={"described": column.described.model_copy(update={"map": "grey"})})
    schema = replace(cohort.schema, columns=cohort.schema.columns | {"t1w": column})
    return replace(cohort, schema=schema).remarking(
        "By their names, t1w holds grey-matter maps, which keep their values."
    )


def with_files(cohort: Cohort, cells: pd.Series, like: Schema | None, settings: Settings) -> Cohort:
    """Open and check files that need no more preprocessing. They become the column that `cells` is named for."""
    if cells.name == "timeseries":
        screening, regions, named = screen_series(cohort.path, cells, like, settings)
        schema = replace(cohort.schema, regions=regions, regions_named=named)
    else:
        described = cohort.schema.columns[str(cells.name)].described
        screening, view = screen_volumes(cohort.path, cells, described, like, settings)
        if screening.column in VOLUME_COLUMNS:
            schema = replace(cohort.schema, field_of_view=view)
        else:
            views = cohort.schema.map_views | ({screening.column: view} if view else {})
            schema = replace(cohort.schema, map_views=views)
    return _with_screened(cohort, screening, schema)


def _with_matrices(
    cohort: Cohort, cells: pd.Series, keys: MatrixKeys, like: Schema | None, settings: Settings
) -> Cohort:
    screening, matrices, questions = screen_matrices(cohort.path, cells, keys, like, settings)
    cohort = _with_screened(cohort, screening, replace(cohort.schema, matrices=matrices))
    if like:  # `predict` asks nothing later
        require_answers(cohort.path, questions)
    return replace(cohort, questions=(*cohort.questions, *questions))


def _with_screened(cohort: Cohort, screening: Screening, schema: Schema) -> Cohort:
    raise_problems(screening.problems)
    hashes = {**cohort.hashes, screening.column: json_hash([scan.digest for scan in screening.scans.values()])}
    if screening.column == "t1w" and (kind := schema.map_of("t1w")):
        hashes["map"] = kind
    rows = cohort.rows.assign(**{screening.column: pd.Series(screening.scans, dtype=object)})
    return (
        replace(cohort, rows=rows, schema=schema, hashes=hashes)
        .remarking(*screening.remarks)
        .noting(screening.exclusions)
    )


def scans_in(cohort: Cohort, column: str, kind: type) -> dict[int, Any]:
    """A column's `Scan`s or `RawScan`s, by row number."""
    cells = cohort.rows[column] if column in cohort.rows else pd.Series()
    return {row: scan for row, scan in zip(cells.index, cells, strict=True) if isinstance(scan, kind)}


def plan(cohort: Cohort, column: str, like: Schema | None) -> Preparation | None:
    """How a column will have been made, once its waiting scans are preprocessed."""
    recorded = cohort.schema.prepared.get(column)
    routes = {scan.route for scan in scans_in(cohort, column, RawScan).values()}
    if not routes:
        return recorded
    if column == "bold" and ALIGNED in routes:  # their amplitudes owe nothing to our settings
        routes = routes - {ALIGNED} | {SUPPLIED}
    new = preparation.intended(column, routes, cohort.preprocessing, _model_for(cohort, column, like))
    if not scans_in(cohort, column, Scan):
        return new
    new = preparation.joined(new, recorded)
    if recorded and (unlike := preparation.differences(column, replace(new, routes=recorded.routes), recorded)):
        raise InputError(
            f"{cohort.path}, column {column}: the new scans would be prepared unlike those already in it "
            f"({'; '.join(unlike)}). Remove those settings, or preprocess all of them again."
        )
    return new


def what_t1_will_add(cohort: Cohort) -> list[str]:
    """A remark for `check`, which preprocesses nothing."""
    if not scans_in(cohort, "t1w", RawScan) or not cohort.preprocessing.warp:
        return []
    return [f"It would also measure the block {ANATOMY} and the maps {GREY} in the T1, and add pipelines on them."]


def _model_for(cohort: Cohort, column: str, like: Schema | None) -> Preparation | None:
    return cohort.schema.prepared.get(column) or (like.prepared.get(column) if like else None)


def _with_raw(
    cohort: Cohort, rows: pd.DataFrame, raw: Mapping[str, pd.Series], wanted: Collection[str], like: Schema | None
) -> Cohort:
    """`rows` still holds the files' names."""
    runs = rows.loc[raw["bold"].index] if "bold" in raw else rows.iloc[:0]
    # A series in the table wins over the scan that it was made from.
    has_series = "timeseries" in rows and cohort.schema.columns["timeseries"].role == "input"
    lacking = runs.index[runs["timeseries"].isna()] if has_series else runs.index
    takes_series = "timeseries" in wanted and (has_series or "timeseries" not in rows)
    lacking = lacking if takes_series else lacking[:0]
    runs = runs if "bold" in wanted else runs.loc[lacking]
    aligned = "bold" in raw and cohort.schema.columns["bold"].described.preprocessed

    t1 = Screening(cohort.path, "t1w")
    if "t1w" in raw and ("t1w" in wanted or not aligned):
        t1 = screen_raw_t1(cohort.path, raw["t1w"] if "t1w" in wanted else runs["t1w"].dropna())
    if "t1w" in raw and "t1w" in wanted:
        cohort = _awaiting(cohort.noting(t1.exclusions), "t1w", t1.scans)
    if runs.empty:
        raise_problems(t1.problems)
        return cohort

    column = "timeseries" if len(lacking) else "bold"
    made = preparation.intended(column, set(), cohort.preprocessing, _model_for(cohort, column, like))
    bold, views = screen_bold(cohort.path, runs, cohort.schema.columns["bold"].described, t1.scans, made.settings)
    cohort = cohort.noting(bold.exclusions).remarking(*bold.remarks)
    if "bold" in wanted:
        cohort = _awaiting(cohort, "bold", bold.scans)
    series = {row: scan for row, scan in bold.scans.items() if row in lacking}
    box = made.atlas.view if made.atlas else MNI_BRAIN
    apart = {row: view for row in series for view in views[row] if misses(view, box)}
    if "bold" in wanted and apart and len(apart) == len(series):
        remark = "bold does not overlap the atlas, so it gives a visual input but no region series."
        cohort = cohort.remarking(remark)
    elif len(lacking):
        for row, view in apart.items():
            text = f"it covers {view}, and does not overlap the atlas at {box}. Put both in one space"
            bold.complain(row, series[row].paths[0], text)
        cohort = _awaiting(cohort, "timeseries", series)
        if series and not cohort.schema.regions:  # AAL is not fetched until it is needed, so only its size is known
            names = made.atlas.names if made.atlas else [f"region_{n + 1}" for n in range(AAL_REGIONS)]
            cohort = replace(cohort, schema=replace(cohort.schema, regions=names))
    raise_problems(t1.problems + bold.problems)
    return cohort


def _awaiting(cohort: Cohort, column: str, scans: Mapping[int, RawScan]) -> Cohort:
    cells = pd.Series({**scans_in(cohort, column, Scan), **scans}, dtype=object)
    columns = dict(cohort.schema.columns)
    columns.setdefault(column, Column(role="input", reason="region series, made from bold"))
    counts = pd.Series([ROUTES[scan.route] for scan in scans.values()]).value_counts()
    remarks = [f"{WAITING}, for {column}: {source} in {count} rows." for source, count in counts.items()]
    rows, schema = cohort.rows.assign(**{column: cells}), replace(cohort.schema, columns=columns)
    return replace(cohort, rows=rows, schema=schema).remarking(*remarks)


def _agreement(cohort: Cohort, like: Schema | None) -> list[str]:
    """Remarks on columns of mixed origin. Scans that are unlike the training ones are an error, unless allowed."""
    remarks, problems = [], []
    for column in [name for name in SCAN_COLUMNS if cohort.has(name).any() or name in cohort.schema.prepared]:
        made = plan(cohort, column, like)
        if made and len(made.routes) > 1:
            remarks.append(f"{column} mixes {made.sources}. That is a confounder, in the column {column}_source.")
        was_trained_on = like and (like.regions if column == "timeseries" else like.field_of_view)
        if not like or not (was_trained_on or (like.has_anatomy and column == "t1w")):
            continue
        if unlike := preparation.differences(column, made, like.prepared.get(column)):
            remarks.append(f"{_UNLIKE}, in {column}: {'; '.join(unlike)}.")
            problems.append(
                f"{cohort.path}, column {column}: these scans are prepared unlike the training ones "
                f"({'; '.join(unlike)}). Prepare them the same way, or accept the risk with allow_mismatch = true "
                "under [preprocessing] in a config file."
            )
    if not cohort.preprocessing.allow_mismatch:
        raise_problems(problems)
    if like:
        _require_same_kinds(cohort, like)
    return remarks


def _require_same_kinds(cohort: Cohort, like: Schema) -> None:
    for column in like.volume_columns:
        if like.view_of(column) and cohort.has(column).any() and cohort.schema.map_of(column) != like.map_of(column):
            here, there = (MAPS.get(schema.map_of(column) or "", "T1 intensities") for schema in (cohort.schema, like))
            raise InputError(
                f"{cohort.path}, column {column}: it is described as {here}, but the training cohort as {there}. Use "
                'the same kind of image, with the same "Map" in the JSON file.'
            )
