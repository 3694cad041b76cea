"""The commands that estimate networks, compare groups, and evaluate, train and apply models."""

from pathlib import Path
from typing import Annotated

import typer

import neurocause as api
from neurocause.cli import options as o
from neurocause.errors import counted, some


def demo(context: typer.Context, out: o.Out = Path("neurocause-demo")) -> None:
    """Simulate a cohort, run both methods on it, and write the report."""
    from neurocause.cli.printing import say, show_evaluation

    result = api.demo(out, settings=o.settings_of(context))
    show_evaluation(result, out)
    say(f"Networks: {out / 'connectivity' / 'report.html'}")


def connectivity(
    context: typer.Context,
    cohort: o.Cohort,
    out: o.Out,
    method: o.Methods = None,
    atlas: o.Atlas = None,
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


def compare(
    context: typer.Context,
    cohort: o.Cohort,
    out: o.Out,
    by: Annotated[str, typer.Option(metavar="COLUMN", help="A column of groups, or a score.")] = "diagnosis",
    classes: Annotated[str | None, typer.Option(help="Use only these groups, the reference first: CN,AD.")] = None,
    covariates: Annotated[
        str | None,
        typer.Option(help="Allow for these columns, or none (default: age, sex, site, motion and scan length)."),
    ] = None,
    method: Annotated[
        str | None, typer.Option(help="How networks are estimated: one method, as for `connectivity`, or given.")
    ] = None,
    within: Annotated[
        bool | None,
        typer.Option(
            "--within/--pooled",
            help="Compare each participant with themselves, or pool the visits (default: within, if most change).",
            show_default=False,
        ),
    ] = None,
    images: Annotated[bool, typer.Option("--images/--no-images", help="Test images voxel by voxel.")] = True,
    smoothing: Annotated[float, typer.Option(metavar="MM", help="Of images, as full width at half maximum.")] = 8,
    permutations: Annotated[int | None, typer.Option(metavar="N", min=1, help="Shuffles (default 5,000).")] = None,
    atlas: o.Atlas = None,
    tables: o.Tables = None,
) -> None:
    """Test which connections, measures and voxels differ between groups, or go with a score."""
    from neurocause.cli.printing import show_comparison

    result = api.compare(
        cohort,
        out,
        by=by,
        classes=classes,
        covariates=covariates,
        method=method,
        within=within,
        images=images,
        smoothing=smoothing,
        settings=o.settings_of(context),
    )
    show_comparison(result, out)


def evaluate(
    context: typer.Context,
    cohort: o.Cohort,
    out: o.Out,
    model: o.Models = None,
    method: o.Methods = None,
    classes: o.Classes = None,
    outcome: o.Outcome = None,
    time: o.Time = None,
    event: o.Event = None,
    horizon: o.Horizon = None,
    folds: Annotated[int | None, typer.Option(help="Folds of cross-validation (default 5).")] = None,
    repeats: Annotated[int | None, typer.Option(help="Repeats, each with new splits (default 1).")] = None,
    holdout: Annotated[bool | None, typer.Option("--holdout", help="Split 60/20/20 instead of into folds.")] = None,
    leave_site_out: Annotated[bool | None, typer.Option("--leave-site-out", help="One fold per site.")] = None,
    permutations: Annotated[
        int | None, typer.Option(metavar="N", help="Also refit to N shuffles of the labels.")
    ] = None,
    external: Annotated[Path | None, typer.Option(metavar="COHORT", help="Also test on this cohort.")] = None,
    external_tables: Annotated[
        list[str] | None, typer.Option("--external-table", metavar="NAME=FILE", help="As --table, for that cohort.")
    ] = None,
    sweep: Annotated[
        list[str] | None,
        typer.Option(help="Also run variants: pooling, ablation, sensitivity, or a list like hgnn.width=4,8,16."),
    ] = None,
    llm: o.Llm = None,
    llm_url: o.LlmUrl = None,
    llm_prompt: o.LlmPrompt = None,
    allow_remote_llm: o.AllowRemote = None,
    atlas: o.Atlas = None,
    preset: o.Preset = None,
    tables: o.Tables = None,
) -> None:
    """Measure how well a diagnosis, a number or a risk can be predicted, beside simple references."""
    from neurocause.cli.printing import show_evaluation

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
    show_evaluation(result, out)


def train(
    context: typer.Context,
    cohort: o.Cohort,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="A new or empty folder for the model.")],
    model: o.Models = None,
    method: o.Methods = None,
    classes: o.Classes = None,
    outcome: o.Outcome = None,
    time: o.Time = None,
    event: o.Event = None,
    horizon: o.Horizon = None,
    evaluation: Annotated[
        Path | None,
        typer.Option("--from", metavar="EVALUATION", help="Fit what was evaluated there, and keep its results."),
    ] = None,
    llm: o.Llm = None,
    llm_url: o.LlmUrl = None,
    llm_prompt: o.LlmPrompt = None,
    allow_remote_llm: o.AllowRemote = None,
    atlas: o.Atlas = None,
    preset: o.Preset = None,
    tables: o.Tables = None,
) -> None:
    """Fit one pipeline to the whole cohort and save it."""
    settings = o.settings_of(context)
    trained = api.train(
        cohort, out, model=model, method=method, classes=classes, evaluation=evaluation, settings=settings
    )
    for warning in trained.warnings:
        print(f"Warning: {warning}")
    print(f"Saved {trained.name} for {trained.target} in {out}")
    print(f"Anyone who was left out is listed beside it, in {out.resolve().name}_excluded.tsv.")
    if trained.fields:
        print(f"It reads the fields {some(trained.fields, 20)}.")
    if norms := trained.norms:
        print(f"It holds the centiles of {len(norms.measures)} measures among the {norms.controls} participants.")
    elif trained.schema.blocks:
        print("It holds no centiles: those need an age, a healthy class, and 20 people in it.")
    print(
        "Given someone's data, its answers show whether they were in its training cohort with an AUC of "
        f"{trained.membership_auc:.2f} (0.50 shows nothing)."
    )
    if trained.predictor.scans:
        print("Its weights can show that almost surely, as a model of scans fits each person.")
    print("Only you can read the folder. Share it only with those who may have the data.")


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
    atlas: o.Atlas = None,
    tables: o.Tables = None,
) -> None:
    """Apply a saved model to new people."""
    from neurocause.cli.printing import say, show_exclusions

    result = api.predict(model, cohort, out, explain=explain, prevalence=prevalence, settings=o.settings_of(context))
    show_exclusions(result.cohort)
    for warning in result.warnings:
        say(f"Warning: {warning}")
    say(f"Predicted {counted(len(result.table), 'row')}: {out / 'predictions.tsv'}")
    if explain:
        say(f"A page per person: {out / 'explanations'}")
