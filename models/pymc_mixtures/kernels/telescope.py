"""The telescoping sampler (Fruehwirth-Schnatter, Malsiner-Walli and Gruen 2021).

The state has room for the largest K, and a sweep works on its first K components. Given the
partition of the rows, K is drawn with the weights and the empty components integrated out. Those
are then drawn anew, and an empty component that wins a row is a birth.
"""

from typing import NamedTuple

import numpy as np

from pymc_mixtures.kernels.jit import (
    Array,
    copy_into,
    entry,
    fill,
    helper,
    inlined,
    matrix_at,
    vector_at,
)
from pymc_mixtures.kernels.likelihood import Weighing
from pymc_mixtures.kernels.priors import draw_log_dirichlet
from pymc_mixtures.kernels.sites import Target, Workspace, copy_shared, free_of
from pymc_mixtures.kernels.sweeps import draw_allocations, draw_site, trade


class Telescope(NamedTuple):
    """A target's sites by their part in a sweep, and the conditional distribution of K.

    The first ``fixed`` components always exist. With the filled ones they are *kept*.
    """

    fixed: int
    cumulative: Array  # [kept, K]
    concentrations: Array  # [1, K]
    term_sizes: Array  # [K + 1, term]
    sites: Array  # the components' parameters
    owners: Array  # [site], its component, or -1 if it is shared
    priors: Array  # the same sites as they are drawn without rows
    hyper: Array
    hyper_spans: Array  # [hyper site], whether it governs every component
    scales: Array  # [D], how far the priors let the free coordinates range


class Tally(NamedTuple):
    """Where a chain writes its draws, and counts the sweeps between them."""

    states: Array  # [draw, the likelihood's part of the state]
    log_likelihood: Array  # [draw]
    kept: Array  # [draw, K + 1]
    filled: Array  # [draw, K + 1]
    done: Array  # [1]


@inlined
def _narrow(terms: Array, telescope: Telescope, k: int) -> None:
    for t in range(terms.size):
        terms[t].k = telescope.term_sizes[k, t]


@helper
def _draw_kept(
    target: Target,
    telescope: Telescope,
    scales: Array,
    state: Array,
    work: Workspace,
    rng: np.random.Generator,
) -> None:
    """Draw the shared parameters, and those of the kept components."""
    k, rows = work.weighing.shares.shape[0], 0.0
    for j in range(k):
        rows += work.stats[j]
    for s in range(telescope.sites.size):
        site, owner = telescope.sites[s], telescope.owners[s]
        if owner < 0:
            site.n_members = target.terms[site.term].k
        elif owner >= k or (owner >= telescope.fixed and work.stats[owner] == 0.0):
            continue
        narrowing = (1.0 + (rows if owner < 0 else work.stats[owner])) ** -0.5
        own, widest = free_of(site, scales), free_of(site, telescope.scales)
        for i in range(own.size):
            own[i] = narrowing * widest[i]
        draw_site(target, site, scales, state, work, rng)
        copy_shared(site, target.terms, state)


@helper
def _close_ranks(slots: Array, fixed: int, counts: Array, state: Array) -> int:
    """Move the filled components ahead of the empty ones; return how many are kept."""
    kept = fixed
    for j in range(fixed, counts.size):
        if counts[j] > 0.0:
            trade(slots, kept, j, state)
            counts[kept], counts[j] = counts[j], counts[kept]
            kept += 1
    return kept


@helper
def _draw_the_rest(
    target: Target,
    telescope: Telescope,
    kept: int,
    state: Array,
    work: Workspace,
    rng: np.random.Generator,
) -> int:
    """Draw the hyperparameters, K, the weights and the empty components; return K."""
    for s in range(telescope.hyper.size):
        site = telescope.hyper[s]
        if telescope.hyper_spans[s]:
            site.n_members = telescope.term_sizes[kept, site.term]
        draw_site(target, site, telescope.scales, state, work, rng)
    k, chance = kept, rng.random()
    while telescope.cumulative[kept, k] <= chance:
        k += 1
    draw_log_dirichlet(work.stats, telescope.concentrations, vector_at(state, 0, k), rng)
    fill(work.stats, 0.0)
    for s in range(telescope.priors.size):
        if kept <= telescope.owners[s] < k:
            draw_site(target, telescope.priors[s], telescope.scales, state, work, rng)
    return k


@entry
def run_telescope(
    target: Target,
    telescope: Telescope,
    k: int,
    thinning: int,
    state: Array,
    memory: Workspace,
    rng: np.random.Generator,
    tally: Tally,
    stop: Array,
) -> int:
    """Advance a state of ``k`` components until the tally is full; return its final K.

    The terms and the sites are changed in place, so each chain needs its own.
    """
    shares, peak, total, spare = memory.weighing
    most = shares.shape[0]
    for draw in range(tally.states.shape[0]):
        for sweep in range(thinning):
            if stop[0]:
                return k
            _narrow(target.terms, telescope, k)
            weighing = Weighing(matrix_at(shares, 0, k, peak.size), peak, total, spare)
            work = Workspace(weighing, memory.stats, memory.shares, memory.free, memory.spare)
            tally.log_likelihood[draw] += draw_allocations(target, state, work, rng, sweep == 0)
            _draw_kept(target, telescope, memory.spare[2], state, work, rng)
            counts, filled = vector_at(work.stats, 0, k), 0
            kept = _close_ranks(target.labels.slots, telescope.fixed, counts, state)
            for count in counts:
                filled += count > 0.0
            tally.kept[draw, kept] += 1.0
            tally.filled[draw, filled] += 1.0
            k = _draw_the_rest(target, telescope, kept, state, work, rng)
        copy_into(tally.states[draw], vector_at(state, 0, tally.states.shape[1]))
        fill(vector_at(tally.states[draw], k, most - k), -np.inf)
        tally.done[0] += 1
    return k
