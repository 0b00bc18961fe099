"""Independence Metropolis jumps on the observed-data likelihood.

The posterior repeats itself under each of the K! labellings, and the proposal describes just
one: that of the states which best match a *pivot*. A jump renames the current state to match
the pivot, proposes another such state, and gives it the current state's names. Proposals that
match the pivot under other names are rejected, which keeps the move reversible. Angles repeat
themselves too, and are confined to the turn about the pivot in the same way.
"""

import math
from typing import NamedTuple

import numpy as np

from pymc_mixtures.kernels.jit import Array, copy_into, entry, fill, helper, inlined
from pymc_mixtures.kernels.likelihood import log_likelihood
from pymc_mixtures.kernels.sites import Labels, Target, Workspace, constrain, log_prior, unconstrain


class Pivot(NamedTuple):
    """A reference labelling."""

    centre: Array  # [state]
    scale: Array  # [state]
    periods: Array  # [state], a full turn for angles and otherwise zero
    turns: Array  # [K], the order in which its components pick their match


class Proposal(NamedTuple):
    """A mixture of M multivariate t distributions on the D free coordinates."""

    weights: Array  # [M]
    centres: Array  # [M, D]
    factors: Array  # [M, D, D], lower Cholesky factors of the scale matrices
    whiteners: Array  # [M, D, D], their inverses
    degrees: Array  # [M]
    log_constants: Array  # [M], weights included


@inlined
def _gap(value: float, pivot: Pivot, slot: int) -> float:
    gap, period = value - pivot.centre[slot], pivot.periods[slot]
    return gap - period * math.floor(gap / period + 0.5) if period else gap


@helper
def _centre_angles(sites: Array, pivot: Pivot, free: Array) -> bool:
    """Move angles by whole turns to lie nearest the pivot; return whether they did already."""
    unchanged = True
    for s in range(sites.size):
        site = sites[s]
        if pivot.periods[site.at]:
            angle, centre = free[site.free_at], pivot.centre[site.at]
            if abs(angle - centre) > 0.5 * pivot.periods[site.at]:
                free[site.free_at], unchanged = centre + _gap(angle, pivot, site.at), False
    return unchanged


@helper
def match(pivot: Pivot, labels: Labels, state: Array, names: Array) -> bool:
    """Find ``names[j]``, the state's component that plays the pivot's j-th.

    Greedy matching suffices, since exactness needs only a rule that ignores the state's own
    labels. Returns whether they are the pivot's already.
    """
    slots = labels.slots
    fill(names, -1)
    unchanged = True
    for role in pivot.turns:
        nearest, least = -1, np.inf
        for j in range(names.size):
            available = labels.kinds[j] == labels.kinds[role]
            for name in names:
                available &= name != j
            if available:
                distance = 0.0
                for i in range(slots.shape[1]):
                    slot = slots[role, i]
                    if slot >= 0:
                        gap = _gap(state[slots[j, i]], pivot, slot) / pivot.scale[slot]
                        distance += gap * gap
                if nearest < 0 or distance < least:
                    nearest, least = j, distance
        names[role] = nearest
        unchanged &= nearest == role
    return unchanged


@helper
def _rename(slots: Array, names: Array, source: Array, out: Array, to_pivot: bool) -> None:
    copy_into(out, source)
    for role in range(names.size):
        for i in range(slots.shape[1]):
            theirs, ours = slots[role, i], slots[names[role], i]
            if theirs >= 0:
                out[theirs if to_pivot else ours] = source[ours if to_pivot else theirs]


@helper
def locate(target: Target, pivot: Pivot, state: Array, names: Array, work: Workspace) -> float:
    """Write the state's ``names`` and its aligned free coordinates; return the log Jacobian."""
    aligned = work.spare[0]
    match(pivot, target.labels, state, names)
    _rename(target.labels.slots, names, state, aligned, names.size > 0)
    unconstrain(target.sites, aligned, work.free)
    _centre_angles(target.sites, pivot, work.free)
    return constrain(target.sites, target.terms, work.free, aligned)


