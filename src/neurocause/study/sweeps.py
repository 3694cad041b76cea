"""Variants of a model that are evaluated beside it, on the same folds."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from neurocause.errors import InputError
from neurocause.settings import Settings
from neurocause.study.catalogue import build
from neurocause.study.pipelines import PipelineSpec, distinct

# The papers' own experiments: the model that each varies, and its variants.
SWEEPS: dict[str, tuple[str, list[dict[str, Any]]]] = {
    "pooling": ("hgnn", [{"pool_ratio": tenths / 10} for tenths in range(1, 10)]),
    "ablation": (
        "mediad",
        [{"tau": 0}, {"tau": 0, "front_door": "none"}, {"summaries": False}, {"direct_paths": False}],
    ),
    "sensitivity": (
        "mediad",
        [{"learning_rate": rate} for rate in (5e-5, 3e-4, 1e-3, 3e-3, 1e-2)]
        + [{"batch_size": size} for size in (16, 32, 64)]
        + [{"tau": tau} for tau in (5e-5, 5e-4, 5e-3, 5e-2)],
    ),
}


def with_sweeps(pipelines: Sequence[PipelineSpec], sweeps: Sequence[str], settings: Settings) -> list[PipelineSpec]:
    """Each sweep is a name in `SWEEPS`, or reads like `hgnn.width=4,8,16`."""
    variants = []
    for sweep in sweeps:
        model, changes = SWEEPS.get(sweep.lower()) or _parse(sweep)
        swept = [pipeline for pipeline in pipelines if pipeline.model == model] or [
            p for p in pipelines if p.model.startswith(f"{model}-")
        ]
        if not swept:
            raise InputError(f"--sweep {sweep} varies {model}, which is not being evaluated. Add it to --model.")
        if model == "ensemble":
            raise InputError("An ensemble has no setting to sweep. Sweep one of its members.")
        for change in changes:
            checked = build(model, settings, change).get_params()
            variants += [replace(pipeline, changes={key: checked[key] for key in change}) for pipeline in swept]
    return distinct([*pipelines, *variants])


def _parse(sweep: str) -> tuple[str, list[dict[str, Any]]]:
    setting, _, values = sweep.partition("=")
    model, _, key = setting.strip().partition(".")
    if not (key and values):
        raise InputError(f"There is no sweep {sweep}. Choose from {', '.join(SWEEPS)}, or write hgnn.width=4,8,16.")
    return model.lower(), [{key: value.strip()} for value in values.split(",")]
