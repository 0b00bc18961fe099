"""A PyMC distribution for values that are known only to lie between two bounds."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable, _support_point, support_point
from pymc.distributions.shape_utils import _change_dist_size, change_dist_size
from pymc.logprob.abstract import _logccdf, _logprob
from pytensor.tensor import TensorVariable


class WithinBoundsRV(SymbolicRandomVariable):
    """Draws are uncensored. The density is the interval's probability where the bounds differ."""

    _print_name = ("WithinBounds", "\\operatorname{WithinBounds}")


def within_bounds(dist: TensorVariable, lower: Any, upper: Any, least: Any) -> TensorVariable:
    """Censor ``dist``, whose support begins at ``least``. Both bounds belong to the interval."""
    arguments = [dist, *(pt.as_tensor(x).astype("float64") for x in (lower, upper, least))]
    inputs = [argument.type() for argument in arguments]
    return WithinBoundsRV(inputs=inputs, outputs=[inputs[0].copy()], ndim_supp=0)(*arguments)


def _log_complement(log_probability: Any) -> Any:
    """Return log(1 - p), with a gradient of zero and not NaN where p has rounded to one."""
    below_one = log_probability < 0
    return pt.switch(below_one, pt.log1mexp(pt.switch(below_one, log_probability, -1.0)), -np.inf)


def _log_tails(dist: TensorVariable, point: Any) -> tuple[Any, Any]:
    under = pm.logcdf(dist, point)
    has_own = _logccdf.dispatch(type(dist.owner.op)) is not _logccdf.dispatch(object)
    return under, pm.logccdf(dist, point) if has_own else _log_complement(under)


@_logprob.register(WithinBoundsRV)
def _logp(
    op: WithinBoundsRV, values: Any, dist: Any, lower: Any, upper: Any, least: Any, **_: Any
) -> Any:
    (value,), exact = values, pt.eq(lower, upper)
    below = lower if dist.type.numpy_dtype.kind == "f" else lower - 1

    def tails(bound: Any, open_ended: Any, beyond: tuple[float, float]) -> list[Any]:
        # The row's own value stands in where a bound is not used, which keeps gradients finite.
        point = pt.switch(open_ended | exact, value, bound)
        logs = _log_tails(dist, point)
        return [pt.switch(open_ended, *pair) for pair in zip(beyond, logs, strict=True)]

    under_lower, over_lower = tails(below, lower <= least, (-np.inf, 0.0))
    under_upper, over_upper = tails(upper, pt.isinf(upper), (0.0, -np.inf))
    # Subtract in whichever tail the interval lies, since the other has lost its digits.
    from_below = under_lower < np.log(0.5)
    whole = pt.switch(from_below, under_upper, over_lower)
    gap = pt.switch(from_below, under_lower, over_upper) - whole
    return pt.switch(exact, pm.logp(dist, value), whole + _log_complement(gap))


@_change_dist_size.register(WithinBoundsRV)
def _resize(op: WithinBoundsRV, dist: Any, new_size: Any, expand: bool = False) -> Any:
    uncensored, *bounds = dist.owner.inputs
    return within_bounds(change_dist_size(uncensored, new_size, expand), *bounds)


@_support_point.register(WithinBoundsRV)
def _support(op: WithinBoundsRV, rv: Any, dist: Any, *_: Any) -> Any:
    return support_point(dist)
