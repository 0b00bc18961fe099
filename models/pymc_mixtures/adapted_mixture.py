"""The mixture's likelihood where rows are grouped, labelled or counted, as a PyMC distribution."""

from collections.abc import Callable
from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable, _support_point, support_point
from pymc.distributions.shape_utils import change_dist_size
from pymc.logprob.abstract import _logprob
from pytensor.tensor import TensorVariable


class AdaptedMixtureRV(SymbolicRandomVariable):
    """Each row is drawn from the component that ``index`` names.

    Its density is ``combine(log f_j(y_i) as [row, component], *arguments)``, one term per row.
    Inputs: the index, ``n_arguments`` arguments, then the components.
    """

    _print_name = ("Mixture", "\\operatorname{Mixture}")
    combine: Callable[..., Any]
    n_arguments: int


def _picked(index: Any, components: list[Any]) -> Any:
    stacked = pt.stack(components, axis=1) if len(components) > 1 else components[0]
    return stacked[pt.arange(index.shape[0]), index]


def adapted_mixture(
    components: TensorVariable | list[TensorVariable],
    size: tuple[Any, int],
    index: TensorVariable,
    combine: Callable[..., Any],
    *arguments: Any,
) -> TensorVariable:
    """Build it from what `pymc.Mixture` takes as components, for ``size`` = (rows, K)."""
    if isinstance(components, list):
        sized = [change_dist_size(component, size[:1]) for component in components]
    else:
        sized = [change_dist_size(components, size)]
    given = [index, *map(pt.as_tensor, arguments), *sized]
    inputs = [each.type() for each in given]
    output = _picked(inputs[0], inputs[-len(sized) :])
    op = AdaptedMixtureRV(inputs=inputs, outputs=[output], ndim_supp=sized[0].owner.op.ndim_supp)
    op.combine, op.n_arguments = combine, len(arguments)
    return op(*given)


@_logprob.register(AdaptedMixtureRV)
def _logp(op: AdaptedMixtureRV, values: Any, index: Any, *inputs: Any, **_: Any) -> Any:
    (value,), arguments, components = values, inputs[: op.n_arguments], inputs[op.n_arguments :]
    if len(components) == 1:
        log_densities = pm.logp(components[0], pt.expand_dims(value, 1))
    else:
        log_densities = pt.stack([pm.logp(component, value) for component in components], axis=1)
    return op.combine(log_densities, *arguments)


@_support_point.register(AdaptedMixtureRV)
def _support(op: AdaptedMixtureRV, rv: Any, index: Any, *inputs: Any) -> Any:
    points = [support_point(component) for component in inputs[op.n_arguments :]]
    return _picked(pt.zeros(points[0].shape[:1], dtype=int), points)


def _times(counts: Any, log_densities: Any) -> Any:
    return counts * pt.switch(counts > 0, log_densities, 0.0)


def observed_rows(log_densities: Any, log_weights: Any, counts: Any) -> Any:
    """count_i log sum_j w_j f_j(y_i)."""
    return _times(counts, pt.logsumexp(log_weights + log_densities, axis=1))


def observed_groups(
    log_densities: Any, log_weights: Any, counts: Any, group: Any, firsts: Any
) -> Any:
    """log sum_j w_j prod_i f_j(y_i)^count_i for each group, at the group's first row."""
    sums = pt.zeros((firsts.shape[0], log_densities.shape[1]))[group].inc(
        _times(counts[:, None], log_densities)
    )
    return pt.zeros_like(counts)[firsts].set(pt.logsumexp(log_weights + sums, axis=1))


def complete_rows(log_densities: Any, allocated: Any) -> Any:
    """sum_j z_ij log f_j(y_i), where z_ij of row i's repeats belong to component j."""
    return _times(allocated, log_densities).sum(axis=1)
