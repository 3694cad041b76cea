"""What an evaluation found out about its pipelines' reasons."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from neurocause.imaging.atlas import Regions
from neurocause.imaging.grid import Grid


@dataclass
class Explanation:
    """What an evaluation's pipelines went by. Whatever does not apply is empty or None.

    Parameters
    ----------
    tables : dict of name to DataFrame
        Any of connections, pooling, fields, effects, peaks, regions, grey_peaks and grey_regions.
    sources : dict
        The pipeline that each table explains.
    covariates : list of str
        What the connections' p-values are adjusted for.
    regions : list of str
        Those of the connections.
    centres : dict of region to (3,)
        Their coordinates, where known.
    grid : Grid
    importance, signed, brain : (x, y, z) on `grid`
        The gradient's size, the gradient with its sign, and the cohort's mean volume.
    named : labels on `grid` and their names
    column, contrast, reads_tissues : str, int, bool
        The volumes that the maps are of, which contrast is signed, and whether they were read as fluid and grey matter.
    grey : Explanation
        The same, with its peaks and regions, for the grey-matter maps that MediAD reads beside a T1.
    embedding : DataFrame
        A `diagnosis` and t-SNE's coordinates.
    """

    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)
    covariates: list[str] = field(default_factory=list)
    regions: list[str] = field(default_factory=list)
    centres: dict[str, np.ndarray] | None = None
    grid: Grid | None = None
    importance: np.ndarray | None = None
    signed: np.ndarray | None = None
    brain: np.ndarray | None = None
    named: Regions | None = None
    column: str = ""
    contrast: int = 0
    reads_tissues: bool = False
    embedding: pd.DataFrame | None = None
    grey: "Explanation | None" = None
