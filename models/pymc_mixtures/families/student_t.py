"""Student-t components: y ~ StudentT(nu, mu, sigma)."""

import math
from dataclasses import dataclass
from typing import Any

import pymc as pm
from pytensor.tensor import TensorVariable
from scipy import stats

from pymc_mixtures.families import normal
from pymc_mixtures.families.base import Kernels, Link, Parameter, Priors
from pymc_mixtures.families.linear_kernels import residuals_of
from pymc_mixtures.kernels import vectorised
from pymc_mixtures.kernels.interfaces import log_density_kernel
from pymc_mixtures.kernels.jit import Array, inlined, scratch
from pymc_mixtures.kernels.special import log_rising
from pymc_mixtures.priors import GivenPrior
from pymc_mixtures.supports import POSITIVE

NU = Parameter("nu", POSITIVE, ceiling=1e5)
FIRST_NU = 8.0


@inlined
def _add_log_density(y: Array, mu: float, sigma: float, nu: float, out: Array) -> None:
    inverse_width, power = 1.0 / (sigma * math.sqrt(nu)), 0.5 * (nu + 1.0)
    constant = log_rising(0.5 * nu, 0.5) + math.log(inverse_width / math.sqrt(math.pi))
    for i in range(y.size):
        scaled = (y[i] - mu) * inverse_width
        out[i] += constant - power * vectorised.log1p(scaled * scaled)


@log_density_kernel
def log_density(block: Array, params: Array, out: Array) -> None:
    for j in range(params.shape[0]):
        _add_log_density(block[0], params[j, 0], params[j, 1], params[j, 2], out[j])


@log_density_kernel
def regression_log_density(block: Array, params: Array, out: Array) -> None:
    residuals, q = scratch(1, block.shape[1])[0], params.shape[1] - 2
    for j in range(params.shape[0]):
        residuals_of(block, params[j], residuals)
        _add_log_density(residuals, 0.0, params[j, q], params[j, q + 1], out[j])


def nu_prior() -> GivenPrior:
    """Return Gamma(2, 0.1), which reaches from Cauchy-like tails to Normal ones."""
    return GivenPrior.of(pm.Gamma, 2, 0.1)


@dataclass(frozen=True)
class StudentT(normal.LocationScale):
    """Heavy-tailed components with location ``mu``, scale ``sigma`` and ``nu`` degrees of freedom.

    ``mu`` and ``sigma`` have the Normal's default priors, and nu ~ Gamma(2, 0.1).

    Examples
    --------
    >>> family = pmm.families.StudentT()
    >>> mixture = pmm.MixtureDistribution([0.5, 0.5], family, mu=[0, 4], sigma=1, nu=3)
    >>> mixture.predict_proba([3.0]).argmax(axis=1)
    array([1])
    """

    name = "student_t"
    parameters = (normal.MU, normal.SIGMA, NU)
    kernels = Kernels(log_density, work=1.8)
    link = Link("mu", "identity", normal.prepared_response, regression_log_density, 2.0)

    def distribution(self, **params: Any) -> TensorVariable:
        return pm.StudentT.dist(**params)

    def default_priors(self, values: Array) -> Priors:
        return {**super().default_priors(values), "nu": nu_prior()}

    def guess(self, values: Array, shares: Array) -> dict[str, Any]:
        return super().guess(values, shares) | {"nu": FIRST_NU}

    def mean(self, **params: Any) -> Any:
        return params["mu"]

    def moments(self, **params: Array) -> tuple[Any, Any, Any, Any]:
        return stats.t(params["nu"], params["mu"], params["sigma"]).stats("mvsk")
