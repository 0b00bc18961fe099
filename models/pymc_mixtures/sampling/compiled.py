"""The compiled and gibbs engines: warm-up, thinning, and the runs themselves.

Every choice here depends on counts and on draws, never on the clock, so a seed gives the same
result on any machine load and any number of cores.
"""

from typing import NamedTuple

import numpy as np
from arviz_stats.base import array_stats

from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.parallel import Workers
from pymc_mixtures.sampling import proposal
from pymc_mixtures.sampling.chain import Chain, sweeps_only
from pymc_mixtures.sampling.modes import MOST_FREE_FOR_JUMPS, Landscape
from pymc_mixtures.sampling.progress import Progress
from pymc_mixtures.sampling.target import Posterior

# Work is counted in evaluations of one component on one row, of about 0.6 ns each.
_WORK_PER_MOVE = 1_200
_WORK_PER_SPLIT = 50  # of one row's count, for each component
_SWEEP_WORK, _SLICE_WORK = 1.2, 3.0  # in jumps; the latter for each of a component's sliced numbers
_WORK_PER_ROUND = 6e6
_MOST_WORK = 10e9
_ECONOMY = 0.025
THINNING_ALWAYS_ALLOWED = 8

_ROUND_DRAWS = 100
_MOST_ROUND_DRAWS = 300
_MOST_ROUNDS = 5
_GOOD_ACCEPTANCE = 0.6
# (least acceptance, sweeps, jumps): jumps take over as they succeed, but neither move stops.
_ROTATIONS = ((0.55, 1, 15), (0.15, 3, 6), (0.03, 8, 4), (0.0, 15, 1))
# Sweeps this quick to forget do better than jumps, which are then left to cross between modes.
_QUICK_SWEEPS = 1.8
_DEAR_SWEEP = 2.0  # in jumps
# Short runs understate autocorrelation, and R-hat needs more than the minimum of 400 draws.
_CAUTION = 1.25
_FEW_COORDINATES = 16


class _Aim(NamedTuple):
    work_around: float  # that of the model, starts, relabelling and diagnostics
    least_efficiency: float


_FAST, _BRIEF = _Aim(120e6, 0.5), _Aim(20e6, 0.35)


def sweep_work(posterior: Posterior, share: float = 1.0) -> float:
    """Return the work of a sweep over a share of the components."""
    k, one_pass = posterior.layout.k, _WORK_PER_MOVE + share * posterior.likelihood.work
    work = one_pass * (_SWEEP_WORK + _SLICE_WORK * posterior.n_sliced / k)
    if posterior.counts is not None:
        work += _WORK_PER_SPLIT * len(posterior.counts) * (share * k - 1)
    return work


