"""Local maxima of the likelihood, found by EM from many starts."""

from typing import NamedTuple

import numpy as np

from pymc_mixtures.families.base import NARROWEST
from pymc_mixtures.kernels import em
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.kernels.likelihood import SEEN
from pymc_mixtures.kernels.optimiser import Search
from pymc_mixtures.layout import WEIGHTS
from pymc_mixtures.likelihood import Likelihood
from pymc_mixtures.observations import resolutions
from pymc_mixtures.parallel import Workers
from pymc_mixtures.sampling.partitions import (
    adapted_to_study,
    features_of,
    initial_shares,
    representative_rows,
    spike_shares,
)
from pymc_mixtures.sampling.target import Posterior

# Maxima are one if the rows' log densities differ by less than this sum of squares, which
# is about their squared distance in standard errors.
_SAME_MAXIMUM = 1.0
_MOST_COLLAPSED = 2
_SAMPLING_MARGIN = 20.0  # in log-likelihood of the sample
_FIRST_STEP, _REACH = 1e-4, 2.0  # in the priors' standard deviations, or in logarithms


class Effort(NamedTuple):
    """How hard to search: every start runs until ``search``, the best few until ``finish``.

    If ``strict``, a component with too few rows to have a width counts as collapsed: a few rows
    that happen to lie close, or in a plane, give as high a likelihood as one likes.
    """

    starts: int
    kept: int
    search: em.Stopping
    finish: em.Stopping
    strict: bool = False


class Maximum(NamedTuple):
    """Where one run of EM ended."""

    state: Array
    log_likelihood: float
    collapsed: bool
    converged: bool


class Limits(NamedTuple):
    """Bounds on the state, and on each term's mean log density, that keep EM from collapsing."""

    floors: Array
    ceilings: Array
    log_densities: Array

    @classmethod
    def of(cls, posterior: Posterior) -> "Limits":
        """Derive them from the data's resolution."""
        layout, size = posterior.layout, posterior.template.size
        limits = cls(
            np.full(size, -np.inf), np.full(size, np.inf), np.full(len(layout.terms), np.inf)
        )
        for term, part in enumerate(layout.parts, start=1):
            variables, steps = (
                layout.variables_of(part),
                resolutions(part.usable(posterior.values)[:, : len(part.own_columns)]),
            )
            for variable in variables.values():
                limits.ceilings[variable.slots] = variable.parameter.ceiling
                limits.floors[variable.slots] = -variable.parameter.ceiling
            for name, floor in part.family.floors(steps).items():
                if name in variables:
                    limits.floors[variables[name].slots] = floor
            family = part.family
            if family.density_is_comparable and not (family.discrete or family.multivariate):
                # That of the narrowest Normal allowed.
                limits.log_densities[term] = -np.log(
                    NARROWEST * steps[0] * np.sqrt(2 * np.pi * np.exp(1))
                )
        return limits


class Climber:
    """EM on some rows."""

    def __init__(
        self, posterior: Posterior, limits: Limits, likelihood: Likelihood, stop: Array
    ) -> None:
        self.posterior, self.limits, self.likelihood, self.stop = (
            posterior,
            limits,
            likelihood,
            stop,
        )
        terms = likelihood.terms.copy()
        terms["most_log_density"] = limits.log_densities
        self.target = posterior.target._replace(
            terms=terms, sites=posterior.sites.maximising, rows=likelihood.rows
        )

    def _search(self) -> Search:
        scales = self.posterior.sites.em_scales
        return Search(
            self.limits.floors, self.limits.ceilings, _REACH * scales, _FIRST_STEP * scales
        )

    def _guesses(self, shares: Array) -> Array:
        layout, values = self.posterior.layout, self.likelihood.values
        states = np.tile(self.posterior.template, (len(shares), 1))
        for name, equal in layout.variables_of(layout.terms[0]).items():
            states[:, equal.slots] = -np.log(layout.k) if name == WEIGHTS else 0.0
        units = self.likelihood.units
        shares = shares[..., units.of_row] if units.grouped else shares
        for part in layout.parts:
            variables = layout.variables_of(part)
            own = shares[:, list(part.components)][..., part.status(values) == SEEN]
            for name, guess in part.family.guess(part.usable(values), own).items():
                if variable := variables.get(name):
                    stored = variable.support.pack(np.asarray(guess, dtype=float))
                    stored = np.broadcast_to(stored, (len(shares), *variable.slots.shape))
                    states[:, variable.slots] = stored[:, :1] if variable.shared else stored
        return states

    def fit_shares(self, shares: Array) -> Array:
        """Return the states that best fit each of the memberships ``shares[start, K, row]``."""
        n_starts, k, n = shares.shape
        counts = self.likelihood.rows.counts
        padded = np.zeros((n_starts, k, counts.size))
        padded[..., :n] = shares * counts.ravel()[:n]
        blocks = np.ascontiguousarray(padded.reshape(n_starts, k, *counts.shape).swapaxes(1, 2))
        states, work = self._guesses(padded[..., :n]), self.posterior.workspace(self.likelihood)
        for start in range(n_starts):
            em.fit_shares(self.target, self._search(), blocks[start], work, states[start])
        return states

    def climb(self, start: Array, stopping: em.Stopping) -> Maximum:
        """Run EM from one state."""
        state, work = start.copy(), self.posterior.workspace(self.likelihood)
        return Maximum(
            state, *em.climb(self.target, self._search(), stopping, state, work, self.stop)
        )


