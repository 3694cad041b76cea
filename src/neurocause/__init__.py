"""Predict dementia diagnosis from scans and records, and estimate directed brain networks."""

import time

import lazy_loader

__version__ = "0.1.0"
_IMPORTED_AT = time.time_ns()  # for execution/code.py

# Each package's __init__.pyi lists its names. They are imported on first use, so `--help` does not wait for torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
