"""Algorithm 1, line 2: the 3D CNN that turns a volume into a few tokens."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from neurocause.devices import mixed_precision
from neurocause.models.neural.places import PlaceEmbedding

_VOXELS_AT_ONCE = 4 * 128**3
_PATCH_RANK, _PATCH_PACE = 4, 0.2


class VolumeTokens(nn.Module):
    """Strided convolutions halve the volume until at most `tokens` cells are left; each is a token.

    With `patch_weights`, each cell adds a projection of its own voxels: aligned brains differ place by place.
    """

    def __init__(self, shape: tuple[int, ...], width: int, tokens: int, channels: int, patch_weights: bool) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        inputs, cells, self.patch = shape[0], np.array(shape[1:]), np.ones(3, dtype=int)
        while cells.prod() > tokens or not layers:
            # A thin slab is halved along its long axes first.
            stride = np.where(2 * cells > cells.max(), 2, 1)
            convolution = nn.Conv3d(inputs, channels, 3, stride=tuple(stride.tolist()), padding=1)
            nn.init.kaiming_normal_(convolution.weight)
            layers += [convolution, nn.ReLU()]
            cells, self.patch = -(-cells // stride), self.patch * stride
            inputs, channels = channels, min(2 * channels, width)
        self.cells = cells
        self.cnn = nn.Sequential(*layers)
        self.projection = nn.Linear(inputs, width)
        self.projection.weight.data *= 0.05  # so that an untrained CNN adds little noise
        self.positions = nn.Parameter(0.5 * torch.randn(int(cells.prod()), width))
        self.patches = None
        if patch_weights:
            pace = _PATCH_PACE * cells.prod() / math.prod(shape) ** 0.5
            self.patches = nn.Sequential(
                PlaceEmbedding(cells.prod(), shape[0] * self.patch.prod(), _PATCH_RANK, float(pace)),
                nn.Linear(_PATCH_RANK, width),
            )

    def forward(self, volumes: Tensor) -> Tensor:
        """(rows, channels, x, y, z) to (rows, tokens, width)."""
        parts = volumes.split(max(1, _VOXELS_AT_ONCE // volumes[0].numel()))
        # Large volumes go through a few at a time and are recomputed for the gradient. Everything after
        # the CNN, the front-door average included, still sees the whole batch.
        if len(parts) > 1 and torch.is_grad_enabled():
            return torch.cat([checkpoint(self._tokens, part, use_reentrant=False) for part in parts])
        return torch.cat([self._tokens(part) for part in parts])

    def _tokens(self, volumes: Tensor) -> Tensor:
        volumes = volumes.float()
        with mixed_precision(volumes.device, self.training):
            cells = self.cnn(volumes.contiguous(memory_format=torch.channels_last_3d)).flatten(2).mT
        tokens = self.projection(cells.float()) + self.positions
        if self.patches is None:
            return tokens
        return tokens + self.patches[1](self._projected_patches(volumes, self.patches[0].get_parameter("weights")))

    def _projected_patches(self, volumes: Tensor, weights: Tensor) -> Tensor:
        """(rows, cells, rank). A patch may overhang the volume; padding that instead can triple the work."""
        patches = [volumes]
        for axis, size in enumerate(self.patch.tolist(), 2):
            patches = [part for each in patches for part in each.split(size, dim=axis)]
        projected = []
        for patch, own in zip(patches, weights.unflatten(1, (-1, *self.patch.tolist())), strict=True):
            x, y, z = patch.shape[2:]
            projected.append(own[:, :x, :y, :z].flatten(0, 3).T @ patch.flatten(1).T)
        return torch.stack(projected).permute(2, 0, 1)
