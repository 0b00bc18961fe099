"""Weibull components, for which (y / beta)^alpha ~ Exponential(1)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable
from scipy import stats

from pymc_mixtures.families.base import Family, Kernels, Parameter, Priors
from pymc_mixtures.families.scales import Extent, weighted_moments
from pymc_mixtures.kernels import vectorised
from pymc_mixtures.kernels.interfaces import log_density_kernel
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.priors import GivenPrior, LearnedScale
from pymc_mixtures.supports import POSITIVE

_SD_OF_LOG = np.pi / np.sqrt(6)  # of log y, times alpha


@log_density_kernel
def log_density(block: Array, params: Array, out: Array) -> None:
    for j in range(params.shape[0]):
        log_beta, alpha, log_alpha = math.log(params[j, 0]), params[j, 1], math.log(params[j, 1])
        for i in range(block.shape[1]):
            log_hazard = alpha * (block[0, i] - log_beta)
            out[j, i] += log_alpha + log_hazard - block[0, i] - vectorised.exp(log_hazard)


@dataclass(frozen=True)
class Weibull(Family):
    """Positive components with scale ``beta`` and shape ``alpha``.

    log beta has the Normal's default prior on log y, and alpha^2, which is about the precision
    of log y, has that of the Normal's precision.

    Examples
    --------
    >>> family = pmm.families.Weibull()
    >>> mixture = pmm.MixtureDistribution([0.5, 0.5], family, beta=[1, 8], alpha=2)
    >>> mixture.predict_proba([6.0]).argmax(axis=1)
    array([1])
    """

    name = "weibull"
    parameters = (Parameter("beta", POSITIVE), Parameter("alpha", POSITIVE))
    location = "beta"
    requirement = "positive numbers"
    kernels = Kernels(log_density, work=1.6)

    def distribution(self, **params: Any) -> TensorVariable:
        return pm.Weibull.dist(**params)

    def default_priors(self, values: Array) -> Priors:
        centre, span, resolution = Extent.for_shape(np.log(values))
        return {
            "beta": GivenPrior.of(pm.LogNormal, centre, span),
            "alpha": LearnedScale.of_precision(2.0, span, resolution),
        }

    def allows(self, values: Array) -> Array:
        return values[:, 0] > 0

    def features(self, values: Array) -> Array:
        return np.log(values)

    def prepare(self, values: Array) -> Array:
        return np.log(values.T)

    def guess(self, values: Array, shares: Array) -> dict[str, Any]:
        mean, variance = weighted_moments(np.log(values[:, 0]), shares)
        alpha = _SD_OF_LOG / np.sqrt(variance)
        return {"beta": np.exp(mean + np.euler_gamma / alpha), "alpha": alpha}

    def widths(self, **params: Array) -> Array:
        return _SD_OF_LOG * params["beta"] / params["alpha"]

    def moments(self, **params: Array) -> tuple[Any, Any, Any, Any]:
        return stats.weibull_min(params["alpha"], scale=params["beta"]).stats("mvsk")
