"""Multivariate Student-t components."""

import math
from dataclasses import dataclass
from typing import Any

import pymc as pm
from pytensor.tensor import TensorVariable

from pymc_mixtures.families import student_t
from pymc_mixtures.families.base import FEATURE, FEATURE_BIS, Kernels, Parameter, Priors
from pymc_mixtures.families.elliptical import Elliptical
from pymc_mixtures.families.elliptical_kernels import degrees_of_freedom, measure
from pymc_mixtures.kernels import vectorised
from pymc_mixtures.kernels.interfaces import log_density_kernel
from pymc_mixtures.kernels.jit import Array, scratch
from pymc_mixtures.kernels.special import log_rising
from pymc_mixtures.kernels.vectorised import total
from pymc_mixtures.supports import COVARIANCE, REAL


@log_density_kernel
def log_density(block: Array, params: Array, out: Array) -> None:
    d, vectors = block.shape[0] - 2, scratch(2, block.shape[1])
    distances, log_heights = vectors[0], vectors[1]
    for j in range(params.shape[0]):
        measure(block, params[j], distances, log_heights)
        nu = degrees_of_freedom(params[j], d)
        complete, per_cell = log_rising(0.5 * nu, 0.5 * d), -0.5 * math.log(nu * math.pi)
        if total(block[d]) > 0.0:
            for i in range(block.shape[1]):
                log_heights[i] += log_rising(0.5 * nu, 0.5 * (d - block[d, i])) - complete
        for i in range(block.shape[1]):
            cells = d - block[d, i]
            tail = 0.5 * (nu + cells) * vectorised.log1p(distances[i] / nu)
            out[j, i] += complete + cells * per_cell + log_heights[i] - tail


@dataclass(frozen=True)
class MvStudentT(Elliptical):
    """Heavy-tailed components for several columns: ``mu``, a ``scale`` matrix and ``nu``.

    ``mu`` and ``scale`` have the default priors of the multivariate Normal's ``mu`` and ``cov``,
    and nu ~ Gamma(2, 0.1).

    Examples
    --------
    >>> family = pmm.families.MvStudentT()
    >>> params = dict(mu=[[0, 0], [3, 3]], scale=[[1, 0], [0, 1]], nu=4)
    >>> mixture = pmm.MixtureDistribution([0.5, 0.5], family, **params)
    >>> mixture.predict_proba([2, 3]).argmax(axis=1)
    array([1])
    """

    name = "mvstudent_t"
    parameters = (
        Parameter("mu", REAL, dims=(FEATURE,)),
        Parameter("scale", COVARIANCE, {"cov": 1, "tau": -1}, (FEATURE, FEATURE_BIS)),
        student_t.NU,
    )

    @property
    def kernels(self) -> Kernels:
        return self._kernels(log_density)

    def distribution(self, **params: Any) -> TensorVariable:
        return pm.MvStudentT.dist(**params)

    def default_priors(self, values: Array) -> Priors:
        return {**super().default_priors(values), "nu": student_t.nu_prior()}

    def guess(self, values: Array, shares: Array) -> dict[str, Any]:
        return super().guess(values, shares) | {"nu": student_t.FIRST_NU}
