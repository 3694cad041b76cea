"""Figures of how well pipelines do, most of them for classes."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import sklearn
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from neurocause.evaluation.auc import on_one_scale, scores_of
from neurocause.evaluation.intervals import wilson
from neurocause.evaluation.reliability import reliability
from neurocause.evaluation.scoring import Scoring
from neurocause.participants import participant_weights, prediction_weights, scoring_weights
from neurocause.report.page import BLUE, COLOURS, GREY, ORANGE, panel

_LINES = [(colour, dashes) for dashes in ("-", "--") for colour in COLOURS]


def interval_plot(aucs: pd.DataFrame, highlighted: Sequence[str], scoring: Scoring, width: float = 7) -> Figure:
    """`aucs` has `value`, `ci_low` and `ci_high` by pipeline."""
    figure, axes = panel(width, 0.65 + 0.22 * len(aucs))
    colours = [BLUE if name in highlighted else GREY for name in aucs.index]
    places = np.arange(len(aucs))
    axes.hlines(places, aucs["ci_low"], aucs["ci_high"], colors=colours)
    axes.scatter(aucs["value"], places, c=colours, zorder=3)
    axes.axvline(scoring.chance, color=GREY, linestyle=":", linewidth=1)
    axes.set_yticks(places, aucs.index)
    axes.set(ylim=(len(aucs) - 0.4, -0.6), xlim=(min(scoring.chance - 0.05, aucs["ci_low"].min() - 0.02), 1.01))
    axes.set_xlabel(f"{scoring.title} with its 95% interval ({scoring.chance:g} is chance)")
    return figure


def roc_plot(
    predictions: pd.DataFrame, classes: Sequence[str], positive: str, rescaled: bool, aucs: pd.Series
) -> Figure:
    """One class against the rest, for each pipeline. Folds are `rescaled` and repeats averaged as for the `aucs`."""
    figure, axes = panel(3.6, 3.6)
    grid = np.linspace(0, 1, 401)
    for (name, rows), (colour, dashes) in zip(predictions.groupby("pipeline", sort=False), _LINES, strict=False):
        if not (rows["diagnosis"] == positive).any():
            continue
        curves = []
        for _, repeat in (on_one_scale(rows, classes) if rescaled else rows).groupby("repeat"):
            is_positive, weights = repeat["diagnosis"] == positive, scoring_weights(repeat)
            false, true, _ = sklearn.metrics.roc_curve(is_positive, scores_of(repeat, positive), sample_weight=weights)
            curves.append(np.interp(grid, false, true))
        label = f"{name}, AUC {aucs.loc[str(name)]:.2f}"
        axes.plot([0, *grid], [0, *np.mean(curves, axis=0)], dashes, color=colour, linewidth=1.3, label=label)
    axes.plot([0, 1], [0, 1], ":", color=GREY, linewidth=1)
    rest = "the rest" if len(classes) > 2 else next(name for name in classes if name != positive)
    axes.set(title=f"{positive} against {rest}", xlabel="1 − specificity", ylabel="Sensitivity", aspect="equal")
    axes.legend(loc="lower right", fontsize=7)
    return figure


def confusion_plot(rows: pd.DataFrame, classes: Sequence[str], title: str) -> Figure:
    """Each cell gives its share of the true class, and its participants if each was tested once."""
    weights = prediction_weights(rows) / rows["repeat"].nunique()
    counts = sklearn.metrics.confusion_matrix(
        rows["diagnosis"], rows["predicted"], labels=classes, sample_weight=weights
    )
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-12)
    are_people = rows["participant_id"].is_unique and rows["repeat"].nunique() == 1
    figure, axes = panel(3.3, 3.0)
    axes.pcolormesh(shares, vmin=0, vmax=1, cmap="Blues")
    for (row, column), share in np.ndenumerate(shares):
        text = f"{share:.0%}\n{counts[row, column]:.0f}" if are_people else f"{share:.0%}"
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color="white" if share > 0.6 else "black")
    axes.set_xticks(np.arange(len(classes)) + 0.5, classes)
    axes.set_yticks(np.arange(len(classes)) + 0.5, classes)
    axes.set(title=title, xlabel="Predicted", ylabel="Diagnosis", ylim=(len(classes), 0), aspect="equal")
    return figure


def reliability_plot(rows: pd.DataFrame, positives: Sequence[str]) -> Figure:
    """How often each class turns out true, by the probability that it was given; with Wilson's 95% intervals."""
    weights = participant_weights(rows["participant_id"].to_numpy(dtype=str))
    if "weight" in rows:
        weights = weights * (rows["weight"] / rows["weight"].mean()).to_numpy()
    series = {}
    for name in positives:
        own = weights * rows["participant_id"].nunique() / weights.sum()
        bins = reliability(rows[f"p_{name}"].to_numpy(), (rows["diagnosis"] == name).to_numpy(), own)
        low, high = wilson(bins["observed"], bins["weight"])
        series[name] = bins.assign(ci_low=low, ci_high=high)
    return calibration_plot(series, 1, "Predicted probability", "Observed share")


