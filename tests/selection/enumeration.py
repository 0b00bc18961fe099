"""The evidence of Poisson mixtures, by summing over every partition of a few counts."""

import math
from functools import cache

import numpy as np
from scipy import special, stats

COUNTS = np.array([0, 0, 1, 3, 7, 9, 20])
_LOG_GRID = np.linspace(-40, 7, 3000)
GRID, STEP = np.exp(_LOG_GRID), _LOG_GRID[1] - _LOG_GRID[0]


def partitions(items):
    if not items:
        yield []
        return
    for rest in partitions(items[1:]):
        yield [(items[0],), *rest]
        for i, block in enumerate(rest):
            yield [*rest[:i], (items[0], *block), *rest[i + 1 :]]


def fixed_prior(dist):
    """The likelihood of a partition when the rates are independent draws of ``dist``."""
    masses = dist.pdf(GRID) * GRID * STEP

    @cache
    def of_block(block):
        return stats.poisson.pmf(COUNTS[list(block), None], GRID).prod(axis=0) @ masses

    return lambda blocks: math.prod(map(of_block, blocks))


def default_prior():
    """The same for mu ~ Gamma(0.5, b) with b ~ Gamma(1, 2 m)."""
    masses = stats.expon.pdf(GRID, scale=len(COUNTS) / (2 * COUNTS.sum() + 1)) * GRID * STEP

    @cache
    def of_block(block):
        y = COUNTS[list(block)]
        constant = special.gammaln(0.5 + y.sum()) - special.gammaln([0.5, *(y + 1)]).sum()
        return np.exp(constant + 0.5 * np.log(GRID) - (0.5 + y.sum()) * np.log(GRID + len(y)))

    return lambda blocks: (math.prod(map(of_block, blocks)) * masses).sum()


def joint(likelihood, most, concentration=1.0, zero_inflated=False):
    """Return p(y, number filled | K) as ``[K, filled]``."""
    table, rows = np.zeros((most + 1, len(COUNTS) + 1)), tuple(range(len(COUNTS)))
    for zeros in [(), (0,), (1,), (0, 1)] if zero_inflated else [()]:
        for blocks in partitions(tuple(row for row in rows if row not in zeros)):
            sizes = np.array([len(zeros), *map(len, blocks)])
            chance = likelihood(blocks) * special.poch(concentration, sizes).prod()
            for k in range(1, most + 1):
                ways = math.perm(k - zero_inflated, len(blocks))
                total = special.poch(k * concentration, len(rows))
                table[k, np.count_nonzero(sizes)] += ways * chance / total
    return table
