"""The prior densities that the compiled engine knows.

A prior's arguments form a matrix with one row per argument and one column per element.
"""

import math

import numpy as np

from pymc_mixtures.kernels.interfaces import log_prior_kernel, update_kernel
from pymc_mixtures.kernels.jit import Array, helper, inlined, matrix_at, scratch
from pymc_mixtures.kernels.linalg import cholesky, log_diagonal
from pymc_mixtures.kernels.special import log_scaled_bessel_i0
from pymc_mixtures.kernels.transforms import normalise_logs
from pymc_mixtures.kernels.vectorised import LOG_2PI, dot

# Rows of the power-gamma prior: x^POWER ~ Gamma(SHAPE, RATE + LEARNED), where LEARNED is either
# zero or a hyperparameter with the prior Gamma(HYPER_SHAPE, HYPER_RATE).
SHAPE, RATE, POWER, LEARNED, HYPER_SHAPE, HYPER_RATE = range(6)
# The inverse-Wishart prior has the same rows, then a matrix M from this row on:
# cov^-1 ~ Wishart(2 SHAPE, (2 (M + diag(RATE + LEARNED)))^-1).
SCALE_MATRIX = 6
# The linear Normal prior has rows of means and standard deviations, then a matrix from this row on.
LINEAR_MAP = 2


@inlined
def _log_normal(x: float, centre: float, scale: float) -> float:
    standardised = (x - centre) / scale
    return -0.5 * (standardised * standardised + LOG_2PI) - math.log(scale)


@inlined
def _log_gamma_of_log(log_x: float, shape: float, rate: float) -> float:
    """Return the density of log x for x ~ Gamma(shape, rate)."""
    return shape * (math.log(rate) + log_x) - rate * math.exp(log_x) - math.lgamma(shape)


@log_prior_kernel
def flat(value: Array, prior: Array) -> float:
    """Stands in for a prior whose density the caller adds."""
    return 0.0


@log_prior_kernel
def normal(value: Array, prior: Array) -> float:
    """Rows: mean, standard deviation."""
    result = 0.0
    for i in range(value.size):
        result += _log_normal(value[i], prior[0, i], prior[1, i])
    return result


@log_prior_kernel
def linear_normal(value: Array, prior: Array) -> float:
    """Independent Normals on the coefficients that the matrix makes of ``value``."""
    result = 0.0
    for i in range(value.size):
        result += _log_normal(dot(prior[LINEAR_MAP + i], value), prior[0, i], prior[1, i])
    return result


@log_prior_kernel
def zero_sum_normal(value: Array, prior: Array) -> float:
    """Rows: zeros, and one standard deviation. The density is that within the plane."""
    result = -_log_normal(0.0, 0.0, prior[1, 0])
    for i in range(value.size):
        result += _log_normal(value[i], 0.0, prior[1, 0])
    return result


@log_prior_kernel
def lognormal(value: Array, prior: Array) -> float:
    """Rows: mean and standard deviation of the logarithm."""
    result = 0.0
    for i in range(value.size):
        log_x = math.log(value[i])
        result += _log_normal(log_x, prior[0, i], prior[1, i]) - log_x
    return result


@log_prior_kernel
def uniform(value: Array, prior: Array) -> float:
    """Rows: lower bound, upper bound."""
    result = 0.0
    for i in range(value.size):
        if not prior[0, i] <= value[i] <= prior[1, i]:
            return -np.inf
        result -= math.log(prior[1, i] - prior[0, i])
    return result


@log_prior_kernel
def beta(value: Array, prior: Array) -> float:
    """Rows: alpha, beta."""
    result = 0.0
    for i in range(value.size):
        a, b = prior[0, i], prior[1, i]
        result += (a - 1.0) * math.log(value[i]) + (b - 1.0) * math.log1p(-value[i])
        result += math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b)
    return result


@log_prior_kernel
def power_gamma(value: Array, prior: Array) -> float:
    """Gamma, InverseGamma, Exponential and HalfNormal, on a scale or on any power of it."""
    result = 0.0
    for i in range(value.size):
        log_x, power = math.log(value[i]), prior[POWER, i]
        rate = prior[RATE, i] + prior[LEARNED, i]
        result += _log_gamma_of_log(power * log_x, prior[SHAPE, i], rate)
        result += math.log(abs(power)) - log_x
    return result


@log_prior_kernel
def learned_rate(value: Array, prior: Array) -> float:
    """Return the hyperprior's density; ``prior`` holds the rows of the power-gamma below it."""
    result = 0.0
    for i in range(value.size):
        log_x = math.log(value[i])
        result += _log_gamma_of_log(log_x, prior[HYPER_SHAPE, i], prior[HYPER_RATE, i]) - log_x
    return result


@log_prior_kernel
def dirichlet(value: Array, prior: Array) -> float:
    """Row: concentrations. ``value`` holds log probabilities."""
    result = total = 0.0
    for i in range(value.size):
        result += (prior[0, i] - 1.0) * value[i] - math.lgamma(prior[0, i])
        total += prior[0, i]
    return result + math.lgamma(total)


