"""Priors restricted to ordered values, as PyMC distributions.

Components run along a variable's first axis, and are compared by one entry, the *key*. A *chain*
lists components whose entries must ascend.
"""

import math
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable, _support_point, support_point
from pymc.distributions.shape_utils import change_dist_size
from pymc.logprob.abstract import _logprob
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor import TensorVariable

from pymc_mixtures.kernels.jit import Array

# A truncated prior is simulated by keeping the first ordered one of this many draws.
_CANDIDATES = 50_000

_require_ordered_draw = CheckAndRaise(
    ValueError,
    f"None of {_CANDIDATES} draws from the components' priors was in order. "
    "The priors contradict the ordering.",
)


class OrderedRV(SymbolicRandomVariable):
    """A draw from the base distribution, given that it is in order.

    Inputs: the base, a batch of draws from it, the log normalising constant, and the room
    (lower, upper, widest spread) for a starting point without ties.
    """

    _print_name = ("Ordered", "\\operatorname{Ordered}")
    chains: list[Array]
    key: int | None
    rows_sum_to_one: bool


def log_arrangements(chains: list[Array]) -> float:
    """Return the log of the number of labellings, of which the ordering keeps one."""
    return sum(math.lgamma(len(chain) + 1) for chain in chains)


def _keys(value: Any, key: int | None) -> Any:
    return value if key is None else value[..., key]


def _in_order(keys: Any, chains: list[Array]) -> Any:
    before, after = (
        np.concatenate([c[part] for c in chains]) for part in (slice(-1), slice(1, None))
    )
    return pt.all(keys[..., before] <= keys[..., after], axis=-1)


def _sorted(value: Any, k: int, chains: list[Array], key: int | None) -> Any:
    order = pt.arange(k)
    for chain in chains:
        order = order[chain].set(pt.as_tensor(chain)[pt.argsort(_keys(value, key)[chain])])
    return value[order]


def ordered(
    base: TensorVariable,
    shape: tuple[int, ...],
    chains: list[Array],
    *,
    key: int | None,
    symmetric: bool,
    rows_sum_to_one: bool,
    room: Array,
) -> TensorVariable:
    """Restrict a distribution over components to ordered values.

    A symmetric base puts 1 / K! of its mass there, so it is renormalised and simulated by
    sorting. Any other is truncated: it keeps its density and is simulated by rejection.
    """
    arguments = [
        base,
        change_dist_size(base, (1 if symmetric else _CANDIDATES,), expand=True),
        pt.constant(np.float64(log_arrangements(chains) if symmetric else 0)),
        pt.constant(room),
    ]
    inputs = [argument.type() for argument in arguments]
    candidates = inputs[1]
    if symmetric:
        draw = _sorted(candidates[0], shape[0], chains, key)
    else:
        accepted = _in_order(_keys(candidates, key), chains)
        draw = _require_ordered_draw(candidates[pt.argmax(accepted)], accepted.any())
    op = OrderedRV(inputs=inputs, outputs=[pt.specify_shape(draw, shape)], ndim_supp=len(shape))
    op.chains, op.key, op.rows_sum_to_one = chains, key, rows_sum_to_one
    return op(*arguments)


@_logprob.register(OrderedRV)
def _ordered_logp(op: OrderedRV, values: Any, base: Any, *inputs: Any, **_: Any) -> Any:
    (value,), log_constant = values, inputs[1]
    axes = tuple(range(base.owner.op.ndim_supp - op.ndim_supp, 0))
    log_density = pm.logp(base, value).sum(axis=axes) + log_constant
    return pt.switch(_in_order(_keys(value, op.key), op.chains), log_density, -np.inf)


@_support_point.register(OrderedRV)
def _ordered_support_point(op: OrderedRV, rv: Any, base: Any, *inputs: Any) -> Any:
    k, room = rv.type.shape[0], inputs[2]
    centre = _sorted(support_point(base), k, op.chains, op.key)
    keys = _keys(centre, op.key)
    # Offsets that sum to zero and stay inside the bounds break ties, among weights too.
    offsets = np.zeros(k)
    for chain in op.chains:
        offsets[chain] = np.linspace(-0.5, 0.5, len(chain))
    step = pt.minimum(room[2], pt.minimum(keys - room[0], room[1] - keys).min())
    spread = keys + pt.switch(step > 0, step, room[2]) * offsets
    if op.ndim_supp == 1:
        return spread
    if op.rows_sum_to_one:
        centre = centre * ((1 - spread) / (1 - keys))[:, None]
    return centre[:, op.key].set(spread)
