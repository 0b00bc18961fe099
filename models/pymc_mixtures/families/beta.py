"""Beta components, by mean mu and concentration nu, or by alpha = mu nu and beta = (1 - mu) nu."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable
from scipy import special, stats

from pymc_mixtures.families.base import Derived, Family, Kernels, Parameter, Priors
from pymc_mixtures.families.scales import Extent, weighted_moments
from pymc_mixtures.kernels.interfaces import log_density_kernel
from pymc_mixtures.kernels.jit import Array, inlined
from pymc_mixtures.priors import GivenPrior, LearnedScale
from pymc_mixtures.supports import POSITIVE, Interval

_MEAN_FORM = (
    Parameter("mu", Interval(0.0, 1.0, "between 0 and 1")),
    Parameter("nu", POSITIVE, ceiling=1e9),
)
_SHAPE_FORM = (Parameter("alpha", POSITIVE, ceiling=1e9), Parameter("beta", POSITIVE, ceiling=1e9))
_SHAPES = (
    Derived("alpha", ("mu", "nu"), lambda mu, nu: mu * nu),
    Derived("beta", ("mu", "nu"), lambda mu, nu: (1 - mu) * nu),
)
_MEAN = (Derived("mu", ("alpha", "beta"), lambda alpha, beta: alpha / (alpha + beta)),)


@inlined
def _add_log_density(block: Array, alpha: float, beta: float, out: Array) -> None:
    constant = math.lgamma(alpha + beta) - math.lgamma(alpha) - math.lgamma(beta)
    for i in range(out.size):
        out[i] += constant + (alpha - 1.0) * block[0, i] + (beta - 1.0) * block[1, i]


@log_density_kernel
def log_density_by_mean(block: Array, params: Array, out: Array) -> None:
    for j in range(params.shape[0]):
        mu, nu = params[j, 0], params[j, 1]
        _add_log_density(block, mu * nu, (1.0 - mu) * nu, out[j])


@log_density_kernel
def log_density_by_shapes(block: Array, params: Array, out: Array) -> None:
    for j in range(params.shape[0]):
        _add_log_density(block, params[j, 0], params[j, 1], out[j])


@dataclass(frozen=True)
class Beta(Family):
    """Components for proportions, with mean ``mu`` and concentration ``nu`` = alpha + beta.

    Naming ``alpha`` or ``beta`` in ``priors``, ``shared`` or ``ordered`` makes those two the
    parameters, as does ``by_shapes=True``. By default mu ~ Beta(1, 1), and for data with
    resolution d, nu ~ Gamma(1, d^2 + nu_rate) with nu_rate ~ Gamma(0.2, 1). ``alpha`` and
    ``beta`` as parameters each have the prior of ``nu``.

    Examples
    --------
    >>> family = pmm.families.Beta()
    >>> mixture = pmm.MixtureDistribution([0.5, 0.5], family, mu=[0.2, 0.7], nu=20)
    >>> mixture.predict_proba([0.8]).argmax(axis=1)
    array([1])
    """

    by_shapes: bool = False

    name = "beta"
    requirement = "numbers strictly between 0 and 1"

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return _SHAPE_FORM if self.by_shapes else _MEAN_FORM

    @property
    def location(self) -> str | None:
        return None if self.by_shapes else "mu"

    @property
    def derived(self) -> tuple[Derived, ...]:
        return _MEAN if self.by_shapes else _SHAPES

    @property
    def kernels(self) -> Kernels:
        return Kernels(log_density_by_shapes if self.by_shapes else log_density_by_mean)

    def parameterised_by(self, names: Collection[str]) -> Self:
        return replace(self, by_shapes=True) if {"alpha", "beta"} & set(names) else self

    def _shapes(self, params: Mapping[str, Any]) -> list[Any]:
        if self.by_shapes:
            return [params["alpha"], params["beta"]]
        return [shape.formula(params["mu"], params["nu"]) for shape in _SHAPES]

    def distribution(self, **params: Any) -> TensorVariable:
        return pm.Beta.dist(*self._shapes(params))

    def default_priors(self, values: Array) -> Priors:
        learned = LearnedScale(1, 1.0, Extent.for_shape(values).resolution ** 2, 0.2, 1.0)
        if self.by_shapes:
            return {"alpha": learned, "beta": learned}
        return {"mu": GivenPrior.of(pm.Beta, 1, 1), "nu": learned}

    def allows(self, values: Array) -> Array:
        return (values[:, 0] > 0) & (values[:, 0] < 1)

    def features(self, values: Array) -> Array:
        return special.logit(values)

    def prepare(self, values: Array) -> Array:
        return np.concatenate([np.log(values.T), np.log1p(-values.T)])

    def guess(self, values: Array, shares: Array) -> dict[str, Any]:
        mu, variance = weighted_moments(values[:, 0], shares)
        nu = np.maximum(mu * (1 - mu) / variance - 1, 0.1)
        return {"mu": mu, "nu": nu, "alpha": mu * nu, "beta": (1 - mu) * nu}

    def position(self, **params: Array) -> Array:
        alpha, beta = self._shapes(params)
        return alpha / (alpha + beta)

    def widths(self, **params: Array) -> Array:
        return stats.beta.std(*self._shapes(params))

    def moments(self, **params: Array) -> tuple[Any, Any, Any, Any]:
        return stats.beta(*self._shapes(params)).stats("mvsk")
