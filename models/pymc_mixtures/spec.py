"""A factory's arguments, checked: everything that defines one posterior."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, Literal, NamedTuple

import numpy as np
from pymc.distributions.distribution import SymbolicRandomVariable
from pymc.pytensorf import rvs_in_graph
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.op import RandomVariable

from pymc_mixtures.errors import DataError
from pymc_mixtures.families import Family, as_family
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.layout import WEIGHTS, Layout, Variable
from pymc_mixtures.observations import (
    LARGEST_MAGNITUDE,
    Observations,
    listing,
    training_observations,
)
from pymc_mixtures.priors import GivenPrior, Prior
from pymc_mixtures.symmetry import symmetry_classes

MAX_COMPONENTS = 100

type Form = Literal["marginal", "latent"]
type Priors = Mapping[str, TensorVariable] | str | None


class Ordering(NamedTuple):
    """The variable by which components are ordered."""

    name: str
    descending: bool


@dataclass(frozen=True, eq=False)
class Spec:
    """One mixture model."""

    form: Form
    observations: Observations
    layout: Layout
    priors: dict[str, Prior]
    ordering: Ordering | None

    @cached_property
    def classes(self) -> Array:
        """For each component, the first one that all the priors treat as they treat it."""
        separate = [variable for variable in self.layout.variables.values() if not variable.shared]
        return symmetry_classes(
            self.layout.k,
            lambda i, j: all(self.priors[v.name].treats_alike(v.shape, i, j) for v in separate),
        )

    @property
    def hyperparameters(self) -> list[str]:
        """The variables that the priors add to the model."""
        return [
            added for name, prior in self.priors.items() if (added := prior.hyperparameter(name))
        ]

    def is_symmetric(self, name: str) -> bool:
        """Tell whether one variable's prior treats all components alike."""
        shape = self.layout.variables[name].shape
        return all(self.priors[name].treats_alike(shape, 0, j) for j in range(1, self.layout.k))


def whole_number(value: Any, name: str, least: int) -> int:
    """Check an argument that counts something."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number, at least {least}; got {value!r}.")
    return int(value)


def check_fittable(observations: Observations, layout: Layout) -> None:
    """Refuse data that cannot support the mixture."""
    if len(observations.columns) > 1:
        raise DataError(
            f"The {layout.family.name} family takes one column, but the data have "
            f"{len(observations.columns)}: {listing(map(repr, observations.columns))}. Choose one."
        )
    name, distinct = observations.columns[0], np.unique(observations.values)
    if distinct.size == 1:
        raise DataError(
            f"Column {name!r} is constant: its only distinct value is {distinct[0]:g}, "
            "so it has no spread to model."
        )
    if distinct.size < layout.k:
        raise DataError(
            f"K={layout.k} {layout.family.name} components need at least {layout.k} distinct "
            f"values, but column {name!r} has {distinct.size}: {listing(distinct.tolist())}."
        )
    if np.ptp(distinct) < 1e10 / LARGEST_MAGNITUDE:
        raise DataError(f"Column {name!r} spans only {np.ptp(distinct):g}. Rescale it.")


def build_layout(k: int, family: str | Family | None, shared: Iterable[str] | str | None) -> Layout:
    """Check the arguments that give a mixture its structure."""
    family = as_family("normal" if family is None else family)
    k = whole_number(k, "k, the number of components,", least=1)
    if k > MAX_COMPONENTS:
        raise ValueError(f"k={k} is above the limit of {MAX_COMPONENTS} components.")
    unshared = Layout(k, family)
    given = [shared] if isinstance(shared, str) else shared or []
    names = tuple(dict.fromkeys(unshared.find(name, "shared")[0].name for name in given))
    if WEIGHTS in names:
        raise ValueError("shared cannot name 'w': each component has its own weight.")
    if k > 1 and len(names) == len(family.parameters):
        raise ValueError(f"shared={list(names)} leaves nothing in which components differ.")
    return Layout(k, family, names)


def _ordering(ordered: bool | str, layout: Layout) -> Ordering | None:
    if isinstance(ordered, bool | np.bool_):
        if not ordered:
            return None
        ordered = layout.family.location
    variable, power = layout.find(ordered, "ordered")
    if variable.shared:
        raise ValueError(f"Components cannot be ordered by {ordered!r}, since they share it.")
    descending = variable.name == WEIGHTS or power < 0
    return Ordering(variable.name, descending) if layout.k > 1 else None


def _given_prior(name: str, dist: Any, variable: Variable, power: float) -> GivenPrior:
    what = f"priors[{name!r}]"
    node = dist.owner if isinstance(dist, TensorVariable) else None
    if node is None or not isinstance(node.op, RandomVariable | SymbolicRandomVariable):
        raise ValueError(
            f"{what} must be an unnamed PyMC distribution, such as pm.Normal.dist(0, 2); "
            f"got {dist!r}."
        )
    if dist.name or (isinstance(node.op, RandomVariable) and rvs_in_graph(node.inputs)):
        raise ValueError(
            f"{what} is, or depends on, another random variable. Give it as .dist() of numbers."
        )
    prior = GivenPrior(dist, power)
    shape, wanted = prior.given_shape, variable.shape
    sizes = zip(shape[::-1], wanted[::-1], strict=False)
    broadcasts = len(shape) <= len(wanted) and all(size in (1, full) for size, full in sizes)
    if not (shape == wanted if node.op.ndim_supp or name == WEIGHTS else broadcasts):
        raise ValueError(f"{what} has shape {shape}, but {variable.name} has shape {wanted}.")
    if not prior.has_density():
        raise ValueError(f"{what} cannot be drawn from or has invalid arguments: {prior!r}.")
    lower, upper = prior.given_bounds
    inside = (lower >= variable.support.lower).all() and (upper <= variable.support.upper).all()
    if (
        not inside
        or dist.type.numpy_dtype.kind != "f"
        or (name == WEIGHTS and not node.op.ndim_supp)
    ):
        raise ValueError(
            f"{what} must be a continuous distribution whose values are "
            f"{variable.support.description}; got {prior!r}."
        )
    return prior


def default_priors(layout: Layout, observations: Observations) -> dict[str, Prior]:
    """Return the default prior of every variable."""
    return {
        name: prior
        for part in layout.parts
        for name, prior in part.family.default_priors(
            observations.values[:, part.columns], layout.k
        ).items()
    }


def _priors(given: Priors, layout: Layout, observations: Observations) -> dict[str, Prior]:
    chosen: dict[str, Prior] = {}
    if isinstance(given, str):
        for part in layout.parts:
            chosen |= part.family.preset_priors(given, observations.values[:, part.columns])
    elif isinstance(given, Mapping):
        for name, dist in given.items():
            variable, power = layout.find(name, "priors")
            if variable.name in chosen:
                raise ValueError(f"priors gives {variable.name!r} twice, once as {name!r}.")
            chosen[variable.name] = _given_prior(name, dist, variable, power)
    elif given is not None:
        raise ValueError(f"priors must be a dict or the name of a preset; got {given!r}.")
    return default_priors(layout, observations) | chosen


def build_spec(
    form: Form,
    data: Any,
    k: int,
    family: str | Family | None,
    ordered: bool | str,
    priors: Priors,
    shared: Iterable[str] | None,
) -> Spec:
    """Check a factory's arguments. Nothing is compiled here."""
    observations = training_observations(data)
    layout = build_layout(k, family, shared)
    check_fittable(observations, layout)
    ordering = _ordering(ordered, layout)
    return Spec(form, observations, layout, _priors(priors, layout, observations), ordering)