class CompiledSampler:
    """Chains of sweeps, with or without jumps, tuned together between runs."""

    def __init__(
        self,
        landscape: Landscape,
        starts: list[Array],
        rng: np.random.Generator,
        workers: Workers,
        progress: Progress,
        *,
        jumps: bool,
    ) -> None:
        self.landscape, self.posterior = landscape, landscape.posterior
        self.workers, self.progress = workers, progress
        self.chains = [Chain(self.posterior, start, rng, workers.stop) for start in starts]
        self.jumps = jumps and self.posterior.n_free <= MOST_FREE_FOR_JUMPS
        self.moves = sweeps_only(landscape.scales)
        if self.jumps:
            self.moves = self.moves._replace(
                pivot=landscape.pivot, proposal=proposal.from_modes(landscape)
            )
        self.acceptance = 0.0
        self.tune = 0
        self._jump_work = _WORK_PER_MOVE + self.posterior.likelihood.work
        # Slices, and counts to split, make a sweep cost as much as many jumps.
        self._dear_sweeps = sweep_work(self.posterior) > _DEAR_SWEEP * self._jump_work
        self._most_work, self._aim = _MOST_WORK, _FAST
        if self.jumps:
            self._schedule(sweeps=2, jumps=10 if self._dear_sweeps else 2)

    def economise(self) -> None:
        """Aim at convergence in the least time, for a caller that makes many fits."""
        self._most_work, self._aim = _MOST_WORK * _ECONOMY, _BRIEF

    @property
    def settings(self) -> dict[str, float]:
        """What warm-up chose, for the record."""
        sweeps, jumps, thinning = self.moves.schedule
        return {
            "tuning_steps": self.tune,
            "sweeps_per_draw": thinning * sweeps / (sweeps + jumps),
            "jumps_per_draw": thinning * jumps / (sweeps + jumps),
            "jump_acceptance": self.acceptance,
        }

    def run(self, draws: int, stage: str = "sampling") -> tuple[Array, Array]:
        """Return ``states[chain, draw, :]`` and their log posterior densities."""
        for chain in self.chains:
            chain.done[0] = 0
        self.progress.begin(stage, draws * len(self.chains))
        runs = self.workers.map(
            lambda chain: chain.run(self.moves, draws),
            self.chains,
            lambda: self.progress.reach(sum(int(chain.done[0]) for chain in self.chains)),
        )
        self.acceptance = float(np.mean([run.acceptance for run in runs]))
        log_posterior = np.array([run.log_posterior for run in runs]) + self.posterior.log_constant
        return np.array([run.states for run in runs]), log_posterior

    def warm_up(self, tune: int | None, draws: int) -> None:
        """Adapt in rounds: until the chains mix if ``tune`` is None, else for ``tune`` draws."""
        moves_per_round = self._affordable(_WORK_PER_ROUND, 1)
        length = int(np.clip(moves_per_round, _ROUND_DRAWS, _MOST_ROUND_DRAWS))
        self._thin(moves_per_round / length, draws)
        if tune is None:
            lengths = [length] * _MOST_ROUNDS
        elif tune < 2 * _ROUND_DRAWS:  # too short to learn from
            self._warm_round(tune)
            self._thin(self._best_thinning(10.0, draws), draws)
            return
        else:
            parts = np.array_split(np.arange(tune), min(tune // _ROUND_DRAWS, _MOST_ROUNDS))
            lengths = [len(part) for part in parts]

        if self.jumps and not self._dear_sweeps and len(self.landscape.modes) == 1:
            self._schedule(sweeps=1, jumps=0)
            memory = self._memory(self._warm_round(lengths.pop(0)))
            if memory < _QUICK_SWEEPS * np.sqrt(self.moves.schedule.thinning):
                self._warm_round(0 if tune is None else sum(lengths))
                self._schedule(sweeps=15, jumps=1)
                self._thin(self._best_thinning(memory, draws), draws)
                return
            self._schedule(sweeps=1, jumps=3)

        for number, length in enumerate(lengths):
            free = self._warm_round(length)
            memory = self._memory(free)
            mixes = memory < self.moves.schedule.thinning * length / 25
            tuned = number > 0 or not self.jumps or self.acceptance > _GOOD_ACCEPTANCE
            if number == len(lengths) - 1 or (tune is None and mixes and tuned):
                break
            self._refit(free)
            self._thin(max(self.moves.schedule.thinning, 40 * memory / length), draws)
        self._rotate()
        self._thin(self._best_thinning(memory, draws), draws)

    def intensify(self, states: Array) -> bool:
        """Treat a run that mixed too slowly as warm-up. Return False if work has run out."""
        draws, before = states.shape[1], self.moves.schedule.thinning
        free = self._aligned(states)
        self._most_work = min(_MOST_WORK, 5 * self._most_work)
        self._thin(max(3 * before, _CAUTION * self._memory(free)), draws)
        if self.moves.schedule.thinning < 1.5 * before and self._most_work == _MOST_WORK:
            return False
        self._refit(free)
        self.tune += draws
        return True

    def _warm_round(self, length: int) -> Array:
        """Return the aligned free coordinates of a round, less its start."""
        self.tune += length
        return self._aligned(self.run(length, "warming up")[0][:, length // 10 :])

    def _aligned(self, states: Array) -> Array:
        return self.posterior.locate(self.landscape.pivot, states)[0]

    def _memory(self, free: Array) -> float:
        """Return the slowest coordinate's autocorrelation time in moves.

        It is taken to be an autoregression, of which every thinning-th step was seen.
        """
        scaled = (free - free[0, 0]) / self.landscape.scales
        ess = np.nan_to_num(array_stats.ess(scaled, 0, 1, method="identity"), nan=1.0).min()
        seen = max(free[..., 0].size / ess, 1.05)
        correlation = (seen - 1) / (seen + 1)
        # The worst of many coordinates owes some of its correlation to chance.
        chance = np.sqrt(2 * np.log(max(free.shape[-1] / _FEW_COORDINATES, 1)) / free[..., 0].size)
        correlation = max(correlation - 1.5 * chance * (1 - correlation**2), 0.02)
        correlation **= 1 / self.moves.schedule.thinning
        return float((1 + correlation) / (1 - correlation))

    def _schedule(self, **changes: int) -> None:
        self.moves = self.moves._replace(schedule=self.moves.schedule._replace(**changes))

    def _refit(self, free: Array) -> None:
        if self.jumps and self.acceptance <= _GOOD_ACCEPTANCE:
            fitted = proposal.from_draws(self.landscape, free.reshape(-1, free.shape[-1]))
            self.moves = self.moves._replace(proposal=fitted)
        self._rotate()

    def _rotate(self) -> None:
        if self.jumps:
            _, sweeps, jumps = next(row for row in _ROTATIONS if self.acceptance >= row[0])
            self._schedule(sweeps=sweeps, jumps=jumps * (4 if self._dear_sweeps else 1))

    def _affordable(self, work: float, draws: int) -> float:
        """Return the moves per draw that an amount of work pays for."""
        sweeps, jumps, _ = self.moves.schedule
        total = sweeps * sweep_work(self.posterior) + jumps * self._jump_work
        per_move = total / (sweeps + jumps)
        return work / (per_move * draws * len(self.chains))

    def _thin(self, thinning: float, draws: int) -> None:
        most = max(THINNING_ALWAYS_ALLOWED, self._affordable(self._most_work, max(draws, 1000)))
        self._schedule(thinning=max(1, round(min(thinning, most))))

    def _best_thinning(self, memory: float, draws: int) -> float:
        """Maximise effective draws per unit of work, the fixed work around sampling included."""
        correlation = max(_CAUTION * memory - 1, 0.0) / (_CAUTION * memory + 1)
        thinning = np.unique(np.geomspace(1, 4 * memory + 4, 60).round())
        efficiency = (1 - correlation**thinning) / (1 + correlation**thinning)
        rate = efficiency / (thinning + self._affordable(self._aim.work_around, draws))
        return float(thinning[np.where(efficiency >= self._aim.least_efficiency, rate, 0).argmax()])
