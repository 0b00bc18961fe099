"""The weights, which the engine treats as one more family: a constant log density, log w_j."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable

from pymc_mixtures.families.base import Family, Kernels, Parameter, Priors
from pymc_mixtures.kernels import priors
from pymc_mixtures.kernels.interfaces import (
    accumulate_kernel,
    log_density_kernel,
    maximise_kernel,
    update_kernel,
)
from pymc_mixtures.kernels.jit import Array, Kernel, vector_at
from pymc_mixtures.kernels.transforms import normalise_logs
from pymc_mixtures.kernels.vectorised import total
from pymc_mixtures.priors import CompiledPrior, GivenPrior
from pymc_mixtures.supports import SIMPLEX


@log_density_kernel
def log_density(block: Array, params: Array, out: Array) -> None:
    for j in range(params.shape[0]):
        log_weight = params[j, 0]
        for i in range(out.shape[1]):
            out[j, i] += log_weight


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

    parameters = (Parameter("w", SIMPLEX),)
    kernels = Kernels(log_density, accumulate, 1, {"w": maximise}, work=0.0)

    def distribution(self, **params: Any) -> TensorVariable:
        return pm.Categorical.dist(params["w"])

    def default_priors(self, values: Array) -> Priors:
        return {"w": GivenPrior.of(pm.Dirichlet, np.ones(self.k))}

    def conjugate_update(self, parameter: str, prior: CompiledPrior) -> Kernel | None:
        return draw if prior.density is priors.dirichlet else None
