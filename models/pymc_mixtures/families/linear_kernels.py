"""Kernels for regression components.

A block holds the family's own prepared columns, then the offset, then q whitened design
columns. A component's row of parameters is its q coefficients on those, then its other
parameters. The updates here are those of Normal errors, with sigma last.
"""

import math

import numpy as np

from pymc_mixtures.kernels import priors
from pymc_mixtures.kernels.interfaces import accumulate_kernel, maximise_kernel, update_kernel
from pymc_mixtures.kernels.jit import (
    Array,
    assign,
    copy_into,
    fill,
    helper,
    matrix_at,
    pooled,
    scratch,
    vector_at,
    viewing,
)
from pymc_mixtures.kernels.linalg import shift_by_gaussian
from pymc_mixtures.kernels.vectorised import dot, total

# The statistics: these two, then centre[q], the design's products with the residuals [q], and
# with itself [q, q]. Residuals are about the coefficients in centre.
COUNT, SQUARES = range(2)
_RIDGE = 1e-10


@helper
def linear_predictor(block: Array, own_columns: int, row: Array, out: Array) -> None:
    """Write one component's linear predictor."""
    copy_into(out, block[own_columns])
    for term in range(block.shape[0] - own_columns - 1):
        coefficient, x = row[term], block[own_columns + 1 + term]
        for i in range(out.size):
            out[i] += coefficient * x[i]


@helper
def residuals_of(block: Array, row: Array, out: Array) -> None:
    """Write the residuals of a family with one prepared column."""
    linear_predictor(block, 1, row, out)
    for i in range(out.size):
        out[i] = block[0, i] - out[i]


@viewing
def _sums(stats: Array, q: int) -> tuple[Array, Array, Array]:
    return vector_at(stats, 2, q), vector_at(stats, 2 + q, q), matrix_at(stats, 2 + 2 * q, q, q)


@accumulate_kernel
def accumulate(block: Array, shares: Array, params: Array, stats: Array) -> None:
    q, vectors = params.shape[1] - 1, scratch(2, block.shape[1])
    residuals, weighted = vectors[0], vectors[1]
    for j in range(params.shape[0]):
        centre, pull, products = _sums(stats[j], q)
        copy_into(centre, vector_at(params[j], 0, q))
        residuals_of(block, params[j], residuals)
        for i in range(weighted.size):
            weighted[i] = shares[j, i] * residuals[i]
        stats[j, COUNT] += total(shares[j])
        stats[j, SQUARES] += dot(weighted, residuals)
        for a in range(q):
            for i in range(weighted.size):
                weighted[i] = shares[j, i] * block[2 + a, i]
            pull[a] += dot(weighted, residuals)
            for b in range(a + 1):
                products[a, b] += dot(weighted, block[2 + b])
                products[b, a] = products[a, b]


@helper
def _evidence(stats: Array, params: Array, first: int, precision: Array, pull: Array) -> None:
    """Write the data's precision for some coefficients, and their pull away from their values."""
    q = params.shape[1] - 1
    fill(precision, 0.0)
    fill(pull, 0.0)
    for j in range(params.shape[0]):
        (centre, sums, products), weight = _sums(stats[j], q), 1.0 / params[j, q] ** 2
        for a in range(pull.size):
            pull[a] += weight * sums[first + a]
            for b in range(q):
                pull[a] -= weight * products[first + a, b] * (params[j, b] - centre[b])
            for b in range(pull.size):
                precision[a, b] += weight * products[first + a, first + b]


@helper
def _sum_of_squares(stats: Array, params: Array) -> float:
    q, result = params.shape[1] - 1, pooled(stats, SQUARES)
    for j in range(params.shape[0]):
        centre, sums, products = _sums(stats[j], q)
        for a in range(q):
            shift = params[j, a] - centre[a]
            result -= 2.0 * shift * sums[a]
            for b in range(q):
                result += shift * products[a, b] * (params[j, b] - centre[b])
    return max(result, 0.0)


@update_kernel
def draw_coefficients(
    stats: Array, params: Array, first: int, prior: Array, rng: np.random.Generator
) -> None:
    size = prior.shape[1]
    precision, move = scratch(size, size), scratch(1, size)[0]
    _evidence(stats, params, first, precision, move)
    for term in range(size):
        mapping, weight = prior[priors.LINEAR_MAP + term], 1.0 / prior[1, term] ** 2
        gap = prior[0, term] - dot(mapping, vector_at(params, first, size))
        for a in range(size):
            move[a] += weight * mapping[a] * gap
            for b in range(size):
                precision[a, b] += weight * mapping[a] * mapping[b]
    shift_by_gaussian(params, first, precision, move, rng)


@update_kernel
def draw_sigma(stats: Array, params: Array, q: int, prior: Array, rng: np.random.Generator) -> None:
    shape, rate = 0.5 * pooled(stats, COUNT), 0.5 * _sum_of_squares(stats, params)
    assign(params, q, 1.0 / math.sqrt(priors.draw_gamma(prior, 0, shape, rate, rng)))


@maximise_kernel
def maximise_coefficients(stats: Array, params: Array, first: int, floor: Array) -> bool:
    size = floor.size
    precision, move = scratch(size, size), scratch(1, size)[0]
    _evidence(stats, params, first, precision, move)
    trace = 0.0
    for a in range(size):
        trace += precision[a, a]
    if trace > 0.0:
        for a in range(size):  # a component may hold no row of some level
            precision[a, a] += _RIDGE * trace
        shift_by_gaussian(params, first, precision, move, None)
    return False


@maximise_kernel
def maximise_sigma(stats: Array, params: Array, q: int, floor: Array) -> bool:
    count = pooled(stats, COUNT)
    sigma = math.sqrt(_sum_of_squares(stats, params) / count) if count > 0.0 else 0.0
    assign(params, q, max(sigma, floor[0]))
    return sigma <= floor[0]
