"""The compiled and gibbs engines: warm-up, thinning, and the runs themselves.

Every choice here depends on counts and on draws, never on the clock, so a seed gives the same
result on any machine load and any number of cores.
"""

import numpy as np
from arviz_stats.base import array_stats

from pymc_mixtures.kernels.chains import Schedule
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.parallel import Workers
from pymc_mixtures.sampling import proposal
from pymc_mixtures.sampling.chain import Chain, sweeps_only
from pymc_mixtures.sampling.modes import MOST_FREE_FOR_JUMPS, Landscape
from pymc_mixtures.sampling.progress import Progress

# Work is counted in evaluations of one component on one row, of about half a nanosecond each.
_WORK_PER_MOVE = 1_500
_SLICE_WORK_FACTOR = 3
_WORK_AROUND_SAMPLING = 150e6  # the model, starts, relabelling and diagnostics
_WORK_PER_ROUND = 12e6
_MOST_WORK = 10e9
_THINNING_ALWAYS_ALLOWED = 8

_ROUND_DRAWS = 125
_MOST_ROUNDS = 4
_GOOD_ACCEPTANCE = 0.6
# (least acceptance, sweeps, jumps): jumps take over as they succeed, but neither move stops.
_ROTATIONS = ((0.45, 1, 15), (0.15, 3, 6), (0.03, 8, 4), (0.0, 15, 1))
# Short runs understate autocorrelation, and R-hat needs more than the minimum of 400 draws.
_CAUTION = 1.5
_LEAST_EFFICIENCY = 0.4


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
                schedule=Schedule(2, 2, 1),
                pivot=landscape.pivot,
                proposal=proposal.from_modes(landscape),
            )
        self.acceptance = 0.0
        self.tune = 0
        rows = self.posterior.target.rows.counts.size
        self._move_work = _WORK_PER_MOVE + rows * (self.posterior.layout.k + 1) * (
            _SLICE_WORK_FACTOR if self.posterior.has_slices else 1
        )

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
        if tune is None:
            lengths = [_ROUND_DRAWS] * _MOST_ROUNDS
        else:
            rounds = np.array_split(np.arange(tune), np.clip(tune // _ROUND_DRAWS, 1, _MOST_ROUNDS))
            lengths = [len(part) for part in rounds if len(part)]
        self._thin(self._affordable(_WORK_PER_ROUND, _ROUND_DRAWS), draws)
        for number, length in enumerate(lengths):
            states, _ = self.run(length, "warming up")
            self.tune += length
            if length < _ROUND_DRAWS // 4:
                return
            free = self._aligned(states[:, length // 8 :])
            memory = self._autocorrelation_time(free)
            mixes = memory < 4 * self.moves.schedule.thinning
            tuned = number > 0 or not self.jumps or self.acceptance > _GOOD_ACCEPTANCE
            if number == len(lengths) - 1 or (tune is None and mixes and tuned):
                self._rotate()
                self._thin(self._best_thinning(memory, draws), draws)
                return
            self._refit(free)
            self._thin(max(self.moves.schedule.thinning, memory / 3), draws)

    def intensify(self, states: Array) -> bool:
        """Treat a run that mixed too slowly as warm-up. Return False if work has run out."""
        draws, before = states.shape[1], self.moves.schedule.thinning
        free = self._aligned(states)
        self._thin(max(3 * before, _CAUTION * self._autocorrelation_time(free)), draws)
        if self.moves.schedule.thinning < 1.5 * before:
            self._thin(before, draws)
            return False
        self._refit(free)
        self.tune += draws
        return True

    def _aligned(self, states: Array) -> Array:
        return self.posterior.locate(self.landscape.pivot, states)[0]

    def _autocorrelation_time(self, free: Array) -> float:
        """Return the moves per effective draw of the slowest coordinate."""
        scaled = (free - free[0, 0]) / self.landscape.scales
        ess = np.nan_to_num(array_stats.ess(scaled, 0, 1, method="identity"), nan=1.0).min()
        return float(self.moves.schedule.thinning * free[..., 0].size / ess)

    def _refit(self, free: Array) -> None:
        if self.jumps and self.acceptance <= _GOOD_ACCEPTANCE:
            fitted = proposal.from_draws(self.landscape, free.reshape(-1, free.shape[-1]))
            self.moves = self.moves._replace(proposal=fitted)
        self._rotate()

    def _rotate(self) -> None:
        if self.jumps:
            _, sweeps, jumps = next(row for row in _ROTATIONS if self.acceptance >= row[0])
            schedule = self.moves.schedule._replace(sweeps=sweeps, jumps=jumps)
            self.moves = self.moves._replace(schedule=schedule)

    def _affordable(self, work: float, draws: int) -> float:
        return work / (self._move_work * draws * len(self.chains))

    def _thin(self, thinning: float, draws: int) -> None:
        most = max(_THINNING_ALWAYS_ALLOWED, self._affordable(_MOST_WORK, max(draws, 1000)))
        schedule = self.moves.schedule._replace(thinning=max(1, round(min(thinning, most))))
        self.moves = self.moves._replace(schedule=schedule)

    def _best_thinning(self, memory: float, draws: int) -> float:
        """Maximise effective draws per unit of work, the fixed work around sampling included."""
        # An autoregression with this autocorrelation time, seen at every t-th step.
        correlation = max(_CAUTION * memory - 1, 0.0) / (_CAUTION * memory + 1)
        thinning = np.unique(np.geomspace(1, 4 * memory + 4, 60).round())
        efficiency = (1 - correlation**thinning) / (1 + correlation**thinning)
        rate = efficiency / (thinning + self._affordable(_WORK_AROUND_SAMPLING, draws))
        return float(thinning[np.where(efficiency >= _LEAST_EFFICIENCY, rate, 0).argmax()])
