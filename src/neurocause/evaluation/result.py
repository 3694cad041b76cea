"""What an evaluation returns."""

from dataclasses import dataclass

import pandas as pd

from neurocause.cohort.cohort import Cohort
from neurocause.settings import Settings


@dataclass(frozen=True, repr=False)
class Evaluation:
    """The tables that `evaluate` writes, under their files' names; docs/outputs.md describes each.

    `pipelines` has each pipeline's `role` (primary, reference, variant or other); `curves` has its losses by
    epoch; `fields` has the share of the primary pipeline's fits that `used` each field; `explanations` holds
    the tables of that folder.
    """

    cohort: Cohort
    external: Cohort | None
    settings: Settings
    pipelines: pd.DataFrame
    predictions: pd.DataFrame
    metrics: pd.DataFrame
    operating_points: pd.DataFrame
    classes: pd.DataFrame
    comparisons: pd.DataFrame
    probes: pd.DataFrame
    blocks: pd.DataFrame
    subgroups: pd.DataFrame
    audit: pd.DataFrame
    curves: pd.DataFrame
    fields: pd.DataFrame
    explanations: dict[str, pd.DataFrame]

    def __repr__(self) -> str:
        return repr(self.metrics.pivot(index=["split", "pipeline"], columns="metric", values="value").round(3))

    @property
    def primary(self) -> str:
        return self.pipelines.index[0]

    def metric(self, name: str, pipeline: str | None = None, split: str | None = None) -> pd.Series:
        """`value`, `ci_low`, `ci_high` and `participants`; by default of the primary pipeline's internal test."""
        table = self.metrics.set_index(["pipeline", "split", "metric"])
        return table.loc[(pipeline or self.primary, split or self.metrics["split"].iloc[0], name)]
