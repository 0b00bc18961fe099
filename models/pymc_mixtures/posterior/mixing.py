"""ArviZ's rank-normalised R-hat and bulk ESS, with the ranking done once for both.

Left to ArviZ, three stable sorts for each parameter cost more than sampling a small mixture.
"""

from functools import lru_cache

import numpy as np
from arviz_stats.base import array_stats
from scipy.special import ndtri

from pymc_mixtures.kernels.jit import Array

_LEAST_DRAWS = 8


@lru_cache(maxsize=2)
def _blom_scores(size: int) -> Array:
    """Return the normal scores of the ranks 1, 1.5, 2, ..., size."""
    return ndtri((np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4))


def _normal_scores(draws: Array) -> Array:
    """Replace each draw by the normal score of its rank; ties share their mean rank."""
    flat = draws.ravel()
    order = flat.argsort()
    ordered = flat[order]
    edges = np.flatnonzero(np.concatenate(([True], ordered[1:] != ordered[:-1], [True])))
    scores = np.empty(flat.size)
    scores[order] = np.repeat(_blom_scores(flat.size)[edges[:-1] + edges[1:] - 1], np.diff(edges))
    return scores.reshape(draws.shape)


def rhat_and_bulk_ess(draws: Array) -> tuple[Array, Array]:
    """Return both for ``draws[scalar, chain, draw]``: infinity and 0 where they are undefined."""
    half = draws.shape[2] // 2
    if draws.shape[2] < _LEAST_DRAWS:
        return np.full(len(draws), np.inf), np.zeros(len(draws))
    split = np.concatenate([draws[..., :half], draws[..., -half:]], axis=1)
    folded = np.abs(split - np.median(split, axis=(1, 2), keepdims=True))
    bulk, tails = (np.array([_normal_scores(x) for x in each]) for each in (split, folded))
    with np.errstate(all="ignore"):
        rhat = np.fmax(*(array_stats.rhat(x, method="identity") for x in (bulk, tails)))
        ess = array_stats.ess(bulk, method="identity")
    undefined = np.isnan(rhat) | ~np.isfinite(split).all(axis=(1, 2))
    return np.where(undefined, np.inf, rhat), np.where(undefined, 0.0, ess)
