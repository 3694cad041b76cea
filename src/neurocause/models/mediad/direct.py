"""Direct paths: a ridge regression on each input, whose scores are added to the network's.

With a few hundred people, attention fits the sum of independent signs of disease worse than a sum does.
The validation rows weigh the network and the paths, so a path that adds nothing fades.
"""

from collections.abc import Iterator
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from neurocause.lazy_array import LazyArray
from neurocause.models.neural.net import Data

VOLUME, RECORD, NETWORK = range(3)  # the columns of a batch's `has`


class Path(NamedTuple):
    """`input` is the one that it reads, and `rows` masks those who have it."""

    input: int
    features: LazyArray
    rows: np.ndarray


def paths(data: Data, fields: np.ndarray) -> Iterator[Path]:
    """For the volumes' last channel (grey matter, with tissue maps), the matrix of `fields`, and the network."""
    has = np.asarray(data["has"])
    yield Path(VOLUME, LazyArray.of(data["volumes"]).mapped(itemgetter(-1)), has[:, VOLUME])
    yield Path(RECORD, LazyArray.of(fields), ~np.isnan(fields).all(axis=1))
    if "edges" in data:
        yield Path(NETWORK, LazyArray.of(data["edges"]), has[:, NETWORK])
