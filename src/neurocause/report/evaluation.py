"""The report of an evaluation."""

import re
from typing import Any

import matplotlib as mpl
import pandas as pd
from matplotlib.figure import Figure

from neurocause.cohort import overview
from neurocause.cohort.overview import cohort_tables
from neurocause.evaluation.metrics import METRICS
from neurocause.evaluation.result import Evaluation
from neurocause.explain.result import Explanation
from neurocause.files import tsv_text
from neurocause.report import performance_figures as figures
from neurocause.report.explanation_figures import estimate_plot
from neurocause.report.explanations import explanation_figures, explanation_files, explanation_section
from neurocause.report.headline import headline, scheme
from neurocause.report.methods import methods_paragraph
from neurocause.report.page import STYLE, data_uri, readable, render_page, svg
from neurocause.report.private import private_page

_MAX_PLOTTED = 9
_TABLES = (
    "predictions",
    "metrics",
    "operating_points",
    "classes",
    "comparisons",
    "probes",
    "blocks",
    "subgroups",
    "audit",
)
_TITLES = {"auc": "AUC", "f1": "F1"}


def evaluation_files(result: Evaluation, explanation: Explanation, twins: list[list[str]]) -> dict[str, bytes]:
    """The pages, figures and tables by their paths. `twins` are the groups of ids that share a scan."""
    schema = result.cohort.schema
    plotted = list(result.pipelines.index[result.pipelines["role"] != "variant"][:_MAX_PLOTTED])
    curves = result.curves[result.curves["pipeline"].isin(plotted)].groupby("pipeline", sort=False)
    with mpl.rc_context(STYLE):
        drawn = {f"learning: {name}": figures.learning_plot(rows, str(name)) for name, rows in curves}
        learning = list(drawn)
        splits = [_split(result, split, plotted, drawn) for split in result.metrics["split"].unique()]
        drawn |= _gain_plot(result.blocks)
        drawn |= explanation_figures(explanation, schema.classes, explanation.regions)
    drawings = {name: svg(figure) for name, figure in drawn.items()}
    cohorts = {"The cohort": result.cohort, "The external cohort": result.external}
    report = render_page(
        "evaluation.html",
        simulated=result.cohort.simulated,
        figures={n: {"uri": data_uri(drawings[n]), "width": int(98 * f.get_figwidth())} for n, f in drawn.items()},
        headline=headline(result),
        primary=result.primary,
        classes=schema.classes,
        positive=schema.positive,
        decision=result.settings.decision,
        warnings=result.audit[result.audit["level"] == "warning"],
        notes=result.audit[result.audit["level"] == "note"],
        splits=splits,
        probes=readable(result.probes),
        probe_names=list(result.probes["probe"]),
        explained=explanation_section(explanation, result.explanations),
        blocks=_blocks(result.blocks),
        effect_figures=[name for name in drawn if name.startswith("effects: ")],
        learning=learning,
        methods=methods_paragraph(result, explanation),
        cohorts={title: cohort_tables(cohort) for title, cohort in cohorts.items() if cohort},
    )
    tables = {name: getattr(result, name) for name in _TABLES} | {"cohort": overview.class_table(result.cohort)}
    tables |= {f"explanations/{name}": table for name, table in result.explanations.items()}
    return {
        "report.html": report.encode(),
        "private.html": private_page(result, twins).encode(),
        **{f"{name}.tsv": tsv_text(table).encode() for name, table in tables.items()},
        **{f"figures/{n:02d}-{_slug(name)}.svg": drawing for n, (name, drawing) in enumerate(drawings.items(), 1)},
        **explanation_files(explanation),
    }


def _gain_plot(blocks: pd.DataFrame) -> dict[str, Figure]:
    gains = blocks.dropna(subset="gain").set_index("block")[["gain", "gain_low", "gain_high"]]
    label = "Gain in AUC over the clinical fields, with its 95% interval"
    return {"blocks": estimate_plot(gains.set_axis(["value", "low", "high"], axis=1), label)} if len(gains) else {}


def _blocks(blocks: pd.DataFrame) -> pd.DataFrame:
    titles = {"block": "Input", "pipeline": "Read by", "participants": "People", "alone": "AUC alone"}
    titles |= {
        "clinical": "Clinical",
        "with_clinical": "Both",
        "gain": "Gain",
        "gain_low": "95% from",
        "gain_high": "to",
    }
    return readable(blocks[list(titles)].dropna(axis=1, how="all").rename(columns=titles))


def _slug(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9+]+", "-", name)[:60].strip("-")


def _split(result: Evaluation, split: str, plotted: list[str], drawn: dict[str, Figure]) -> dict[str, Any]:
    """A split's section. Its figures are added to `drawn`."""
    classes, pipelines = result.cohort.schema.classes, result.pipelines
    metrics = result.metrics[result.metrics["split"] == split]
    predictions = result.predictions[
        (result.predictions["split"] == split) & result.predictions["pipeline"].isin(plotted)
    ]
    aucs = metrics[metrics["metric"] == "auc"].set_index("pipeline")
    positive, rescaled = result.cohort.schema.positive, not result.settings.leave_site_out
    positives = [name for name in ([positive] if positive else classes) if (predictions["diagnosis"] == name).any()]
    by_pipeline = dict(iter(predictions.groupby("pipeline", sort=False)))
    kinds: dict[str, dict[Any, Figure]] = {
        "auc": {"all": figures.interval_plot(aucs[pipelines["role"] != "variant"], [result.primary])},
        "sweep": _sweep_plots(aucs, pipelines),
        "roc": {name: figures.roc_plot(predictions, classes, name, rescaled) for name in positives},
        "confusion": {name: figures.confusion_plot(rows, classes, str(name)) for name, rows in by_pipeline.items()},
        "reliability": {name: figures.reliability_plot(by_pipeline[result.primary], name) for name in positives},
    }
    named = {kind: {f"{split} {kind}: {name}": f for name, f in each.items()} for kind, each in kinds.items()}
    drawn |= {name: figure for each in named.values() for name, figure in each.items()}

    def own(table: pd.DataFrame) -> pd.DataFrame:
        rows = table[(table["split"] == split) & (table.get("pipeline", result.primary) == result.primary)]
        return readable(rows.drop(columns=["pipeline", "split"], errors="ignore"))

    return {
        "title": f"Results in {scheme(result, split)}",
        "figures": {kind: list(each) for kind, each in named.items()},
        **{name: own(getattr(result, name)) for name in ("comparisons", "classes", "subgroups")},
        "operating_points": _operating_points(result, split),
        "unequal": aucs["participants"].nunique() > 1,
        "headers": [_title(name) for name in METRICS],
        "rows": [
            (name, pipelines["role"][name], rows["participants"].iloc[0], rows.to_dict("records"))
            for name, rows in metrics.groupby("pipeline", sort=False)
        ],
        "grid": _method_grid(metrics, pipelines),
    }


def _operating_points(result: Evaluation, split: str) -> pd.DataFrame:
    table = result.operating_points
    table = table[(table["split"] == split) & (table["pipeline"] == result.primary) & (table["metric"] != "recall")]
    cells = [f"{row.value:.2f} ({row.ci_low:.2f}–{row.ci_high:.2f})" for row in table.itertuples()]
    wide = table.assign(cell=cells).pivot_table("cell", "decision", "metric", aggfunc="first", sort=False)
    return wide.reset_index().rename(columns=_title)


def _title(metric: str) -> str:
    return _TITLES.get(metric, metric.replace("_", " ").capitalize())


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
