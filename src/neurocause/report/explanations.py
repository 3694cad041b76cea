"""The part of an evaluation's report that says what carries the result."""

import gzip
from collections.abc import Sequence
from typing import Any

import nibabel
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from neurocause.cohort.outcome import Outcome
from neurocause.explain.connections import TOP
from neurocause.explain.result import Explanation
from neurocause.imaging.grid import Grid
from neurocause.models.effects import PER_SD
from neurocause.report.brain_figures import glass_brain, overlay_plot
from neurocause.report.explanation_figures import bar_plot, embedding_plot, estimate_plot
from neurocause.report.network_figures import chord_plot
from neurocause.report.page import readable

_MAX_BARS, _MAX_EFFECTS = 15, 10


def explanation_figures(found: Explanation, classes: Sequence[str], outcome: Outcome | None) -> dict[str, Figure]:
    """`classes` are the strata's names if there is another `outcome`."""
    figures, regions, unit = {}, found.regions, outcome.score_unit if outcome else "log odds"
    if (table := found.tables.get("connections")) is not None:
        top = table.head(TOP)
        change = np.sign(top[f"mean_{classes[-1]}"] - top[f"mean_{classes[0]}"])
        figures["connections"] = chord_plot(top := top.assign(weight=top["importance"] * change), regions)
        if found.centres:
            figures["glass-brain"] = glass_brain(top, found.centres)
    figures |= {name: overlay_plot(*drawn, "Importance") for name, drawn in _maps(found).items()}
    if (table := found.tables.get("fields")) is not None:
        figures["fields"] = bar_plot(
            table.set_index("field")["shift"].head(_MAX_BARS), f"Mean size of the change in {unit}"
        )
    if (table := found.tables.get("effects")) is not None:
        figures |= _effect_plots(table, "Change in" if outcome else "Log odds of")
    if found.embedding is not None:
        figures["tsne-2d"], figures["tsne-3d"] = (embedding_plot(found.embedding, classes, c) for c in ("uv", "xyz"))
    return figures


def _effect_plots(effects: pd.DataFrame, what: str) -> dict[str, Figure]:
    """The largest effects of each linear model. Age and sex alone are among the clinical fields."""
    if (effects["pipeline"] == "clinical").any():
        effects = effects[effects["pipeline"] != "demographics"]
    figures = {}
    for (pipeline, contrast), rows in effects.groupby(["pipeline", "contrast"], sort=False):
        names = rows["field"].where(rows["change"] == PER_SD, rows["field"] + ": " + rows["change"])
        estimates = rows.rename(columns={"effect": "value"}).set_axis(names).head(_MAX_EFFECTS)
        label = f"{what} {contrast}, per SD or as named"
        figures[f"effects: {pipeline}, {contrast}"] = estimate_plot(estimates, label, str(pipeline))
    return figures


def explanation_section(found: Explanation, tables: dict[str, pd.DataFrame]) -> dict[str, Any]:
    connections = tables.get("connections")
    return {
        "tables": {name: readable(table.head(TOP)) for name, table in tables.items()},
        "sources": found.sources,
        "covariates": found.covariates,
        "significant": None if connections is None else int((connections.head(TOP)["p_corrected"] <= 0.05).sum()),
    }


def explanation_files(found: Explanation) -> dict[str, bytes]:
    files = {}
    for name, (importance, _, grid) in _maps(found).items():
        image = nibabel.Nifti1Image(importance.astype(np.float32), grid.affine)
        files[f"explanations/{name}.nii.gz"] = gzip.compress(image.to_bytes(), mtime=0)
    return files


def _maps(found: Explanation) -> dict[str, tuple[np.ndarray, np.ndarray, Grid]]:
    """Each importance map by name, with its brain and grid."""
    return {
        name: (each.importance, each.brain, each.grid)
        for name, each in {"attribution": found, "attribution-grey": found.grey}.items()
        if each and each.importance is not None and each.brain is not None and each.grid
    }
