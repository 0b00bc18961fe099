"""A factory's arguments, checked: everything that defines one posterior."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from pytensor.tensor import TensorVariable

from pymc_mixtures.coefficient_priors import coefficient_priors
from pymc_mixtures.families.weights import SLOPES
from pymc_mixtures.intake import check_fittable, training_data
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.layout import WEIGHTS, Layout, Part, Variable
from pymc_mixtures.observations import Observations
from pymc_mixtures.priors import Prior
from pymc_mixtures.priors.checks import checked_prior
from pymc_mixtures.structure import Families
from pymc_mixtures.study import Roles
from pymc_mixtures.study_layout import columns_of_term
from pymc_mixtures.symmetry import symmetry_classes
from pymc_mixtures.units import Units

type Form = Literal["marginal", "latent"]
type Priors = Mapping[str, TensorVariable] | str | None


class Ordering(NamedTuple):
    """Each chain lists positions along a variable's first axis whose first entries ascend."""

    variable: Variable
    chains: list[Array]


@dataclass(frozen=True, eq=False)
class Spec:
    """One mixture model. ``orderings`` has an entry for each ordered variable.

    ``defaults`` are the priors that these observations get if the user gives none.
    """

    form: Form
    observations: Observations
    layout: Layout
    priors: dict[str, Prior]
    orderings: dict[str, Ordering]
    defaults: dict[str, Prior]

    def _treats_alike(self, variable: Variable, first: int, second: int) -> bool:
        return variable.shared or self.priors[variable.name].treats_alike(
            variable.shape, first, second
        )

    @cached_property
    def classes(self) -> Array:
        """For each component, the first one that the model treats as it treats that one."""

        def alike(*pair: int) -> bool:
            return all(
                self._treats_alike(variable, *np.searchsorted(variable.components, pair))
                for variable in self.layout.variables.values()
                if pair[0] in variable.components
            )

        return symmetry_classes(self.layout.kinds, alike)

    @property
    def exchangeable(self) -> bool:
        """Whether the priors treat all components of one family alike."""
        return np.array_equal(self.classes, self.layout.kinds)

    @property
    def hyperparameters(self) -> dict[str, Variable]:
        """The variables that the priors add to the model, with those that they govern."""
        added = ((prior.hyperparameter(name), name) for name, prior in self.priors.items())
        return {hyper: self.layout.variables[name] for hyper, name in added if hyper}

    def is_symmetric(self, ordering: Ordering) -> bool:
        """Tell whether an ordered variable's own prior treats the ordered components alike."""
        variable, chains = ordering
        return all(self._treats_alike(variable, chain[0], j) for chain in chains for j in chain[1:])


def _located(layout: Layout) -> list[tuple[Variable, float]]:
    """Return what ``ordered=True`` means: the first location that varies, for each family."""
    found: dict[int, tuple[Variable, float]] = {}
    for part in layout.parts:
        if len(part.components) > 1 and (location := part.family.location) is not None:
            meant = next(x for x in layout.names[location] if layout.terms[x[0].part] is part)
            if part.components[0] not in found or found[part.components[0]][0].shared:
                found[part.components[0]] = meant
    for part in layout.parts:
        if len(part.components) > 1 and part.components[0] not in found:
            raise ValueError(
                f"{part.family} has no location among its parameters. Give ordered the name of one."
            )
    return list(found.values())


