"""Moments of stretches of sorted values, in one pass and without temporary arrays."""

import math

from pymc_mixtures.kernels.jit import Array, entry, inlined, summing, vector_at


@inlined
def _scaled(y: float, low: float, width: float) -> float:
    """Subtract outside `_power_sums`, where the compiler may not regroup it."""
    return (y - low) / width


@summing
def _power_sums(y: Array, low: float, width: float) -> tuple[float, float, float]:
    first = second = third = 0.0
    for i in range(y.size):
        x = _scaled(y[i], low, width)
        first, second, third = first + x, second + x * x, third + x * x * x
    return first / y.size, second / y.size, third / y.size


@entry
def bin_moments(y: Array, edges: Array, out: Array) -> None:
    """Write each bin's mean, standard deviation and skewness to ``out[3, bin]``."""
    for b in range(edges.size - 1):
        rows = vector_at(y, edges[b], edges[b + 1] - edges[b])
        low = rows[0] if rows.size else y[0]
        width = rows[rows.size - 1] - low if rows.size else 0.0
        out[0, b], out[1, b], out[2, b] = low, 0.0, 0.0
        if width > 0.0:
            mean, second, third = _power_sums(rows, low, width)
            sd = math.sqrt(second - mean * mean)
            out[0, b], out[1, b] = low + width * mean, width * sd
            out[2, b] = (third - 3.0 * mean * sd * sd - mean**3) / sd**3
