"""The tables and figures of one split of an evaluation: the internal test, or the external one."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from neurocause.evaluation.result import Evaluation
from neurocause.evaluation.scoring import Scoring
from neurocause.report import amount_figures
from neurocause.report import performance_figures as figures
from neurocause.report.headline import paragraph, same_rows, scheme
from neurocause.report.tables import estimate, readable, title, with_intervals
from neurocause.report.words import sentence_case, time_label, what_it_is, when
from neurocause.tasks.survival import by_horizon

_OF_CALIBRATION = ("predicted", "observed", "calibration_slope", "calibration_intercept")
_MAX_CURVES = 4


def split_section(result: Evaluation, split: str, plotted: list[str], drawn: dict[str, Figure]) -> dict[str, Any]:
    """Its figures are added to `drawn`, under names that start with the `split`."""
    pipelines, scoring, schema = result.pipelines, result.scoring, result.cohort.schema
    outcome = schema.outcome
    metrics = result.metrics[result.metrics["split"] == split]
    predictions = result.predictions[result.predictions["pipeline"].isin(plotted)].query("split == @split")
    main = metrics[metrics["metric"] == scoring.metric].set_index("pipeline")
    kinds: dict[str, dict[Any, Figure]] = {
        "sweep": _sweep_plots(main, pipelines, scoring),
        "decision": _decision_plots(result, split),
        **(_amount_figures if outcome else _class_figures)(result, predictions),
    }
    named = {
        kind: {f"{split} {kind}: {n}".removesuffix(": "): f for n, f in own.items()} for kind, own in kinds.items()
    }
    drawn |= {name: figure for each in named.values() for name, figure in each.items()}
    # Recall is sensitivity under another name, and the mean of that over classes is the balanced accuracy.
    repeated = ("recall",) if result.cohort.schema.positive else ("recall", "sensitivity")
    shown = metrics[~metrics["metric"].str.startswith((*_OF_CALIBRATION, *repeated))]
    comparisons = with_intervals(_own(result, "comparisons", split), "difference", signed=True, decimals=3)
    subgroups = with_intervals(_own(result, "subgroups", split), scoring.metric)
    return {
        "name": split,
        "title": sentence_case(scheme(result, split)),
        "paragraph": paragraph(result, split),
        "figures": {kind: list(each) for kind, each in named.items()},
        "comparisons": readable(comparisons.drop(columns="test")),
        "subgroups": readable(subgroups.round(2)),
        **(_amount_tables if outcome else _class_tables)(result, split),
        "unequal": main["participants"].nunique() > 1,
        "headers": [title(name) for name in shown["metric"].unique()],
        "rows": [
            {
                "name": name,
                "role": pipelines["role"][name],
                "what": what_it_is(str(name), pipelines["model"][name], pipelines["method"].fillna("")[name], schema),
                "people": rows["participants"].iloc[0],
                "metrics": rows.to_dict("records"),
            }
            for name, rows in shown.groupby("pipeline", sort=False)
        ],
    }


def _own(result: Evaluation, name: str, split: str) -> pd.DataFrame:
    """The primary pipeline's rows of a table."""
    table = getattr(result, name)
    rows = table[(table["split"] == split) & (table.get("pipeline", result.primary) == result.primary)]
    return rows.drop(columns=["pipeline", "split"], errors="ignore")


def _class_tables(result: Evaluation, split: str) -> dict[str, pd.DataFrame]:
    rows, pairs = _own(result, "classes", split), result.pairs
    of_decisions = ["auc", "sensitivity", "specificity", "ppv", "npv"]
    of_probabilities = ["calibration_slope", "calibration_intercept"]
    rows = with_intervals(with_intervals(rows, *of_decisions, *of_probabilities, "set_coverage"), "brier", decimals=3)
    rows["brier_by_prevalence"] = (rows["prevalence"] * (1 - rows["prevalence"])).map("{:.3f}".format)
    rows = rows.round(2).assign(prevalence=rows["prevalence"].map("{:.0%}".format))
    # With two classes, one's row is the other's turned round.
    told = rows[rows["class"] == _positives(result)[0]] if len(result.cohort.schema.classes) == 2 else rows
    if len(pairs):
        pairs = with_intervals(pairs[pairs["split"] == split], "auc")
        pairs = pairs.assign(pair=pairs["first"] + " against " + pairs["second"])
        pairs = pairs.pivot_table("auc", "pipeline", "pair", aggfunc="first", sort=False).fillna("").reset_index()
    calibration = told[["class", "brier", "brier_by_prevalence", *of_probabilities]]
    sets = rows[["class", "set_coverage", "set_size"]].set_axis(["Class", "True class in the set", "Mean size"], axis=1)
    return {
        "classes": readable(told[["class", "participants", "prevalence", *of_decisions]]),
        "pairs": pairs.rename(columns={"pipeline": "Pipeline"}),
        "calibration": readable(calibration.rename(columns={"brier_by_prevalence": "Brier score with no model"})),
        "sets": sets,
        "operating_points": _operating_points(result, split),
        "grid": _method_grid(result.metrics[result.metrics["split"] == split], result.pipelines),
    }


