"""Kernels that the multivariate Normal and Student-t share, missing cells included.

A component's row of parameters is mu[d], then the lower-triangular W[d, d] with
cov = (W'W)^-1, then, for the Student-t only, nu. A block holds the d columns, with NaN in
missing cells, and then each row's number of missing cells.

A Student-t row is Normal with covariance cov / u given u ~ Gamma(nu / 2, nu / 2), so both
families have the same statistics once rows are weighted by u.
"""

import math

import numpy as np

from pymc_mixtures.kernels import priors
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
from pymc_mixtures.kernels.linalg import cholesky, gram, log_diagonal, solve_lower, solve_upper
from pymc_mixtures.kernels.vectorised import dot, total

# The statistics: these two, then centre[d], sum[d] and the lower half of scatter[d, d].
COUNT, WEIGHT = range(2)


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


@helper
def _complete(block: Array, i: int, precision: Array, residuals: Array, memory: Array) -> int:
    """Set row i's missing residuals to their conditional mean, and return their number m.

    ``memory[0]`` is left with their columns, and from ``memory[2]`` on, with the m x m Cholesky
    factor of their conditional precision.
    """
    d, m = precision.shape[0], 0
    missing, pull = memory[0], memory[1]
    for a in range(d):
        if math.isnan(block[a, i]):
            missing[m], residuals[a, i] = a, 0.0
            m += 1
    factor = matrix_at(memory, 2 * d, m, m)
    for a in range(m):
        pull[a] = 0.0
        for b in range(d):
            pull[a] -= precision[int(missing[a]), b] * residuals[b, i]
        for b in range(a + 1):
            factor[a, b] = precision[int(missing[a]), int(missing[b])]
    cholesky(factor, None)
    solve_lower(factor, pull)
    solve_upper(factor, pull)
    for a in range(m):
        residuals[int(missing[a]), i] = pull[a]
    return m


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
        precision, memory = scratch(d, d), scratch(d + 2, d)
        gram(_whitener(row, d), precision)
        for i in range(size):
            if block[d, i] > 0.0:
                m = _complete(block, i, precision, residuals, memory)
                log_heights[i] -= log_diagonal(matrix_at(memory, 2 * d, m, m))


@helper
def _distances(whitener: Array, residuals: Array, out: Array) -> None:
    """Write squared Mahalanobis distances, taking four columns a pass to save on stores."""
    d, size = residuals.shape
    whitened = scratch(1, size)[0]
    fill(out, 0.0)
    for a in range(d):
        fill(whitened, 0.0)
        for b in range(0, a + 1, 4):
            one, two, three = min(b + 1, a), min(b + 2, a), min(b + 3, a)
            w0, w1 = whitener[a, b], whitener[a, one] * (b + 1 <= a)
            w2, w3 = whitener[a, two] * (b + 2 <= a), whitener[a, three] * (b + 3 <= a)
            r0, r1, r2, r3 = residuals[b], residuals[one], residuals[two], residuals[three]
            for i in range(size):
                whitened[i] += w0 * r0[i] + w1 * r1[i] + w2 * r2[i] + w3 * r3[i]
        for i in range(size):
            out[i] += whitened[i] * whitened[i]


@helper
def measure(block: Array, row: Array, distances: Array, log_heights: Array) -> None:
    """Write each row's squared distance and log height, both for its observed cells."""
    d = block.shape[0] - 1
    residuals = scratch(d, block.shape[1])
    _residuals(block, row, residuals, log_heights)
    _distances(_whitener(row, d), residuals, distances)


@helper
def _add_conditional_covariance(memory: Array, m: int, share: float, scatter: Array) -> None:
    missing, column = memory[0], memory[1]
    factor = matrix_at(memory, 2 * memory.shape[1], m, m)
    for b in range(m):
        fill(column, 0.0)
        column[b] = share
        solve_lower(factor, column)
        solve_upper(factor, column)
        for a in range(b, m):
            scatter[int(missing[a]), int(missing[b])] += column[a]


@helper
def _add_drawn_row(
    residuals: Array,
    i: int,
    memory: Array,
    m: int,
    u: float,
    stats: Array,
    rng: np.random.Generator,
) -> None:
    d = residuals.shape[0]
    _, sums, scatter = _sums(stats, d)
    drawn, noise = scratch(1, d)[0], memory[1]
    for a in range(m):
        noise[a] = rng.standard_normal() / math.sqrt(u)
    solve_upper(matrix_at(memory, 2 * d, m, m), noise)
    for a in range(d):
        drawn[a] = residuals[a, i]
    for a in range(m):
        drawn[int(memory[0, a])] += noise[a]
    stats[WEIGHT] += u
    for a in range(d):
        sums[a] += u * drawn[a]
        for b in range(a + 1):
            scatter[a, b] += u * drawn[a] * drawn[b]


@helper
def _add_weighted_rows(residuals: Array, weights: Array, stats: Array) -> None:
    d, size = residuals.shape
    _, sums, scatter = _sums(stats, d)
    weighted = scratch(1, size)[0]
    stats[WEIGHT] += total(weights)
    for a in range(d):
        for i in range(size):
            weighted[i] = weights[i] * residuals[a, i]
        sums[a] += total(weighted)
        for b in range(a + 1):
            scatter[a, b] += dot(weighted, residuals[b])


@helper
def _gather(
    block: Array, shares: Array, row: Array, stats: Array, rng: np.random.Generator | None
) -> None:
    """Add one component's statistics, drawing u and missing cells if there is an ``rng``."""
    d, size = block.shape[0] - 1, block.shape[1]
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
                weights[i] = rng.standard_gamma(shape) / rate
    if total(block[d]) > 0.0:
        precision, memory = scratch(d, d), scratch(d + 2, d)
        gram(_whitener(row, d), precision)
        for i in range(size):
            if block[d, i] == 0.0 or shares[i] == 0.0:
                continue
            m = _complete(block, i, precision, residuals, memory)
            if rng is None:
                _add_conditional_covariance(memory, m, shares[i], _sums(stats, d)[2])
            else:
                weights[i] = 0.0
                for _ in range(int(shares[i])):
                    u = 1.0
                    if nu < np.inf:
                        u = 2.0 * rng.standard_gamma(0.5 * (nu + (d - m))) / (nu + distances[i])
                    _add_drawn_row(residuals, i, memory, m, u, stats, rng)
    _add_weighted_rows(residuals, weights, stats)


@accumulate_kernel
def accumulate(block: Array, shares: Array, params: Array, stats: Array) -> None:
    for j in range(params.shape[0]):
        _gather(block, shares[j], params[j], stats[j], None)


@augment_kernel
def augment(
    block: Array, shares: Array, params: Array, stats: Array, rng: np.random.Generator
) -> None:
    for j in range(params.shape[0]):
        _gather(block, shares[j], params[j], stats[j], rng)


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
    cholesky(precision, None)
    solve_lower(precision, move)
    for a in range(d):
        move[a] += rng.standard_normal()
    solve_upper(precision, move)
    for a in range(d):
        assign(params, a, params[0, a] + move[a])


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
        cholesky(precision, None)
        solve_lower(precision, move)
        solve_upper(precision, move)
        for a in range(d):
            assign(params, a, params[0, a] + move[a])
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
