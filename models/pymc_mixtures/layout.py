"""Which parameters a mixture has, and where each stands in the engine's state vector."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pymc_mixtures.families import Family, Parameter
from pymc_mixtures.families.weights import Weights
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.supports import Support

COMPONENT = "component"
WEIGHTS = "w"


@dataclass(frozen=True, eq=False)
class Part:
    """One family applied to some columns; its parameters are a matrix within the state."""

    family: Family
    columns: list[int]
    slots: Array  # [K, P]


@dataclass(frozen=True, eq=False)
class Variable:
    """A parameter of all components together, as it appears in the PyMC model."""

    parameter: Parameter
    part: int
    column: int  # within the part's matrix
    slots: Array  # [K], also when it is shared, since each component's row holds a copy
    shared: bool

    @property
    def name(self) -> str:
        """The name in the model."""
        return self.parameter.name

    @property
    def support(self) -> Support:
        """The allowed values."""
        return self.parameter.support

    @property
    def dims(self) -> tuple[str, ...]:
        """The named dimensions."""
        return () if self.shared else (COMPONENT,)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape in the model."""
        return self.slots.shape[self.shared :]

    def checked(self, value: object, what: str) -> Array:
        """Return a user's value as an array of the right shape, or say what is wrong with it."""
        try:
            array = np.broadcast_to(np.asarray(value, dtype=float), self.shape)
        except (ValueError, TypeError) as error:
            raise ValueError(
                f"{what} must be numbers of shape {self.shape}; got {value!r}."
            ) from error
        if not self.support.contains(array):
            raise ValueError(f"{what} must be {self.support.description}; got {value!r}.")
        return array


@dataclass(frozen=True)
class Layout:
    """The structure of a mixture, without its priors or data."""

    k: int
    family: Family
    shared: tuple[str, ...] = ()

    @cached_property
    def parts(self) -> tuple[Part, ...]:
        """The weights, then the components."""
        parts, at = [], 0
        for family, columns in [(Weights(), []), (self.family, [0])]:
            slots = at + np.arange(self.k * len(family.parameters)).reshape(self.k, -1)
            parts.append(Part(family, columns, slots))
            at += slots.size
        return tuple(parts)

    @cached_property
    def variables(self) -> dict[str, Variable]:
        """Every parameter by name."""
        return {
            parameter.name: Variable(
                parameter, index, column, part.slots[:, column], parameter.name in self.shared
            )
            for index, part in enumerate(self.parts)
            for column, parameter in enumerate(part.family.parameters)
        }

    @property
    def size(self) -> int:
        """The length of the state that the likelihood reads."""
        return sum(part.slots.size for part in self.parts)

    def locations(self, params: Mapping[str, Array]) -> Array:
        """Return ``[draw, K]`` values by which to list components: their location if it varies."""
        names = [self.family.location, *(parameter.name for parameter in self.family.parameters)]
        return params[next((name for name in names if name not in self.shared), WEIGHTS)]

    def floors(self, values: Array) -> dict[str, float]:
        """Return the values below which a parameter describes ties in these data."""
        return self.family.floors(values)

    @cached_property
    def names(self) -> dict[str, tuple[Variable, float]]:
        """Every name that users may give, with its variable and the power of it that is meant."""
        return {
            alias: (variable, power)
            for variable in self.variables.values()
            for alias, power in {variable.name: 1.0, **variable.parameter.powers}.items()
        }

    def find(self, name: object, argument: str) -> tuple[Variable, float]:
        """Look up a name from one of the user's arguments."""
        if not isinstance(name, str) or name not in self.names:
            raise ValueError(
                f"{argument} names {name!r}, which is not a parameter of this mixture. "
                f"Choose from: {', '.join(self.names)}."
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
