"""X: the named inputs of some visits. A data set is lazy, can be sliced by rows, and holds no outcome."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import Schema
from neurocause.cohort.sampling import Sampling
from neurocause.errors import InputError
from neurocause.features.edges import edge_features
from neurocause.features.tissue_fractions import Tissues
from neurocause.files import array_hash
from neurocause.lazy_array import LazyArray
from neurocause.summaries.facts import Sentence

T = TypeVar("T")
RECORD = "record"  # the input that holds the clinical fields
SERIES = "timeseries"
Rows = Any  # a mask, positions or a slice


@dataclass(frozen=True)
class Input:
    """One kind of data, with a row per visit."""

    _memo: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    @property
    def present(self) -> np.ndarray:
        """(rows,): which visits have it."""
        raise NotImplementedError

    def digests(self) -> np.ndarray:
        """(rows,): a hash of each row's content."""
        raise NotImplementedError

    def flat(self) -> Any:
        """(rows, ...) numbers, for a model that treats them all alike."""
        raise NotImplementedError

    def __getitem__(self, rows: Rows) -> Self:
        raise NotImplementedError

    def __len__(self) -> int:
        return len(self.present)

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """Call `make` only the first time that `key` is asked for, so that predictors share what is made from this."""
        if key not in self._memo:
            self._memo[key] = make()
        return self._memo[key]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_memo": {}}


@dataclass(frozen=True)
class Table(Input):
    """A (visits, fields) `frame` of numbers and categories, in which NaN is missing.

    `schema` describes them. `identifiers` are the columns whose values a summary must not repeat. `sentences` are
    each row's summary, once it is written.
    """

    frame: pd.DataFrame
    schema: Schema | None = None
    identifiers: tuple[str, ...] = ()
    sentences: list[list[Sentence]] | None = None

    @property
    def present(self) -> np.ndarray:
        return self.frame.notna().any(axis=1).to_numpy()

    def digests(self) -> np.ndarray:
        told = pd.Series(self.sentences or "", index=self.frame.index).map(repr)
        return _row_hashes(pd.concat([self.frame, told], axis=1))

    def flat(self) -> pd.DataFrame:
        return self.frame

    def without(self, *names: str) -> "Table":
        """As if the fields with these `names` had not been recorded."""
        sentences = self.sentences and [[each for each in row if each.column not in names] for row in self.sentences]
        hidden = dict.fromkeys(self.frame.columns.intersection(names), np.nan)
        return replace(self, frame=self.frame.assign(**hidden), sentences=sentences)

    def __getitem__(self, rows: Rows) -> Self:
        positions = np.arange(len(self.frame))[rows]
        sentences = None if self.sentences is None else [self.sentences[row] for row in positions]
        return replace(self, frame=self.frame.iloc[positions], sentences=sentences)

    def __len__(self) -> int:
        return len(self.frame)


@dataclass(frozen=True)
class Files(Input):
    """A file per visit, not yet read. Each of `files` has a `path` and a `digest`, or is NaN.

    `place` names the column in messages. Series also have `repetition_times` in seconds, and perhaps a `cut` that
    every predictor must keep to.
    """

    files: pd.Series
    place: str = ""
    repetition_times: pd.Series | None = None
    cut: Sampling = field(default_factory=Sampling)

    @property
    def present(self) -> np.ndarray:
        return self.files.notna().to_numpy()

    def digests(self) -> np.ndarray:
        digests = self.files.map(lambda file: file.digest, na_action="ignore")
        return _row_hashes(pd.DataFrame({"file": digests, "tr": self.repetition_times, "cut": repr(self.cut)}))

    def __getitem__(self, rows: Rows) -> Self:
        times = None if self.repetition_times is None else self.repetition_times.iloc[rows]
        return replace(self, files=self.files.iloc[rows], repetition_times=times)


@dataclass(frozen=True)
class Arrays(Input):
    """An array of one shape per visit: `values` is (visits, ...).

    `origins` are (visits,) hashes of how each was made, which save hashing the values.
    """

    values: LazyArray
    origins: np.ndarray | None = None

    @property
    def present(self) -> np.ndarray:
        return self.values.present

    def digests(self) -> np.ndarray:
        if self.origins is not None:
            return self.origins
        return _row_hashes(pd.DataFrame([array_hash(row) for row in self.values]))

    def flat(self) -> Any:
        return self.values

    def hidden(self) -> Self:
        """As if no visit had it."""
        return replace(self, values=replace(self.values, rows=np.full(len(self), -1)))

    def __getitem__(self, rows: Rows) -> Self:
        return replace(self, values=self.values[rows], origins=None if self.origins is None else self.origins[rows])


