"""A torch network as the training loop sees it, and its batches."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from neurocause.devices import exact_arithmetic
from neurocause.lazy_array import LazyArray
from neurocause.models.neural.places import PlaceEmbedding

Data = dict[str, Tensor | LazyArray]  # all rows; volumes stay on disk
Batch = dict[str, Tensor]


Criterion = Callable[[Tensor, Batch], Tensor]  # from (rows, width) scores to their mean loss
_MAX_LOG_HAZARD = 8.0


class Net(nn.Module):
    """`forward` gives (rows, width) scores. In training, a batch also has `labels`, and what its criterion reads."""

    def loss(self, batch: Batch, criterion: Criterion) -> tuple[Tensor, Tensor]:
        """The task's loss, for the learning curve, and the whole loss."""
        own = criterion(self(batch), batch)
        return own, own

    def embed(self, batch: Batch) -> Tensor:
        """The features from which the scores are read, or else the scores."""
        return self(batch)

    def parameter_groups(self, learning_rate: float) -> list[dict[str, Any]]:
        paces = {part.weights: part.pace for part in self.modules() if isinstance(part, PlaceEmbedding)}
        rest = [parameter for parameter in self.parameters() if parameter not in paces]
        slow = [{"params": [weights], "lr": learning_rate * pace} for weights, pace in paces.items()]
        return [*slow, {"params": rest, "lr": learning_rate}]

    def settle(self, batches: Iterator[tuple[Batch, Tensor]]) -> None:
        """Fix, from the fitted rows and their weights, whatever prediction needs in place of a batch."""


def cross_entropy(scores: Tensor, batch: Batch) -> Tensor:
    """Scores of zero mean the class prior, so training starts from that."""
    losses = nn.functional.cross_entropy(scores + batch["log_prior"], batch["labels"], reduction="none")
    return (losses * batch["weights"]).mean()


def squared_error(scores: Tensor, batch: Batch) -> Tensor:
    return (batch["weights"] * (scores - batch["responses"]) ** 2).mean() / 2


def poisson_loss(scores: Tensor, batch: Batch) -> Tensor:
    """Of hazards over a fixed baseline. Unlike Cox's likelihood, it needs no other row than those of the batch."""
    rates = scores.clamp(max=_MAX_LOG_HAZARD).exp()
    return (batch["weights"] * (rates - batch["responses"] * scores)).mean()


def take(data: Data, rows: np.ndarray, device: torch.device) -> Batch:
    """The rows at these positions, on the device."""
    return {
        name: (torch.from_numpy(np.asarray(values[rows])) if isinstance(values, LazyArray) else values[rows]).to(device)
        for name, values in data.items()
    }


def batches(net: Net, data: Data, rows: np.ndarray, size: int) -> Iterator[Batch]:
    """The rows at these positions, `size` at a time, on the network's device."""
    device = next(net.parameters()).device
    return (take(data, rows[start : start + size], device) for start in range(0, len(rows), size))


@torch.no_grad()
def run_net(net: Net, data: Data, rows: np.ndarray, batch_size: int, method: str = "forward") -> np.ndarray:
    """(rows, ...): what the network's `method` gives for the rows at these positions, in evaluation mode."""
    with exact_arithmetic():
        results = [getattr(net.eval(), method)(batch) for batch in batches(net, data, rows, batch_size)]
    return torch.cat(results).double().cpu().numpy()
