"""A 3D ResNet-18 and a 3D vision transformer."""

import math
from dataclasses import dataclass
from itertools import pairwise

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from neurocause.models.comparators.base import Comparator
from neurocause.models.docstrings import with_inherited_parameters
from neurocause.models.mediad.attention import Tokens, encoder
from neurocause.models.neural.net import Batch, Net


@with_inherited_parameters
@dataclass(eq=False, repr=False)
class ResNet(Comparator):
    """Four stages of two basic blocks. `width` is the first stage's channels, 64 in the original."""

    width: PositiveInt = 4
    epochs: PositiveInt = 12
    learning_rate: PositiveFloat = 1e-2
    takes_any_task = True

    def _build(self) -> Net:
        return _ResNet(self.volumes_.shape[0], self.width, len(self.classes_))


@with_inherited_parameters
@dataclass(eq=False, repr=False)
class ViT(Comparator):
    """At most four patches along each axis, and two encoder blocks."""

    learning_rate: PositiveFloat = 1e-3
    takes_any_task = True

    def _build(self) -> Net:
        return _ViT(self.volumes_.shape, self.width, len(self.classes_))


def _convolution(inputs: int, outputs: int, size: int, stride: int) -> nn.Module:
    return nn.Sequential(nn.Conv3d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm3d(outputs))


class _BasicBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = 1 if inputs == outputs else 2
        self.body = nn.Sequential(
            _convolution(inputs, outputs, 3, stride), nn.ReLU(), _convolution(outputs, outputs, 3, 1)
        )
        self.shortcut = nn.Identity() if stride == 1 else _convolution(inputs, outputs, 1, stride)

    def forward(self, maps: Tensor) -> Tensor:
        return (self.body(maps) + self.shortcut(maps)).relu()


class _ResNet(Net):
    def __init__(self, channels: int, width: int, classes: int) -> None:
        super().__init__()
        widths = [width, *(width * 2**stage for stage in range(4) for _ in range(2))]
        self.stem = nn.Sequential(_convolution(channels, width, 3, 2), nn.ReLU())
        self.blocks = nn.Sequential(*(_BasicBlock(*pair) for pair in pairwise(widths)))
        self.head = nn.Linear(widths[-1], classes)

    def forward(self, batch: Batch) -> Tensor:
        maps = self.stem(batch["volumes"].float().contiguous(memory_format=torch.channels_last_3d))
        return self.head(self.blocks(nn.functional.max_pool3d(maps, 2, ceil_mode=True)).mean(dim=(2, 3, 4)))


class _ViT(Net):
    def __init__(self, shape: tuple[int, ...], width: int, classes: int) -> None:
        super().__init__()
        x, y, z = (min(size, math.ceil(max(shape[1:]) / 4)) for size in shape[1:])
        self.margins = [0, -shape[3] % z, 0, -shape[2] % y, 0, -shape[1] % x]
        self.patches = nn.Conv3d(shape[0], width, (x, y, z), stride=(x, y, z))
        count = math.prod(math.ceil(size / patch) for size, patch in zip(shape[1:], (x, y, z), strict=True))
        self.positions = nn.Parameter(0.5 * torch.randn(count, width))
        self.encoder = encoder(width, heads=1, blocks=2, dropout=0.1)
        self.head = nn.Linear(width, classes)

    def forward(self, batch: Batch) -> Tensor:
        tokens = self.patches(nn.functional.pad(batch["volumes"].float(), self.margins)).flatten(2).mT + self.positions
        return self.head(self.encoder(Tokens.all(tokens)).mean())