def _orderings(ordered: bool | str, layout: Layout) -> dict[str, Ordering]:
    if ordered and layout.study.classes:
        raise ValueError("ordered cannot be used with labels, which name the components already.")
    if isinstance(ordered, bool | np.bool_) or columns_of_term(layout.study, ordered):
        meant = _located(layout) if ordered else []
    else:
        meant = layout.find(ordered, "ordered")
        meant = meant if layout.split_by_component else meant[:1]
    orderings = {}
    for variable, power in meant:
        if variable.shared:
            raise ValueError(
                f"Components cannot be ordered by {variable.name!r}, since they share it."
            )
        if variable.support.ndim > 1 or variable.name == SLOPES:
            raise ValueError(f"Components cannot be ordered by {variable.name!r}, a matrix.")
        kinds = layout.kinds[variable.components]
        step = -1 if variable.name == WEIGHTS or power < 0 else 1
        groups = (np.flatnonzero(kinds == kind)[::step] for kind in np.unique(kinds))
        if chains := [group for group in groups if group.size > 1]:
            orderings[variable.name] = Ordering(variable, chains)
    return orderings


def _named(priors: Mapping[str, Any], part: Part, layout: Layout) -> dict[str, Prior]:
    """Give a family's priors the model's names; a user's family gives plain distributions."""
    named = {}
    for name, variable in layout.variables_of(part).items():
        if (prior := priors.get(name)) is not None and not isinstance(prior, Prior):
            what = f"The {part.family.name} family's prior on {name}"
            prior = checked_prior(prior, what, variable.support, variable.shape)
        if prior is not None:
            named[variable.name] = prior
    return named


def default_priors(layout: Layout, observations: Observations) -> dict[str, Prior]:
    """Return the default prior of every variable."""
    priors: dict[str, Prior] = {}
    values = Units(layout, observations.values).repeated_rows()
    for part in layout.terms:
        priors |= _named(part.family.default_priors(part.usable(values)), part, layout)
    if missing := layout.variables.keys() - priors.keys():
        raise TypeError(f"The family's default_priors gives no prior for {min(missing)!r}.")
    return priors


def default_spec(layout: Layout, observations: Observations) -> Spec:
    """Return the unordered model under default priors, which is all that EM needs."""
    defaults = default_priors(layout, observations)
    return Spec("marginal", observations, layout, defaults, {}, defaults)


def _preset(name: str, layout: Layout, observations: Observations) -> dict[str, Prior]:
    priors: dict[str, Prior] = {}
    for part in layout.parts:
        preset = part.family.preset_priors(
            name, part.usable(Units(layout, observations.values).repeated_rows())
        )
        priors |= _named(preset or {}, part, layout)
    if not priors:
        family = layout.parts[0].family.name
        raise ValueError(f"The {family} family has no priors preset named {name!r}.")
    return priors


def _given_priors(
    given: Mapping[str, Any], layout: Layout, defaults: dict[str, Prior]
) -> dict[str, Prior]:
    chosen, given = coefficient_priors(given, layout, defaults)
    for name, dist in given.items():
        for variable, power in layout.find(name, "priors"):
            if variable.name in chosen:
                raise ValueError(f"priors gives {variable.name!r} twice, once as {name!r}.")
            what = f"priors[{name!r}]"
            chosen[variable.name] = checked_prior(
                dist, what, variable.support, variable.shape, power
            )
    return chosen


def build_spec(
    form: Form,
    data: Any,
    k: int,
    family: Families,
    ordered: bool | str,
    priors: Priors,
    shared: Iterable[str] | None,
    roles: Roles,
    *,
    k_is_known: bool = True,
) -> Spec:
    """Check a factory's arguments; ``k`` is a mere upper limit unless ``k_is_known``."""
    if not isinstance(priors, Mapping | str | None):
        raise ValueError(f"priors must be a dict or the name of a preset; got {priors!r}.")
    shared = [shared] if isinstance(shared, str) else list(shared or [])
    given = priors if isinstance(priors, Mapping) else {}
    names = [*given, *shared, str(ordered)]
    layout, observations = training_data(data, k, family, names, shared, ordered, roles)
    check_fittable(observations, layout, k_is_known)
    defaults = default_priors(layout, observations)
    chosen = defaults | (_preset(priors, layout, observations) if isinstance(priors, str) else {})
    chosen |= _given_priors(given, layout, chosen)
    return Spec(form, observations, layout, chosen, _orderings(ordered, layout), defaults)
