"""A prior on a variance or a precision, expressed as a prior on the standard deviation."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable, _support_point, support_point
from pymc.logprob.abstract import _logprob
from pytensor.tensor import TensorVariable


class PoweredRV(SymbolicRandomVariable):
    """A positive x such that x ** power follows the base distribution."""

    _print_name = ("Powered", "\\operatorname{Powered}")


def powered(base: TensorVariable, power: float) -> TensorVariable:
    """Return the distribution of x when x ** power follows ``base``."""
    if power == 1:
        return base
    exponent = pt.constant(np.float64(power))
    inner_base, inner_exponent = base.type(), exponent.type()
    op = PoweredRV(
        inputs=[inner_base, inner_exponent],
        outputs=[inner_base ** (1 / inner_exponent)],
        ndim_supp=base.owner.op.ndim_supp,
    )
    return op(base, exponent)


@_logprob.register(PoweredRV)
def _powered_logp(op: PoweredRV, values: Any, base: Any, power: Any, **_: Any) -> Any:
    (value,) = values
    log_jacobian = pt.log(pt.abs(power)) + (power - 1) * pt.log(value)
    log_jacobian = pt.switch(value > 0, log_jacobian, -np.inf)
    return pm.logp(base, value**power) + log_jacobian.sum(axis=tuple(range(-op.ndim_supp, 0)))


@_support_point.register(PoweredRV)
def _powered_support_point(op: PoweredRV, rv: Any, base: Any, power: Any) -> Any:
    return support_point(base) ** (1 / power)
