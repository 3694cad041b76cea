"""How well the cohort Brain GAN recovers a whole brain's directed links, and what its arrows are worth on real scans.

python benchmarks/cohort_graph.py [simulated] [peers [pcmci]] [published] [real] [speed]

Whole brains are simulated, by wholebrain.py beside the data folder.
"""

import sys
import time
import tracemalloc
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from itertools import permutations
from typing import Any

import graphs
import numpy as np
import pandas as pd
import rivals
from common import DATA, cached, show
from threadpoolctl import threadpool_limits

from neurocause import load_cohort
from neurocause.connectivity import CohortBrainGAN, MultivariateGranger, Skew, cohort_network, group_network

sys.path.append(str(DATA.parent))
import wholebrain

# A graph is two (regions, regions) masks: the edges that are listed, and the one-way arrows.
Graph = tuple[np.ndarray, np.ndarray]
BRAINS = 3
# Name: the brain's settings, people, and the scanner's.
COHORTS: dict[str, tuple[dict[str, Any], int, dict[str, Any]]] = {
    "clean, 60": ({}, 60, {}),
    "CLINIC, 214": ({}, 214, wholebrain.CLINIC),
    "UNSKEWED, 214": ({}, 214, wholebrain.UNSKEWED),
    "CLINIC, all two-way": ({"one_way": 0}, 214, wholebrain.CLINIC),
    "UNSKEWED, all two-way": ({"one_way": 0}, 214, wholebrain.UNSKEWED),
    "CLINIC, 30": ({}, 30, wholebrain.CLINIC),
    "CLINIC, sparse": ({"degree": 1.5}, 214, wholebrain.CLINIC),
    "CLINIC, dense": ({"degree": 5}, 214, wholebrain.CLINIC),
    "clean, 20 regions, 10": ({"regions": 20}, 10, {}),
    "CLINIC, 24 regions": ({"regions": 24}, 214, wholebrain.CLINIC),
    "CLINIC, 40 regions": ({"regions": 40}, 214, wholebrain.CLINIC),
    "CLINIC, 400 regions": ({"regions": 400}, 214, wholebrain.CLINIC),
}


def brain(name: str, seed: int) -> tuple[np.ndarray, list[np.ndarray]]:
    (shape, people, scanner), random = COHORTS[name], np.random.default_rng(seed)
    truth = wholebrain.connectome(random, **shape)
    return truth != 0, wholebrain.cohort(random, truth, people, **scanner)


def as_graph(edges: pd.DataFrame, regions: int) -> Graph:
    listed, arrows = np.zeros((2, regions, regions), bool)
    ends = edges["source"].to_numpy(int), edges["target"].to_numpy(int)
    listed[ends], arrows[ends] = True, edges["arrow"]
    return listed, arrows


def ours(series: Sequence[np.ndarray]) -> Graph:
    regions, fitted = series[0].shape[1], CohortBrainGAN().fit(series)
    return as_graph(cohort_network(fitted, series, range(len(series)), range(regions)).edges, regions)


def voted(estimate: Callable[[Any], Any], series: Sequence[np.ndarray]) -> Graph:
    regions = series[0].shape[1]
    return as_graph(group_network(estimate(series), range(len(series)), range(regions)).edges, regions)


def scores(graph: Graph, truth: np.ndarray) -> dict[str, float]:
    """A one-way arrow on a two-way link is wrong."""
    (listed, arrows), one_way, linked = graph, truth & ~truth.T, truth | truth.T
    found, right = listed | listed.T, int((arrows & one_way).sum())
    return {
        "skeleton F1": 2 * (found & linked).sum() / (found.sum() + linked.sum()),
        "group F1": 2 * (listed & truth).sum() / (listed.sum() + truth.sum()),
        "found": right / one_way.sum() if one_way.any() else np.nan,
        "links": int(linked.sum()) // 2,
        "arrows": int(arrows.sum()),
        "right": right,
        "reversed": int((arrows & one_way.T).sum()),
    }


def of_brain(method: Callable[[Any], Graph], name: str, seed: int) -> dict[str, float]:
    truth, series = brain(name, seed)
    started = time.process_time()
    return scores(method(series), truth) | {"seconds": time.process_time() - started}


def over_brains(label: str, method: Callable[[Any], Graph], name: str, brains: int = BRAINS) -> pd.Series:
    runs = [cached(f"cohort_graph/{label}/{name}-{s}", partial(of_brain, method, name, s)) for s in range(brains)]
    means = pd.DataFrame(runs).mean()
    return pd.Series({**means, "share right": means["right"] / means["arrows"] if means["arrows"] else np.nan})


def simulated() -> pd.DataFrame:
    return pd.DataFrame({name: over_brains("ours", ours, name, 1 if "400" in name else BRAINS) for name in COHORTS}).T


def peers() -> pd.DataFrame:
    methods = {
        "ours": ours,
        "pooled skew": rivals.pooled_skew,
        "skew, by vote": partial(voted, Skew().estimate),
        "mgranger, by vote": partial(voted, MultivariateGranger().estimate),
        "DirectLiNGAM, pooled": rivals.pooled_lingam,
    }
    if "pcmci" in sys.argv:  # it had not finished one brain after 20 minutes
        methods["PCMCI+, pooled"] = rivals.pooled_pcmci
    return pd.DataFrame({name: over_brains(name, each, "CLINIC, 214") for name, each in methods.items()}).T


