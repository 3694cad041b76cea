"""What in its inputs a fitted pipeline goes by, for some rows that it was not fitted to."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from neurocause.models.base import Attribution
from neurocause.models.hgnn import HGNN
from neurocause.models.network_inputs import edge_matrix
from neurocause.models.neural.classifier import NeuralClassifier
from neurocause.models.visits import Visits
from neurocause.study.fitting.recipe import Recipe

_MAX_ROWS = 48  # a mean gradient settles long before
MAX_EMBEDDED = 1000


@dataclass(frozen=True)
class Evidence:
    """From one fold; None where the pipeline has no such input.

    fields    (rows, fields) log odds that each field adds, as a root mean square over the contrasts
    edges     (contrasts, regions, regions) and `volume` (contrasts, channels, x, y, z) mean gradients
    kept      (poolings, regions) shares in which HGNN keeps a region
    features  (rows, width) a network's last features, for the rows that were asked for
    """

    fields: pd.DataFrame
    edges: np.ndarray | None
    volume: np.ndarray | None
    kept: np.ndarray | None
    features: np.ndarray | None

    @classmethod
    def gather(cls, recipe: Recipe, tested: Visits, contrasts: np.ndarray, embedded: Visits | None) -> "Evidence":
        """Without rows to be `embedded`, only that of the fields."""
        tested, classifier = tested[evenly(len(tested), _MAX_ROWS)], recipe.classifier
        shifts = field_shifts(recipe, tested)
        fields = pd.DataFrame(
            {name: np.sqrt(((each @ contrasts.T) ** 2).mean(axis=1)) for name, each in shifts.items()}
        )
        if embedded is None:
            return cls(fields, None, None, None, None)
        found = [scan_attributions(recipe, tested, contrast) for contrast in contrasts]
        slopes = {name: np.stack([each[name].slope for each in found]).astype(np.float32) for name in found[0]}
        return cls(
            fields,
            slopes.get("edges"),
            slopes.get("volumes"),
            classifier.kept_regions(recipe.features(tested)) if isinstance(classifier, HGNN) else None,
            classifier.embed(recipe.features(embedded)) if isinstance(classifier, NeuralClassifier) else None,
        )


def scan_attributions(recipe: Recipe, visits: Visits, contrast: np.ndarray) -> dict[str, Attribution]:
    """Under `volumes`, as (channels, x, y, z), and under `edges`, as (regions, regions)."""
    if not recipe.pipeline.scan_columns:
        return {}
    found = recipe.classifier.attribute(recipe.features(visits), contrast)
    if "features" in found and recipe.connectivity and visits.networks is not None:
        regions, directed = visits.networks.shape[1], recipe.connectivity.directed
        found["edges"] = Attribution(*(edge_matrix(each, regions, directed) for each in found.pop("features")))
    elif "features" in found:
        found["volumes"] = Attribution(*(each[None] for each in found.pop("features")))
    has = {"volumes": visits.has_volume, "edges": visits.has_network}
    return {name: attribution for name, attribution in found.items() if has[name].any()}


def field_shifts(recipe: Recipe, visits: Visits) -> dict[str, np.ndarray]:
    """(rows, classes) by field: the log odds with it, less those had it not been recorded."""
    if not recipe.used_fields:
        return {}
    whole = recipe.classifier.log_odds(recipe.features(visits))
    return {
        name: whole - recipe.classifier.log_odds(recipe.features(visits.without_field(name)))
        for name in recipe.used_fields
    }


def class_contrasts(classes: int, staged: bool) -> np.ndarray:
    """(contrasts, classes): the last class against the first if they are two, or stages; else each against the rest."""
    unit = np.eye(classes)
    return unit[-1:] - unit[:1] if staged or classes == 2 else unit - (1 - unit) / (classes - 1)


def evenly(count: int, limit: int) -> np.ndarray:
    return np.unique(np.linspace(0, count - 1, min(count, limit)).round().astype(int))
