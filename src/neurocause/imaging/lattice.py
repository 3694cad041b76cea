"""Smoothing, sampling and differentiating images in torch, on whichever device they lie.

An image is (channels, x, y, z). Positions are (3, …) voxel indices, and lengths are in voxels.
"""

import functools

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional


def indices(like: Tensor) -> Tensor:
    """(3, x, y, z): each voxel's own position."""
    axes = [torch.arange(size, dtype=torch.float32, device=like.device) for size in like.shape[-3:]]
    return torch.stack(torch.meshgrid(*axes, indexing="ij"))


def moved(positions: Tensor, matrix: np.ndarray) -> Tensor:
    affine = positions.new_tensor(matrix[:3])
    return torch.addmm(affine[:, 3:], affine[:, :3], positions.reshape(3, -1)).reshape(positions.shape)


def sampled(image: Tensor, positions: Tensor, matrix: np.ndarray | None = None) -> Tensor:
    """(channels, …) at `positions`, after `matrix` has moved them. Beyond the edge, the edge's value."""
    to_unit = np.column_stack([np.diag(2 / (np.array(image.shape[1:]) - 1).clip(min=1)), -np.ones(3)])
    # grid_sample takes positions from -1 to 1, the last axis first.
    affine = positions.new_tensor((to_unit if matrix is None else to_unit @ matrix)[::-1].copy())
    grid = torch.addmm(affine[:, 3], positions.reshape(3, -1).T, affine[:, :3].T)
    values = functional.grid_sample(image[None], grid[None, None, None], padding_mode="border", align_corners=True)
    return values.reshape(len(image), *positions.shape[1:])


def smoothed(image: Tensor, sigma: float) -> Tensor:
    """By a Gaussian. As products with matrices, that is several times quicker than a convolution."""
    x, y, z = (_gaussian(size, sigma, image.device) for size in image.shape[-3:])
    across = y @ (image @ z.T)
    return (x @ across.flatten(-2)).reshape(image.shape)


def pooled(image: Tensor, factor: int) -> Tensor:
    """The mean of each block of `factor`³ voxels."""
    return functional.avg_pool3d(image, factor, ceil_mode=True)


def from_pooled(factor: int) -> np.ndarray:
    """The matrix from positions in a `pooled` image to those in the whole one."""
    matrix = np.diag([factor, factor, factor, 1.0])
    matrix[:3, 3] = (factor - 1) / 2
    return matrix


def jacobian_determinant(displacement: Tensor) -> Tensor:
    """(x, y, z): by how much a (3, x, y, z) `displacement` enlarges each voxel. It folds where that is not positive."""
    rows = [list(torch.gradient(component)) for component in displacement]
    for axis in range(3):
        rows[axis][axis] += 1
    (a, b, c), (d, e, f), (g, h, i) = rows
    return a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)


@functools.lru_cache(64)
def _gaussian(size: int, sigma: float, device: torch.device) -> Tensor:
    distances = torch.arange(size)[:, None] - torch.arange(size)
    weights = torch.exp(-0.5 * (distances / sigma) ** 2)
    weights[weights < 1e-4] = 0  # denormal numbers are slow
    return (weights / weights.sum(dim=1, keepdim=True)).to(device)
