"""The last layer of a neural classifier."""

import torch
from torch import Tensor, nn


class Head(nn.Module):
    """Class scores. If `ordinal`, they come from one severity: each step up in class adds it once more."""

    def __init__(self, width: int, classes: int, ordinal: bool) -> None:
        super().__init__()
        self.linear = nn.Linear(width, 1 if ordinal else classes, bias=False)
        self.bias = nn.Parameter(torch.zeros(classes))
        self.ordinal = ordinal

    def forward(self, pooled: Tensor) -> Tensor:
        steps = torch.arange(len(self.bias), device=pooled.device) - (len(self.bias) - 1) / 2
        return self.linear(pooled) * (steps if self.ordinal else 1) + self.bias
