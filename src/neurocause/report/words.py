"""Inputs, pipelines and numbers as a reader would say them."""

from collections.abc import Sequence

import numpy as np

from neurocause.cohort.cohort import Schema
from neurocause.cohort.columns import ANATOMY, MATRICES, NOTES
from neurocause.cohort.volume_screening import MAPS

_INPUTS = {
    "t1w": "T1 scans",
    "bold": "maps of BOLD amplitude",
    "timeseries": "fMRI series",
    MATRICES: "connectivity matrices",
    "record": "clinical fields",
    NOTES: "clinical notes",
    "inputs": "combination of inputs",
}
_ACRONYMS = ("csf", "pet", "mri", "eeg", "dti")
_MODELS = {
    "ensemble": "A weighted sum of other models",
    "mediad": "MediAD, on all inputs",
    "mediad-attention": "MediAD with attention as its front door",
    "clinical": "Regression on the clinical fields",
    "voxels": "Regression on all voxels",
    "hippocampus": "Regression on the hippocampal volumes",
}
_ON_AN_INPUT = {
    "hgnn": "Graph network",
    "svm": "Support vector machine",
    "rf": "Random forest",
    "boosting": "Gradient boosting",
    "logistic": "Regression",
    "linear": "Regression",
}


def input_name(name: str, schema: Schema) -> str:
    """A column of scans, a block or the record, as a plural. Any other name stays."""
    if kind := schema.map_of(name):
        return MAPS[kind] if name in ("t1w", "grey") else f"{MAPS[kind]} ({name})"
    if name in schema.blocks:
        return "regional volumes" if name == ANATOMY else f"{name.upper() if name in _ACRONYMS else name} measures"
    return _INPUTS.get(name, name)


def what_it_is(pipeline: str, model: str, method: str | None, schema: Schema) -> str:
    """Nothing is said of a user's own estimator, or of a comparator."""
    if model == "demographics":
        return f"Regression on {listed([name for name in schema.demographics if name in schema.features])}"
    if model not in _ON_AN_INPUT:
        return _MODELS.get(model, "")
    source = f"{method} connectivity" if method else pipeline.rpartition("+")[0].replace("+", " and ")
    return _ON_AN_INPUT[model] + (f" on {source.replace('clinical', 'the clinical fields')}" if source else "")


def listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def sentence_case(text: str) -> str:
    """`str.capitalize` would spoil T1 and fMRI."""
    return text if text.startswith("fMRI") else text[:1].upper() + text[1:]


def number(value: float) -> str:
    """A value may be in any units, so it keeps three digits or more, and has no exponent."""
    if abs(value) >= 100:
        return f"{value:,.0f}"
    return np.format_float_positional(value + 0.0, precision=3, fractional=False, trim="-")


def when(time: float, schema: Schema, before_bare: str = "time ") -> str:
    """A time with its unit or, if none is stated, after some words."""
    return f"{time:g} {schema.outcome_units}" if schema.outcome_units else f"{before_bare}{time:g}"


def time_label(schema: Schema) -> str:
    return f"{schema.outcome_units or 'time'} from baseline".capitalize()
