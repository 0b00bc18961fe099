"""The data pass: the one place where components are weighed against each other.

All of a model's numbers lie in one flat *state* vector. A *term* is one family applied to
some columns for some components; a component's joint log density is the sum of its terms,
of which the log weight is one.
"""

from typing import NamedTuple

import numpy as np

from pymc_mixtures.kernels import lanes, vectorised
from pymc_mixtures.kernels.interfaces import call_accumulate, call_augment, call_log_density
from pymc_mixtures.kernels.jit import (
    Array,
    Record,
    aligned_empty,
    copy_into,
    fill,
    helper,
    inlined,
    matrix_at,
    viewing,
)

MAX_COMPONENTS = 100
# A term's mask column marks each row as one of these; only a seen row's values are meaningful.
# Within a group, a row that is seen several times holds that number.
SEEN, MISSING, IMPOSSIBLE = 1.0, 0.0, -1.0

TERM = np.dtype(
    [
        ("log_density", np.int64),  # addresses of the family's kernels
        ("accumulate", np.int64),
        ("augment", np.int64),
        ("k", np.int64),
        ("components", np.int64, (MAX_COMPONENTS,)),  # the first k entries count
        ("direct", np.int64),  # whether they are consecutive and there is no mask
        ("mask", np.int64),  # a prepared column, or -1
        ("owner", np.int64),  # the column that says which unit a row belongs to, or -1
        ("most_log_density", np.float64),  # a higher mean, in EM, is a collapse onto ties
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
LOWEST = float(np.finfo(float).min)


def block_size(n: int) -> int:
    """Return the size of the fewest equal blocks that hold n rows."""
    return -(-n // (-(-n // MAX_BLOCK) * lanes.ROWS)) * lanes.ROWS


class Rows(NamedTuple):
    """Prepared data in pages of equal size. Padding repeats a row with count 0.

    The first pages are *blocks* of units, which are what has a membership. Where units are
    groups, further pages hold their rows: those of block b are spans[b], ..., spans[b + 1] - 1.
    """

    pages: Array  # [page, column, B]
    counts: Array  # [block, B]
    spans: Array  # [block + 1]
    repeated: bool  # whether any count is above one

    @classmethod
    def of(cls, columns: Array, size: int, n: int, counts: Array | None, spans: Array) -> "Rows":
        """Cut ``columns[C, row]`` into pages of ``size`` rows, of which the first n are units."""
        full, rest = divmod(columns.shape[1], size)
        pages = aligned_empty((full + bool(rest), len(columns), size))
        pages[:full] = columns[:, : full * size].reshape(len(columns), full, size).swapaxes(0, 1)
        pages[full:, :, :rest], pages[full:, :, rest:] = columns[:, full * size :], columns[:, -1:]
        padded = aligned_empty((len(spans) - 1, size))
        padded.ravel()[:n], padded.ravel()[n:] = 1.0 if counts is None else counts, 0.0
        return cls(pages, padded, spans, counts is not None)


class Weighing(NamedTuple):
    """One block's result: w_j f_j(y_i) = exp(peak[i]) * shares[j, i]."""

    shares: Array  # [K, B]
    peak: Array  # [B]
    total: Array  # [B], the sum of shares over components
    spare: Array  # [K, B], for terms that are not direct

    @classmethod
    def empty(cls, k: int, rows: Rows) -> "Weighing":
        """Allocate the arrays for one thread."""
        memory = aligned_empty((2 * k + 2, rows.counts.shape[1]))
        return cls(memory[:k], memory[k], memory[k + 1], memory[k + 2 :])


@inlined
def pages_of(term: Record, rows: Rows, block: int) -> range:
    """Return the pages on which a term finds the rows of a block's units."""
    grouped = term.owner >= 0
    return range(
        rows.spans[block] if grouped else block, rows.spans[block + 1] if grouped else block + 1
    )


@viewing
def columns_of(term: Record, rows: Rows, page: int) -> Array:
    """View a term's columns of one page."""
    _, n_columns, size = rows.pages.shape
    return matrix_at(rows.pages, (page * n_columns + term.column) * size, term.n_columns, size)


@viewing
def _params_of(term: Record, state: Array) -> Array:
    return matrix_at(state, term.params_at, term.k, term.n_params)


@viewing
def _rows_from(first: int, k: int, matrix: Array) -> Array:
    return matrix_at(matrix, first * matrix.shape[1], k, matrix.shape[1])


@helper
def add_log_joint(
    terms: Array, rows: Rows, block: int, state: Array, spare: Array, out: Array
) -> None:
    """Add log w_j + log f_j(y_i) to ``out[K, B]``."""
    for t in range(terms.size):
        term = terms[t]
        for page in pages_of(term, rows, block):
            own = (
                _rows_from(term.components[0], term.k, out)
                if term.direct
                else _rows_from(0, term.k, spare)
            )
            if not term.direct:
                fill(own, 0.0)
            call_log_density(
                term.log_density, (columns_of(term, rows, page), _params_of(term, state), own)
            )
            if not term.direct:
                _scatter(term, rows.pages[page], own, out)


@helper
def _scatter(term: Record, page: Array, own: Array, out: Array) -> None:
    """Add a term's log densities to those of its components and units, as its mask says."""
    mask, unmasked, owner = page[max(term.mask, 0)], term.mask < 0, page[max(term.owner, 0)]
    for j in range(term.k):
        joint, values = out[term.components[j]], own[j]
        for i in range(0 if unmasked else values.size):
            otherwise = 0.0 if mask[i] == MISSING else -np.inf
            values[i] = mask[i] * values[i] if mask[i] >= SEEN else otherwise
        if term.owner < 0:
            for i in range(values.size):
                joint[i] += values[i]
        else:
            for i in range(values.size):
                joint[np.uint64(owner[i])] += values[i]


@viewing
def shares_of(term: Record, rows: Rows, page: int, shares: Array, spare: Array) -> Array:
    """Return the shares of a term's components in a page's rows, given those of their units."""
    if term.direct:
        return _rows_from(term.components[0], term.k, shares)
    own = _rows_from(0, term.k, spare)
    mask, owner = rows.pages[page, max(term.mask, 0)], rows.pages[page, max(term.owner, 0)]
    for j in range(term.k):
        source, values = shares[term.components[j]], own[j]
        if term.owner < 0:
            copy_into(values, source)
        else:
            for i in range(values.size):
                values[i] = source[np.uint64(owner[i])]
        for i in range(0 if term.mask < 0 else values.size):
            values[i] *= max(mask[i], 0.0)
    return own


@helper
def weigh(terms: Array, rows: Rows, block: int, state: Array, weighing: Weighing) -> None:
    """Evaluate every component on one block."""
    shares, peak, total, spare = weighing
    k, size = shares.shape
    fill(shares, 0.0)
    add_log_joint(terms, rows, block, state, spare, shares)
    # A finite start gives a row that is impossible under every component a total of 0, not NaN.
    fill(peak, LOWEST)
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
    _, peak, total, _ = weighing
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
    for block in range(rows.counts.shape[0]):
        weigh(terms, rows, block, state, weighing)
        result += block_log_likelihood(rows, block, weighing)
    return result


@helper
def share_out(counts: Array, weighing: Weighing) -> None:
    """Turn ``shares`` into memberships times ``counts``; ``total`` is used up."""
    shares, _, total, _ = weighing
    for i in range(total.size):
        total[i] = counts[i] / total[i]
    for j in range(shares.shape[0]):
        for i in range(total.size):
            shares[j, i] *= total[i]


@helper
def allocate(counts: Array, weighing: Weighing, rng: np.random.Generator) -> None:
    """Turn ``shares`` into indicators drawn from the memberships; ``total`` is used up."""
    shares, _, remainder, _ = weighing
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
def split(counts: Array, weighing: Weighing, rng: np.random.Generator) -> None:
    """Turn ``shares`` into a multinomial split of each row's count."""
    shares, _, total, _ = weighing
    last = shares.shape[0] - 1
    for i in range(total.size):
        left, mass = int(counts[i]), total[i]
        for j in range(last):
            chance = shares[j, i] / mass
            mass -= shares[j, i]
            taken = rng.binomial(left, chance) if left and 0.0 <= chance < 1.0 else left
            shares[j, i] = taken
            left -= taken
        shares[last, i] = left


@helper
def accumulate(
    terms: Array,
    rows: Rows,
    block: int,
    weighing: Weighing,
    state: Array,
    stats: Array,
    rng: np.random.Generator | None,
) -> None:
    """Add one block to every term's statistics: for a sweep, or for EM if ``rng`` is None."""
    for t in range(terms.size):
        term = terms[t]
        if not term.accumulate:
            continue
        for page in pages_of(term, rows, block):
            arguments = (
                columns_of(term, rows, page),
                shares_of(term, rows, page, weighing.shares, weighing.spare),
                _params_of(term, state),
                matrix_at(stats, term.stats_at, term.k, term.n_stats),
            )
            if rng is not None:  # noqa: SIM102 (Numba prunes only a bare test for None)
                if term.augment:
                    call_augment(term.augment, (*arguments, rng))
                    continue
            call_accumulate(term.accumulate, arguments)
