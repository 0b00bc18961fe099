"""Poisson components: y ~ Poisson(mu)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable
from scipy import special, stats

from pymc_mixtures.families.base import Family, Kernels, Link, Parameter, Priors
from pymc_mixtures.families.linear_kernels import linear_predictor
from pymc_mixtures.families.scales import weighted_moments, whole_numbers
from pymc_mixtures.kernels import priors, vectorised
from pymc_mixtures.kernels.interfaces import (
    accumulate_kernel,
    log_density_kernel,
    maximise_kernel,
    update_kernel,
)
from pymc_mixtures.kernels.jit import Array, Kernel, assign, inlined, pooled, scratch
from pymc_mixtures.kernels.vectorised import dot, total
from pymc_mixtures.priors import CompiledPrior, LearnedScale
from pymc_mixtures.supports import POSITIVE

COUNT, SUM = range(2)
_LEAST_MEAN = 1e-12


@inlined
def _log_mass(block: Array, i: int, mu: float, log_mu: float) -> float:
    return block[0, i] * log_mu - mu - block[1, i]


@log_density_kernel
def log_density(block: Array, params: Array, out: Array) -> None:
    for j in range(params.shape[0]):
        mu, log_mu = params[j, 0], math.log(params[j, 0])
        for i in range(block.shape[1]):
            out[j, i] += _log_mass(block, i, mu, log_mu)


@log_density_kernel
def regression_log_density(block: Array, params: Array, out: Array) -> None:
    eta = scratch(1, block.shape[1])[0]
    for j in range(params.shape[0]):
        linear_predictor(block, 2, params[j], eta)
        for i in range(eta.size):
            out[j, i] += _log_mass(block, i, vectorised.exp(eta[i]), eta[i])


def log_count(_: Family, values: Array) -> Array:
    """Return counts on the log scale."""
    return np.log(values[:, 0] + 0.5)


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

    def guess(self, values: Array, shares: Array) -> dict[str, Any]:
        return {"mu": weighted_moments(values[:, 0], shares)[0] + 0.01}

    def mean(self, **params: Any) -> Any:
        return params["mu"]


@dataclass(frozen=True)
class Poisson(CountFamily):
    """Components for counts, with mean ``mu``.

    By default mu ~ Gamma(0.5, mu_rate) with mu_rate ~ Gamma(1, 2 m), where m is the mean count
    with half a count added to the total.

    Examples
    --------
    >>> family = pmm.families.Poisson()
    >>> mixture = pmm.MixtureDistribution([0.5, 0.5], family, mu=[1, 9])
    >>> mixture.predict_proba([7]).argmax(axis=1)
    array([1])
    """

    name = "poisson"
    parameters = (Parameter("mu", POSITIVE, powers={"lam": 1}),)
    kernels = Kernels(log_density, count_and_sum, 2, {"mu": maximise_mu})
    link = Link("mu", "log", log_count, regression_log_density, 1.5)

    def distribution(self, **params: Any) -> TensorVariable:
        return pm.Poisson.dist(**params)

    def conjugate_update(self, parameter: str, prior: CompiledPrior) -> Kernel | None:
        return draw_mu if prior.is_gamma_on(1) else None

    def moments(self, **params: Array) -> tuple[Any, Any, Any, Any]:
        return stats.poisson(params["mu"]).stats("mvsk")
