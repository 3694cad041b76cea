"""How often the layout of series files is told rightly, on real and simulated series stored both ways.

python benchmarks/layouts.py

A case is one file alone, or a cohort of eight cut to one length, so that their shapes tell nothing. It is `right`,
`asked` (an error that asks for series_layout) or `wrong`. Each is stored bare, and under a header that only numbers
the columns. A header of names is not measured, since it settles the layout.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from common import DATA, show

from neurocause import InputError
from neurocause.cohort.formats.series import read_series
from neurocause.cohort.formats.stored_series import Series
from neurocause.cohort.series_layout import Stored, transposed_files
from neurocause.simulate import bold

COHORT = 8


def sources() -> Iterator[tuple[str, list[list[np.ndarray]]]]:
    """Each source's series, in groups that share their regions."""
    abide = pd.read_csv(DATA / "abide" / "participants.tsv", sep="\t")
    yield "abide", [[np.load(DATA / "abide" / name) for name in site.timeseries] for _, site in abide.groupby("site")]
    yield "eyes", [[np.load(path) for path in sorted((DATA / "eyes" / "series").glob("*.npy"))]]
    files = [path for pattern in ("*.1D", "ROISignals*", "*schaefer*") for path in (DATA / "formats").glob(pattern)]
    yield "formats", [[read_series(path).values] for path in files]
    yield "rhyme", [list(np.load(DATA / "rhyme.npz")["series"])]
    for name in ("netsim", "lagged", "feedback"):
        yield name, [list(np.load(path)["series"]) for path in sorted((DATA / name).glob("*.npz"))]
    random = np.random.default_rng(0)
    shapes = [(frames, regions) for frames in (50, 80, 150, 400) for regions in (20, 30, 50, 100, 200)]
    yield "noise", [list(random.normal(size=(3 * COHORT, *shape))) for shape in shapes]
    yield "simulator", [[bold.simulate_bold(bold.links(0, random), random) for _ in range(3 * COHORT)]]


def uncentred(series: np.ndarray) -> np.ndarray:
    """Without its ends, so that each region's mean is no longer exactly zero."""
    return series[len(series) // 4 : -len(series) // 4] if len(series) >= 120 else series[-60:]


def slower(series: np.ndarray) -> np.ndarray:
    """Every 1.5 frames, as from a repetition time of 2 s to one of 3 s."""
    times = np.arange(0, len(series) - 1, 1.5)
    return (series[np.floor(times).astype(int)] + series[np.ceil(times).astype(int)]) / 2


def shuffled(series: np.ndarray) -> np.ndarray:
    """With no structure in time, as after whitening."""
    return np.random.default_rng(len(series)).permutation(uncentred(series))


CHANGES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "as stored": lambda series: series,
    "middle half": uncentred,
    "60 frames": lambda series: series[:60],
    "1.5 times the TR": slower,
    "frames shuffled": shuffled,
}


def outcome(files: list[Stored], transposed: list[bool]) -> str:
    try:
        found = transposed_files(dict(enumerate(files)), [], "auto")
    except InputError:
        return "asked"
    return "right" if found == set(np.flatnonzero(transposed)) else "wrong"


def outcomes(scans: list[np.ndarray], header: bool) -> Iterator[tuple[str, str]]:
    """By how they are stored."""
    length = min(map(len, scans))
    both = [[Stored.of(Series(each.astype(float))) for each in (scan[:length], scan[:length].T)] for scan in scans]
    layouts = {"time by region": [False] * len(scans), "region by time": [True] * len(scans)}
    if len(scans) > 1:
        layouts["mixed"] = [number % 2 == 1 for number in range(len(scans))]
    for layout, transposed in layouts.items():
        files = [replace(pair[is_so], has_header=header) for pair, is_so in zip(both, transposed, strict=True)]
        yield layout, outcome(files, transposed)


def main() -> None:
    counts = Counter[tuple[bool, str, str, str]]()
    for source, groups in sources():
        for change, apply in CHANGES.items():
            changed = [[apply(scan) for scan in group] for group in groups]
            for (kind, size), header in product({"one file": 1, "cohort": COHORT}.items(), (False, True)):
                cases = [group[n : n + size] for group in changed for n in range(0, len(group) - size + 1, size)]
                found = (each for case in cases for each in outcomes(case, header))
                counts.update((header, f"{source}, {change}", f"{kind}, {layout}", end) for layout, end in found)
    for header in (False, True):
        cells: dict[str, dict[str, str]] = {}
        for _, row, column, _ in counts:
            numbers = (counts[header, row, column, end] for end in ("right", "asked", "wrong"))
            cells.setdefault(row, {})[column] = " / ".join(map(str, numbers))
        title = "Under a header of numbers" if header else "With no header"
        show(f"{title}: right / asked / wrong", pd.DataFrame(cells).T.fillna(""))


if __name__ == "__main__":
    main()
