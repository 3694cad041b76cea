"""Blocks of measures as tokens. A block is one token however wide it is, and has no sentence."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from neurocause.models.mediad.attention import Tokens
from neurocause.models.neural.net import Batch

_PACE = 10  # a small cohort gives only a few dozen steps in which to learn the projection


def block_key(position: int) -> str:
    """The name of a block's (rows, features) in a batch."""
    return f"block {position}"


class BlockToken(nn.Module):
    """A linear projection of the block at `position`, which has this many `features`, to one token of `width`."""

    def __init__(self, position: int, features: int, width: int) -> None:
        super().__init__()
        self.key = block_key(position)
        self.slopes = nn.Parameter(0.1 * torch.randn(features, width))
        self.identity = nn.Parameter(torch.randn(width))

    def forward(self, batch: Batch, present: Tensor) -> Tokens:
        """`present` is (rows,)."""
        # Scaled, so that a step of training moves a wide block's token no further than a narrow one's.
        values = batch[self.key] @ self.slopes * _PACE / len(self.slopes) + self.identity
        return Tokens.all_or_none(values[:, None], present)


def block_tokens(features: Sequence[int], width: int) -> nn.ModuleList:
    """A `BlockToken` for each block's number of `features`."""
    return nn.ModuleList(BlockToken(position, count, width) for position, count in enumerate(features))
