"""Users' priors on single regression terms, and on the weights' coefficients."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm

from pymc_mixtures.families.regression import COEF
from pymc_mixtures.families.weights import SLOPES
from pymc_mixtures.kernels import priors as kernels
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.layout import Layout
from pymc_mixtures.priors import GivenPrior, Prior
from pymc_mixtures.priors.checks import checked_prior
from pymc_mixtures.priors.zero_sum import ZeroSumNormal
from pymc_mixtures.study_layout import columns_of_term
from pymc_mixtures.supports import REAL, Whitened


def _normal_arguments(dist: Any, name: str, shape: tuple[int, ...]) -> Array:
    compiled = checked_prior(dist, f"priors[{name!r}]", REAL, shape).compiled(shape)
    if compiled is None or compiled.density is not kernels.normal:
        raise ValueError(
            f"priors[{name!r}] must be a Normal with fixed arguments. Other distributions can be "
            "given for all of a variable's terms together."
        )
    return compiled.arguments


def coefficient_priors(
    given: Mapping[str, Any], layout: Layout, defaults: dict[str, Prior]
) -> tuple[dict[str, Prior], dict[str, Any]]:
    """Return the priors that such entries of ``priors`` make, and the other entries."""
    rest, chosen = dict(given), dict[str, Prior]()
    if SLOPES in rest and SLOPES in layout.variables:
        means, sds = _normal_arguments(rest.pop(SLOPES), SLOPES, layout.variables[SLOPES].shape[1:])
        if means.any():
            raise ValueError(f"priors[{SLOPES!r}] must have mean 0, to treat components alike.")
        chosen[SLOPES] = ZeroSumNormal(sds)
    by_term = [
        name for name in rest if name not in layout.names and columns_of_term(layout.study, name)
    ]
    for variable in layout.variables.values():
        if by_term and isinstance(variable.support, Whitened):
            terms, compiled = (
                layout.coords[variable.own_dims[0]],
                defaults[variable.name].compiled(variable.shape),
            )
            assert compiled is not None
            arguments = compiled.arguments
            for name in sorted(by_term, key=lambda name: name != COEF):
                columns = columns_of_term(layout.study, name)
                shape = (len(columns),) if name == COEF else variable.shape[:-1]
                for at in (at for at, column in enumerate(columns) if column in terms):
                    normal = _normal_arguments(rest[name], name, shape)
                    own = normal[:, at] if name == COEF else normal
                    np.moveaxis(arguments[..., terms.index(columns[at])], 0, -1)[...] = own.T
            chosen[variable.name] = GivenPrior.of(pm.Normal, *arguments)
    return chosen, {name: dist for name, dist in rest.items() if name not in by_term}
