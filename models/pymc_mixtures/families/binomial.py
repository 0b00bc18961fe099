"""Binomial components: y ~ Binomial(trials, p)."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Self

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
from pymc_mixtures.kernels.vectorised import count_times, dot
from pymc_mixtures.priors import CompiledPrior, GivenPrior
from pymc_mixtures.supports import PROBABILITY

SUCCESSES, FAILURES, LOG_WAYS = range(3)
TRIALS = "trials"
_EDGE = 1e-15


@inlined
def _log_mass(block: Array, i: int, log_p: float, log_q: float) -> float:
    outcomes = count_times(block[SUCCESSES, i], log_p) + count_times(block[FAILURES, i], log_q)
    return block[LOG_WAYS, i] + outcomes


@log_density_kernel
def log_density(block: Array, params: Array, out: Array) -> None:
    for j in range(params.shape[0]):
        log_p, log_q = math.log(params[j, 0]), math.log1p(-params[j, 0])
        for i in range(block.shape[1]):
            out[j, i] += _log_mass(block, i, log_p, log_q)


@log_density_kernel
def regression_log_density(block: Array, params: Array, out: Array) -> None:
    eta = scratch(1, block.shape[1])[0]
    for j in range(params.shape[0]):
        linear_predictor(block, 3, params[j], eta)
        for i in range(eta.size):
            softening = vectorised.log1p(vectorised.exp(-abs(eta[i])))
            out[j, i] += _log_mass(
                block, i, min(eta[i], 0.0) - softening, min(-eta[i], 0.0) - softening
            )


def _empirical_logit(family: Family, values: Array) -> Array:
    return special.logit(family.features(values)[:, 0])


@accumulate_kernel
def accumulate(block: Array, shares: Array, params: Array, stats: Array) -> None:
    for j in range(params.shape[0]):
        stats[j, SUCCESSES] += dot(shares[j], block[SUCCESSES])
        stats[j, FAILURES] += dot(shares[j], block[FAILURES])


@inlined
def _assign_share(params: Array, successes: float, failures: float) -> None:
    if successes + failures > 0.0:
        assign(params, 0, min(max(successes / (successes + failures), _EDGE), 1.0 - _EDGE))


@update_kernel
def draw_p(stats: Array, params: Array, _: int, prior: Array, rng: np.random.Generator) -> None:
    successes = rng.standard_gamma(prior[0, 0] + pooled(stats, SUCCESSES))
    _assign_share(params, successes, rng.standard_gamma(prior[1, 0] + pooled(stats, FAILURES)))


@maximise_kernel
def maximise_p(stats: Array, params: Array, _: int, floor: Array) -> bool:
    _assign_share(params, pooled(stats, SUCCESSES), pooled(stats, FAILURES))
    return False


@dataclass(frozen=True)
class Binomial(Family):
    """Components for successes out of known trials, with probability ``p`` ~ Beta(1, 1).

    Parameters
    ----------
    trials : int, str or array
        One number for all rows, a column's name, or each row's number. New rows give the last
        in a column named ``"trials"``.

    Examples
    --------
    >>> family = pmm.families.Binomial(trials=10)
    >>> mixture = pmm.MixtureDistribution([0.5, 0.5], family, p=[0.1, 0.6])
    >>> mixture.predict_proba([7]).argmax(axis=1)
    array([1])
    """

    trials: Any = None

    name = "binomial"
    parameters = (Parameter("p", PROBABILITY),)
    location = "p"
    discrete = True
    requirement = "counts no larger than their trials"
    kernels = Kernels(log_density, accumulate, 2, {"p": maximise_p})
    link = Link("p", "logit", _empirical_logit, regression_log_density, 2.8)

    def __post_init__(self) -> None:
        number = isinstance(self.trials, int | np.integer) and self.trials > 0
        if not (number or isinstance(self.trials, str) or np.ndim(self.trials) == 1):
            raise ValueError(
                "The binomial family needs its trials: pass pmm.families.Binomial(trials=...) "
                f"with a positive number, a column's name or an array; got {self.trials!r}."
            )

    def with_columns(self) -> tuple[Self, dict[Hashable, Any]]:
        if np.ndim(self.trials):
            return replace(self, trials=TRIALS), {TRIALS: self.trials}
        return self, {}

    @property
    def given_columns(self) -> tuple[Hashable, ...]:
        return (self.trials,) if isinstance(self.trials, str) else ()

    def given(self, values: Any) -> dict[str, Any]:
        return {"n": values[..., 1]} if self.given_columns else {}

    def _trials(self, values: Array) -> Array:
        return self.given(values)["n"] if self.given_columns else np.full(len(values), self.trials)

    def distribution(self, **params: Any) -> TensorVariable:
        return pm.Binomial.dist(
            pm.math.as_tensor(params.get("n", self.trials)).astype("int64"), params["p"]
        )

    def default_priors(self, values: Array) -> Priors:
        return {"p": GivenPrior.of(pm.Beta, 1, 1)}

    def allows(self, values: Array) -> Array:
        return whole_numbers(values).all(axis=1) & (values[:, 0] <= self._trials(values))

    def features(self, values: Array) -> Array:
        return ((values[:, 0] + 0.5) / (self._trials(values) + 1))[:, None]

    def prepare(self, values: Array) -> Array:
        y, n = values[:, 0], self._trials(values)
        return np.array([y, n - y, -np.log(n + 1) - special.betaln(y + 1, n - y + 1)])

    def conjugate_update(self, parameter: str, prior: CompiledPrior) -> Kernel | None:
        return draw_p if prior.density is priors.beta else None

    def guess(self, values: Array, shares: Array) -> dict[str, Any]:
        return {"p": weighted_moments(self.features(values)[:, 0], shares)[0]}

    def mean(self, **params: Any) -> Any:
        return params.get("n", self.trials) * params["p"]

    def moments(self, **params: Array) -> tuple[Any, Any, Any, Any]:
        return stats.binom(self.trials, params["p"]).stats("mvsk")
