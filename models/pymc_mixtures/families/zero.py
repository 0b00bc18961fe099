"""A point mass at zero, which beside count components gives zero inflation."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable

from pymc_mixtures.families.base import Family, Kernels, Priors
from pymc_mixtures.kernels.interfaces import log_density_kernel
from pymc_mixtures.kernels.jit import Array


@log_density_kernel
def log_density(block: Array, params: Array, out: Array) -> None:
    """Add log 1; the engine gives rows that a family does not allow a density of zero."""


@dataclass(frozen=True)
class Zero(Family):
    """A component that is always zero, as in ``family=["zero", "poisson"]``.

    Examples
    --------
    >>> family = [pmm.families.Zero(), "poisson"]
    >>> mixture = pmm.MixtureDistribution([0.5, 0.5], family, mu=4)
    >>> mixture.predict_proba([3]).argmax(axis=1)
    array([1])
    """

    name = "zero"
    parameters = ()
    discrete = True
    requirement = "zeros"
    kernels = Kernels(log_density)

    def distribution(self, **params: Any) -> TensorVariable:
        return pm.DiracDelta.dist(np.int64(0))

    def default_priors(self, values: Array) -> Priors:
        return {}

    def allows(self, values: Array) -> Array:
        return values[:, 0] == 0

    def moments(self, **params: Array) -> tuple[Any, Any, Any, Any]:
        return 0.0, 0.0, 0.0, 0.0
