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
class Stack:
    """Indexed like an array's first axis. `read` gives a row by its number in `rows`; −1 is a row of zeros."""

    read: Callable[[int], np.ndarray]
    rows: np.ndarray
    row_shape: tuple[int, ...]

    @classmethod
    def of(cls, values: Any) -> "Stack":
        if isinstance(values, Stack):
            return values
        array = np.asarray(values)
        return cls(array.__getitem__, np.arange(len(array)), array.shape[1:])

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self), *self.row_shape)

    @property
    def present(self) -> np.ndarray:
        return self.rows >= 0

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self.read(row) if row >= 0 else np.zeros(self.row_shape, np.float16) for row in self.rows)

    def __getitem__(self, index: Any) -> "Stack":
        return replace(self, rows=self.rows[index])

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.array(list(self), dtype=dtype).reshape(self.shape)

    def mapped(self, function: Callable[[np.ndarray], np.ndarray]) -> "Stack":
        """`function` is applied to a present row each time that it is read."""
        shape = function(np.zeros(self.row_shape, np.float16)).shape
        return Stack(lambda row: function(self.read(row)), self.rows, shape)

    def stored(self) -> "Stack":
        """The same rows at half precision, computed now and read from a temporary file."""
        spool = _Spool(self[self.present], np.float16)
        rows = np.where(self.present, self.present.cumsum() - 1, -1)
        return Stack(lambda row: spool.read(row, 0, spool.width).reshape(self.row_shape), rows, self.row_shape)

    def column_blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Every row's values, flattened, a few columns at a time."""
        spool = _Spool(self, np.result_type(*{row.dtype for row in self[self.present][:1]}, np.float16))
        step = max(1, _VALUES_PER_BLOCK // len(self))
        for start in range(0, spool.width, step):
            stop = min(start + step, spool.width)
            yield slice(start, stop), np.stack([spool.read(row, start, stop) for row in range(len(self))])


class _Spool:
    """The file has no name, so it goes when the process does, however that ends."""

    def __init__(self, stack: Stack, dtype: Any) -> None:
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
