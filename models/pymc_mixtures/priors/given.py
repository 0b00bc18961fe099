"""Priors given as unnamed PyMC distributions, and the table that recognises them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
from pymc.distributions import transforms
from pymc.distributions.shape_utils import change_dist_size
from pymc.distributions.truncated import TruncatedRV
from pymc.logprob.transforms import IntervalTransform
from pymc.printing import str_for_dist
from pytensor.compile import SharedVariable
from pytensor.graph import Constant
from pytensor.graph.traversal import graph_inputs
from pytensor.tensor import TensorVariable, as_tensor

from pymc_mixtures.kernels import priors as kernels
from pymc_mixtures.kernels.jit import Array, Kernel
from pymc_mixtures.priors.base import CompiledPrior, Dims, Prior, Shape
from pymc_mixtures.priors.powered import powered
from pymc_mixtures.symbolic import INTERPRETED

type _Entry = tuple[Kernel, list[Any]] | None


def _power_gamma(shape: Any, rate: Any, power: float) -> _Entry:
    return kernels.power_gamma, [shape, rate, power, 0.0]


def _inverse_wishart(power: float, nu: Array, scale_factor: Array) -> _Entry:
    if power != -1:  # only a Wishart prior on the precision is conjugate
        return None
    half_scatter = np.linalg.inv(scale_factor @ scale_factor.mT) / 2
    unused = [0.0] * (kernels.SCALE_MATRIX - 1)
    return kernels.inverse_wishart, [nu[..., None] / 2, *unused, *np.moveaxis(half_scatter, -2, 0)]


def _unpowered(density: Kernel) -> Callable[..., _Entry]:
    return lambda power, *arguments: (density, list(arguments)) if power == 1 else None


# From PyTensor's arguments of each distribution, when it describes x ** power, to x's kernel.
_TABLE: dict[type, Callable[..., _Entry]] = {
    pm.Normal.rv_type: _unpowered(kernels.normal),
    pm.Uniform.rv_type: _unpowered(kernels.uniform),
    pm.Beta.rv_type: _unpowered(kernels.beta),
    pm.Dirichlet.rv_type: _unpowered(kernels.dirichlet),
    pm.VonMises.rv_type: _unpowered(kernels.von_mises),
    pm.Wishart.rv_type: _inverse_wishart,
    pm.Gamma.rv_type: lambda power, shape, scale: _power_gamma(shape, 1 / scale, power),
    pm.InverseGamma.rv_type: lambda power, shape, scale: _power_gamma(shape, scale, -power),
    pm.Exponential.rv_type: lambda power, scale: _power_gamma(1.0, 1 / scale, power),
    pm.HalfNormal.rv_type: lambda power, _, scale: _power_gamma(0.5, 0.5 / scale**2, 2 * power),
    pm.LogNormal.rv_type: lambda power, mu, sigma: (
        kernels.lognormal,
        [mu / power, sigma / abs(power)],
    ),
}

_FIXED_BOUNDS = {
    type(transforms.log): (0.0, np.inf),
    type(transforms.logodds): (0.0, 1.0),
    type(transforms.simplex): (0.0, 1.0),
    type(transforms.circular): (-np.pi, np.pi),
}


def _fixed_bounds(transform: Any) -> tuple[Array, Array]:
    lower, upper = _FIXED_BOUNDS.get(type(transform), (-np.inf, np.inf))
    return np.array(lower), np.array(upper)


def _value(expression: Any) -> Array:
    expression = as_tensor(expression)
    if isinstance(expression, Constant):
        return np.asarray(expression.data, dtype=float)
    return np.asarray(expression.eval(mode=INTERPRETED), dtype=float)


@dataclass(frozen=True, eq=False)
class GivenPrior(Prior):
    """``dist`` is the prior of the variable raised to ``power``: 2 for a variance, say."""

    dist: TensorVariable
    power: float = 1.0

    @classmethod
    def of(cls, family: Any, *arguments: Any, power: float = 1.0) -> "GivenPrior":
        """Build a prior from numbers, keeping PyTensor from narrowing their type."""
        return cls(family.dist(*(np.asarray(value, dtype=float) for value in arguments)), power)

    def __repr__(self) -> str:
        text = str_for_dist(self.dist).removeprefix("~ ")
        return text if self.power == 1 else f"{text} on the power {self.power:g}"

    @property
    def given_shape(self) -> Shape:
        """The shape of the distribution as it was given."""
        static = self.dist.type.shape
        return static if None not in static else tuple(int(n) for n in _value(self.dist.shape))

    def distribution(self, name: str, shape: Shape, own_dims: Dims) -> TensorVariable:
        size = shape[: len(shape) - self.dist.owner.op.ndim_supp]
        return powered(change_dist_size(self.dist, size), self.power)

    @cached_property
    def _entry(self) -> _Entry:
        node = self.dist.owner
        if type(node.op) not in _TABLE:
            return None
        arguments = node.op.dist_params(node)
        # A shared variable can change after the engine has read it.
        if any(isinstance(leaf, SharedVariable) for leaf in graph_inputs(arguments)):
            return None
        return _TABLE[type(node.op)](self.power, *map(_value, arguments))

    def compiled(self, shape: Shape) -> CompiledPrior | None:
        if self._entry is None:
            return None
        density, rows = self._entry
        shape = shape[:-1] if density is kernels.inverse_wishart else shape
        return CompiledPrior(density, np.array([np.broadcast_to(row, shape) for row in rows]))

    @cached_property
    def given_bounds(self) -> tuple[Array, Array]:
        """The ends of the support of ``dist`` itself."""
        node = self.dist.owner
        transform = transforms._default_transform(node.op, self.dist)
        if not isinstance(transform, IntervalTransform):
            return _fixed_bounds(transform)
        lower, upper = map(_value, transform.get_a_and_b(node.inputs)[:2])
        if isinstance(node.op, TruncatedRV):  # its base may be narrower on a side left open
            least, most = _fixed_bounds(transforms._default_transform(node.op.base_rv_op, None))
            return np.maximum(lower, least), np.minimum(upper, most)
        return lower, upper

    def bounds(self) -> tuple[Array, Array]:
        if self.dist.owner.op.ndim_supp == 2:
            return self.given_bounds
        with np.errstate(divide="ignore"):
            one, other = (bound ** (1 / self.power) for bound in self.given_bounds)
        return np.minimum(one, other), np.maximum(one, other)

    @cached_property
    def _log_density(self) -> Callable[[Array], Array]:
        value = self.dist.type.clone(shape=(None,) * self.dist.ndim)()
        return pm.compile([value], pm.logp(self.dist, value).sum(), mode=INTERPRETED)

    @cached_property
    def _probes(self) -> Array:
        return pm.draw(self.dist, draws=4, random_seed=0, mode=INTERPRETED)

    def treats_alike(self, shape: Shape, first: int, second: int) -> bool:
        if len(self.given_shape) < len(shape) or self.given_shape[0] == 1:
            return True
        if (compiled := self.compiled(shape)) is not None:
            return np.array_equal(compiled.arguments[:, first], compiled.arguments[:, second])
        traded = self._probes.copy()
        traded[:, [first, second]] = traded[:, [second, first]]
        before, after = ([self._log_density(x) for x in each] for each in (self._probes, traded))
        return np.allclose(before, after, rtol=1e-10, atol=1e-10)
