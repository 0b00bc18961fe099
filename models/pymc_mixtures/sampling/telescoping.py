"""Chains of the telescoping sampler: their tables, their starts, and how long they run."""

from typing import NamedTuple

import numpy as np
from arviz_stats.base import array_stats
from scipy.special import gammaln, softmax

from pymc_mixtures.kernels import priors as prior_kernels
from pymc_mixtures.kernels.em import Stopping
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.kernels.telescope import Tally, Telescope, run_telescope
from pymc_mixtures.layout import WEIGHTS
from pymc_mixtures.parallel import Workers
from pymc_mixtures.sampling.chain import Chain
from pymc_mixtures.sampling.compiled import THINNING_ALWAYS_ALLOWED, sweep_work
from pymc_mixtures.sampling.em import Effort, find_maxima
from pymc_mixtures.sampling.progress import Progress
from pymc_mixtures.sampling.target import Posterior
from pymc_mixtures.spec import Spec
from pymc_mixtures.subsets import Subset

_EFFORT = Effort(12, kept=2, search=Stopping(0.05, cycles=10), finish=Stopping(0.1, cycles=8))
# Chains start at the K of the best BIC and above it: a surplus dies sooner than a lack is filled.
_SURPLUS_AT_START = (0, 1, 0, 2)
# Much work may go to reach a usable standard error, and less to refine that.
_USABLE_ERROR = 0.015
_FIRST_WORK, _WORK_FOR_PRECISION, _MOST_WORK = 1e8, 7e9, 30e9
_WORK_PER_NUMBER = 100  # of drawing a parameter


class KRun(NamedTuple):
    """One round of all chains. The two distributions are means over the sweeps of each draw."""

    states: Array  # [chain, draw, state]
    log_likelihood: Array  # [chain, draw]
    k: Array  # [chain, draw, K + 1]
    filled: Array  # [chain, draw, K + 1]

    def errors(self, which: Array) -> Array:
        """Return the Monte Carlo standard errors of one of the distributions."""
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.nan_to_num(array_stats.mcse(which, 0, 1))

    @property
    def worst_error(self) -> float:
        """The largest standard error of any probability."""
        return float(max(self.errors(self.k).max(), self.errors(self.filled).max()))


def k_given_kept(prior: Array, fixed: int, concentration: float, n: float) -> Array:
    """Return p(K | partition) as ``[kept, K]``; ``prior[K]`` starts at K = 0."""
    k = np.arange(len(prior))
    kept, totals = k[:, None], np.maximum(k, 1) * concentration
    with np.errstate(divide="ignore"):
        of_k = np.log(prior) + gammaln(totals) - gammaln(n + totals)
    # The ways to pick which of the components that may be empty are the filled ones.
    ways = gammaln(np.maximum(k - fixed, 0) + 1) - gammaln(np.maximum(k - kept, 0) + 1)
    return softmax(np.where(k >= kept, of_k + ways, -np.inf), axis=1)


def _telescope(
    posterior: Posterior, conditional: Array, fixed: int, concentration: float
) -> Telescope:
    sites, terms, k = posterior.sites.sampling, posterior.target.terms, posterior.layout.k
    is_hyper = np.isin(sites["at"], [at.flat[0] for at in posterior.sites.hyperparameters.values()])
    hyper, own = sites[is_hyper], sites[~is_hyper & (sites["term"] > 0)]
    # A slice on the prior alone leaves it invariant, which is enough unless it is learned.
    priors, sliced = own.copy(), own["update"] == 0
    if (exact := sliced & np.isin(own["prior_at"], hyper["prior_at"])).any():
        priors["update"][exact] = prior_kernels.draw_power_gamma.address
    priors["n_members"][sliced & ~exact] = 0
    cumulative = np.cumsum(conditional, axis=1)
    return Telescope(
        fixed,
        cumulative / cumulative[:, -1:],
        np.full((1, k), concentration),
        np.array(
            [np.searchsorted(p.components, np.arange(k + 1)) for p in posterior.layout.terms]
        ).T.copy(),
        own,
        np.where(own["copies"] > 1, -1, terms["components"][own["term"], own["member"]]),
        priors,
        hyper,
        hyper["n_members"] > 1,
        posterior.sites.scales,
    )


