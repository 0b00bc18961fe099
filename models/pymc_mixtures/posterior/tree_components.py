"""Finding the components in draws from a model of which nothing is known."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, Self

import numpy as np
import pymc as pm
import xarray as xr

from pymc_mixtures.draws import SAMPLE_DIMS
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.layout import COMPONENT
from pymc_mixtures.posterior.matching import by_features, standardised, switched_share
from pymc_mixtures.sampling.model_density import ModelDensity
from pymc_mixtures.symmetry import permute_all, symmetry_classes

# What relabelling does to a variable's variance. Matching mere noise does not gather it so far.
_GATHERED, _SCATTERED = 0.2, 1.2
_SWITCHED = 0.05
_MOST_TRIED = 10
LOCATIONS = ("mu", "mean", "means", "loc", "lam", "p", "coef")
USUAL_NAMES = (*LOCATIONS, "sigma", "sigmas", "sd", "scale", "tau", "cov", "nu")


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


def _order(features: Array) -> Array:
    return by_features(features, 0, np.zeros(features.shape[1]))


def _bystanders(candidates: dict[str, Array]) -> set[str] | None:
    """Name the vectors that have K entries by chance: undoing the others' switching scatters them.

    Returns None if too little switches for that to show.
    """
    features = {n: standardised({n: x[:: 1 + len(x) // 500]}) for n, x in candidates.items()}

    def scatter(order: Array, name: str) -> float:
        moved = np.take_along_axis(features[name], order[..., None], axis=1)
        return float((moved.var(axis=0).sum() + 1e-9) / (features[name].var(axis=0).sum() + 1e-9))

    switching = [n for n, x in features.items() if scatter(_order(x), n) < _GATHERED]
    order = _order(np.concatenate([features[name] for name in switching or features], axis=2))
    if not switching or switched_share(order) < _SWITCHED:
        return None
    return {name for name in features if scatter(order, name) > _SCATTERED}


def _symmetric(
    model: pm.Model,
    point: dict[str, Array],
    found: "TreeComponents",
    unnamed: dict[str, str],
    dims: dict[str, tuple[str, ...]],
) -> set[str] | None:
    """Return the most of the ``unnamed`` variables whose entries the model lets trade places."""
    density, order = ModelDensity(model), np.roll(np.arange(found.k), 1)
    free, height = [name for name in unnamed if name in point], density(point)
    for size in range(len(free), -1, -1) if len(free) <= _MOST_TRIED else ():
        for names in combinations(free, size):
            moved = {d: x for d, x in found.dims.items() if d not in unnamed.values()}
            moved |= {unnamed[name]: np.arange(found.k) for name in names}
            if np.isclose(
                density(permute_all(point, dims, moved, order, found.indicators)), height, rtol=1e-9
            ):
                return {*names} | (unnamed.keys() - point.keys())
    return None


def _is_indicator(array: xr.DataArray, k: int) -> bool:
    whole = array.dtype.kind in "iu" and len(_own_dims(array)) > 0
    return whole and array.min().item() >= 0 and array.max().item() == k - 1


@dataclass(frozen=True)
class TreeComponents:
    """``dims`` maps each dimension that runs over components to those components.

    ``indicators`` names the variables whose values are components, and ``guessed`` those that
    are taken to vary by component only because they have K entries.
    """

    dim: str
    dims: dict[str, Array]
    indicators: tuple[str, ...]
    guessed: tuple[str, ...] = ()

    @classmethod
    def named(cls, posterior: xr.Dataset, dim: str) -> Self:
        """Return just ``dim`` and, in a factory's model, each family's share of it."""
        labels = posterior[dim].to_index()
        dims = {
            str(other): labels.get_indexer(posterior[other].to_index())
            for other in posterior.dims
            if other == dim or (dim == COMPONENT and str(other).endswith(f"_{COMPONENT}"))
        }
        return cls(dim, dims, ())

    @classmethod
    def find(
        cls,
        posterior: xr.Dataset,
        dim: str | None,
        var_names: Iterable[str] | None,
        indicators: Iterable[str] | None,
        model: pm.Model | None = None,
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
        k, dims = posterior.sizes[dim], cls.named(posterior, dim).dims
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
        if indicators is None:
            loose = (name for name, x in posterior.items() if not found.dims.keys() & {*x.dims})
            given = [str(n) for n in loose if n == "z" or _is_indicator(posterior[n], k)]
        found = replace(found, indicators=tuple(given))
        return found if named or k == 1 or not unnamed else found._sifted(posterior, unnamed, model)

    def _sifted(
        self, posterior: xr.Dataset, unnamed: dict[str, str], model: pm.Model | None
    ) -> Self:
        """Keep those of the unnamed variables that the model, or else the draws, bear out."""
        kept = None
        if model is not None and all(rv.name in posterior for rv in model.free_RVs):
            point = {rv.name: flat_draws(posterior[rv.name])[0] for rv in model.free_RVs}
            dims = {name: tuple(_own_dims(posterior[name])) for name in point}
            kept = _symmetric(model, point, self, unnamed, dims)
        if kept is None and (bystanders := _bystanders(self.parameters(posterior))) is not None:
            kept = unnamed.keys() - bystanders
        if kept is None:
            return replace(self, guessed=tuple(name for name in unnamed if name not in USUAL_NAMES))
        dropped = {unnamed[name] for name in unnamed.keys() - kept}
        return replace(self, dims={d: x for d, x in self.dims.items() if d not in dropped})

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
