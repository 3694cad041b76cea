"""From a table, on disk or in memory, to a checked cohort."""

import copy
import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from neurocause.cohort import values
from neurocause.cohort.blocks import with_blocks
from neurocause.cohort.cells import ColumnReader
from neurocause.cohort.cohort import KEYS, Cohort, Schema
from neurocause.cohort.columns import EVERY_MAP, MATRICES
from neurocause.cohort.descriptions import (
    Description,
    column_renames,
    descriptions_place,
    nearly_match,
    parse_descriptions,
)
from neurocause.cohort.formats.rows import column_key
from neurocause.cohort.formats.table import ID
from neurocause.cohort.head_size import head_size_remarks
from neurocause.cohort.identifiers import identity_key, placeholder
from neurocause.cohort.joining import Join, joined_names
from neurocause.cohort.keys import ROWS_AS_IDS, identity_problems, require_one_row_each, row_ids
from neurocause.cohort.labels import order_classes
from neurocause.cohort.origin import UNMATCHED, Origin
from neurocause.cohort.questions import Question
from neurocause.cohort.scans import with_scans
from neurocause.cohort.sheets import Sheet, read_sheet
from neurocause.errors import InputError, raise_problems, some
from neurocause.files import json_hash
from neurocause.settings import READING, Settings

SIMULATED = "Simulated participant"


def load_cohort(
    path: str | Path | pd.DataFrame,
    settings: Settings | None = None,
    *,
    scans: Collection[str] | None = None,
    like: Schema | None = None,
    descriptions: Mapping[str, Any] | None = None,
) -> Cohort:
    """Read and check a cohort table, or raise one `InputError` that lists every problem.

    Parameters
    ----------
    path : path or DataFrame
        A row per visit. A DataFrame's paths start from the working directory, and its rows are numbered from 0.
    settings : Settings
        Its `tables` are joined, and its `blocks` assigned.
    scans : names
        The file columns to open and keep; by default, the visual input, `timeseries`, matrices and maps. Of scans
        that need preprocessing, only the headers are read.
    like : Schema
        A training cohort's. Columns take their roles, levels and blocks from it, and scans must be prepared as its
        scans were.
    descriptions : mapping
        Entries by column, as in the JSON file, over which they win: `{"mmse": {"Missing": [99]}}`.
    """
    settings = settings or Settings()
    if not isinstance(path, str | os.PathLike | pd.DataFrame):
        raise InputError(f"A cohort is the path of a table, or a pandas DataFrame, not a {type(path).__name__}.")
    frame = path.copy() if isinstance(path, pd.DataFrame) else None
    source = path if isinstance(path, pd.DataFrame) else Path(path)
    sheet = read_sheet(source, column_renames(settings.columns), descriptions)
    has_ids = ID in sheet.cells
    if not has_ids:
        if like is None and (named := settings.columns.get(ID)):
            raise InputError(f"{sheet.path}: no column {named}, which the settings name as {ID}. Correct `columns`.")
        sheet = replace(sheet, cells=pd.concat([row_ids(sheet.cells.index, like is not None), sheet.cells], axis=1))
    cohort, join, problems = _read(sheet, settings, like)
    if frame is not None and not has_ids:
        require_one_row_each(frame, cohort, has_tables=bool(settings.tables))
        cohort = cohort.remarking(ROWS_AS_IDS)
    unmatched = pd.DataFrame(join.unmatched, columns=UNMATCHED)
    given = copy.deepcopy(dict(descriptions or {}))
    origin = Origin(frame, given, settings.tables, settings.blocks, sheet.entries | join.entries, unmatched)
    cohort = replace(cohort, origin=origin)
    scans = [settings.visual_input, "timeseries", MATRICES, EVERY_MAP] if scans is None else scans
    try:
        cohort = with_scans(cohort, scans, sheet.entries, like, settings)
    except InputError as error:
        problems += error.problems
    raise_problems(problems)
    return cohort if like else cohort.remarking(*head_size_remarks(cohort))


