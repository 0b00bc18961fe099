"""A Gaussian approximation at a mode, by Newton's method on finite differences."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from pymc_mixtures.kernels.jit import Array

_STEP = 0.3  # in standard deviations
_MOST_ITERATIONS = 8
# Limits how far one iteration can stretch a flat direction.
_LEAST_CURVATURE = 0.04
_STEP_LENGTHS = np.array([0.0, 0.03, 0.1, 0.25, 0.5, 1.0])


class Gaussian(NamedTuple):
    """centre + basis @ standard normal, and the target's log density at the centre."""

    centre: Array
    basis: Array
    height: float

    @property
    def log_mass(self) -> float:
        """Laplace's estimate of the mode's mass, up to a constant."""
        return float(self.height + np.linalg.slogdet(self.basis).logabsdet)


@cache
def _stencil(size: int) -> tuple[Array, Array, Array]:
    """Return offsets along each axis and each pair of axes, both ways, and those pairs."""
    axes = np.eye(size)
    first, second = np.triu_indices(size, 1)
    forward = np.concatenate([axes, axes[first] + axes[second]])
    return _STEP * np.concatenate([forward, -forward]), first, second


def laplace(log_density: Callable[[Array], Array], start: Gaussian) -> Gaussian:
    """Improve an approximation. ``log_density`` maps rows of points to values."""
    centre, basis, height = start
    size = centre.size
    offsets, first, second = _stencil(size)
    for _ in range(_MOST_ITERATIONS):
        ahead, behind = (log_density(centre + offsets @ basis.T) - height).reshape(2, -1)
        if not np.isfinite(ahead + behind).all():  # against a bound of the prior
            basis = basis / 2
            continue
        gradient = (ahead - behind)[:size] / (2 * _STEP)
        bends = -(ahead + behind) / _STEP**2
        curvature = np.diag(bends[:size])
        curvature[second, first] = (bends[size:] - bends[first] - bends[second]) / 2
        strengths, directions = np.linalg.eigh(curvature)
        rescaling = directions / np.sqrt(np.maximum(np.abs(strengths), _LEAST_CURVATURE))
        basis = basis @ rescaling
        points = centre + _STEP_LENGTHS[:, None] * (basis @ (gradient @ rescaling))
        heights = log_density(points)
        best = heights.argmax()
        gain, centre, height = heights[best] - height, points[best], heights[best]
        if gain < 0.1 and strengths[0] > 0.2:
            break
    return Gaussian(centre, basis, height)
