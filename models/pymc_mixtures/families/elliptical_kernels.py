"""Kernels that the multivariate Normal and Student-t share, missing cells included.

A component's row of parameters is mu[d], then the lower-triangular W[d, d] with
cov = (W'W)^-1, then, for the Student-t only, nu. A block holds the d columns, with NaN in
missing cells, then each row's number of missing cells, and a number for their pattern. A run of
rows with one pattern is handled at once.

A Student-t row is Normal with covariance cov / u given u ~ Gamma(nu / 2, nu / 2), so both
families have the same statistics once rows are weighted by u.
"""

import math

import numpy as np

from pymc_mixtures.kernels import lanes, priors
from pymc_mixtures.kernels.interfaces import (
    accumulate_kernel,
    augment_kernel,
    maximise_kernel,
    update_kernel,
)
from pymc_mixtures.kernels.jit import (
    Array,
    assign,
    copy_into,
    fill,
    helper,
    inlined,
    matrix_at,
    pooled,
    scratch,
    vector_at,
    viewing,
)
from pymc_mixtures.kernels.linalg import (
    cholesky,
    gram,
    log_diagonal,
    shift_by_gaussian,
    solve_lower,
    solve_upper,
)
from pymc_mixtures.kernels.vectorised import total

# The statistics: these two, then centre[d], sum[d] and the lower half of scatter[d, d].
COUNT, WEIGHT = range(2)
# Columns times components from which a sweep gains by reading only each component's own rows.
_WORTH_GATHERING = 40


@viewing
def _whitener(row: Array, d: int) -> Array:
    return matrix_at(row, d, d, d)


@viewing
def _sums(stats: Array, d: int) -> tuple[Array, Array, Array]:
    return vector_at(stats, 2, d), vector_at(stats, 2 + d, d), matrix_at(stats, 2 + 2 * d, d, d)


@inlined
def degrees_of_freedom(row: Array, d: int) -> float:
    """Return nu, which is infinite for the Normal."""
    return row[d + d * d] if row.size > d + d * d else np.inf


@inlined
def _end_of_run(patterns: Array, start: int) -> int:
    stop = start + 1
    while stop < patterns.size and patterns[stop] == patterns[start]:
        stop += 1
    return stop


@helper
def _factor_missing(block: Array, i: int, precision: Array, missing: Array, factor: Array) -> None:
    """List row i's missing columns, and factor their precision given the other columns."""
    m = 0
    for column in range(precision.shape[0]):
        if math.isnan(block[column, i]):
            missing[m] = column
            for b in range(m + 1):
                factor[m, b] = precision[column, int(missing[b])]
            m += 1
    cholesky(factor, None)


@helper
def _complete(block: Array, whitener: Array, residuals: Array, log_heights: Array) -> None:
    """Set missing residuals to their conditional means.

    The observed cells' density is the whole row's there, over the missing cells' at their peak.
    """
    d, size = residuals.shape
    precision, memory, vectors = scratch(d, d), scratch(d, d), scratch(2, d)
    missing, slopes, start = vectors[0], vectors[1], 0
    gram(whitener, precision)
    while start < size:
        stop, m = _end_of_run(block[d + 1], start), int(block[d, start])
        if m:
            factor = matrix_at(memory, 0, m, m)
            _factor_missing(block, start, precision, missing, factor)
            correction = log_diagonal(factor)
            for i in range(start, stop):
                log_heights[i] -= correction
            for a in range(m):
                fill(residuals[int(missing[a]), start:stop], 0.0)
            for b in range(d):
                if not math.isnan(block[b, start]):
                    for a in range(m):
                        slopes[a] = -precision[int(missing[a]), b]
                    solve_lower(factor, slopes)
                    solve_upper(factor, slopes)
                    for a in range(m):
                        _add_multiple(
                            residuals[int(missing[a]), start:stop],
                            slopes[a],
                            residuals[b, start:stop],
                        )
        start = stop


@inlined
def _add_multiple(target: Array, factor: float, source: Array) -> None:
    for i in range(target.size):
        target[i] += factor * source[i]


@helper
def _residuals(block: Array, row: Array, residuals: Array, log_heights: Array) -> None:
    """Write each row's residuals and the log of |cov of its observed cells|^(-1/2)."""
    d, size = residuals.shape
    for a in range(d):
        mu = row[a]
        for i in range(size):
            residuals[a, i] = block[a, i] - mu
    fill(log_heights, log_diagonal(_whitener(row, d)))
    if total(block[d]) > 0.0:
        _complete(block, _whitener(row, d), residuals, log_heights)


@helper
def _distances(whitener: Array, residuals: Array, out: Array) -> None:
    """Write squared Mahalanobis distances."""
    for start in range(0, out.size, lanes.ROWS):
        squares = lanes.zero()
        for a in range(residuals.shape[0]):
            whitened = lanes.zero()
            for b in range(a + 1):
                whitened = lanes.fma(whitener[a, b], lanes.load(residuals[b], start), whitened)
            squares = lanes.fma(whitened, whitened, squares)
        lanes.store(out, start, squares)


