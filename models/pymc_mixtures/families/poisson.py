"""Poisson components: y ~ Poisson(mu)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable
from scipy import special, stats

from pymc_mixtures.families.base import (
    Family,
    Kernels,
    Parameter,
    Priors,
)
from pymc_mixtures.families.scales import whole_numbers
from pymc_mixtures.kernels import priors
from pymc_mixtures.kernels.interfaces import (
    accumulate_kernel,
    log_density_kernel,
    maximise_kernel,
    update_kernel,
)
from pymc_mixtures.kernels.jit import (
    Array,
    Kernel,
    assign,
    pooled,
)
from pymc_mixtures.kernels.vectorised import dot, total
from pymc_mixtures.priors import CompiledPrior, LearnedScale
from pymc_mixtures.supports import (
    POSITIVE,
)

COUNT, SUM = range(2)
_LEAST_MEAN = 1e-12


@log_density_kernel
def log_density(block: Array, params: Array, out: Array) -> None:
    for j in range(params.shape[0]):
        mu, log_mu = params[j, 0], math.log(params[j, 0])
        for i in range(block.shape[1]):
            out[j, i] += block[0, i] * log_mu - mu - block[1, i]


@accumulate_kernel
def count_and_sum(block: Array, shares: Array, params: Array, stats: Array) -> None:
    for j in range(params.shape[0]):
        stats[j, COUNT] += total(shares[j])
        stats[j, SUM] += dot(shares[j], block[0])


@update_kernel
def draw_mu(stats: Array, params: Array, _: int, prior: Array, rng: np.random.Generator) -> None:
    assign(params, 0, priors.draw_gamma(prior, 0, pooled(stats, SUM), pooled(stats, COUNT), rng))


@maximise_kernel
def maximise_mu(stats: Array, params: Array, _: int, floor: Array) -> bool:
    if pooled(stats, COUNT) > 0.0:
        assign(params, 0, max(pooled(stats, SUM) / pooled(stats, COUNT), _LEAST_MEAN))
    return False


class CountFamily(Family):
    """A family for unbounded counts with mean ``mu``. Its kernels read y and log y!."""

    location = "mu"
    discrete = True
    requirement = "counts (0, 1, 2, ...)"

    def default_priors(self, values: Array) -> Priors:
        return {"mu": LearnedScale(0.5, 1.0, 0.0, 1.0, 2 * (values.sum() + 0.5) / len(values))}

    def allows(self, values: Array) -> Array:
        return whole_numbers(values[:, 0])

    def features(self, values: Array) -> Array:
        return np.sqrt(values)

    def prepare(self, values: Array) -> Array:
        return np.concatenate([values.T, special.gammaln(values.T + 1)])


@dataclass(frozen=True)
class Poisson(CountFamily):
    """Components for counts, with mean ``mu``.

    By default mu ~ Gamma(0.5, mu_rate) with mu_rate ~ Gamma(1, 2 m), where m is the mean count
    with half a count added to the total.
    """

    name = "poisson"
    parameters = (Parameter("mu", POSITIVE, powers={"lam": 1}),)
    kernels = Kernels(log_density, count_and_sum, 2, {"mu": maximise_mu})

    def distribution(self, **params: Any) -> TensorVariable:
        return pm.Poisson.dist(**params)

    def conjugate_update(self, parameter: str, prior: CompiledPrior) -> Kernel | None:
        return draw_mu if prior.is_gamma_on(1) else None

    def moments(self, **params: Array) -> tuple[Any, Any, Any, Any]:
        return stats.poisson(params["mu"]).stats("mvsk")
