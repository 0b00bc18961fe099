"""Bins of sorted values, and the two counted values that stand for each."""

import numpy as np

from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.kernels.moments import bin_moments

# A bin's error grows as the fourth power of its width, and the total's as the root of the rows.
_BINS, _GROWTH = 16, 1 / 8
_PROBES = np.linspace(0, 1, 17)[1:-1]
_UNEVENNESS = 5.0  # over the number of bins
_CHANCE = 1.6  # Kolmogorov's statistic exceeds this for 1% of uniform samples


def first_edges(y: Array) -> Array:
    """Return where bins start: at equal counts, at equal widths, and wherever one is uneven.

    An uneven bin is cut where its rows stray furthest from a uniform spread. That isolates spikes,
    ties, gaps and outliers, and resolves the tails.
    """
    bins = round(_BINS * len(y) ** _GROWTH)
    even = np.searchsorted(y, np.linspace(y[len(y) // 200], y[-len(y) // 200], bins + 1))
    edges = np.union1d(np.linspace(0, len(y), bins // 2).astype(np.int64), even)
    while True:
        first, sizes = edges[:-1, None], np.diff(edges)[:, None]
        ranks = np.hstack([np.ones_like(sizes), sizes * _PROBES, sizes - 2]).astype(np.int64)
        probes = first + np.clip(ranks, 0, sizes - 1)
        width = y[first + sizes - 1] - y[first]
        with np.errstate(invalid="ignore", divide="ignore"):
            strays = np.nan_to_num((y[probes] - y[first]) / width - (probes - first) / (sizes - 1))
        worst = np.abs(strays).argmax(axis=1, keepdims=True)
        stray, at = (np.take_along_axis(x, worst, 1) for x in (strays, probes))
        uneven = np.abs(stray) > np.maximum(_UNEVENNESS / bins, _CHANCE / np.sqrt(sizes))
        if not uneven.any():
            return edges
        edges = np.union1d(edges, (at + (stray < 0))[uneven])


def subdivisions(y: Array, edges: Array) -> Array:
    """Return ``[bin, 4]``: where a bin's finer ones start, some of which may be empty.

    It is halved, and loses its end rows, which may belong to a spike next door.
    """
    first, end = edges[:-1], edges[1:]
    middle = np.searchsorted(y, y[first] / 2 + y[end - 1] / 2)
    by_rank = (middle <= first + 1) | (middle >= end - 1)
    middle = np.where(by_rank, (first + end) // 2, middle)
    return np.sort([first, np.minimum(first + 1, end - 1), middle, end - 1], axis=0).T


def gauss_nodes(y: Array, edges: Array) -> tuple[Array, Array]:
    """Return values and whole counts, both ``[2, bin]``, with each bin's first three moments.

    Rounding the counts costs a little of the skewness. Bins of up to two rows are exact.
    """
    sizes, moments = np.diff(edges), np.empty((3, len(edges) - 1))
    bin_moments(y, edges, moments)
    mean, sd, skewness = moments
    below = np.round(sizes * (1 + skewness / np.hypot(2, skewness)) / 2)
    below = np.minimum(np.maximum(below, 1), np.maximum(sizes - 1, 0))
    counts = np.array([below, sizes - below])
    offsets = [[-1], [1]] * np.sqrt(counts[::-1] / np.maximum(counts, 1))
    return np.clip(mean + sd * offsets, y[0], y[-1]), counts
