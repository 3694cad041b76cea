"""Predict dementia diagnosis from scans and records, and estimate directed brain networks."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that `neurocause --help` does not wait for torch.
_HOMES = {
    "InputError": "errors",
    "Settings": "settings",
    "load_cohort": "cohort.load",
    "import_cohort": "study.importing",
    "preprocess": "study.preprocess",
    "check": "study.check",
    "summarize": "study.summarize",
    "estimate_networks": "study.networks",
    "evaluate": "study.evaluate",
    "train": "study.train",
    "load_model": "study.saving",
    "predict": "study.predict",
    "simulate_cohort": "study.simulation",
    "demo": "study.simulation",
    "cache_contents": "execution.cache",
    "clear_cache": "execution.cache",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'neurocause' has no attribute {name!r}")
    return getattr(import_module(f"neurocause.{_HOMES[name]}"), name)
