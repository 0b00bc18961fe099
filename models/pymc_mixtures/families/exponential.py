"""Exponential components: y ~ Exponential(lam)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable
from scipy import stats

from pymc_mixtures.families.base import NARROWEST, Family, Kernels, Parameter, Priors
from pymc_mixtures.families.poisson import COUNT, SUM, count_and_sum
from pymc_mixtures.families.scales import Extent, weighted_mean
from pymc_mixtures.kernels import priors
from pymc_mixtures.kernels.interfaces import log_density_kernel, maximise_kernel, update_kernel
from pymc_mixtures.kernels.jit import Array, Kernel, assign, pooled
from pymc_mixtures.priors import CompiledPrior, LearnedScale
from pymc_mixtures.supports import POSITIVE


@log_density_kernel
def log_density(block: Array, params: Array, out: Array) -> None:
    for j in range(params.shape[0]):
        lam, log_lam = params[j, 0], math.log(params[j, 0])
        for i in range(block.shape[1]):
            out[j, i] += log_lam - lam * block[0, i]


@update_kernel
def draw_lam(stats: Array, params: Array, _: int, prior: Array, rng: np.random.Generator) -> None:
    assign(params, 0, priors.draw_gamma(prior, 0, pooled(stats, COUNT), pooled(stats, SUM), rng))


@maximise_kernel
def maximise_lam(stats: Array, params: Array, _: int, floor: Array) -> bool:
    """The floor is on the mean, which zeros would take to nothing."""
    count = pooled(stats, COUNT)
    mean = pooled(stats, SUM) / count if count > 0.0 else 0.0
    assign(params, 0, 1.0 / max(mean, floor[0]))
    return mean <= floor[0]


@dataclass(frozen=True)
class Exponential(Family):
    """Non-negative components with rate ``lam``, listed by ascending mean, 1 / lam.

    For data with resolution d, lam ~ Gamma(1, d / 2 + lam_rate) and
    lam_rate ~ Gamma(0.5, 0.5 / mean(y)).

    Examples
    --------
    >>> family = pmm.families.Exponential()
    >>> mixture = pmm.MixtureDistribution([0.5, 0.5], family, lam=[2, 0.1])
    >>> mixture.predict_proba([6.0]).argmax(axis=1)
    array([1])
    """

    name = "exponential"
    parameters = (Parameter("lam", POSITIVE, powers={"scale": -1}),)
    location = "scale"
    requirement = "non-negative numbers"
    kernels = Kernels(log_density, count_and_sum, 2, {"lam": maximise_lam})

    def distribution(self, **params: Any) -> TensorVariable:
        return pm.Exponential.dist(**params)

    def default_priors(self, values: Array) -> Priors:
        floor = Extent.of_column(values).resolution / 2
        return {"lam": LearnedScale(1, 1.0, floor, 0.5, 0.5 / values.mean())}

    def allows(self, values: Array) -> Array:
        return values[:, 0] >= 0

    def features(self, values: Array) -> Array:
        return np.log(values + values[values > 0].min(initial=np.finfo(float).max))

    def conjugate_update(self, parameter: str, prior: CompiledPrior) -> Kernel | None:
        return draw_lam if prior.is_gamma_on(1) else None

    def guess(self, values: Array, shares: Array) -> dict[str, Any]:
        return {"lam": 1 / weighted_mean(values[:, 0], shares)}

    def floors(self, resolutions: Array) -> dict[str, Any]:
        return {"lam": NARROWEST * resolutions[0]}

    def widths(self, **params: Array) -> Array:
        return 1 / params["lam"]

    def moments(self, **params: Array) -> tuple[Any, Any, Any, Any]:
        return stats.expon(scale=1 / params["lam"]).stats("mvsk")
