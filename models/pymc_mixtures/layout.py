"""Which parameters a mixture has, what they are called, and where they stand in the state."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from pymc_mixtures.families import Family, Parameter
from pymc_mixtures.families.base import FEATURE, FEATURE_BIS, Derived
from pymc_mixtures.families.labelled import Labelled
from pymc_mixtures.families.weights import SLOPES, CovariateWeights, Weights
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.kernels.likelihood import IMPOSSIBLE, MISSING, SEEN
from pymc_mixtures.study import LABEL, WEIGHTS_TERM, Study
from pymc_mixtures.supports import Support
from pymc_mixtures.symbolic import columns_at

COMPONENT = "component"
WEIGHTS = "w"


@dataclass(frozen=True)
class Part:
    """One family applied to some columns for some components.

    ``columns`` are positions in the data: the family's own, then those that it takes as given.
    ``label`` tells its variables from other parts'.
    """

    family: Family
    columns: tuple[int, ...]
    components: tuple[int, ...]
    label: str = ""

    @property
    def own_columns(self) -> tuple[int, ...]:
        """The columns that the family describes."""
        return self.columns[: self.family.n_columns]

    @property
    def quantities(self) -> tuple[Parameter | Derived, ...]:
        """The family's parameters, and what it derives from them."""
        return (*self.family.parameters, *self.family.derived)

    def cells(self, values: Array) -> Array:
        """Return this part's columns of all the data, which must not be written to."""
        return columns_at(values, self.columns) if self.columns else values[:, :0]

    def status(self, values: Array) -> Array:
        """Mark each row of all the data as SEEN, MISSING or IMPOSSIBLE for this part."""
        cells, status = self.cells(values), np.full(len(values), SEEN)
        present: Array | slice = slice(None)
        if not self.family.integrates_missing_cells and (missing := np.isnan(cells)).any():
            present = ~missing.any(axis=1)
            status[~present] = MISSING
        if not (allowed := np.reshape(self.family.allows(cells[present]), -1)).all():
            status[present] = np.where(allowed, SEEN, IMPOSSIBLE)
        return status

    def usable(self, values: Array) -> Array:
        """Return this part's cells of the rows that its family allows."""
        seen = self.status(values) == SEEN
        return self.cells(values) if seen.all() else self.cells(values)[seen]


@dataclass(frozen=True, eq=False)
class Variable:
    """A parameter of all of a part's components together, as it appears in the PyMC model."""

    name: str
    parameter: Parameter
    part: int
    components: Array
    column: int  # where it starts in a component's row of the part's parameters
    slots: Array  # [component, *own shape]; a shared parameter has a copy in each row
    dims: tuple[str, ...]
    shared: bool

    @property
    def support(self) -> Support:
        """The allowed values."""
        return self.parameter.support

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape in the model."""
        return self.slots.shape[self.shared :]

    @property
    def own_dims(self) -> tuple[str, ...]:
        """The dimensions of one component's value."""
        return self.dims[not self.shared :]

    @property
    def spans_components(self) -> bool:
        """Whether its prior ties the components together, as those of the weights do."""
        return self.part == 0

    @property
    def keys(self) -> Array:
        """Each component's first slot, by which components are ordered."""
        return self.slots.reshape(len(self.slots), -1)[:, 0]

    def by_component(self, values: Any) -> Any:
        """Give a shared parameter's values, arrays or symbolic, an axis of components."""
        own = [slice(None)] * len(self.own_dims)
        ones = np.ones((len(self.slots), *[1] * len(own)))
        return values[..., None, *own] * ones if self.shared else values

    def checked(self, value: object, what: str, power: float = 1.0) -> Array:
        """Return the variable given a user's value of its ``power``, or say what is wrong."""
        try:
            array = np.broadcast_to(np.asarray(value, dtype=float), self.shape)
        except (ValueError, TypeError) as error:
            raise ValueError(
                f"{what} must be numbers of shape {self.shape}; got {value!r}."
            ) from error
        if not self.support.contains(array):
            raise ValueError(f"{what} must be {self.support.description}; got {value!r}.")
        return self.support.power(array, 1 / power).copy()


