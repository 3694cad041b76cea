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
from neurocause.report.centile_figures import centile_plot
from neurocause.report.explanation_figures import bar_plot
from neurocause.report.page import STYLE, render_page

_MAX_BARS = 8


@dataclass(frozen=True)
class VolumeShares:
    """Log odds that each voxel of the `grid` adds. `brain` is the person's own volume."""

    shares: np.ndarray
    brain: np.ndarray
    grid: Grid


@dataclass(frozen=True)
class EdgeShares:
    """(regions, regions) log odds that each edge adds."""

    shares: np.ndarray
    regions: list[str]


@dataclass(frozen=True)
class Reasons:
    """Log odds that each field adds and, by column, each voxel and edge."""

    fields: pd.Series
    values: Mapping[str, Any]
    volumes: Mapping[str, VolumeShares]
    edges: Mapping[str, EdgeShares]


def person_page(
    row: Mapping[Any, Any], prevalence: Mapping[str, float], towards: str, reasons: Reasons, model: Mapping[str, Any]
) -> str:
    """`row` is the person's line of predictions.tsv, with the inputs that they are `lacking`, and any `standing`."""
    first, figures = next(iter(prevalence)), {}
    with mpl.rc_context(STYLE):
        if len(reasons.fields):
            named = reasons.fields.rename(lambda name: _with_value(name, reasons.values.get(name)))
            figures["fields"] = bar_plot(_largest(named), "Log odds", 4)
        for column, edges in reasons.edges.items():
            pairs = np.triu_indices(len(edges.regions), 1)
            names = [f"{edges.regions[one]} – {edges.regions[other]}" for one, other in zip(*pairs, strict=True)]
            if (shares := pd.Series((edges.shares + edges.shares.T)[pairs], names)).any():
                figures[f"connections in {column}"] = bar_plot(_largest(shares), f"Log odds, {column}", 4.6)
        for column, volume in reasons.volumes.items():
            per_ml = volume.shares * 1000 / np.prod(volume.grid.view.extent / volume.grid.shape)
            label = f"Log odds per ml, {column}"
            figures[f"volume in {column}"] = overlay_plot(per_ml, volume.brain, volume.grid, label)
        standing = row.get("standing")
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
            standing=standing,
            centiles=standing and standing.charts and centile_plot(standing.charts),
        )


def _with_value(name: str, value: Any) -> str:
    if name == "notes" or value is None:  # a whole block has no one value
        return name
    return f"{name}: {value:g}" if isinstance(value, float) else f"{name}: {value}"


def _largest(shares: pd.Series) -> pd.Series:
    return shares.iloc[np.argsort(-shares.abs().to_numpy(), kind="stable")[:_MAX_BARS]]
