"""One Markov chain: sweeps and jumps in a fixed rotation."""

import math
from typing import NamedTuple

import numpy as np

from pymc_mixtures.kernels.jit import Array, copy_into, entry
from pymc_mixtures.kernels.jumps import Pivot, Proposal, jump, locate, log_proposal
from pymc_mixtures.kernels.likelihood import log_likelihood
from pymc_mixtures.kernels.sites import Target, Workspace, log_prior
from pymc_mixtures.kernels.sweeps import draw_allocations, draw_parameters, swap_labels


class Schedule(NamedTuple):
    """``sweeps`` sweeps alternate with ``jumps`` jumps; every ``thinning``-th move is kept."""

    sweeps: int
    jumps: int
    thinning: int


class Moves(NamedTuple):
    """Everything that warm-up tunes."""

    schedule: Schedule
    scales: Array  # [D], rough conditional standard deviations of the free coordinates
    pivot: Pivot
    proposal: Proposal


class Trace(NamedTuple):
    """Where a chain writes its draws."""

    states: Array  # [draw, state]
    log_posterior: Array  # [draw]
    done: Array  # [1], the number of draws so far, for the progress bar


@entry
def run_chain(
    target: Target,
    moves: Moves,
    state: Array,
    names: Array,
    work: Workspace,
    rng: np.random.Generator,
    trace: Trace,
    stop: Array,
) -> float:
    """Advance ``state`` until the trace is full or ``stop[0]`` is set.

    ``names[2, K]`` is scratch. Returns the share of jumps that were accepted.
    """
    schedule, scales, pivot, proposal = moves
    sites, labels = target.sites, target.labels
    log_posterior = log_ratio = np.nan  # NaN until the current state needs them
    allocated = False
    position = tried = accepted = 0
    for draw in range(trace.states.shape[0]):
        for _ in range(schedule.thinning):
            if stop[0]:
                return np.nan
            if position < schedule.sweeps:
                if not allocated:
                    draw_allocations(target, state, work, rng, allocated)
                draw_parameters(target, scales, state, work, rng)
                if not labels.exchangeable:
                    swap_labels(sites, labels, state, rng)
                log_posterior = log_ratio = np.nan
            else:
                if math.isnan(log_posterior):
                    log_posterior = log_prior(sites, labels.ascending, state)
                    log_posterior += log_likelihood(target.terms, target.rows, state, work.weighing)
                if math.isnan(log_ratio):
                    log_ratio = log_posterior + locate(target, pivot, state, names[0], work)
                    log_ratio -= log_proposal(proposal, work.free)
                landing = jump(target, pivot, proposal, state, names, log_ratio, work, rng)
                tried += 1
                if not math.isnan(landing[0]):
                    log_posterior, log_ratio = landing
                    accepted += 1
            allocated = False
            position = (position + 1) % (schedule.sweeps + schedule.jumps)
        if math.isnan(log_posterior):
            log_posterior = log_prior(sites, labels.ascending, state)
            # When a sweep comes next, its pass over the data measures this draw as well.
            allocated = position < schedule.sweeps
            if allocated:
                log_posterior += draw_allocations(target, state, work, rng, allocated)
            else:
                log_posterior += log_likelihood(target.terms, target.rows, state, work.weighing)
        copy_into(trace.states[draw], state)
        trace.log_posterior[draw] = log_posterior
        trace.done[0] += 1
    return accepted / max(tried, 1)
