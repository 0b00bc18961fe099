"""What every prior provides."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from pytensor.tensor import TensorVariable

from pymc_mixtures.kernels import priors
from pymc_mixtures.kernels.jit import Array, Kernel

HYPER_SUFFIX = "_rate"

type Shape = tuple[int, ...]
type Dims = tuple[str, ...]


class CompiledPrior(NamedTuple):
    """A prior as the compiled engine takes it."""

    density: Kernel
    arguments: Array  # [argument, *shape], without a matrix's last axis
    hyper_update: Kernel | None = None

    def is_gamma_on(self, power: float) -> bool:
        """Tell whether it gives this power of its variable a Gamma distribution."""
        is_power_gamma = self.density is priors.power_gamma
        return is_power_gamma and bool((self.arguments[priors.POWER] == power).all())


class Prior(ABC):
    """The prior of one model variable, all components together."""

    @abstractmethod
    def distribution(self, name: str, shape: Shape, own_dims: Dims) -> TensorVariable:
        """Return it as an unnamed distribution; hyperparameters join the current model.

        ``own_dims`` are the dimensions of one component's value.
        """

    @abstractmethod
    def compiled(self, shape: Shape) -> CompiledPrior | None:
        """Return it for the compiled engine, or None if it is not in the engine's table."""

    @abstractmethod
    def bounds(self) -> tuple[Array, Array]:
        """Return the ends of its support."""

    def treats_alike(self, shape: Shape, first: int, second: int) -> bool:
        """Tell whether the density is unchanged when two components trade values."""
        return True

    def hyperparameter(self, name: str) -> str | None:
        """Return the name of the variable that this prior adds to the model, if any."""
        return None
