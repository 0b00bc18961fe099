"""A family that adds columns of its own to another."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from pymc_mixtures.families.base import Derived, Family, Parameter, Priors
from pymc_mixtures.kernels.jit import Array


@dataclass(frozen=True)
class Wrapper(Family):
    """Behaves as ``base``, whose columns come first, except where a subclass says otherwise."""

    base: Family

    def __post_init__(self) -> None:
        for name in ("name", "discrete", "requirement"):
            object.__setattr__(self, name, getattr(self.base, name))

    @property
    def added_columns(self) -> tuple[Hashable, ...]:
        """The columns that this wrapper reads."""
        raise NotImplementedError

    @property
    def given_columns(self) -> tuple[Hashable, ...]:
        return (*self.base.given_columns, *self.added_columns)

    def split(self, values: Any) -> tuple[Any, Any]:
        """Return the base's columns and the added ones."""
        added = len(self.added_columns)
        return values[..., :-added], values[..., -added:]

    @property
    def unwrapped(self) -> Family:
        return self.base.unwrapped

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return self.base.parameters

    @property
    def location(self) -> str | None:
        return self.base.location

    @property
    def derived(self) -> tuple[Derived, ...]:
        return self.base.derived

    @property
    def n_coefficients(self) -> int:
        return self.base.n_coefficients

    def coords(self, dim: str) -> list[Any]:
        return self.base.coords(dim)

    def default_priors(self, values: Array) -> Priors:
        return self.base.default_priors(self.split(values)[0])

    def allows(self, values: Array) -> Array:
        return self.base.allows(self.split(values)[0])

    def features(self, values: Array) -> Array:
        return self.base.features(self.split(values)[0])

    def floors(self, resolutions: Array) -> dict[str, Any]:
        return self.base.floors(resolutions)

    def position(self, **params: Array) -> Array | None:
        return self.base.position(**params)
