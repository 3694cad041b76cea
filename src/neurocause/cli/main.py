"""The commands. Each imports its workflow when it runs, so that `--help` answers at once."""

import errno
import io
import sys
from pathlib import Path
from typing import Annotated

import typer

import neurocause as api
from neurocause.cli import options as o
from neurocause.cli.importing import import_command
from neurocause.cli.preprocessing import preprocess
from neurocause.errors import InputError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
_DISK_FULL = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}
_ENVIRONMENT_FAULTS = {*_DISK_FULL, errno.EACCES, errno.EROFS, errno.ENAMETOOLONG, errno.ENOENT, errno.ESTALE}


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"neurocause {api.__version__}")
        raise typer.Exit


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
    scheduler: o.Scheduler = None,
    device: o.Device = None,
    cache: o.Cache = None,
    config: o.Config = None,
) -> None:
    """Simulate a cohort, run both methods on it, and write the report."""
    from neurocause.cli.printing import say, show_evaluation
    from neurocause.report.headline import headline

    result = api.demo(out, settings=o.settings_of(context))
    show_evaluation(result, headline(result), out)
    say(f"Networks: {out / 'connectivity' / 'report.html'}")


@app.command()
def simulate(
    context: typer.Context,
    out: o.Out,
    participants: Annotated[int, typer.Option(help="How many people.")] = 120,
    seed: o.Seed = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Write a simulated cohort: T1 volumes, region series and records, with known truth."""
    table = api.simulate_cohort(out, participants, settings=o.settings_of(context))
    print(f"Simulated {participants} participants: {table}")


app.command("import")(import_command)


@app.command()
def check(context: typer.Context, cohort: o.Cohort, classes: o.Classes = None, config: o.Config = None) -> None:
    """Show who and what would be used or left out, and why."""
    from neurocause.cli.printing import show_cohort

    show_cohort(api.check(cohort, classes=classes, settings=o.settings_of(context)))


app.command()(preprocess)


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
    print(api.summarize(cohort, out, settings=o.settings_of(context)).account)
    print(f"Summaries: {out / 'summaries.tsv'}")


@app.command()
def connectivity(
    context: typer.Context,
    cohort: o.Cohort,
    out: o.Out,
    method: o.Methods = None,
    seed: o.Seed = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    device: o.Device = None,
    cache: o.Cache = None,
    config: o.Config = None,
    preset: o.Preset = None,
) -> None:
    """Estimate each person's brain network, and the cohort's."""
    from neurocause.cli.printing import say, show_exclusions
    from neurocause.report.connectivity import network_summary

    settings = o.settings_of(context)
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
    leave_site_out: Annotated[bool | None, typer.Option("--leave-site-out", help="One fold per site.")] = None,
    permutations: Annotated[
        int | None, typer.Option(metavar="N", help="Also refit to N shuffles of the labels.")
    ] = None,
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
    scheduler: o.Scheduler = None,
    device: o.Device = None,
    cache: o.Cache = None,
    config: o.Config = None,
    preset: o.Preset = None,
) -> None:
    """Measure how well diagnosis can be predicted, beside simple references."""
    from neurocause.cli.printing import show_evaluation
    from neurocause.report.headline import headline

    settings = o.settings_of(context)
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
    evaluation: Annotated[
        Path | None,
        typer.Option("--from", metavar="EVALUATION", help="Fit what was evaluated there, and keep its results."),
    ] = None,
    llm: o.Llm = None,
    llm_url: o.LlmUrl = None,
    llm_prompt: o.LlmPrompt = None,
    allow_remote_llm: o.AllowRemote = None,
    seed: o.Seed = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    device: o.Device = None,
    cache: o.Cache = None,
    config: o.Config = None,
    preset: o.Preset = None,
) -> None:
    """Fit one pipeline to the whole cohort and save it."""
    settings = o.settings_of(context)
    trained = api.train(
        cohort, out, model=model, method=method, classes=classes, evaluation=evaluation, settings=settings
    )
    print(f"Saved {trained.name} for {', '.join(trained.classes)} in {out}")
    print(f"Anyone who was left out is listed beside it, in {out.resolve().name}_excluded.tsv.")
    if trained.fields:
        print(f"It reads the fields {', '.join(trained.fields)}.")


@app.command()
def predict(
    context: typer.Context,
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A folder that `train` wrote.")],
    cohort: o.Cohort,
    out: o.Out,
    explain: Annotated[bool, typer.Option("--explain", help="Also write a page per person.")] = False,
    prevalence: Annotated[
        str | None, typer.Option(metavar="P", help="How common the classes are here: AD=0.1, or 0.7,0.2,0.1.")
    ] = None,
    llm_url: o.LlmUrl = None,
    allow_remote_llm: o.AllowRemote = None,
    jobs: o.Jobs = None,
    scheduler: o.Scheduler = None,
    device: o.Device = None,
    cache: o.Cache = None,
    config: o.Config = None,
) -> None:
    """Apply a saved model to new people."""
    from neurocause.cli.printing import say, show_exclusions

    result = api.predict(model, cohort, out, explain=explain, prevalence=prevalence, settings=o.settings_of(context))
    show_exclusions(result.cohort)
    for warning in result.warnings:
        say(f"Warning: {warning}")
    say(f"Predicted {len(result.table)} rows: {out / 'predictions.tsv'}")
    if explain:
        say(f"A page per person: {out / 'explanations'}")


@app.command("cache")
def show_cache(
    context: typer.Context,
    clear: Annotated[bool, typer.Option("--clear", help="Delete every entry.")] = False,
    cache: o.Cache = None,
    config: o.Config = None,
) -> None:
    """Show what the cache holds, or clear it. It is derived from participants' data."""
    from neurocause.study.cache import cache_folder

    settings = o.settings_of(context)
    if clear:
        print(f"Deleted {api.clear_cache(settings)} entries from {cache_folder(settings)}")
    else:
        print(cache_folder(settings), api.cache_contents(settings).to_string(index=False), sep="\n")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except (InputError, OSError) as error:
        if isinstance(error, OSError) and error.errno not in _ENVIRONMENT_FAULTS:
            raise
        is_full = isinstance(error, OSError) and error.errno in _DISK_FULL
        remedy = ". Make room (`neurocause cache` shows what it takes) and run the same command; finished work is kept."
        print(f"Error: {error}{remedy * is_full}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