def aligned(series: np.ndarray, truth: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """Each subject's regions are shuffled in these files. This puts them in one order, as an atlas would."""
    orders = [list(order) for order in permutations(range(truth.shape[1]))]
    own = [next(o for o in orders if np.array_equal(links[np.ix_(o, o)], truth[0])) for links in truth]
    return [scan[:, order] for scan, order in zip(series, own, strict=True)], truth[0]


def published() -> pd.DataFrame:
    lines = {}
    for suite in ("netsim", "feedback"):
        table = pd.DataFrame([scores(ours(list(x)), t.mean(axis=0) > 0.5) for _, x, t in graphs.published(suite)])
        lines[suite] = {**table.iloc[:, :3].mean(), **table.iloc[:, 3:].sum()}
    for name, series, truth in graphs.published("lagged"):
        scans, links = aligned(series, truth)
        lines[name] = scores(ours(scans), links)
    return pd.DataFrame(lines).T


def abide() -> dict[str, Any]:
    """Alternate sites, in the order of their names, make the two halves."""
    cohort = load_cohort(DATA / "abide" / "participants.tsv")
    sites, fits, line = cohort.sites.to_numpy(), [], {}
    for half in (0, 1):
        rows = np.isin(sites, np.unique(sites)[half::2])
        fits.append(
            CohortBrainGAN().fit([scan.series() for scan in cohort.rows["timeseries"][rows]], sites=sites[rows])
        )
    for half, (one, other) in enumerate((fits, fits[::-1]), 1):
        lean = other.graph_.directions.forward - other.graph_.directions.backward
        kept = one.cohort_arrows & (other.graph_.strengths.model.as_matrix(lean, -lean) > 0)
        line[f"half {half}"] = {
            "links": int(one.cohort_links.sum()) // 2,
            "also in the other": int((one.cohort_links & other.cohort_links).sum()) // 2,
            "arrows": int(one.cohort_arrows.sum()),
            "with that direction in the other": int(kept.sum()),
            "misfit": one.graph_.misfit,
        }
    return line


def eyes() -> dict[str, Any]:
    """AAL lists each left region before its right one; the last eight are the vermis."""
    cohort = load_cohort(DATA / "eyes" / "participants.tsv")
    series = [scan.series() for scan in cohort.rows["timeseries"]]
    fitted = CohortBrainGAN().fit(series, groups=cohort.participants)
    lean = fitted.graph_.directions.forward - fitted.graph_.directions.backward
    matrices = fitted.cohort_links, fitted.cohort_arrows, fitted.graph_.strengths.model.as_matrix(lean, -lean)
    links, arrows, leans = ((each[0:108:2, 0:108:2], each[1:108:2, 1:108:2]) for each in matrices)
    both = np.triu(links[0] & links[1])
    return {
        "links": int(fitted.cohort_links.sum()) // 2,
        "left, right, both": [int(each.sum()) for each in (np.triu(links[0]), np.triu(links[1]), both)],
        "arrows": int(fitted.cohort_arrows.sum()),
        "arrows left, right, both": [int(each.sum()) for each in (*arrows, arrows[0] & arrows[1])],
        "share that lean alike": float(np.mean((leans[0] * leans[1])[both] > 0)),
        "misfit": fitted.graph_.misfit,
        "discriminator": asdict(fitted.discriminate(series, cohort.participants)),
    }


def rhyme() -> dict[str, Any]:
    listed, arrows = ours(list(np.load(DATA / "rhyme.npz")["series"].astype(float)))
    return {"edges": int(listed.sum()), "arrows": int(arrows.sum()), "into the stimulus": int(arrows[:, -1].sum())}


def clinic() -> dict[str, Any]:
    """What the real cohorts' misfit and discriminator are to be compared with."""
    series = brain("CLINIC, 214", 0)[1]
    fitted = CohortBrainGAN().fit(series)
    return {"misfit": fitted.graph_.misfit, "discriminator": asdict(fitted.discriminate(series))}


def real() -> pd.DataFrame:
    found = {each.__name__: cached(f"cohort_graph/{each.__name__}", each) for each in (abide, eyes, rhyme, clinic)}
    return pd.json_normalize(found).T


def speed() -> pd.DataFrame:
    """The same 214 scans over and over, so that the series themselves take no more memory."""
    series, lines = brain("CLINIC, 214", 0)[1], {}
    for copies in (1, 10):
        started = time.perf_counter()
        CohortBrainGAN().fit(series * copies)
        seconds = time.perf_counter() - started
        tracemalloc.start()
        CohortBrainGAN().fit(series * copies)
        lines[len(series) * copies] = {"seconds": seconds, "peak MB": tracemalloc.get_traced_memory()[1] / 1e6}
        tracemalloc.stop()
    return pd.DataFrame(lines).T


if __name__ == "__main__":
    with threadpool_limits(1):
        for measure in (simulated, peers, published, real, speed):
            if measure.__name__ in sys.argv[1:] or not sys.argv[1:]:
                show(measure.__name__, measure())
