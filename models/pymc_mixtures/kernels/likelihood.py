"""The data pass: the one place where components are weighed against each other.

All of a model's numbers lie in one flat *state* vector. A *term* is one family applied to
some columns for a run of components; a component's joint log density is the sum of its terms,
of which the log weight is one.
"""

from typing import NamedTuple

import numpy as np

from pymc_mixtures.kernels import vectorised
from pymc_mixtures.kernels.interfaces import call_accumulate, call_log_density
from pymc_mixtures.kernels.jit import (
    Array,
    Record,
    aligned_empty,
    copy_into,
    entry,
    fill,
    helper,
    inlined,
    matrix_at,
    vector_at,
    viewing,
)

TERM = np.dtype(
    [
        ("log_density", np.int64),  # addresses of the family's kernels
        ("accumulate", np.int64),
        ("first", np.int64),  # the components first, ..., first + k - 1
        ("k", np.int64),
        ("column", np.int64),  # the prepared columns that it reads
        ("n_columns", np.int64),
        ("params_at", np.int64),  # a k x n_params matrix within the state
        ("n_params", np.int64),
        ("stats_at", np.int64),  # a k x n_stats matrix within the statistics
        ("n_stats", np.int64),
    ]
)

# Small enough for a block's working arrays to stay in the first-level cache.
MAX_BLOCK = 256
_VECTOR_WIDTH = 32
_LOWEST = float(np.finfo(float).min)


