"""The one training loop of every neural classifier: AdamW, with a linear warm-up and then cosine decay."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from neurocause.errors import InputError
from neurocause.models.calibration import validation_loss
from neurocause.models.neural.net import Data, Net, cross_entropy, poisson_loss, run_net, squared_error, take
from neurocause.models.targets import Targets
from neurocause.participants import Split, evenly

_MIN_STEPS_PER_EPOCH = 4
_MAX_SETTLED = 96  # rows; enough to fill the front door's bank


@dataclass(frozen=True)
class Regimen:
    """Those of a `NeuralClassifier`'s settings that steer its training, under the same names."""

    epochs: int
    patience: int
    tolerance: float
    learning_rate: float
    weight_decay: float
    warmup: float
    cosine: bool
    balanced: bool


@dataclass
class Trained:
    """A network's losses by epoch, and the weights and validation scores of the epoch that is kept."""

    history: dict[str, list[float]] = field(default_factory=lambda: {"training": [], "validation": []})
    epoch: int = 0
    weights: dict[str, Tensor] = field(default_factory=dict)
    scores: Tensor = field(default_factory=lambda: torch.zeros(0))


class Training:
    """One network on one split. Between epochs, `state` holds all that is needed to go on with the same result.

    `name` is what messages call the model. `data` has all the rows, of which `split` gives those to fit and validate.
    """

    def __init__(
        self, name: str, regimen: Regimen, net: Net, data: Data, targets: Targets, split: Split, batch_size: int
    ) -> None:
        self.name, self.regimen = name, regimen
        self.net, self.targets, self.batch_size = net, targets, batch_size
        (fit, self.held), adjustment = split, targets.adjustment
        random = np.random.default_rng(torch.initial_seed())
        self.fit = fit = fit[adjustment[fit].matched(targets.labels[fit], targets.weights[fit], random)]
        self.device = next(net.parameters()).device
        if targets.has_classes:
            self.criterion, truth = cross_entropy, _class_arrays(targets, fit, regimen.balanced)
        else:
            self.criterion = poisson_loss if targets.task.is_multiplicative else squared_error
            responses, weights = targets.responses(fit)
            truth = {"responses": responses, "weights": weights / weights[fit].mean()}
        self.data = data | {name: torch.tensor(values).float() for name, values in truth.items()}
        self.data["labels"] = torch.tensor(targets.labels)
        groups = net.parameter_groups(regimen.learning_rate)
        self.optimiser = torch.optim.AdamW(groups, weight_decay=regimen.weight_decay, fused=True)
        self.batches = math.ceil(len(self.fit) / batch_size)
        # A small cohort is passed over several times an epoch, or it would get too few steps to learn.
        self.passes = math.ceil(_MIN_STEPS_PER_EPOCH / self.batches)
        steps = regimen.epochs * self.passes * self.batches
        self.schedule = torch.optim.lr_scheduler.LambdaLR(
            self.optimiser, lambda step: rate_factor(step, steps, regimen.warmup, regimen.cosine)
        )
        self.result = Trained()

    @property
    def finished(self) -> bool:
        done = len(self.result.history["training"])
        return done >= self.regimen.epochs or done - self.result.epoch >= self.regimen.patience

    def run_epoch(self) -> None:
        self.net.train()
        orders = (self.fit[torch.randperm(len(self.fit)).numpy()] for _ in range(self.passes))
        losses = [self._step(rows) for order in orders for rows in np.array_split(order, self.batches)]
        with torch.no_grad():
            some = self.fit[evenly(len(self.fit), _MAX_SETTLED)]
            parts = np.array_split(some, math.ceil(len(some) / self.batch_size))
            self.net.eval().settle(
                (take(self.data, part, self.device), torch.tensor(self.targets.weights[part]).float()) for part in parts
            )
        scores = run_net(self.net, self.data, self.held, self.batch_size)
        if not np.isfinite(scores).all():
            raise InputError(f"Training {self.name} diverged. Lower its learning_rate.")
        by_row = np.full((len(self.targets.labels), scores.shape[1]), np.nan)
        by_row[self.held] = scores
        history = self.result.history
        history["training"].append(float(torch.stack(losses).mean()))
        history["validation"].append(validation_loss(by_row, self.targets))
        # A few validation rows are noisy, so a later epoch wins unless it is clearly worse.
        if history["validation"][-1] <= min(history["validation"]) + self.regimen.tolerance:
            weights = {name: values.cpu().clone() for name, values in self.net.state_dict().items()}
            self.result = Trained(history, len(history["training"]), weights, torch.tensor(scores))

    def state(self) -> dict[str, Any]:
        on_gpu = self.device.type == "cuda"
        return {name: getattr(self, name).state_dict() for name in ("net", "optimiser", "schedule")} | {
            "result": vars(self.result),
            "random": [torch.get_rng_state(), *([torch.cuda.get_rng_state(self.device)] if on_gpu else [])],
        }

    def restore(self, state: dict[str, Any]) -> None:
        for name in ("net", "optimiser", "schedule"):
            getattr(self, name).load_state_dict(state[name])
        self.result = Trained(**state["result"])
        torch.set_rng_state(state["random"][0])
        for gpu_state in state["random"][1:]:
            torch.cuda.set_rng_state(gpu_state, self.device)

    def _step(self, rows: np.ndarray) -> Tensor:
        entropy, loss = self.net.loss(take(self.data, rows, self.device), self.criterion)
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        self.schedule.step()
        return entropy.detach()


def _class_arrays(targets: Targets, fit: np.ndarray, balanced: bool) -> dict[str, np.ndarray]:
    # What matching leaves of the confounders is given in advance, so the network gains nothing by finding it.
    offsets = np.zeros((len(targets.labels), len(targets.class_prior)))
    if targets.adjustment.penalty:
        offsets[fit] = targets.adjustment[fit].unshrunk(targets.labels[fit], targets.weights[fit])
    emphasis = 1 / targets.class_prior if balanced else np.ones_like(targets.class_prior)
    weights = targets.weights * emphasis[targets.labels]
    return {"weights": weights / weights.mean(), "log_prior": np.log(targets.class_prior * emphasis) + offsets}


def rate_factor(step: int, steps: int, warmup: float, cosine: bool) -> float:
    """The share of the full learning rate at a step."""
    rising = math.ceil(warmup * steps)
    if step < rising:
        return (step + 1) / rising
    return (1 + math.cos(math.pi * (step - rising) / max(steps - rising, 1))) / 2 if cosine else 1.0
