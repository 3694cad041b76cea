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
        margins = (self.cells * self.patch - volumes.shape[2:]).tolist()
        padded = nn.functional.pad(volumes, [0, margins[2], 0, margins[1], 0, margins[0]])
        blocks = padded.reshape(*volumes.shape[:2], *np.column_stack([self.cells, self.patch]).ravel().tolist())
        return tokens + self.patches(blocks.permute(0, 2, 4, 6, 1, 3, 5, 7).flatten(4).flatten(1, 3))
