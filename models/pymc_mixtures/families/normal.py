"""Normal components: y ~ Normal(mu, sigma).

The kernels take d independent columns, which may have missing cells, with one sigma each or
one for all. That makes them the diagonal and spherical multivariate Normal's too.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable

from pymc_mixtures.families.base import NARROWEST, Family, Kernels, Link, Parameter, Priors
from pymc_mixtures.families.linear_kernels import residuals_of
from pymc_mixtures.families.scales import Extent, weighted_moments
from pymc_mixtures.kernels import priors
from pymc_mixtures.kernels.interfaces import (
    accumulate_kernel,
    log_density_kernel,
    maximise_kernel,
    update_kernel,
)
from pymc_mixtures.kernels.jit import Array, Kernel, assign, helper, inlined, scratch, summing
from pymc_mixtures.kernels.vectorised import LOG_2PI
from pymc_mixtures.priors import CompiledPrior, GivenPrior, LearnedScale
from pymc_mixtures.supports import POSITIVE, REAL

# A column's sums are of residuals about CENTRE: sums of y and y^2 fail when |mu| >> sigma.
COUNT, SUM, SQUARES, CENTRE = range(4)
N_STATISTICS = 4

MU = Parameter("mu", REAL)
SIGMA = Parameter("sigma", POSITIVE, powers={"variance": 2, "tau": -2})


@inlined
def _sigma(params: Array, j: int, column: int, d: int) -> float:
    return params[j, min(d + column, params.shape[1] - 1)]


@inlined
def add_log_density(block: Array, params: Array, out: Array) -> None:
    d = block.shape[0]
    for j in range(params.shape[0]):
        for column in range(d):
            mu, inverse_sigma = params[j, column], 1.0 / _sigma(params, j, column, d)
            constant = math.log(inverse_sigma) - 0.5 * LOG_2PI
            for i in range(block.shape[1]):
                y = block[column, i]
                standardised = (y - mu) * inverse_sigma
                out[j, i] += 0.0 if math.isnan(y) else constant - 0.5 * standardised * standardised


@log_density_kernel
def log_density(block: Array, params: Array, out: Array) -> None:
    add_log_density(block, params, out)


@helper
def add_regression_log_density(block: Array, params: Array, out: Array) -> None:
    residuals, centred = scratch(1, block.shape[1]), scratch(1, 2)
    for j in range(params.shape[0]):
        residuals_of(block, params[j], residuals[0])
        centred[0, 0], centred[0, 1] = 0.0, params[j, params.shape[1] - 1]
        add_log_density(residuals, centred, out[j : j + 1])


@log_density_kernel
def regression_log_density(block: Array, params: Array, out: Array) -> None:
    add_regression_log_density(block, params, out)


def prepared_response(family: Family, values: Array) -> Array:
    """Return the first column that a family's kernels read."""
    return family.prepare(values)[0]


@inlined
def _residual(y: float, centre: float) -> float:
    """Subtract outside `_residual_sums`, where the compiler may not regroup it."""
    return 0.0 if math.isnan(y) else y - centre


@summing
def _residual_sums(y: Array, shares: Array, centre: float) -> tuple[float, float, float]:
    count = first = second = 0.0
    for i in range(y.size):
        residual, share = _residual(y[i], centre), shares[i]
        count += 0.0 if math.isnan(y[i]) else share
        first += share * residual
        second += share * residual * residual
    return count, first, second


@accumulate_kernel
def accumulate(block: Array, shares: Array, params: Array, stats: Array) -> None:
    for j in range(params.shape[0]):
        for column in range(block.shape[0]):
            count, first, second = _residual_sums(block[column], shares[j], params[j, column])
            at = column * N_STATISTICS
            stats[j, at + COUNT] += count
            stats[j, at + SUM] += first
            stats[j, at + SQUARES] += second
            stats[j, at + CENTRE] = params[j, column]


@helper
def _evidence_on_mu(stats: Array, params: Array, column: int) -> tuple[float, float]:
    """Return the data's precision for a column's mu, and their pull away from its value."""
    d, at = stats.shape[1] // N_STATISTICS, column * N_STATISTICS
    precision = pull = 0.0
    for j in range(params.shape[0]):
        count, variance = stats[j, at + COUNT], _sigma(params, j, column, d) ** 2
        precision += count / variance
        pull += (
            stats[j, at + SUM] + count * (stats[j, at + CENTRE] - params[j, column])
        ) / variance
    return precision, pull


@helper
def evidence_on_sigma(stats: Array, params: Array, which: int) -> tuple[float, float]:
    """Return the cells behind one of the sigmas, and their sum of squares about the means."""
    d = stats.shape[1] // N_STATISTICS
    count = squares = 0.0
    for j in range(params.shape[0]):
        for column in range(which, d if params.shape[1] == d + 1 else which + 1):
            at = column * N_STATISTICS
            shift, cells = params[j, column] - stats[j, at + CENTRE], stats[j, at + COUNT]
            count += cells
            squares += stats[j, at + SQUARES] - shift * (2.0 * stats[j, at + SUM] - shift * cells)
    return count, max(squares, 0.0)