def _ladder(
    posterior: Posterior, least: int, workers: Workers, rng: np.random.Generator
) -> list[tuple[int, Array]]:
    """Return K and a state for the maximum of the best BIC, and for close rivals above it."""
    layout, rungs, scores, penalties = posterior.layout, [], list[float](), []
    log_n = np.log(posterior.likelihood.total)
    for k in range(least, layout.k + 1):
        smaller = Posterior(Subset(layout, range(k)).spec(posterior.spec))
        maxima = find_maxima(smaller, _EFFORT, workers, rng)
        best = next((maximum for maximum in maxima if not maximum.collapsed), maxima[0])
        values = smaller.layout.unpack(smaller.admissible(best.state))
        for name, variable in layout.variables.items():
            if not variable.shared:  # spare components need valid parameters, whichever they are
                values[name] = values[name].take(np.arange(len(variable.slots)), 0, mode="clip")
        values[WEIGHTS] = np.maximum(values[WEIGHTS], 1e-12)
        rungs.append((k, posterior.with_values(posterior.template, values)))
        penalties.append(smaller.layout.n_parameters * log_n / 2)
        scores.append(best.log_likelihood - penalties[-1])
        if len(scores) - 1 - np.argmax(scores) == max(_SURPLUS_AT_START):
            break
    # With many rows a needless component takes long to die, so a start must come near to paying.
    best_k, penalty = int(np.argmax(scores)), np.array(penalties)
    contends = np.array(scores) - max(scores) > (penalty[best_k] - penalty) / 2
    return [rung for i, rung in enumerate(rungs) if i == best_k or (i > best_k and contends[i])]


class TelescopingSampler:
    """``spec`` has the largest K, and the components from ``fixed`` on are exchangeable."""

    def __init__(
        self,
        spec: Spec,
        prior: Array,
        fixed: int,
        concentration: float,
        chains: int,
        rng: np.random.Generator,
        workers: Workers,
        progress: Progress,
    ) -> None:
        self.posterior = posterior = Posterior(spec)
        self.workers, self.progress = workers, progress
        self.conditional = k_given_kept(prior, fixed, concentration, posterior.likelihood.total)
        self.telescope = _telescope(posterior, self.conditional, fixed, concentration)
        least = max(fixed, 1 + max(part.components[0] for part in spec.layout.parts))
        rungs = _ladder(posterior, least, workers, rng)
        steps = np.minimum(np.resize(_SURPLUS_AT_START, chains), len(rungs) - 1)
        self.sizes = [rungs[step][0] for step in steps]
        self.chains = [Chain(posterior, rungs[step][1], rng, workers.stop) for step in steps]

    def _advance(self, number: int, draws: int, thinning: int) -> Tally:
        chain, posterior, k = self.chains[number], self.posterior, self.posterior.layout.k
        telescope = self.telescope._replace(
            sites=self.telescope.sites.copy(), hyper=self.telescope.hyper.copy()
        )
        target = posterior.target._replace(terms=posterior.target.terms.copy())
        kept, filled = np.zeros((2, draws, k + 1))
        states = np.empty((draws, posterior.layout.size))
        tally = Tally(states, np.zeros(draws), kept, filled, chain.done)
        chain.state, work = chain.state.copy(), posterior.workspace()
        self.sizes[number] = run_telescope(
            target,
            telescope,
            self.sizes[number],
            thinning,
            chain.state,
            work,
            chain.rng,
            tally,
            chain.stop,
        )
        return tally

    def run(self, draws: int, thinning: int, stage: str) -> KRun:
        """Advance all chains by ``draws`` times ``thinning`` sweeps."""
        for chain in self.chains:
            chain.done[0] = 0
        self.progress.begin(stage, draws * len(self.chains))
        tallies = self.workers.map(
            lambda number: self._advance(number, draws, thinning),
            range(len(self.chains)),
            lambda: self.progress.reach(sum(int(chain.done[0]) for chain in self.chains)),
        )
        states, heights, kept, filled, _ = map(np.array, zip(*tallies, strict=True))
        return KRun(states, heights, kept @ self.conditional / thinning, filled / thinning)

    def sample(self, draws: int, precision: float, effort: float) -> KRun:
        """Run ever longer rounds, each the warm-up of the next, until one is precise enough."""

        def affordable(work: float, k: float) -> float:
            share, numbers = k / self.posterior.layout.k, self.posterior.layout.size
            one_sweep = sweep_work(self.posterior, share) + _WORK_PER_NUMBER * numbers * share
            return work / (one_sweep * draws * len(self.chains))

        thinning = first = max(1, round(affordable(min(effort, 1) * _FIRST_WORK, max(self.sizes))))
        run = self.run(draws, thinning, "warming up")
        while True:
            mean_k = float(run.k.mean(axis=(0, 1)) @ np.arange(run.k.shape[-1]))
            limit = _MOST_WORK if run.worst_error > _USABLE_ERROR else _WORK_FOR_PRECISION
            most = effort * max(THINNING_ALWAYS_ALLOWED, affordable(limit, mean_k))
            done = run.worst_error <= precision or 2 * thinning > most
            if done and thinning > first:
                return run
            goal = precision if limit == _WORK_FOR_PRECISION else _USABLE_ERROR
            growth = np.clip(1.5 * (run.worst_error / goal) ** 2, 2, 12)
            thinning = max(first + 1, round(min(growth * thinning, most)))
            run = self.run(draws, thinning, "sampling")
