"""A training step of `--preset paper` at 128³: its time beside MONAI's DenseNet121, and its memory.

python benchmarks/mediad_speed.py [cpu|cuda]
"""

import resource
import sys
from collections.abc import Callable

import numpy as np
import pandas as pd
import torch
from common import median_seconds

from neurocause.devices import exact_arithmetic
from neurocause.models.mediad.classifier import PAPER, MediAD
from neurocause.models.neural.net import cross_entropy, take
from neurocause.models.visits import Visits
from neurocause.summaries.facts import Sentence

BATCH, FIELDS = 64, 10


def stepper(net: torch.nn.Module, loss: Callable[[], torch.Tensor]) -> Callable[[], float]:
    optimiser = torch.optim.AdamW(net.parameters(), fused=True)

    def step() -> float:
        optimiser.zero_grad()
        with exact_arithmetic():
            (value := loss()).backward()
        optimiser.step()
        return value.item()

    return step


def mediad_step(device: str) -> Callable[[], float]:
    """On simulated volumes, with ten fields and a sentence of eight words for each."""
    random, labels = np.random.default_rng(0), np.arange(BATCH) % 3
    record = pd.DataFrame(random.normal(size=(BATCH, FIELDS)), columns=[f"f{n}" for n in range(FIELDS)])
    summary = [Sentence(name, "", "the participant has a test score of 20") for name in record]
    volumes = np.stack([random.random((128, 128, 128), dtype=np.float32).astype(np.float16) for _ in labels])
    visits = Visits(record, [summary] * BATCH, volumes)
    model = MediAD(**PAPER | {"epochs": 1, "device": device}).fit(
        visits[:9], labels[:9], splits=[([0, 1, 2], [3, 4, 5])]
    )
    net = model._build().to(device)
    targets = {"labels": torch.tensor(labels), "weights": torch.ones(BATCH), "log_prior": torch.zeros(BATCH, 3)}
    batch = take(model._encode(visits) | targets, np.arange(BATCH), torch.device(device))
    return stepper(net, lambda: net.loss(batch, cross_entropy)[1])


def densenet_step(device: str, batch: int) -> Callable[[], float]:
    from monai.networks.nets import DenseNet121

    net = DenseNet121(spatial_dims=3, in_channels=1, out_channels=3).to(device)
    volumes, labels = torch.rand(batch, 1, 128, 128, 128, device=device), torch.arange(batch, device=device) % 3
    return stepper(net, lambda: torch.nn.functional.cross_entropy(net(volumes), labels))


if __name__ == "__main__":
    where = sys.argv[1] if len(sys.argv) > 1 else "cpu"
    ours = median_seconds(mediad_step(where), 1) / BATCH
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"MediAD, batch {BATCH}: {1000 * ours:.1f} ms per scan; the process peaked at {peak:.1f} GB", flush=True)
    size = 2 if where == "cpu" else 16
    theirs = median_seconds(densenet_step(where, size), 1) / size
    print(f"DenseNet121, batch {size}: {1000 * theirs:.1f} ms per scan, {theirs / ours:.1f} times as long")
