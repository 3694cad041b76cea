"""Figures of a cohort's network."""

import re
from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, Wedge
from matplotlib.path import Path

from neurocause.cohort.systems import OTHER, named_systems
from neurocause.report.page import BLUE, GREY, RED, panel

_MAX_TICKS = 30
_RADIUS = 1.75  # inches, of the circle on which links end
_RING, _GAP = 1.08, 0.008  # in radii, and in turns
_MAX_LETTERS, _LEGEND_COLUMNS = 34, 4
# From Tol's muted and light schemes, without the orange and blue of the links.
_SYSTEM_COLOURS = (
    *("#332288", "#44AA99", "#DDCC77", "#AA4499", "#117733", "#CC6677", "#999933", "#882255"),
    *("#88CCEE", "#FFAABB", "#BBCC33", "#555555", "#99DDCC", "#663333", "#EEDD88", "#CCBBEE"),
)


def matrix_plot(weights: np.ndarray, regions: Sequence[str]) -> Figure:
    """A heat map of (regions, regions) `weights` with row = source, whose axes are named by `regions`."""
    figure, axes = panel(6, 5.2)
    limit = max(np.percentile(np.abs(weights), 99.5), 1e-12)
    image = axes.imshow(weights, cmap="RdBu_r", vmin=-limit, vmax=limit, interpolation="none")
    ticks = range(0, len(regions), -(-len(regions) // _MAX_TICKS))
    axes.set_xticks(ticks, [regions[tick] for tick in ticks], rotation=90, fontsize=7)
    axes.set_yticks(ticks, [regions[tick] for tick in ticks], fontsize=7)
    axes.set(xlabel="Target", ylabel="Source")
    figure.colorbar(image, shrink=0.7, label="Mean weight", extend="both")
    return figure


def chord_plot(edges: pd.DataFrame, regions: Sequence[str], systems: Mapping[str, str] | None = None) -> Figure:
    """The `regions` on a circle, grouped by lobe or network. Those that `edges` join are named.

    `edges` has the columns source, target, weight and arrow. Only an edge whose arrow is true gets an arrowhead.
    `systems` gives each region's group; by default, their names do, where they can.
    """
    systems, joined = named_systems(regions) if systems is None else systems, {*edges["source"], *edges["target"]}
    groups: dict[str, list[str]] = {}
    for region in regions:
        groups.setdefault(systems.get(region, ""), []).append(region)
    spans = _spans(groups, joined)
    labels = {region: _shortened(region) for region in spans if region in joined}
    font = float(np.clip(330 / max(len(labels), 1), 4.5, 8.5))
    reach = _RING + 0.08 + max(map(len, labels.values()), default=0) * 0.6 * font / 72 / _RADIUS
    legend = 0.22 * -(-len(groups) // _LEGEND_COLUMNS) + 0.1 if systems else 0
    side = 2 * reach * _RADIUS
    figure = Figure(figsize=(side, side + legend))
    axes = figure.add_axes((0, legend / (side + legend), 1, side / (side + legend)))
    axes.set(xlim=(-reach, reach), ylim=(-reach, reach))
    axes.set_axis_off()

    handles = []
    colours = cycle(_SYSTEM_COLOURS)
    for system, members in groups.items():
        colour = "#BBBBBB" if system in ("", OTHER) else next(colours)
        first, last = np.degrees([spans[members[-1]][1], spans[members[0]][0]])
        handles.append(axes.add_patch(Wedge((0, 0), _RING, first, last, width=0.05, facecolor=colour, label=system)))
    if systems:
        figure.legend(handles=handles, loc="lower center", ncols=_LEGEND_COLUMNS, fontsize=8, frameon=False)
    places = {}
    for region, label in labels.items():
        angle = np.mean(spans[region])
        place = places[region] = np.array([np.cos(angle), np.sin(angle)])
        flipped = place[0] < 0
        axes.plot(*place, "o", color=GREY, markersize=3)
        axes.text(
            (_RING + 0.03) * place[0],
            (_RING + 0.03) * place[1],
            label,
            rotation=np.degrees(angle) + (180 if flipped else 0),
            rotation_mode="anchor",
            ha="right" if flipped else "left",
            va="center",
            fontsize=font,
        )
    widths = 0.5 + 2 * edges["weight"].abs() / max(edges["weight"].abs().max(), 1e-30)
    for edge, width in zip(edges.itertuples(), widths, strict=True):
        start, end = 0.98 * places[edge.source], 0.98 * places[edge.target]
        # Neighbours get a shallow arc, and far regions one through the middle.
        bend = (start + end) / 2 * max(0.75 - np.linalg.norm(start - end) / 2, 0.2)
        axes.add_patch(
            FancyArrowPatch(
                path=Path([start, bend, end], [Path.MOVETO, Path.CURVE3, Path.CURVE3]),
                arrowstyle="-|>" if edge.arrow else "-",
                mutation_scale=12,
                linewidth=width,
                color=RED if edge.weight > 0 else BLUE,
                alpha=0.85,
            )
        )
    return figure


def _spans(groups: Mapping[str, list[str]], joined: set[str]) -> dict[str, tuple[float, float]]:
    """The angles at which each region starts and ends, clockwise from the top. A named one gets room for its name."""
    unnamed = sum(region not in joined for members in groups.values() for region in members)
    narrow = min(1.0, max(_MAX_TICKS - len(joined), len(joined) / 4) / max(unnamed, 1))
    gap = _GAP * (len(joined) + narrow * unnamed) if len(groups) > 1 else 0
    ends, position = {}, gap / 2
    for members in groups.values():
        for region in members:
            ends[region] = position, position + (1 if region in joined else narrow)
            position = ends[region][1]
        position += gap
    step = 2 * np.pi / (position - gap / 2)
    return {region: (np.pi / 2 - step * start, np.pi / 2 - step * end) for region, (start, end) in ends.items()}


def _shortened(name: str) -> str:
    """Both ends stay, since either may give the side."""
    name = re.sub(r"^\d+Networks_", "", name)
    half = _MAX_LETTERS // 2
    return name if len(name) <= _MAX_LETTERS else f"{name[:half]}…{name[1 - half :]}"
