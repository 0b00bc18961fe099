"""Multinomial components: a row of counts, given its total, with probabilities p."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable
from scipy import special

from pymc_mixtures.families import categorical
from pymc_mixtures.families.base import FEATURE, Kernels, MultivariateFamily, Parameter, Priors
from pymc_mixtures.families.scales import whole_numbers
from pymc_mixtures.kernels import priors
from pymc_mixtures.kernels.interfaces import accumulate_kernel, log_density_kernel
from pymc_mixtures.kernels.jit import Array, Kernel
from pymc_mixtures.kernels.vectorised import count_times, dot
from pymc_mixtures.priors import CompiledPrior, GivenPrior
from pymc_mixtures.supports import SIMPLEX


@log_density_kernel
def log_density(block: Array, params: Array, out: Array) -> None:
    d = params.shape[1]
    for j in range(params.shape[0]):
        for i in range(block.shape[1]):
            out[j, i] += block[d, i]
        for column in range(d):
            log_p = params[j, column]
            for i in range(block.shape[1]):
                out[j, i] += count_times(block[column, i], log_p)


@accumulate_kernel
def accumulate(block: Array, shares: Array, params: Array, stats: Array) -> None:
    for j in range(params.shape[0]):
        for column in range(params.shape[1]):
            stats[j, column] += dot(shares[j], block[column])


@dataclass(frozen=True)
class Multinomial(MultivariateFamily):
    """Components for rows of counts, with probabilities ``p`` ~ Dirichlet(1, ..., 1).

    Each row's total is taken as given, so no cell may be missing. Components are listed by
    ascending probability of the first column.

    Parameters
    ----------
    trials : int, optional
        The total of the rows that a `MixtureDistribution` simulates.

    Examples
    --------
    >>> family = pmm.families.Multinomial(trials=5)
    >>> mixture = pmm.MixtureDistribution([0.5, 0.5], family, p=[[0.8, 0.2], [0.3, 0.7]])
    >>> mixture.predict_proba([1, 4]).argmax(axis=1)
    array([1])
    """

    trials: int | None = None

    name = "multinomial"
    parameters = (Parameter("p", SIMPLEX, dims=(FEATURE,)),)
    location = "p"
    discrete = True
    requirement = "counts (0, 1, 2, ...) in every column"

    @property
    def kernels(self) -> Kernels:
        maximisers = {"p": categorical.maximise_p}
        return Kernels(log_density, accumulate, self.d, maximisers, work=1 + 0.15 * self.d)

    def given(self, values: Any) -> dict[str, Any]:
        return {"n": values.sum(axis=-1)}

    def distribution(self, **params: Any) -> TensorVariable:
        if (n := params.get("n", self.trials)) is None:
            raise ValueError("Give the rows' total with pmm.families.Multinomial(trials=...).")
        return pm.Multinomial.dist(pm.math.as_tensor(n).astype("int64"), params["p"])

    def default_priors(self, values: Array) -> Priors:
        return {"p": GivenPrior.of(pm.Dirichlet, np.ones(self.d))}

    def allows(self, values: Array) -> Array:
        return whole_numbers(values).all(axis=1)

    def features(self, values: Array) -> Array:
        return np.sqrt((values + 0.5) / (values + 0.5).sum(axis=1, keepdims=True))

    def prepare(self, values: Array) -> Array:
        log_ways = special.gammaln(values.sum(axis=1) + 1) - special.gammaln(values + 1).sum(axis=1)
        return np.vstack([values.T, log_ways])

    def conjugate_update(self, parameter: str, prior: CompiledPrior) -> Kernel | None:
        return categorical.draw_p if prior.density is priors.dirichlet else None
