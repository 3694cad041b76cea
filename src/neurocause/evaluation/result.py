"""What an evaluation returns."""

from dataclasses import dataclass

import pandas as pd

from neurocause.cohort.characteristics import characteristics
from neurocause.cohort.cohort import Cohort
from neurocause.evaluation.scoring import Scoring
from neurocause.settings import Settings


@dataclass(frozen=True, repr=False)
class Evaluation:
    """The tables that `evaluate` writes, under their files' names; docs/outputs.md describes their columns.

    Parameters
    ----------
    cohort, external : Cohort
        As they were used, with their exclusions. `external` may be None.
    settings : Settings
    pipelines : DataFrame
        Each one's `role`: primary, reference, variant or other.
    predictions : DataFrame
        A row per pipeline, repeat and tested visit.
    metrics : DataFrame
        Values and intervals, by pipeline and split.
    operating_points : DataFrame
        The metrics other than AUC, under each decision rule.
    classes : DataFrame
        The results class by class. Like `operating_points`, it is empty for another outcome.
    pairs : DataFrame
        With three or more classes, the AUC of each two.
    decision_curves : DataFrame
        The net benefit of acting on a predicted risk, by threshold.
    risk_groups : DataFrame
        For the time to an event, the predicted and observed risk in groups of rising risk.
    comparisons : DataFrame
        Paired differences between the primary pipeline and the others.
    probes : DataFrame
        The main metric of baselines, such as each confounder alone, and the primary pipeline's gain over them.
    blocks : DataFrame
        What each block of measures adds.
    subgroups : DataFrame
        The primary pipeline's results within subgroups.
    audit : DataFrame
        The checks for leaks and confounding, with what each found.
    curves : DataFrame
        Neural networks' losses by epoch.
    fields : DataFrame
        The share of the primary pipeline's fits that `used` each field.
    explanations : dict of name to DataFrame
        The tables of that folder.
    """

    cohort: Cohort
    external: Cohort | None
    settings: Settings
    pipelines: pd.DataFrame
    predictions: pd.DataFrame
    metrics: pd.DataFrame
    operating_points: pd.DataFrame
    classes: pd.DataFrame
    pairs: pd.DataFrame
    decision_curves: pd.DataFrame
    risk_groups: pd.DataFrame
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

    @property
    def table1(self) -> pd.DataFrame:
        """The participants' characteristics, by group."""
        return characteristics(self.cohort, self.external)

    @property
    def scoring(self) -> Scoring:
        """It names the main `metric`: "auc", "r2" or "c_index"."""
        return Scoring.of(self.cohort.schema)

    def metric(self, name: str, pipeline: str | None = None, split: str | None = None) -> pd.Series:
        """The `value`, `ci_low`, `ci_high` and `participants` of the metric with this `name`, such as "auc".

        By default, `pipeline` is the primary one and `split` the internal test.
        """
        table = self.metrics.set_index(["pipeline", "split", "metric"])
        return table.loc[(pipeline or self.primary, split or self.metrics["split"].iloc[0], name)]
