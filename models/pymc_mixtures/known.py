"""The layout of a mixture that is given by its parameters and not by data."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from pymc_mixtures.families import Family
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.layout import WEIGHTS, Layout, Variable
from pymc_mixtures.observations import default_names
from pymc_mixtures.structure import Assignment, Families, assign, build_layout, families_in


def _n_columns(family: Family, params: Mapping[str, Any]) -> int:
    if family.multivariate:
        return family.for_parameters(params).n_columns
    # One more axis than a column needs makes independent columns, as in latent class models.
    shapes = [(np.shape(params.get(p.name, 0)), len(p.dims)) for p in family.parameters]
    return max((shape[1] for shape, own in shapes if len(shape) == own + 2), default=1)


def _columns(families: Families, params: Mapping[str, Any]) -> list[Hashable]:
    found = families_in(families)
    given = list(dict.fromkeys(column for family in found for column in family.given_columns))
    if isinstance(families, Mapping):
        keys = [key if isinstance(key, tuple) else (key,) for key in families]
        return [*(column for key in keys for column in key), *given]
    return [*default_names(max(_n_columns(family, params) for family in found)), *given]


def _share_of(value: Any, variable: Variable, layout: Layout, among: list[Variable]) -> Any:
    """Pick one variable's part out of a value given under a name that several have."""
    shape, own = np.shape(value), len(variable.own_dims)
    if layout.split_by_component and len(shape) == own + 1:
        if shape[0] == layout.k:
            return np.asarray(value)[variable.components]
        having = np.sort(np.concatenate([each.components for each in among]))
        if shape[0] == having.size:
            return np.asarray(value)[np.searchsorted(having, variable.components)]
    if len(among) > 1 and len(shape) == own + 2 and shape[1] == len(among):
        return np.asarray(value)[:, among.index(variable)]
    return value


def known_mixture(
    w: Any, families: Families, params: dict[str, Any]
) -> tuple[Layout, dict[str, Array]]:
    """Check the arguments of `MixtureDistribution`."""
    if np.ndim(w) != 1:
        raise ValueError(f"w must be a sequence of weights, one per component; got {w!r}.")
    families = "normal" if families is None else families

    def complete(each: Assignment) -> Family:
        own = {name.removesuffix(f"_{each.label}"): value for name, value in params.items()}
        return each.family.for_parameters(own)

    layout = build_layout(
        assign(families, len(w), _columns(families, params)), len(w), complete, params
    )
    checked: dict[str, Array] = {}
    for name, value in {WEIGHTS: w, **params}.items():
        meant = layout.find(name, "MixtureDistribution")
        for variable, power in meant:
            if variable.name in checked:
                raise ValueError(f"{variable.name!r} is given twice, once as {name!r}.")
            own = _share_of(value, variable, layout, [each for each, _ in meant])
            checked[variable.name] = variable.checked(own, name, power)
    if missing := [name for name in layout.variables if name not in checked]:
        raise ValueError(f"MixtureDistribution needs a value for {', '.join(missing)}.")
    return layout, {name: checked[name] for name in layout.variables}
