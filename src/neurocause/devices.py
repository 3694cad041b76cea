"""Where torch computes."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from neurocause.errors import InputError


def resolve_device(name: str) -> torch.device:
    """Turn `auto`, `cpu`, `cuda` or `cuda:N` into a device that exists."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"Device {name} is not available: torch finds no such GPU. Use --device cpu.")
    return device


@contextmanager
def exact_arithmetic() -> Iterator[None]:
    """Make GPU convolutions repeatable and full-precision; by default they round to 10 bits."""
    with torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True, allow_tf32=False):
        yield


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch for a block, and give the caller's random state back afterwards."""
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []), exact_arithmetic():
        torch.manual_seed(seed)
        yield
