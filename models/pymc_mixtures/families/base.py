"""What a family declares."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from pytensor.tensor import TensorVariable

from pymc_mixtures.kernels.jit import Array, Kernel
from pymc_mixtures.priors import CompiledPrior, Prior
from pymc_mixtures.supports import Support


@dataclass(frozen=True)
class Parameter:
    """One parameter of a component.

    ``powers`` names other forms in which its prior may be given, such as ``{"variance": 2}``.
    """

    name: str
    support: Support
    powers: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Kernels:
    """A family's compiled code; `pymc_mixtures.kernels.interfaces` gives the signatures."""

    log_density: Kernel
    accumulate: Kernel | None = None
    n_statistics: int = 0
    maximisers: Mapping[str, Kernel] = field(default_factory=dict)


class Family(ABC):
    """The distribution of one component. Methods take the data as a rows-by-columns matrix."""

    name: ClassVar[str]
    parameters: ClassVar[tuple[Parameter, ...]]
    location: ClassVar[str]
    kernels: ClassVar[Kernels]

    @abstractmethod
    def distribution(self, **params: Any) -> TensorVariable:
        """Return the unnamed PyMC distribution with these parameters."""

    @abstractmethod
    def default_priors(self, values: Array, k: int) -> dict[str, Prior]:
        """Return a prior for each parameter that follows the data's units."""

    def preset_priors(self, preset: str, values: Array) -> dict[str, Prior]:
        """Return the priors published under a name."""
        raise ValueError(f"The {self.name} family has no priors preset named {preset!r}.")

    def prepare(self, values: Array) -> Array:
        """Return the columns, as ``[column, row]``, that the kernels read."""
        return values.T

    def conjugate_update(self, parameter: str, prior: CompiledPrior) -> Kernel | None:
        """Return the exact update under a prior; without one the engine slice-samples."""
        return None

    def floors(self, values: Array) -> dict[str, float]:
        """Return the values below which a parameter describes ties and not spread."""
        return {}

    def moments(self, **params: Array) -> tuple[Any, Any, Any, Any]:
        """Return the mean, variance, skewness and excess kurtosis."""
        raise NotImplementedError(f"The {self.name} family does not declare its moments.")
