"""Weights of their own for each place in the brain: a region of an atlas, or a patch of a template."""

import torch
from torch import Tensor, nn


class PlaceEmbedding(nn.Module):
    """(rows, places, inputs) to (rows, places, width), so that a feature knows where it comes from.

    There are far more weights here than participants. They start near zero, as what is drawn at random is
    noise that training never removes, and take small steps, which keeps them near the class means as a
    ridge penalty would: `pace` multiplies the learning rate.
    """

    def __init__(self, places: int, inputs: int, width: int, pace: float) -> None:
        super().__init__()
        self.pace = pace
        self.weights = nn.Parameter(torch.randn(places, inputs, width) * 0.005 / inputs**0.5)

    def forward(self, values: Tensor) -> Tensor:
        # With the weights on the left, the product and its gradient are several times quicker on a CPU.
        return (self.weights.mT @ values.permute(1, 2, 0)).permute(2, 0, 1)
