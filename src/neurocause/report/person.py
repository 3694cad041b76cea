"""One person's prediction, and what it rests on, on one page."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from neurocause.cohort.cohort import Schema
from neurocause.errors import some
from neurocause.features.dataset import RECORD
from neurocause.imaging import atlas
from neurocause.imaging.grid import Grid
from neurocause.models.amounts import NumberCalibration, RiskCalibration
from neurocause.report.amount_figures import risk_curve_plot
from neurocause.report.brain_figures import BrainMap, overlay_plot
from neurocause.report.centile_figures import centile_plot
from neurocause.report.explanation_figures import bar_plot
from neurocause.report.page import STYLE, render_page
from neurocause.report.words import input_name, listed, number, sentence_case, time_label, when

_MAX_BARS = 6
_WIDTH = 4.6  # inches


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
    row: Mapping[Any, Any],
    schema: Schema,
    prevalence: Mapping[str, float],
    pair: Sequence[str],
    reasons: Reasons,
    model: Mapping[str, Any],
) -> str:
    """`row` is the person's line of predictions.tsv, with the inputs that they are `lacking`, and any `standing`.

    The `reasons` are for the first class of the `pair` against the second.
    """
    ours, theirs = (max(row[f"p_{name}"], 1e-300) for name in pair)
    return _page(
        "person_classes.html",
        row,
        schema,
        reasons,
        f"Log odds of {pair[0]} against {pair[1]}",
        model,
        whole=np.log(ours / theirs),
        others=[n for n in prevalence if n != row["predicted"] and f"|{n}|" in f"|{row['prediction_set']}|"],
        prevalence=prevalence,
        pair=pair,
        likeliest=max(prevalence, key=lambda name: row[f"p_{name}"]),
    )


def amount_page(
    row: Mapping[Any, Any],
    schema: Schema,
    calibration: NumberCalibration | RiskCalibration,
    reasons: Reasons,
    model: Mapping[str, Any],
) -> str:
    """The same for a number, or for a risk, whose `row` also has the person's `curve`."""
    outcome = schema.outcome
    assert outcome is not None
    if isinstance(calibration, NumberCalibration):
        values: dict[str, Any] = {
            "outcome": outcome,
            "units": schema.outcome_units,
            "usual": calibration.mean,
            "number": number,
        }
        return _page("person_number.html", row, schema, reasons, f"Change in {outcome}", model, **values)
    steps, usual, meanings = calibration.steps, calibration.usual, schema.columns[str(outcome.event)].described.levels
    with mpl.rc_context(STYLE):
        curve = risk_curve_plot(steps, row["curve"], usual, time_label(schema))
    risks = [(when(h, schema), np.interp(h, steps, row["curve"]), np.interp(h, steps, usual)) for h in outcome.horizons]
    shown = {"event": meanings.get("1") or "the event", "competes": calibration.hazards.shape[1] > 1}
    return _page("person_risk.html", row, schema, reasons, "Log hazard ratio", model, curve=curve, risks=risks, **shown)


def input_totals(reasons: Reasons, schema: Schema) -> pd.Series:
    """What each input adds in all, by its name in words."""
    owners = {field: block for block, fields in schema.blocks.items() for field in (block, *fields)}
    totals = reasons.fields.groupby([owners.get(name, RECORD) for name in reasons.fields.index]).sum().to_dict()
    totals |= {column: each.shares.sum() for column, each in reasons.volumes.items()}
    totals |= {column: each.shares.sum() for column, each in reasons.edges.items() if each.shares.any()}
    return pd.Series(totals, dtype=float).rename(lambda name: sentence_case(input_name(name, schema)))


def _figures(reasons: Reasons, schema: Schema, unit: str, whole: float | None) -> dict[str, Figure]:
    figures, totals = {}, input_totals(reasons, schema)
    if whole is not None:
        totals["Starting point"] = whole - totals.sum()
    if len(totals) > 1:
        figures["Each input in all"] = bar_plot(totals, unit, _WIDTH)
    if len(reasons.fields):
        named = reasons.fields.rename(lambda name: _with_value(name, reasons.values.get(name)))
        figures["The fields that count most"] = bar_plot(_largest(named), unit, _WIDTH)
    for column, edges in reasons.edges.items():
        pairs = np.triu_indices(len(edges.regions), 1)
        names = [f"{edges.regions[one]} – {edges.regions[other]}" for one, other in zip(*pairs, strict=True)]
        if (shares := pd.Series((edges.shares + edges.shares.T)[pairs], names)).any():
            figures[f"Connections in the {input_name(column, schema)}"] = bar_plot(_largest(shares), unit, _WIDTH)
    for column, volume in reasons.volumes.items():
        per_ml = volume.shares * 1000 / np.prod(volume.grid.view.extent / volume.grid.shape)
        regions = atlas.regions_on(volume.grid, schema)
        regions = regions if regions and atlas.fits(volume.brain, regions[0]) else None
        shown = BrainMap(per_ml, volume.brain, volume.grid, "Per ml", regions)
        figures[f"Places in the {input_name(column, schema)}"] = overlay_plot(shown, 5.4)
    return figures


def _page(
    template: str,
    row: Mapping[Any, Any],
    schema: Schema,
    reasons: Reasons,
    unit: str,
    model: Mapping[str, Any],
    whole: float | None = None,
    **values: Any,
) -> str:
    """`whole` is what the `reasons` and a starting point add up to."""
    scoring, metrics = model["scoring"], model["metrics"]

    def in_words(names: str) -> str:
        return listed([input_name(name, schema) for name in names.split("+") if name])

    with mpl.rc_context(STYLE):
        figures = _figures(reasons, schema, unit, whole)
        standing = row.get("standing")
        return render_page(
            template,
            simulated=model["simulated"],
            row=row,
            model=model["name"],
            scoring=scoring,
            aucs=[] if metrics is None else metrics[metrics["metric"] == scoring.metric].to_dict("records"),
            lacking=some(input_name(name, schema) for name in row["lacking"]),
            inputs=in_words(row["inputs"]),
            unusual=in_words(row["unusual"]),
            **values,
            figures=figures,
            standing=standing,
            centiles=standing and standing.charts and centile_plot(standing.charts),
        )


def _with_value(name: str, value: Any) -> str:
    if name == "notes" or value is None:  # a whole block has no one value
        return name
    return f"{name}: {number(value)}" if isinstance(value, float) else f"{name}: {value}"


def _largest(shares: pd.Series) -> pd.Series:
    return shares.iloc[np.argsort(-shares.abs().to_numpy(), kind="stable")[:_MAX_BARS]]