def _read(sheet: Sheet, settings: Settings, like: Schema | None) -> tuple[Cohort, Join, list[str]]:
    """The cohort with its tables joined and its scans still names, and the problems so far."""
    path, table, renames = sheet.path, sheet.cells, column_renames(settings.columns)
    problems = list(sheet.problems)
    try:
        others = {block: [read_sheet(each, renames) for each in own] for block, own in settings.tables.items()}
        names = list(dict.fromkeys([*table.columns, *joined_names(others)]))
        problems += [
            f"{path}: no column {theirs}, which the config file names as {ours}. Correct [columns] there."
            for ours, theirs in settings.columns.items()
            if column_key(ours) not in names and like is None
        ]
        descriptions = parse_descriptions(sheet.entries, descriptions_place(path), names)
    except InputError as error:
        raise InputError(*problems, *error.problems) from None

    table["session_id"] = values.sessions(table)
    spelling = descriptions.get(ID, Description()).spelling
    if spelling == "loose":
        table[ID] = table[ID].groupby(table[ID].map(identity_key)).transform("min")
    table = table.sort_values(KEYS)
    problems += identity_problems(path, table)
    reader = ColumnReader(path, table, sheet.labels, like)
    read = {name: reader.read(name, descriptions.get(name, Description())) for name in table.columns}
    join = Join(table[KEYS], read, sheet.entries, like)
    for block, other in [(block, other) for block, own in others.items() for other in own]:
        try:
            join.add(block, other)
        except InputError as error:
            problems += error.problems
    problems += [problem for each in join.read.values() for problem in each.problems]
    columns = {name: each.column for name, each in join.read.items()}
    if like:
        problems += _renamed_fields(path, list(columns), like)
    elif not problems:  # a pattern could match nothing only because its table was not joined
        columns = with_blocks(columns, {name: join.block_of(name) for name in join.blocks}, settings.blocks)
    rows = pd.DataFrame({name: each.cells for name, each in join.read.items()}, index=table.index)
    levels = columns["diagnosis"].described.levels if "diagnosis" in columns else {}
    schema = Schema(columns, order_classes(rows["diagnosis"].dropna() if "diagnosis" in rows else [], levels))
    cohort = Cohort(
        path=path,
        rows=rows,
        schema=schema,
        excluded=rows.loc[[], KEYS].assign(reason=pd.Series(dtype=str)),
        remarks=(*(remark for each in join.read.values() for remark in each.remarks), *join.remarks),
        hashes=_hashes(sheet, descriptions, join, schema),
        reading=settings.model_dump(include=set(READING)),
        simulated=columns[ID].described.description == SIMULATED,
        preprocessing=settings.preprocessing,
        questions=(*_spelling_questions(rows, spelling), *_group_questions(rows, schema)),
    )
    return cohort, join, problems


def _hashes(sheet: Sheet, descriptions: dict[str, Description], join: Join, schema: Schema) -> dict[str, str]:
    hashes = {"table": sheet.digest, "descriptions": json_hash(descriptions)}
    if limits := {
        name: (each.range, each.spelling) for name, each in descriptions.items() if each.range or each.spelling
    }:
        hashes["ranges and spellings"] = json_hash(limits)
    hashes |= {f"table {block}": json_hash(digests) for block, digests in join.digests.items()}
    if schema.blocks:
        hashes["blocks"] = json_hash(schema.blocks)
    return hashes


def _spelling_questions(rows: pd.DataFrame, spelling: str | None) -> Iterator[Question]:
    ids = rows[ID].drop_duplicates()
    alike = [" and ".join(same) for same in ids.groupby(ids.map(identity_key)).agg(list) if len(same) > 1]
    if alike and not spelling:
        answers = {"If they are one person": {"Spelling": "loose"}, "If they are not": {"Spelling": "exact"}}
        yield Question(ID, f"{some(alike, 3)} differ only in padding, punctuation or letter case.", answers)


def _group_questions(rows: pd.DataFrame, schema: Schema) -> Iterator[Question]:
    for name in schema.with_role("group"):
        described = schema.columns[name].described
        if not described.role and (value := placeholder(rows.set_index(ID)[name].dropna())):
            answers: dict[str, dict[str, object]] = {
                "If it means that they have no group": {"Missing": [*described.missing, value]},
                "If they are one group": {"Role": "group"},
                "If the column does not link people": {"Role": "ignore"},
            }
            yield Question(name, f"far more participants share {value!r} than any other value.", answers)


def _renamed_fields(path: Path, names: list[str], like: Schema) -> list[str]:
    """A field under another spelling would count as not recorded."""
    strangers = [name for name in names if name not in like.columns]
    return [
        f"{path}: no column {wanted}, as in training, but there is {name}. Rename it or, if it is another measure, "
        f"add an empty column {wanted}."
        for wanted in like.features
        if wanted not in names
        for name in strangers
        if nearly_match(wanted, name)
    ]