@log_prior_kernel
def von_mises(value: Array, prior: Array) -> float:
    """Rows: mean direction, concentration."""
    result = 0.0
    for i in range(value.size):
        kappa = prior[1, i]
        result += kappa * (math.cos(value[i] - prior[0, i]) - 1.0)
        result -= LOG_2PI + log_scaled_bessel_i0(kappa)
    return result


@helper
def wishart_scatter(prior: Array, out: Array) -> None:
    """Write the inverse-Wishart prior's scale matrix: its sum of squares, as if from data."""
    for a in range(out.shape[0]):
        for b in range(out.shape[0]):
            out[a, b] = 2.0 * prior[SCALE_MATRIX + a, b]
        out[a, a] += 2.0 * (prior[RATE, a] + prior[LEARNED, a])


@log_prior_kernel
def inverse_wishart(value: Array, prior: Array) -> float:
    """``value`` holds the lower-triangular W of cov = (W'W)^-1."""
    d, shape = prior.shape[1], prior[SHAPE, 0]
    whitener, root = matrix_at(value, 0, d, d), scratch(d, d)
    wishart_scatter(prior, root)
    cholesky(root, None)
    result = 2.0 * shape * log_diagonal(root) + (2.0 * shape + d + 1) * log_diagonal(whitener)
    result -= shape * d * math.log(2.0) + 0.25 * d * (d - 1) * math.log(math.pi)
    for a in range(d):
        result -= math.lgamma(shape - 0.5 * a)
        for b in range(a + 1):
            product = 0.0
            for c in range(b, a + 1):
                product += whitener[a, c] * root[c, b]
            result -= 0.5 * product * product
    return result


@helper
def draw_gamma(prior: Array, i: int, shape: float, rate: float, rng: np.random.Generator) -> float:
    """Draw x^POWER for element i of a power-gamma prior, given the data's shape and rate."""
    # An empty component under a shape near zero can draw a variate that underflows.
    variate = max(rng.standard_gamma(prior[SHAPE, i] + shape), 1e-100)
    return variate / (prior[RATE, i] + prior[LEARNED, i] + rate)


@update_kernel
def draw_power_gamma(
    stats: Array, params: Array, column: int, prior: Array, rng: np.random.Generator
) -> None:
    """Draw the parameter of a component that has no rows."""
    for i in range(prior.shape[1]):
        params[0, column + i] = draw_gamma(prior, i, 0.0, 0.0, rng) ** (1.0 / prior[POWER, i])


@helper
def draw_log_dirichlet(counts: Array, prior: Array, out: Array, rng: np.random.Generator) -> None:
    """Draw log probabilities from Dirichlet(prior + counts)."""
    for i in range(out.size):
        shape = prior[0, i] + counts[i]
        if shape >= 1.0:
            out[i] = math.log(rng.standard_gamma(shape))
        else:  # Gamma(a) is Gamma(a + 1) U^(1/a), whose logarithm does not underflow
            out[i] = math.log(rng.standard_gamma(shape + 1.0))
            out[i] += math.log(1.0 - rng.random()) / shape
    normalise_logs(out)


@helper
def draw_learned_rate(
    prior: Array, i: int, n_children: int, statistic: float, rng: np.random.Generator
) -> None:
    """Draw element i of the hyperparameter, given the sum of its children's Gamma variates.

    The children contribute (RATE + LEARNED)^m exp(-LEARNED statistic), where m is a whole
    number unless RATE is zero. Picking one term of the binomial expansion leaves a Gamma.
    """
    shape, exponent = prior[HYPER_SHAPE, i], n_children * prior[SHAPE, i]
    if prior[RATE, i] == 0.0:
        shape += exponent
    else:
        learned_share = prior[LEARNED, i] / (prior[RATE, i] + prior[LEARNED, i])
        for _ in range(round(exponent)):
            shape += rng.random() < learned_share
    prior[LEARNED, i] = rng.standard_gamma(shape) / (prior[HYPER_RATE, i] + statistic)


@update_kernel
def update_learned_rate(
    stats: Array, params: Array, column: int, prior: Array, rng: np.random.Generator
) -> None:
    """Draw the hyperparameter of a power-gamma prior on the parameter at ``column``."""
    for i in range(prior.shape[1]):
        statistic = 0.0
        for j in range(params.shape[0]):
            statistic += params[j, column + i] ** prior[POWER, i]
        draw_learned_rate(prior, i, params.shape[0], statistic, rng)


@update_kernel
def update_learned_scatter(
    stats: Array, params: Array, column: int, prior: Array, rng: np.random.Generator
) -> None:
    """Draw the hyperparameters of an inverse-Wishart prior, whose matrix M must be zero."""
    d = prior.shape[1]
    for i in range(d):
        statistic = 0.0
        for j in range(params.shape[0]):
            for a in range(i, d):
                statistic += params[j, column + a * d + i] ** 2
        draw_learned_rate(prior, i, params.shape[0], statistic, rng)
