"""What an evaluation found out about its pipelines' reasons."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from neurocause.imaging.grid import Grid


@dataclass
class Explanation:
    """`tables` may hold connections, pooling, fields, effects, peaks and regions; `sources` names their pipelines.

    `importance` and the cohort's mean `brain` lie on `grid`. `embedding` has a `diagnosis` and t-SNE's coordinates.
    """

    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)
    covariates: list[str] = field(default_factory=list)
    regions: list[str] = field(default_factory=list)  # those of the connections
    centres: dict[str, np.ndarray] | None = None
    grid: Grid | None = None
    importance: np.ndarray | None = None
    brain: np.ndarray | None = None
    embedding: pd.DataFrame | None = None
