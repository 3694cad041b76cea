"""Scanners that no column names, found by the texture of their T1 scans.

A disease changes the texture a little, by degrees, and most in a few places. A scanner changes it in a step, all over
the brain. So only groups with a wide gap between them count, and only by what most parts of the brain agree on.
"""

import itertools
import warnings

import numpy as np
import sklearn
from scipy import ndimage, sparse, spatial

SCANNER = "the apparent scanner"
UNPLACED = -1
_BRAIN_LEVEL = 0.1  # of its median
_CUTS = 3  # parts along each axis
_PERCENTILES = (15, 30, 50, 70, 85, 97)
_DIFFERENCES = ([-1, 0, 1], [1, -2, 1], [1, -4, 6, -4, 1])
TEXTURE_SHAPE = (_CUTS**3, len(_PERCENTILES) - 1 + 3 * len(_DIFFERENCES))
_MIN_VOXELS, _MIN_PARTS = 200, 12  # a disease can fill most of a small crop
_MIN_GROUP = 10  # participants
_MIN_PEOPLE = 50  # with fewer, so many measures show a gap by chance
_PER_CLUSTER, _MAX_CLUSTERS = 15, 12
_GAP = 6.0  # standard deviations within groups. Cutting one bell-shaped group in two gives about 3.


def texture(volume: np.ndarray) -> np.ndarray:
    """(parts, measures) of a `volume` whose brain has a median of one; NaN for a part with too little brain.

    The measures are logarithms: of the steps between percentiles, which follow the contrast, and of how much
    neighbours differ along each axis, which follows the resolution, the filters and the noise.
    """
    volume = volume.astype(np.float32)
    core = ndimage.minimum_filter(volume > _BRAIN_LEVEL, 5, mode="nearest")
    differences = [
        np.abs(ndimage.correlate1d(volume, weights, axis, mode="mirror"))
        for axis, weights in itertools.product(range(3), _DIFFERENCES)
    ]
    bounds = [np.linspace(0, size, _CUTS + 1).round().astype(int) for size in volume.shape]
    parts = itertools.product(*([slice(*ends) for ends in itertools.pairwise(own)] for own in bounds))
    measures = np.full(TEXTURE_SHAPE, np.nan, np.float32)
    for own, part in zip(measures, parts, strict=True):
        if (inside := core[part]).sum() >= _MIN_VOXELS:
            levels = np.percentile(volume[part][inside], _PERCENTILES)
            sizes = [*np.diff(levels), *(each[part][inside].mean() for each in differences)]
            own[:] = np.log(sizes / levels[-2] + 1e-3)
    return measures


def scanner_groups(textures: np.ndarray, participants: np.ndarray) -> np.ndarray:
    """(rows,) numbers from (rows, parts, measures) `textures`: zeros if the scans are of one kind, or too few to tell.

    Otherwise a row with no scan, or one like few others, is `UNPLACED`. The scans are cut into more clusters than there
    can be scanners, and clusters with no gap between them are joined again.
    """
    groups, measured = np.zeros(len(textures), int), ~np.isnan(textures[..., 0])
    rows = np.flatnonzero(measured.sum(axis=1) >= _MIN_PARTS)
    # One person's visits are alike, and would form a cluster.
    first = np.unique(participants[rows], return_index=True)[1]
    if len(first) < _MIN_PEOPLE:
        return groups
    features, count = _brain_wide(textures[rows]), min(len(first) // _PER_CLUSTER, _MAX_CLUSTERS)
    mixture = sklearn.mixture.GaussianMixture(
        count, covariance_type="tied", reg_covar=1e-3, tol=1e-2, n_init=2, random_state=0
    )
    with warnings.catch_warnings(action="ignore"):  # of identical scans, and of a slow drift within one group
        clusters = mixture.fit(features[first]).predict(features)
    gaps = spatial.distance.squareform(spatial.distance.pdist(mixture.means_ @ mixture.precisions_cholesky_))
    gaps *= np.sqrt(1 - (count + features.shape[1]) / len(first))  # the clusters were fitted to these very scans
    joined = sparse.csgraph.connected_components(gaps < _GAP)[1][clusters]
    large = np.flatnonzero(np.bincount(joined[first]) >= _MIN_GROUP)
    if len(large) < 2:
        return groups
    groups[:] = UNPLACED
    groups[rows] = np.where(np.isin(joined, large), joined, UNPLACED)
    return groups


def _brain_wide(textures: np.ndarray) -> np.ndarray:
    """(rows, measures), standardised: the median over the parts of how each departs from the usual scan."""
    masked = np.ma.masked_invalid(textures.astype(float))
    features = np.ma.median(masked - masked.mean(axis=0), axis=1).filled(0)
    return (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-9)
