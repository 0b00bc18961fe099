"""How a model holds its data and its spec, and whether it has changed since it was built."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pymc as pm

from pymc_mixtures.errors import DataError
from pymc_mixtures.families.base import FEATURE
from pymc_mixtures.intake import check_fittable, check_rows
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.layout import COMPONENT, Layout
from pymc_mixtures.observations import Observations, as_numbers
from pymc_mixtures.spec import Spec, default_priors
from pymc_mixtures.study import COUNT, GROUP
from pymc_mixtures.symbolic import INTERPRETED

OBS, GROUP_DIM = "obs", "group"
DATA, SEEN, GIVEN = "y_data", "y_seen", "y_given"


class Provenance(NamedTuple):
    """``spec`` is None unless the model descends from a factory's and still observes ``y``."""

    spec: Spec | None
    unchanged: bool


def data_dims(layout: Layout) -> dict[str, tuple[str, ...]]:
    """Return the dimensions of ``y`` and of the containers that `data_arrays` fills."""
    rows = (OBS, FEATURE) if layout.n_responses > 1 else (OBS,)
    return {"y": rows, DATA: rows, SEEN: rows, GIVEN: (OBS, "given")}


def indicator_dims(layout: Layout) -> tuple[str, ...]:
    """Return the dimensions of ``z``, which for counted rows says how many each component takes."""
    if GROUP in layout.columns:
        return (GROUP_DIM,)
    return (OBS, COMPONENT) if COUNT in layout.columns else (OBS,)


def responses(layout: Layout, values: Array) -> Array:
    """Return the columns that the mixture describes, in the shape of ``y``."""
    return values[:, : layout.n_responses] if layout.n_responses > 1 else values[:, 0]


def data_arrays(layout: Layout, values: Array) -> dict[str, Array]:
    """Split the data for PyMC, which takes no NaN: a missing cell repeats one of its column."""
    arrays = {DATA: responses(layout, values)}
    if (missing := np.isnan(arrays[DATA])).any():
        firsts = arrays[DATA][missing.argmin(axis=0), np.arange(layout.n_responses)]
        arrays = {DATA: np.where(missing, firsts, arrays[DATA]), SEEN: (~missing).astype(np.int8)}
    if values.shape[1] > layout.n_responses:
        arrays[GIVEN] = values[:, layout.n_responses :]
    return arrays


def contents_of(model: pm.Model) -> list[Any]:
    """List the objects that define a model's density."""
    return [
        *model.named_vars.values(),
        *model.free_RVs,
        *model.observed_RVs,
        *model.potentials,
        *model.deterministics,
        *model.rvs_to_values.values(),
        *model.rvs_to_transforms.values(),
    ]


def same_contents(model: pm.Model, then: list[Any]) -> bool:
    """Tell whether a model still consists of the objects that `contents_of` listed."""
    now = contents_of(model)
    return len(then) == len(now) and all(a is b for a, b in zip(then, now, strict=True))


def attach(spec: Spec, model: pm.Model) -> pm.Model:
    """Record a new model's spec and contents."""
    # Tags survive pm.do and copying; attributes do not, which marks such models as changed.
    model["y"].tag.mixture_spec = spec
    model._mixture_contents = contents_of(model)
    return model


def current_value(model: pm.Model, name: str) -> Any:
    """Return the value of a variable that is data, observed or held fixed."""
    variable = model[name]
    if variable in model.data_vars and hasattr(variable, "get_value"):
        return variable.get_value(borrow=True)
    return model.rvs_to_values.get(variable, variable).eval(mode=INTERPRETED)


def _current_data(model: pm.Model, unchanged: bool) -> Array:
    y = np.asarray(current_value(model, DATA if unchanged else "y"), dtype=float)
    values = y.reshape(len(y), -1)
    for name in (SEEN, GIVEN):
        if name in model.named_vars:
            other = current_value(model, name)
            if len(other) != len(values):
                raise DataError(f"{DATA} has {len(values)} rows but {name} has {len(other)}.")
            values = np.where(other, values, np.nan) if name == SEEN else np.hstack([values, other])
    return values


def provenance_of(model: pm.Model) -> Provenance:
    """Recover a model's spec, with the data that the model holds now."""
    y = model.named_vars.get("y")
    spec = getattr(y.tag, "mixture_spec", None) if y in model.observed_RVs else None
    if spec is None:
        return Provenance(None, unchanged=False)
    unchanged = same_contents(model, getattr(model, "_mixture_contents", []))
    values, columns = _current_data(model, unchanged), spec.layout.columns
    if not np.array_equal(values, spec.observations.values, equal_nan=True):
        if values.shape[1] != len(columns):
            raise DataError(f"The model's data have {values.shape[1]} columns, not {len(columns)}.")
        layout, before = spec.layout, spec.observations
        if not np.array_equal(
            layout.reserved(values, GROUP), layout.reserved(before.values, GROUP)
        ):
            raise DataError("set_data cannot change the groups. Build a new model.")
        as_numbers(
            pd.DataFrame(
                values[:, : layout.n_responses], columns=[*map(str, columns[: layout.n_responses])]
            )
        )
        rows = Observations(values, columns, pd.RangeIndex(len(values)), False, before.groups)
        check_fittable(check_rows(rows, spec.layout), spec.layout)
        spec = replace(spec, observations=rows, defaults=default_priors(layout, rows))
    return Provenance(spec, unchanged)
