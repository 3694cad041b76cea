"""Rows of equal shape that are read when they are needed, so that memory does not grow with their number."""

import math
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

_BYTES_IN_MEMORY = 2**25
_VALUES_PER_BLOCK = 2**22


@dataclass(frozen=True)
class LazyArray:
    """Indexed like an array's first axis. `read` gives a row by its number in `rows`; −1 is a row of `blank`."""

    read: Callable[[int], np.ndarray]
    rows: np.ndarray
    row_shape: tuple[int, ...]
    blank: float = 0

    @classmethod
    def of(cls, values: Any, present: np.ndarray | bool = True, blank: float = 0) -> "LazyArray":
        if isinstance(values, LazyArray):
            return values
        array = np.asarray(values)
        return cls(array.__getitem__, np.where(present, np.arange(len(array)), -1), array.shape[1:], blank)

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self), *self.row_shape)

    @property
    def present(self) -> np.ndarray:
        return self.rows >= 0

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self.read(row) if row >= 0 else np.full(self.row_shape, self.blank, np.float16) for row in self.rows)

    def __getitem__(self, index: Any) -> "LazyArray":
        return replace(self, rows=self.rows[index])

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        array = np.empty(self.shape, dtype or self._dtype())
        for position, row in enumerate(self):
            array[position] = row
        return array

    def mapped(self, function: Callable[[np.ndarray], np.ndarray]) -> "LazyArray":
        """`function` is applied to a present row each time that it is read."""
        shape = function(np.zeros(self.row_shape, np.float16)).shape
        return LazyArray(lambda row: function(self.read(row)), self.rows, shape, self.blank)

    def stored(self) -> "LazyArray":
        """The same rows at half precision, computed now and read from a temporary file."""
        spool = _Spool(self[self.present], np.float16)
        rows = np.where(self.present, self.present.cumsum() - 1, -1)
        return replace(self, read=lambda row: spool.read(row, 0, spool.width).reshape(self.row_shape), rows=rows)

    def column_blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Every row's values, flattened, a few columns at a time."""
        spool = _Spool(self, self._dtype())
        step = max(1, _VALUES_PER_BLOCK // len(self))
        for start in range(0, spool.width, step):
            stop = min(start + step, spool.width)
            yield slice(start, stop), np.stack([spool.read(row, start, stop) for row in range(len(self))])

    def _dtype(self) -> np.dtype:
        return np.result_type(*(row.dtype for row in self[self.present][:1]), np.float16)


class _Spool:
    """The file has no name, so it goes when the process does, however that ends."""

    def __init__(self, stack: LazyArray, dtype: Any) -> None:
        self.width, self.dtype = math.prod(stack.row_shape), np.dtype(dtype)
        self.file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        self._write(stack)

    def _write(self, rows: Iterable[np.ndarray]) -> None:
        for row in rows:
            self.file.write(row.astype(self.dtype, copy=False).tobytes())

    def read(self, row: int, start: int, stop: int) -> np.ndarray:
        self.file.seek((int(row) * self.width + start) * self.dtype.itemsize)
        return np.frombuffer(self.file.read((stop - start) * self.dtype.itemsize), self.dtype)
