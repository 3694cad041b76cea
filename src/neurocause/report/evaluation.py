"""The report of an evaluation."""

import re
from typing import Any

import matplotlib as mpl
import pandas as pd
from matplotlib.figure import Figure

from neurocause.cohort import overview
from neurocause.cohort.cohort import Schema
from neurocause.evaluation import probes
from neurocause.evaluation.result import Evaluation
from neurocause.explain.result import Explanation
from neurocause.files import tsv_text
from neurocause.report.answers import answers
from neurocause.report.explanations import explanation_figures, explanation_files, explanation_section
from neurocause.report.flow_figure import flow_plot
from neurocause.report.methods import methods_paragraph
from neurocause.report.page import STYLE, render_page, shown_figures, svg
from neurocause.report.performance_figures import learning_plot
from neurocause.report.private import private_page
from neurocause.report.results import split_section
from neurocause.report.tables import readable, with_intervals
from neurocause.report.tripod import checklist
from neurocause.report.words import input_name, sentence_case

_MAX_PLOTTED = 9
_MAX_CHARACTERISTICS = 20
_ALWAYS = ("predictions", "metrics", "comparisons", "probes", "blocks", "subgroups", "audit")
_IF_ANY = ("operating_points", "classes", "pairs", "risk_groups", "decision_curves")
_OTHER_WAYS = {
    probes.RECORD_ALONE: "The clinical fields alone",
    probes.WITH_RECORD: "With the clinical fields added",
    probes.NO_SCANS: "Without scans",
    probes.NO_TESTS: "Trained without cognitive tests",
    probes.SHUFFLED: "With shuffled outcomes",
}


def evaluation_files(result: Evaluation, explanation: Explanation, twins: list[list[str]]) -> dict[str, bytes]:
    """The pages, figures and tables by their paths. `twins` are the groups of ids that share a scan."""
    cohorts = {"The cohort": result.cohort, "The external cohort": result.external}
    schema, task = result.cohort.schema, result.cohort.task
    plotted = list(result.pipelines.index[result.pipelines["role"] != "variant"][:_MAX_PLOTTED])
    curves = result.curves[result.curves["pipeline"].isin(plotted)].groupby("pipeline", sort=False)
    with mpl.rc_context(STYLE):
        drawn: dict[str, Figure] = {f"flow: {title.lower()}": flow_plot(own) for title, own in cohorts.items() if own}
        splits = [split_section(result, split, plotted, drawn) for split in result.metrics["split"].unique()]
        drawn |= explanation_figures(explanation, schema, task)
        drawn |= {f"learning: {name}": learning_plot(rows, str(name)) for name, rows in curves}
        first_screen = answers(result, explanation, drawn)
    drawings = {name: svg(figure) for name, figure in drawn.items()}
    tables = {name: getattr(result, name) for name in _ALWAYS}
    tables |= {name: table for name in _IF_ANY if len(table := getattr(result, name))}
    tables |= {"cohort": overview.class_table(result.cohort), "table1": result.table1, "tripod": checklist(result)}
    tables |= {f"explanations/{name}": table for name, table in result.explanations.items()}
    audit = result.audit.assign(subject=[_subject(name, schema) for name in result.audit["subject"]])
    report = render_page(
        "evaluation.html",
        simulated=result.cohort.simulated,
        figures=shown_figures(drawn, drawings),
        answers=first_screen,
        in_answers=[answer.figure for answer in first_screen],
        primary=result.primary,
        classes=task.strata_names,
        outcome=schema.outcome,
        metric=result.scoring.title,
        target=schema.target,
        score_unit=schema.outcome.score_unit if schema.outcome else "log odds",
        positive=schema.positive,
        decision=result.settings.decision,
        warnings=audit[audit["level"] == "warning"],
        # The tables have the figures of these.
        notes=audit[(audit["level"] == "note") & ~audit["check"].isin(["alone", "matched", "subgroups"])],
        added=list(audit.loc[audit["check"] == "added_value", "finding"]),
        splits=splits,
        other_ways=_other_ways(result),
        blocks=_blocks(result),
        explained=explanation_section(explanation, result.explanations, schema, task),
        methods=methods_paragraph(result, explanation),
        table1=_table1(tables["table1"], schema),
        tripod=tables["tripod"],
        described={title: overview.cohort_tables(cohort) for title, cohort in cohorts.items() if cohort},
    )
    return {
        "report.html": report.encode(),
        "private.html": private_page(result, twins).encode(),
        **{f"{name}.tsv": tsv_text(table).encode() for name, table in tables.items()},
        **{f"figures/{n:02d}-{_slug(name)}.svg": drawing for n, (name, drawing) in enumerate(drawings.items(), 1)},
        **explanation_files(explanation),
    }


def _subject(name: str, schema: Schema) -> str:
    return sentence_case(words) if (words := input_name(name, schema)) != name else name


def _other_ways(result: Evaluation) -> pd.DataFrame:
    table = with_intervals(with_intervals(result.probes, result.scoring.metric), "gain", signed=True)
    table["probe"] = table["probe"].replace(_OTHER_WAYS)
    return readable(table.rename(columns={"probe": "Another way", "gain": "Gain over it"}))


def _blocks(result: Evaluation) -> pd.DataFrame:
    metric, table = result.scoring.title, result.blocks
    table = with_intervals(with_intervals(table, "alone"), "gain", signed=True, decimals=3)
    table["block"] = [sentence_case(input_name(name, result.cohort.schema)) for name in table["block"]]
    titles = {"block": "Input", "pipeline": "Read by", "participants": "Participants", "alone": f"{metric} alone"}
    titles |= {"clinical": "Clinical fields", "with_clinical": "Both", "gain": "Gain", "p_value": "p_value"}
    shown = readable(table[list(titles)].rename(columns=titles))
    return shown.loc[:, (shown != "").any()]


def _table1(table: pd.DataFrame, schema: Schema) -> dict[str, Any]:
    """Its first rows, and the rest of the fields and each block, which are folded."""
    table = table.assign(characteristic=[_subject(name, schema) for name in table["characteristic"]])
    is_field = (table["block"] == "") & (table["level"] != "present, n (%)")
    later = table["characteristic"][is_field].unique()[_MAX_CHARACTERISTICS:]
    table.loc[is_field & table["characteristic"].isin(later), "block"] = " "
    parts = {}
    for block, rows in table.groupby("block", sort=False):
        names, count = rows["characteristic"], rows["characteristic"].nunique()
        rows = rows.assign(characteristic=names.mask(names == names.shift(), "")).drop(columns="block")
        heading = f"{count} more fields" if block == " " else block and f"The block {block}: {count} measures"
        parts[str(heading)] = rows.rename(columns={"characteristic": "", "level": " "})
    return {"first": parts.pop(""), "folded": parts}


def _slug(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9+]+", "-", name)[:60].strip("-")
