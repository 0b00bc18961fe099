"""Priors restricted to ordered values, as PyMC distributions with their transforms."""

import math
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions import transforms
from pymc.distributions.distribution import SymbolicRandomVariable, _support_point, support_point
from pymc.distributions.shape_utils import change_dist_size
from pymc.logprob.abstract import _logprob
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor import TensorVariable

from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.priors.powered import PoweredRV, powered

# A truncated prior is simulated by keeping the first ordered one of this many draws.
_CANDIDATES = 50_000

_require_ordered_draw = CheckAndRaise(
    ValueError,
    f"None of {_CANDIDATES} draws from the components' priors was in order. "
    "The priors contradict the ordering.",
)


class OrderedRV(SymbolicRandomVariable):
    """A vector from the base distribution, given that it is in order.

    Inputs: the base, a batch of draws from it, the direction (1 or -1), the log normalising
    constant, and the room (lower, upper, widest spread) for a starting point without ties.
    """

    _print_name = ("Ordered", "\\operatorname{Ordered}")


class OrderedSimplex(transforms.Transform):
    """Map descending weights linearly onto the whole simplex: v_j = j (w_j - w_{j+1})."""

    name = "ordered"
    ndim_supp = 1

    def __init__(self, k: int) -> None:
        self.k = k
        self.to_weights = np.tril(np.ones((k, k))) / np.arange(1, k + 1)[:, None]

    def forward(self, value: Any, *inputs: Any) -> Any:
        return transforms.simplex.forward(pt.as_tensor(value) @ np.linalg.inv(self.to_weights))

    def backward(self, value: Any, *inputs: Any) -> Any:
        return transforms.simplex.backward(value) @ self.to_weights

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return transforms.simplex.log_jac_det(value) - math.lgamma(self.k + 1)


def bounded_transform(lower: Array, upper: Array) -> transforms.Transform | None:
    """Return PyMC's usual transform for these bounds."""
    has_lower, has_upper = np.isfinite(lower).all(), np.isfinite(upper).all()
    if not has_upper and (lower == 0).all():
        return transforms.log
    if not (has_lower or has_upper):
        return None
    return transforms.Interval(
        bounds_fn=lambda *_: (lower if has_lower else None, upper if has_upper else None)
    )


def ordered_transform(lower: Array, upper: Array, descending: bool) -> transforms.Transform:
    """Return a transform whose image is in order, and within the bounds where it can be."""
    bounded = bounded_transform(lower, upper)
    common = np.ptp(lower) == 0 if np.isfinite(lower).all() else False
    if isinstance(bounded, transforms.Interval) and common and (upper == upper.min()).all():
        return transforms.Chain([bounded, transforms.Ordered(ascending=not descending)])
    return transforms.Ordered(positive=bool((lower >= 0).all()), ascending=not descending)


def _in_order(value: Any, direction: Any) -> Any:
    return pt.all(direction * (value[..., 1:] - value[..., :-1]) >= 0, axis=-1)


def _batch(base: TensorVariable, size: int) -> TensorVariable:
    if isinstance(base.owner.op, PoweredRV):
        inner, power = base.owner.inputs
        return powered(_batch(inner, size), float(power.data))
    return change_dist_size(base, (size,), expand=True)


def ordered(
    base: TensorVariable, k: int, *, descending: bool, symmetric: bool, room: Array
) -> TensorVariable:
    """Restrict a distribution over K components to ordered values.

    A symmetric base puts 1 / K! of its mass there, so it is renormalised and simulated by
    sorting. Any other is truncated: it keeps its density and is simulated by rejection.
    """
    arguments = [
        base,
        _batch(base, 1 if symmetric else _CANDIDATES),
        pt.constant(np.float64(-1 if descending else 1)),
        pt.constant(np.float64(math.lgamma(k + 1) if symmetric else 0)),
        pt.constant(room),
    ]
    inputs = [argument.type() for argument in arguments]
    _, candidates, direction, *_ = inputs
    if symmetric:
        draw = direction * pt.sort(direction * candidates[0])
    else:
        accepted = _in_order(candidates, direction)
        draw = _require_ordered_draw(candidates[pt.argmax(accepted)], accepted.any())
    return OrderedRV(inputs=inputs, outputs=[pt.specify_shape(draw, (k,))], ndim_supp=1)(*arguments)


@_logprob.register(OrderedRV)
def _ordered_logp(op: OrderedRV, values: Any, base: Any, *inputs: Any, **_: Any) -> Any:
    (value,) = values
    _, direction, log_constant, _ = inputs
    log_density = pm.logp(base, value)
    if base.owner.op.ndim_supp == 0:
        log_density = log_density.sum(axis=-1)
    return pt.switch(_in_order(value, direction), log_density + log_constant, -np.inf)


@_support_point.register(OrderedRV)
def _ordered_support_point(op: OrderedRV, rv: Any, base: Any, *inputs: Any) -> Any:
    _, direction, _, room = inputs
    lower, upper, unit = room[0], room[1], room[2]
    centre = direction * pt.sort(direction * support_point(base))
    # Offsets that sum to zero and stay inside the bounds break ties, among weights too.
    step = pt.minimum(unit, pt.minimum(centre - lower, upper - centre).min())
    step = pt.switch(step > 0, step, unit)
    return centre + direction * step * np.linspace(-0.5, 0.5, rv.type.shape[0])
