"""Rough groupings of the rows from which EM starts."""

import numpy as np
from scipy.spatial.distance import cdist

from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.kernels.likelihood import SEEN
from pymc_mixtures.layout import Layout
from pymc_mixtures.observations import resolutions
from pymc_mixtures.study import LABEL
from pymc_mixtures.units import Units

# EM's tolerances suit this many times the sample's size in rows.
_MOST_WEIGHT = 2
_SPIKE_SIZES, _STARTS_PER_SPIKE = (4, 12, 36), 3
# A spike's log density over its surroundings', and its gain in log-likelihood: beyond chance.
_SPIKE_CONTRAST, _SPIKE_GAIN = 2.0, 25.0


def features_of(layout: Layout, values: Array) -> Array:
    """Return centred and scaled coordinates for the rows, so that starts do not depend on units."""
    parts = layout.parts
    if layout.split_by_component:  # all describe the same columns
        parts = (max(parts, key=lambda p: (len(p.usable(values)), len(p.family.parameters))),)
    blocks = []
    for part in parts:
        seen = part.status(values) == SEEN
        usable = part.family.features(part.usable(values))
        centred = np.zeros((len(values), usable.shape[1]))
        centred[seen] = np.nan_to_num(usable - np.nanmean(usable, axis=0))
        spread = centred.std(axis=0)
        # Several features for one column, as for a label, share that column's say.
        shared_say = np.sqrt(usable.shape[1] / len(part.own_columns))
        blocks.append(centred / np.where(spread > 0, spread * shared_say, 1.0))
    return np.hstack(blocks)


def representative_rows(
    features: Array, counts: Array | None, size: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Pick about ``size`` rows, with weights of mean one that undo the unequal sampling.

    Half of a row's chance grows with its distance from the centre, so that a far, tiny group
    is not lost.
    """
    n = len(features)
    counts = np.ones(n) if counts is None else counts
    if n <= size:
        return np.arange(n), counts * min(1.0, _MOST_WEIGHT * size / counts.sum())
    distance = np.einsum("nf,nf->n", features, features) + 1e-12
    distance *= counts > 0
    chance = np.minimum(0.5 * size * (counts / counts.sum() + distance / distance.sum()), 1.0)
    rows = np.flatnonzero(rng.random(n) < chance)
    weights = counts[rows] / chance[rows]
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
        distances[:, j] = cdist(features[seeds], features, "sqeuclidean")
        nearest = np.minimum(nearest, distances[:, j]) if j else distances[:, 0]
    return distances


def initial_shares(
    features: Array,
    counts: Array,
    k: int,
    n_starts: int,
    rng: np.random.Generator,
    *,
    blurred: bool,
) -> Array:
    """Return memberships ``[start, K, row]`` of three kinds, in turn.

    Plain partitions suit separate groups. Partitions over one wide background suit nested
    components and outliers. Small neighbourhoods suit narrow components. Discrete data need
    them ``blurred``, since EM never moves a probability away from zero.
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
    if blurred:
        shares += 0.1 * rng.random(shares.shape) * shares.mean(axis=2, keepdims=True)
    # The background, being last, would otherwise always fall to the same family.
    return shares[
        np.arange(n_starts)[:, None], rng.permuted(np.tile(np.arange(k), (n_starts, 1)), axis=1)
    ]


def _nearest(distances: Array, count: int) -> Array:
    rank = min(max(count, 2), distances.shape[-1] - 1)
    return distances <= np.partition(distances, rank, axis=-1)[..., rank, None]


def _spikes(x: Array, counts: Array, most: int) -> list[Array]:
    """Return masks of narrow stretches that hold far more rows than their surroundings explain."""
    order, step = np.argsort(x), resolutions(x[:, None])[0]
    ordered, mass = x[order], np.append(0, np.cumsum(counts[order]))
    candidates = []
    for size in (size for size in _SPIKE_SIZES if 4 * size <= len(x)):
        first = np.arange(len(x) - size + 1)
        spans = (first, first + size), np.clip([first - 4 * size, first + 5 * size], 0, len(x))
        inner, outer = (
            (mass[b] - mass[a]) / (ordered[b - 1] - ordered[a] + step) for a, b in spans
        )
        contrast = np.log(np.maximum(inner / np.maximum(outer, 1e-300), 1))
        gains = (mass[first + size] - mass[first]) * (contrast - 1) * (contrast > _SPIKE_CONTRAST)
        candidates += [(gains[i], i, i + size - 1) for i in np.flatnonzero(gains > _SPIKE_GAIN)]
    found: list[tuple[int, int]] = []
    for _, low, high in sorted(candidates, reverse=True):
        if len(found) < most and all(high < a or low > b for a, b in found):
            found.append((int(low), int(high)))
    return [(x >= ordered[low]) & (x <= ordered[high]) for low, high in found]


def spike_shares(x: Array, counts: Array, k: int, rng: np.random.Generator) -> Array:
    """Return further starts for one column, in which components sit on its spikes.

    A light, narrow component inside a wide one is too small a target for random starts.
    """
    spikes, starts = _spikes(x, counts, k - 1), [np.empty((0, k, len(x)))]
    for used in range(1, len(spikes) + 1):
        distances = _distances_to_seeds(x[:, None], counts, k - used, _STARTS_PER_SPIKE, rng)
        own = np.broadcast_to(spikes[:used], (_STARTS_PER_SPIKE, used, len(x)))
        rest = (distances == distances.min(axis=1, keepdims=True)) & ~own.any(axis=1, keepdims=True)
        starts.append(np.concatenate([own, rest], axis=1))
    return np.concatenate(starts)


def adapted_to_study(
    shares: Array, layout: Layout, units: Units, rng: np.random.Generator
) -> Array:
    """Make every second start suit regressions, and make all starts respect known classes."""
    n_starts, k, n = shares.shape
    if k > 1 and (q := max(part.family.n_coefficients for part in layout.parts)):
        # A line through a handful of rows finds components that no clustering of residuals does.
        rows = (q + 1) * (4 if layout.parts[-1].family.discrete else 1)
        handful = np.clip(round(rows * n / len(units.values)), 1, n)
        draws = rng.random((n_starts // 2, k, n))
        shares[1::2] = draws <= np.partition(draws, handful - 1, axis=-1)[..., handful - 1, None]
    if (labels := layout.reserved(units.values, LABEL)) is not None:
        labels = labels[units.firsts]
        shares[: (n_starts + 1) // 2, list(layout.study.classes.values())] *= 1e-6
        shares[..., labels >= 0] = labels[labels >= 0] == np.arange(k)[:, None]
    return shares