@dataclass(frozen=True)
class Volumes(Arrays):
    """`values` is (visits, x, y, z) on one grid: T1 intensities or, if they `are_maps`, measurements in their units.

    `origins` are (visits,) hashes of how each was made. `tissues` are the fractions in T1 intensities, if sought.
    """

    are_maps: bool = False
    tissues: Tissues | None = None

    def hidden(self) -> Self:
        return replace(super().hidden(), tissues=None)

    def __getitem__(self, rows: Rows) -> Self:
        return replace(super().__getitem__(rows), tissues=self.tissues and self.tissues[rows])


@dataclass(frozen=True)
class Matrices(Arrays):
    """Networks: `values` is (visits, regions, regions) with row = source, and NaN marks a missing region.

    Unless they are `directed`, a pair of regions is one feature. `origins` are (visits,) hashes of how each was made.
    """

    directed: bool = False

    def flat(self) -> np.ndarray:
        return edge_features(np.asarray(self.values, np.float32), self.directed)


class Dataset:
    """Named inputs with the same rows.

    Parameters
    ----------
    inputs : mapping of name to `Input`, data frame or array
        A data frame or a series is a table of fields. An array is (rows, ...), and a row that is all NaN is absent.
        Rows are matched by position.
    source : str
        Where the rows come from, for messages.

    `X["t1w"]` is one input, and `X[mask]` or `X[positions]` a data set of those rows.
    """

    def __init__(self, inputs: Mapping[str, Input | pd.DataFrame | np.ndarray], source: str = "X") -> None:
        require_same_order(inputs)
        self.inputs, self.source = {name: _as_input(name, each) for name, each in inputs.items()}, source
        lengths = {name: len(each) for name, each in self.inputs.items()}
        if len(set(lengths.values())) != 1:
            raise InputError(f"A data set needs one or more inputs with equal numbers of rows, not {lengths}.")

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return Dataset({name: each[key] for name, each in self.inputs.items()}, self.source)
        if key not in self.inputs:
            raise InputError(f"{self.source} has no input {key}. Its inputs are: {', '.join(self.inputs)}.")
        return self.inputs[key]

    def __len__(self) -> int:
        return len(next(iter(self.inputs.values())))

    def __repr__(self) -> str:
        return f"<Dataset of {len(self)} rows: {', '.join(self.inputs)}>"

    def of_kind(self, kind: type[T]) -> Iterator[tuple[str, T]]:
        """The inputs of one `kind`, such as `Table`, with their names."""
        return ((name, each) for name, each in self.inputs.items() if isinstance(each, kind))

    def replacing(self, inputs: Mapping[str, Input]) -> "Dataset":
        """With these `inputs` added, or in place of those of the same names."""
        return Dataset({**self.inputs, **inputs}, self.source)

    def digests(self) -> np.ndarray:
        """(rows, inputs) hashes of the content."""
        return np.column_stack([each.once("digests", each.digests) for each in self.inputs.values()])


def require_same_order(parts: Mapping[str, Any]) -> None:
    """Rows are matched by position, so refuse pandas objects among the named `parts` whose indexes contradict that."""
    indexes = {name: each.index for name, each in parts.items() if isinstance(each, pd.DataFrame | pd.Series)}
    for (one, ours), (other, theirs) in combinations(indexes.items(), 2):
        if len(ours) == len(theirs) and not ours.equals(theirs) and set(ours) == set(theirs):
            raise InputError(
                f"{one} and {other} have the same index in different orders, but rows are matched by position. "
                "Put them in one order or, if their positions do match, reset the index."
            )


def _as_input(name: str, data: Input | pd.DataFrame | np.ndarray) -> Input:
    if isinstance(data, Input):
        return data
    if isinstance(data, pd.DataFrame | pd.Series):
        frame = pd.DataFrame(data).rename(columns=str)
        if frame.columns.has_duplicates:
            raise InputError(f"Input {name} has several columns of one name. Rename all but one.")
        _require_finite(name, frame.select_dtypes("number").to_numpy(dtype=float, na_value=np.nan))
        return Table(frame)
    try:
        array = np.asarray(data, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"Input {name} must be a data frame, or numbers of one shape for every row.") from None
    _require_finite(name, array)
    return Arrays(LazyArray.of(array, ~np.isnan(array.reshape(len(array), -1)).all(axis=1), np.nan))


def _require_finite(name: str, values: np.ndarray) -> None:
    if np.isinf(values).any():
        raise InputError(f"Input {name} has infinite values. Write what is missing as NaN.")


def _row_hashes(frame: pd.DataFrame) -> np.ndarray:
    return pd.util.hash_pandas_object(frame.set_axis(range(frame.shape[1]), axis=1), index=False).to_numpy()
