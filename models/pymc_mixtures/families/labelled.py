"""Known classes, which the engine treats as a term that rules the other components out."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pytensor.tensor import TensorVariable

from pymc_mixtures.families.base import Family, Kernels, Priors
from pymc_mixtures.kernels.interfaces import log_density_kernel
from pymc_mixtures.kernels.jit import Array


@log_density_kernel
def log_density(block: Array, params: Array, out: Array) -> None:
    """The one column holds each row's component, or a negative number if that is unknown."""
    for j in range(out.shape[0]):
        for i in range(out.shape[1]):
            out[j, i] += -np.inf if (block[0, i] >= 0.0) & (block[0, i] != j) else 0.0


@dataclass(frozen=True)
class Labelled(Family):
    """A row with a label has density zero under every other component."""

    parameters = ()
    kernels = Kernels(log_density, work=0.9)

    def distribution(self, **params: Any) -> TensorVariable:
        raise NotImplementedError("Labels enter the PyMC model through the weights.")

    def default_priors(self, values: Array) -> Priors:
        return {}