@update_kernel
def draw_mu(stats: Array, params: Array, _: int, prior: Array, rng: np.random.Generator) -> None:
    for column in range(prior.shape[1]):
        precision, pull = _evidence_on_mu(stats, params, column)
        mu, prior_precision = params[0, column], 1.0 / prior[1, column] ** 2
        precision += prior_precision
        pull += prior_precision * (prior[0, column] - mu)
        assign(params, column, mu + pull / precision + rng.standard_normal() / math.sqrt(precision))


@update_kernel
def draw_sigma(
    stats: Array, params: Array, column: int, prior: Array, rng: np.random.Generator
) -> None:
    for i in range(prior.shape[1]):
        count, squares = evidence_on_sigma(stats, params, i)
        precision = priors.draw_gamma(prior, i, 0.5 * count, 0.5 * squares, rng)
        assign(params, column + i, 1.0 / math.sqrt(precision))


@maximise_kernel
def maximise_mu(stats: Array, params: Array, _: int, floor: Array) -> bool:
    for column in range(floor.size):
        precision, pull = _evidence_on_mu(stats, params, column)
        if precision > 0.0:
            assign(params, column, params[0, column] + pull / precision)
    return False


@maximise_kernel
def maximise_sigma(stats: Array, params: Array, column: int, floor: Array) -> bool:
    collapsed = False
    for i in range(floor.size):
        count, squares = evidence_on_sigma(stats, params, i)
        sigma = math.sqrt(squares / count) if count > 0.0 else 0.0
        assign(params, column + i, max(sigma, floor[i]))
        collapsed |= sigma <= floor[i]
    return collapsed


def kernels_for(d: int) -> Kernels:
    """Return the kernels for d independent columns."""
    maximisers = {"mu": maximise_mu, "sigma": maximise_sigma}
    return Kernels(log_density, accumulate, N_STATISTICS * d, maximisers, work=0.8 + 0.2 * d)


def conjugate_update(parameter: str, prior: CompiledPrior) -> Kernel | None:
    """A Normal prior on mu and a Gamma prior on the precision are conjugate."""
    if parameter == "mu":
        return draw_mu if prior.density is priors.normal else None
    return draw_sigma if prior.is_gamma_on(-2) else None


def richardson_green(extent: Extent) -> Priors:
    """Return the priors on mu and sigma that `Normal` documents."""
    return {
        "mu": GivenPrior.of(pm.Normal, extent.centre, extent.span),
        "sigma": LearnedScale.of_precision(-2.0, extent.span, extent.resolution),
    }


class LocationScale(Family):
    """A family on the whole line, with location ``mu`` and scale ``sigma``."""

    location = "mu"

    def default_priors(self, values: Array) -> Priors:
        return richardson_green(Extent.of_column(values))

    def guess(self, values: Array, shares: Array) -> dict[str, Any]:
        mean, variance = weighted_moments(values[:, 0], shares)
        return {"mu": mean, "sigma": np.sqrt(variance)}

    def floors(self, resolutions: Array) -> dict[str, Any]:
        return {"sigma": NARROWEST * resolutions[0]}

    def widths(self, **params: Array) -> Array:
        return params["sigma"]


@dataclass(frozen=True)
class Normal(LocationScale):
    """Normal components with mean ``mu`` and standard deviation ``sigma``.

    The default prior is Richardson and Green's (1997), with a floor set by the data's
    resolution d. For data of range R::

        mu ~ Normal(midrange, R)
        1 / sigma^2 ~ Gamma(2, d^2 / 2 + sigma_rate)
        sigma_rate ~ Gamma(0.2, 10 / R^2)

    Examples
    --------
    >>> family = pmm.families.Normal()
    >>> mixture = pmm.MixtureDistribution([0.5, 0.5], family, mu=[0, 4], sigma=1)
    >>> mixture.predict_proba([3.0]).argmax(axis=1)
    array([1])
    """

    name = "normal"
    parameters = (MU, SIGMA)
    kernels = kernels_for(1)
    link = Link(
        "mu", "identity", prepared_response, regression_log_density, 1.1, normal_errors=True
    )

    def distribution(self, **params: Any) -> TensorVariable:
        return pm.Normal.dist(**params)

    def preset_priors(self, preset: str, values: Array) -> Priors | None:
        no_floor = Extent.of_column(values)._replace(resolution=np.zeros(()))
        return richardson_green(no_floor) if preset == "richardson-green" else None

    def conjugate_update(self, parameter: str, prior: CompiledPrior) -> Kernel | None:
        return conjugate_update(parameter, prior)

    def mean(self, **params: Any) -> Any:
        return params["mu"]

    def moments(self, **params: Array) -> tuple[Any, Any, Any, Any]:
        return params["mu"], params["sigma"] ** 2, 0.0, 0.0
