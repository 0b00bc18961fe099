"""The hierarchical priors that learn how wide components are."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from pymc_mixtures.kernels import priors as kernels
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.priors.base import HYPER_SUFFIX, CompiledPrior, Dims, Prior, Shape
from pymc_mixtures.priors.powered import powered


@dataclass(frozen=True, eq=False)
class LearnedScale(Prior):
    """x ** power ~ Gamma(shape, floor + b) with b ~ Gamma(hyper_shape, hyper_rate).

    With no floor and power -2 this is Richardson and Green's (1997) prior on a standard
    deviation. Tied values then drive b, and with it a component's width, to zero; the floor
    stops that. With a floor, ``shape`` must be a whole number, which keeps b's update exact.
    For a vector, ``floor`` and ``hyper_rate`` hold one value per entry.
    """

    shape: float
    power: float
    floor: Any
    hyper_shape: float
    hyper_rate: Any

    @classmethod
    def of_precision(cls, power: float, span: Any, resolution: Any) -> "LearnedScale":
        """Return the default for an x whose ``power`` is about one over the data's variance."""
        return cls(2, power, resolution**2 / 2, hyper_shape=0.2, hyper_rate=10 / span**2)

    def hyperparameter(self, name: str) -> str:
        return f"{name}{HYPER_SUFFIX}"

    def _rate(self, name: str, own_dims: Dims) -> TensorVariable:
        shape, rate, floor = (
            np.asarray(x, dtype=float) for x in (self.hyper_shape, self.hyper_rate, self.floor)
        )
        return floor + pm.Gamma(self.hyperparameter(name), shape, rate, dims=own_dims[:1] or None)

    def distribution(self, name: str, shape: Shape, own_dims: Dims) -> TensorVariable:
        base = pm.Gamma.dist(np.float64(self.shape), self._rate(name, own_dims), shape=shape)
        return powered(base, self.power)

    def _arguments(self, rows: int, shape: Shape) -> Array:
        arguments = np.zeros((rows, *shape))
        arguments[kernels.SHAPE] = self.shape
        arguments[kernels.RATE] = self.floor
        arguments[kernels.POWER] = self.power
        arguments[kernels.LEARNED] = self.hyper_shape / self.hyper_rate
        arguments[kernels.HYPER_SHAPE] = self.hyper_shape
        arguments[kernels.HYPER_RATE] = self.hyper_rate
        return arguments

    def compiled(self, shape: Shape) -> CompiledPrior:
        arguments = self._arguments(kernels.HYPER_RATE + 1, shape)
        return CompiledPrior(kernels.power_gamma, arguments, kernels.update_learned_rate)

    def bounds(self) -> tuple[Array, Array]:
        return np.array(0.0), np.array(np.inf)


class LearnedCovariance(LearnedScale):
    """cov^-1 ~ Wishart(2 shape, diag(2 (floor + b))^-1), with one b per column as above."""

    @classmethod
    def of_columns(cls, spans: Array, resolutions: Array) -> "LearnedCovariance":
        """Return the default, which for one column is `LearnedScale.of_precision`."""
        return cls((len(spans) + 4) // 2, -1.0, resolutions**2 / 2, 0.2, 10 / spans**2)

    def distribution(self, name: str, shape: Shape, own_dims: Dims) -> TensorVariable:
        factor = np.eye(shape[-1]) / pt.sqrt(2 * self._rate(name, own_dims))
        base = pm.Wishart.dist(int(2 * self.shape), scale_chol=factor, size=shape[:-2])
        return powered(base, self.power)

    def compiled(self, shape: Shape) -> CompiledPrior:
        arguments = self._arguments(kernels.SCALE_MATRIX + shape[-1], shape[:-1])
        return CompiledPrior(kernels.inverse_wishart, arguments, kernels.update_learned_scatter)

    def bounds(self) -> tuple[Array, Array]:
        return np.array(-np.inf), np.array(np.inf)
