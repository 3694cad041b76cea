"""A checked cohort, with a record of who was left out and why."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from neurocause.cohort.columns import SCAN_COLUMNS, Column, is_cognitive_test
from neurocause.cohort.formats.headers import FailedScan, reading_scan
from neurocause.cohort.formats.series import read_series
from neurocause.cohort.formats.volumes import FieldOfView, read_volume, volume_hash
from neurocause.cohort.labels import choose_classes
from neurocause.cohort.preparation import Preparation
from neurocause.errors import changed_meanwhile
from neurocause.files import array_hash
from neurocause.participants import participant_weights
from neurocause.scan_settings import Preprocessing

T = TypeVar("T")
KEYS = ["participant_id", "session_id"]
_MAX_CODES = 10
_CODED = r"(.*_)?(site|scanner|cent(er|re)|batch)(id|no|code|_.*)?|naccadc"


@dataclass(frozen=True)
class Schema:
    """How a cohort is read. A model keeps its training cohort's, and reads new cohorts by it."""

    columns: dict[str, Column]
    classes: list[str]
    regions: list[str] = field(default_factory=list)
    regions_named: bool = False
    field_of_view: FieldOfView | None = None
    prepared: dict[str, Preparation] = field(default_factory=dict)  # by column, for those that neurocause made

    @property
    def features(self) -> list[str]:
        return [name for name, column in self.columns.items() if column.role == "feature"]

    @property
    def record_columns(self) -> list[str]:
        """The features and the notes: what a summary may tell."""
        return [name for name, column in self.columns.items() if column.role in ("feature", "text")]

    @property
    def cognitive_tests(self) -> list[str]:
        return [name for name in self.features if is_cognitive_test(name, self.columns[name])]

    @property
    def declared_features(self) -> list[str]:
        """The columns that the user has vouched for with `Role: feature`."""
        return [name for name, column in self.columns.items() if column.described.role == "feature"]


@dataclass(frozen=True)
class Scan:
    """A file that passed its checks. `digest` is a hash of the numbers in it."""

    path: Path
    digest: str
    transposed: bool = False
    region_order: tuple[int, ...] = ()

    def series(self) -> np.ndarray:
        """Time by region, with regions in the cohort's order."""
        return self._as_screened(lambda path: self.arranged(read_series(path).values), array_hash)

    def volume(self) -> tuple[np.ndarray, np.ndarray]:
        """The voxels and their affine."""
        return self._as_screened(read_volume, lambda volume: volume_hash(*volume))

    def arranged(self, stored: np.ndarray) -> np.ndarray:
        values = stored.T if self.transposed else stored
        return values[:, list(self.region_order)] if values.shape[1] == len(self.region_order) else values

    def _as_screened(self, read: Callable[[Path], T], digest: Callable[[T], str]) -> T:
        """Results are cached under the digest, so they must come from the numbers that it stands for."""
        with suppress(FailedScan, FileNotFoundError), reading_scan():
            if digest(found := read(self.path)) == self.digest:
                return found
        raise changed_meanwhile(self.path)


@dataclass(frozen=True, repr=False)
class Cohort:
    """Visits sorted by participant and session, indexed by their row number in the table.

    In `rows`, numeric fields are floats, and `t1w` and `timeseries` hold a `Scan`; what is missing is NaN.
    Until a workflow has preprocessed it, a scan is a `RawScan`, in the column that it will fill.
    """

    path: Path
    rows: pd.DataFrame
    schema: Schema
    excluded: pd.DataFrame
    remarks: tuple[str, ...]
    hashes: dict[str, str]
    reading: dict[str, Any]  # the settings by which the table was read
    simulated: bool = False
    preprocessing: Preprocessing = field(default_factory=Preprocessing)  # as asked for when the table was read

    def __repr__(self) -> str:
        return f"<Cohort {self.path.name}: {len(self.rows)} rows, {len(self.excluded)} exclusions>"

    @property
    def participants(self) -> np.ndarray:
        return self.rows["participant_id"].to_numpy(dtype=str)

    @property
    def labels(self) -> np.ndarray:
        """Each row's position in `schema.classes`."""
        return self.rows["diagnosis"].map(self.schema.classes.index).to_numpy(dtype=int)

    @property
    def weights(self) -> np.ndarray:
        return participant_weights(self.participants)

    @property
    def confounders(self) -> pd.DataFrame:
        """The confounders' columns. Numbers that are only codes, such as a centre's, become categories."""
        columns = {}
        for name, column in self.schema.columns.items():
            if column.role == "confounder" and self.has(name).any():
                cells = self.rows[name]
                is_code = column.numeric and (cells.dropna() % 1 == 0).all()
                is_code = is_code and (cells.nunique() <= _MAX_CODES or re.fullmatch(_CODED, name))
                columns[name] = cells.map("{:.0f}".format, na_action="ignore").astype(object) if is_code else cells
        return pd.DataFrame(columns, index=self.rows.index)

    def has(self, column: str) -> np.ndarray:
        """Which rows have a usable value in a column."""
        if column not in self.rows:
            return np.zeros(len(self.rows), dtype=bool)
        return self.rows[column].notna().to_numpy()

    def has_any(self, columns: Sequence[str]) -> np.ndarray:
        return self.rows.reindex(columns=list(columns)).notna().any(axis=1).to_numpy()

    def remarking(self, *remarks: str) -> "Cohort":
        return replace(self, remarks=tuple(dict.fromkeys([*self.remarks, *remarks])))

    def noting(self, reasons: Mapping[int, str]) -> "Cohort":
        """Record a reason against some rows, by row number. They stay in the cohort."""
        entries = self.rows.loc[list(reasons), KEYS].assign(reason=list(reasons.values()))
        return replace(self, excluded=pd.concat([self.excluded, entries])) if reasons else self

    def without(self, rows: np.ndarray, reason: str) -> "Cohort":
        """Leave rows out. A row that already has a reason against it keeps that one."""
        unexplained = self.rows.index[rows & ~self.rows.index.isin(self.excluded.index)]
        return replace(self.noting(dict.fromkeys(unexplained, reason)), rows=self.rows[~rows])

    def ignoring(self, names: Collection[str], reason: str) -> "Cohort":
        """Keep these fields and scans from the models."""
        columns = {
            name: column.model_copy(update={"role": "ignore", "reason": reason}) if name in names else column
            for name, column in self.schema.columns.items()
        }
        rows = self.rows.drop(columns=[name for name in names if name in SCAN_COLUMNS])
        return replace(self, rows=rows, schema=replace(self.schema, columns=columns))

    def labelled(self, classes: Sequence[str] | None = None) -> "Cohort":
        """The rows with a diagnosis, or with one of `classes`."""
        cohort = self.without(~self.has("diagnosis"), "no diagnosis")
        if classes is None:
            return cohort
        chosen = choose_classes(classes, self.schema.classes)
        others = ~cohort.rows["diagnosis"].isin(chosen).to_numpy()
        cohort = cohort.without(others, f"diagnosis is not one of {', '.join(chosen)}")
        return replace(cohort, schema=replace(self.schema, classes=chosen))


def visit_name(participant: str, session: str) -> str:
    return f"{participant}_{session}" if session else participant


def file_stem(participant: str, session: str) -> str:
    """The visit's name, with what a file name cannot hold written as in a URL."""
    name = visit_name(participant, session)
    return re.sub(r'[\x00-\x1f/\\:*?"<>|%]|^\.', lambda found: f"%{ord(found[0]):02X}", name)
