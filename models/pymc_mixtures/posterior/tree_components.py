"""Finding the components in draws from a model of which nothing is known."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from pymc_mixtures.draws import SAMPLE_DIMS
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.layout import COMPONENT
from pymc_mixtures.posterior.matching import by_features, standardised, switched_share
from pymc_mixtures.symmetry import permute_all, symmetry_classes

_CLEARLY_APART = 5.0  # standard deviations


def _own_dims(array: xr.DataArray) -> list[str]:
    return [str(dim) for dim in array.dims if dim not in SAMPLE_DIMS]


def flat_draws(array: xr.DataArray) -> Array:
    """Return a variable with all chains' draws on its first axis."""
    values = array.transpose(*SAMPLE_DIMS, ...).values
    return values.reshape(-1, *values.shape[2:])


def _weights_dim(posterior: xr.Dataset) -> str | None:
    """Return the dimension of the first vector that sums to one."""
    for array in posterior.values():
        if len(dims := _own_dims(array)) == 1 and array.dtype.kind == "f":
            values = flat_draws(array)
            if (values >= 0).all() and np.allclose(values.sum(axis=1), 1):
                return dims[0]
    return None


def _component_dim(posterior: xr.Dataset, named: list[str]) -> str:
    if COMPONENT in posterior.dims:
        return COMPONENT
    if found := _weights_dim(posterior[named] if named else posterior):
        return found
    reals = named or [str(name) for name, x in posterior.items() if x.dtype.kind == "f"]
    firsts = [dim for name in reals for dim in _own_dims(posterior[name])[:1]]
    if len({posterior.sizes[dim] for dim in firsts}) != 1:
        raise ValueError(
            "Cannot tell which dimension runs over the components. Name it with dim=, or the "
            f"components' variables with var_names=. The draws have {dict(posterior.sizes)}."
        )
    return firsts[0]


def _switching(values: Array) -> float | None:
    """Return the share of switched draws in one variable, if it tells the components apart."""
    features = standardised({"": values[:: 1 + len(values) // 500]})
    order = by_features(features, 0, np.zeros(values.shape[1]))
    centres = np.take_along_axis(features, order[..., None], axis=1).mean(axis=0)
    gaps = np.linalg.norm(centres[:, None] - centres, axis=-1)[np.triu_indices(len(centres), 1)]
    return switched_share(order) if (gaps > _CLEARLY_APART).all() else None


def _bystanders(candidates: dict[str, Array]) -> set[str]:
    """Name the vectors that have K entries by chance: they stay put while the others switch."""
    shares = {name: _switching(values) for name, values in candidates.items()}
    if not any(shares.values()):
        return set()
    return {name for name, share in shares.items() if share == 0}


def _is_indicator(array: xr.DataArray, k: int) -> bool:
    whole = array.dtype.kind in "iu" and len(_own_dims(array)) > 0
    return whole and array.min().item() >= 0 and array.max().item() == k - 1


@dataclass(frozen=True)
class TreeComponents:
    """``dims`` maps each dimension that runs over components to those components.

    ``indicators`` names the variables whose values are components.
    """

    dim: str
    dims: dict[str, Array]
    indicators: tuple[str, ...]

    @classmethod
    def find(
        cls,
        posterior: xr.Dataset,
        dim: str | None,
        var_names: Iterable[str] | None,
        indicators: Iterable[str] | None,
    ) -> "TreeComponents":
        """Work out whatever the user has not named."""
        named, given = (
            [x] if isinstance(x, str) else [*(x or ())] for x in (var_names, indicators)
        )
        if unknown := [name for name in (*named, *given) if name not in posterior]:
            raise ValueError(f"The posterior has no variable {unknown[0]!r}: {[*posterior]}.")
        dim = dim or _component_dim(posterior, named)
        if dim not in posterior.dims:
            raise ValueError(f"The posterior has no dimension {dim!r}: {[*posterior.dims]}.")
        k, labels = posterior.sizes[dim], posterior[dim].to_index()
        dims = {
            str(other): labels.get_indexer(posterior[other].to_index())
            for other in posterior.dims
            if other == dim or (dim == COMPONENT and str(other).endswith(f"_{COMPONENT}"))
        }
        unnamed = {}
        for name in named or map(str, posterior):
            own = _own_dims(posterior[name])
            if dims.keys() & own or name in given:
                continue
            # PyMC names a variable's dimensions after it when the model does not.
            fitting = [d for d in own if posterior.sizes[d] == k and (named or f"{name}_dim_" in d)]
            if fitting:
                unnamed[name] = fitting[0]
            elif named:
                raise ValueError(f"var_names has {name!r}, which has no axis of {k} components.")
        found = cls(dim, dims | dict.fromkeys(unnamed.values(), np.arange(k)), ())
        if unnamed and not named and k > 1:
            for name in _bystanders(found.parameters(posterior)) & unnamed.keys():
                del found.dims[unnamed[name]]
        if indicators is None:
            loose = (name for name, x in posterior.items() if not found.dims.keys() & {*x.dims})
            given = [str(n) for n in loose if n == "z" or _is_indicator(posterior[n], k)]
        return cls(dim, found.dims, tuple(given))

    @property
    def k(self) -> int:
        """The number of components."""
        return len(self.dims[self.dim])

    @property
    def classes(self) -> Array:
        """Group the components that have the same variables."""
        return symmetry_classes(
            np.zeros(self.k), lambda i, j: all((i in x) == (j in x) for x in self.dims.values())
        )

    def parameters(self, posterior: xr.Dataset) -> dict[str, Array]:
        """Return the real variables that vary by component, as ``[draw, K, ...]``."""
        found = {}
        for name, array in posterior.items():
            along = [dim for dim in _own_dims(array) if dim in self.dims]
            if len(along) == 1 and array.dtype.kind == "f":
                values = flat_draws(array.transpose(*SAMPLE_DIMS, along[0], ...))
                found[str(name)] = np.ones((len(values), self.k, *values.shape[2:]))
                found[str(name)][:, self.dims[along[0]]] = values
        return found

    def permuted(self, posterior: xr.Dataset, order: Array) -> xr.Dataset:
        """Give label j to component ``order[chain, draw, j]``."""
        posterior = posterior.transpose(*SAMPLE_DIMS, ...)
        values = {str(name): array.values for name, array in posterior.items()}
        dims = {str(name): tuple(_own_dims(array)) for name, array in posterior.items()}
        moved: Any = permute_all(values, dims, self.dims, order, self.indicators)
        return posterior.copy(data=moved)
