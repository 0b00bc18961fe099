"""The prior densities that the compiled engine knows.

A prior's arguments form a matrix with one row per argument and one column per element.
"""

import math

import numpy as np

from pymc_mixtures.kernels.interfaces import log_prior_kernel, update_kernel
from pymc_mixtures.kernels.jit import Array, helper, inlined
from pymc_mixtures.kernels.transforms import normalise_logs
from pymc_mixtures.kernels.vectorised import LOG_2PI

# Rows of the power-gamma prior: x^POWER ~ Gamma(SHAPE, RATE + LEARNED), where LEARNED is either
# zero or a hyperparameter with the prior Gamma(HYPER_SHAPE, HYPER_RATE).
SHAPE, RATE, POWER, LEARNED, HYPER_SHAPE, HYPER_RATE = range(6)


@inlined
def _log_normal(x: float, centre: float, scale: float) -> float:
    standardised = (x - centre) / scale
    return -0.5 * (standardised * standardised + LOG_2PI) - math.log(scale)


@inlined
def _log_gamma_of_log(log_x: float, shape: float, rate: float) -> float:
    """Return the density of log x for x ~ Gamma(shape, rate)."""
    return shape * (math.log(rate) + log_x) - rate * math.exp(log_x) - math.lgamma(shape)


@log_prior_kernel
def normal(value: Array, prior: Array) -> float:
    """Rows: mean, standard deviation."""
    result = 0.0
    for i in range(value.size):
        result += _log_normal(value[i], prior[0, i], prior[1, i])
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

    The children contribute (RATE + LEARNED)^m exp(-LEARNED statistic) for a whole number m.
    Picking one term of the binomial expansion leaves a Gamma distribution.
    """
    learned_share = prior[LEARNED, i] / (prior[RATE, i] + prior[LEARNED, i])
    shape = prior[HYPER_SHAPE, i]
    for _ in range(round(n_children * prior[SHAPE, i])):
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
