"""A neural classifier: one network per inner split, each stopped early by its own validation rows.

Their scores are averaged. So every training row is fitted by most members, and the rest calibrate them.
"""

import io
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from neurocause.devices import exact_arithmetic, own_device, seeded
from neurocause.errors import InputError
from neurocause.features.dataset import Dataset
from neurocause.gpus import gpu_failures
from neurocause.models.base import Attribution, Classifier, Folds
from neurocause.models.neural.net import Data, Net, batches, run_net
from neurocause.models.neural.training import Regimen, Trained, Training
from neurocause.models.targets import Targets
from neurocause.models.visits import Visits
from neurocause.settings import Share

SECONDS_BETWEEN_CHECKPOINTS = 3.0
_ATTRIBUTED = ("volumes", "grey", "edges")


@dataclass(eq=False, repr=False)
class NeuralClassifier(Classifier):
    """The settings that all neural classifiers share.

    Parameters
    ----------
    epochs, patience : int
        The most epochs, and how many may follow the one that is kept.
    tolerance : float
        How much worse than the best a later epoch's validation loss may be, for that epoch to be kept.
    batch_size : int
        The rows in a step. It is halved if a GPU's memory runs out.
    learning_rate, weight_decay : float
        AdamW's.
    warmup : float
        The share of the steps in which the learning rate rises. With `cosine` it then falls.
    balanced : bool
        Whether it trains as if the classes were equal; calibration restores the class prior.
    inner_folds : int
        The number of networks.
    device : str
        "cpu", "cuda" or "cuda:N".
    random_state : int
        Seeds the inner splits and the training.
    """

    epochs: PositiveInt = 8
    patience: PositiveInt = 4
    tolerance: NonNegativeFloat = 0.05
    batch_size: PositiveInt = 32
    learning_rate: PositiveFloat = 3e-3
    weight_decay: NonNegativeFloat = 0.1
    warmup: Share = 0.1
    cosine: bool = True
    balanced: bool = False
    inner_folds: Folds = 5
    device: str = "cpu"
    random_state: int = 0
    learned: ClassVar[tuple[str, ...]] = ("members_", "history_", "batch_size_")
    is_slow: ClassVar[bool] = True
    warning_check: ClassVar[str] = "batch_size"

    @property
    def warning(self) -> str:
        if self.batch_size_ == self.batch_size:
            return ""
        return (
            f"The GPU's memory ran out, so a fit used a batch size of {self.batch_size_}, not {self.batch_size}. To "
            "give every fit the same, set batch_size; to try again, use fewer --jobs and a new --cache."
        )

    def arrange(self, inputs: Dataset) -> Any:
        """A predictor's transformed `inputs` as `Visits`."""
        return Visits.of(inputs)

    def _prepare(self, X: Any, targets: Targets) -> None:
        """Fit the scaling and vocabulary."""
        raise NotImplementedError

    def _encode(self, X: Any) -> Data:
        raise NotImplementedError

    def _build(self) -> Net:
        raise NotImplementedError

    def _build_for(self, data: Data, targets: Targets, rows: np.ndarray) -> Net:
        """The network that is about to be trained on these `rows`."""
        return self._build()

    def _fit(self, X: Any, targets: Targets) -> Iterator[np.ndarray]:
        self._prepare(X, targets)
        yield self._train(self._encode(X), targets)[:, None]

    def _scores(self, X: Any, batched: bool = False) -> np.ndarray:
        return self._mean_scores(self._encode(X), len(X), batched)[:, None]

    @gpu_failures()
    def embed(self, X: Any) -> np.ndarray:
        """(rows, width): the first network's last features for `X`."""
        return run_net(next(self._nets()), self._encode(X), np.arange(len(X)), self.batch_size_, "embed")

    def attribute(self, X: Any, contrast: np.ndarray) -> dict[str, Attribution]:
        return self._gradients(self._encode(X), len(X), contrast * self.calibrations_.overall.inverse_temperature[0])

    @gpu_failures()
    def _gradients(self, data: Data, count: int, contrast: np.ndarray) -> dict[str, Attribution]:
        totals: dict[str, Any] = defaultdict(float)
        # In full precision and with the inputs' gradients, a batch that fitted a GPU in training may not now.
        size = self.batch_size_ if own_device(self.device).type == "cpu" else 1
        for net in self._nets():
            for batch in batches(net.eval(), data, np.arange(count), size):
                inputs = {name: batch[name].float().requires_grad_() for name in _ATTRIBUTED if name in batch}
                with torch.enable_grad(), exact_arithmetic():
                    scores = net(batch | inputs)
                    slopes = torch.autograd.grad((scores @ torch.tensor(contrast).to(scores)).sum(), [*inputs.values()])
                for (name, values), slope in zip(inputs.items(), slopes, strict=True):
                    totals[name] += torch.stack([slope.sum(dim=0), (slope * values.detach()).sum(dim=0)]).cpu().numpy()
        return {name: Attribution(*total / (count * len(self.members_))) for name, total in totals.items()}

    @gpu_failures()
    def _mean_scores(self, data: Data, count: int, batched: bool) -> np.ndarray:
        """Row by row unless `batched`, so that not even rounding depends on the batch."""
        size = self.batch_size_ if batched else 1
        return np.mean([run_net(net, data, np.arange(count), size) for net in self._nets()], axis=0)

    def _nets(self) -> Iterator[Net]:
        device = own_device(self.device)
        for weights in self.members_:
            with seeded(0, device):
                net = self._build().to(device)
            net.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
            yield net

    def _train(self, data: Data, targets: Targets) -> np.ndarray:
        """Train the members that the checkpoint lacks, and return every row's held-out scores."""
        progress: dict[str, Any] = {"done": [], "current": None, "batch_size": self.batch_size}
        if targets.checkpoint and (stored := targets.checkpoint.load()):
            progress = torch.load(io.BytesIO(stored), map_location="cpu", weights_only=True)
        while len(progress["done"]) < len(targets.splits):
            try:
                self._train_members(data, targets, progress)
            except torch.OutOfMemoryError:
                if progress["batch_size"] == 1:
                    raise InputError("One scan does not fit in the GPU's memory. Use --device cpu.") from None
                # All start again, so that the fit is one that a setting can repeat.
                progress = {"done": [], "current": None, "batch_size": progress["batch_size"] // 2}
        members = [Trained(**member) for member in progress["done"]]
        self.members_ = [{name: values.numpy() for name, values in member.weights.items()} for member in members]
        self.history_, self.batch_size_ = [member.history for member in members], progress["batch_size"]
        return targets.by_row([member.scores.numpy() for member in members])

    def _train_members(self, data: Data, targets: Targets, progress: dict[str, Any]) -> None:
        device, saved_at = own_device(self.device), time.monotonic()
        regimen = Regimen(**{setting.name: getattr(self, setting.name) for setting in fields(Regimen)})
        for member, split in list(enumerate(targets.splits))[len(progress["done"]) :]:
            with seeded(self.random_state * 1000 + member, device), torch.enable_grad():
                net = self._build_for(data, targets, split[0]).to(device)
                training = Training(type(self).__name__, regimen, net, data, targets, split, progress["batch_size"])
                if progress["current"]:
                    training.restore(progress["current"])
                while not training.finished:
                    training.run_epoch()
                    if targets.checkpoint and time.monotonic() - saved_at >= SECONDS_BETWEEN_CHECKPOINTS:
                        torch.save(progress | {"current": training.state()}, state := io.BytesIO())
                        targets.checkpoint.save(state.getvalue())
                        saved_at = time.monotonic()
            progress |= {"done": [*progress["done"], vars(training.result)], "current": None}
