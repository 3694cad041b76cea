"""The report of an evaluation."""

import re
from typing import Any

import matplotlib as mpl
import pandas as pd
from matplotlib.figure import Figure

from neurocause.cohort import overview
from neurocause.cohort.overview import cohort_tables
from neurocause.evaluation.result import Evaluation
from neurocause.evaluation.scoring import Scoring
from neurocause.explain.result import Explanation
from neurocause.files import tsv_text
from neurocause.report import amount_figures
from neurocause.report import performance_figures as figures
from neurocause.report.explanation_figures import estimate_plot
from neurocause.report.explanations import explanation_figures, explanation_files, explanation_section
from neurocause.report.headline import headline, scheme, time_label, when
from neurocause.report.methods import methods_paragraph
from neurocause.report.page import STYLE, data_uri, readable, render_page, svg
from neurocause.report.private import private_page
from neurocause.tasks.survival import by_horizon

_MAX_PLOTTED = 9
_TABLES = (
    "predictions",
    "metrics",
    "operating_points",
    "classes",
    "risk_groups",
    "comparisons",
    "probes",
    "blocks",
    "subgroups",
    "audit",
)
_TITLES = {"auc": "AUC", "f1": "F1", "r2": "R²", "mae": "MAE", "rmse": "RMSE", "c_index": "C-index"}
_TITLES["coverage"] = "Within the 90% interval"
_OF_CALIBRATION = ("predicted", "observed", "calibration_slope")


def evaluation_files(result: Evaluation, explanation: Explanation, twins: list[list[str]]) -> dict[str, bytes]:
    """The pages, figures and tables by their paths. `twins` are the groups of ids that share a scan."""
    schema, title = result.cohort.schema, result.scoring.title
    strata = result.cohort.task.strata_names
    plotted = list(result.pipelines.index[result.pipelines["role"] != "variant"][:_MAX_PLOTTED])
    curves = result.curves[result.curves["pipeline"].isin(plotted)].groupby("pipeline", sort=False)
    with mpl.rc_context(STYLE):
        drawn = {f"learning: {name}": figures.learning_plot(rows, str(name)) for name, rows in curves}
        learning = list(drawn)
        splits = [_split(result, split, plotted, drawn) for split in result.metrics["split"].unique()]
        drawn |= _gain_plot(result.blocks, title)
        drawn |= explanation_figures(explanation, strata, schema.outcome)
    drawings = {name: svg(figure) for name, figure in drawn.items()}
    cohorts = {"The cohort": result.cohort, "The external cohort": result.external}
    report = render_page(
        "evaluation.html",
        simulated=result.cohort.simulated,
        figures={n: {"uri": data_uri(drawings[n]), "width": int(98 * f.get_figwidth())} for n, f in drawn.items()},
        headline=headline(result),
        primary=result.primary,
        classes=strata,
        outcome=schema.outcome,
        metric=title,
        target=schema.target,
        score_unit=schema.outcome.score_unit if schema.outcome else "log odds",
        positive=schema.positive,
        decision=result.settings.decision,
        warnings=result.audit[result.audit["level"] == "warning"],
        notes=result.audit[result.audit["level"] == "note"],
        splits=splits,
        probes=readable(result.probes),
        probe_names=list(result.probes["probe"]),
        explained=explanation_section(explanation, result.explanations),
        blocks=_blocks(result.blocks, title),
        effect_figures=[name for name in drawn if name.startswith("effects: ")],
        learning=learning,
        methods=methods_paragraph(result, explanation),
        cohorts={title: cohort_tables(cohort) for title, cohort in cohorts.items() if cohort},
    )
    absent = ["operating_points", "classes"] * bool(schema.outcome) + ["risk_groups"] * result.risk_groups.empty
    tables = {name: getattr(result, name) for name in _TABLES if name not in absent}
    tables["cohort"] = overview.class_table(result.cohort)
    tables |= {f"explanations/{name}": table for name, table in result.explanations.items()}
    return {
        "report.html": report.encode(),
        "private.html": private_page(result, twins).encode(),
        **{f"{name}.tsv": tsv_text(table).encode() for name, table in tables.items()},
        **{f"figures/{n:02d}-{_slug(name)}.svg": drawing for n, (name, drawing) in enumerate(drawings.items(), 1)},
        **explanation_files(explanation),
    }


def _gain_plot(blocks: pd.DataFrame, metric: str) -> dict[str, Figure]:
    gains = blocks.dropna(subset="gain").set_index("block")[["gain", "gain_low", "gain_high"]]
    label = f"Gain in {metric} over the clinical fields, with its 95% interval"
    return {"blocks": estimate_plot(gains.set_axis(["value", "low", "high"], axis=1), label)} if len(gains) else {}


