"""The prior on the weights' coefficients, which treats all components alike."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable, _support_point
from pymc.logprob.abstract import _logprob
from pytensor.tensor import TensorVariable

from pymc_mixtures.kernels import priors as kernels
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.priors.base import CompiledPrior, Dims, Prior, Shape


class ZeroSumColumnsRV(SymbolicRandomVariable):
    """`pymc.ZeroSumNormal` over the first axis of a matrix, and not over the last."""

    _print_name = ("ZeroSumNormal", "\\operatorname{ZeroSumNormal}")


@_logprob.register(ZeroSumColumnsRV)
def _logp(op: ZeroSumColumnsRV, values: Any, normal: Any, **_: Any) -> Any:
    (value,) = values
    # Each column has one dimension fewer than it has entries.
    return pm.logp(normal, value).sum() - pm.logp(normal, pt.zeros_like(value))[0].sum()


@_support_point.register(ZeroSumColumnsRV)
def _support(op: ZeroSumColumnsRV, rv: Any, normal: Any) -> Any:
    return pt.zeros(normal.type.shape)


@dataclass(frozen=True, eq=False)
class ZeroSumNormal(Prior):
    """Normal(0, sds[term]) in each component, given that each term's coefficients sum to zero.

    Adding one number to all components' log odds changes nothing, so some constraint is needed,
    and this one singles out no component.
    """

    sds: Array

    def distribution(self, name: str, shape: Shape, own_dims: Dims) -> TensorVariable:
        normal = pm.Normal.dist(0.0, self.sds, shape=shape)
        inner = normal.type()
        return ZeroSumColumnsRV(inputs=[inner], outputs=[inner - inner.mean(axis=0)], ndim_supp=2)(
            normal
        )

    def compiled(self, shape: Shape) -> CompiledPrior:
        arguments = np.array([np.zeros(shape), np.broadcast_to(self.sds, shape)])
        return CompiledPrior(kernels.zero_sum_normal, arguments)

    def bounds(self) -> tuple[Array, Array]:
        return np.array(-np.inf), np.array(np.inf)
