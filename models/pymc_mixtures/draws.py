"""Draws as plain arrays: what every engine returns and what relabelling and diagnostics read."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr

from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.layout import Layout

SAMPLE_DIMS = ("chain", "draw")


@dataclass(frozen=True)
class Draws:
    """``posterior`` and ``stats`` hold arrays ``[chain, draw, ...]``; ``stats["lp"]`` is required.

    ``observed`` and ``constant`` hold the model's data, with any parameters held fixed.
    """

    posterior: dict[str, Array]
    stats: dict[str, Array]
    observed: dict[str, Array]
    dims: dict[str, tuple[str, ...]]
    constant: dict[str, Array] = field(default_factory=dict)
    coords: dict[str, Any] = field(default_factory=dict)
    attrs: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_tree(cls, tree: xr.DataTree) -> "Draws":
        """Take the arrays out of an ArviZ tree."""
        arrays: dict[str, dict[str, Array]] = {}
        dims: dict[str, tuple[str, ...]] = {}
        coords: dict[str, Any] = {}
        for group in ("posterior", "sample_stats", "observed_data", "constant_data"):
            dataset = tree[group].to_dataset() if group in tree else xr.Dataset()
            arrays[group] = {str(name): array.values for name, array in dataset.items()}
            for name, array in dataset.items():
                dims[str(name)] = tuple(str(dim) for dim in array.dims if dim not in SAMPLE_DIMS)
            coords |= {str(dim): index for dim, index in dataset.indexes.items()}
        posterior, stats, observed, constant = arrays.values()
        attrs = {str(name): value for name, value in tree["posterior"].attrs.items()}
        return cls(posterior, stats, observed, dims, constant, coords, attrs)

    def to_tree(self) -> xr.DataTree:
        """Return them as ArviZ expects them."""
        groups = {
            "posterior": self.dataset(self.posterior),
            "sample_stats": self.dataset(self.stats),
            "observed_data": self.dataset(self.observed, ()),
            "constant_data": self.dataset(self.constant, ()),
        }
        groups["posterior"].attrs = {"inference_library": "pymc_mixtures", **self.attrs}
        return xr.DataTree.from_dict({name: group for name, group in groups.items() if group})

    def dataset(
        self, arrays: dict[str, Array], leading: tuple[str, ...] = SAMPLE_DIMS
    ) -> xr.Dataset:
        """Label some of the arrays."""
        labelled = {name: ((*leading, *self.dims.get(name, ())), x) for name, x in arrays.items()}
        sizes = {d: n for dims, x in labelled.values() for d, n in zip(dims, x.shape, strict=True)}
        return xr.Dataset(labelled, {d: self.coords.get(d, np.arange(n)) for d, n in sizes.items()})

    def parameters(self, layout: Layout) -> dict[str, Array]:
        """Return the mixture's parameters, fixed ones too, with all chains' draws on one axis."""
        shape = self.stats["lp"].shape
        known = self.observed | self.constant | self.posterior
        return {
            name: np.broadcast_to(known[name], shape + variable.shape).reshape(-1, *variable.shape)
            for name, variable in layout.variables.items()
        }

    def states(self, layout: Layout) -> Array:
        """Return the parameters as the kernels read them."""
        return layout.pack(self.parameters(layout))
