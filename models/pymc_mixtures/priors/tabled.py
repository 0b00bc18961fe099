"""A prior as numbers alone, which can be saved, and applied to another set of components."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from pytensor.tensor import TensorVariable

from pymc_mixtures.kernels import priors as kernels
from pymc_mixtures.kernels.jit import Array, Kernel
from pymc_mixtures.priors.base import HYPER_SUFFIX, CompiledPrior, Dims, Prior, Shape

_KERNELS = {name: value for name, value in vars(kernels).items() if isinstance(value, Kernel)}
_NAMES = {kernel: name for name, kernel in _KERNELS.items()}


@dataclass(frozen=True, eq=False)
class TabledPrior(Prior):
    """A prior from the compiled engine's table. ``limits`` is ``[lower or upper, *shape]``."""

    entry: CompiledPrior
    limits: Array
    text: str

    @classmethod
    def of(cls, prior: Prior, shape: Shape, entry: CompiledPrior | None = None) -> Self:
        """Tabulate a prior that the engine knows, or put ``entry`` in its place."""
        entry = entry or prior.compiled(shape)
        assert entry is not None
        limits = np.array([np.broadcast_to(bound, shape) for bound in prior.bounds()])
        return cls(entry, limits, repr(prior))

    @classmethod
    def flat(cls, prior: Prior, shape: Shape, classes: Array | int) -> Self:
        """Return a density of one on an interval that holds all of a prior's support.

        It treats components alike only if their ``classes`` are equal.
        """
        marks = (np.zeros(shape).T + classes).T[None]
        table = cls.of(prior, shape, CompiledPrior(kernels.flat, marks))
        table.limits[0], table.limits[1] = table.limits[0].min(), table.limits[1].max()
        return table

    def __repr__(self) -> str:
        return self.text

    def taking(self, positions: Array) -> Self:
        """Return the prior of some of the components."""
        entry = self.entry._replace(arguments=self.entry.arguments[:, positions])
        return replace(self, entry=entry, limits=self.limits[:, positions])

    def to_json(self) -> dict[str, Any]:
        """Return plain data, in which kernels stand by name."""
        density, arguments, hyper_update = self.entry
        return {
            "density": _NAMES[density],
            "arguments": arguments.tolist(),
            "hyper_update": hyper_update and _NAMES[hyper_update],
            "limits": self.limits.tolist(),
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any], text: str) -> Self:
        """Invert `to_json`."""
        update = saved["hyper_update"] and _KERNELS[saved["hyper_update"]]
        entry = CompiledPrior(_KERNELS[saved["density"]], np.array(saved["arguments"]), update)
        return cls(entry, np.array(saved["limits"]), text)

    def distribution(self, name: str, shape: Shape, own_dims: Dims) -> TensorVariable:
        raise NotImplementedError("A tabled prior serves the compiled engine only.")

    def compiled(self, shape: Shape) -> CompiledPrior:
        return self.entry

    def bounds(self) -> tuple[Array, Array]:
        return self.limits[0], self.limits[1]

    def treats_alike(self, shape: Shape, first: int, second: int) -> bool:
        return np.array_equal(self.entry.arguments[:, first], self.entry.arguments[:, second])

    def hyperparameter(self, name: str) -> str | None:
        return f"{name}{HYPER_SUFFIX}" if self.entry.hyper_update else None
