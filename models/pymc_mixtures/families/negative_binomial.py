"""Negative binomial components, with mean mu and variance mu + mu^2 / alpha."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable
from scipy import stats

from pymc_mixtures.families.base import Kernels, Link, Parameter, Priors
from pymc_mixtures.families.linear_kernels import linear_predictor
from pymc_mixtures.families.poisson import CountFamily, log_count
from pymc_mixtures.families.scales import weighted_moments
from pymc_mixtures.kernels import vectorised
from pymc_mixtures.kernels.interfaces import log_density_kernel
from pymc_mixtures.kernels.jit import Array, inlined, scratch
from pymc_mixtures.kernels.special import log_rising
from pymc_mixtures.priors import GivenPrior
from pymc_mixtures.supports import POSITIVE


@inlined
def _log_mass(block: Array, i: int, mu: float, alpha: float) -> float:
    y = block[0, i]
    ways = log_rising(alpha, y) - block[1, i]
    return (
        ways
        - alpha * vectorised.log1p(mu / alpha)
        - vectorised.count_times(y, vectorised.log1p(alpha / mu))
    )


@log_density_kernel
def log_density(block: Array, params: Array, out: Array) -> None:
    for j in range(params.shape[0]):
        mu, alpha = params[j, 0], params[j, 1]
        for i in range(block.shape[1]):
            out[j, i] += _log_mass(block, i, mu, alpha)


@log_density_kernel
def regression_log_density(block: Array, params: Array, out: Array) -> None:
    eta = scratch(1, block.shape[1])[0]
    for j in range(params.shape[0]):
        linear_predictor(block, 2, params[j], eta)
        alpha = params[j, params.shape[1] - 1]
        for i in range(eta.size):
            out[j, i] += _log_mass(block, i, vectorised.exp(eta[i]), alpha)


@dataclass(frozen=True)
class NegativeBinomial(CountFamily):
    """Components for overdispersed counts, with mean ``mu`` and shape ``alpha``.

    ``mu`` has the Poisson's default prior, and alpha ~ LogNormal(2, 2).

    Examples
    --------
    >>> family = pmm.families.NegativeBinomial()
    >>> mixture = pmm.MixtureDistribution([0.5, 0.5], family, mu=[2, 30], alpha=3)
    >>> mixture.predict_proba([25]).argmax(axis=1)
    array([1])
    """

    name = "negative_binomial"
    parameters = (Parameter("mu", POSITIVE), Parameter("alpha", POSITIVE, ceiling=1e6))
    kernels = Kernels(log_density, work=5.0)
    link = Link("mu", "log", log_count, regression_log_density, 8.0)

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
