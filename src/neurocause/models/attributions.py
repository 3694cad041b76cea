"""What in its inputs a fitted predictor goes by, for some rows that it was not fitted to."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from neurocause.features.blocks import BlockTransformer
from neurocause.features.dataset import Dataset, Matrices, Table, Volumes
from neurocause.features.edges import edge_matrix
from neurocause.models.base import Attribution
from neurocause.models.predictor import Predictor
from neurocause.participants import evenly
from neurocause.tasks.task import Task

_MAX_ROWS = 48  # a mean gradient settles long before


@dataclass(frozen=True)
class Attributions:
    """From one fold; None where the predictor has no such input.

    fields    (rows, fields) log odds that each field adds, as a root mean square over the contrasts
    edges     (contrasts, regions, regions) and `volume` (contrasts, channels, x, y, z) mean gradients
    kept      (poolings, regions) shares in which HGNN keeps a region
    features  (rows, width) a network's last features, for the rows that were asked for
    grey      like `volume`, for grey-matter maps beside it
    """

    fields: pd.DataFrame
    edges: np.ndarray | None = None
    volume: np.ndarray | None = None
    kept: np.ndarray | None = None
    features: np.ndarray | None = None
    grey: np.ndarray | None = None

    @classmethod
    def of(cls, fitted: Predictor, tested: Dataset, contrasts: np.ndarray, embedded: Dataset | None) -> "Attributions":
        """`tested` and `embedded` are extracted. Without rows to be `embedded`, only the fields are looked at."""
        tested, estimator = fitted.transform(tested[evenly(len(tested), _MAX_ROWS)]), fitted.estimator
        shifts = field_shifts(fitted, tested)
        sizes = {name: np.sqrt(((each @ contrasts.T) ** 2).mean(axis=1)) for name, each in shifts.items()}
        if embedded is None:
            return cls(pd.DataFrame(sizes))
        found = [scan_attributions(fitted, tested, contrast) for contrast in contrasts]
        slopes = {name: np.stack([each[name].slope for each in found]).astype(np.float32) for name in found[0]}
        kept = estimator.kept_regions(estimator.arrange(tested))
        features = estimator.embed(estimator.arrange(fitted.transform(embedded))) if len(embedded) else None
        return cls(pd.DataFrame(sizes), slopes.get("edges"), slopes.get("volumes"), kept, features, slopes.get("grey"))


def scan_attributions(fitted: Predictor, rows: Dataset, contrast: np.ndarray) -> dict[str, Attribution]:
    """Of transformed `rows`: `volumes` and `grey` as (channels, x, y, z), and `edges` as (regions, regions)."""
    scans = {name: rows[column] for name, column in scan_columns(rows).items() if rows[column].present.any()}
    if not scans:
        return {}
    found = fitted.estimator.attribute(fitted.estimator.arrange(rows), contrast)
    if flat := found.pop("features", None):
        [(name, data)] = scans.items()
        if isinstance(data, Matrices):
            found[name] = Attribution(*(edge_matrix(each, data.values.shape[1], data.directed) for each in flat))
        else:
            found[name] = Attribution(*(each[None] for each in flat))
    return {name: attribution for name, attribution in found.items() if name in scans}


def scan_columns(rows: Dataset) -> dict[str, str]:
    """The input of `rows` that each kind of attribution is about."""
    volumes, matrices = ([column for column, _ in rows.of_kind(kind)] for kind in (Volumes, Matrices))
    return dict(zip(("volumes", "grey"), volumes, strict=False)) | dict(zip(["edges"], matrices, strict=False))


def field_shifts(fitted: Predictor, rows: Dataset) -> dict[str, np.ndarray]:
    """Of transformed `rows`, (rows, classes) by field: the log odds with it, less those had it not been recorded."""

    def log_odds(*hidden: str) -> np.ndarray:
        shown = rows.replacing({name: table.without(*hidden) for name, table in rows.of_kind(Table)})
        return fitted.estimator.log_odds(fitted.estimator.arrange(shown))

    if not fitted.used_fields:
        return {}
    if (shifts := fitted.estimator.field_shifts(fitted.estimator.arrange(rows))) is not None:
        return {name: shifts[name] for name in fitted.used_fields}
    hidden = {name: [name] for name in fitted.used_fields}
    if fitted.estimator.is_slow:  # a network is not run again for each of a block's hundreds of fields
        for block, reader in fitted.inputs.items():
            if isinstance(reader, BlockTransformer) and (
                own := [name for name in reader.fields if hidden.pop(name, None)]
            ):
                hidden[block] = own
    whole = log_odds()
    return {name: whole - log_odds(*fields) for name, fields in hidden.items()}


def contrasts_of(task: Task, staged: bool) -> np.ndarray:
    """(contrasts, width): what is explained. Of a number or a time to an event, that is the first score."""
    return class_contrasts(task.width, staged) if task.classes else np.eye(task.width)[:1]


def class_contrasts(classes: int, staged: bool) -> np.ndarray:
    """(contrasts, classes): the last class against the first if they are two, or stages; else each against the rest."""
    unit = np.eye(classes)
    return unit[-1:] - unit[:1] if staged or classes == 2 else unit - (1 - unit) / (classes - 1)
