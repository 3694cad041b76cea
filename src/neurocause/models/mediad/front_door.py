"""Front-door adjustment by Monte Carlo sampling.

    P(R | do(F = fᵢ)) ≈ softmax((1/B) Σⱼ g(C(fᵢ), fⱼ))        Eq. 13

In training the fⱼ are the mini-batch. A prediction must not depend on who else is in the batch, so it
averages over a fixed bank instead: means of groups of training features, so that no one's own are stored.
"""

import torch
from torch import Tensor, nn

from neurocause.models.fields import MIN_PARTICIPANTS
from neurocause.models.mediad.attention import Attention, Tokens

BANK_SIZE = 16


class MonteCarloFrontDoor(nn.Module):
    """g(m, f) = m + W·GELU(U m + V f). Without the GELU, the average over f would only be a bias."""

    bank: Tensor
    bank_weights: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.from_mediator = nn.Linear(width, width)
        self.from_feature = nn.Linear(width, width, bias=False)
        self.output = nn.Linear(width, width)
        self.register_buffer("bank", torch.zeros(BANK_SIZE, width))
        self.register_buffer("bank_weights", torch.full((BANK_SIZE,), 1 / BANK_SIZE))

    def forward(self, mediator: Tokens, features: Tokens) -> Tokens:
        if self.training:
            samples = features.mean()
            weights = torch.full_like(samples[:, 0], 1 / len(samples))
        else:
            samples, weights = self.bank, self.bank_weights
        pairs = self.from_mediator(mediator.values)[:, :, None] + self.from_feature(samples)
        return mediator.holding(mediator.values + self.output(weights @ nn.functional.gelu(pairs)))

    def fill_bank(self, features: Tensor, weights: Tensor) -> None:
        """Cut the (rows, width) features into groups along their main axis of variation.

        A participant's row weights add up to one, so each group spans several participants.
        """
        features, weights = features.cpu(), weights.cpu()
        centred = features - features.mean(dim=0)
        order = (centred @ torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -1]).argsort(stable=True)
        groups = int((weights.sum() / (MIN_PARTICIPANTS + 1)).clamp(1, BANK_SIZE))
        group = ((weights[order].cumsum(0) - weights[order] / 2) / weights.sum() * groups).long()
        members = nn.functional.one_hot(group, BANK_SIZE).T * weights[order]
        totals = members.sum(dim=1)
        self.bank.copy_(members @ features[order] / totals[:, None].clamp(min=1e-12))
        self.bank_weights.copy_(totals / totals.sum())


class AttentionFrontDoor(nn.Module):
    """The paper's † variant: the mediator attends to the features, then the features attend to the mediator."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.mediator_to_features = Attention(width, heads)
        self.features_to_mediator = Attention(width, heads)

    def forward(self, mediator: Tokens, features: Tokens) -> Tokens:
        informed = mediator.holding(mediator.values + self.mediator_to_features(mediator.values, features))
        return informed.holding(informed.values + self.features_to_mediator(features.values, informed))
