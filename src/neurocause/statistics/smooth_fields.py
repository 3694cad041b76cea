"""Smooth random fields, for simulated shading and warps."""

import numpy as np


def smooth_field(shape: tuple[int, ...], cells: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Normal values with a standard deviation of one, which change across about this many `cells` along each axis."""
    knots = [np.arange(-1, count + 1.5) for count in cells]
    field = random.standard_normal([len(each) for each in knots], np.float32)
    for size, count, places in zip(shape, cells, knots, strict=True):
        bumps = np.exp(-((np.linspace(0, count, size) - places[:, None]) ** 2), dtype=np.float32)
        field = np.tensordot(field, bumps / np.linalg.norm(bumps, axis=0), (0, 0))
    return field