def _best_distinct(maxima: list[Maximum], likelihood: Likelihood, most: int) -> list[Maximum]:
    """Keep the highest maxima that differ, with few collapsed ones among them."""
    maxima = [maximum for maximum in maxima if np.isfinite(maximum.log_likelihood)]
    if not maxima:
        raise ValueError("EM found no parameters under which every row of the data is possible.")
    maxima.sort(key=lambda maximum: -maximum.log_likelihood)
    densities = likelihood.log_densities(np.array([maximum.state for maximum in maxima]))
    densities = np.nan_to_num(densities, neginf=0.0)  # rows counted zero times may be impossible
    counts, kept = likelihood.counts, list[int]()
    for i, maximum in enumerate(maxima):
        rivals = sum(maxima[j].collapsed == maximum.collapsed for j in kept)
        room = rivals < (_MOST_COLLAPSED if maximum.collapsed else most)
        if room and ((densities[kept] - densities[i]) ** 2 @ counts > _SAME_MAXIMUM).all():
            kept.append(i)
    return [maxima[i] for i in kept]


def _contenders(
    maxima: list[Maximum], posterior: Posterior, sample: int, workers: Workers
) -> list[Maximum]:
    """Drop maxima that trail on all rows by more than fitting them to a sample explains."""
    likelihood = posterior.likelihood
    heights = np.concatenate(workers.map(lambda m: likelihood.totals(m.state[None]), maxima))
    margin = likelihood.total / sample * (posterior.n_free / 2 + _SAMPLING_MARGIN)
    best = heights.max(initial=-np.inf, where=[not m.collapsed for m in maxima])
    return [m for m, height in zip(maxima, heights, strict=True) if not height < best - margin]


def find_maxima(
    posterior: Posterior, effort: Effort, workers: Workers, rng: np.random.Generator
) -> list[Maximum]:
    """Search a representative sample of the rows, then finish the best maxima on all of them."""
    layout, values, limits = posterior.layout, posterior.values, Limits.of(posterior)
    whole = Climber(posterior, limits, posterior.likelihood, workers.stop)
    units = posterior.likelihood.units
    features = units.means(features_of(layout, values))
    size = max(1000, 10 * posterior.n_free)
    rows, counts = representative_rows(features, posterior.counts, size, rng)
    climber = whole
    if len(rows) < units.n or counts.sum() < posterior.likelihood.total:
        climber = Climber(
            posterior, limits, Likelihood(layout, units.take(rows), counts), workers.stop
        )
    # Unlike families multiply the possibilities, and a narrow line is easily missed.
    harder = layout.split_by_component or any(
        p.family.n_coefficients and "sigma" in layout.variables_of(p) for p in layout.parts
    )
    n_starts = 1 if layout.k == 1 else effort.starts * (2 if harder else 1)
    discrete = any(part.family.discrete for part in layout.parts)
    shares = initial_shares(features[rows], counts, layout.k, n_starts, rng, blurred=discrete)
    if features.shape[1] == 1 and not (discrete or units.grouped):
        seen = counts if len(rows) < units.n else posterior.likelihood.counts
        shares = np.concatenate([shares, spike_shares(features[rows, 0], seen, layout.k, rng)])
    shares = adapted_to_study(shares, layout, climber.likelihood.units, rng)

    least = np.where(effort.strict & (layout.least_rows > 1), layout.least_rows + 0.5, 0)

    def judged(maximum: Maximum) -> Maximum:
        few = (np.exp(maximum.state[: layout.k]) * posterior.likelihood.total < least).any()
        return maximum._replace(collapsed=maximum.collapsed or bool(few))

    def search(batch: Array) -> list[Maximum]:
        return [judged(climber.climb(start, effort.search)) for start in climber.fit_shares(batch)]

    # Batches do not depend on the cores, so that neither do the results.
    batches = workers.map(search, np.array_split(shares, min(n_starts, 4)))
    maxima = _best_distinct(
        [m for batch in batches for m in batch], climber.likelihood, effort.kept
    )
    if len(rows) < units.n:
        maxima = _contenders(maxima, posterior, len(rows), workers)
    if climber is not whole or effort.finish.tolerance < effort.search.tolerance:
        finished = workers.map(lambda maximum: whole.climb(maximum.state, effort.finish), maxima)
        maxima = _best_distinct([*map(judged, finished)], climber.likelihood, effort.kept)
    return maxima