def _blocks(blocks: pd.DataFrame, metric: str) -> pd.DataFrame:
    titles = {"block": "Input", "pipeline": "Read by", "participants": "People", "alone": f"{metric} alone"}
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
    pipelines, scoring, outcome = result.pipelines, result.scoring, result.cohort.schema.outcome
    metrics = result.metrics[result.metrics["split"] == split]
    predictions = result.predictions[
        (result.predictions["split"] == split) & result.predictions["pipeline"].isin(plotted)
    ]
    main = metrics[metrics["metric"] == scoring.metric].set_index("pipeline")
    kinds: dict[str, dict[Any, Figure]] = {
        "auc": {"all": figures.interval_plot(main[pipelines["role"] != "variant"], [result.primary], scoring)},
        "sweep": _sweep_plots(main, pipelines, scoring),
        **(_amount_figures if outcome else _class_figures)(result, predictions),
    }
    shown = metrics[~metrics["metric"].str.startswith(_OF_CALIBRATION)]
    named = {kind: {f"{split} {kind}: {name}": f for name, f in each.items()} for kind, each in kinds.items()}
    drawn |= {name: figure for each in named.values() for name, figure in each.items()}

    def own(table: pd.DataFrame) -> pd.DataFrame:
        if table.empty:
            return table
        rows = table[(table["split"] == split) & (table.get("pipeline", result.primary) == result.primary)]
        return readable(rows.drop(columns=["pipeline", "split"], errors="ignore"))

    return {
        "title": f"Results in {scheme(result, split)}",
        "figures": {kind: list(each) for kind, each in named.items()},
        **{name: own(getattr(result, name)) for name in ("comparisons", "classes", "subgroups")},
        "operating_points": pd.DataFrame() if outcome else _operating_points(result, split),
        "calibration": _calibration(result, split),
        "unequal": main["participants"].nunique() > 1,
        "headers": [_title(name) for name in shown["metric"].unique()],
        "rows": [
            (name, pipelines["role"][name], rows["participants"].iloc[0], rows.to_dict("records"))
            for name, rows in shown.groupby("pipeline", sort=False)
        ],
        "grid": pd.DataFrame() if outcome else _method_grid(metrics, pipelines),
    }


def _class_figures(result: Evaluation, predictions: pd.DataFrame) -> dict[str, dict[Any, Figure]]:
    classes, positive = result.cohort.schema.classes, result.cohort.schema.positive
    positives = [name for name in ([positive] if positive else classes) if (predictions["diagnosis"] == name).any()]
    by_pipeline, rescaled = dict(iter(predictions.groupby("pipeline", sort=False))), not result.settings.leave_site_out
    return {
        "roc": {name: figures.roc_plot(predictions, classes, name, rescaled) for name in positives},
        "confusion": {name: figures.confusion_plot(rows, classes, str(name)) for name, rows in by_pipeline.items()},
        "reliability": {name: figures.reliability_plot(by_pipeline[result.primary], name) for name in positives},
    }


def _amount_figures(result: Evaluation, predictions: pd.DataFrame) -> dict[str, dict[Any, Figure]]:
    schema, primary = result.cohort.schema, result.primary
    rows, outcome = predictions[predictions["pipeline"] == primary], schema.outcome
    assert outcome is not None
    if outcome.event is None:
        return {"agreement": {primary: amount_figures.agreement_plot(rows, outcome.column)}}
    groups = result.risk_groups.merge(rows[["pipeline", "split"]].head(1))
    return {
        "incidence": {primary: amount_figures.incidence_plot(rows, outcome.horizons[-1], time_label(schema))},
        "calibration": {
            f"{each:g}": amount_figures.risk_calibration_plot(
                groups[groups["horizon"] == each], f"By {when(each, schema)}"
            )
            for each in outcome.horizons
        },
    }


def _calibration(result: Evaluation, split: str) -> pd.DataFrame:
    """Of the primary pipeline's risks, by horizon."""
    schema, lines = result.cohort.schema, []
    for horizon in schema.outcome.horizons if schema.outcome else ():
        found = [result.metric(by_horizon(name, horizon), split=split) for name in _OF_CALIBRATION]
        cells = [
            "" if pd.isna(m["value"]) else f"{m['value']:.3f} ({m['ci_low']:.3f} to {m['ci_high']:.3f})" for m in found
        ]
        lines.append([when(horizon, schema), *cells])
    return pd.DataFrame(lines, columns=["By", "Mean predicted risk", "Observed risk", "Calibration slope"])


def _operating_points(result: Evaluation, split: str) -> pd.DataFrame:
    table = result.operating_points
    table = table[(table["split"] == split) & (table["pipeline"] == result.primary) & (table["metric"] != "recall")]
    cells = [f"{row.value:.2f} ({row.ci_low:.2f}–{row.ci_high:.2f})" for row in table.itertuples()]
    wide = table.assign(cell=cells).pivot_table("cell", "decision", "metric", aggfunc="first", sort=False)
    return wide.reset_index().rename(columns=_title)


def _title(metric: str) -> str:
    if at_horizon := re.fullmatch(r"(auc|brier)_(\d.*)", metric):
        return f"{_title(at_horizon[1])} at {at_horizon[2]}"
    return _TITLES.get(metric, metric.replace("_", " ").capitalize())


def _method_grid(metrics: pd.DataFrame, pipelines: pd.DataFrame) -> pd.DataFrame:
    """The Brain GAN paper's Table 2, where every method was run with every network model."""
    networks = pipelines[pipelines["method"].notna() & (pipelines["role"] != "variant")]
    if networks["method"].nunique() < 2 or len(networks) != networks["method"].nunique() * networks["model"].nunique():
        return pd.DataFrame()
    names = {"accuracy": "ACC", "sensitivity": "SEN", "specificity": "SPE", "f1": "F1", "auc": "AUC"}
    values = metrics.pivot(index="pipeline", columns="metric", values="value")[list(names)].rename(columns=names)
    return networks[["model", "method"]].join(values.map(lambda value: f"{100 * value:.1f}"))


def _sweep_plots(aucs: pd.DataFrame, pipelines: pd.DataFrame, scoring: Scoring) -> dict[str, Figure]:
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
    return ({"ablations": figures.interval_plot(aucs.loc[ablated], ablated[:1], scoring)} if len(ablated) else {}) | {
        f"{family} by {setting}": figures.sweep_plot(
            aucs.loc[list(names.values())].set_axis(list(names)).sort_index(), setting, family, scoring.title
        )
        for (family, setting), names in swept.items()
        if len(names) > 1
    }
