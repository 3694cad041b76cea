"""The kinds of input that a cohort's columns of files can be, and the data set that a cohort gives."""

from collections.abc import Collection
from dataclasses import replace

import pandas as pd

from neurocause.cohort.cohort import KEYS, Cohort, Schema
from neurocause.cohort.columns import MATRICES, SCAN_COLUMNS
from neurocause.cohort.screening import Screening
from neurocause.connectivity.methods import METHODS
from neurocause.errors import raise_problems
from neurocause.features.dataset import RECORD, SERIES, Dataset, Files, Input, Table
from neurocause.features.extractor import File
from neurocause.features.matrices import MatrixTransformer
from neurocause.features.networks import NetworkTransformer
from neurocause.features.transformer import Transformer
from neurocause.features.volumes import VolumeTransformer
from neurocause.files import file_hash, json_hash

GIVEN = "given"  # the method of ready-made matrices
# By the name of the column. Add an `Extractor` of your own here, and `name+logistic` becomes a pipeline.
INPUTS: dict[str, type[Transformer]] = {
    "t1w": VolumeTransformer,
    "bold": VolumeTransformer,
    SERIES: NetworkTransformer,
    MATRICES: MatrixTransformer,
}


def file_inputs(schema: Schema) -> dict[str, type[Transformer]]:
    """The columns of files that a cohort of this schema can have, and how each is read."""
    raise_problems(
        f"The column of maps {name} has a name that means something else in a pipeline. Rename it."
        for name in schema.map_columns
        if name in (*METHODS, GIVEN, RECORD, "clinical", "all", *schema.blocks)
    )
    return INPUTS | dict.fromkeys(schema.map_columns, VolumeTransformer)


def dataset_of(cohort: Cohort, schema: Schema | None = None) -> Dataset:
    """The inputs of a `cohort`: the `record`, each block and every kind of file, even one that no row has.

    For a new cohort, `schema` is the training cohort's.
    """
    identifiers = (*KEYS, *cohort.schema.with_role("identifier"), *cohort.schema.with_role("group"))
    schema = schema or cohort.schema
    # A transformer picks its own columns, and may need one from outside its block.
    inputs: dict[str, Input] = dict.fromkeys([RECORD, *schema.blocks], Table(cohort.rows, schema, identifiers))
    # A column called `connectivity` that names no files is a field like any other.
    rows = cohort.rows if cohort.schema.matrices else cohort.rows.drop(columns=MATRICES, errors="ignore")
    for name, files in rows.reindex(columns=list(file_inputs(schema))).items():
        inputs[str(name)] = Files(files, str(cohort.path), cohort.repetition_times if name == SERIES else None)
    return Dataset(inputs, str(cohort.path))


def with_own_files(cohort: Cohort, wanted: Collection[str] | None) -> Cohort:
    """Find and hash the files in the `wanted` columns that an `Extractor` reads. Those columns are never fields."""
    for name in [name for name in INPUTS if name not in (*SCAN_COLUMNS, MATRICES) and name in cohort.rows]:
        column = cohort.schema.columns[name].model_copy(update={"role": "input", "reason": "files of a listed kind"})
        cohort = replace(cohort, schema=replace(cohort.schema, columns=cohort.schema.columns | {name: column}))
        if name in cohort.hashes or (wanted is not None and name not in wanted):
            continue
        found = Screening(cohort.path, name)
        files = {row: File(path, digest) for row, path, digest in found.read_all(cohort.rows[name].dropna(), file_hash)}
        raise_problems(found.problems)
        hashes = cohort.hashes | {name: json_hash([file.digest for file in files.values()])}
        cohort = replace(cohort, rows=cohort.rows.assign(**{name: pd.Series(files, dtype=object)}), hashes=hashes)
    return cohort
