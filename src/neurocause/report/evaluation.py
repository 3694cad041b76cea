"""The report of an evaluation."""

from typing import Any

import matplotlib as mpl
import pandas as pd
from matplotlib.figure import Figure

from neurocause.cohort import overview
from neurocause.cohort.cohort import Cohort
from neurocause.evaluation.metrics import METRICS
from neurocause.evaluation.result import Evaluation
from neurocause.report import performance_figures as figures
from neurocause.report.headline import headline, scheme
from neurocause.report.page import STYLE, render_page

_MAX_PLOTTED = 9
_TITLES = {"auc": "AUC", "f1": "F1"}


def evaluation_report(result: Evaluation) -> str:
    plotted = list(result.pipelines.index[result.pipelines["role"] != "variant"][:_MAX_PLOTTED])
    curves = result.curves[result.curves["pipeline"].isin(plotted)]
    cohorts = {"The cohort": result.cohort, "The external cohort": result.external}
    with mpl.rc_context(STYLE):
        return render_page(
            "evaluation.html",
            simulated=result.cohort.simulated,
            headline=headline(result),
            classes=result.cohort.schema.classes,
            decision=result.settings.decision,
            seed=result.settings.seed,
            warnings=result.audit[result.audit["level"] == "warning"],
            notes=result.audit[result.audit["level"] == "note"],
            splits=[_split(result, split, plotted) for split in result.metrics["split"].unique()],
            learning={name: figures.learning_plot(rows, name) for name, rows in curves.groupby("pipeline", sort=False)},
            cohorts={title: describe_cohort(cohort) for title, cohort in cohorts.items() if cohort},
        )


def describe_cohort(cohort: Cohort) -> dict[str, Any]:
    return {
        "classes": overview.class_table(cohort),
        "sites": overview.site_table(cohort),
        "columns": overview.column_table(cohort),
        "exclusions": overview.exclusion_table(cohort),
        "remarks": cohort.remarks,
    }


def _split(result: Evaluation, split: str, plotted: list[str]) -> dict[str, Any]:
    classes, pipelines = result.cohort.schema.classes, result.pipelines
    metrics = result.metrics[result.metrics["split"] == split]
    predictions = result.predictions[
        (result.predictions["split"] == split) & result.predictions["pipeline"].isin(plotted)
    ]
    aucs = metrics[metrics["metric"] == "auc"].set_index("pipeline")
    positives = [name for name in classes[len(classes) == 2 :] if (predictions["diagnosis"] == name).any()]
    return {
        "title": f"Results in {scheme(result, split)}",
        "intervals": figures.interval_plot(aucs[pipelines["role"] != "variant"], [result.primary]),
        "unequal": aucs["participants"].nunique() > 1,
        "headers": [_TITLES.get(name, name.replace("_", " ").capitalize()) for name in METRICS],
        "rows": [
            (name, pipelines["role"][name], rows["participants"].iloc[0], rows.to_dict("records"))
            for name, rows in metrics.groupby("pipeline", sort=False)
        ],
        "grid": _method_grid(metrics, pipelines),
        "sweeps": _sweep_plots(aucs, pipelines),
        "roc": {name: figures.roc_plot(predictions, name) for name in positives},
        "confusion": {
            name: figures.confusion_plot(rows, classes, name)
            for name, rows in predictions.groupby("pipeline", sort=False)
        },
    }


def _method_grid(metrics: pd.DataFrame, pipelines: pd.DataFrame) -> pd.DataFrame:
    """The Brain GAN paper's Table 2, where every method was run with every network model."""
    networks = pipelines[pipelines["method"].notna() & (pipelines["role"] != "variant")]
    if networks["method"].nunique() < 2 or len(networks) != networks["method"].nunique() * networks["model"].nunique():
        return pd.DataFrame()
    names = {"accuracy": "ACC", "sensitivity": "SEN", "specificity": "SPE", "f1": "F1", "auc": "AUC"}
    values = metrics.pivot(index="pipeline", columns="metric", values="value")[list(names)].rename(columns=names)
    return networks[["model", "method"]].join(values.map(lambda value: f"{100 * value:.1f}"))


def _sweep_plots(aucs: pd.DataFrame, pipelines: pd.DataFrame) -> dict[str, Figure]:
    swept: dict[tuple[str, str], dict[Any, str]] = {}
    for name, pipeline in pipelines[pipelines["changes"].map(len) == 1].iterrows():
        [(setting, value)] = pipeline["changes"].items()
        swept.setdefault((pipeline["family"], setting), {})[value] = name
    ablations = (
        pipelines["changes"]
        .map(lambda change: change and not any(v and v != "none" for v in change.values()))
        .astype(bool)
    )
    ablated = pipelines.index[ablations | pipelines.index.isin(pipelines["family"][ablations])]
    return ({"ablations": figures.interval_plot(aucs.loc[ablated], ablated[:1])} if len(ablated) else {}) | {
        f"{family} by {setting}": figures.sweep_plot(
            aucs.loc[list(names.values())].set_axis(list(names)).sort_index(), setting, family
        )
        for (family, setting), names in swept.items()
        if len(names) > 1
    }
