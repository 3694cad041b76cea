"""Series with known links: NetSim, the feedback networks, and simulated nonlinear graphs and noise."""

from collections.abc import Iterator

import numpy as np
from common import DATA
from scipy import signal, stats

# A name, series (subjects, time, regions), and truth (subjects, source, target).
Case = tuple[str, np.ndarray, np.ndarray]
NOISES = {
    "gaussian": lambda random, shape: random.normal(size=shape),
    "skewed": lambda random, shape: random.gamma(2, size=shape),
    "uniform": lambda random, shape: random.uniform(size=shape),
}
NON_MONOTONIC = [lambda x: np.cos(2 * x), lambda x: np.minimum(x**2, 6), lambda x: np.sin(2 * x)]


def published(folder: str) -> Iterator[Case]:
    for path in sorted((DATA / folder).glob("*.npz")):
        with np.load(path) as file:
            truth = (file["truth"] != 0) & ~np.eye(file["truth"].shape[1], dtype=bool)
            yield path.stem, file["series"].astype(float), truth


def nonlinear() -> Iterator[Case]:
    """10 regions, 12 links, 400 points; a third each of the links are linear, saturating and non-monotonic."""
    for number, (noise, memory) in enumerate((noise, memory) for noise in NOISES for memory in (0.0, 0.5)):
        random = np.random.default_rng([2026, number])
        graphs = [_nonlinear_graph(random, noise, memory) for _ in range(20)]
        yield f"{noise}-{memory}", np.array([g[0] for g in graphs]), np.array([g[1] for g in graphs])


def independent_noise() -> Iterator[Case]:
    for memory, count, regions in [(0.3, 50, 5), (0.5, 200, 5), (0.8, 200, 10), (0.5, 135, 30), (0.9, 135, 30)]:
        shocks = np.random.default_rng([2026, count, regions]).normal(size=(25, count + 50, regions))
        series = signal.lfilter([1], [1, -memory], shocks, axis=1)[:, 50:]
        yield f"{memory}-{count}x{regions}", series, np.zeros((25, regions, regions), dtype=bool)


def _nonlinear_graph(random: np.random.Generator, noise: str, memory: float) -> tuple[np.ndarray, np.ndarray]:
    series = stats.zscore(signal.lfilter([1], [1, -memory], NOISES[noise](random, (400, 10)), axis=0))
    truth = np.zeros((10, 10), dtype=bool)
    links = np.argwhere(np.triu(~truth, 1))[random.choice(45, 12, replace=False)]
    for position in links[:, 1].argsort():
        source, target = links[position]
        shape = [lambda x: x, lambda x: np.tanh(2 * x), NON_MONOTONIC[random.integers(3)]][position % 3]
        effect = stats.zscore(shape(stats.zscore(series[:, source])))
        series[:, target] += random.uniform(0.4, 0.9) * random.choice([-1, 1]) * effect
        truth[source, target] = True
    order = random.permutation(10)
    return series[:, order], truth[np.ix_(order, order)]
