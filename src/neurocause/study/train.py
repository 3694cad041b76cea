"""The `train` workflow."""

from dataclasses import replace
from pathlib import Path

from neurocause.cohort.cohort import Schema
from neurocause.cohort.columns import Column
from neurocause.errors import InputError
from neurocause.evaluation.splits import MIN_PER_CLASS, fold_groups, require_enough
from neurocause.models.comparators.chebconv import ChebConv
from neurocause.settings import Settings
from neurocause.study import store
from neurocause.study.model import KINDS, Model
from neurocause.study.opening import CohortSource
from neurocause.study.outputs import OutputFolder, write_exclusions_beside
from neurocause.study.parallel import run_tasks
from neurocause.study.pipelines import Names, served, split_names
from neurocause.study.planning import plan
from neurocause.study.recipe import Recipe


def train(
    cohort: CohortSource,
    out: str | Path | None = None,
    *,
    model: str | None = None,
    method: str | None = None,
    classes: Names = None,
    settings: Settings | None = None,
) -> Model:
    """Fit one pipeline to the whole cohort.

    With `out`, the model is saved there. It holds no participant's id, so the list of who was left out
    goes beside it, as `<out>_excluded.tsv`.
    """
    settings = settings or Settings()
    folder = OutputFolder(out, "train", settings) if out is not None else None
    cohort, pipelines = plan(cohort, model, method, classes, settings)
    if sum(bool(split_names(model)) or (bool(method) and p.model == "hgnn") for p in pipelines) > 1:
        raise InputError("`train` fits one pipeline. Name one --model and one --method.")
    cohort = served(cohort, pipelines[:1])
    recipe = Recipe.of(pipelines[0], cohort, settings)
    if isinstance(recipe.classifier, ChebConv):
        raise InputError(
            "chebconv predicts from its training rows, which a model must not hold. It is for evaluate only."
        )
    require_enough(cohort, cohort.has_any(recipe.pipeline.needed_columns(cohort)), MIN_PER_CLASS, "training")

    visits, summaries = recipe.inputs(cohort, cohort.schema, settings)
    training = visits, cohort.labels, fold_groups(cohort), cohort.schema.declared_features
    [fitted] = run_tasks(recipe.fit, [training], 1, f"Training {recipe.pipeline.name}", settings)
    reading = {name: cohort.reading[name] for name in ("columns", "max_missing_regions")}
    trained = Model(fitted, _shareable(cohort.schema, fitted.fields), reading, cohort.simulated)
    if folder:
        details = {
            "pipelines": {trained.name: fitted.description()},
            "left_out_as_label_copies": [name for name in recipe.fields if name not in fitted.fields],
            "summaries": summaries and summaries.account(),
            "classes": trained.classes,
            "simulated": cohort.simulated,
            "inputs": {"cohort": cohort.hashes},
        }
        with folder.writing(None, **details) as draft:
            store.save(trained, draft, KINDS)
        try:
            write_exclusions_beside(folder.path, cohort.excluded)
        except OSError as error:
            raise InputError(
                f"The model is saved, but its list of exclusions cannot be written beside it: {error}"
            ) from None
    return trained


def _shareable(schema: Schema, fields: list[str]) -> Schema:
    """Only the label's and the fields' descriptions are kept; any other could list participants or sites."""
    unused = Column(role="ignore", reason="not used by the model")
    columns = {
        name: column
        if name in [*fields, "diagnosis"]
        else unused.model_copy(update={"role": column.role.replace("feature", "ignore")})
        for name, column in schema.columns.items()
    }
    return replace(schema, columns=columns)
