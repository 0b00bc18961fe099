"""Starting values given by the user."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable

from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.layout import WEIGHTS, Variable
from pymc_mixtures.likelihood import Likelihood
from pymc_mixtures.sampling.em import Climber, Limits
from pymc_mixtures.sampling.target import Posterior
from pymc_mixtures.spec import Spec
from pymc_mixtures.supports import Interval, Simplex
from pymc_mixtures.units import Units

type Initvals = Mapping[Any, Any] | Sequence[Mapping[Any, Any] | None] | None
type Point = dict[str, Array]


def _checked_indicators(value: Any, spec: Spec) -> Array:
    z, units, k = np.asarray(value), Units(spec.layout, spec.observations.values), spec.layout.k
    if units.counts is not None:
        if z.shape != (units.n, k) or (z < 0).any() or (z.sum(axis=1) != units.counts).any():
            raise ValueError(f"initvals['z'] must split each row's count among {k} components.")
    elif z.shape != (units.n,) or not np.isin(z, np.arange(k)).all():
        raise ValueError(f"initvals['z'] must be {units.n} whole numbers from 0 to {k - 1}.")
    return z.astype(np.int64)


def _checked_parameter(variable: Variable, value: Array, what: str, spec: Spec) -> Array:
    if isinstance(variable.support, Interval | Simplex):
        lower, upper = spec.priors[variable.name].bounds()
        if not ((lower < value) & (value < upper)).all():
            raise ValueError(f"{what} must lie strictly inside the support of its prior.")
    if ordering := spec.orderings.get(variable.name):
        keys = value.reshape(len(value), -1)[:, variable.parameter.key]
        if not all((np.diff(keys[chain]) > 0).all() for chain in ordering.chains):
            raise ValueError(f"{what} must be strictly in the model's order; got {value}.")
    return value


def _checked_entries(name: str, value: Any, spec: Spec | None) -> Point:
    """Return what one entry of ``initvals`` says about the model's variables."""
    what = f"initvals[{name!r}]"
    if spec is None:
        return {name: np.asarray(value)}
    if name == WEIGHTS and spec.layout.k == 1:
        return {}
    if name in spec.layout.names:
        return {
            v.name: _checked_parameter(v, v.checked(value, what, power), what, spec)
            for v, power in spec.layout.names[name]
        }
    if governed := spec.hyperparameters.get(name):
        shape = governed.slots.shape[1:2]
        if np.shape(value) not in ((), shape) or not np.all(np.asarray(value) > 0):
            raise ValueError(f"{what} must be positive, of shape {shape}; got {value}.")
        value = np.full(shape, value, dtype=float)
    return {name: _checked_indicators(value, spec) if name == "z" else np.asarray(value)}


def _checked_point(given: Mapping[Any, Any], model: pm.Model, spec: Spec | None) -> Point:
    in_model = {
        rv.name: value
        for rv, value in model.rvs_to_initial_values.items()
        if not isinstance(value, str | TensorVariable | None)
    }
    point: Point = {}
    for key, value in (*in_model.items(), *given.items()):
        point |= _checked_entries(getattr(key, "name", key), value, spec)
    free = [variable.name for variable in model.free_RVs]
    if unknown := [name for name in point if name not in free]:
        raise ValueError(
            f"initvals names {unknown[0]!r}, which is not a free variable of the model. "
            f"Choose from: {', '.join(free)}."
        )
    return point


def per_chain(initvals: Initvals, chains: int, model: pm.Model, spec: Spec | None) -> list[Point]:
    """Check ``initvals``, and return what they give for each chain."""
    given = [initvals] * chains if initvals is None or isinstance(initvals, Mapping) else initvals
    if len(given) != chains or not all(isinstance(each or {}, Mapping) for each in given):
        raise ValueError(f"initvals must be a dict, or a list of {chains} dicts, one per chain.")
    return [_checked_point(each or {}, model, spec) for each in given]


def apply(point: Point, start: Array, posterior: Posterior) -> Array:
    """Put a user's values in a starting state, and fit the other parameters to them."""
    layout, given = posterior.layout, posterior.with_values(start, point)
    left_out = [variable for name, variable in layout.variables.items() if name not in point]
    if "z" not in point and len(left_out) in (0, len(layout.variables)):
        return given
    likelihood = Likelihood(layout, posterior.spec.observations.values)
    if "z" in point:
        shares = (
            point["z"].T if point["z"].ndim == 2 else point["z"] == np.arange(layout.k)[:, None]
        )
    else:
        # The start's labels need not be the user's, so what is left out begins alike for all.
        for variable in left_out:
            mean = layout.unpack(given)[variable.name].mean(axis=() if variable.shared else 0)
            given[variable.slots] = variable.support.pack(np.broadcast_to(mean, variable.shape))
        shares = likelihood.memberships(given[None])[0]
    if not shares.sum(axis=1).min() >= 2:
        return posterior.admissible(given)
    climber = Climber(posterior, Limits.of(posterior), likelihood, np.zeros(1, np.int64))
    (fitted,) = climber.fit_shares(shares[None])
    fitted[layout.size :] = start[layout.size :]
    return posterior.admissible(posterior.with_values(fitted, point))
