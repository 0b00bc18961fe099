"""The hierarchical prior that learns how wide components are."""

from dataclasses import dataclass

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable

from pymc_mixtures.kernels import priors as kernels
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.priors.base import CompiledPrior, Prior, Shape
from pymc_mixtures.priors.powered import powered


@dataclass(frozen=True)
class LearnedScale(Prior):
    """x ** power ~ Gamma(shape, floor + b) with b ~ Gamma(hyper_shape, hyper_rate).

    With no floor and power -2 this is Richardson and Green's (1997) prior on a standard
    deviation. Tied values then drive b, and with it a component's width, to zero; the floor
    stops that. ``shape`` is a whole number, which keeps b's update exact.
    """

    shape: int
    power: float
    floor: float
    hyper_shape: float
    hyper_rate: float

    def hyperparameter(self, name: str) -> str:
        return f"{name}_rate"

    def distribution(self, name: str, shape: Shape) -> TensorVariable:
        learned = pm.Gamma(
            self.hyperparameter(name), np.float64(self.hyper_shape), np.float64(self.hyper_rate)
        )
        base = pm.Gamma.dist(np.float64(self.shape), self.floor + learned, shape=shape)
        return powered(base, self.power)

    def compiled(self, shape: Shape) -> CompiledPrior:
        arguments = np.empty((kernels.HYPER_RATE + 1, *shape))
        arguments[kernels.SHAPE] = self.shape
        arguments[kernels.RATE] = self.floor
        arguments[kernels.POWER] = self.power
        arguments[kernels.LEARNED] = self.hyper_shape / self.hyper_rate
        arguments[kernels.HYPER_SHAPE] = self.hyper_shape
        arguments[kernels.HYPER_RATE] = self.hyper_rate
        return CompiledPrior(kernels.power_gamma, arguments)

    def bounds(self) -> tuple[Array, Array]:
        return np.array(0.0), np.array(np.inf)
