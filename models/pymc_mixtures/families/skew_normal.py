"""Skew-Normal components, with density 2 / sigma phi(x) Phi(alpha x) at x = (y - mu) / sigma."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable
from scipy import stats

from pymc_mixtures.families import normal
from pymc_mixtures.families.base import Kernels, Parameter, Priors
from pymc_mixtures.families.scales import weighted_moments
from pymc_mixtures.kernels.interfaces import log_density_kernel
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.kernels.special import log_normal_cdf
from pymc_mixtures.kernels.vectorised import LOG_2PI
from pymc_mixtures.priors import GivenPrior
from pymc_mixtures.supports import REAL

_MOST_SKEWNESS = 0.95  # the family's own limit is 0.9953


@log_density_kernel
def log_density(block: Array, params: Array, out: Array) -> None:
    for j in range(params.shape[0]):
        mu, inverse_sigma, alpha = params[j, 0], 1.0 / params[j, 1], params[j, 2]
        constant = math.log(2.0 * inverse_sigma) - 0.5 * LOG_2PI
        for i in range(block.shape[1]):
            x = (block[0, i] - mu) * inverse_sigma
            out[j, i] += constant - 0.5 * x * x + log_normal_cdf(alpha * x)


@dataclass(frozen=True)
class SkewNormal(normal.LocationScale):
    """Asymmetric components with location ``mu``, scale ``sigma`` and shape ``alpha``.

    ``mu`` and ``sigma`` have the Normal's default priors, and alpha ~ Normal(0, 5).

    Examples
    --------
    >>> family = pmm.families.SkewNormal()
    >>> mixture = pmm.MixtureDistribution([0.5, 0.5], family, mu=[0, 4], sigma=1, alpha=3)
    >>> mixture.predict_proba([5.0]).argmax(axis=1)
    array([1])
    """

    name = "skew_normal"
    parameters = (normal.MU, normal.SIGMA, Parameter("alpha", REAL, ceiling=1e3))
    kernels = Kernels(log_density, work=4.0)

    def distribution(self, **params: Any) -> TensorVariable:
        return pm.SkewNormal.dist(**params)

    def default_priors(self, values: Array) -> Priors:
        alpha = GivenPrior.of(pm.Normal, 0, 5)
        return {**super().default_priors(values), "alpha": alpha}

    def guess(self, values: Array, shares: Array) -> dict[str, Any]:
        """Match three moments, since EM cannot leave the stationary point at alpha = 0."""
        mean, variance = weighted_moments(values[:, 0], shares)
        standardised = (values[:, 0] - mean[..., None]) / np.sqrt(variance[..., None])
        skewness = (shares * standardised**2 * standardised).sum(-1) / (shares.sum(-1) + 1e-9)
        shift = np.cbrt(np.clip(skewness, -_MOST_SKEWNESS, _MOST_SKEWNESS) / (2 - np.pi / 2))
        delta = shift * np.sqrt(np.pi / 2 / (1 + shift**2))
        return {
            "mu": mean - shift * np.sqrt(variance),
            "sigma": np.sqrt(variance * (1 + shift**2)),
            "alpha": delta / np.sqrt(1 - delta**2),
        }

    def moments(self, **params: Array) -> tuple[Any, Any, Any, Any]:
        return stats.skewnorm(params["alpha"], params["mu"], params["sigma"]).stats("mvsk")
