"""Figures of how well a number or a risk is predicted."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from neurocause.evaluation.risk_groups import by_risk
from neurocause.evaluation.survival_metrics import follow_up
from neurocause.participants import prediction_weights
from neurocause.report.page import BLUE, GREY, ORANGE, RED, panel
from neurocause.report.performance_figures import calibration_plot

_MAX_POINTS = 2000
_GROUPS = {1: [("Everyone", BLUE)], 2: [("Lower", BLUE), ("Higher", RED)]}
_GROUPS[3] = [("Lowest", BLUE), ("Middle", ORANGE), ("Highest", RED)]


def agreement_plot(rows: pd.DataFrame, name: str) -> Figure:
    """The observed number called `name` by the predicted one, in the first repeat."""
    # In order of position, so that the file does not hold the order of the table.
    rows = rows[rows["repeat"] == 1].sort_values("predicted").iloc[:: 1 + len(rows) // _MAX_POINTS]
    figure, axes = panel(5.4, 2.3)
    is_inside = rows["observed"].between(rows["lower"], rows["upper"])
    for own, colour, label in ((is_inside, BLUE, "Within"), (~is_inside, ORANGE, "Outside")):
        points = rows.loc[own, "predicted"], rows.loc[own, "observed"]
        axes.scatter(*points, s=12, color=colour, alpha=0.55, linewidths=0, label=f"{label} the\n90% interval")
    axes.axline((rows["predicted"].median(),) * 2, slope=1, color=GREY, linestyle=":", linewidth=1)
    axes.set(xlabel=f"Predicted {name}", ylabel=f"Observed {name}")
    figure.legend(loc="outside right center", fontsize=8)
    return figure


def incidence_plot(rows: pd.DataFrame, horizon: float, time_label: str) -> Figure:
    """Cumulative incidence up to the `horizon`, in groups of predicted risk, over the numbers still at risk."""
    figure, groups = Figure(figsize=(6.4, 4.4), layout="constrained"), by_risk(rows, horizon, most=3)
    curves, table = figure.subplots(2, sharex=True, height_ratios=[4, 1])
    ticks = [tick for tick in MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(0, horizon) if 0 <= tick <= horizon]
    for place, (group, (name, colour)) in enumerate(zip(groups, _GROUPS[len(groups)], strict=True)):
        task = follow_up(group, [horizon])
        times = np.linspace(0, min(horizon, task.times.max()), 400)
        curves.step(times, task.incidence(prediction_weights(group), times), where="post", color=colour, label=name)
        for tick in ticks:
            count = group.loc[task.times >= tick, "participant_id"].nunique()
            table.text(tick, place, str(count), ha="center", va="center", color=colour, fontsize=8)
    curves.set(ylabel="Cumulative incidence", ylim=(0, None), xlim=(-0.04 * horizon, 1.04 * horizon), xticks=ticks)
    curves.set_xlabel(time_label)
    curves.tick_params(labelbottom=True)
    curves.yaxis.set_major_formatter(PercentFormatter(1, 0))
    curves.legend(title="Predicted risk", loc="upper left", reverse=True)
    table.set_yticks(range(len(groups)), [name for name, _ in _GROUPS[len(groups)]], fontsize=8)
    table.set(ylim=(-0.5, len(groups) - 0.5), frame_on=False)
    table.set_title("Number at risk", loc="left", fontsize=8)
    table.tick_params(length=0, labelbottom=False)
    return figure


def risk_calibration_plot(by_horizon: Mapping[str, pd.DataFrame]) -> Figure:
    """From the rows of risk_groups.tsv for one pipeline, by the name of their horizon."""
    top = min(1.05 * pd.concat(by_horizon)[["predicted", "ci_high"]].max().max(), 1)
    return calibration_plot(by_horizon, top, "Predicted risk", "Observed risk")


def risk_curve_plot(times: np.ndarray, own: np.ndarray, usual: np.ndarray, time_label: str) -> Figure:
    """One person's risk by each of the `times`, beside that of everyone in training."""
    figure, axes = panel(4.6, 1.9)
    axes.plot(times, own, color=RED, linewidth=2, label="This person")
    axes.plot(times, usual, "--", color=GREY, label="The training cohort")
    axes.set(xlabel=time_label, ylabel="Risk of the event", xlim=(0, times[-1]), ylim=(0, None))
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0 if max(own[-1], usual[-1]) > 0.1 else 1))
    axes.legend(loc="upper left")
    return figure
