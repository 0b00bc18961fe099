"""EM's maximisation for a parameter with no closed form: Newton steps on the family's density."""

import math
from typing import NamedTuple

import numpy as np

from pymc_mixtures.kernels.jit import Array, Record, helper
from pymc_mixtures.kernels.sites import (
    Target,
    Workspace,
    constrain_site,
    member_count,
    member_log_likelihood,
    unconstrain_site,
)

# Differences are taken over a step that lowers the objective by this: 1% of a standard error.
_BEND = 1e-4
_MOST_ITERATIONS = 25
_MOST_BACKTRACKS = 8
# EM comes back to the parameter anyway, so only large gains are followed up at once.
_SMALL_GAIN = 0.5


class Search(NamedTuple):
    """What keeps EM from diverging, and what it has learned about each coordinate."""

    floors: Array  # [state]
    ceilings: Array  # [state]
    reaches: Array  # [free], the longest move
    steps: Array  # [free]


@helper
def _objective(
    target: Target, site: Record, search: Search, state: Array, work: Workspace
) -> float:
    """Move a site to ``work.free``; return its expected complete-data log-likelihood there."""
    constrain_site(site, target.terms, work.free, state)
    if not search.floors[site.at] <= state[site.at] <= search.ceilings[site.at]:
        return -np.inf
    result = member_log_likelihood(site, target.terms[site.term], target.rows, state, work)
    return result if result < np.inf else -np.inf


@helper
def _climb_coordinate(
    target: Target,
    site: Record,
    i: int,
    height: float,
    most: float,
    search: Search,
    state: Array,
    work: Workspace,
) -> float:
    """Raise the objective from ``height``, but not above ``most``, and return where it ends."""
    free = work.free
    best, longest = free[i], search.reaches[i]
    for _ in range(_MOST_ITERATIONS):
        step, before = search.steps[i], height
        free[i] = best + step
        rise = _objective(target, site, search, state, work) - height
        free[i] = best - step
        fall = height - _objective(target, site, search, state, work)
        bend = abs(fall - rise)
        if bend < np.inf:
            move = 0.5 * step * (rise + fall) / max(bend, 1e-3 * _BEND)
            resize = min(max(math.sqrt(_BEND / bend), 0.03), 30.0)
            search.steps[i] = min(step * resize, 0.05 * longest)
        else:  # at a limit, which only a move away from it can improve on
            move, resize = 30.0 * step * ((rise > 0.0) - (fall < 0.0)), 1.0
        move = min(max(move, -longest), longest)
        for _ in range(_MOST_BACKTRACKS):
            free[i] = best + move
            reached = _objective(target, site, search, state, work)
            if height < reached <= most:
                best, height = free[i], reached
                break
            if abs(move) < 0.01 * step:
                break
            move *= 0.25
        if height - before < _SMALL_GAIN and (0.03 < resize < 30.0 or search.steps[i] == step):
            break
    free[i] = best
    return height


@helper
def climb_site(target: Target, site: Record, search: Search, state: Array, work: Workspace) -> bool:
    """Raise the objective in each coordinate; return whether a collapse was held back."""
    term = target.terms[site.term]
    count = member_count(site, term, target.rows, work)
    most = term.most_log_density * count if count > 0.0 else np.inf
    floor = search.floors[site.at]
    state[site.at] = min(
        max(state[site.at], floor * (1 + 1e-9 if floor > 0.0 else 0.999)),
        search.ceilings[site.at] * 0.999,
    )
    unconstrain_site(site, state, work.free)
    height = _objective(target, site, search, state, work)
    if count > 0.0 and -np.inf < height <= most:
        for i in range(site.free_at, site.free_at + site.free_size):
            height = _climb_coordinate(target, site, i, height, most, search, state, work)
    constrain_site(site, target.terms, work.free, state)
    return height > most - 0.2 * count or (floor > 0.0 and state[site.at] < 1.2 * floor)