def calibration_plot(series: Mapping[str, pd.DataFrame], top: float, predicted: str, observed: str) -> Figure:
    """Each of the `series` has `predicted`, `observed`, `ci_low` and `ci_high`. The axes reach to `top`."""
    figure, axes = panel(5.4, 2.3)
    axes.plot([0, top], [0, top], ":", color=GREY, linewidth=1, label="Perfect")
    for (name, bins), (colour, dashes) in zip(series.items(), _LINES, strict=False):
        axes.vlines(bins["predicted"], bins["ci_low"], bins["ci_high"], colour, lw=0.8, alpha=0.6)
        axes.plot(bins["predicted"], bins["observed"], f"o{dashes}", color=colour, markersize=3.5, label=name)
    axes.set(xlabel=predicted, ylabel=observed)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, 0 if top > 0.2 else 1))
    figure.legend(loc="outside right center", fontsize=8)
    return figure


def decision_plot(curves: pd.DataFrame, title: str) -> Figure:
    """From the rows of decision_curves.tsv for one condition, of pipelines that were tested on the same people."""
    figure, axes = panel(3.6, 3.3)
    by_pipeline = dict(iter(curves.groupby("pipeline", sort=False)))
    for (name, rows), (colour, dashes) in zip(by_pipeline.items(), _LINES, strict=False):
        axes.plot(rows["threshold"], rows["net_benefit"], dashes, color=colour, linewidth=1.3, label=name)
    everyone = next(iter(by_pipeline.values()))
    axes.plot(everyone["threshold"], everyone["act_on_all"], "--", color=GREY, linewidth=1, label="Act on everyone")
    axes.axhline(0, color="black", linewidth=0.8, label="Act on no one")
    top = max(curves["net_benefit"].max(), 0.01)
    axes.set(title=title, xlabel="Threshold of risk", ylabel="Net benefit", ylim=(-0.1 * top, 1.1 * top))
    axes.set_xlim(0, min(0.9, 0.1 + 4 * top))
    axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
    figure.legend(loc="outside lower center", ncols=3, fontsize=7, columnspacing=1)
    return figure


def learning_plot(curves: pd.DataFrame, title: str) -> Figure:
    """A faint line per trained network, and their mean for as long as all were still training."""
    figure, axes = panel(3.3, 2.6)
    for column, colour in (("training", BLUE), ("validation", ORANGE)):
        losses = curves.pivot(index="epoch", columns="network", values=column)
        axes.plot(losses.iloc[:, :25], color=colour, alpha=0.15, linewidth=0.7)
        axes.plot(losses.dropna().mean(axis=1), color=colour, linewidth=2, label=column)
    axes.set(title=title, xlabel="Epoch", ylabel="Loss", ylim=(min(0, curves["training"].min()), None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(loc="lower left")
    return figure


def sweep_plot(aucs: pd.DataFrame, setting: str, title: str, metric: str) -> Figure:
    """`aucs` has `value`, `ci_low` and `ci_high` by the setting's value."""
    figure, axes = panel(3.3, 2.6)
    places = np.arange(len(aucs))
    axes.vlines(places, aucs["ci_low"], aucs["ci_high"], color=BLUE, linewidth=1)
    axes.plot(places, aucs["value"], "o-", color=BLUE)
    axes.set_xticks(places, [str(value).lower() for value in aucs.index], fontsize=8)
    axes.set(title=title, xlabel=setting, ylabel=metric, xlim=(-0.5, len(aucs) - 0.5))
    return figure
