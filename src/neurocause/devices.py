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


def mixed_precision(device: torch.device, training: bool) -> torch.autocast:
    """bfloat16 for a 3D convolution's training steps on a GPU that has it. It has float32's range, so no loss
    scaling is needed. Prediction stays in float32, so that a model gives the same result on any device."""
    usable = training and device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.autocast(device.type, torch.bfloat16, enabled=usable)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch for a block, and give the caller's random state back afterwards."""
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []), exact_arithmetic():
        torch.manual_seed(seed)
        yield
