"""The tested column as it could have been, were it unrelated to the values.

It is the column less what the covariates explain that is rearranged (Smith's method in Winkler et al. 2014). The values
stay where they are, and so do their gaps. That holds for values of any shape, but not if the groups' variances differ.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neurocause.statistics.design import Design
from neurocause.statistics.sandwich import Regression


@dataclass(frozen=True)
class Draws:
    """(draws, families) random `places` and `signs`. All columns share them, which keeps their correlations."""

    places: np.ndarray
    signs: np.ndarray

    @classmethod
    def of(cls, count: int, design: Design, random: np.random.Generator) -> "Draws":
        shape = count, design.families.max() + 1
        return cls(random.random(shape), random.choice(np.array([-1, 1], dtype=np.float32), shape))


class Shuffles:
    """Of a `regression`'s tested column. Each site keeps its mean, and a family's rows move together."""

    def __init__(self, regression: Regression) -> None:
        self.regression, self.families = regression, regression.design.families[regression.rows]
        self.kept = regression.site_means(regression.x[:, None])[:, 0].astype(np.float32)
        self.free = regression.x.astype(np.float32) - self.kept

    def columns(self, draws: Draws) -> np.ndarray:
        """(draws, rows)."""
        signs = draws.signs[:, self.families]
        if self.regression.design.within:  # to swap two visits is to flip the sign
            return signs * self.free
        columns = np.empty_like(signs)
        for rows in self._blocks:
            # What a block has in common cannot be swapped away, as when only patients came twice. So that flips.
            common = self.free[rows].mean(axis=0)
            ranks = draws.places[:, self.families[rows[:, 0]]].argsort(axis=1).argsort(axis=1)
            columns[:, rows] = signs[:, rows] * common + (self.free[rows] - common)[ranks]
        return self.kept + columns

    @cached_property
    def _blocks(self) -> list[np.ndarray]:
        """The (families, rows of each) positions of families of one site and one shape.

        They are in the order of `by`, so that a draw gives a family much the same value whoever else is missing.
        """
        regression, blocks = self.regression, defaultdict(list)
        by = regression.design.by[regression.rows]
        families = np.split(np.arange(len(by)), regression.family_starts[1:])
        for rows in sorted(families, key=lambda rows: by[rows].mean()):
            blocks[regression.sites[rows[0]], regression.root_weights[rows].tobytes()].append(rows)
        return [np.array(block) for block in blocks.values()]
