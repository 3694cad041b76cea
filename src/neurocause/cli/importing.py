"""The `import` command."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

from neurocause.cli import options as o

_ROWS, _FILES = "Rows and labels", "Files"
_VISITS = "Your own table of visits"


def _option(panel: str, metavar: str, text: str) -> Any:
    return Option(metavar=metavar, help=text, rich_help_panel=panel)


def import_command(
    context: Context,
    kind: Annotated[
        str, Argument(metavar="KIND", help="adni, nacc, oasis, abide, bids, or visits for a table of your own.")
    ],
    out: o.Out,
    source: Annotated[
        Path | None, Argument(metavar="SOURCE", help="The download's folder, or one table. Optional with --download.")
    ] = None,
    visits: Annotated[str | None, _option(_ROWS, "first|all", "Each person's earliest scan (default), or all.")] = None,
    window: Annotated[
        int | None, _option(_ROWS, "DAYS", "The longest gap between a scan and its visit (default 183).")
    ] = None,
    outcome: Annotated[
        str | None,
        _option(
            _ROWS,
            "NAME",
            "diagnosis (default); dementia: the time to it (default for visits); slope: a score's yearly change; "
            "or progression: stable or progressive MCI.",
        ),
    ] = None,
    score: Annotated[str | None, _option(_ROWS, "FIELD", "Whose slope is the outcome, such as mmse.")] = None,
    horizon: Annotated[int | None, _option(_ROWS, "MONTHS", "The time within which progression counts.")] = None,
    labels: Annotated[str | None, _option(_ROWS, "CLASSES", "ADNI: CN,MCI,AD (default) or NC,eMCI,LMCI.")] = None,
    require: Annotated[str | None, _option(_ROWS, "SCAN", "Only visits with this: t1w, bold or timeseries.")] = None,
    diagnosis: Annotated[str | None, _option(_ROWS, "COLUMN", "BIDS and visits: the column of diagnoses.")] = None,
    id: Annotated[str | None, _option(_VISITS, "COLUMN", "Whose each visit is.")] = None,
    time: Annotated[str | None, _option(_VISITS, "COLUMN", "When it was: a date, an age, or a time.")] = None,
    unit: Annotated[str | None, _option(_VISITS, "UNIT", "Of that time: years, months, weeks or days.")] = None,
    dementia: Annotated[str | None, _option(_VISITS, "VALUES", "The diagnoses that are dementia: AD,VaD.")] = None,
    onset: Annotated[str | None, _option(_VISITS, "COLUMN", "When dementia began, if the table says.")] = None,
    death: Annotated[str | None, _option(_VISITS, "COLUMN", "When the person died, or none.")] = None,
    images: Annotated[Path | None, _option(_FILES, "DIR", "Where the scans are, if not in SOURCE.")] = None,
    task: Annotated[str | None, _option(_FILES, "NAME", "BIDS: the task (default: rest, or the only one).")] = None,
    atlas: Annotated[str | None, _option(_FILES, "NAME", "ABIDE and XCP-D: which region series.")] = None,
    strategy: Annotated[
        str | None, _option(_FILES, "NAME", "C-PAC: which reg- strategy (default: the commonest).")
    ] = None,
    dates: Annotated[
        str | None, _option(_FILES, "ORDER", "month-first or day-first, for dates that could be either.")
    ] = None,
    keep_failed: Annotated[
        bool, Option("--keep-failed", help="ABIDE: keep scans that a rater failed.", rich_help_panel=_ROWS)
    ] = False,
    download: Annotated[
        bool, Option("--download", help="Fetch OASIS-1 or ABIDE, accepting its terms.", rich_help_panel=_FILES)
    ] = False,
) -> None:
    """Turn a study's download, a BIDS dataset or a table of visits into a cohort."""
    from neurocause.cli.printing import say
    from neurocause.study.importing import import_cohort

    others = ("kind", "source", "out", *o.COMMON)
    choices = {name: value for name, value in context.params.items() if name not in others and value is not None}
    settings = o.settings_of(context, except_for=choices)
    result = import_cohort(kind, source, out, show_terms=say, settings=settings, **choices)
    rows = result.rows
    say(f"Imported {rows['participant_id'].nunique()} participants in {len(rows)} rows: {result.table}")
    if "diagnosis" in rows:
        say(", ".join(f"{name}: {count}" for name, count in rows["diagnosis"].value_counts().items()))
    if len(result.excluded):
        say(f"Left out, as listed in {out / 'excluded.tsv'}:")
    for reason, count in result.excluded["reason"].value_counts().items():
        say(f"{count:>7}  {reason}")
    for remark in result.remarks:
        say(remark)
