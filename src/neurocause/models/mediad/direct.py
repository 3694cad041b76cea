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
GREY_MAP = -1  # after the blocks, in a model that has one


class Path(NamedTuple):
    """`input` is the one that it reads, and `rows` masks those who have it. `scan` is its name among attributions."""

    input: int
    features: LazyArray
    rows: np.ndarray
    scan: str = ""


def paths(data: Data, fields: np.ndarray, blocks: Sequence[np.ndarray], focused: bool) -> Iterator[Path]:
    """For the volumes, the `fields`, the network, each block and the grey-matter maps.

    `fields` and each of the `blocks` are (rows, features). Unless they are `focused`, only the volumes' last channel is
    read, which with tissue maps is grey matter.
    """
    has = np.asarray(data["has"])
    volumes = LazyArray.of(data["volumes"])
    yield Path(VOLUME, volumes if focused else volumes.mapped(itemgetter(-1)), has[:, VOLUME], "volumes")
    yield Path(RECORD, LazyArray.of(fields), ~np.isnan(fields).all(axis=1))
    if "edges" in data:
        yield Path(NETWORK, LazyArray.of(data["edges"]), has[:, NETWORK], "edges")
    for column, block in enumerate(blocks, FIRST_BLOCK):
        yield Path(column, LazyArray.of(block), has[:, column])
    if "grey" in data:
        yield Path(GREY_MAP, LazyArray.of(data["grey"]), has[:, GREY_MAP], "grey")
