"""How a model remembers the spec that it was built from, and whether it has changed since."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pymc as pm

from pymc_mixtures.observations import new_observations
from pymc_mixtures.spec import Spec, check_fittable
from pymc_mixtures.symbolic import INTERPRETED

DATA = "y_data"
OBS = "obs"


class Provenance(NamedTuple):
    """``spec`` is None unless the model descends from a factory's and still observes ``y``."""

    spec: Spec | None
    unchanged: bool


def _contents(model: pm.Model) -> list[Any]:
    return [
        *model.named_vars.values(),
        *model.free_RVs,
        *model.observed_RVs,
        *model.potentials,
        *model.deterministics,
        *model.rvs_to_values.values(),
        *model.rvs_to_transforms.values(),
    ]


def attach(spec: Spec, model: pm.Model) -> pm.Model:
    """Record a new model's spec and contents."""
    # Tags survive pm.do and copying; attributes do not, which marks such models as changed.
    model["y"].tag.mixture_spec = spec
    model._mixture_contents = _contents(model)
    return model


def current_value(model: pm.Model, name: str) -> Any:
    """Return the value of a variable that is observed or held fixed."""
    variable = model[name]
    return model.rvs_to_values.get(variable, variable).eval(mode=INTERPRETED)


def provenance_of(model: pm.Model) -> Provenance:
    """Recover a model's spec, with the data that the model holds now."""
    y = model.named_vars.get("y")
    spec = getattr(y.tag, "mixture_spec", None) if y in model.observed_RVs else None
    if spec is None:
        return Provenance(None, unchanged=False)
    then, now = getattr(model, "_mixture_contents", []), _contents(model)
    unchanged = len(then) == len(now) and all(a is b for a, b in zip(then, now, strict=True))
    data = model[DATA].get_value(borrow=True) if unchanged else current_value(model, "y")
    if not np.array_equal(data, spec.observations.values[:, 0]):
        observations = new_observations(data, spec.observations.columns)
        check_fittable(observations, spec.layout)
        spec = replace(spec, observations=observations)
    return Provenance(spec, unchanged)
