"""Which parameters a mixture has, what they are called, and where they stand in the state."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pymc_mixtures.families import Family, Parameter
from pymc_mixtures.families.base import FEATURE, FEATURE_BIS, LEVEL, Derived
from pymc_mixtures.families.weights import Weights
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.kernels.likelihood import IMPOSSIBLE, MISSING, SEEN
from pymc_mixtures.supports import Support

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

    def status(self, values: Array) -> Array:
        """Mark each row of all the data as SEEN, MISSING or IMPOSSIBLE for this part."""
        cells = values[:, list(self.columns)]
        status = np.full(len(values), SEEN)
        if not self.family.integrates_missing_cells:
            status[np.isnan(cells).any(axis=1)] = MISSING
        present = status == SEEN
        allowed = np.reshape(self.family.allows(cells if present.all() else cells[present]), -1)
        status[present] = np.where(allowed, SEEN, IMPOSSIBLE)
        return status

    def usable(self, values: Array) -> Array:
        """Return this part's cells of the rows that its family allows."""
        return values[:, list(self.columns)][self.status(values) == SEEN]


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

    @cached_property
    def terms(self) -> tuple[Part, ...]:
        """The weights, then the parts."""
        return Part(Weights(self.k), (), tuple(range(self.k))), *self.parts

    @cached_property
    def n_responses(self) -> int:
        """The number of columns that the mixture describes."""
        return len({column for part in self.parts for column in part.own_columns})

    @property
    def split_by_component(self) -> bool:
        """Whether components differ in family."""
        return len(self.parts[0].components) < self.k

    @cached_property
    def kinds(self) -> Array:
        """For each component, the first one of its family."""
        kinds = np.zeros(self.k, dtype=np.int64)
        for part in self.parts:
            kinds[list(part.components)] = part.components[0]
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
        own = [
            dim if len(part.own_columns) == self.n_responses else f"{dim}_{part.label}"
            for dim in own_dims
        ]
        leading = COMPONENT if len(part.components) == self.k else f"{part.label}_{COMPONENT}"
        return tuple(own if shared else [leading, *own])

    def _own_coords(self, part: Part, dim: str) -> list[Any]:
        if dim in (FEATURE, FEATURE_BIS):
            return [str(self.columns[column]) for column in part.own_columns]
        assert dim == LEVEL
        levels = list(part.family.level_names or ())
        return levels if {type(level) for level in levels} <= {int, float} else [*map(str, levels)]

    @cached_property
    def coords(self) -> dict[str, list[Any]]:
        """The labels along each dimension."""
        coords: dict[str, list[Any]] = {}
        for part in self.terms:
            for quantity in part.quantities:
                leading, *own = self.dims_of(part, quantity.dims, shared=False)
                coords[leading] = list(part.components)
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
        matrices, at = [], 0
        for part in self.terms:
            width = sum(math.prod(self._own_shape(part, p)) for p in part.family.parameters)
            size = len(part.components) * width
            matrices.append(np.arange(at, at + size).reshape(len(part.components), width))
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

    @property
    def size(self) -> int:
        """The length of the state that the likelihood reads."""
        return sum(matrix.size for matrix in self.matrices)

    @property
    def n_parameters(self) -> int:
        """The number of free parameters."""
        return sum(
            v.support.free_size(self.k)
            if v.name == WEIGHTS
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
                needed = 1 + max(v.slots.shape[-1] if v.support.ndim == 2 else 1 for v in own)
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
