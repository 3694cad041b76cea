"""Attention over tokens of which some are absent. An absent token never changes a result."""

from typing import NamedTuple

import torch
from torch import Tensor, nn


class Tokens(NamedTuple):
    """Each row's tokens, and which of them it has."""

    values: Tensor  # (rows, tokens, width)
    present: Tensor  # (rows, tokens)

    @classmethod
    def join(cls, *parts: "Tokens") -> "Tokens":
        return cls(torch.cat([part.values for part in parts], 1), torch.cat([part.present for part in parts], 1))

    @classmethod
    def all(cls, values: Tensor) -> "Tokens":
        return cls(values, torch.ones_like(values[..., 0], dtype=torch.bool))

    @classmethod
    def all_or_none(cls, values: Tensor, present: Tensor) -> "Tokens":
        return cls(values, present[:, None].expand(values.shape[:2]))

    def holding(self, values: Tensor) -> "Tokens":
        return Tokens(values, self.present)

    def mean(self) -> Tensor:
        """(rows, width), over the tokens that are present."""
        total = torch.where(self.present[..., None], self.values, 0).sum(dim=1)
        return total / self.present.sum(dim=1, keepdim=True).clamp(min=1)


class Attention(nn.Module):
    """Multi-head attention."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)
        self.output = nn.Linear(width, width)

    def forward(self, queries: Tensor, context: Tokens) -> Tensor:
        return self.gathered(*self.scores_and_values(queries, context), context)

    def scores_and_values(self, queries: Tensor, context: Tokens) -> tuple[Tensor, Tensor]:
        query = self.query(queries).unflatten(2, (self.heads, -1)).transpose(1, 2)
        key, value = self.key_value(context.values).unflatten(2, (2, self.heads, -1)).permute(2, 0, 3, 1, 4)
        return query @ key.mT / key.shape[-1] ** 0.5, value

    def gathered(self, scores: Tensor, values: Tensor, context: Tokens) -> Tensor:
        weights = scores.masked_fill(~context.present[:, None, None], -torch.inf).softmax(dim=-1)
        return self.output((weights @ values).transpose(1, 2).flatten(2))


def feed_forward(width: int, dropout: float) -> nn.Module:
    """A transformer's two-layer perceptron, from (..., width) to the same shape."""
    return nn.Sequential(
        nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width), nn.Dropout(dropout)
    )


class Block(nn.Module):
    """A transformer encoder block, with normalisation first."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.attention = Attention(width, heads)
        self.mlp = feed_forward(width, dropout)

    def forward(self, tokens: Tokens) -> Tokens:
        normed = self.norm(tokens.values)
        values = tokens.values + self.attention(normed, tokens.holding(normed))
        return tokens.holding(values + self.mlp(values))


def encoder(width: int, heads: int, blocks: int, dropout: float) -> nn.Module:
    """This many `Block`s in a row, from `Tokens` to `Tokens`."""
    return nn.Sequential(*(Block(width, heads, dropout) for _ in range(blocks)))


class Anchor(nn.Module):
    """Adds a token that is always present, so that an input which is missing still has one to attend to."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.token = nn.Parameter(0.02 * torch.randn(1, 1, width))

    def forward(self, rows: int, parts: list[Tokens]) -> Tokens:
        return Tokens.join(Tokens.all(self.token.expand(rows, -1, -1)), *parts)
