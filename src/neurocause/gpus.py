"""What every step knows of GPUs. Unlike devices.py, it does not import torch."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from neurocause.errors import InputError

_CUDA_FAILURE = r"CUDA (\w+ )?error|(CUDA|NVIDIA) driver|cudaGetDeviceCount|cuDNN error|CU(BLAS|DNN|SOLVER)_STATUS"
among_workers = threading.Event()  # set in a process that is one of several workers


def work_among_others() -> None:
    among_workers.set()


def without_gpu_number(settings: dict[str, Any]) -> dict[str, Any]:
    """For a cache key."""
    is_pinned = settings.get("device", "").startswith("cuda:")
    return settings | {"device": "cuda"} if is_pinned else settings


@contextmanager
def gpu_failures(remedy: str = "Run the same command with fewer --jobs, or --device cpu.") -> Iterator[None]:
    """Only torch's own allocator raises OutOfMemoryError. A context or library that fails raises a RuntimeError."""
    try:
        yield
    except RuntimeError as error:
        if type(error).__name__ == "OutOfMemoryError":
            raise InputError(f"The GPU's memory ran out. {remedy}") from None
        if not re.search(_CUDA_FAILURE, str(error)):
            raise
        raise InputError(f"The GPU failed: {first_line(error)} {known_remedy(str(error)) or remedy}") from None


def first_line(error: BaseException) -> str:
    """The cause in one of torch's or transformers' messages, as a sentence. The rest is for programmers."""
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return lines[0].rstrip(" .") + "."


def known_remedy(message: str) -> str:
    if "no kernel image" in message:
        return "This build of torch has no code for this GPU; pytorch.org lists the builds."
    if re.search("out of memory|ALLOC_FAILED|busy or unavailable", message):
        return "It is full, or serves one process at a time: stop other programs on it, or use fewer --jobs."
    return ""
