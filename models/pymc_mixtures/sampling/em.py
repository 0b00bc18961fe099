"""Local maxima of the likelihood, found by EM from many starts."""

from typing import NamedTuple

import numpy as np

from pymc_mixtures.kernels import em
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.likelihood import Likelihood
from pymc_mixtures.parallel import Workers
from pymc_mixtures.sampling.partitions import initial_shares, representative_rows, standardised
from pymc_mixtures.sampling.target import Posterior

N_STARTS = 24
_SEARCH = em.Stopping(tolerance=0.01, cycles=15)
_POLISH = em.Stopping(tolerance=0.1, cycles=8)
_MOST_KEPT = 6
_MOST_COLLAPSED = 2
# Maxima are one if the rows' log densities differ by less than this sum of squares, which
# is about their squared distance in standard errors.
_SAME_MAXIMUM = 1.0
# Rounded data reward a component that sits on one value by a few units of log-likelihood.
_COLLAPSE_MARGIN = 10.0


class Maximum(NamedTuple):
    """Where one run of EM ended."""

    state: Array
    log_likelihood: float
    collapsed: bool


class Climber:
    """EM on the rows of one `Likelihood`."""

    def __init__(self, posterior: Posterior, likelihood: Likelihood, stop: Array) -> None:
        self.posterior, self.likelihood, self.stop = posterior, likelihood, stop
        self.target = posterior.target._replace(rows=likelihood.rows)

    def fit_shares(self, shares: Array) -> Array:
        """Return the states that best fit each of the memberships ``shares[start, K, row]``."""
        n_starts, k, n = shares.shape
        counts = self.likelihood.rows.counts
        padded = np.zeros((n_starts, k, counts.size))
        padded[..., :n] = shares * counts.ravel()[:n]
        blocks = np.ascontiguousarray(padded.reshape(n_starts, k, *counts.shape).swapaxes(1, 2))
        states = np.tile(self.posterior.template, (n_starts, 1))
        work = self.posterior.workspace(self.likelihood)
        em.fit_shares(self.target, self.posterior.floors, blocks, work, states)
        return states

    def climb(self, start: Array, stopping: em.Stopping) -> Maximum:
        """Run EM from one state."""
        state, work = start.copy(), self.posterior.workspace(self.likelihood)
        floors = self.posterior.floors
        return Maximum(state, *em.climb(self.target, floors, stopping, state, work, self.stop))


def _best_distinct(maxima: list[Maximum], likelihood: Likelihood) -> list[Maximum]:
    """Keep the highest maxima that differ, with few collapsed ones among them."""
    maxima = [maximum for maximum in maxima if np.isfinite(maximum.log_likelihood)]
    maxima.sort(key=lambda maximum: -maximum.log_likelihood)
    densities = likelihood.log_densities(np.array([maximum.state for maximum in maxima]))
    kept: list[int] = []
    for i, maximum in enumerate(maxima):
        rivals = sum(maxima[j].collapsed == maximum.collapsed for j in kept)
        room = rivals < (_MOST_COLLAPSED if maximum.collapsed else _MOST_KEPT)
        if room and (((densities[kept] - densities[i]) ** 2).sum(axis=1) > _SAME_MAXIMUM).all():
            kept.append(i)
    return [maxima[i] for i in kept]


def find_maxima(posterior: Posterior, workers: Workers, rng: np.random.Generator) -> list[Maximum]:
    """Search a representative sample of the rows, then take the best maxima to all rows."""
    layout, values = posterior.layout, posterior.spec.observations.values
    features = standardised(values)
    rows, counts = representative_rows(features, max(1000, 20 * posterior.n_free), rng)
    sampled = len(rows) < len(values)
    likelihood = Likelihood(layout, values[rows], counts) if sampled else posterior.likelihood
    climber = Climber(posterior, likelihood, workers.stop)
    n_starts = N_STARTS if layout.k > 1 else 1
    starts = climber.fit_shares(initial_shares(features[rows], counts, layout.k, n_starts, rng))
    batches = workers.map(
        lambda batch: [climber.climb(start, _SEARCH) for start in batch],
        np.array_split(starts, workers.cores),
    )
    maxima = _best_distinct([maximum for batch in batches for maximum in batch], likelihood)
    if sampled:
        whole = Climber(posterior, posterior.likelihood, workers.stop)
        polished = workers.map(lambda maximum: whole.climb(maximum.state, _POLISH), maxima)
        maxima = _best_distinct(polished, likelihood)
    best = max((m.log_likelihood for m in maxima if not m.collapsed), default=-np.inf)
    return [m for m in maxima if not m.collapsed or m.log_likelihood > best + _COLLAPSE_MARGIN]
