"""Where torch computes.

Settings and estimators say `cuda` for any GPU, and each process finds its own. So no cache key holds which it was.
"""

import functools
import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import torch
from filelock import BaseFileLock, FileLock

from neurocause.errors import InputError
from neurocause.gpus import among_workers, first_line, known_remedy

_SEATS_PER_GPU = 256
_USE_THE_CPU = "Put that right, or use --device cpu."


@dataclass
class _Process:
    """What this process has found out. `auto` is settled once, so that all the steps of a run agree."""

    auto: str | None = None
    remark: str = ""
    seat: BaseFileLock | None = None


_process = _Process()


def resolve_device(name: str) -> torch.device:
    """Turn `auto`, `cpu`, `cuda` or `cuda:N` into one of the last three, which is known to compute."""
    device = torch.device(_automatic() if name == "auto" else name)
    if device.type == "cuda":
        _working_gpu(device.index)
    return device


def own_device(name: str) -> torch.device:
    """Where this process computes. Unless `name` pins a GPU, a worker takes the one with the fewest workers."""
    device = torch.device(_automatic() if name == "auto" else name)
    if device.type != "cuda":
        return device
    is_free_to_choose = among_workers.is_set() and device.index is None
    return torch.device("cuda", _workers_gpu() if is_free_to_choose else _working_gpu(device.index))


def gpu_count(name: str) -> int:
    """How many GPUs this machine's workers spread over, and at least one."""
    return len(_alike_gpus()) if resolve_device(name) == torch.device("cuda") else 1


def fallback_remark() -> str:
    """Why `auto` has passed a GPU over, if it has."""
    return _process.remark


def _automatic() -> str:
    if _process.auto is None:
        _process.auto = "cpu"
        # With too old a driver, torch counts a GPU and calls it unavailable.
        if torch.cuda.is_available() or torch.cuda.device_count():
            try:
                _working_gpu(None)
                _process.auto = "cuda"
            except InputError as error:
                _process.remark = str(error).replace(_USE_THE_CPU, "The CPU is used instead.")
                logging.getLogger("neurocause").warning(_process.remark)
    return _process.auto


def _unusable(name: str, cause: str) -> InputError:
    return InputError(f"Device {name} cannot compute: {cause} {_USE_THE_CPU}")


@functools.cache
def _working_gpu(pinned: int | None) -> int:
    """That one, or else the first that computes. A failure is not remembered, as a busy GPU may become free."""
    name, count = "cuda" if pinned is None else f"cuda:{pinned}", torch.cuda.device_count()
    if not count:
        raise _unusable(name, f"torch finds no such GPU. {_failure_of(0)}")
    if pinned is not None and pinned >= count:
        raise _unusable(name, f"torch finds no such GPU. It counts {count}, from cuda:0.")
    causes = []
    for index in range(count) if pinned is None else [pinned]:
        if not (cause := _failure_of(index)):
            return index
        causes.append(cause)
    raise _unusable(name, " ".join(dict.fromkeys(causes)))


def _failure_of(index: int) -> str:
    """Why a small sum fails on a GPU, or nothing. `is_available` is true even of one that torch has no kernels for."""
    try:
        ones = torch.ones(2, 2, device=torch.device("cuda", index))
        (ones @ ones).sum().item()
    except Exception as error:  # torch also raises AssertionError and DeferredCudaCallError here
        return f"{first_line(error)} {known_remedy(str(error))}".strip()
    return ""


def _alike_gpus() -> list[int]:
    """Those of the same model as the first that works. Another model would round differently."""
    models = [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())]
    # Trying a GPU takes some of its memory for as long as the process lives, so it is avoided where it decides nothing.
    model = models[0] if len(set(models)) == 1 else models[_working_gpu(None)]
    return [index for index, name in enumerate(models) if name == model]


@functools.cache
def _workers_gpu() -> int:
    """A worker locks a numbered seat at a GPU for its life, so this holds however workers are started or replaced."""
    failed = set()
    for number, index in product(range(_SEATS_PER_GPU), _alike_gpus()):
        if index in failed:
            continue
        name = f"neurocause-{Path.home().name}-{torch.cuda.get_device_properties(index).uuid}-{number}.lock"
        seat = FileLock(Path(tempfile.gettempdir()) / name, blocking=False, thread_local=False)
        with suppress(OSError):  # the seat is taken
            seat.acquire()
            if not _failure_of(index):
                _process.seat = seat
                return index
            seat.release()
            failed.add(index)
    return _working_gpu(None)


@contextmanager
def exact_arithmetic() -> Iterator[None]:
    """Make GPU convolutions repeatable and full-precision; by default they round to 10 bits."""
    with torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True, allow_tf32=False):
        yield


def mixed_precision(device: torch.device, training: bool) -> torch.autocast:
    """bfloat16 for a 3D convolution's training steps on a GPU that has it. It has float32's range, so no loss
    scaling is needed. Prediction stays in float32, so that a model gives the same result on any device."""
    usable = training and device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.autocast(device.type, torch.bfloat16, enabled=usable)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch for a block, and give the caller's random state back afterwards."""
    on_gpu = device.type == "cuda"
    # What torch is asked about "the" GPU, such as whether it has bfloat16, is then answered for this one.
    as_current = torch.cuda.device(device) if on_gpu else nullcontext()
    with as_current, torch.random.fork_rng(devices=[device] if on_gpu else []), exact_arithmetic():
        torch.manual_seed(seed)
        yield
