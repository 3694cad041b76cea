"""Labels as they could have been if the data said nothing about them."""

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import Cohort


class Shuffler:
    """Participants swap all their labels with one another, within a stratum and among those with as many rows.

    So the labels keep their tie to the site, and a participant's rows stay as alike as they were.

    Parameters
    ----------
    groups : (rows,) participants
    strata : (rows,) such as sites
    """

    def __init__(self, groups: np.ndarray, strata: np.ndarray) -> None:
        blocks: dict[tuple[object, int], list[np.ndarray]] = {}
        for rows in pd.Series(groups).groupby(groups).indices.values():
            blocks.setdefault((strata[rows[0]], len(rows)), []).append(rows)
        self.blocks = [np.array(participants) for participants in blocks.values()]

    def __call__(self, labels: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """A copy of the (rows,) `labels`, shuffled by `random`."""
        shuffled = labels.copy()
        for rows in self.blocks:
            shuffled[rows] = labels[random.permuted(random.permutation(rows), axis=1)]
        return shuffled


def site_strata(cohort: Cohort) -> np.ndarray:
    """A number per row. Labels are shuffled within these, so that their tie to the site is kept."""
    return pd.factorize(cohort.sites)[0]