@helper
def measure(block: Array, row: Array, distances: Array, log_heights: Array) -> None:
    """Write each row's squared distance and log height, both for its observed cells."""
    d = block.shape[0] - 2
    residuals = scratch(d, block.shape[1])
    _residuals(block, row, residuals, log_heights)
    _distances(_whitener(row, d), residuals, distances)


@helper
def _add_outer(missing: Array, deviation: Array, m: int, scatter: Array) -> None:
    for a in range(m):
        for b in range(a + 1):
            scatter[int(missing[a]), int(missing[b])] += deviation[a] * deviation[b]


@helper
def _spread_missing(
    block: Array,
    whitener: Array,
    shares: Array,
    weights: Array,
    residuals: Array,
    scatter: Array,
    rng: np.random.Generator | None,
) -> None:
    """Add the missing cells' spread about their conditional means: drawn, or its expectation.

    A row counted c times draws its repeats' weighted mean, and c - 1 deviations from it.
    """
    d, size = residuals.shape
    precision, memory, vectors = scratch(d, d), scratch(d, d), scratch(2, d)
    missing, noise, start = vectors[0], vectors[1], 0
    gram(whitener, precision)
    while start < size:
        stop, m = _end_of_run(block[d + 1], start), int(block[d, start])
        factor = matrix_at(memory, 0, m, m)
        _factor_missing(block, start, precision, missing, factor)
        if rng is None:
            for a in range(m):
                fill(noise, 0.0)
                noise[a] = math.sqrt(total(shares[start:stop]))
                solve_upper(factor, noise)
                _add_outer(missing, noise, m, scatter)
        else:
            for i in range(start, stop if m else start):
                for repeat in range(int(shares[i])):
                    for a in range(m):
                        noise[a] = rng.standard_normal()
                    solve_upper(factor, noise)
                    if repeat:
                        _add_outer(missing, noise, m, scatter)
                    else:
                        for a in range(m):
                            residuals[int(missing[a]), i] += noise[a] / math.sqrt(weights[i])
        start = stop


@helper
def _add_weighted_rows(residuals: Array, weights: Array, stats: Array) -> None:
    d, size = residuals.shape
    _, sums, scatter = _sums(stats, d)
    weighted = scratch(1, size)[0]
    stats[WEIGHT] += total(weights)
    for a in range(d):
        summed = lanes.zero()
        for start in range(0, size, lanes.ROWS):
            product = lanes.fma(
                lanes.load(weights, start), lanes.load(residuals[a], start), lanes.zero()
            )
            lanes.store(weighted, start, product)
            summed = lanes.fma(1.0, product, summed)
        sums[a] += lanes.total(summed)
        for b in range(a + 1):
            summed = lanes.zero()
            for start in range(0, size, lanes.ROWS):
                summed = lanes.fma(
                    lanes.load(weighted, start), lanes.load(residuals[b], start), summed
                )
            scatter[a, b] += lanes.total(summed)