def _amount_tables(result: Evaluation, split: str) -> dict[str, pd.DataFrame]:
    schema = result.cohort.schema
    assert schema.outcome is not None

    def cell(name: str) -> str:
        return estimate(*result.metric(name, split=split)[["value", "ci_low", "ci_high"]], decimals=3)

    titles = ["Mean predicted risk", "Observed risk", "Calibration slope", "Calibration intercept"]
    if not schema.outcome.event:
        return {"calibration": pd.DataFrame([list(map(cell, _OF_CALIBRATION[2:]))], columns=titles[2:])}
    lines = [
        [when(horizon, schema), *(cell(by_horizon(name, horizon)) for name in _OF_CALIBRATION)]
        for horizon in schema.outcome.horizons
    ]
    return {"calibration": pd.DataFrame(lines, columns=["By", *titles])}


def _positives(result: Evaluation) -> list[str]:
    schema = result.cohort.schema
    return [schema.positive or schema.classes[1]] if len(schema.classes) == 2 else schema.classes


def _class_figures(result: Evaluation, predictions: pd.DataFrame) -> dict[str, dict[Any, Figure]]:
    classes, split = result.cohort.schema.classes, predictions["split"].iloc[0]
    positives = [name for name in _positives(result) if (predictions["diagnosis"] == name).any()]
    by_pipeline = dict(iter(predictions.groupby("pipeline", sort=False)))
    rescaled = split == "external" or not result.settings.leave_site_out
    aucs = result.classes[result.classes["split"] == split].set_index(["class", "pipeline"])["auc"]
    ours = by_pipeline[result.primary]
    return {
        "roc": {name: figures.roc_plot(predictions, classes, name, rescaled, aucs[name]) for name in positives},
        "confusion": {result.primary: figures.confusion_plot(ours, classes, result.primary)},
        "calibration": {"": figures.reliability_plot(ours, positives)},
    }


def _amount_figures(result: Evaluation, predictions: pd.DataFrame) -> dict[str, dict[Any, Figure]]:
    schema, primary = result.cohort.schema, result.primary
    rows, outcome = predictions[predictions["pipeline"] == primary], schema.outcome
    assert outcome is not None
    if outcome.event is None:
        return {"calibration": {"": amount_figures.agreement_plot(rows, outcome.column)}}
    groups = result.risk_groups.merge(rows[["pipeline", "split"]].head(1))
    by_horizon = {f"By {when(each, schema)}": groups[groups["horizon"] == each] for each in outcome.horizons}
    return {
        "incidence": {primary: amount_figures.incidence_plot(rows, outcome.horizons[-1], time_label(schema))},
        "calibration": {"": amount_figures.risk_calibration_plot(by_horizon)},
    }


def _decision_plots(result: Evaluation, split: str) -> dict[str, Figure]:
    """Of the primary pipeline, and the references that were tested on the same rows."""
    schema, curves = result.cohort.schema, result.decision_curves
    names = [result.primary, *same_rows(result, split)][:_MAX_CURVES]
    titles = {by_horizon("risk", h): f"The event by {when(h, schema)}" for h in getattr(schema.outcome, "horizons", ())}
    return {
        str(condition): figures.decision_plot(rows, titles.get(str(condition), str(condition)))
        for condition, rows in curves[curves["pipeline"].isin(names) & (curves["split"] == split)].groupby(
            "condition", sort=False
        )
    }


def _operating_points(result: Evaluation, split: str) -> pd.DataFrame:
    table = result.operating_points
    table = table[(table["split"] == split) & (table["pipeline"] == result.primary) & (table["metric"] != "recall")]
    cells = [estimate(row.value, row.ci_low, row.ci_high) for row in table.itertuples()]
    wide = table.assign(cell=cells).pivot_table("cell", "decision", "metric", aggfunc="first", sort=False)
    return wide.drop(columns=[] if result.cohort.schema.positive else "sensitivity").reset_index().rename(columns=title)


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
