"""Rough groupings of the rows from which EM starts. Nothing here knows the family."""

import numpy as np

from pymc_mixtures.kernels.jit import Array


def standardised(values: Array) -> Array:
    """Centre and scale each column, so that starts do not depend on units."""
    centred = values - values.mean(axis=0)
    spread = centred.std(axis=0)
    return centred / np.where(spread > 0, spread, 1.0)


def representative_rows(
    features: Array, size: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Pick about ``size`` rows, with weights of mean one that undo the unequal sampling.

    Half of a row's chance grows with its distance from the centre, so that a far, tiny group
    is not lost.
    """
    n = len(features)
    if n <= size:
        return np.arange(n), np.ones(n)
    distance = (features**2).sum(axis=1)
    chance = np.minimum(0.5 * size * (1 / n + distance / distance.sum()), 1.0)
    rows = np.flatnonzero(rng.random(n) < chance)
    weights = 1 / chance[rows]
    return rows, weights / weights.mean()


def _distances_to_seeds(
    features: Array, counts: Array, k: int, n_starts: int, rng: np.random.Generator
) -> Array:
    """Choose K seed rows a start as k-means++ does, and return ``[start, K, row]`` distances."""
    distances = np.empty((n_starts, k, len(features)))
    nearest = np.ones((n_starts, len(features)))
    # Squared distances find far groups; their roots still find dense groups among outliers.
    by_roots = np.arange(n_starts)[:, None] % 2 == 1
    for j in range(k):
        chance = np.where(by_roots, np.sqrt(np.sqrt(nearest)), nearest) * counts
        cumulative = np.cumsum(chance, axis=1)
        seeds = (cumulative < rng.random((n_starts, 1)) * cumulative[:, -1:]).sum(axis=1)
        distances[:, j] = ((features - features[seeds, None]) ** 2).sum(axis=2)
        nearest = np.minimum(nearest, distances[:, j]) if j else distances[:, 0]
    return distances


def initial_shares(
    features: Array, counts: Array, k: int, n_starts: int, rng: np.random.Generator
) -> Array:
    """Return memberships ``[start, K, row]`` of three kinds, in turn.

    Plain partitions suit separate groups. Partitions over one wide background suit nested
    components and outliers. Small neighbourhoods suit narrow components.
    """
    distances = _distances_to_seeds(features, counts, k, n_starts, rng)
    plain, layered, local = (slice(kind, None, 3) for kind in range(3))
    shares = np.empty_like(distances)
    shares[plain] = distances[plain] == distances[plain].min(axis=1, keepdims=True)
    if k > 1:
        foreground = distances[layered, :-1]
        shares[layered, :-1] = _nearest(foreground, len(features) // k)
        shares[layered, -1] = 0.2
        shares[local] = _nearest(distances[local], len(features) // (3 * k))
    return shares


def _nearest(distances: Array, count: int) -> Array:
    rank = min(max(count, 2), distances.shape[-1] - 1)
    return distances <= np.partition(distances, rank, axis=-1)[..., rank, None]