@helper
def _members(block: Array, shares: Array, memory: Array, out: Array) -> int:
    """Copy the rows that have a share to the front, as a block of its own; return its size."""
    rows, count = scratch(1, shares.size)[0], 0
    for i in range(shares.size):
        rows[count] = i
        count += shares[i] != 0.0
    size = -(-count // lanes.ROWS) * lanes.ROWS
    members = matrix_at(memory, 0, block.shape[0], size)
    for i in range(size):  # padding repeats the last row, with no share
        row = np.uint64(rows[min(i, count - 1)])
        out[i] = shares[row] if i < count else 0.0
        for column in range(block.shape[0]):
            members[column, i] = block[column, row]
    return size


@helper
def _gather(
    block: Array, shares: Array, row: Array, stats: Array, rng: np.random.Generator | None
) -> None:
    """Add one component's statistics, drawing u and missing cells if there is an ``rng``."""
    d, size = block.shape[0] - 2, block.shape[1]
    residuals, vectors = scratch(d, size), scratch(2, size)
    weights, distances, nu = vectors[0], vectors[1], degrees_of_freedom(row, d)
    _residuals(block, row, residuals, weights)
    copy_into(weights, shares)
    copy_into(_sums(stats, d)[0], vector_at(row, 0, d))
    stats[COUNT] += total(shares)
    if nu < np.inf:
        _distances(_whitener(row, d), residuals, distances)
        for i in range(size):
            shape, rate = 0.5 * shares[i] * (nu + (d - block[d, i])), 0.5 * (nu + distances[i])
            if rng is None:
                weights[i] = shape / rate
            elif shares[i] > 0.0:
                weights[i] = max(rng.standard_gamma(shape), 1e-100) / rate
    if total(block[d]) > 0.0:
        scatter = _sums(stats, d)[2]
        _spread_missing(block, _whitener(row, d), shares, weights, residuals, scatter, rng)
    _add_weighted_rows(residuals, weights, stats)


@accumulate_kernel
def accumulate(block: Array, shares: Array, params: Array, stats: Array) -> None:
    for j in range(params.shape[0]):
        _gather(block, shares[j], params[j], stats[j], None)


@augment_kernel
def augment(
    block: Array, shares: Array, params: Array, stats: Array, rng: np.random.Generator
) -> None:
    columns, size = block.shape
    memory, own = scratch(columns, size), scratch(1, size)[0]
    for j in range(params.shape[0]):
        if columns * params.shape[0] < _WORTH_GATHERING:
            _gather(block, shares[j], params[j], stats[j], rng)
        else:
            size = _members(block, shares[j], memory, own)
            members = matrix_at(memory, 0, columns, size)
            _gather(members, vector_at(own, 0, size), params[j], stats[j], rng)


@helper
def _evidence_on_mu(stats: Array, params: Array, precision: Array, pull: Array) -> None:
    """Write the data's precision for mu, and their pull away from its current value."""
    d = pull.size
    own = scratch(d, d)
    fill(precision, 0.0)
    fill(pull, 0.0)
    for j in range(params.shape[0]):
        centre, sums, _ = _sums(stats[j], d)
        gram(_whitener(params[j], d), own)
        for a in range(d):
            for b in range(d):
                precision[a, b] += stats[j, WEIGHT] * own[a, b]
                pull[a] += own[a, b] * (sums[b] + stats[j, WEIGHT] * (centre[b] - params[j, b]))


@helper
def _add_scatter(stats: Array, params: Array, out: Array) -> None:
    """Add the sums of squares and products about the current means."""
    d = out.shape[0]
    for j in range(params.shape[0]):
        centre, sums, scatter = _sums(stats[j], d)
        for a in range(d):
            for b in range(a + 1):
                shift_a, shift_b = params[j, a] - centre[a], params[j, b] - centre[b]
                out[a, b] += scatter[a, b] - shift_a * sums[b] - shift_b * sums[a]
                out[a, b] += stats[j, WEIGHT] * shift_a * shift_b


@helper
def _assign_whitener(params: Array, numerator: Array, factor: Array) -> None:
    """Set W = numerator factor^-1, for lower-triangular matrices."""
    d = factor.shape[0]
    for a in range(d):
        solve_upper(factor, numerator[a])
        for b in range(d):
            assign(params, d + a * d + b, numerator[a, b])


@update_kernel
def draw_mu(stats: Array, params: Array, _: int, prior: Array, rng: np.random.Generator) -> None:
    d = prior.shape[1]
    precision, move = scratch(d, d), scratch(1, d)[0]
    _evidence_on_mu(stats, params, precision, move)
    for a in range(d):
        precision[a, a] += 1.0 / prior[1, a] ** 2
        move[a] += (prior[0, a] - params[0, a]) / prior[1, a] ** 2
    shift_by_gaussian(params, 0, precision, move, rng)


@update_kernel
def draw_cov(stats: Array, params: Array, d: int, prior: Array, rng: np.random.Generator) -> None:
    """Draw the precision from its Wishart conditional by Bartlett's decomposition."""
    scatter, bartlett = scratch(d, d), scratch(d, d)
    priors.wishart_scatter(prior, scatter)
    _add_scatter(stats, params, scatter)
    cholesky(scatter, None)
    degrees = 2.0 * prior[priors.SHAPE, 0] + pooled(stats, COUNT)
    fill(bartlett, 0.0)
    for a in range(d):
        bartlett[a, a] = math.sqrt(2.0 * rng.standard_gamma(0.5 * (degrees - d + a + 1)))
        for b in range(a):
            bartlett[a, b] = rng.standard_normal()
    _assign_whitener(params, bartlett, scatter)


@maximise_kernel
def maximise_mu(stats: Array, params: Array, _: int, floor: Array) -> bool:
    d = floor.size
    precision, move = scratch(d, d), scratch(1, d)[0]
    if pooled(stats, WEIGHT) > 1e-100:
        _evidence_on_mu(stats, params, precision, move)
        shift_by_gaussian(params, 0, precision, move, None)
    return False


@maximise_kernel
def maximise_cov(stats: Array, params: Array, d: int, floor: Array) -> bool:
    """The floors apply to each column's standard deviation given the columns before it."""
    cov, identity, count = scratch(d, d), scratch(d, d), max(pooled(stats, COUNT), 1e-100)
    fill(cov, 0.0)
    fill(identity, 0.0)
    _add_scatter(stats, params, cov)
    for a in range(d):
        identity[a, a] = 1.0
        for b in range(a + 1):
            cov[a, b] /= count
    collapsed = cholesky(cov, floor)
    _assign_whitener(params, identity, cov)
    return collapsed
