"""Why a model said what it did of each person: the pages of `predict --explain`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurocause.cohort.cohort import file_stem
from neurocause.explain.maps import BRAIN_LEVEL, on_grid
from neurocause.files import write_text
from neurocause.imaging.grid import as_background
from neurocause.models.visits import Visits
from neurocause.report.person import Reasons, person_page
from neurocause.settings import Settings
from neurocause.study.execution.parallel import run_tasks, sharing_gpu
from neurocause.study.fitting.evidence import field_shifts, scan_attributions
from neurocause.study.trained.model import Model, Prediction

_ROWS_PER_TASK = 8
_MAX_TASKS = 200  # each carries the model, and the place of every scan in the cache


def write_personal_pages(model: Model, prediction: Prediction, folder: Path, settings: Settings) -> None:
    """The pages explain the predicted class against the first class, or the last against it if that is predicted."""
    model, inputs = replace(model, recipes=prediction.recipes), prediction.inputs
    places = inputs.cohort.rows.index.get_indexer(prediction.cohort.rows.index.sort_values())
    starts = range(0, len(places), max(_ROWS_PER_TASK, len(places) // _MAX_TASKS))
    lacking = model.lacking(prediction.cohort).sort_index()
    table = prediction.table.assign(lacking=[list(lacking.columns[gaps]) for gaps in lacking.to_numpy()])
    tasks = (
        (model, [inputs.visits(r)[places[part]] for r in model.recipes], table[part], prediction.prevalence, folder)
        for part in (slice(start, start + starts.step) for start in starts)
    )
    workers = sharing_gpu(settings, [recipe.classifier for recipe in model.recipes])
    run_tasks(_write_pages, tasks, len(starts), "Explanations", workers)


def reasons_for(model: Model, visits: list[Visits], towards: int) -> Reasons:
    """Each input's share of the log odds of class `towards` against the first. `visits` has one row for each part.

    An ensemble's log odds are a weighted sum of its members', and so are these.
    """
    contrast = np.eye(len(model.classes))[towards] - np.eye(len(model.classes))[0]
    used = [recipe.can_predict(own)[0] for recipe, own in zip(model.recipes, visits, strict=True)]
    weights = np.ones(1)
    if model.ensemble:
        pattern = np.where(np.array(used)[None, :, None], np.zeros(len(contrast)), np.nan)
        weights = model.ensemble.calibrations_.of_rows(pattern)[0].sharpness
    shares: dict[str, Any] = {"fields": pd.Series(dtype=float)}
    brain, values = None, dict[Any, Any]()
    for recipe, own, weight, is_used in zip(model.recipes, visits, weights, used, strict=True):
        if not is_used:
            continue
        shifts = {name: shift[0] @ contrast for name, shift in field_shifts(recipe, own).items()}
        shares["fields"] = shares["fields"].add(weight * pd.Series(shifts, dtype=float), fill_value=0)
        values |= own.record.iloc[0].dropna().to_dict()
        for name, attribution in scan_attributions(recipe, own, contrast).items():
            share = attribution.share
            if name == "volumes" and recipe.grid and own.volumes is not None:
                [volume] = own.volumes
                brain = as_background(volume) if own.volumes_are_maps else volume
                share = on_grid(share.sum(axis=0), recipe.grid) * share[0].size / brain.size * (brain > BRAIN_LEVEL)
            shares[name] = shares.get(name, 0) + weight * share
    fields = shares["fields"][shares["fields"].index.isin(values)]
    return Reasons(fields, values, shares.get("volumes"), brain, model.grid, shares.get("edges"), model.schema.regions)


def _write_pages(model: Model, visits: list[Visits], table: pd.DataFrame, prevalence: np.ndarray, folder: Path) -> None:
    about = {"name": model.name, "simulated": model.simulated, "metrics": model.performance.get("metrics")}
    for position, row in enumerate(table.to_dict("records")):
        towards = model.classes.index(row["predicted"]) or len(model.classes) - 1
        reasons = reasons_for(model, [each[[position]] for each in visits], towards)
        page = person_page(
            row, dict(zip(model.classes, prevalence, strict=True)), model.classes[towards], reasons, about
        )
        write_text(folder / f"{file_stem(row['participant_id'], row['session_id'])}.html", page)
