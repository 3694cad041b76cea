"""Figures of how well pipelines do, most of them for classes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.metrics import confusion_matrix, roc_curve

from neurocause.evaluation.auc import on_one_scale, scores_of
from neurocause.evaluation.intervals import wilson
from neurocause.evaluation.reliability import reliability
from neurocause.evaluation.scoring import Scoring
from neurocause.participants import participant_weights, prediction_weights
from neurocause.report.page import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, SKY, panel

_LINES = [(colour, dashes) for dashes in ("-", "--") for colour in (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, "black")]


def interval_plot(aucs: pd.DataFrame, highlighted: Sequence[str], scoring: Scoring) -> Figure:
    """`aucs` has `value`, `ci_low` and `ci_high` by pipeline."""
    figure, axes = panel(7, 0.7 + 0.27 * len(aucs))
    colours = [BLUE if name in highlighted else GREY for name in aucs.index]
    places = np.arange(len(aucs))
    axes.hlines(places, aucs["ci_low"], aucs["ci_high"], colors=colours)
    axes.scatter(aucs["value"], places, c=colours, zorder=3)
    axes.axvline(scoring.chance, color=GREY, linestyle=":", linewidth=1)
    axes.set_yticks(places, aucs.index)
    axes.set(ylim=(len(aucs) - 0.4, -0.6), xlim=(min(scoring.chance - 0.05, aucs["ci_low"].min() - 0.02), 1.01))
    axes.set_xlabel(f"{scoring.title} with its 95% interval ({scoring.chance:g} is chance)")
    return figure


def roc_plot(predictions: pd.DataFrame, classes: Sequence[str], positive: str, rescaled: bool) -> Figure:
    """One class against the rest, for each pipeline. Folds are `rescaled` and repeats averaged as for the AUC."""
    figure, axes = panel(3.3, 3.3)
    grid = np.linspace(0, 1, 401)
    for (name, rows), (colour, dashes) in zip(predictions.groupby("pipeline", sort=False), _LINES, strict=False):
        if not (rows["diagnosis"] == positive).any():
            continue
        curves = []
        for _, repeat in (on_one_scale(rows, classes) if rescaled else rows).groupby("repeat"):
            is_positive, weights = repeat["diagnosis"] == positive, prediction_weights(repeat)
            false, true, _ = roc_curve(is_positive, scores_of(repeat, positive), sample_weight=weights)
            curves.append(np.interp(grid, false, true))
        axes.plot([0, *grid], [0, *np.mean(curves, axis=0)], dashes, color=colour, linewidth=1.3, label=name)
    axes.plot([0, 1], [0, 1], ":", color=GREY, linewidth=1)
    axes.set(title=f"{positive} against the rest", xlabel="1 − specificity", ylabel="Sensitivity", aspect="equal")
    axes.legend(loc="lower right", fontsize=7)
    return figure


def confusion_plot(rows: pd.DataFrame, classes: Sequence[str], title: str) -> Figure:
    """Each cell gives its share of the true class, and its participants if each was tested once."""
    weights = prediction_weights(rows) / rows["repeat"].nunique()
    counts = confusion_matrix(rows["diagnosis"], rows["predicted"], labels=classes, sample_weight=weights)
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


def reliability_plot(rows: pd.DataFrame, positive: str) -> Figure:
    """How often a class turns out true, by the probability that it was given; with Wilson's 95% intervals."""
    weights = participant_weights(rows["participant_id"].to_numpy(dtype=str))
    if "weight" in rows:
        weights = weights * (rows["weight"] / rows["weight"].mean()).to_numpy()
    bins = reliability(rows[f"p_{positive}"].to_numpy(), (rows["diagnosis"] == positive).to_numpy(), weights)
    figure, axes = panel(3.3, 3.3)
    axes.plot([0, 1], [0, 1], ":", color=GREY, linewidth=1)
    low, high = wilson(bins["observed"], bins["weight"])
    axes.vlines(bins["predicted"], low, high, BLUE, lw=1)
    axes.plot(bins["predicted"], bins["observed"], "o-", color=BLUE, markersize=4)
    axes.set(title=positive, xlabel="Predicted probability", ylabel="Observed share", aspect="equal")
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
