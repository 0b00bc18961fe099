"""The posterior's modes, their masses, and starting points spread over those that matter."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from pymc_mixtures.kernels.em import Stopping
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.kernels.jumps import Pivot
from pymc_mixtures.layout import WEIGHTS
from pymc_mixtures.parallel import Workers
from pymc_mixtures.sampling.chain import Chain, Run, sweeps_only
from pymc_mixtures.sampling.em import Effort, find_maxima
from pymc_mixtures.sampling.laplace import Gaussian, laplace
from pymc_mixtures.sampling.target import Posterior

# The curvature costs the square of this in passes, and beyond it few jumps are accepted.
MOST_FREE_FOR_JUMPS = 48
_EFFORT = Effort(
    starts=24, kept=6, search=Stopping(0.01, cycles=15), finish=Stopping(0.1, cycles=8)
)
# Rounded data reward a component that sits on one value by a few units of log-likelihood.
_COLLAPSE_MARGIN = 10.0
_SETTLING_SWEEPS = 8
_PILOT_SWEEPS = 24
# A pilot's estimate of log mass is rough, so only modes this far behind are dropped on it.
_PILOT_WINDOW = 15.0
_LEAST_MASS = 1e-4
_LEAST_MASS_FOR_A_CHAIN = 0.02
_SAME_MODE = 1.0  # standard deviations


class Mode(NamedTuple):
    """An approximation in aligned coordinates, and the labelling that the prior favours."""

    gaussian: Gaussian
    names: Array
    pilot: Array  # [draw, state]


@dataclass(frozen=True)
class Landscape:
    """The modes of a posterior, heaviest first."""

    posterior: Posterior
    pivot: Pivot
    scales: Array
    modes: list[Mode]
    masses: Array

    def starts(self, chains: int, rng: np.random.Generator) -> list[Array]:
        """Give each mode that matters a chain, and the heaviest those left over."""
        rivals = max(1, int((self.masses >= _LEAST_MASS_FOR_A_CHAIN).sum()))
        return [self._near(self.modes[i if i < rivals else 0], rng) for i in range(chains)]

    def _near(self, mode: Mode, rng: np.random.Generator) -> Array:
        """Draw from a mode's approximation, unless that lands where the posterior is not."""
        centre, basis, height = mode.gaussian
        free = centre + basis @ rng.standard_normal(centre.size)
        (log_density,), (state,) = self.posterior.evaluate(free[None], mode.names)
        plausible = log_density > height - 2 * centre.size
        return state if plausible else mode.pilot[rng.integers(len(mode.pilot))]


def _step_sizes(draws: Array) -> Array:
    """Return how far sweeps move each coordinate, which a slow drift does not inflate."""
    steps = np.sqrt(0.5 * (np.diff(draws, axis=0) ** 2).mean(axis=0))
    return np.where(steps > 0, steps, 1.0)


def _pilot(chain: Chain) -> Run:
    """Let the priors act on a maximum of the likelihood."""
    states, log_posterior, _ = chain.run(
        sweeps_only(chain.posterior.sites.scales), _SETTLING_SWEEPS + _PILOT_SWEEPS
    )
    return Run(states[_SETTLING_SWEEPS:], log_posterior[_SETTLING_SWEEPS:], 0.0)


def pivot_of(posterior: Posterior, pilot: Run) -> Pivot:
    """Return the labelling of a run's best draw, with the run's scale."""
    centre = pilot.states[pilot.log_posterior.argmax()]
    weights = centre[posterior.layout.variables[WEIGHTS].slots]
    turns, periods = np.argsort(-weights, kind="stable"), posterior.sites.periods
    # Labels may switch within the pilot, so a first, rough pivot aligns it to measure the scale.
    _, names = posterior.locate(
        Pivot(centre, _step_sizes(pilot.states), periods, turns), pilot.states
    )
    return Pivot(centre, _step_sizes(posterior.permuted(pilot.states, names)), periods, turns)


def _rough_mode(posterior: Posterior, pivot: Pivot, pilot: Run) -> Mode:
    free, names = posterior.locate(pivot, pilot.states)
    best = pilot.log_posterior.argmax()
    points = np.array([free[best], free.mean(axis=0)])
    heights, _ = posterior.evaluate(points, names[best])
    gaussian = Gaussian(points[heights.argmax()], np.diag(_step_sizes(free)), heights.max())
    return Mode(gaussian, names[best], pilot.states)


def _is_within(point: Array, gaussian: Gaussian, radius: float) -> bool:
    return bool(np.linalg.norm(np.linalg.solve(gaussian.basis, point - gaussian.centre)) < radius)


def survey(
    posterior: Posterior,
    workers: Workers,
    rng: np.random.Generator,
    genuine: Callable[[Array], Array] | None = None,
) -> Landscape:
    """Find the modes from EM's maxima, of which ``genuine`` may rule some out."""
    maxima = find_maxima(posterior, _EFFORT, workers, rng)
    if genuine is not None:
        maxima = list(compress(maxima, genuine(np.array([m.state for m in maxima]))))
    best = max((m.log_likelihood for m in maxima if not m.collapsed), default=-np.inf)
    chains = [
        Chain(posterior, posterior.admissible(maximum.state), rng, workers.stop)
        for maximum in maxima
        if not maximum.collapsed or maximum.log_likelihood > best + _COLLAPSE_MARGIN
    ]
    pilots = [run for run in workers.map(_pilot, chains) if np.isfinite(run.log_posterior).all()]
    if not pilots:
        raise ValueError(
            "No starting point has a positive posterior density. Do the priors rule out the "
            "data, or contradict the ordering?"
        )
    pivot = pivot_of(posterior, max(pilots, key=lambda run: run.log_posterior.mean()))
    rough = [_rough_mode(posterior, pivot, pilot) for pilot in pilots]
    rough.sort(key=lambda mode: -mode.gaussian.log_mass)
    least = rough[0].gaussian.log_mass - _PILOT_WINDOW
    found = [mode for mode in rough if mode.gaussian.log_mass >= least]

    def refined(mode: Mode) -> Mode:
        gaussian = laplace(lambda free: posterior.evaluate(free, mode.names)[0], mode.gaussian)
        return mode._replace(gaussian=gaussian)

    if posterior.n_free <= MOST_FREE_FOR_JUMPS:
        found = sorted(workers.map(refined, found), key=lambda mode: -mode.gaussian.log_mass)
    modes: list[Mode] = []
    for mode in found:
        if not any(_is_within(mode.gaussian.centre, kept.gaussian, _SAME_MODE) for kept in modes):
            modes.append(mode)
    masses = softmax([mode.gaussian.log_mass for mode in modes])
    count = int((masses >= _LEAST_MASS).sum())
    scales = np.diag(rough[0].gaussian.basis).copy()
    return Landscape(posterior, pivot, scales, modes[:count], masses[:count])
