"""Reading a block: a named set of measures, such as a CSF panel or FreeSurfer's volumes."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import Cohort
from neurocause.cohort.head_size import head_size_column, hippocampal, volume_fields
from neurocause.errors import InputError
from neurocause.features.dataset import Table
from neurocause.features.labels import Labels
from neurocause.features.tables import FieldTransformer
from neurocause.settings import Settings

_HEAD_SIZE = "head size"  # its column from `extract` to `transform`; no field's name has a space
_MIN_PARTICIPANTS = 10  # for a slope


@dataclass(frozen=True)
class BlockTransformer(FieldTransformer):
    """Takes a `Table`. Unlike the record, a block is something that a row may lack.

    A volume v becomes v − slope · (h − mean_head_size), where h is the head size. A row without h stays as it is.

    volumes         the fields to correct
    head_size       the column of intracranial volumes, in this block or outside it
    slopes          for each of the `volumes`, from the training rows
    mean_head_size  of those rows
    columns         the block's fields
    declared        those that the user vouches for, even if they give the label away
    required        whether a row with none of the fields is beyond the predictor
    left_out        what the training rows showed to give the label away

    `summarizer` and `withheld` are for the record, and a pipeline sets neither on a block.
    """

    required: bool = True
    volumes: tuple[str, ...] = ()
    head_size: str | None = None
    slopes: tuple[float, ...] = ()
    mean_head_size: float = 0.0

    @classmethod
    def for_cohort(cls, cohort: Cohort, column: str, settings: Settings) -> Self:
        """The one for the `cohort`'s block named `column`, with any volumes to correct. It needs no `settings`."""
        fields, vouched = cohort.schema.blocks[column], set(cohort.schema.declared_features)
        plain = cls(tuple(fields), tuple(name for name in fields if name in vouched))
        volumes, head_size = volume_fields(cohort, column), head_size_column(cohort, column)
        return replace(plain, volumes=tuple(volumes), head_size=head_size) if volumes and head_size else plain

    def of_hippocampi(self, block: str) -> Self:
        """The same for the hippocampal volumes alone. `block` is its name, for a message."""
        if not (own := tuple(hippocampal(self.volumes or self.fields))):
            raise InputError(f"Block {block} has no volume of the hippocampus. `neurocause check` lists its fields.")
        volumes, declared = (tuple(name for name in each if name in own) for each in (self.volumes, self.declared))
        return replace(self, columns=own, declared=declared, volumes=volumes)

    def extract(self, data: Table, settings: Settings) -> Table:
        if self.head_size is None:
            return super().extract(data, settings)
        if _HEAD_SIZE in data.frame:
            return data
        sizes = data.frame.reindex(columns=[self.head_size])[self.head_size].astype(float)
        extracted = super().extract(data, settings)
        has_volumes = extracted.frame.reindex(columns=list(self.volumes)).notna().any(axis=None)
        if any(self.slopes) and has_volumes and sizes.isna().all():
            raise InputError(
                f"No row has {self.head_size}, by which the model corrects volumes such as {self.volumes[0]} for "
                "head size. Add that column."
            )
        frame = extracted.frame.assign(**{_HEAD_SIZE: sizes})
        return data.once(("with head size", self), lambda: replace(extracted, frame=frame))

    def fitted(self, data: Table, labels: Labels) -> Self:
        screened = super().fitted(_without_head_size(data), labels)
        if self.head_size is None:
            return screened
        sizes = data.frame[_HEAD_SIZE].to_numpy(dtype=float)
        known = ~np.isnan(sizes)
        if not known.any():
            return screened
        volumes = data.frame.reindex(columns=list(self.volumes)).to_numpy(dtype=float)
        slopes = head_size_slopes(volumes[known], sizes[known], labels.y[known], labels.weights[known])
        mean = np.average(sizes[known], weights=labels.weights[known])
        return replace(screened, slopes=tuple(slopes.tolist()), mean_head_size=float(mean))

    def transform(self, data: Table) -> Table:
        table = _without_head_size(data)
        if self.slopes:
            slopes = {name: slope for name, slope in zip(self.volumes, self.slopes, strict=True) if name in table.frame}
            excess = (data.frame[_HEAD_SIZE] - self.mean_head_size).fillna(0)
            corrected = table.frame[list(slopes)].astype(float) - np.outer(excess, list(slopes.values()))
            others = table.frame.drop(columns=list(slopes))
            table = replace(table, frame=pd.concat([others, corrected], axis=1)[table.frame.columns])
        return super().transform(table)

    def description(self) -> dict[str, Any]:
        return super().description() | ({"head_size": self.head_size} if self.head_size else {})


def head_size_slopes(volumes: np.ndarray, sizes: np.ndarray, classes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(volumes,): each one's slope on head size within classes, so that atrophy is not taken for a small head.

    `volumes` is (rows, volumes), with NaN for what is missing. `sizes`, `classes` and `weights` are (rows,). The slope
    is zero for a volume that few have, or that is mostly zero.
    """
    recorded = ~np.isnan(volumes)
    cell_weights, filled = np.where(recorded, weights[:, None], 0.0), np.nan_to_num(volumes)
    covariance, variance = np.zeros((2, volumes.shape[1]))
    for label in np.unique(classes):
        rows = classes == label
        own = cell_weights[rows]
        mean_size = sizes[rows] @ own / np.maximum(own.sum(axis=0), 1e-12)
        excess = sizes[rows, None] - mean_size
        covariance += (own * excess * filled[rows]).sum(axis=0)
        variance += (own * excess**2).sum(axis=0)
    people = cell_weights.sum(axis=0)
    is_mostly_zero = np.where(filled == 0, cell_weights, 0.0).sum(axis=0) > people / 2
    has_spread = variance > 1e-12 * people * np.mean(sizes) ** 2
    has_slope = (people >= _MIN_PARTICIPANTS) & has_spread & ~is_mostly_zero
    return np.divide(covariance, variance, out=np.zeros_like(variance), where=has_slope)


def _without_head_size(data: Table) -> Table:
    return replace(data, frame=data.frame.drop(columns=_HEAD_SIZE, errors="ignore"))
