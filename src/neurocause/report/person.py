"""One person's prediction, and what it rests on, on one page."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd

from neurocause.cohort.cohort import Schema
from neurocause.errors import some
from neurocause.imaging.grid import Grid
from neurocause.models.amounts import NumberCalibration, RiskCalibration
from neurocause.report.amount_figures import risk_curve_plot
from neurocause.report.brain_figures import overlay_plot
from neurocause.report.centile_figures import centile_plot
from neurocause.report.explanation_figures import bar_plot
from neurocause.report.headline import number, time_label, when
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
    return _page(
        "person_classes.html",
        row,
        reasons,
        "Log odds",
        model,
        others=[n for n in prevalence if n != row["predicted"] and f"|{n}|" in f"|{row['prediction_set']}|"],
        likeliest=max(prevalence, key=lambda name: row[f"p_{name}"]),
        prevalence=prevalence,
        first=next(iter(prevalence)),
        towards=towards,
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
        values = {"outcome": outcome, "units": schema.outcome_units, "usual": calibration.mean, "number": number}
        return _page("person_number.html", row, reasons, f"Change in {outcome}", model, **values)
    steps, usual, meanings = calibration.steps, calibration.usual, schema.columns[str(outcome.event)].described.levels
    with mpl.rc_context(STYLE):
        curve = risk_curve_plot(steps, row["curve"], usual, time_label(schema))
    risks = [(when(h, schema), np.interp(h, steps, row["curve"]), np.interp(h, steps, usual)) for h in outcome.horizons]
    shown = {"event": meanings.get("1") or "the event", "competes": calibration.hazards.shape[1] > 1}
    return _page("person_risk.html", row, reasons, "Log hazard ratio", model, curve=curve, risks=risks, **shown)


def _page(
    template: str, row: Mapping[Any, Any], reasons: Reasons, unit: str, model: Mapping[str, Any], **values: Any
) -> str:
    figures, scoring, metrics = {}, model["scoring"], model["metrics"]
    with mpl.rc_context(STYLE):
        if len(reasons.fields):
            named = reasons.fields.rename(lambda name: _with_value(name, reasons.values.get(name)))
            figures["fields"] = bar_plot(_largest(named), unit, 4)
        for column, edges in reasons.edges.items():
            pairs = np.triu_indices(len(edges.regions), 1)
            names = [f"{edges.regions[one]} – {edges.regions[other]}" for one, other in zip(*pairs, strict=True)]
            if (shares := pd.Series((edges.shares + edges.shares.T)[pairs], names)).any():
                figures[f"connections in {column}"] = bar_plot(_largest(shares), f"{unit}, {column}", 4.6)
        for column, volume in reasons.volumes.items():
            per_ml = volume.shares * 1000 / np.prod(volume.grid.view.extent / volume.grid.shape)
            label = f"{unit} per ml, {column}"
            figures[f"volume in {column}"] = overlay_plot(per_ml, volume.brain, volume.grid, label)
        standing = row.get("standing")
        return render_page(
            template,
            simulated=model["simulated"],
            row=row,
            model=model["name"],
            scoring=scoring,
            aucs=[] if metrics is None else metrics[metrics["metric"] == scoring.metric].to_dict("records"),
            lacking=some(row["lacking"]),
            **values,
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
