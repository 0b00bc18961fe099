"""Negative binomial components, with mean mu and variance mu + mu^2 / alpha."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable
from scipy import stats

from pymc_mixtures.families.base import (
    Kernels,
    Parameter,
    Priors,
)
from pymc_mixtures.families.poisson import CountFamily
from pymc_mixtures.families.scales import weighted_moments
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


@log_density_kernel
def log_density(block: Array, params: Array, out: Array) -> None:
    for j in range(params.shape[0]):
        mu, alpha = params[j, 0], params[j, 1]
        constant = -alpha * math.log1p(mu / alpha)
        log_odds = -math.log1p(alpha / mu)
        for i in range(block.shape[1]):
            y = block[0, i]
            out[j, i] += constant + log_rising(alpha, y) - block[1, i] + y * log_odds


@dataclass(frozen=True)
class NegativeBinomial(CountFamily):
    """Components for overdispersed counts, with mean ``mu`` and shape ``alpha``.

    ``mu`` has the Poisson's default prior, and alpha ~ LogNormal(2, 2).
    """

    name = "negative_binomial"
    parameters = (Parameter("mu", POSITIVE), Parameter("alpha", POSITIVE, ceiling=1e6))
    kernels = Kernels(log_density, work=5.0)

    def distribution(self, **params: Any) -> TensorVariable:
        return pm.NegativeBinomial.dist(**params)

    def default_priors(self, values: Array) -> Priors:
        return {**super().default_priors(values), "alpha": GivenPrior.of(pm.LogNormal, 2, 2)}

    def guess(self, values: Array, shares: Array) -> dict[str, Any]:
        mean, variance = weighted_moments(values[:, 0], shares)
        mu = mean + 0.01
        return {"mu": mu, "alpha": mu**2 / np.maximum(variance - mu, mu**2 / 50)}

    def moments(self, **params: Array) -> tuple[Any, Any, Any, Any]:
        alpha = params["alpha"]
        return stats.nbinom(alpha, alpha / (alpha + params["mu"])).stats("mvsk")
