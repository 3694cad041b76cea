"""Rows with very many features, in the coordinates of the space that they span."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import linalg

from neurocause.lazy_array import LazyArray
from neurocause.statistics.scaling import Scaling

MAX_PAIRED = 4096  # rows, up to which a rows-by-rows matrix is made
RANK = 2048


def row_space(rows: LazyArray, scaling: Scaling) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
    """The scaled rows' (rows, axes) coordinates; and a function from (axes, k) vectors in them to the (rows, k) weights
    under which the rows add up to those vectors.

    Beyond `MAX_PAIRED` rows only the `RANK` leading axes are kept, so that memory and time grow linearly. They are
    found by a randomised range finder (Halko et al. 2011), which sees no outcome.
    """
    if len(rows) <= MAX_PAIRED:
        gram = np.zeros((len(rows), len(rows)))
        for block in _scaled_blocks(rows, scaling):
            gram += block @ block.T
        squares, coordinates = _axes(gram)
        coordinates *= np.sqrt(squares)
        return coordinates, lambda vectors: coordinates @ (vectors / squares[:, None])

    def times_gram(mixtures: np.ndarray) -> np.ndarray:
        product = np.zeros_like(mixtures)
        for block in _scaled_blocks(rows, scaling):
            product += block @ (block.T @ mixtures)
        return product

    start = np.random.default_rng(0).standard_normal((len(rows), RANK), np.float32)
    basis = linalg.qr(times_gram(start), mode="economic", overwrite_a=True)[0]
    product = times_gram(basis)
    squares, axes = _axes((basis.T @ product).astype(float))
    axes /= np.sqrt(squares)
    return product @ axes, lambda vectors: basis @ (axes @ vectors)


def _scaled_blocks(rows: LazyArray, scaling: Scaling) -> Iterator[np.ndarray]:
    for columns, block in rows.column_blocks():
        yield scaling.of_columns(columns)(block)[:, scaling.spread.ravel()[columns] > 0]


def _axes(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    squares, axes = linalg.eigh(gram, overwrite_a=True)
    return np.maximum(squares, 1e-6 * squares[-1] + 1e-12), axes
