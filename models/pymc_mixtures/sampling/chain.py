"""A chain of the compiled engine, seen from Python."""

from typing import NamedTuple

import numpy as np

from pymc_mixtures.kernels.chains import Moves, Schedule, Trace, run_chain
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.kernels.jumps import Pivot, Proposal
from pymc_mixtures.sampling.target import Posterior


class Run(NamedTuple):
    """A stretch of draws."""

    states: Array  # [draw, state]
    log_posterior: Array  # [draw]
    acceptance: float  # of the jumps


def sweeps_only(scales: Array, thinning: int = 1) -> Moves:
    """Return the moves of plain Gibbs sampling."""
    vector, matrix, stack = np.zeros(0), np.zeros((0, 0)), np.zeros((0, 0, 0))
    return Moves(
        Schedule(1, 0, thinning),
        scales,
        Pivot(vector, vector, vector, np.zeros(0, np.int64)),
        Proposal(vector, matrix, stack, stack, vector, vector),
    )


class Chain:
    """A state with its own random numbers, so that results do not depend on the threads."""

    def __init__(
        self, posterior: Posterior, state: Array, rng: np.random.Generator, stop: Array
    ) -> None:
        self.posterior, self.state, self.stop = posterior, state.copy(), stop
        self.rng = np.random.Generator(np.random.SFC64(rng.integers(2**63)))
        self.done = np.zeros(1, np.int64)

    def run(self, moves: Moves, draws: int) -> Run:
        """Advance the chain by ``draws`` kept draws."""
        trace = Trace(np.empty((draws, self.state.size)), np.empty(draws), self.done)
        names = np.empty((2, self.posterior.layout.k), np.int64)
        # Allocated by the running thread, so that two chains never write to one cache line.
        state, work = self.state.copy(), self.posterior.workspace()
        acceptance = run_chain(
            self.posterior.target, moves, state, names, work, self.rng, trace, self.stop
        )
        self.state = state
        return Run(trace.states, trace.log_posterior, acceptance)
