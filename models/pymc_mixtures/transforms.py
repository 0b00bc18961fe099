"""The PyMC transforms that keep a variable within its prior's bounds, and in order."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions import transforms
from scipy.linalg import helmert

from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.layout import WEIGHTS, Variable
from pymc_mixtures.ordering import log_arrangements
from pymc_mixtures.supports import Circle, Covariance, Simplex, ZeroSum


class OrderedWeights(transforms.Transform):
    """Map ordered weights linearly onto the whole simplex: descending, v_j = j (w_j - w_j+1)."""

    name = "ordered"
    ndim_supp = 1

    def __init__(self, k: int, chains: list[Array]) -> None:
        self.log_determinant = -log_arrangements(chains)
        self.to_weights = np.eye(k)
        for chain in chains:
            size, descending = len(chain), chain[::-1]
            block = np.tril(np.ones((size, size))) / np.arange(1, size + 1)[:, None]
            self.to_weights[np.ix_(descending, descending)] = block

    def forward(self, value: Any, *inputs: Any) -> Any:
        return transforms.simplex.forward(pt.as_tensor(value) @ np.linalg.inv(self.to_weights))

    def backward(self, value: Any, *inputs: Any) -> Any:
        return transforms.simplex.backward(value) @ self.to_weights

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return transforms.simplex.log_jac_det(value) + self.log_determinant


class FirstAgainstRest(transforms.Transform):
    """A simplex as the first entry's log odds, then the others' log odds against the last."""

    name = "simplex"
    ndim_supp = 1

    def forward(self, value: Any, *inputs: Any) -> Any:
        value = pt.as_tensor(value)
        others = pt.log(value[..., 1:-1] / value[..., -1:])
        return pt.concatenate([pt.special.logit(value[..., :1]), others], axis=-1)

    def _logs(self, value: Any) -> Any:
        odds, others = value[..., :1], pt.concatenate([value[..., 1:], 0 * value[..., :1]], axis=-1)
        rest = pt.special.log_softmax(others, axis=-1) - pt.softplus(odds)
        return pt.concatenate([-pt.softplus(-odds), rest], axis=-1)

    def backward(self, value: Any, *inputs: Any) -> Any:
        return pt.exp(self._logs(value))

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return self._logs(value).sum(axis=-1)


class OneColumn(transforms.Transform):
    """Apply a transform of vectors to one column of a matrix."""

    name = "ordered"
    ndim_supp = 2

    def __init__(self, inner: transforms.Transform, key: int) -> None:
        self.inner, self.key = inner, key

    def forward(self, value: Any, *inputs: Any) -> Any:
        value = pt.as_tensor(value)
        return value[..., self.key].set(self.inner.forward(value[..., self.key]))

    def backward(self, value: Any, *inputs: Any) -> Any:
        return value[..., self.key].set(self.inner.backward(value[..., self.key]))

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return self.inner.log_jac_det(value[..., self.key])


class ZeroSumColumns(transforms.Transform):
    """Coordinates in an orthonormal basis of the vectors that sum to zero."""

    name = "zerosum"
    ndim_supp = 2

    def __init__(self, k: int) -> None:
        self.basis = helmert(k)

    def forward(self, value: Any, *inputs: Any) -> Any:
        return pt.as_tensor(self.basis) @ value

    def backward(self, value: Any, *inputs: Any) -> Any:
        return pt.as_tensor(self.basis.T) @ value

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return pt.zeros(value.shape[:-2])


def _bounded(lower: Array, upper: Array) -> transforms.Transform | None:
    has_lower, has_upper = np.isfinite(lower).any(), np.isfinite(upper).any()
    if not has_upper and (lower == 0).all():
        return transforms.log
    if (lower == 0).all() and (upper == 1).all():
        return transforms.logodds
    if not (has_lower or has_upper):
        return None
    return transforms.Interval(
        bounds_fn=lambda *_: (lower if has_lower else None, upper if has_upper else None)
    )


def plain_transform(variable: Variable, lower: Array, upper: Array) -> transforms.Transform | None:
    """Return PyMC's usual transform for a variable whose prior has these bounds."""
    support = variable.support
    if isinstance(support, Simplex):
        return transforms.simplex
    if isinstance(support, ZeroSum):
        return ZeroSumColumns(variable.shape[0])
    if isinstance(support, Covariance):
        return transforms.CholeskyCovTransform(variable.shape[-1])
    if isinstance(support, Circle) and support.is_whole(lower, upper):
        return transforms.circular
    return _bounded(lower, upper)


def ordered_transform(
    variable: Variable, lower: Array, upper: Array, chains: list[Array]
) -> transforms.Transform:
    """Return a transform whose image is in order, and within the bounds where it can be."""
    if variable.name == WEIGHTS:
        return OrderedWeights(variable.shape[0], chains)
    (chain,) = chains
    ascending = bool(chain[0] < chain[-1])
    lowers, uppers = (np.broadcast_to(bound, variable.shape) for bound in (lower, upper))
    if (lowers != lowers[0]).any() or (uppers != uppers[0]).any():
        # Order among free coordinates is order among values only under common bounds.
        inner = transforms.log if (lower >= 0).all() else None
    else:
        inner = (
            FirstAgainstRest() if isinstance(variable.support, Simplex) else _bounded(lower, upper)
        )
        # With an upper bound alone, values fall as their free coordinates rise.
        ascending ^= bool(np.isinf(lowers.flat[0]) and np.isfinite(uppers.flat[0]))
    if len(variable.shape) == 1 and (inner is None or inner is transforms.log):
        return transforms.Ordered(positive=inner is not None, ascending=ascending)
    order = transforms.Ordered(ascending=ascending)
    order = order if len(variable.shape) == 1 else OneColumn(order, variable.parameter.key)
    return order if inner is None else transforms.Chain([inner, order])
