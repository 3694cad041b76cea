"""Fitting many scans at once. Each has its own networks; a batch only shares the arithmetic."""

from collections import defaultdict
from typing import ClassVar

import numpy as np
import torch

from neurocause.connectivity.base import Connectivity, Network, frames
from neurocause.devices import own_device
from neurocause.errors import InputError

_GPU_BATCH = 64


class BatchedGAN(Connectivity):
    """Random draws depend on the seed and a scan's shape alone, never on who shares its batch."""

    directed: ClassVar[bool] = True
    batch_size: int | None
    device: str

    def _fit_batch(self, series: np.ndarray, device: torch.device) -> list[Network]:
        """`series` is (scans, time, regions), with no censored frame."""
        raise NotImplementedError

    def _estimate_all(self, scans: list[np.ndarray]) -> list[Network]:
        device = own_device(self.device)
        size = self.batch_size or (_GPU_BATCH if device.type == "cuda" else 1)
        scans = [frames(series) for series in scans]
        by_shape = defaultdict(list)
        for position, series in enumerate(scans):
            by_shape[series.shape].append(position)

        networks: dict[int, Network] = {}
        for waiting in by_shape.values():
            while waiting:
                batch = waiting[:size]
                try:
                    with torch.enable_grad():
                        fitted = self._fit_batch(np.stack([scans[position] for position in batch]), device)
                except torch.OutOfMemoryError:
                    if len(batch) == 1:
                        raise InputError("One scan does not fit in the GPU's memory. Use --device cpu.") from None
                    size = len(batch) // 2
                    continue
                networks.update(zip(batch, fitted, strict=True))
                waiting = waiting[len(batch) :]
        return [networks[position] for position in range(len(scans))]


def uniform(scans: int, shape: tuple[int, ...], fan_in: int, random: torch.Generator) -> torch.nn.Parameter:
    """torch's usual initial weights, the same for every scan."""
    weights = (2 * torch.rand(shape, generator=random) - 1) / fan_in**0.5
    return torch.nn.Parameter(weights.expand(scans, *shape).clone())
