"""A checked cohort, with a record of who was left out and why."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from neurocause.cohort.columns import (
    DROPOUT_WEIGHT,
    MATRICES,
    SCAN_COLUMNS,
    SKULL,
    TRAITS,
    VOLUME_COLUMNS,
    Column,
    is_cognitive_test,
)
from neurocause.cohort.formats.headers import FailedScan, reading_scan
from neurocause.cohort.formats.series import read_series
from neurocause.cohort.formats.stored_series import Series
from neurocause.cohort.formats.timing import repetition_times
from neurocause.cohort.formats.volumes import FieldOfView
from neurocause.cohort.labels import are_stages, arrange_chosen, choose_classes, healthiest
from neurocause.cohort.origin import Origin
from neurocause.cohort.outcome import Outcome
from neurocause.cohort.preparation import Preparation
from neurocause.cohort.questions import Question
from neurocause.cohort.region_order import correlations
from neurocause.cohort.series import with_censored_frames
from neurocause.cohort.vocabulary import kind_of
from neurocause.errors import InputError, changed_meanwhile, some
from neurocause.files import array_hash, json_hash
from neurocause.participants import participant_weights
from neurocause.scan_settings import Preprocessing
from neurocause.tasks.classification import Classification
from neurocause.tasks.task import Task

T = TypeVar("T")
KEYS = ["participant_id", "session_id"]
_MAX_CODES = 10


@dataclass(frozen=True)
class MatrixSchema:
    """How a cohort's ready-made matrices are read. Their `regions` need not be those of its series.

    scale        `r` if they are correlations once read, or `other` if they are used as stored
    source_axis  `rows` or `columns` of the files; empty if the matrices are not directed
    looks        the scale on which the files of each look were stored; empty where a new file's may be another
    """

    regions: list[str]
    regions_named: bool
    scale: str
    source_axis: str
    looks: dict[str, str]

    @property
    def directed(self) -> bool:
        return bool(self.source_axis)


@dataclass(frozen=True)
class Schema:
    """How a cohort is read. A model keeps its training cohort's, and reads new cohorts by it.

    Parameters
    ----------
    columns : dict of name to Column
    classes : list of str
        The diagnoses, in the order of labels and probabilities.
    regions : list of str
        Those of the series, in order.
    regions_named : bool
        Whether those names come from the files or an atlas.
    field_of_view : FieldOfView
        The box that the `t1w` or `bold` volumes cover.
    prepared : dict of column to Preparation
        How neurocause preprocessed the scans, where it did.
    stated_reference : str
        The healthy class as the user gave it, where the names do not say.
    matrices : MatrixSchema
        How ready-made matrices are read, if there are any.
    map_views : dict of column to FieldOfView
        The box that each of the `map_columns` covers.
    outcome : Outcome
        What is predicted, if it is not the diagnosis.
    """

    columns: dict[str, Column]
    classes: list[str]
    regions: list[str] = field(default_factory=list)
    regions_named: bool = False
    field_of_view: FieldOfView | None = None
    prepared: dict[str, Preparation] = field(default_factory=dict)
    stated_reference: str | None = None
    matrices: MatrixSchema | None = None
    map_views: dict[str, FieldOfView] = field(default_factory=dict)
    outcome: Outcome | None = None

    @property
    def target(self) -> str:
        """What is predicted, in a sentence."""
        return "the diagnosis" if self.outcome is None else "the outcome"

    @property
    def outcome_units(self) -> str:
        """Those of the number or the time that is predicted, if they are stated."""
        return self.columns[self.outcome.column].described.units if self.outcome else ""

    @property
    def target_columns(self) -> list[str]:
        return ["diagnosis"] if self.outcome is None else self.outcome.columns

    @property
    def levels(self) -> dict[str, str]:
        """What the classes mean."""
        return self.columns["diagnosis"].described.levels if "diagnosis" in self.columns else {}

    @property
    def reference(self) -> str | None:
        """The healthy class, or the earliest stage; None if nothing says which that is."""
        return self.stated_reference or healthiest(self.classes, self.levels)

    @property
    def positive(self) -> str | None:
        """The patients, if there are two classes and it is known which they are."""
        if self.outcome or len(self.classes) != 2 or self.reference is None:
            return None
        return next(name for name in self.classes if name != self.reference)

    @property
    def staged(self) -> bool:
        return self.outcome is None and are_stages(self.classes, self.levels)

    @property
    def ordered(self) -> bool:
        """Whether the order of the classes means anything: it may be only the alphabet's."""
        are_numbers = all(re.fullmatch(r"-?[\d.]+", name) for name in self.classes)
        return bool(len(self.classes) <= 2 or self.staged or self.levels or self.stated_reference or are_numbers)

    @property
    def site(self) -> str | None:
        """The column of sites, under any usual name."""
        named = [name for name in self.with_role("confounder") if kind_of(name) == "site"]
        return "site" if "site" in named else next(iter(named), None)

    def trait(self, trait: str) -> str | None:
        """The column of a `trait`, "age" or "sex": the one with that Role, or else the one with the plainest name."""
        declared = [name for name, column in self.columns.items() if column.described.role == trait]
        usable = [name for name in self.columns if kind_of(name) == trait and self.columns[name].reason != "empty"]
        named = sorted(usable, key=lambda name: (trait not in name, not self.columns[name].numeric, len(name)))
        return next((name for name in [*declared, *named] if name not in self.target_columns), None)

    @property
    def demographics(self) -> list[str]:
        return [name for name in map(self.trait, TRAITS) if name]

    @property
    def has_anatomy(self) -> bool:
        """Whether neurocause measured volumes and grey matter in the T1 scans."""
        return "t1w" in self.prepared and self.prepared["t1w"].settings.warp

    @property
    def knows_skulls(self) -> list[bool]:
        """Of a model: whether its raw T1 scans came with the skull, without it, or both."""
        if SKULL not in self.columns:
            return [True]
        return [False] if self.columns[SKULL].role == "ignore" else [False, True]

    @property
    def map_columns(self) -> tuple[str, ...]:
        """The columns of maps under names of the user's own."""
        inputs = [name for name in self.with_role("input") if name not in SCAN_COLUMNS]
        return tuple(name for name in inputs if self.columns[name].described.map)

    @property
    def volume_columns(self) -> tuple[str, ...]:
        """The columns that can hold volumes."""
        return (*VOLUME_COLUMNS, *self.map_columns)

    @property
    def further_scans(self) -> tuple[str, ...]:
        """The columns of matrices and maps, which need no preprocessing."""
        return (MATRICES, *self.map_columns) if MATRICES in self.with_role("input") else self.map_columns

    @property
    def scan_columns(self) -> tuple[str, ...]:
        """The columns that can hold a `Scan`."""
        return (*SCAN_COLUMNS, *self.further_scans)

    def view_of(self, column: str) -> FieldOfView | None:
        """The box that the volumes in `column` cover, once they are opened."""
        return self.field_of_view if column in VOLUME_COLUMNS else self.map_views.get(column)

    def map_of(self, column: str) -> str | None:
        """The kind of map that `column` holds, if any: "grey", "pet" or "other"."""
        return self.columns[column].described.map if column in self.columns else None

    def regions_of(self, column: str) -> list[str]:
        """The regions of the matrices if `column` is "connectivity", and otherwise of the series."""
        if column != MATRICES:
            return self.regions
        return self.matrices.regions if self.matrices else []

    def has_named_regions(self, column: str) -> bool:
        """Whether the names of the regions of `column` come from the files or an atlas."""
        if column != MATRICES:
            return self.regions_named
        return bool(self.matrices and self.matrices.regions_named)

    @property
    def all_regions(self) -> list[str]:
        """Those of the series and of the matrices."""
        return list(dict.fromkeys([*self.regions, *self.regions_of(MATRICES)]))

    def with_role(self, role: str) -> list[str]:
        """The names of the columns that have a `role`, such as "confounder"."""
        return [name for name, column in self.columns.items() if column.role == role]

    @property
    def features(self) -> list[str]:
        return self.with_role("feature")

    @property
    def record_columns(self) -> list[str]:
        """The features and the notes."""
        return [name for name, column in self.columns.items() if column.role in ("feature", "text")]

    @property
    def clinical_columns(self) -> list[str]:
        """The notes, and the features that are in no block."""
        return [name for name in self.record_columns if not self.columns[name].block]

    @property
    def blocks(self) -> dict[str, list[str]]:
        """The features of each block."""
        blocks: dict[str, list[str]] = {}
        for name in self.features:
            if block := self.columns[name].block:
                blocks.setdefault(block, []).append(name)
        return blocks

    @property
    def cognitive_tests(self) -> list[str]:
        return [name for name in self.features if is_cognitive_test(name, self.columns[name])]

    @property
    def declared_features(self) -> list[str]:
        """The columns that the user has vouched for with a Role."""
        return [name for name, column in self.columns.items() if column.described.role in ("feature", *TRAITS)]


