"""Starting values given by the user."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm

from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.sampling.em import Climber
from pymc_mixtures.sampling.target import Posterior
from pymc_mixtures.spec import Spec

type Initvals = Mapping[Any, Any] | Sequence[Mapping[Any, Any] | None] | None
type Point = dict[str, Array]


def _checked_indicators(value: Any, spec: Spec) -> Array:
    z, n, k = np.asarray(value), spec.observations.n, spec.layout.k
    if z.shape != (n,) or not np.isin(z, np.arange(k)).all():
        raise ValueError(f"initvals['z'] must be {n} whole numbers from 0 to {k - 1}.")
    return z.astype(np.int64)


def _checked_point(given: Mapping[Any, Any], model: pm.Model, spec: Spec | None) -> Point:
    free = [variable.name for variable in model.free_RVs]
    point: Point = {}
    for key, value in given.items():
        name, what = getattr(key, "name", key), f"initvals[{key!r}]"
        if spec is not None and name in spec.layout.names:
            variable, power = spec.layout.find(name, "initvals")
            name, value = variable.name, variable.checked(value, what) ** (1 / power)
            if name == "w" and spec.layout.k == 1:
                continue
            if name == "w" and not value.all():
                raise ValueError(f"{what} must be positive; got {value}.")
            lower, upper = spec.priors[name].bounds()
            if not ((lower < value) & (value < upper)).all():
                raise ValueError(f"{what} lies outside the support of its prior.")
            if spec.ordering is not None and spec.ordering.name == name:
                steps = np.diff(value) * (-1 if spec.ordering.descending else 1)
                if not (steps > 0).all():
                    raise ValueError(f"{what} must be strictly in the model's order; got {value}.")
        elif spec is not None and name == "z":
            value = _checked_indicators(value, spec)
        elif (
            spec is not None and name in spec.hyperparameters and not np.all(np.asarray(value) > 0)
        ):
            raise ValueError(f"{what} must be positive; got {value}.")
        if name not in free:
            raise ValueError(
                f"initvals names {name!r}, which is not a free variable of the model. "
                f"Choose from: {', '.join(free)}."
            )
        point[name] = np.asarray(value)
    return point


def per_chain(initvals: Initvals, chains: int, model: pm.Model, spec: Spec | None) -> list[Point]:
    """Check ``initvals``, and return what they give for each chain."""
    given = [initvals] * chains if initvals is None or isinstance(initvals, Mapping) else initvals
    if len(given) != chains or not all(isinstance(each or {}, Mapping) for each in given):
        raise ValueError(f"initvals must be a dict, or a list of {chains} dicts, one per chain.")
    return [_checked_point(each or {}, model, spec) for each in given]


def apply(point: Point, start: Array, posterior: Posterior) -> Array:
    """Put a user's values in a starting state, and fit the other parameters to them."""
    layout, likelihood = posterior.layout, posterior.likelihood
    given = posterior.with_values(start, point)
    if "z" in point:
        shares = point["z"] == np.arange(layout.k)[:, None]
    elif 0 < len(point.keys() & layout.variables.keys()) < len(layout.variables):
        # The start's labels need not be the user's, so what is left out begins alike for all.
        left_out = [v for name, v in layout.variables.items() if name not in point]
        for variable in left_out:
            given[variable.slots] = given[variable.slots].mean(axis=0)
        shares = likelihood.memberships(given[None])[0]
    else:
        return given
    (fitted,) = Climber(posterior, likelihood, np.zeros(1, np.int64)).fit_shares(shares[None])
    usable = shares.sum(axis=1).min() >= 2
    fitted[layout.size :] = start[layout.size :]
    return posterior.admissible(posterior.with_values(fitted, point) if usable else given)
