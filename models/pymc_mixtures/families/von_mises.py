"""Von Mises components for angles, with density proportional to exp(kappa cos(y - mu))."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable

from pymc_mixtures.families.base import Family, Kernels, Parameter, Priors
from pymc_mixtures.families.scales import Extent, weighted_mean
from pymc_mixtures.kernels.interfaces import log_density_kernel
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.kernels.special import log_scaled_bessel_i0
from pymc_mixtures.kernels.vectorised import LOG_2PI
from pymc_mixtures.priors import GivenPrior, LearnedScale
from pymc_mixtures.supports import CIRCLE, POSITIVE


@log_density_kernel
def log_density(block: Array, params: Array, out: Array) -> None:
    """cos(x) - 1 = -2 sin^2(x / 2) keeps its digits when kappa is large."""
    for j in range(params.shape[0]):
        half_mu, kappa = 0.5 * params[j, 0], params[j, 1]
        cosine, sine = math.cos(half_mu), math.sin(half_mu)
        constant = -LOG_2PI - log_scaled_bessel_i0(kappa)
        for i in range(block.shape[1]):
            half_gap_sine = block[1, i] * cosine - block[0, i] * sine
            out[j, i] += constant - 2.0 * kappa * half_gap_sine * half_gap_sine


@dataclass(frozen=True)
class VonMises(Family):
    """Components for angles in radians, with direction ``mu`` and concentration ``kappa``.

    By default mu is uniform on the circle, and for data with resolution d,
    kappa ~ Gamma(1, d^2 / 2 + kappa_rate) with kappa_rate ~ Gamma(0.2, 1).

    Examples
    --------
    >>> family = pmm.families.VonMises()
    >>> mixture = pmm.MixtureDistribution([0.5, 0.5], family, mu=[0, 3], kappa=5)
    >>> mixture.predict_proba([-3.0]).argmax(axis=1)
    array([1])
    """

    name = "von_mises"
    parameters = (Parameter("mu", CIRCLE), Parameter("kappa", POSITIVE))
    location = "mu"
    requirement = "radians from -pi to pi (np.angle(np.exp(1j * y)) wraps others)"
    kernels = Kernels(log_density)

    def distribution(self, **params: Any) -> TensorVariable:
        return pm.VonMises.dist(**params)

    def default_priors(self, values: Array) -> Priors:
        floor = Extent.for_shape(values).resolution ** 2 / 2
        return {
            "mu": GivenPrior.of(pm.Uniform, -np.pi, np.pi),
            "kappa": LearnedScale(1, 1.0, floor, 0.2, 1.0),
        }

    def allows(self, values: Array) -> Array:
        return np.abs(values[:, 0]) <= np.pi

    def features(self, values: Array) -> Array:
        return np.hstack([np.cos(values), np.sin(values)])

    def prepare(self, values: Array) -> Array:
        return self.features(values / 2).T

    def guess(self, values: Array, shares: Array) -> dict[str, Any]:
        resultant = weighted_mean(np.exp(1j * values[:, 0]), shares)
        length = np.abs(resultant)
        least_variance = Extent.for_shape(values).resolution ** 2
        kappa = length * (2 - length**2) / (1 - length**2 + least_variance)
        return {"mu": np.angle(resultant), "kappa": np.maximum(kappa, 0.01)}

    def widths(self, **params: Array) -> Array:
        return params["kappa"] ** -0.5