@dataclass(frozen=True)
class Scan:
    """A file that passed its checks.

    Parameters
    ----------
    path : Path
    digest : str
        A hash of the numbers in it.
    transposed : bool
        Whether a series is stored as (regions, time).
    region_order : tuple of int
        The file's position of each of the cohort's regions; empty to take them as stored.
    time_points : int
        A series' length, with its censored points.
    censored : tuple of int
        The positions of the time points that are not used.
    """

    path: Path
    digest: str
    transposed: bool = False
    region_order: tuple[int, ...] = ()
    time_points: int = 0
    censored: tuple[int, ...] = ()

    @property
    def usable(self) -> np.ndarray:
        """A series' time points that are not censored."""
        return ~np.isin(np.arange(self.time_points), self.censored)

    def series(self) -> np.ndarray:
        """Time by region, with regions in the cohort's order."""
        return self._as_screened(lambda path: self.arranged(read_series(path)), array_hash)

    def correlations(self) -> np.ndarray:
        """(regions, regions), with no gaps: what the order of the regions is checked by."""
        return correlations(self.series())

    def arranged(self, stored: Series) -> np.ndarray:
        """(time, regions) in the cohort's order, from the series as it is `stored` in the file."""
        values = with_censored_frames(stored.by_time(self.transposed))
        fits = self.region_order and values.shape[1] == max(self.region_order) + 1
        return values[:, list(self.region_order)] if fits else values

    def _as_screened(self, read: Callable[[Path], T], digest: Callable[[T], str]) -> T:
        """Results are cached under the digest, so they must come from the numbers that it stands for."""
        with suppress(FailedScan, FileNotFoundError), reading_scan():
            if digest(found := read(self.path)) == self.digest:
                return found
        raise changed_meanwhile(self.path)


