"""From a table on disk to a checked cohort."""

from collections.abc import Collection, Iterator
from pathlib import Path

import pandas as pd

from neurocause.cohort import values
from neurocause.cohort.cells import ColumnReader
from neurocause.cohort.cohort import KEYS, Cohort, Schema, visit_name
from neurocause.cohort.columns import FURTHER_SCANS
from neurocause.cohort.descriptions import (
    Description,
    column_renames,
    descriptions_path,
    nearly_match,
    read_descriptions,
    read_entries,
)
from neurocause.cohort.formats.rows import column_key
from neurocause.cohort.formats.table import ID, read_labelled_table
from neurocause.cohort.identifiers import identity_key, placeholder
from neurocause.cohort.labels import order_classes
from neurocause.cohort.questions import Question
from neurocause.cohort.scans import with_scans
from neurocause.errors import InputError, raise_problems, some
from neurocause.files import file_hash, json_hash
from neurocause.settings import READING, Settings

SIMULATED = "Simulated participant"


def load_cohort(
    path: str | Path,
    settings: Settings | None = None,
    *,
    scans: Collection[str] | None = None,
    like: Schema | None = None,
) -> Cohort:
    """Read and check a cohort table, or raise one `InputError` that lists every problem.

    Only the file columns in `scans` (by default, the visual input and `timeseries`) are opened and kept.
    Of scans that need preprocessing, only the headers are read. With `like`, the schema of a training cohort,
    columns take their roles and levels from it, and scans must be prepared as its scans were.
    """
    path, settings = Path(path), settings or Settings()
    renames = column_renames(settings.columns)
    table, labels, problems = read_labelled_table(path, renames)
    problems += [
        f"{path}: no column {theirs}, which the config file names as {ours}. Correct [columns] there."
        for ours, theirs in settings.columns.items()
        if column_key(ours) not in table and like is None
    ]
    try:
        descriptions = read_descriptions(descriptions_path(path), renames, list(table.columns))
    except InputError as error:
        raise InputError(*problems, *error.problems) from None

    table["session_id"] = values.sessions(table)
    spelling = descriptions.get(ID, Description()).spelling
    if spelling == "loose":
        table[ID] = table[ID].groupby(table[ID].map(identity_key)).transform("min")
    table = table.sort_values(KEYS)
    problems += _identity_problems(path, table)
    reader = ColumnReader(path, table, labels, like)
    read = {name: reader.read(name, descriptions.get(name, Description())) for name in table.columns}
    columns = {name: each.column for name, each in read.items()}
    problems += [problem for each in read.values() for problem in each.problems]
    problems += _renamed_fields(path, list(table.columns), like) if like else []
    rows = pd.DataFrame({name: each.cells for name, each in read.items()}, index=table.index)
    levels = columns["diagnosis"].described.levels if "diagnosis" in columns else {}
    schema = Schema(columns, order_classes(rows["diagnosis"].dropna() if "diagnosis" in rows else [], levels))
    hashes = {"table": file_hash(path), "descriptions": json_hash(descriptions)}
    if limits := {
        name: (each.range, each.spelling) for name, each in descriptions.items() if each.range or each.spelling
    }:
        hashes["ranges and spellings"] = json_hash(limits)

    cohort = Cohort(
        path=path,
        rows=rows,
        schema=schema,
        excluded=rows.loc[[], KEYS].assign(reason=pd.Series(dtype=str)),
        remarks=tuple(remark for each in read.values() for remark in each.remarks),
        hashes=hashes,
        reading=settings.model_dump(include=set(READING)),
        simulated=columns[ID].described.description == SIMULATED,
        preprocessing=settings.preprocessing,
        questions=(*_spelling_questions(rows, spelling), *_group_questions(rows, schema)),
    )
    scans = [settings.visual_input, "timeseries", FURTHER_SCANS] if scans is None else scans
    try:
        cohort = with_scans(cohort, scans, read_entries(descriptions_path(path), renames), like, settings)
    except InputError as error:
        problems += error.problems
    raise_problems(problems)
    return cohort


def _identity_problems(path: Path, table: pd.DataFrame) -> list[str]:
    blank = table[ID].str.fullmatch(r"|n/a|#[^\W\d].*[!?]|#n/a", case=False)
    problems = [f"{path}, row {row}, column {ID}: empty. Fill it in or delete the row." for row in table.index[blank]]
    table = table[~blank]
    # File names are made from these, and some file systems ignore case.
    visits = [visit_name(*key).casefold() for key in table[KEYS].itertuples(index=False)]
    for _, twins in table.groupby(pd.Series(visits, index=table.index, dtype=object)):
        if len(twins) > 1:
            problems.append(
                f"{path}, rows {some(sorted(twins.index))}: duplicate rows for {twins[ID].iloc[0]}. "
                "Delete the repeats, or give each visit its own session_id."
            )
    return problems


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
    return [
        f"{path}: no column {wanted}, as in training, but there is {name}. Rename it or, if it is another measure, "
        f"add an empty column {wanted}."
        for wanted in like.features
        if wanted not in names
        for name in names
        if name not in like.columns and nearly_match(wanted, name)
    ]
