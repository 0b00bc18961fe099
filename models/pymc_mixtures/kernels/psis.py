"""Pareto-smoothed leave-one-out densities (Vehtari et al. 2024).

The results are ArviZ's, whose loop over the rows costs several times the sampling.
"""

import math

import numpy as np

from pymc_mixtures.kernels import vectorised
from pymc_mixtures.kernels.jit import Array, entry, helper, scratch
from pymc_mixtures.kernels.transforms import normalise_logs
from pymc_mixtures.kernels.vectorised import dot, total

_PRIOR_SHAPE, _PRIOR_DRAWS = 0.5, 10


@helper
def _mean_log(rate: float, excess: Array, spare: Array) -> float:
    for i in range(excess.size):
        spare[i] = vectorised.log1p(-rate * excess[i])
    return total(spare) / excess.size


@helper
def _pareto_fit(excess: Array, spare: Array) -> tuple[float, float]:
    """Return the shape and scale of descending ``excess``, as Zhang and Stephens (2009)."""
    size = excess.size
    quartile = excess[size - 1 - int(size / 4 - 0.5)]
    if not quartile > excess[size - 1]:
        return np.nan, np.nan
    grid = scratch(2, 30 + int(math.sqrt(size)))
    rates, weights = grid[0], grid[1]
    for m in range(rates.size):
        rates[m] = 1.0 / excess[0] + (1.0 - math.sqrt(rates.size / (m + 0.5))) / (3.0 * quartile)
        shape = _mean_log(rates[m], excess, spare)
        weights[m] = size * (math.log(-rates[m] / shape) - shape)
    normalise_logs(weights)
    for m in range(rates.size):
        weights[m] = math.exp(weights[m])
    rate = dot(rates, weights)
    shape = _mean_log(rate, excess, spare)
    return (size * shape + _PRIOR_DRAWS * _PRIOR_SHAPE) / (size + _PRIOR_DRAWS), -shape / rate


@helper
def _log_mean_exp(logs: Array, highest: float, spare: Array) -> float:
    for i in range(logs.size):
        spare[i] = vectorised.exp(logs[i] - highest)
    return highest + math.log(total(spare) / logs.size)


@entry
def smooth(log_densities: Array, highest: Array, tail: Array, weights: Array, out: Array) -> None:
    """Write each row's elpd, Pareto k and effective parameters to ``out[3, row]``.

    ``log_densities[row, draw]`` starts with the lowest in ascending order, one more than the tail
    has. ``tail[2, size]`` and ``weights[draw]`` are scratch.
    """
    excess, spare, size = tail[0], tail[1], tail.shape[1]
    for row in range(log_densities.shape[0]):
        logs = log_densities[row]
        mean_density = _log_mean_exp(logs, highest[row], weights)
        for i in range(logs.size):
            weights[i] = vectorised.exp(logs[0] - logs[i])
        for i in range(size):
            excess[i] = weights[i] - weights[size]
        shape, scale = _pareto_fit(excess, spare)
        # A weight times its density is the lowest density, until the weight is smoothed.
        weighted = float(logs.size)
        for i in range(size if math.isfinite(shape) else 0):
            quantile = scale / shape * math.expm1(-shape * math.log((i + 0.5) / size))
            weights[i] = min(weights[size] + quantile, 1.0)
            weighted += weights[i] * math.exp(min(logs[i] - logs[0], 700.0)) - 1.0
        out[0, row] = logs[0] + math.log(weighted / total(weights))
        # A density that is the same under every draw needs no weights.
        unfitted = 0.0 if logs[size] - logs[0] < 0.01 else np.inf
        out[1, row] = shape if math.isfinite(shape) and weights[size] > 0.0 else unfitted
        out[2, row] = mean_density - out[0, row]
