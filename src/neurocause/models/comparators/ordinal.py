"""Four ways to use the order of the stages, over one backbone."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from neurocause.models.comparators.base import Backbone, Comparator
from neurocause.models.docstrings import with_inherited_parameters
from neurocause.models.neural.net import Batch, Criterion, Net


class _Ordinal(Comparator):
    always_ordinal = True


@with_inherited_parameters
@dataclass(eq=False, repr=False)
class ORCNN(_Ordinal):
    """K − 1 binary heads ask "is the stage above k?". They share a severity, so their answers are monotone."""

    def _build(self) -> Net:
        return _Thresholds(self._backbone(), self.width, len(self.classes_), ranking=0)


@with_inherited_parameters
@dataclass(eq=False, repr=False)
class ADRank(_Ordinal):
    """`ORCNN`, plus a loss on each pair in a batch whose severities are not in the order of their stages."""

    def _build(self) -> Net:
        return _Thresholds(self._backbone(), self.width, len(self.classes_), ranking=1)


@with_inherited_parameters
@dataclass(eq=False, repr=False)
class CORF(_Ordinal):
    """Soft decision trees on the CNN's features; each leaf holds an ordinal distribution."""

    def _build(self) -> Net:
        return _SoftForest(self._backbone(), self.width, len(self.classes_))


@with_inherited_parameters
@dataclass(eq=False, repr=False)
class HOPE(_Ordinal):
    """Cross-entropy, plus: similarity follows label distance, and class prototypes are compact and ordered."""

    def _build(self) -> Net:
        return _Prototypes(self._backbone(), self.width, len(self.classes_))


def _stage_probabilities(above: Tensor) -> Tensor:
    """From P(stage > k), along the last axis, to P(stage = k)."""
    return (functional.pad(above, (1, 0), value=1) - functional.pad(above, (0, 1))).clamp(min=1e-6)


def _ordering_loss(values: Tensor, ranks: Tensor) -> Tensor:
    """The mean logistic loss over pairs, along the last axis, that `values` should order as `ranks` does."""
    should_exceed = ranks[..., :, None] > ranks[..., None, :]
    losses = functional.softplus(values[..., None, :] - values[..., :, None])
    return torch.where(should_exceed, losses, 0).sum() / should_exceed.sum().clamp(min=1)


class _Thresholds(Net):
    def __init__(self, backbone: Backbone, width: int, classes: int, ranking: float) -> None:
        super().__init__()
        self.severity, self.ranking = nn.Sequential(backbone, nn.Linear(width, 1)), ranking
        self.gaps = nn.Parameter(torch.ones(classes - 1))

    def above(self, severity: Tensor) -> Tensor:
        thresholds = functional.softplus(self.gaps).cumsum(0)
        return severity - (thresholds - thresholds.mean())

    def forward(self, batch: Batch) -> Tensor:
        return _stage_probabilities(self.above(self.severity(batch)).sigmoid()).log()

    def loss(self, batch: Batch, criterion: Criterion) -> tuple[Tensor, Tensor]:
        severity, labels = self.severity(batch), batch["labels"]
        above = self.above(severity)
        answers = (labels[:, None] > torch.arange(len(self.gaps), device=labels.device)).float()
        loss = functional.binary_cross_entropy_with_logits(above, answers, batch["weights"][:, None])
        entropy = criterion(_stage_probabilities(above.sigmoid()).log() - batch["log_prior"], batch)
        return entropy, loss + self.ranking * _ordering_loss(severity[:, 0], labels)


class _SoftForest(Net):
    TREES, DEPTH = 5, 3

    def __init__(self, backbone: Backbone, width: int, classes: int) -> None:
        super().__init__()
        self.splits = nn.Sequential(backbone, nn.Linear(width, self.TREES * (2**self.DEPTH - 1)))
        self.leaves = nn.Parameter(torch.linspace(-3, 3, 2**self.DEPTH).repeat(self.TREES, 1))
        self.thresholds = nn.Parameter(torch.linspace(-0.6, 0.6, classes - 1))

    def forward(self, batch: Batch) -> Tensor:
        right = self.splits(batch).sigmoid().unflatten(1, (self.TREES, -1))
        reach = torch.ones_like(right[..., :1])
        for level in range(self.DEPTH):
            turn = right[..., 2**level - 1 : 2 ** (level + 1) - 1]
            reach = torch.stack([reach * (1 - turn), reach * turn], dim=-1).flatten(2)
        leaves = _stage_probabilities((self.leaves[..., None] - self.thresholds.sort().values).sigmoid())
        return (torch.einsum("rtl,tlk->rk", reach, leaves) / self.TREES).log()

    def loss(self, batch: Batch, criterion: Criterion) -> tuple[Tensor, Tensor]:
        entropy = criterion(self(batch) - batch["log_prior"], batch)
        return entropy, entropy


class _Prototypes(Net):
    def __init__(self, backbone: Backbone, width: int, classes: int) -> None:
        super().__init__()
        self.backbone, self.head = backbone, nn.Linear(width, classes)

    def forward(self, batch: Batch) -> Tensor:
        return self.head(self.backbone(batch))

    def loss(self, batch: Batch, criterion: Criterion) -> tuple[Tensor, Tensor]:
        features, labels = self.backbone(batch), batch["labels"]
        scores, units = self.head(features), functional.normalize(features, dim=1, eps=0.1)
        stages, own = labels.unique(return_inverse=True)
        members = functional.one_hot(own).float()
        prototypes = members.T @ units / members.sum(dim=0)[:, None]
        instances = _ordering_loss(units @ units.T, -(labels[:, None] - labels).abs())
        compactness = (units - members @ prototypes).square().sum(dim=1).mean()
        order = _ordering_loss(prototypes @ prototypes.T, -(stages[:, None] - stages).abs())
        entropy = criterion(scores, batch)
        return entropy, entropy + 0.2 * (instances + compactness + order)
