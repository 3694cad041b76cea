"""The commands that make, check and prepare a cohort."""

from typing import Annotated

import typer

import neurocause as api
from neurocause.cli import options as o


def simulate(
    context: typer.Context, out: o.Out, participants: Annotated[int, typer.Option(help="How many people.")] = 120
) -> None:
    """Write a simulated cohort: T1 volumes, region series and records, with known truth."""
    table = api.simulate_cohort(out, participants, settings=o.settings_of(context))
    print(f"Simulated {participants} participants: {table}")


def check(
    context: typer.Context,
    cohort: o.Cohort,
    classes: o.Classes = None,
    outcome: o.Outcome = None,
    time: o.Time = None,
    event: o.Event = None,
    horizon: o.Horizon = None,
    write_descriptions: Annotated[
        bool, typer.Option("--write-descriptions", help="Draft the JSON file beside the table. None is overwritten.")
    ] = False,
    atlas: o.Atlas = None,
    tables: o.Tables = None,
) -> None:
    """Show who and what would be used or left out and why, and what must be settled first."""
    from neurocause.cli.printing import show_cohort

    settings = o.settings_of(context)
    show_cohort(api.check(cohort, classes=classes, write_descriptions=write_descriptions, settings=settings))


def preprocess(
    context: typer.Context, cohort: o.Cohort, out: o.Out, atlas: o.Atlas = None, tables: o.Tables = None
) -> None:
    """Turn raw scans or fMRIPrep output into aligned volumes, anatomy and series, and check their quality."""
    from neurocause.cli.printing import say, show_exclusions, show_table
    from neurocause.report.quality import quality_summary, readable_exclusions

    result = api.preprocess(cohort, out, settings=o.settings_of(context))
    show_exclusions(result.cohort)
    show_table("By diagnosis", readable_exclusions(result.exclusions))
    say(f"{quality_summary(result.quality)}\nCohort: {result.table}")
    say(f"Report (private: it names participants): {out / 'report.html'}")


def summarize(
    context: typer.Context,
    cohort: o.Cohort,
    out: o.Out,
    llm: o.Llm = None,
    llm_url: o.LlmUrl = None,
    llm_prompt: o.LlmPrompt = None,
    allow_remote_llm: o.AllowRemote = None,
    tables: o.Tables = None,
) -> None:
    """Write each clinical record as a checked summary."""
    print(api.summarize(cohort, out, settings=o.settings_of(context)).account)
    print(f"Summaries: {out / 'summaries.tsv'}")
