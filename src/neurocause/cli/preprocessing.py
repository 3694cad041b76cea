"""The `preprocess` command."""

from pathlib import Path
from typing import Annotated

import typer

from neurocause.cli import options as o


def preprocess(
    context: typer.Context,
    cohort: o.Cohort,
    out: o.Out,
    atlas: Annotated[
        Path | None, typer.Option(metavar="FILE", help="An image of region labels in MNI space (default: AAL-116).")
    ] = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    cache: o.Cache = None,
    config: o.Config = None,
) -> None:
    """Turn raw scans or fMRIPrep output into aligned volumes and region series, and check their quality."""
    from neurocause.cli.printing import say, show_exclusions, show_table
    from neurocause.report.quality import quality_summary, readable_exclusions
    from neurocause.study.preprocess import preprocess as workflow

    result = workflow(cohort, out, atlas=atlas, settings=o.settings_of(context))
    show_exclusions(result.cohort)
    show_table("By diagnosis", readable_exclusions(result.exclusions))
    say(f"{quality_summary(result.quality)}\nCohort: {result.table}")
    say(f"Report (private: it names participants): {out / 'report.html'}")
