"""The one training loop of every neural classifier."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from neurocause.devices import exact_arithmetic, resolve_device, seeded
from neurocause.errors import InputError
from neurocause.models.base import Classifier, Targets
from neurocause.models.calibration import Calibration, log_loss
from neurocause.models.places import PlaceEmbedding

Batch = dict[str, Tensor]
_MIN_STEPS_PER_EPOCH = 4


class Net(nn.Module):
    """`forward` gives (rows, classes) scores. In training, a batch also has `labels`, `weights` and `log_shares`."""

    def loss(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The cross-entropy, for the learning curve, and the whole loss."""
        entropy = cross_entropy(self(batch), batch)
        return entropy, entropy

    def parameter_groups(self, learning_rate: float) -> list[dict[str, Any]]:
        paces = {part.weights: part.pace for part in self.modules() if isinstance(part, PlaceEmbedding)}
        rest = [parameter for parameter in self.parameters() if parameter not in paces]
        slow = [{"params": [weights], "lr": learning_rate * pace} for weights, pace in paces.items()]
        return [*slow, {"params": rest, "lr": learning_rate}]

    def settle(self, batches: Iterator[tuple[Batch, Tensor]]) -> None:
        """Fix, from the fitted rows and their weights, whatever prediction needs in place of a batch."""


class NeuralClassifier(Classifier):
    """One network per inner split, each stopped early by its own validation rows; their scores are averaged.

    So every training row is fitted by most members, and the rest calibrate the probabilities.
    Training is by AdamW, with a linear warm-up and then cosine decay.
    """

    epochs: int
    patience: int
    tolerance: float
    batch_size: int
    learning_rate: float
    weight_decay: float
    warmup: float
    cosine: bool
    device: str
    balanced: bool = False  # train as if the classes were equal; calibration restores their shares

    def _prepare(self, X: Any, targets: Targets) -> None:
        """Fit the scaling and vocabulary."""
        raise NotImplementedError

    def _encode(self, X: Any) -> Batch:
        raise NotImplementedError

    def _build(self) -> Net:
        raise NotImplementedError

    def _fit(self, X: Any, targets: Targets) -> np.ndarray:
        device = resolve_device(self.device)
        self._prepare(X, targets)
        data = self._encode(X)
        self.members_: list[dict[str, np.ndarray]] = []
        self.history_: list[dict[str, list[float]]] = []
        scores = []
        for member, (fit, held) in enumerate(targets.splits):
            with seeded(self.random_state * 1000 + member, device), torch.enable_grad():
                scores.append(self._train(self._build().to(device), data, targets, fit, held))
        self.calibration_ = Calibration.fit(np.concatenate(scores), *targets.validation, self.shares_)
        return self.calibration_(np.concatenate(scores))

    def _predict_proba(self, X: Any) -> np.ndarray:
        return self.calibration_(self._mean_scores(self._encode(X), len(X)))

    def _mean_scores(self, data: Batch, count: int) -> np.ndarray:
        """Row by row, so that not even rounding depends on the batch."""
        return np.mean([run_net(net, data, np.arange(count), 1) for net in self._nets()], axis=0)

    def _nets(self) -> Iterator[Net]:
        device = resolve_device(self.device)
        for weights in self.members_:
            with seeded(0, device):
                net = self._build().to(device)
            net.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
            yield net

    def _train(self, net: Net, data: Batch, targets: Targets, fit: np.ndarray, held: np.ndarray) -> np.ndarray:
        """Train one member, keep its best epoch, and return that epoch's validation scores."""
        device = next(net.parameters()).device
        emphasis = 1 / self.shares_ if self.balanced else np.ones_like(self.shares_)
        weights = targets.weights * emphasis[targets.labels]
        data = data | {
            "labels": torch.tensor(targets.labels),
            "weights": torch.tensor(weights / weights.mean()).float(),
            "log_shares": torch.tensor(self.shares_ * emphasis).log().float().expand(len(weights), -1),
        }
        batches = math.ceil(len(fit) / self.batch_size)
        # A small cohort is passed over several times an epoch, or it would get too few steps to learn.
        passes = math.ceil(_MIN_STEPS_PER_EPOCH / batches)
        optimiser = torch.optim.AdamW(
            net.parameter_groups(self.learning_rate), weight_decay=self.weight_decay, fused=True
        )
        steps = self.epochs * passes * batches
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: rate_factor(step, steps, self.warmup, self.cosine)
        )

        history: dict[str, list[float]] = {"training": [], "validation": []}
        for epoch in range(self.epochs):
            net.train()
            losses = []
            for _ in range(passes):
                for rows in torch.tensor(fit)[torch.randperm(len(fit))].tensor_split(batches):
                    entropy, loss = net.loss(_take(data, rows, device))
                    optimiser.zero_grad()
                    loss.backward()
                    optimiser.step()
                    schedule.step()
                    losses.append(entropy.detach())
            with torch.no_grad():
                parts = torch.tensor(fit).split(self.batch_size)
                net.eval().settle(
                    (_take(data, part, device), torch.tensor(targets.weights[part.numpy()]).float()) for part in parts
                )
            scores = run_net(net, data, held, self.batch_size)
            if not np.isfinite(scores).all():
                raise InputError(f"Training {type(self).__name__} diverged. Lower its learning_rate.")
            history["training"].append(float(torch.stack(losses).mean()))
            history["validation"].append(self._validation_loss(scores, targets.labels[held], targets.weights[held]))
            # A few validation rows are noisy, so a later epoch wins unless it is clearly worse.
            if history["validation"][-1] <= min(history["validation"]) + self.tolerance:
                best_epoch = epoch
                best, best_scores = {k: v.cpu().numpy().copy() for k, v in net.state_dict().items()}, scores
            elif epoch - best_epoch >= self.patience:
                break
        self.members_.append(best)
        self.history_.append(history)
        return best_scores

    def _validation_loss(self, scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
        """Log loss after calibration: growing overconfident is no reason to stop, as it is undone later."""
        return log_loss(Calibration.fit(scores, labels, weights, self.shares_)(scores), labels, weights)


def cross_entropy(scores: Tensor, batch: Batch) -> Tensor:
    """Scores of zero mean the class shares, so training starts from those."""
    losses = nn.functional.cross_entropy(scores + batch["log_shares"], batch["labels"], reduction="none")
    return (losses * batch["weights"]).mean()


def rate_factor(step: int, steps: int, warmup: float, cosine: bool) -> float:
    """The share of the full learning rate at a step."""
    rising = math.ceil(warmup * steps)
    if step < rising:
        return (step + 1) / rising
    return (1 + math.cos(math.pi * (step - rising) / max(steps - rising, 1))) / 2 if cosine else 1.0


def _take(data: Batch, rows: Tensor, device: torch.device) -> Batch:
    return {name: values[rows].to(device) for name, values in data.items()}


@torch.no_grad()
def run_net(net: Net, data: Batch, rows: np.ndarray, batch_size: int) -> np.ndarray:
    device = next(net.eval().parameters()).device
    with exact_arithmetic():
        scores = [net(_take(data, batch, device)) for batch in torch.tensor(rows).split(batch_size)]
    return torch.cat(scores).double().cpu().numpy()
