"""What an evaluation wants to know of each fit, beside its predictions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from neurocause.encoding import Codec
from neurocause.evaluation.splits import EXTERNAL, Fold
from neurocause.features.blocks import BlockTransformer
from neurocause.features.dataset import Arrays, Dataset
from neurocause.features.matrices import MatrixTransformer
from neurocause.features.networks import NetworkTransformer
from neurocause.features.volumes import VolumeTransformer
from neurocause.files import array_hash
from neurocause.models.attributions import Attributions
from neurocause.models.effects import linear_effects
from neurocause.models.mismatches import field_mismatches
from neurocause.models.predictions import Estimates, Predictions
from neurocause.models.predictor import BasePredictor, Predictor
from neurocause.participants import evenly

_MAX_EMBEDDED = 1000


@dataclass(frozen=True)
class Diagnostics:
    """history        each network's losses by epoch
    left_out       the fields that gave the label away
    without_scans  the predictions with the scans hidden, of a model that can do without them
    mismatches     the check, field and finding for each field that the test rows lack or code in another way
    """

    history: list[dict[str, list[float]]]
    left_out: list[str]
    used_fields: list[str]
    without_scans: Predictions | Estimates | None
    mismatches: list[tuple[str, ...]]
    warning: str
    attributions: Attributions | None
    effects: pd.DataFrame | None


CODEC = Codec({"diagnostics": Diagnostics, "attributions": Attributions})


@dataclass(frozen=True)
class FitInspection:
    """Inspects one fit. With `contrasts`, a linear one gives its effects.

    One that `is_explained` is also attributed to its fields and, with rows to be `embedded`, to its scans.
    """

    contrasts: np.ndarray | None = None
    is_explained: bool = False
    embedded: Dataset | None = None

    @property
    def key(self) -> str:
        embedded = [] if self.embedded is None else [self.embedded.digests()]
        return "" if self.contrasts is None else array_hash(self.contrasts, np.array(self.is_explained), *embedded)

    def __call__(self, fitted: Predictor, tested: Dataset) -> Diagnostics:
        estimator, usable, without_scans, attributions = fitted.estimator, tested[fitted.usable(tested)], None, None
        if estimator.takes_any_input and fitted.fields:
            hidden = {name: data.hidden() for name, data in tested.of_kind(Arrays)}
            without_scans = fitted.predictions(tested.replacing(hidden), batched=True)
        contrasts = None if self.contrasts is None else self.contrasts * estimator.unit
        if contrasts is not None and self.is_explained and len(usable):
            attributions = Attributions.of(fitted, usable, contrasts, self.embedded)
        mismatches: list[tuple[str, ...]] = [mismatch[:3] for mismatch in field_mismatches(fitted, usable)]
        return Diagnostics(
            list(estimator.history_),
            fitted.left_out,
            fitted.used_fields,
            without_scans,
            mismatches,
            estimator.warning,
            attributions,
            None if contrasts is None else linear_effects(estimator, contrasts),
        )


class FitInspector:
    """Chooses which fits are explained: those of the first repeat, of the `explained_parts`."""

    def __init__(self, predictors: Sequence[BasePredictor], contrasts: np.ndarray, with_scans: bool) -> None:
        self.keys = {part.key for part in explained_parts(predictors, with_scans)}
        self.contrasts, self.with_scans = contrasts, with_scans

    def __call__(self, predictor: Predictor, fold: Fold, X: Dataset) -> FitInspection:
        if fold.repeat > 1 or fold.split == EXTERNAL or fold.shuffle is not None:
            return FitInspection()
        is_explained = predictor.key in self.keys
        embedded = X[embedded_rows(predictor, X)] if is_explained and self.with_scans else None
        return FitInspection(self.contrasts, is_explained, embedded)


def explained_parts(predictors: Sequence[BasePredictor], with_scans: bool) -> list[Predictor]:
    """The first on networks, the first on volumes, and the primary predictor's first that reads fields.

    Its fields are named even if no scans are explained, and then by the part that costs least. If it `stacks_blocks`,
    no one part has all the fields, so every quick one is explained.
    """
    on_fields = [part for part in predictors[0].parts if part.fields]
    chosen = [part for part in on_fields if not part.estimator.is_slow] if stacks_blocks(predictors[0]) else []
    if not with_scans:
        return chosen + sorted(on_fields, key=lambda part: part.estimator.is_slow)[:1]
    chosen += on_fields[:1]
    for kind in (NetworkTransformer | MatrixTransformer, VolumeTransformer):
        chosen += [part for each in predictors for part in each.parts if isinstance(part.main_input, kind)][:1]
    return chosen


def stacks_blocks(predictor: BasePredictor) -> bool:
    """Whether it is an ensemble in which a block is a member of its own."""
    return len(predictor.parts) > 1 and any(isinstance(part.main_input, BlockTransformer) for part in predictor.parts)


def embedded_rows(predictor: Predictor, X: Dataset) -> np.ndarray:
    """The positions of the rows whose learnt features are drawn. Only a neural network has any."""
    rows = np.flatnonzero(predictor.usable(X))
    return rows[evenly(len(rows), _MAX_EMBEDDED if predictor.estimator.is_slow else 0)]
