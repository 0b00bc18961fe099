"""A prior on a variance or a precision, expressed as one on the model's own variable."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable, _support_point, support_point
from pymc.distributions.shape_utils import _change_dist_size, change_dist_size
from pymc.logprob.abstract import _logprob
from pytensor.tensor import TensorVariable


class PoweredRV(SymbolicRandomVariable):
    """A positive x such that x ** power follows the base. For matrices the power is -1."""

    _print_name = ("Powered", "\\operatorname{Powered}")


def _root(base: Any, power: Any, ndim_supp: int) -> Any:
    if ndim_supp < 2:
        return base ** (1 / power)
    inverse = pt.linalg.inv(base)
    return (inverse + inverse.mT) / 2


def powered(base: TensorVariable, power: float) -> TensorVariable:
    """Return the distribution of x when x ** power follows ``base``."""
    if power == 1:
        return base
    exponent, ndim_supp = pt.constant(np.float64(power)), base.owner.op.ndim_supp
    inputs = [base.type(), exponent.type()]
    output = _root(inputs[0], inputs[1], ndim_supp)
    return PoweredRV(inputs=inputs, outputs=[output], ndim_supp=ndim_supp)(base, exponent)


@_logprob.register(PoweredRV)
def _powered_logp(op: PoweredRV, values: Any, base: Any, power: Any, **_: Any) -> Any:
    (value,) = values
    if op.ndim_supp == 2:
        factor = pt.linalg.cholesky(value)
        log_determinant = 2 * pt.log(pt.diagonal(factor, axis1=-2, axis2=-1)).sum(axis=-1)
        return pm.logp(base, _root(value, power, 2)) - (value.shape[-1] + 1) * log_determinant
    log_jacobian = pt.log(pt.abs(power)) + (power - 1) * pt.log(value)
    log_jacobian = pt.switch(value > 0, log_jacobian, -np.inf)
    return pm.logp(base, value**power) + log_jacobian.sum(axis=tuple(range(-op.ndim_supp, 0)))


@_support_point.register(PoweredRV)
def _powered_support_point(op: PoweredRV, rv: Any, base: Any, power: Any) -> Any:
    return _root(support_point(base), power, op.ndim_supp)


@_change_dist_size.register(PoweredRV)
def _resize_powered(op: PoweredRV, dist: Any, new_size: Any, expand: bool = False) -> Any:
    base, power = dist.owner.inputs
    return powered(change_dist_size(base, new_size, expand), float(power.data))
