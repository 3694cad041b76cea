"""From the names that a user gives with `--model` and `--method` to pipelines."""

from collections.abc import Sequence

from neurocause.connectivity.methods import METHODS
from neurocause.errors import InputError
from neurocause.settings import Settings
from neurocause.study.catalogue import MODELS
from neurocause.study.plans.pipelines import Pipeline, distinct

Names = str | Sequence[str] | None


def split_names(names: Names) -> list[str]:
    parts = names.split(",") if isinstance(names, str) else names or []
    return list(dict.fromkeys(part.strip() for part in parts if part.strip()))


def choose_methods(names: Names, settings: Settings) -> list[str]:
    methods = [name.lower() for name in split_names(names)]
    if unknown := [name for name in methods if name not in [*METHODS, "all"]]:
        raise InputError(f"There is no method {', '.join(unknown)}. Choose from: {', '.join(METHODS)}, all.")
    if "all" in methods:
        return list(METHODS)
    return methods or ["braingan-paper" if settings.preset == "paper" else "braingan"]


def named_pipelines(models: Names, methods: Names, settings: Settings) -> list[Pipeline]:
    """The pipelines that `--model` names: each network model on each method, or as in `pearson+svm`."""
    pipelines = []
    for name in split_names(models):
        method, _, model = name.lower().rpartition("+")
        if model not in MODELS:
            raise InputError(f"There is no model {model}. Choose from: {', '.join(MODELS)}.")
        kind = MODELS[model]
        if kind.needs == "network":
            pipelines += [Pipeline(model, each) for each in choose_methods(method or methods, settings)]
        elif method:
            raise InputError(f"There is no pipeline {name}. Name {model} by itself.")
        else:
            takes_networks = kind.reads("network") and (settings.preset != "paper" or split_names(methods))
            side_method = choose_methods(methods, settings)[0] if takes_networks else None
            pipelines.append(Pipeline(model, side_method, settings.visual_input))
    if pipelines and split_names(methods) and not any(p.method or p.model == "ensemble" for p in pipelines):
        raise InputError("--method has no effect on these models. Add hgnn, svm, rf or logistic to --model.")
    return distinct(pipelines)
