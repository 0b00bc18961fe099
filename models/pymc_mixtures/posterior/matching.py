"""Matching each draw's components to labels, on plain arrays.

Every method returns ``order[draw, label]``, the component of each draw that takes each label.
Components move only within ``classes``, and labels start as those of the draw ``pivot``.
"""

from collections.abc import Callable, Mapping

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import ndtri

from pymc_mixtures.kernels.jit import Array

SOURCE = "source_component"

_MOST_ITERATIONS = 20
# The share of draws that may still move, which grows where labels are too blurred to settle.
_SETTLED = 1e-3
_CHUNK_CELLS = 20_000_000
_QUARTILES_PER_SD = 2 * ndtri(0.75)


def best_assignments(scores: Array) -> Array:
    """Return, for each ``scores[draw, component, label]``, the best component for each label."""
    labels = scores.argmax(axis=2)
    order = np.argsort(labels, axis=1)
    # Where every component prefers a different label, that is the optimum already.
    contested = (np.take_along_axis(labels, order, axis=1) != np.arange(labels.shape[1])).any(1)
    for draw in np.flatnonzero(contested):
        order[draw] = linear_sum_assignment(scores[draw].T, maximize=True)[1]
    return order


def _forbidden(classes: Array) -> Array:
    return np.where(classes[:, None] == classes, 0.0, -np.inf)


def _has_settled(order: Array, previous: Array, iteration: int) -> bool:
    return bool((order != previous).any(axis=1).mean() < _SETTLED * iteration**2)


def log_shares(summed: Array) -> Array:
    """Stephens's (2000) score: least Kullback-Leibler divergence from the mean memberships."""
    return np.log(summed / (summed.sum(axis=0) + 1e-30) + 1e-6)


def modal_labels(summed: Array) -> Array:
    """The score of ECR (Papastamoulis and Iliopoulos 2010): rows that have their usual label."""
    return summed.argmax(axis=0) == np.arange(len(summed))[:, None]


def by_memberships(
    memberships: Callable[[Array], Array],
    n_draws: int,
    pivot: int,
    classes: Array,
    score: Callable[[Array], Array] = log_shares,
) -> Array:
    """Match on ``memberships(draws)[draw, K, row]``.

    ``score`` turns their sum over the aligned draws into what a row is worth to each label.
    """
    summed = memberships(np.array([pivot]))[0].astype(float)
    k, order = len(classes), np.tile(np.arange(len(classes)), (n_draws, 1))
    chunks = np.array_split(np.arange(n_draws), 1 + n_draws * summed.size // _CHUNK_CELLS)
    # Memberships are kept between iterations when they fit in one chunk.
    kept = memberships(chunks[0]) if len(chunks) == 1 else None
    for iteration in range(_MOST_ITERATIONS):
        worth = score(summed).astype(np.float32)
        summed, previous = np.zeros_like(summed), order.copy()
        for chunk in chunks:
            flat = (memberships(chunk) if kept is None else kept).reshape(-1, summed.shape[1])
            order[chunk] = best_assignments(
                (flat @ worth.T).reshape(-1, k, k) + _forbidden(classes)
            )
            takes = order[chunk].T[:, :, None] == np.arange(k)
            summed += takes.reshape(k, -1).astype(np.float32) @ flat
        if _has_settled(order, previous, iteration):
            break
    return order


def standardised(parameters: Mapping[str, Array]) -> Array:
    """Join ``parameters[name][draw, K, ...]`` into features ``[draw, K, feature]``.

    Each is in units of the spread of its order statistics, which no labelling affects. One that
    separates the components thereby outweighs any number that do not.
    """
    x = np.concatenate([p.reshape(*p.shape[:2], -1) for p in parameters.values()], 2, dtype=float)
    positive = (x > 0).all(axis=(0, 1))
    x[..., positive] = np.log(x[..., positive])
    some = np.sort(x[:: 1 + len(x) // 500], axis=1)
    low, middle, high = np.quantile(some, [0.25, 0.5, 0.75], axis=0)
    spread = np.median(high - low, axis=0) / _QUARTILES_PER_SD
    spread = np.where(spread > 0, spread, np.ptp(some, axis=(0, 1)))
    usable = (spread > 0) & np.isfinite(x).all(axis=(0, 1))
    return (x[..., usable] - np.median(middle, axis=0)[usable]) / spread[usable]


def _log_densities(features: Array, centres: Array, variances: Array) -> Array:
    """Return ``[draw, component, label]`` under each label's Normal, less a constant by label."""
    return features @ (centres / variances).T - features**2 @ (0.5 / variances).T


def _fitted_log_densities(features: Array, aligned: Array) -> Array:
    return _log_densities(features, aligned.mean(axis=0), aligned.var(axis=0) + 1e-2)


def by_features(features: Array, pivot: int, classes: Array) -> Array:
    """Match to the pivot's parameters, and then to a Normal fitted to each label's."""
    scores = _log_densities(features, features[pivot], np.ones(features.shape[1:]))
    order = best_assignments(scores + _forbidden(classes))
    for iteration in range(1, _MOST_ITERATIONS):
        aligned = np.take_along_axis(features, order[..., None], axis=1)
        scores = _fitted_log_densities(features, aligned)
        order, previous = best_assignments(scores + _forbidden(classes)), order
        if _has_settled(order, previous, iteration):
            break
    return order


def label_probabilities(aligned: Array, classes: Array) -> Array:
    """Return ``[draw, label]``: the chance that a label is right, against swaps with one other."""
    scores = _fitted_log_densities(aligned, aligned) + _forbidden(classes)
    own = np.diagonal(scores, axis1=1, axis2=2)
    gains = scores + scores.mT - own[:, :, None] - own[:, None]
    return 1 / np.exp(np.minimum(gains, 700)).sum(axis=2)


def switched_share(order: Array) -> float:
    """Return the share of draws whose labelling was not the most common one."""
    labellings = np.ascontiguousarray(order, dtype=np.int8).view(f"V{order.shape[-1]}")
    return float(1 - np.unique(labellings, return_counts=True)[1].max() / labellings.size)
