"""The commands. Each imports its workflow when it runs, so that `--help` answers at once."""

import errno
import io
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import neurocause as api
from neurocause.cli import options as o
from neurocause.errors import InputError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
_ENVIRONMENT_FAULTS = {errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EROFS, errno.ENAMETOOLONG}


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"neurocause {api.__version__}")
        raise typer.Exit


def _settings(context: typer.Context) -> Any:
    """The config file's settings, overridden by the command's options of the same names."""
    options = {name: value for name, value in context.params.items() if name in api.Settings.model_fields}
    return api.Settings.load(context.params.get("config"), **options)


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Predict dementia diagnosis from scans and records, and estimate directed brain networks."""


@app.command()
def demo(
    context: typer.Context,
    out: o.Out = Path("neurocause-demo"),
    seed: o.Seed = None,
    jobs: o.Jobs = None,
    device: o.Device = None,
    cache: o.Cache = None,
    config: o.Config = None,
) -> None:
    """Simulate a cohort, run both methods on it, and write the report."""
    from neurocause.cli.printing import say, show_evaluation
    from neurocause.report.headline import headline

    result = api.demo(out, settings=_settings(context))
    show_evaluation(result, headline(result), out)
    say(f"Networks: {out / 'connectivity' / 'report.html'}")


@app.command()
def simulate(
    context: typer.Context,
    out: o.Out,
    participants: Annotated[int, typer.Option(help="How many people.")] = 120,
    seed: o.Seed = None,
    jobs: o.Jobs = None,
) -> None:
    """Write a simulated cohort: T1 volumes, region series and records, with known truth."""
    table = api.simulate_cohort(out, participants, settings=_settings(context))
    print(f"Simulated {participants} participants: {table}")


@app.command()
def check(context: typer.Context, cohort: o.Cohort, classes: o.Classes = None, config: o.Config = None) -> None:
    """Show who and what would be used or left out, and why."""
    from neurocause.cli.printing import show_cohort

    show_cohort(api.check(cohort, classes=classes, settings=_settings(context)))


@app.command()
def summarize(
    context: typer.Context,
    cohort: o.Cohort,
    out: o.Out,
    llm: o.Llm = None,
    llm_url: o.LlmUrl = None,
    llm_prompt: o.LlmPrompt = None,
    allow_remote_llm: o.AllowRemote = None,
    device: o.Device = None,
    cache: o.Cache = None,
    config: o.Config = None,
) -> None:
    """Write each clinical record as a checked summary."""
    print(api.summarize(cohort, out, settings=_settings(context)).account)
    print(f"Summaries: {out / 'summaries.tsv'}")


@app.command()
def connectivity(
    context: typer.Context,
    cohort: o.Cohort,
    out: o.Out,
    method: o.Methods = None,
    seed: o.Seed = None,
    jobs: o.Jobs = None,
    device: o.Device = None,
    cache: o.Cache = None,
    config: o.Config = None,
    preset: o.Preset = None,
) -> None:
    """Estimate each person's brain network, and the cohort's."""
    from neurocause.cli.printing import say, show_exclusions
    from neurocause.report.connectivity import network_summary

    settings = _settings(context)
    results = api.estimate_networks(cohort, out, methods=method, settings=settings)
    show_exclusions(next(iter(results.values())).cohort)
    for name, result in results.items():
        say(network_summary(name, result.group))
    say(f"Report: {out / 'report.html'}")


@app.command()
def evaluate(
    context: typer.Context,
    cohort: o.Cohort,
    out: o.Out,
    model: o.Models = None,
    method: o.Methods = None,
    classes: o.Classes = None,
    folds: Annotated[int | None, typer.Option(help="Folds of cross-validation (default 5).")] = None,
    repeats: Annotated[int | None, typer.Option(help="Repeats, each with new splits (default 1).")] = None,
    holdout: Annotated[bool | None, typer.Option("--holdout", help="Split 60/20/20 instead of into folds.")] = None,
    external: Annotated[Path | None, typer.Option(metavar="COHORT", help="Also test on this cohort.")] = None,
    sweep: Annotated[
        list[str] | None,
        typer.Option(help="Also run variants: pooling, ablation, sensitivity, or a list like hgnn.width=4,8,16."),
    ] = None,
    llm: o.Llm = None,
    llm_url: o.LlmUrl = None,
    llm_prompt: o.LlmPrompt = None,
    allow_remote_llm: o.AllowRemote = None,
    seed: o.Seed = None,
    jobs: o.Jobs = None,
    device: o.Device = None,
    cache: o.Cache = None,
    config: o.Config = None,
    preset: o.Preset = None,
) -> None:
    """Measure how well diagnosis can be predicted, beside simple references."""
    from neurocause.cli.printing import show_evaluation
    from neurocause.report.headline import headline

    settings = _settings(context)
    result = api.evaluate(
        cohort,
        out,
        models=model,
        methods=method,
        classes=classes,
        external=external,
        sweeps=sweep or (),
        settings=settings,
    )
    show_evaluation(result, headline(result), out)


@app.command()
def train(
    context: typer.Context,
    cohort: o.Cohort,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="A new or empty folder for the model.")],
    model: o.Models = None,
    method: o.Methods = None,
    classes: o.Classes = None,
    llm: o.Llm = None,
    llm_url: o.LlmUrl = None,
    llm_prompt: o.LlmPrompt = None,
    allow_remote_llm: o.AllowRemote = None,
    seed: o.Seed = None,
    jobs: o.Jobs = None,
    device: o.Device = None,
    cache: o.Cache = None,
    config: o.Config = None,
    preset: o.Preset = None,
) -> None:
    """Fit one pipeline to the whole cohort and save it."""
    settings = _settings(context)
    trained = api.train(cohort, out, model=model, method=method, classes=classes, settings=settings)
    print(f"Saved {trained.name} for {', '.join(trained.classes)} in {out}")
    print(f"Anyone who was left out is listed beside it, in {out.resolve().name}_excluded.tsv.")
    if trained.recipe.fields:
        print(f"It reads the fields {', '.join(trained.recipe.fields)}.")


@app.command()
def predict(
    context: typer.Context,
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A folder that `train` wrote.")],
    cohort: o.Cohort,
    out: o.Out,
    llm_url: o.LlmUrl = None,
    allow_remote_llm: o.AllowRemote = None,
    jobs: o.Jobs = None,
    device: o.Device = None,
    cache: o.Cache = None,
    config: o.Config = None,
) -> None:
    """Apply a saved model to new people."""
    from neurocause.cli.printing import say, show_exclusions

    result = api.predict(model, cohort, out, settings=_settings(context))
    show_exclusions(result.cohort)
    for warning in result.warnings:
        say(f"Warning: {warning}")
    say(f"Predicted {len(result.table)} rows: {out / 'predictions.tsv'}")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except (InputError, OSError) as error:
        if isinstance(error, OSError) and error.errno not in _ENVIRONMENT_FAULTS:
            raise
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
