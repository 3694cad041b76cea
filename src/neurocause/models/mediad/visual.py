"""Algorithm 1, line 2: the 3D CNN that turns a volume into a few tokens."""

import math

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

_VOXELS_AT_ONCE = 4 * 128**3


class VolumeTokens(nn.Module):
    """Strided convolutions halve the volume until at most `tokens` cells are left; each is a token."""

    def __init__(self, shape: tuple[int, ...], width: int, tokens: int, channels: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        inputs = 1
        while math.prod(shape) > tokens or not layers:
            # A thin slab is halved along its long axes first.
            stride = tuple(2 if 4 * size > max(shape) else 1 for size in shape)
            convolution = nn.Conv3d(inputs, channels, 3, stride=stride, padding=1)  # type: ignore[arg-type]
            nn.init.kaiming_normal_(convolution.weight)
            layers += [convolution, nn.ReLU()]
            shape = tuple(math.ceil(size / step) for size, step in zip(shape, stride, strict=True))
            inputs, channels = channels, min(2 * channels, width)
        self.cnn = nn.Sequential(*layers)
        self.projection = nn.Linear(inputs, width)
        self.positions = nn.Parameter(0.02 * torch.randn(math.prod(shape), width))

    def forward(self, volumes: Tensor) -> Tensor:
        """(rows, x, y, z) to (rows, tokens, width)."""
        parts = volumes[:, None].split(max(1, _VOXELS_AT_ONCE // volumes[0].numel()))
        # Large volumes go through a few at a time and are recomputed for the gradient. Everything after
        # the CNN, the front-door average included, still sees the whole batch.
        if len(parts) > 1 and torch.is_grad_enabled():
            cells = [checkpoint(self._cells, part, use_reentrant=False) for part in parts]
        else:
            cells = [self._cells(part) for part in parts]
        return self.projection(torch.cat(cells)) + self.positions

    def _cells(self, volumes: Tensor) -> Tensor:
        return self.cnn(volumes.contiguous(memory_format=torch.channels_last_3d)).flatten(2).mT
