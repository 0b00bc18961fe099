"""Maximum likelihood by EM, accelerated by squared extrapolation (Varadhan and Roland 2008)."""

import math
from typing import NamedTuple

import numpy as np

from pymc_mixtures.kernels.interfaces import call_maximise
from pymc_mixtures.kernels.jit import Array, copy_into, entry, fill, helper, vector_at
from pymc_mixtures.kernels.likelihood import accumulate, block_log_likelihood, share_out, weigh
from pymc_mixtures.kernels.optimiser import Search, climb_site
from pymc_mixtures.kernels.sites import (
    Target,
    Workspace,
    keep_shares,
    member_params,
    member_stats,
    value_of,
)


class Stopping(NamedTuple):
    """EM ends when a cycle of four steps gains less than ``tolerance``, or after ``cycles``."""

    tolerance: float
    cycles: int


@helper
def _maximise(target: Target, search: Search, state: Array, work: Workspace) -> bool:
    """Maximise each site in turn; return whether any was kept from collapsing."""
    collapsed = False
    for s in range(target.sites.size):
        site = target.sites[s]
        term = target.terms[site.term]
        if site.maximise:
            collapsed |= call_maximise(
                site.maximise,
                (
                    member_stats(site, term, work.stats),
                    member_params(site, term, state),
                    site.column,
                    value_of(site, search.floors),
                ),
            )
        else:
            collapsed |= climb_site(target, site, search, state, work)
    return collapsed


@helper
def _step(target: Target, search: Search, state: Array, work: Workspace) -> tuple[float, bool]:
    """Take one EM step; return the log-likelihood before it, and whether it met a floor."""
    terms, rows = target.terms, target.rows
    fill(work.stats, 0.0)
    log_likelihood = 0.0
    for block in range(rows.counts.shape[0]):
        weigh(terms, rows, block, state, work.weighing)
        log_likelihood += block_log_likelihood(rows, block, work.weighing)
        share_out(rows.counts[block], work.weighing)
        accumulate(terms, rows, block, work.weighing, state, work.stats, None)
        keep_shares(block, work)
    if not math.isfinite(log_likelihood):
        return -np.inf, False
    return log_likelihood, _maximise(target, search, state, work)


@entry
def fit_shares(
    target: Target, search: Search, shares: Array, work: Workspace, state: Array
) -> None:
    """Fit ``state`` to the memberships ``shares[block, K, B]``."""
    size = work.weighing.shares.size
    # Statistics are taken about the current location, so the first round only finds that.
    for _ in range(2):
        fill(work.stats, 0.0)
        for block in range(shares.shape[0]):
            given = vector_at(shares, block * size, size)
            copy_into(vector_at(work.weighing.shares, 0, size), given)
            accumulate(target.terms, target.rows, block, work.weighing, state, work.stats, None)
            keep_shares(block, work)
        _maximise(target, search, state, work)


@entry
def climb(
    target: Target, search: Search, stopping: Stopping, state: Array, work: Workspace, stop: Array
) -> tuple[float, bool, bool]:
    """Run EM from ``state``; return the log-likelihood, and whether it collapsed and converged."""
    first, second, third = work.spare[0], work.spare[1], work.spare[2]
    longest = 4.0
    reached, collapsed = _step(target, search, state, work)
    for _ in range(stopping.cycles):
        before = reached
        copy_into(first, state)
        at_first, _ = _step(target, search, state, work)
        copy_into(second, state)
        reached, collapsed = _step(target, search, state, work)
        if stop[0] or not reached - before > stopping.tolerance:
            return reached, collapsed, True
        # Gains shrink at the square of EM's rate, which gives a step length free of units.
        rate = math.sqrt(max((reached - at_first) / (at_first - before), 0.0))
        length = min(1.0 / (1.0 - rate), longest) if rate < 1.0 else longest
        copy_into(third, state)
        for i in range(state.size):
            slope = second[i] - first[i]
            bend = third[i] - second[i] - slope
            state[i] = first[i] + length * (2.0 * slope + length * bend)
        # The step from the extrapolated point brings it back among valid parameters.
        valid = _step(target, search, state, work)[0] > -np.inf
        extrapolated, met_floor = _step(target, search, state, work)
        if valid and extrapolated >= reached:
            reached, collapsed = extrapolated, met_floor
            longest = max(longest, 3.0 * length)
        else:
            copy_into(state, third)
            longest = max(2.0, length / 3.0)
    return reached, collapsed, False
