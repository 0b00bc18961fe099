"""Improving a partition of the rows against draws of their indicators.

Binder's loss and the variation of information both sum one function f over the cells of the
cross-table of two partitions: sum f(cluster sizes) + sum f(component sizes) - 2 sum f(cells).
"""

import numpy as np

from pymc_mixtures.kernels.jit import Array, entry, fill, inlined, scratch


@inlined
def _count(z: Array, cluster: int, change: int, sizes: Array, tables: Array) -> None:
    sizes[cluster] += change
    for draw in range(z.size):
        tables[draw, z[draw], cluster] += change


@entry
def tabulate(z: Array, labels: Array, sizes: Array, tables: Array) -> None:
    """Add every row to ``sizes`` and ``tables``, which `reassign` describes."""
    for row in range(labels.size):
        _count(z[row], labels[row], 1, sizes, tables)


@entry
def reassign(z: Array, steps: Array, labels: Array, sizes: Array, tables: Array) -> int:
    """Move each row in turn to the cluster, or new one, that suits it; return how many moved.

    ``z[row, draw]`` holds indicators, ``steps[m]`` is f(m + 1) - f(m), and ``sizes[cluster]`` and
    ``tables[draw, component, cluster]`` are kept up to date.
    """
    costs, used, moved = scratch(1, sizes.size)[0], 0, 0
    for label in labels:
        used = max(used, label + 1)
    for row in range(labels.size):
        before = labels[row]
        _count(z[row], before, -1, sizes, tables)
        open_to = min(used + 1, sizes.size)
        fill(costs, 0.0)
        for draw in range(z.shape[1]):
            cells = tables[draw, z[row, draw]]
            for cluster in range(open_to):
                costs[cluster] -= steps[np.uint32(cells[cluster])]
        for cluster in range(open_to):
            costs[cluster] = steps[sizes[cluster]] + 2.0 * costs[cluster] / z.shape[1]
        best = before
        for cluster in range(open_to):
            if costs[cluster] < costs[best] - 1e-9:
                best = cluster
        _count(z[row], best, 1, sizes, tables)
        labels[row], used, moved = best, max(used, best + 1), moved + (best != before)
    return moved
