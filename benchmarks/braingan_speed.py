"""Brain GAN's time and memory, beside a loop over modules and cdt's SAM. Run it on a quiet machine."""

import multiprocessing
import resource
from collections.abc import Callable

import numpy as np
import pandas as pd
import torch
from common import DATA, median_seconds, show
from scipy import stats
from torch import Tensor, nn

from neurocause.connectivity.braingan.estimator import BrainGAN
from neurocause.connectivity.braingan.game import EPOCHS_PER_ROUND, Game
from neurocause.connectivity.braingan.generators import Generators
from neurocause.connectivity.braingan.paper import PaperBrainGAN, PaperGame

POINTS, REGIONS, HIDDEN = 135, 116, 100


def loop_epoch(series: Tensor) -> Callable[[], None]:
    """The paper's model written plainly: a module per region, a discriminator step, then a generator step."""
    generators = nn.ModuleList(
        nn.Sequential(nn.Linear(REGIONS + 1, HIDDEN), nn.Tanh(), nn.Linear(HIDDEN, 1)) for _ in range(REGIONS)
    )
    gates, others = nn.Parameter(torch.rand(REGIONS, REGIONS)), 1 - torch.eye(REGIONS)
    critic = nn.Sequential(
        nn.Linear(REGIONS, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, 1)
    )
    generator_step = torch.optim.Adam([gates, *generators.parameters()], lr=1e-3)
    critic_step = torch.optim.Adam(critic.parameters(), lr=1e-3)

    def bound(fakes: list[Tensor]) -> Tensor:
        return critic(series).mean() - sum((critic(fake) - 1).clamp(max=10).exp().mean() for fake in fakes) / REGIONS

    def epoch() -> None:
        columns = [
            generator(torch.cat([series * (gates[:, i] * others[i]), torch.randn(POINTS, 1)], dim=1))
            for i, generator in enumerate(generators)
        ]
        fakes = [torch.cat([series[:, :i], column, series[:, i + 1 :]], dim=1) for i, column in enumerate(columns)]
        critic_step.zero_grad()
        (-bound([fake.detach() for fake in fakes])).backward()
        critic_step.step()
        generator_step.zero_grad()
        error = (torch.cat(columns, dim=1) - series).square().mean(dim=0).sum()
        (error + (gates * others).abs().sum() / REGIONS + bound(fakes)).backward()
        generator_step.step()

    return epoch


def sam_epoch_seconds(series: Tensor) -> float:
    """The difference between a long and a short run, which leaves out SAM's set-up."""
    from cdt.causality.graph.SAM import run_SAM

    def seconds(epochs: int) -> float:
        options = {"train": epochs, "test": 1, "nh": HIDDEN, "dnh": HIDDEN, "numberHiddenLayersG": 1}
        table = pd.DataFrame(series.numpy())
        return median_seconds(lambda: run_SAM(table, device="cpu", verbose=False, dagloss=False, **options), 1)

    return (seconds(12) - seconds(2)) / 10


def fit_cost(points: int, regions: int) -> tuple[float, float]:
    """Seconds and peak gigabytes of one default fit, in a process of its own."""
    random = np.random.default_rng(0)
    series = random.gamma(2, size=(points, regions)) @ (np.eye(regions) + 0.5 * np.eye(regions, k=1))
    seconds = median_seconds(lambda: BrainGAN().transform([series]), 1)
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


if __name__ == "__main__":
    real = stats.zscore(np.load(DATA / "eyes" / "series" / "sub-01_ses-closed.npy")[:POINTS].astype(float))
    scan = torch.tensor(real, dtype=torch.float32)
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        costs = {f"{t} × {v}": pool.apply(fit_cost, (t, v)) for t, v in [(POINTS, REGIONS), (1200, 400)]}
    epochs = {
        "braingan-paper": median_seconds(PaperGame(PaperBrainGAN(), scan[None]).epoch, 60),
        "braingan": median_seconds(Game(Generators(scan[None], 3), 16, 0.1, 0).play_round, 60) / EPOCHS_PER_ROUND,
        "loop over modules": median_seconds(loop_epoch(scan), 10),
        "cdt's SAM": sam_epoch_seconds(scan),
    }
    ours = epochs["braingan-paper"]
    table = {name: {"ms": 1000 * seconds, "times braingan-paper": seconds / ours} for name, seconds in epochs.items()}
    show(f"One epoch at {POINTS} × {REGIONS}, {torch.get_num_threads()} threads", pd.DataFrame(table).T, 1)

    square = torch.randn(2048, 2048)
    peak = 2 * 2048**3 / median_seconds(lambda: square @ square, 5)
    # Generators: the first layer forward and its weight gradient. Discriminator: the second layer, three times.
    operations = 2 * POINTS * REGIONS * HIDDEN * (2 * REGIONS + 3 * HIDDEN)
    print(f"\n{operations / ours / 1e9:.0f} GFLOP/s, {operations / ours / peak:.0%} of a large matrix product's rate")
    fit = median_seconds(lambda: BrainGAN().transform([real]), 5)
    gain = 800 * epochs["loop over modules"] / fit
    print(f"Default fit of a real scan: {fit:.2f} s, {gain:.0f} times faster than the loop's 800 epochs")
    show("Default fit of a simulated scan", pd.DataFrame(costs, index=["seconds", "peak GB"]).T, 2)