@dataclass(frozen=True, repr=False)
class Cohort:
    """Visits sorted by participant and session, indexed by their row number in the table.

    In `rows`, numeric fields are floats, and the schema's `scan_columns` hold a `Scan`; what is missing is NaN.
    Until a workflow has preprocessed it, a scan is a `RawScan`, in the column that it will fill.

    Parameters
    ----------
    path : Path
        The table's file.
    rows : DataFrame
    schema : Schema
        Each column's role, the classes and the regions.
    excluded : DataFrame
        Ids and a `reason`, by row number. A row that lost only a scan is here and in `rows`.
    remarks : tuple of str
        What the user should know about how it was read.
    hashes : dict
        Of the table, its descriptions and each column of scans.
    reading : dict
        The settings by which the table was read.
    simulated : bool
        Whether the data are simulated, which results then say.
    preprocessing : Preprocessing
        As asked for when the table was read.
    questions : tuple of Question
        What the descriptions must settle before training.
    origin : Origin
        What is needed to read it again.
    """

    path: Path
    rows: pd.DataFrame
    schema: Schema
    excluded: pd.DataFrame
    remarks: tuple[str, ...]
    hashes: dict[str, str]
    reading: dict[str, Any]
    simulated: bool = False
    preprocessing: Preprocessing = field(default_factory=Preprocessing)
    questions: tuple[Question, ...] = ()  # about its ids and groups; `check` adds those about its fields
    origin: Origin = field(default_factory=Origin)

    def __repr__(self) -> str:
        return f"<Cohort {self.path.name}: {len(self.rows)} rows, {len(self.excluded)} exclusions>"

    @property
    def participants(self) -> np.ndarray:
        return self.rows["participant_id"].to_numpy(dtype=str)

    @property
    def labels(self) -> np.ndarray:
        """Each row's position in `schema.classes` or, with another outcome, its stratum."""
        return self.task.strata

    @property
    def task(self) -> Task:
        """What is predicted of the rows, which must all have it."""
        if self.schema.outcome:
            return self.schema.outcome.task(self.rows)
        classes = self.schema.classes
        return Classification(self.rows["diagnosis"].map(classes.index).to_numpy(dtype=int), classes)

    @property
    def weights(self) -> np.ndarray:
        return participant_weights(self.participants)

    @property
    def dropout_weights(self) -> np.ndarray | None:
        """(rows,), if the classes' shares in the table are not those in the population."""
        if self.schema.outcome or not self.has(DROPOUT_WEIGHT).any():
            return None
        weights = pd.to_numeric(self.rows[DROPOUT_WEIGHT], errors="coerce")
        if len(wrong := weights.index[~(weights > 0)]):
            raise InputError(f"{self.path}, column {DROPOUT_WEIGHT}: rows {some(wrong)} need a number above zero.")
        return weights.to_numpy()

    @property
    def confounders(self) -> pd.DataFrame:
        """The confounders' columns, and the series' repetition time where it varies. Numbers that are only codes,
        such as a centre's, become categories."""
        columns = {}
        for name, column in self.schema.columns.items():
            if column.role == "confounder" and self.has(name).any():
                cells = self.rows[name]
                is_code = column.numeric and (cells.dropna() % 1 == 0).all()
                is_code = is_code and (cells.nunique() <= _MAX_CODES or kind_of(name) in ("site", "batch"))
                columns[name] = cells.map("{:.0f}".format, na_action="ignore").astype(object) if is_code else cells
        if (times := self.repetition_times).round(1).nunique() > 1:
            columns["tr"] = times.map("{:.1f}".format, na_action="ignore").astype(object)
        return pd.DataFrame(columns, index=self.rows.index)

    @property
    def sites(self) -> pd.Series:
        """NaN where none is given."""
        return self.confounders.get(self.schema.site or "", pd.Series(np.nan, self.rows.index, dtype=object))

    @property
    def repetition_times(self) -> pd.Series:
        """In seconds, for the rows that have a series and state one."""
        names = sorted((name for name in self.rows if kind_of(name) == "repetition time"), key=len)
        stated = self.rows.reindex(columns=names or ["tr"]).iloc[:, 0]
        return repetition_times(stated).where(self.has("timeseries"))

    @property
    def rows_digest(self) -> str:
        """Of who is in it, with the values that are trained on."""
        names = [*KEYS, *self.schema.target_columns, *self.schema.record_columns]
        names += [*self.confounders.columns.drop("tr", errors="ignore")]
        scans = [self.has(name).tolist() for name in self.schema.scan_columns]
        return json_hash([self.rows.reindex(columns=names).to_csv(index=False, float_format="%.6g"), scans])

    def has(self, column: str) -> np.ndarray:
        """(rows,): which have a usable value in `column`. None do if there is no such column."""
        if column not in self.rows:
            return np.zeros(len(self.rows), dtype=bool)
        return self.rows[column].notna().to_numpy()

    def has_any(self, columns: Sequence[str]) -> np.ndarray:
        """(rows,): which have a usable value in at least one of the `columns`."""
        return self.rows.reindex(columns=list(columns)).notna().any(axis=1).to_numpy()

    def remarking(self, *remarks: str) -> "Cohort":
        """A copy with these `remarks` added, each once."""
        return replace(self, remarks=tuple(dict.fromkeys([*self.remarks, *remarks])))

    def noting(self, reasons: Mapping[int, str]) -> "Cohort":
        """A copy with `reasons`, by row number, added to `excluded`. Those rows stay in the cohort."""
        entries = self.rows.loc[list(reasons), KEYS].assign(reason=list(reasons.values()))
        return replace(self, excluded=pd.concat([self.excluded, entries])) if reasons else self

    def without(self, rows: np.ndarray, reason: str) -> "Cohort":
        """Leave out the masked `rows` for a `reason`. A row that already has a reason against it keeps that one."""
        unexplained = self.rows.index[rows & ~self.rows.index.isin(self.excluded.index)]
        return replace(self.noting(dict.fromkeys(unexplained, reason)), rows=self.rows[~rows])

    def ignoring(self, names: Collection[str], reason: str) -> "Cohort":
        """Keep the fields and scans with these `names` from the models. `check` shows the `reason`."""
        columns = {
            name: column.model_copy(update={"role": "ignore", "reason": reason}) if name in names else column
            for name, column in self.schema.columns.items()
        }
        rows = self.rows.drop(columns=[name for name in names if name in self.schema.scan_columns])
        return replace(self, rows=rows, schema=replace(self.schema, columns=columns))

    def labelled(self, classes: Sequence[str] | None = None) -> "Cohort":
        """The rows with a diagnosis, or with one of `classes`."""
        cohort = self.without(~self.has("diagnosis"), "no diagnosis")
        if classes is None:
            return cohort
        chosen, reference = arrange_chosen(choose_classes(classes, self.schema.classes), self.schema.levels)
        others = ~cohort.rows["diagnosis"].isin(chosen).to_numpy()
        cohort = cohort.without(others, f"diagnosis is not one of {', '.join(chosen)}")
        return replace(cohort, schema=replace(self.schema, classes=chosen, stated_reference=reference))


def visit_name(participant: str, session: str) -> str:
    """The participant's id, joined to the session's if there is one."""
    return f"{participant}_{session}" if session else participant


def file_stem(participant: str, session: str) -> str:
    """The visit's name, with what a file name cannot hold written as in a URL."""
    name = visit_name(participant, session)
    return re.sub(r'[\x00-\x1f/\\:*?"<>|%]|^\.', lambda found: f"%{ord(found[0]):02X}", name)
