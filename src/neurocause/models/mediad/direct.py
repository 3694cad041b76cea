"""Direct paths: a ridge regression on each input, whose scores are added to the network's.

With a few hundred people, attention fits the sum of independent signs of disease worse than a sum does.
The validation rows weigh the network and the paths, so a path that adds nothing fades.
"""

from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from neurocause.lazy_array import LazyArray
from neurocause.models.neural.net import Data

VOLUME, RECORD, NETWORK, FIRST_BLOCK = range(4)  # the columns of a batch's `has`


class Path(NamedTuple):
    """`input` is the one that it reads, and `rows` masks those who have it."""

    input: int
    features: LazyArray
    rows: np.ndarray


def paths(data: Data, fields: np.ndarray, blocks: Sequence[np.ndarray]) -> Iterator[Path]:
    """For the volumes' last channel (grey matter, with tissue maps), the `fields`, the network and each block.

    `fields` and each of the `blocks` are (rows, features).
    """
    has = np.asarray(data["has"])
    yield Path(VOLUME, LazyArray.of(data["volumes"]).mapped(itemgetter(-1)), has[:, VOLUME])
    yield Path(RECORD, LazyArray.of(fields), ~np.isnan(fields).all(axis=1))
    if "edges" in data:
        yield Path(NETWORK, LazyArray.of(data["edges"]), has[:, NETWORK])
    for column, block in enumerate(blocks, FIRST_BLOCK):
        yield Path(column, LazyArray.of(block), has[:, column])
