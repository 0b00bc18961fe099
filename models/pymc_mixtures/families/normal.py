"""Normal components: y ~ Normal(mu, sigma)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable

from pymc_mixtures.families.base import Family, Kernels, Parameter
from pymc_mixtures.kernels import priors
from pymc_mixtures.kernels.interfaces import (
    accumulate_kernel,
    log_density_kernel,
    maximise_kernel,
    update_kernel,
)
from pymc_mixtures.kernels.jit import Array, Kernel, helper, inlined, summing
from pymc_mixtures.kernels.vectorised import LOG_2PI
from pymc_mixtures.observations import resolution
from pymc_mixtures.priors import CompiledPrior, GivenPrior, LearnedScale, Prior
from pymc_mixtures.supports import POSITIVE, REAL

MU, SIGMA = range(2)
# Sums are of residuals about CENTRE: sums of y and y^2 lose every digit when |mu| >> sigma.
COUNT, SUM, SQUARES, CENTRE = range(4)

# A Normal narrower than this many rounding steps gains likelihood just by sitting on a step.
_NARROWEST = 0.6


@log_density_kernel
def log_density(block: Array, params: Array, out: Array) -> None:
    for j in range(params.shape[0]):
        mu, inverse_sigma = params[j, MU], 1.0 / params[j, SIGMA]
        constant = math.log(inverse_sigma) - 0.5 * LOG_2PI
        for i in range(block.shape[1]):
            standardised = (block[0, i] - mu) * inverse_sigma
            out[j, i] += constant - 0.5 * standardised * standardised


@inlined
def _residual(y: float, centre: float) -> float:
    """Subtract outside `_residual_sums`, where the compiler may not regroup it."""
    return y - centre


@summing
def _residual_sums(y: Array, shares: Array, centre: float) -> tuple[float, float, float]:
    count = first = second = 0.0
    for i in range(y.size):
        residual = _residual(y[i], centre)
        count += shares[i]
        first += shares[i] * residual
        second += shares[i] * residual * residual
    return count, first, second


@accumulate_kernel
def accumulate(block: Array, shares: Array, params: Array, stats: Array) -> None:
    for j in range(params.shape[0]):
        count, first, second = _residual_sums(block[0], shares[j], params[j, MU])
        stats[j, COUNT] += count
        stats[j, SUM] += first
        stats[j, SQUARES] += second
        stats[j, CENTRE] = params[j, MU]


@helper
def _evidence_on_mu(stats: Array, params: Array) -> tuple[float, float]:
    """Return the data's precision for mu, and their pull away from its current value."""
    precision = pull = 0.0
    for j in range(params.shape[0]):
        variance = params[j, SIGMA] ** 2
        precision += stats[j, COUNT] / variance
        pull += (stats[j, SUM] + stats[j, COUNT] * (stats[j, CENTRE] - params[j, MU])) / variance
    return precision, pull


@helper
def _evidence_on_sigma(stats: Array, params: Array) -> tuple[float, float]:
    """Return the number of rows and their sum of squares about the current means."""
    count = squares = 0.0
    for j in range(params.shape[0]):
        shift = params[j, MU] - stats[j, CENTRE]
        count += stats[j, COUNT]
        squares += stats[j, SQUARES] - shift * (2.0 * stats[j, SUM] - shift * stats[j, COUNT])
    return count, max(squares, 0.0)


@inlined
def _assign(params: Array, column: int, value: float) -> None:
    for j in range(params.shape[0]):
        params[j, column] = value


@update_kernel
def draw_mu(
    stats: Array, params: Array, column: int, prior: Array, rng: np.random.Generator
) -> None:
    precision, pull = _evidence_on_mu(stats, params)
    mu, prior_precision = params[0, MU], 1.0 / prior[1, 0] ** 2
    precision += prior_precision
    pull += prior_precision * (prior[0, 0] - mu)
    _assign(params, MU, mu + pull / precision + rng.standard_normal() / math.sqrt(precision))


@update_kernel
def draw_sigma(
    stats: Array, params: Array, column: int, prior: Array, rng: np.random.Generator
) -> None:
    count, squares = _evidence_on_sigma(stats, params)
    rate = prior[priors.RATE, 0] + prior[priors.LEARNED, 0] + 0.5 * squares
    # An empty component under a shape near zero can draw a precision that underflows.
    variate = max(rng.standard_gamma(prior[priors.SHAPE, 0] + 0.5 * count), 1e-200)
    _assign(params, SIGMA, math.sqrt(rate) / math.sqrt(variate))


@maximise_kernel
def maximise_mu(stats: Array, params: Array, column: int, floor: Array) -> bool:
    precision, pull = _evidence_on_mu(stats, params)
    if precision > 0.0:
        _assign(params, MU, params[0, MU] + pull / precision)
    return False


@maximise_kernel
def maximise_sigma(stats: Array, params: Array, column: int, floor: Array) -> bool:
    count, squares = _evidence_on_sigma(stats, params)
    sigma = math.sqrt(squares / count) if count > 0.0 else 0.0
    _assign(params, SIGMA, max(sigma, floor[0]))
    return sigma <= floor[0]


def _richardson_green(values: Array, floor: float) -> dict[str, Prior]:
    low, high = values.min(), values.max()
    span = high - low
    return {
        "mu": GivenPrior.of(pm.Normal, low + span / 2, span),
        "sigma": LearnedScale(2, -2.0, floor, hyper_shape=0.2, hyper_rate=10 / span**2),
    }


@dataclass(frozen=True)
class Normal(Family):
    """Normal components with mean ``mu`` and standard deviation ``sigma``.

    The default prior is Richardson and Green's (1997), with a floor set by the data's
    resolution d. For data of range R::

        mu ~ Normal(midrange, R)
        1 / sigma^2 ~ Gamma(2, d^2 / 2 + sigma_rate)
        sigma_rate ~ Gamma(0.2, 10 / R^2)
    """

    name = "normal"
    parameters = (
        Parameter("mu", REAL),
        Parameter("sigma", POSITIVE, powers={"variance": 2, "tau": -2}),
    )
    location = "mu"
    kernels = Kernels(log_density, accumulate, 4, {"mu": maximise_mu, "sigma": maximise_sigma})

    def distribution(self, **params: Any) -> TensorVariable:
        return pm.Normal.dist(**params)

    def default_priors(self, values: Array, k: int) -> dict[str, Prior]:
        return _richardson_green(values, floor=resolution(np.unique(values)) ** 2 / 2)

    def preset_priors(self, preset: str, values: Array) -> dict[str, Prior]:
        if preset == "richardson-green":
            return _richardson_green(values, floor=0.0)
        return super().preset_priors(preset, values)

    def conjugate_update(self, parameter: str, prior: CompiledPrior) -> Kernel | None:
        if parameter == "mu":
            return draw_mu if prior.density is priors.normal else None
        is_gamma = prior.density is priors.power_gamma
        return draw_sigma if is_gamma and (prior.arguments[priors.POWER] == -2).all() else None

    def floors(self, values: Array) -> dict[str, float]:
        return {"sigma": _NARROWEST * resolution(np.unique(values))}

    def moments(self, **params: Array) -> tuple[Any, Any, Any, Any]:
        return params["mu"], params["sigma"] ** 2, 0.0, 0.0
