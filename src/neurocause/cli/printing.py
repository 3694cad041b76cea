"""Results for the terminal. Users' text is printed as it is, never as markup."""

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from neurocause.cohort import overview
from neurocause.cohort.cohort import Cohort
from neurocause.report.words import input_name

if TYPE_CHECKING:
    from neurocause.comparison.result import Comparison
    from neurocause.evaluation.result import Evaluation

_MAX_UNMATCHED = 10
_PRINTED = "auc|balanced_accuracy|r2|mae|c_index|auc_.+"


def say(text: str) -> None:
    Console(markup=False, highlight=False, emoji=False).print(text, soft_wrap=True)


def show_table(title: str, frame: pd.DataFrame) -> None:
    if frame.empty:
        return
    table = Table(title=title, title_justify="left", title_style="bold", box=box.SIMPLE_HEAD, min_width=len(title))
    for name in frame.columns:
        table.add_column(str(name), overflow="fold")
    for row in frame.itertuples(index=False):
        table.add_row(*map(str, row))
    console = Console(markup=False, highlight=False, emoji=False)
    console.width = console.width if console.is_terminal else 200
    console.print(table)


def show_cohort(cohort: Cohort) -> None:
    people = cohort.rows["participant_id"].nunique()
    say(f"{people} {'simulated ' if cohort.simulated else ''}participants in {len(cohort.rows)} rows would be used.\n")
    show_table("Outcome" if cohort.schema.outcome else "Classes", overview.class_table(cohort))
    show_table("Sites", overview.site_table(cohort))
    show_table("Columns", overview.column_table(cohort))
    show_table("Left out", cohort.excluded.rename_axis("row").reset_index())
    show_table("Ids without a partner", cohort.origin.unmatched)
    for remark in [*(["No one is left out."] if cohort.excluded.empty else []), *cohort.remarks]:
        say(remark)


def show_exclusions(cohort: Cohort) -> None:
    show_table("Left out", overview.exclusion_table(cohort))
    show_table(f"Ids without a partner (the first {_MAX_UNMATCHED})", cohort.origin.unmatched.head(_MAX_UNMATCHED))
    for remark in cohort.remarks:
        say(remark)


def show_comparison(result: "Comparison", out: Path) -> None:
    from neurocause.report import findings

    show_exclusions(result.cohort)
    simulated = ["These data are simulated."] if result.cohort.simulated else []
    warnings = [f"Warning: {warning}" for warning in result.warnings]
    sentences = [*findings.what_was_compared(result), *result.notes, *warnings, "", *findings.findings(result)]
    say("\n".join([*simulated, *sentences, f"Report: {out / 'report.html'}"]))


def _gains(result: "Evaluation") -> pd.DataFrame:
    lines, metric = [], result.scoring.title
    for row in result.blocks.itertuples():
        gain = "" if pd.isna(row.gain) else f"{row.gain:+z.3f} ({row.gain_low:+z.3f} to {row.gain_high:+z.3f})"
        lines.append((input_name(str(row.block), result.cohort.schema), row.participants, f"{row.alone:z.3f}", gain))
    return pd.DataFrame(lines, columns=["input", "participants", f"{metric} alone", f"gain in {metric}"])


def show_evaluation(result: "Evaluation", out: Path) -> None:
    from neurocause.report.headline import headline

    metrics = result.metrics[result.metrics["metric"].str.fullmatch(_PRINTED)]
    cells = metrics.assign(cell=[f"{m.value:z.3f} ({m.ci_low:z.2f} to {m.ci_high:z.2f})" for m in metrics.itertuples()])
    table = cells.pivot_table("cell", ["split", "pipeline", "participants"], "metric", aggfunc="first", sort=False)
    show_table("Results on simulated data" if result.cohort.simulated else "Results", table.reset_index())
    show_table("What each block and scan adds to the clinical fields", _gains(result))
    show_exclusions(result.cohort)
    for remark in result.external.remarks if result.external else ():
        say(f"External cohort: {remark}")
    for finding in result.audit[result.audit["level"] == "warning"].itertuples():
        say(f"Warning, {finding.subject}: {finding.finding}")
    for note in result.audit.query(
        "level == 'note' and check in ['summaries', 'adjustment', 'permutation', 'scan_length', 'groups']"
    ).itertuples():
        say(f"{note.subject}: {note.finding}")
    say("\n".join([*headline(result), f"Report: {out / 'report.html'}"]))
