"""Student-t components: y ~ StudentT(nu, mu, sigma)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable
from scipy import stats

from pymc_mixtures.families import normal
from pymc_mixtures.families.base import (
    NARROWEST,
    Family,
    Kernels,
    Parameter,
    Priors,
)
from pymc_mixtures.families.scales import Extent, weighted_moments
from pymc_mixtures.kernels import vectorised
from pymc_mixtures.kernels.interfaces import (
    log_density_kernel,
)
from pymc_mixtures.kernels.jit import (
    Array,
)
from pymc_mixtures.kernels.special import log_rising
from pymc_mixtures.priors import GivenPrior
from pymc_mixtures.supports import (
    POSITIVE,
)

NU = Parameter("nu", POSITIVE, ceiling=1e5)
FIRST_NU = 8.0


@log_density_kernel
def log_density(block: Array, params: Array, out: Array) -> None:
    for j in range(params.shape[0]):
        mu, sigma, nu = params[j, 0], params[j, 1], params[j, 2]
        inverse_width, power = 1.0 / (sigma * math.sqrt(nu)), 0.5 * (nu + 1.0)
        constant = log_rising(0.5 * nu, 0.5) + math.log(inverse_width / math.sqrt(math.pi))
        for i in range(block.shape[1]):
            scaled = (block[0, i] - mu) * inverse_width
            out[j, i] += constant - power * vectorised.log1p(scaled * scaled)


def nu_prior() -> GivenPrior:
    """Return Gamma(2, 0.1), which reaches from Cauchy-like tails to Normal ones."""
    return GivenPrior.of(pm.Gamma, 2, 0.1)


@dataclass(frozen=True)
class StudentT(Family):
    """Heavy-tailed components with location ``mu``, scale ``sigma`` and ``nu`` degrees of freedom.

    ``mu`` and ``sigma`` have the Normal's default priors, and nu ~ Gamma(2, 0.1).
    """

    name = "student_t"
    parameters = (normal.MU, normal.SIGMA, NU)
    location = "mu"
    kernels = Kernels(log_density, work=1.8)

    def distribution(self, **params: Any) -> TensorVariable:
        return pm.StudentT.dist(**params)

    def default_priors(self, values: Array) -> Priors:
        return {**normal.richardson_green(Extent.of_column(values)), "nu": nu_prior()}

    def guess(self, values: Array, shares: Array) -> dict[str, Any]:
        mean, variance = weighted_moments(values[:, 0], shares)
        return {"mu": mean, "sigma": np.sqrt(variance), "nu": FIRST_NU}

    def floors(self, resolutions: Array) -> dict[str, Any]:
        return {"sigma": NARROWEST * resolutions[0]}

    def widths(self, **params: Array) -> Array:
        return params["sigma"]

    def moments(self, **params: Array) -> tuple[Any, Any, Any, Any]:
        return stats.t(params["nu"], params["mu"], params["sigma"]).stats("mvsk")
