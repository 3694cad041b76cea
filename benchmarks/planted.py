"""Known changes to a real head: atrophy, and another scanner. Images are (x, y, z) arrays with voxels of 1 mm."""

import numpy as np
from scipy import fft, ndimage


def resized(image: np.ndarray, region: np.ndarray, factor: float) -> tuple[np.ndarray, float]:
    """The region shrinks or grows by about `factor`, and its neighbours move but keep their volumes.

    Returns the new image, and the true factor.
    """
    waves = np.meshgrid(*map(fft.fftfreq, image.shape[:2]), fft.rfftfreq(image.shape[2]), indexing="ij", sparse=True)
    squared = sum(wave**2 for wave in waves)
    squared[0, 0, 0] = np.inf
    source = fft.rfftn(ndimage.gaussian_filter(region.astype(np.float32), 0.5)) / squared / (2j * np.pi)
    flow = np.array([fft.irfftn(wave * source, image.shape) for wave in waves], np.float32)  # its divergence: region
    rate = 1.1 * (factor - 1)  # the region's blurred edge takes a part
    steps = 1 + int(3 * abs(rate))
    origins = np.indices(image.shape, np.float32)
    for _ in range(steps):
        velocity = np.array([ndimage.map_coordinates(each, origins, order=1, mode="nearest") for each in flow])
        origins -= velocity * rate / steps
    after = ndimage.map_coordinates(region.astype(np.float32), origins, order=1).sum()
    inside = ndimage.map_coordinates((image > 0).astype(np.float32), origins, order=1) > 0.5
    return ndimage.map_coordinates(image, origins, order=3).clip(min=1e-3) * inside, float(after / region.sum())


def dissolved(image: np.ndarray, region: np.ndarray, share: float, fluid: float) -> np.ndarray:
    """This `share` of the region, from its upper side inwards, is replaced by `fluid`."""
    depth = ndimage.shift(ndimage.gaussian_filter(region.astype(np.float32), 1.5), (0, 0, -1), order=0)
    return np.where(region & (depth <= np.quantile(depth[region], share)), np.float32(fluid), image)


def flooded(image: np.ndarray, region: np.ndarray, factor: float, fluid: float) -> np.ndarray:
    """`fluid` replaces what is nearest to the region, until that is `factor` times as large."""
    distance = ndimage.gaussian_filter(ndimage.distance_transform_edt(~region), 0.5)
    reach = np.partition(distance.ravel(), int(factor * region.sum()))[int(factor * region.sum())]
    return np.where((distance <= reach) & ~region & (image > 0), np.float32(fluid), image)


def rescanned(image: np.ndarray, gamma: float, shading: float, fwhm: float) -> np.ndarray:
    """With another contrast, a smooth field of about ± `shading`, and a blur of `fwhm` millimetres."""
    x, y, z = np.meshgrid(*(np.linspace(-1, 1, size) for size in image.shape), indexing="ij", sparse=True)
    field = np.exp(shading * (0.6 * x - 0.5 * y + 0.4 * z + 0.5 * x * y - 0.5 * z**2))
    return (ndimage.gaussian_filter(image**gamma * field, fwhm / 2.355) * (image > 0)).astype(np.float32)


def remixed(image: np.ndarray, old: list[float], new: list[float]) -> np.ndarray:
    """Another sequence: fluid, grey and white matter go from the `old` intensities to `new` ones, and still mix."""
    return np.interp(image, [0, *old, 10 * old[-1]], [0, *new, 10 * new[-1]]).astype(np.float32)


def withered(head: np.ndarray, brain: np.ndarray, share: float, fluid: float) -> np.ndarray:
    """The `brain` loses this `share` of its volume evenly, within a skull that stays as it is."""
    centre, scale = np.argwhere(brain).mean(axis=0), (1 - share) ** (-1 / 3)
    smaller, inside = (
        ndimage.affine_transform(each.astype(np.float32), [scale] * 3, centre * (1 - scale), order=1)
        for each in (head, brain)
    )
    inside *= brain
    return np.where(brain, inside * smaller + (1 - inside) * fluid, head).astype(np.float32)