@helper
def log_posterior_at(target: Target, names: Array, state: Array, work: Workspace) -> float:
    """Write the aligned state ``work.spare[0]`` to ``state`` under ``names``, and evaluate it."""
    _rename(target.labels.slots, names, work.spare[0], state, names.size < 0)
    result = log_prior(target.sites, target.labels.ascending, state)
    if not result > -np.inf:
        return -np.inf
    return result + log_likelihood(target.terms, target.rows, state, work.weighing)


@helper
def log_proposal(proposal: Proposal, free: Array) -> float:
    """Return the proposal's log density."""
    peak, total = -np.inf, 0.0
    for m in range(proposal.weights.size):
        distance = 0.0
        for row in range(free.size):
            whitened = 0.0
            for i in range(row + 1):
                whitened += proposal.whiteners[m, row, i] * (free[i] - proposal.centres[m, i])
            distance += whitened * whitened
        degrees = proposal.degrees[m]
        log_density = proposal.log_constants[m] - 0.5 * (degrees + free.size) * math.log(
            1.0 + distance / degrees
        )
        if log_density > peak:
            peak, total = log_density, 1.0 + total * math.exp(peak - log_density)
        else:
            total += math.exp(log_density - peak)
    return peak + math.log(total)


@inlined
def _draw_proposal(proposal: Proposal, free: Array, rng: np.random.Generator) -> None:
    m, remainder = 0, rng.random() - proposal.weights[0]
    while remainder >= 0.0 and m + 1 < proposal.weights.size:
        m += 1
        remainder -= proposal.weights[m]
    half_degrees = 0.5 * proposal.degrees[m]
    stretch = math.sqrt(half_degrees / rng.standard_gamma(half_degrees))
    copy_into(free, proposal.centres[m])
    for i in range(free.size):
        noise = stretch * rng.standard_normal()
        for row in range(i, free.size):
            free[row] += proposal.factors[m, row, i] * noise


@helper
def jump(
    target: Target,
    pivot: Pivot,
    proposal: Proposal,
    state: Array,
    names: Array,
    log_ratio: float,
    work: Workspace,
    rng: np.random.Generator,
) -> tuple[float, float]:
    """Try one jump from a located state whose posterior-to-proposal ratio is ``log_ratio``.

    ``names[0]`` holds the state's names and ``names[1]`` is scratch. Returns the new state's log
    posterior and log ratio, or NaN twice when the state stays.
    """
    aligned, candidate = work.spare[0], work.spare[1]
    _draw_proposal(proposal, work.free, rng)
    log_jacobian = constrain(target.sites, target.terms, work.free, aligned)
    centred = _centre_angles(target.sites, pivot, work.free)
    if centred and match(pivot, target.labels, aligned, names[1]):
        log_posterior = log_posterior_at(target, names[0], candidate, work)
        proposed_ratio = log_posterior + log_jacobian - log_proposal(proposal, work.free)
        if math.log(rng.random()) < proposed_ratio - log_ratio and proposed_ratio < np.inf:
            copy_into(state, candidate)
            return log_posterior, proposed_ratio
    return np.nan, np.nan


@entry
def locate_all(
    target: Target, pivot: Pivot, states: Array, work: Workspace, free: Array, names: Array
) -> None:
    """Write each state's aligned free coordinates and its names."""
    for draw in range(states.shape[0]):
        locate(target, pivot, states[draw], names[draw], work)
        copy_into(free[draw], work.free)


@entry
def evaluate_free(
    target: Target, names: Array, free: Array, work: Workspace, states: Array, out: Array
) -> None:
    """Write the state and the log density with its Jacobian, for rows of ``free`` and ``names``.

    ``states`` must come in holding the priors' arguments.
    """
    copy_into(work.spare[0], states[0])
    for point in range(free.shape[0]):
        log_jacobian = constrain(target.sites, target.terms, free[point], work.spare[0])
        out[point] = log_jacobian + log_posterior_at(target, names[point], states[point], work)
