"""The arguments and options that commands share."""

import functools
import inspect
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

_GENERAL = "General"

Cohort = Annotated[Path, Argument(metavar="COHORT", help="The cohort table: TSV, CSV, xlsx, SPSS, Stata or SAS.")]
Out = Annotated[Path, Option(metavar="DIR", help="A new or empty folder for the results.")]
Methods = Annotated[
    str | None,
    Option(
        help="braingan, braingan-cohort, braingan-paper, pearson, partial, tangent, sparse, lowrank, "
        "sparse-lowrank, granger, mgranger, skew, or all; "
        "or given, for the column connectivity. Separate several with commas. "
        "By default, connectivity uses braingan, and models read tangent."
    ),
]
Models = Annotated[
    str | None,
    Option(
        help="svm, rf, logistic (or linear) or boosting after any input, as in pearson+svm or clinical+csf+logistic. "
        "On networks: hgnn. On scans and records: mediad, mediad-attention, voxels, "
        "clinical, demographics, hippocampus, resnet, vit, orcnn, adrank, corf, hope, neurosymad, chebconv, medblip. "
        "ensemble joins those that the cohort allows. "
        "The default follows from the cohort's columns."
    ),
]
Classes = Annotated[str | None, Option(help="Use only these diagnoses, the healthy one first: CN,AD.")]
_OUTCOME = "Another outcome than the diagnosis"
Outcome = Annotated[str | None, Option(metavar="COLUMN", help="Predict this number.", rich_help_panel=_OUTCOME)]
Time = Annotated[
    str | None,
    Option(metavar="COLUMN", help="Predict a risk: the time to the event or the last visit.", rich_help_panel=_OUTCOME),
]
Event = Annotated[
    str | None, Option(metavar="COLUMN", help="0 censored, 1 the event, 2 a competing event.", rich_help_panel=_OUTCOME)
]
Horizon = Annotated[
    str | None,
    Option(metavar="TIMES", help="By when the risk is wanted, in the time's unit: 3,5.", rich_help_panel=_OUTCOME),
]
Tables = Annotated[
    list[str] | None,
    Option(
        "--table",
        metavar="NAME=FILE",
        help="Join a table of measures by id, as the block NAME. Repeat it for more files, of one name or several.",
    ),
]
Atlas = Annotated[
    str | None,
    Option(
        "--atlas",
        metavar="ATLAS",
        help="aal, an image of labels in MNI space, or a file of names. It names the regions of series in their order. "
        "An image also replaces AAL in making series from raw scans.",
    ),
]


def _general(kind: Any, text: str, metavar: str | None = None) -> Any:
    return Annotated[kind | None, Option(metavar=metavar, help=text, rich_help_panel=_GENERAL)]


# Every command takes these, so that a script can pass the same options to each.
COMMON = {
    "seed": _general(int, "Seed of every random choice (default 0)."),
    "jobs": _general(int, "Tasks at once (default: one per core)."),
    "scheduler": _general(str, "Run on this Dask scheduler's workers.", "ADDRESS"),
    "device": _general(str, "auto (the default), cpu, cuda or cuda:N."),
    "cache": _general(Path, "Where finished work is kept.", "DIR"),
    "config": _general(Path, "Further settings.", "FILE.toml"),
}
Preset = Annotated[str | None, Option(help="paper: the papers' printed models.", rich_help_panel=_GENERAL)]

_SUMMARIES = "Summaries"
Llm = Annotated[
    str | None,
    Option(
        metavar="MODEL", help="A language model's name or folder (default: a template).", rich_help_panel=_SUMMARIES
    ),
]
LlmUrl = Annotated[
    str | None, Option(metavar="URL", help="An OpenAI-compatible server for that model.", rich_help_panel=_SUMMARIES)
]
LlmPrompt = Annotated[Path | None, Option(metavar="FILE", help="Your own prompt template.", rich_help_panel=_SUMMARIES)]
AllowRemote = Annotated[
    bool | None,
    Option("--allow-remote-llm", help="Let participants' data leave this machine.", rich_help_panel=_SUMMARIES),
]


def with_common_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command as typer should see it. The common options reach it through `settings_of`."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        command(**{name: value for name, value in arguments.items() if name not in COMMON})

    own = inspect.signature(command)
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in COMMON.items()
    ]
    run.__signature__ = own.replace(parameters=[*own.parameters.values(), *added])  # type: ignore[attr-defined]
    run.__annotations__ = command.__annotations__ | COMMON
    return run


def settings_of(context: Context, except_for: Collection[str] = ()) -> Any:
    """The config file's settings, overridden by the command's options of the same names."""
    from neurocause.settings import Settings

    names = set(Settings.model_fields) - set(except_for)
    options = {name: value for name, value in context.params.items() if name in names and value not in ((), [])}
    return Settings.load(context.params.get("config"), **options)
