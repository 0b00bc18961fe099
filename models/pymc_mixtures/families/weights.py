"""The weights, which the engine treats as one more family: a constant log density, log w_j."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable

from pymc_mixtures.families.base import Family, Kernels, Parameter, Priors
from pymc_mixtures.kernels import priors, vectorised
from pymc_mixtures.kernels.interfaces import (
    accumulate_kernel,
    log_density_kernel,
    maximise_kernel,
    update_kernel,
)
from pymc_mixtures.kernels.jit import Array, Kernel, fill, matrix_at, scratch, vector_at
from pymc_mixtures.kernels.transforms import normalise_logs
from pymc_mixtures.kernels.vectorised import total
from pymc_mixtures.priors import CompiledPrior, GivenPrior
from pymc_mixtures.priors.zero_sum import ZeroSumNormal
from pymc_mixtures.supports import SIMPLEX, ZERO_SUM

SLOPES = "w_coef"
_LOG_ODDS_PER_SD = 2.5


@log_density_kernel
def log_density(block: Array, params: Array, out: Array) -> None:
    for j in range(params.shape[0]):
        log_weight = params[j, 0]
        for i in range(out.shape[1]):
            out[j, i] += log_weight


@log_density_kernel
def log_density_with_covariates(block: Array, params: Array, out: Array) -> None:
    """The weights' parameters are stored term by term: log w first, then each slope."""
    k, size = out.shape
    by_term = matrix_at(params, 0, params.shape[1], k)
    log_odds, vectors = scratch(k, size), scratch(2, size)
    peak, summed = vectors[0], vectors[1]
    fill(peak, -np.inf)
    for j in range(k):
        fill(log_odds[j], by_term[0, j])
        for term in range(block.shape[0]):
            slope = by_term[1 + term, j]
            for i in range(size):
                log_odds[j, i] += slope * block[term, i]
        for i in range(size):
            peak[i] = log_odds[j, i] if log_odds[j, i] > peak[i] else peak[i]
    fill(summed, 0.0)
    for j in range(k):
        for i in range(size):
            summed[i] += vectorised.exp(log_odds[j, i] - peak[i])
    for i in range(size):
        peak[i] += vectorised.log(summed[i])
    for j in range(k):
        for i in range(size):
            out[j, i] += log_odds[j, i] - peak[i]


@accumulate_kernel
def accumulate(block: Array, shares: Array, params: Array, stats: Array) -> None:
    for j in range(params.shape[0]):
        stats[j, 0] += total(shares[j])


@update_kernel
def draw(stats: Array, params: Array, column: int, prior: Array, rng: np.random.Generator) -> None:
    k = params.shape[0]
    priors.draw_log_dirichlet(vector_at(stats, 0, k), prior, vector_at(params, 0, k), rng)


@maximise_kernel
def maximise(stats: Array, params: Array, column: int, floor: Array) -> bool:
    for j in range(params.shape[0]):
        params[j, 0] = math.log(max(stats[j, 0], 1e-300))
    normalise_logs(vector_at(params, 0, params.shape[0]))
    return False


@dataclass(frozen=True)
class Weights(Family):
    """z ~ Categorical(w), with a flat Dirichlet prior by default."""

    k: int

    parameters: ClassVar[tuple[Parameter, ...]] = (Parameter("w", SIMPLEX),)
    kernels = Kernels(log_density, accumulate, 1, {"w": maximise}, work=0.0)

    def distribution(self, **params: Any) -> TensorVariable:
        return pm.Categorical.dist(params["w"])

    def default_priors(self, values: Array) -> Priors:
        return {"w": GivenPrior.of(pm.Dirichlet, np.ones(self.k))}

    def conjugate_update(self, parameter: str, prior: CompiledPrior) -> Kernel | None:
        return draw if prior.density is priors.dirichlet else None


@dataclass(frozen=True)
class CovariateWeights(Weights):
    """Weights softmax(log w + w_coef . (x - centre)), which are ``w`` at the centre."""

    terms: tuple[str, ...]
    centre: tuple[float, ...]

    parameters = (*Weights.parameters, Parameter(SLOPES, ZERO_SUM, dims=("weights_term",)))
    kernels = Kernels(log_density_with_covariates, work=2.5)

    def coords(self, dim: str) -> list[Any]:
        return list(self.terms)

    def default_priors(self, values: Array) -> Priors:
        slopes = ZeroSumNormal(_LOG_ODDS_PER_SD / values.std(axis=0))
        return {**super().default_priors(values), SLOPES: slopes}

    def prepare(self, values: Array) -> Array:
        return (values - self.centre).T

    def conjugate_update(self, parameter: str, prior: CompiledPrior) -> Kernel | None:
        return None
