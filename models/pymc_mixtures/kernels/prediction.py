"""The data pass over many states at once, for everything computed after sampling."""

import numpy as np

from pymc_mixtures.kernels import vectorised
from pymc_mixtures.kernels.jit import Array, copy_into, entry, fill, vector_at
from pymc_mixtures.kernels.likelihood import (
    LOWEST,
    Rows,
    Weighing,
    add_log_joint,
    allocate,
    log_likelihood,
    share_out,
    take_logs,
    weigh,
)


@entry
def log_joints(terms: Array, rows: Rows, states: Array, weighing: Weighing, out: Array) -> None:
    """Add log w_j + log f_j(y_i) under each state to ``out[state, block, K, B]``."""
    for draw in range(states.shape[0]):
        for block in range(rows.counts.shape[0]):
            add_log_joint(terms, rows, block, states[draw], weighing.spare, out[draw, block])


@entry
def log_likelihoods(
    terms: Array, rows: Rows, states: Array, weighing: Weighing, out: Array
) -> None:
    """Write each state's observed-data log-likelihood."""
    for draw in range(states.shape[0]):
        out[draw] = log_likelihood(terms, rows, states[draw], weighing)


@entry
def evaluate(
    terms: Array, rows: Rows, states: Array, weighing: Weighing, densities: Array, members: Array
) -> None:
    """Write log densities ``[state, row]`` and memberships ``[state, K, row]``.

    An output with no states is skipped.
    """
    k, size = weighing.shares.shape
    for block in range(rows.counts.shape[0]):
        for draw in range(states.shape[0]):
            weigh(terms, rows, block, states[draw], weighing)
            if densities.shape[0]:
                take_logs(weighing)
                copy_into(vector_at(densities[draw], block * size, size), weighing.peak)
            if members.shape[0]:
                share_out(rows.counts[block], weighing)
                for j in range(k):
                    copy_into(vector_at(members[draw, j], block * size, size), weighing.shares[j])


@entry
def sum_over_states(
    terms: Array, rows: Rows, states: Array, weighing: Weighing, density: Array, members: Array
) -> None:
    """Add up memberships in ``members[block, K, B]`` and densities in ``density[block, 2, B]``.

    A row's sum of densities is kept as exp(density[0]) * density[1], which cannot underflow.
    """
    shares, peak, total, _ = weighing
    for block in range(rows.counts.shape[0]):
        level, scaled, member = density[block, 0], density[block, 1], members[block]
        fill(level, LOWEST)
        for draw in range(states.shape[0]):
            weigh(terms, rows, block, states[draw], weighing)
            for i in range(peak.size):
                higher = peak[i] > level[i]
                shrink = vectorised.exp(-abs(peak[i] - level[i]))
                old, new = scaled[i], total[i]
                scaled[i] = old * shrink + new if higher else old + new * shrink
                level[i] = peak[i] if higher else level[i]
            share_out(rows.counts[block], weighing)
            for j in range(shares.shape[0]):
                for i in range(peak.size):
                    member[j, i] += shares[j, i]


@entry
def draw_indicators(
    terms: Array, rows: Rows, states: Array, weighing: Weighing, rng: np.random.Generator, z: Array
) -> None:
    """Draw ``z[state, row]``, which must come in as zeros, from its full conditional."""
    k, size = weighing.shares.shape
    for block in range(rows.counts.shape[0]):
        n_rows = min(size, z.shape[1] - block * size)
        for draw in range(states.shape[0]):
            weigh(terms, rows, block, states[draw], weighing)
            allocate(rows.counts[block], weighing, rng)
            labels = vector_at(z[draw], block * size, n_rows)
            for j in range(1, k):
                for i in range(n_rows):
                    labels[i] += j * (weighing.shares[j, i] > 0.0)