@dataclass(frozen=True)
class Layout:
    """The structure of a mixture, without its priors or data.

    Either every part covers all components, for columns of its own, or every part covers all
    columns, for components of its own. ``columns`` lists the responses first.
    """

    k: int
    parts: tuple[Part, ...]
    columns: tuple[Hashable, ...]
    shared: tuple[str, ...] = ()
    study: Study = field(default_factory=Study)

    @cached_property
    def terms(self) -> tuple[Part, ...]:
        """The weights, the parts, and any labels."""
        everyone, design = tuple(range(self.k)), self.study.weights_design
        weights = Part(Weights(self.k), (), everyone)
        if design is not None:
            terms = design.terms[1:]
            columns = tuple(self.columns.index(WEIGHTS_TERM + term) for term in terms)
            weights = Part(
                CovariateWeights(self.k, terms, self.study.weights_centre), columns, everyone
            )
        if LABEL not in self.columns:
            return weights, *self.parts
        return weights, *self.parts, Part(Labelled(), (self.columns.index(LABEL),), everyone)

    def reserved(self, values: Any, name: str) -> Any:
        """Return one of a study's columns, or None if the study has no such column."""
        return values[..., self.columns.index(name)] if name in self.columns else None

    def weights_of(
        self, params: Mapping[str, Any], values: Any, softmax: Any = special.softmax
    ) -> Any:
        """Return each row's weights, from arrays or, given its softmax, from PyTensor variables."""
        weights = self.terms[0]
        if not isinstance(weights.family, CovariateWeights):
            return params[WEIGHTS]
        centred = values[..., None, list(weights.columns)] - np.array(weights.family.centre)
        return softmax(np.log(params[WEIGHTS]) + (params[SLOPES] * centred).sum(axis=-1), axis=-1)

    @property
    def component_names(self) -> list[Any]:
        """The components' numbers, or their classes' names."""
        return self.study.component_names if self.study.classes else list(range(self.k))

    @cached_property
    def n_responses(self) -> int:
        """The number of columns that the mixture describes."""
        return len({column for part in self.parts for column in part.own_columns})

    @property
    def user_columns(self) -> list[Hashable]:
        """The columns under the user's own names, without those that a study reserves."""
        return [name for name in self.columns if not str(name).startswith(":")]

    @property
    def split_by_component(self) -> bool:
        """Whether components differ in family."""
        return len(self.parts[0].components) < self.k

    @cached_property
    def kinds(self) -> Array:
        """For each component, the first that the likelihood cannot tell from it."""
        kinds = np.arange(self.k)
        for part in self.parts:
            unlabelled = [j for j in part.components if j not in self.study.classes.values()]
            kinds[unlabelled] = unlabelled[:1]
        return kinds

    @cached_property
    def levels(self) -> dict[Hashable, tuple[Any, ...]]:
        """The labels of each categorical column."""
        named = ((self.columns[part.columns[0]], part.family.level_names) for part in self.parts)
        return {column: levels for column, levels in named if levels}

    def name_of(self, part: Part, name: str) -> str:
        """Return what a part's parameter or derived quantity is called in the model."""
        ambiguous = self._name_counts[name] > 1 or not self.split_by_component
        return f"{name}_{part.label}" if part.label and ambiguous else name

    @cached_property
    def _name_counts(self) -> Counter[str]:
        return Counter(quantity.name for part in self.parts for quantity in part.quantities)

    def dims_of(self, part: Part, own_dims: tuple[str, ...], shared: bool) -> tuple[str, ...]:
        """Return the model's dimensions for a quantity with these dimensions per component."""
        by_column = part.label and not self.split_by_component
        own = [f"{dim}_{part.label}" if by_column else dim for dim in own_dims]
        leading = COMPONENT if len(part.components) == self.k else f"{part.label}_{COMPONENT}"
        return tuple(own if shared else [leading, *own])

    def _own_coords(self, part: Part, dim: str) -> list[Any]:
        if dim in (FEATURE, FEATURE_BIS):
            return [str(self.columns[column]) for column in part.own_columns]
        return part.family.coords(dim)

    @cached_property
    def coords(self) -> dict[str, list[Any]]:
        """The labels along each dimension."""
        coords: dict[str, list[Any]] = {}
        names = self.component_names
        names = names if all(type(name) is int for name in names) else [*map(str, names)]
        for part in self.terms:
            for quantity in part.quantities:
                leading, *own = self.dims_of(part, quantity.dims, shared=False)
                coords[leading] = [names[j] for j in part.components]
                coords |= {
                    d: self._own_coords(part, b) for d, b in zip(own, quantity.dims, strict=True)
                }
        if self.n_responses > 1:
            coords[FEATURE] = [str(column) for column in self.columns[: self.n_responses]]
        return coords

    @cached_property
    def component_dims(self) -> dict[str, Array]:
        """The dimensions that run over components, with those components."""
        return {self.dims_of(p, (), shared=False)[0]: np.array(p.components) for p in self.terms}

    @cached_property
    def matrices(self) -> tuple[Array, ...]:
        """Each term's slots in the state, as ``[component, P]``."""
        matrices, at = list[Array](), 0
        for part in self.terms:
            width = sum(math.prod(self._own_shape(part, p)) for p in part.family.parameters)
            size = len(part.components) * width
            # Priors on the weights span the components, so those are stored term by term.
            order: Any = "C" if matrices else "F"
            matrices.append(
                np.arange(at, at + size).reshape(len(part.components), width, order=order)
            )
            at += size
        return tuple(matrices)

    def _own_shape(self, part: Part, parameter: Parameter) -> tuple[int, ...]:
        return tuple(len(self._own_coords(part, dim)) for dim in parameter.dims)

    @cached_property
    def variables(self) -> dict[str, Variable]:
        """Every parameter by name."""
        variables = {}
        for index, (part, matrix) in enumerate(zip(self.terms, self.matrices, strict=True)):
            column = 0
            for parameter in part.family.parameters:
                name, shape = self.name_of(part, parameter.name), self._own_shape(part, parameter)
                slots = matrix[:, column : column + math.prod(shape)].reshape(-1, *shape)
                shared = name in self.shared
                dims = self.dims_of(part, parameter.dims, shared)
                components = np.array(part.components)
                variables[name] = Variable(
                    name, parameter, index, components, column, slots, dims, shared
                )
                column += math.prod(shape)
        return variables

    def variables_of(self, part: Part) -> dict[str, Variable]:
        """Return a part's variables under the names that its family uses."""
        return {p.name: self.variables[self.name_of(part, p.name)] for p in part.family.parameters}

    def parameters_of(self, part: Part, params: Mapping[str, Array]) -> dict[str, Array]:
        """Return a part's parameters as its family takes them, shared ones by component too."""
        return {n: v.by_component(params[v.name]) for n, v in self.variables_of(part).items()}

    @property
    def size(self) -> int:
        """The length of the state that the likelihood reads."""
        return sum(matrix.size for matrix in self.matrices)

    @property
    def n_parameters(self) -> int:
        """The number of free parameters."""
        return sum(
            v.support.free_size(self.k) * v.slots[0].size
            if v.spans_components
            else v.support.free_size(v.slots[0].size) * (1 if v.shared else len(v.slots))
            for v in self.variables.values()
        )

    @cached_property
    def least_rows(self) -> Array:
        """The fewest rows from which each component can learn its spread, or 1 if it has none."""
        rows = np.ones(self.k)
        for part in self.parts:
            own = [v for v in self.variables_of(part).values() if not v.shared]
            if not part.family.discrete and len(own) > 1:
                sizes = [v.slots.shape[-1] if v.support.ndim == 2 else 1 for v in own]
                needed = 1 + max(*sizes, part.family.n_coefficients)
                np.maximum.at(rows, list(part.components), needed)
        return rows

    @cached_property
    def names(self) -> dict[str, list[tuple[Variable, float]]]:
        """Every name that users may give, with the variables and the powers of them it means.

        A family's own name for a parameter means that parameter in every part.
        """
        names: dict[str, list[tuple[Variable, float]]] = {}
        for variable in self.variables.values():
            label, parameter = self.terms[variable.part].label, variable.parameter
            for bare, power in {parameter.name: 1.0, **parameter.powers}.items():
                for name in [bare, f"{bare}_{label}"] if label else [bare]:
                    names.setdefault(name, []).append((variable, power))
        return names

    def find(self, name: object, argument: str) -> list[tuple[Variable, float]]:
        """Look up a name from one of the user's arguments."""
        if not isinstance(name, str) or name not in self.names:
            raise ValueError(
                f"{argument} names {name!r}, which is not a parameter of this mixture. "
                f"Choose from: {', '.join(list(self.names)[:24])}."
            )
        return self.names[name]

    def pack(self, params: Mapping[str, Array]) -> Array:
        """Turn parameters with one leading axis of draws into ``states[draw, size]``."""
        states = np.empty((len(params[WEIGHTS]), self.size))
        for name, variable in self.variables.items():
            stored = variable.support.pack(params[name])
            states[:, variable.slots] = stored[:, None] if variable.shared else stored
        return states

    def unpack(self, states: Array) -> dict[str, Array]:
        """Turn states, with any leading axes, into named parameters."""
        return {
            name: variable.support.unpack(
                states.take(variable.slots[0] if variable.shared else variable.slots, axis=-1)
            )
            for name, variable in self.variables.items()
        }
