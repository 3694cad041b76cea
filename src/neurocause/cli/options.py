"""The arguments and options that commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option

_GENERAL = "General"

Cohort = Annotated[Path, Argument(metavar="COHORT", help="The cohort table: TSV, CSV or xlsx.")]
Out = Annotated[Path, Option(metavar="DIR", help="A new or empty folder for the results.")]
Methods = Annotated[
    str | None,
    Option(
        help="braingan (the default), braingan-paper, pearson, partial, tangent, sparse, lowrank, "
        "sparse-lowrank, granger, mgranger, skew, or all. Separate several with commas."
    ),
]
Models = Annotated[
    str | None,
    Option(
        help="On networks: hgnn, svm, rf, logistic. On scans and records: mediad, mediad-attention, voxels, "
        "clinical, demographics, resnet, vit, orcnn, adrank, corf, hope, neurosymad, chebconv, medblip. "
        "ensemble joins those that the cohort allows. "
        "The default follows from the cohort's columns."
    ),
]
Classes = Annotated[str | None, Option(help="Use only these diagnoses, the healthy one first: CN,AD.")]

Seed = Annotated[int | None, Option(help="Seed of every random choice (default 0).", rich_help_panel=_GENERAL)]
Jobs = Annotated[int | None, Option(help="Tasks at once (default: one per core).", rich_help_panel=_GENERAL)]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.", rich_help_panel=_GENERAL)
]
Device = Annotated[str | None, Option(help="auto (the default), cpu, cuda or cuda:N.", rich_help_panel=_GENERAL)]
Cache = Annotated[Path | None, Option(metavar="DIR", help="Where finished work is kept.", rich_help_panel=_GENERAL)]
Config = Annotated[Path | None, Option(metavar="FILE.toml", help="Further settings.", rich_help_panel=_GENERAL)]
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


def settings_of(context: Context) -> Any:
    """The config file's settings, overridden by the command's options of the same names."""
    from neurocause.settings import Settings

    options = {name: value for name, value in context.params.items() if name in Settings.model_fields}
    return Settings.load(context.params.get("config"), **options)
