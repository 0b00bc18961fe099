"""The blocked Gibbs sampler of the complete-data likelihood."""

import math

import numpy as np

from pymc_mixtures.kernels.interfaces import call_update
from pymc_mixtures.kernels.jit import Array, Record, fill, helper, inlined
from pymc_mixtures.kernels.likelihood import (
    accumulate,
    allocate,
    block_log_likelihood,
    split,
    weigh,
)
from pymc_mixtures.kernels.sites import (
    Labels,
    Target,
    Workspace,
    constrain_site,
    in_order,
    keep_shares,
    log_prior,
    member_log_likelihood,
    member_params,
    member_stats,
    prior_of,
    site_log_prior,
    unconstrain_site,
)

# A slice starts this many conditional standard deviations wide, or more.
_SLICE_WIDTH = 4.0
# By then an interval has shrunk to the current point in double precision.
_MAX_SHRINKS = 200


@helper
def draw_allocations(
    target: Target, state: Array, work: Workspace, rng: np.random.Generator, measure: bool
) -> float:
    """Draw z given the parameters and gather its statistics.

    Returns the observed-data log-likelihood if ``measure`` is set.
    """
    terms, rows = target.terms, target.rows
    fill(work.stats, 0.0)
    log_likelihood = 0.0
    for block in range(rows.counts.shape[0]):
        weigh(terms, rows, block, state, work.weighing)
        if measure:
            log_likelihood += block_log_likelihood(rows, block, work.weighing)
        if rows.repeated:
            split(rows.counts[block], work.weighing, rng)
        else:
            allocate(rows.counts[block], work.weighing, rng)
        accumulate(terms, rows, block, work.weighing, state, work.stats, rng)
        keep_shares(block, work)
    return log_likelihood


@helper
def _log_conditional(target: Target, site: Record, state: Array, work: Workspace) -> float:
    """Move a site to ``work.free`` and return its full conditional there."""
    result = constrain_site(site, target.terms, work.free, state) + site_log_prior(site, state)
    if not (result > -np.inf and in_order(target.labels.ascending, state)):
        return -np.inf
    result += member_log_likelihood(site, target.terms[site.term], target.rows, state, work)
    return result if result < np.inf else -np.inf


@inlined
def _slice_site(
    target: Target,
    site: Record,
    scales: Array,
    state: Array,
    work: Workspace,
    rng: np.random.Generator,
) -> None:
    """Update each free coordinate by slice sampling with shrinkage (Neal 2003)."""
    free = work.free
    unconstrain_site(site, state, free)
    current = _log_conditional(target, site, state, work)
    for i in range(site.free_at, site.free_at + site.free_size):
        origin = free[i]
        level = current + math.log(rng.random())
        # An occasional huge width serves a component that has emptied and follows its prior.
        width = _SLICE_WIDTH * scales[i] / (1.0 - rng.random())
        left = origin - width * rng.random()
        right = left + width
        for shrinks in range(_MAX_SHRINKS + 1):
            free[i] = left + (right - left) * rng.random() if shrinks < _MAX_SHRINKS else origin
            current = _log_conditional(target, site, state, work)
            if current > level:
                break
            if free[i] < origin:
                left = free[i]
            else:
                right = free[i]


@helper
def draw_site(
    target: Target,
    site: Record,
    scales: Array,
    state: Array,
    work: Workspace,
    rng: np.random.Generator,
) -> None:
    """Draw one site given z and the others. ``scales`` sizes the slices."""
    if site.update:
        term = target.terms[site.term]
        stats, params = member_stats(site, term, work.stats), member_params(site, term, state)
        call_update(site.update, (stats, params, site.column, prior_of(site, state), rng))
    else:
        _slice_site(target, site, scales, state, work, rng)


@inlined
def draw_parameters(
    target: Target, scales: Array, state: Array, work: Workspace, rng: np.random.Generator
) -> None:
    """Draw each site in turn.

    Sites with an update must come first: a slice integrates a family's latent variables out, so
    the statistics drawn with them do not hold after it.
    """
    for s in range(target.sites.size):
        draw_site(target, target.sites[s], scales, state, work, rng)


@inlined
def trade(slots: Array, first: int, second: int, state: Array) -> None:
    """Exchange two components' weights and parameters."""
    for i in range(slots.shape[1]):
        one, other = slots[first, i], slots[second, i]
        if one >= 0:
            state[one], state[other] = state[other], state[one]


@helper
def swap_labels(sites: Array, labels: Labels, state: Array, rng: np.random.Generator) -> None:
    """Let like components trade places by Metropolis steps.

    Under priors that differ between components, each labelling is a mode of its own with its
    own mass. The likelihood is the same in all, so only the prior decides.
    """
    k = labels.kinds.size
    current = log_prior(sites, labels.ascending, state)
    for first in range(k):
        second = int(rng.random() * k)
        if second != first and labels.kinds[first] == labels.kinds[second]:
            trade(labels.slots, first, second, state)
            proposed = log_prior(sites, labels.ascending, state)
            if math.log(rng.random()) < proposed - current:
                current = proposed
            else:
                trade(labels.slots, first, second, state)
