"""Why a model said what it did of each person: the pages of `predict --explain`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import file_stem
from neurocause.evaluation.scoring import Scoring
from neurocause.execution.parallel import run_tasks, sharing_gpu
from neurocause.explain.maps import on_grid
from neurocause.features.dataset import Dataset, Table, Volumes
from neurocause.files import write_text
from neurocause.imaging.grid import BRAIN_LEVEL, Grid, as_background
from neurocause.models.attributions import field_shifts, scan_attributions, scan_columns
from neurocause.prediction.model import Model, Prediction
from neurocause.prediction.standing import standing_of
from neurocause.report.person import EdgeShares, Reasons, VolumeShares, amount_page, person_page
from neurocause.settings import Settings

_ROWS_PER_TASK = 8
_MAX_TASKS = 200  # each carries the model, and the place of every scan in the cache


def write_personal_pages(model: Model, prediction: Prediction, folder: Path, settings: Settings) -> None:
    """Of classes, a page explains the two likeliest, the later against the earlier."""
    model = replace(model, predictor=prediction.predictor)
    extracted = [part.extract(prediction.X, settings) for part in model.predictor.parts]
    starts = range(0, len(prediction.X), max(_ROWS_PER_TASK, len(prediction.X) // _MAX_TASKS))
    lacking = model.lacking(prediction.cohort).sort_index()
    table = prediction.table.assign(lacking=[list(lacking.columns[gaps]) for gaps in lacking.to_numpy()])
    if len(prediction.risks):
        table["curve"] = list(prediction.risks.to_numpy())
    if model.norms:
        visits = prediction.cohort.rows.sort_index().reindex(columns=model.norms.columns)
        table["standing"] = [standing_of(model.norms, visits.loc[[row]]) for row in visits.index]
    tasks = (
        (model, [each[rows] for each in extracted], table[rows], prediction.prevalence, folder)
        for rows in (slice(start, start + starts.step) for start in starts)
    )
    workers = sharing_gpu(settings, [part.estimator for part in model.predictor.parts])
    run_tasks(_write_pages, tasks, len(starts), "Explanations", workers)


def reasons_for(model: Model, extracted: list[Dataset], contrast: np.ndarray) -> Reasons:
    """Each input's share of a `contrast` of the scores, such as one class's log odds against another's.

    `extracted` has one person's row for each part. An ensemble's log odds are a weighted sum of its members', and so
    are these.
    """
    parts = model.predictor.parts
    rows = [part.transform(own) for part, own in zip(parts, extracted, strict=True)]
    used = [
        part.usable(own)[0] and part.used_inputs(row).any(axis=None)
        for part, own, row in zip(parts, extracted, rows, strict=True)
    ]
    fields, values = pd.Series(dtype=float), dict[Any, Any]()
    shares, brains = dict[str, Any](), dict[str, tuple[np.ndarray, Grid]]()  # by column
    for index in np.flatnonzero(used).tolist():
        part, row, weight = parts[index], rows[index], model.predictor.weights(used)[index]
        shifts = {name: shift[0] @ contrast for name, shift in field_shifts(part, row).items()}
        fields = fields.add(weight * pd.Series(shifts, dtype=float), fill_value=0)
        for _, table in extracted[index].of_kind(Table):
            values |= table.frame.iloc[0].dropna().to_dict()
        for name, attribution in scan_attributions(part, row, contrast).items():
            data = row[column := scan_columns(row)[name]]
            share = attribution.share
            if isinstance(data, Volumes):
                [volume], grid = data.values, model.volumes[column].grid
                assert grid is not None
                brain = as_background(volume) if data.are_maps else volume
                brains[column] = brain, grid
                per_voxel = on_grid(share.sum(axis=0), grid) * share[0].size / brain.size
                share = np.where(brain > BRAIN_LEVEL, per_voxel, 0)
            shares[column] = shares.get(column, 0) + weight * share
    volumes = {name: VolumeShares(shares[name], brain, grid) for name, (brain, grid) in brains.items()}
    edges = {
        name: EdgeShares(each, model.schema.regions_of(name)) for name, each in shares.items() if name not in brains
    }
    blocks = [block for block, own in model.schema.blocks.items() if not values.keys().isdisjoint(own)]
    return Reasons(fields[fields.index.isin([*values, *blocks])], values, volumes, edges)


def _write_pages(
    model: Model, extracted: list[Dataset], table: pd.DataFrame, prevalence: np.ndarray, folder: Path
) -> None:
    about: dict[str, Any] = {
        "name": model.name,
        "simulated": model.simulated,
        "metrics": model.performance.get("metrics"),
    }
    about["scoring"] = Scoring.of(model.schema)
    for position, row in enumerate(table.to_dict("records")):
        own, final = [each[[position]] for each in extracted], model.predictor.final
        scores = np.eye(len(final.classes_))
        if model.schema.outcome:
            reasons, calibration = reasons_for(model, own, final.unit * scores[0]), final.calibrations_.overall
            page = amount_page(row, model.schema, calibration, reasons, about)
        else:
            second, first = sorted(np.argsort([-row[f"p_{name}"] for name in model.classes], kind="stable")[:2])
            reasons = reasons_for(model, own, scores[first] - scores[second])
            shares, pair = (
                dict(zip(model.classes, prevalence, strict=True)),
                [model.classes[first], model.classes[second]],
            )
            page = person_page(row, model.schema, shares, pair, reasons, about)
        write_text(folder / f"{file_stem(row['participant_id'], row['session_id'])}.html", page)
