"""One person's prediction, and what it rests on, on one page."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd

from neurocause.errors import some
from neurocause.imaging.grid import Grid
from neurocause.report.brain_figures import overlay_plot
from neurocause.report.explanation_figures import bar_plot
from neurocause.report.page import STYLE, render_page

_MAX_BARS = 8


@dataclass(frozen=True)
class Reasons:
    """Log odds that each field, voxel and pair of regions adds. `brain` is the person's own volume."""

    fields: pd.Series
    values: Mapping[str, Any]
    volume: np.ndarray | None
    brain: np.ndarray | None
    grid: Grid | None
    edges: np.ndarray | None
    regions: list[str]


def person_page(
    row: Mapping[Any, Any], prevalence: Mapping[str, float], towards: str, reasons: Reasons, model: Mapping[str, Any]
) -> str:
    """`row` is the person's line of predictions.tsv, with the inputs that they are `lacking`."""
    first, figures = next(iter(prevalence)), {}
    with mpl.rc_context(STYLE):
        if len(reasons.fields):
            named = reasons.fields.rename(lambda name: _with_value(name, reasons.values.get(name)))
            figures["fields"] = bar_plot(_largest(named), "Log odds", 4)
        if reasons.edges is not None:
            pairs = np.triu_indices(len(reasons.regions), 1)
            names = [f"{reasons.regions[one]} – {reasons.regions[other]}" for one, other in zip(*pairs, strict=True)]
            if (shares := pd.Series((reasons.edges + reasons.edges.T)[pairs], names)).any():
                figures["connections"] = bar_plot(_largest(shares), "Log odds", 4.6)
        if reasons.volume is not None and reasons.brain is not None and reasons.grid:
            per_ml = reasons.volume * 1000 / np.prod(reasons.grid.view.extent / reasons.grid.shape)
            figures["volume"] = overlay_plot(per_ml, reasons.brain, reasons.grid, "Log odds per ml")
        aucs = [] if model["metrics"] is None else model["metrics"].query("metric == 'auc'").to_dict("records")
        return render_page(
            "person.html",
            simulated=model["simulated"],
            row=row,
            model=model["name"],
            others=[n for n in prevalence if n != row["predicted"] and f"|{n}|" in f"|{row['prediction_set']}|"],
            aucs=aucs,
            lacking=some(row["lacking"]),
            likeliest=max(prevalence, key=lambda name: row[f"p_{name}"]),
            prevalence=prevalence,
            first=first,
            towards=towards,
            figures=figures,
        )


def _with_value(name: str, value: Any) -> str:
    if name == "notes" or value is None:  # a whole block has no one value
        return name
    return f"{name}: {value:g}" if isinstance(value, float) else f"{name}: {value}"


def _largest(shares: pd.Series) -> pd.Series:
    return shares.iloc[np.argsort(-shares.abs().to_numpy(), kind="stable")[:_MAX_BARS]]
