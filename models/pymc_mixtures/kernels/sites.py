"""The posterior as compiled code sees it, and what can be asked of one state.

A *site* is one prior applied to one stretch of the state: one component's mean, a shared scale,
all the weights, a hyperparameter. Its *free* coordinates are unconstrained real numbers.
"""

from typing import NamedTuple

import numpy as np

from pymc_mixtures.kernels.interfaces import (
    call_constrain,
    call_log_density,
    call_log_prior,
    call_unconstrain,
)
from pymc_mixtures.kernels.jit import (
    Array,
    Record,
    copy_into,
    fill,
    helper,
    inlined,
    matrix_at,
    vector_at,
    viewing,
)
from pymc_mixtures.kernels.likelihood import Rows, Weighing, columns_of, pages_of, shares_of
from pymc_mixtures.kernels.vectorised import total, weighted_total

SITE = np.dtype(
    [
        ("at", np.int64),  # its stretch of the state
        ("size", np.int64),
        ("copies", np.int64),  # a shared parameter stands once in each component's row
        ("free_at", np.int64),
        ("free_size", np.int64),
        ("lower", np.float64),
        ("upper", np.float64),
        ("prior_at", np.int64),  # the prior's arguments, a matrix within the state
        ("prior_rows", np.int64),
        ("prior_columns", np.int64),
        ("term", np.int64),  # the rows of that term's parameters which it governs
        ("member", np.int64),
        ("n_members", np.int64),
        ("column", np.int64),
        ("log_prior", np.int64),  # addresses; update and maximise are 0 without a closed form
        ("constrain", np.int64),
        ("unconstrain", np.int64),
        ("update", np.int64),
        ("maximise", np.int64),
    ]
)


class Labels(NamedTuple):
    """What is needed to move parameters between components."""

    slots: Array  # [K, W] positions in the state that each component owns, padded with -1
    kinds: Array  # [K]; the likelihood is the same when components of one kind trade places
    ascending: Array  # [m, 2], pairs of positions in the state that the prior forces to ascend
    exchangeable: bool  # whether the prior, too, is the same when they trade places


class Target(NamedTuple):
    """A posterior."""

    terms: Array
    sites: Array
    rows: Rows
    labels: Labels


class Workspace(NamedTuple):
    """One thread's working memory."""

    weighing: Weighing
    stats: Array
    shares: Array  # [block, K, B], kept only if some site has no closed form
    free: Array
    spare: Array  # [3, state]


@viewing
def value_of(site: Record, state: Array) -> Array:
    """View a site's value."""
    return vector_at(state, site.at, site["size"])


@viewing
def free_of(site: Record, free: Array) -> Array:
    """View a site's free coordinates."""
    return vector_at(free, site.free_at, site.free_size)


@viewing
def prior_of(site: Record, state: Array) -> Array:
    """View the arguments of a site's prior."""
    return matrix_at(state, site.prior_at, site.prior_rows, site.prior_columns)


@viewing
def member_params(site: Record, term: Record, state: Array) -> Array:
    """View the parameters of the components that a site governs."""
    at = term.params_at + site.member * term.n_params
    return matrix_at(state, at, site.n_members, term.n_params)


@viewing
def member_stats(site: Record, term: Record, stats: Array) -> Array:
    """View the statistics of the components that a site governs."""
    at = term.stats_at + site.member * term.n_stats
    return matrix_at(stats, at, site.n_members, term.n_stats)


@inlined
def copy_shared(site: Record, terms: Array, state: Array) -> None:
    """Repeat a shared parameter's value in the other components' rows."""
    value, stride = value_of(site, state), terms[site.term].n_params
    for copy in range(1, site.copies):
        copy_into(vector_at(state, site.at + copy * stride, value.size), value)


@inlined
def constrain_site(site: Record, terms: Array, free: Array, state: Array) -> float:
    """Write one site's value from its free coordinates, and return the log Jacobian."""
    log_jacobian = call_constrain(
        site.constrain, (free_of(site, free), value_of(site, state), site.lower, site.upper)
    )
    copy_shared(site, terms, state)
    return log_jacobian


@inlined
def unconstrain_site(site: Record, state: Array, free: Array) -> None:
    """Write one site's free coordinates."""
    call_unconstrain(
        site.unconstrain, (value_of(site, state), free_of(site, free), site.lower, site.upper)
    )


@inlined
def site_log_prior(site: Record, state: Array) -> float:
    """Return one site's log prior density."""
    return call_log_prior(site.log_prior, (value_of(site, state), prior_of(site, state)))


@helper
def constrain(sites: Array, terms: Array, free: Array, state: Array) -> float:
    """Write every site's value, and return the log Jacobian."""
    log_jacobian = 0.0
    for s in range(sites.size):
        log_jacobian += constrain_site(sites[s], terms, free, state)
    return log_jacobian


@helper
def unconstrain(sites: Array, state: Array, free: Array) -> None:
    """Write every site's free coordinates."""
    for s in range(sites.size):
        unconstrain_site(sites[s], state, free)


@inlined
def in_order(ascending: Array, state: Array) -> bool:
    """Tell whether the state meets the ordering constraint."""
    ordered = True
    for i in range(ascending.shape[0]):
        ordered &= state[ascending[i, 0]] < state[ascending[i, 1]]
    return ordered


@helper
def log_prior(sites: Array, ascending: Array, state: Array) -> float:
    """Return the log prior density, without the constant that an ordering adds."""
    if not in_order(ascending, state):
        return -np.inf
    result = 0.0
    for s in range(sites.size):
        result += site_log_prior(sites[s], state)
    return result


@helper
def member_log_likelihood(
    site: Record, term: Record, rows: Rows, state: Array, work: Workspace
) -> float:
    """Return the part of the complete-data log-likelihood that depends on a site."""
    out = matrix_at(work.weighing.shares, 0, site.n_members, rows.counts.shape[1])
    params = member_params(site, term, state)
    result = 0.0
    for block in range(rows.counts.shape[0] if site.n_members else 0):
        for page in pages_of(term, rows, block):
            fill(out, 0.0)
            call_log_density(term.log_density, (columns_of(term, rows, page), params, out))
            shares = shares_of(term, rows, page, work.shares[block], work.weighing.spare)
            for j in range(site.n_members):
                result += weighted_total(shares[site.member + j], out[j])
    return result


@helper
def member_count(site: Record, term: Record, rows: Rows, work: Workspace) -> float:
    """Return the number of rows behind `member_log_likelihood`."""
    result = 0.0
    for block in range(rows.counts.shape[0]):
        for page in pages_of(term, rows, block):
            shares = shares_of(term, rows, page, work.shares[block], work.weighing.spare)
            for j in range(site.n_members):
                result += total(shares[site.member + j])
    return result


@inlined
def keep_shares(block: int, work: Workspace) -> None:
    """Remember a block's shares for the sites that have no closed form."""
    if work.shares.shape[0]:
        size = work.weighing.shares.size
        kept = vector_at(work.shares[block], 0, size)
        copy_into(kept, vector_at(work.weighing.shares, 0, size))
