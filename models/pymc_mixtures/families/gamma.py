"""Gamma components, with shape alpha and either the mean mu or the rate beta = alpha / mu."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable
from scipy import stats

from pymc_mixtures.families.base import Derived, Family, Kernels, Link, Parameter, Priors
from pymc_mixtures.families.linear_kernels import linear_predictor
from pymc_mixtures.families.scales import Extent, weighted_moments
from pymc_mixtures.kernels import vectorised
from pymc_mixtures.kernels.interfaces import log_density_kernel
from pymc_mixtures.kernels.jit import Array, inlined, scratch
from pymc_mixtures.priors import GivenPrior, LearnedScale
from pymc_mixtures.supports import POSITIVE

_ALPHA = Parameter("alpha", POSITIVE, ceiling=1e9)
_MEAN_FORM = (Parameter("mu", POSITIVE), _ALPHA)
_RATE_FORM = (Parameter("beta", POSITIVE, powers={"scale": -1}), _ALPHA)


@inlined
def _add_log_density(block: Array, alpha: float, beta: float, out: Array) -> None:
    constant = alpha * math.log(beta) - math.lgamma(alpha)
    for i in range(out.size):
        out[i] += constant + (alpha - 1.0) * block[1, i] - beta * block[0, i]


@log_density_kernel
def log_density_by_mean(block: Array, params: Array, out: Array) -> None:
    for j in range(params.shape[0]):
        _add_log_density(block, params[j, 1], params[j, 1] / params[j, 0], out[j])


@log_density_kernel
def log_density_by_rate(block: Array, params: Array, out: Array) -> None:
    for j in range(params.shape[0]):
        _add_log_density(block, params[j, 1], params[j, 0], out[j])


@log_density_kernel
def regression_log_density(block: Array, params: Array, out: Array) -> None:
    """y / mu has mean one."""
    scaled, eta = scratch(2, block.shape[1]), scratch(1, block.shape[1])[0]
    for j in range(params.shape[0]):
        linear_predictor(block, 2, params[j], eta)
        for i in range(eta.size):
            scaled[0, i], scaled[1, i] = vectorised.exp(block[1, i] - eta[i]), block[1, i] - eta[i]
            out[j, i] -= eta[i]
        alpha = params[j, params.shape[1] - 1]
        _add_log_density(scaled, alpha, alpha, out[j])


@dataclass(frozen=True)
class Gamma(Family):
    """Positive components with mean ``mu`` and shape ``alpha``; the rate ``beta`` is derived.

    Naming ``beta`` in ``priors``, ``shared`` or ``ordered`` makes it the parameter in place of
    ``mu``, as does ``by_rate=True``. log mu has the Normal's default prior on log y, and alpha,
    which is about the precision of log y, has that of the Normal's precision.

    Examples
    --------
    >>> family = pmm.families.Gamma()
    >>> mixture = pmm.MixtureDistribution([0.5, 0.5], family, mu=[1, 8], alpha=5)
    >>> mixture.predict_proba([6.0]).argmax(axis=1)
    array([1])
    """

    by_rate: bool = False

    name = "gamma"
    requirement = "positive numbers"
    link = Link("mu", "log", lambda _, values: np.log(values[:, 0]), regression_log_density, 1.8)

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return _RATE_FORM if self.by_rate else _MEAN_FORM

    @property
    def location(self) -> str | None:
        return None if self.by_rate else "mu"

    @property
    def derived(self) -> tuple[Derived, ...]:
        own, other = ("beta", "mu") if self.by_rate else ("mu", "beta")
        return (Derived(other, ("alpha", own), lambda alpha, divisor: alpha / divisor),)

    @property
    def kernels(self) -> Kernels:
        return Kernels(log_density_by_rate if self.by_rate else log_density_by_mean)

    def parameterised_by(self, names: Collection[str]) -> Self:
        return replace(self, by_rate=True) if {"beta", "scale"} & set(names) else self

    def _rate(self, params: Mapping[str, Any]) -> Any:
        return params["beta"] if self.by_rate else params["alpha"] / params["mu"]

    def distribution(self, **params: Any) -> TensorVariable:
        return pm.Gamma.dist(params["alpha"], self._rate(params))

    def default_priors(self, values: Array) -> Priors:
        centre, span, resolution = Extent.for_shape(np.log(values))
        alpha = LearnedScale.of_precision(1.0, span, resolution)
        if self.by_rate:  # the rate is unknown by as many orders of magnitude as alpha is
            return {"beta": GivenPrior.of(pm.LogNormal, -centre, span + 5), "alpha": alpha}
        return {"mu": GivenPrior.of(pm.LogNormal, centre, span), "alpha": alpha}

    def allows(self, values: Array) -> Array:
        return values[:, 0] > 0

    def features(self, values: Array) -> Array:
        return np.log(values)

    def prepare(self, values: Array) -> Array:
        return np.concatenate([values.T, np.log(values.T)])

    def guess(self, values: Array, shares: Array) -> dict[str, Any]:
        mean, variance = weighted_moments(values[:, 0], shares)
        return {"mu": mean, "beta": mean / variance, "alpha": mean**2 / variance}

    def widths(self, **params: Array) -> Array:
        return np.sqrt(params["alpha"]) / self._rate(params)

    def position(self, **params: Array) -> Array:
        return self.mean(**params)

    def mean(self, **params: Any) -> Any:
        return params["alpha"] / self._rate(params)

    def moments(self, **params: Array) -> tuple[Any, Any, Any, Any]:
        return stats.gamma(params["alpha"], scale=1 / self._rate(params)).stats("mvsk")