class Rows(NamedTuple):
    """Prepared data in blocks of equal size. Padding repeats the last row with count 0."""

    blocks: Array  # [block, column, B]
    counts: Array  # [block, B]

    @classmethod
    def from_columns(cls, columns: Array, counts: Array | None = None) -> "Rows":
        """Split ``columns[C, n]`` into blocks."""
        n_columns, n = columns.shape
        n_blocks = -(-n // MAX_BLOCK)
        size = -(-n // (n_blocks * _VECTOR_WIDTH)) * _VECTOR_WIDTH
        padded = np.empty((n_columns, n_blocks * size))
        padded[:, :n], padded[:, n:] = columns, columns[:, -1:]
        padded_counts = aligned_empty((n_blocks * size,))
        padded_counts[:n], padded_counts[n:] = 1.0 if counts is None else counts, 0.0
        blocks = aligned_empty((n_blocks, n_columns, size))
        blocks[:] = padded.reshape(n_columns, n_blocks, size).swapaxes(0, 1)
        return cls(blocks, padded_counts.reshape(n_blocks, size))


class Weighing(NamedTuple):
    """One block's result: w_j f_j(y_i) = exp(peak[i]) * shares[j, i]."""

    shares: Array  # [K, B]
    peak: Array  # [B]
    total: Array  # [B], the sum of shares over components

    @classmethod
    def empty(cls, k: int, rows: Rows) -> "Weighing":
        """Allocate the arrays for one thread."""
        memory = aligned_empty((k + 2, rows.counts.shape[1]))
        return cls(memory[:k], memory[k], memory[k + 1])


@viewing
def columns_of(term: Record, rows: Rows, block: int) -> Array:
    """View a term's columns of one block."""
    _, n_columns, size = rows.blocks.shape
    return matrix_at(rows.blocks, (block * n_columns + term.column) * size, term.n_columns, size)


@viewing
def _params_of(term: Record, state: Array) -> Array:
    return matrix_at(state, term.params_at, term.k, term.n_params)


@viewing
def _components_of(term: Record, shares: Array) -> Array:
    return matrix_at(shares, term.first * shares.shape[1], term.k, shares.shape[1])


@helper
def add_log_joint(terms: Array, rows: Rows, block: int, state: Array, out: Array) -> None:
    """Add log w_j + log f_j(y_i) to ``out[K, B]``."""
    for t in range(terms.size):
        term = terms[t]
        call_log_density(
            term.log_density,
            (columns_of(term, rows, block), _params_of(term, state), _components_of(term, out)),
        )


@helper
def weigh(terms: Array, rows: Rows, block: int, state: Array, weighing: Weighing) -> None:
    """Evaluate every component on one block."""
    shares, peak, total = weighing
    k, size = shares.shape
    fill(shares, 0.0)
    add_log_joint(terms, rows, block, state, shares)
    # A finite start gives a row that is impossible under every component a total of 0, not NaN.
    fill(peak, _LOWEST)
    for j in range(k):
        for i in range(size):
            peak[i] = shares[j, i] if shares[j, i] > peak[i] else peak[i]
    fill(total, 0.0)
    for j in range(k):
        for i in range(size):
            share = vectorised.exp(shares[j, i] - peak[i])
            shares[j, i] = share
            total[i] += share


@helper
def take_logs(weighing: Weighing) -> None:
    """Turn ``peak`` into each row's log mixture density."""
    _, peak, total = weighing
    for i in range(peak.size):
        peak[i] += vectorised.log(total[i])


@inlined
def block_log_likelihood(rows: Rows, block: int, weighing: Weighing) -> float:
    """Return the observed-data log-likelihood of a weighed block."""
    take_logs(weighing)
    return vectorised.weighted_total(rows.counts[block], weighing.peak)


@helper
def log_likelihood(terms: Array, rows: Rows, state: Array, weighing: Weighing) -> float:
    """Return the observed-data log-likelihood of all rows."""
    result = 0.0
    for block in range(rows.blocks.shape[0]):
        weigh(terms, rows, block, state, weighing)
        result += block_log_likelihood(rows, block, weighing)
    return result


@helper
def share_out(counts: Array, weighing: Weighing) -> None:
    """Turn ``shares`` into memberships times ``counts``; ``total`` is used up."""
    shares, _, total = weighing
    for i in range(total.size):
        total[i] = counts[i] / total[i]
    for j in range(shares.shape[0]):
        for i in range(total.size):
            shares[j, i] *= total[i]


@helper
def allocate(counts: Array, weighing: Weighing, rng: np.random.Generator) -> None:
    """Turn ``shares`` into indicators drawn from the memberships; ``total`` is used up."""
    shares, _, remainder = weighing
    last = shares.shape[0] - 1
    stream = vectorised.new_stream(rng)
    for i in range(remainder.size):
        remainder[i] *= vectorised.uniform(stream, i)
    for j in range(last):
        for i in range(remainder.size):
            before = remainder[i]
            after = before - shares[j, i]
            shares[j, i] = counts[i] * ((before >= 0.0) & (after < 0.0))
            remainder[i] = after
    for i in range(remainder.size):
        shares[last, i] = counts[i] * (remainder[i] >= 0.0)


@helper
def accumulate(
    terms: Array, rows: Rows, block: int, shares: Array, state: Array, stats: Array
) -> None:
    """Add one block to every term's sufficient statistics."""
    for t in range(terms.size):
        term = terms[t]
        if term.accumulate:
            call_accumulate(
                term.accumulate,
                (
                    columns_of(term, rows, block),
                    _components_of(term, shares),
                    _params_of(term, state),
                    matrix_at(stats, term.stats_at, term.k, term.n_stats),
                ),
            )


@entry
def log_joints(terms: Array, rows: Rows, states: Array, out: Array) -> None:
    """Add log w_j + log f_j(y_i) under each state to ``out[state, block, K, B]``."""
    for draw in range(states.shape[0]):
        for block in range(rows.blocks.shape[0]):
            add_log_joint(terms, rows, block, states[draw], out[draw, block])


@entry
def evaluate(
    terms: Array, rows: Rows, states: Array, weighing: Weighing, densities: Array, members: Array
) -> None:
    """Write log densities ``[state, row]`` and memberships ``[state, K, row]``.

    An output with no states is skipped.
    """
    k, size = weighing.shares.shape
    for block in range(rows.blocks.shape[0]):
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
    shares, peak, total = weighing
    for block in range(rows.blocks.shape[0]):
        level, scaled, member = density[block, 0], density[block, 1], members[block]
        fill(level, _LOWEST)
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
    for block in range(rows.blocks.shape[0]):
        n_rows = min(size, z.shape[1] - block * size)
        for draw in range(states.shape[0]):
            weigh(terms, rows, block, states[draw], weighing)
            allocate(rows.counts[block], weighing, rng)
            labels = vector_at(z[draw], block * size, n_rows)
            for j in range(1, k):
                for i in range(n_rows):
                    labels[i] += j * (weighing.shares[j, i] > 0.0)
