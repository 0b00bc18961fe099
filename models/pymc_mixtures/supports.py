"""The sets in which parameters live, and how the engine stores each."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from pymc_mixtures.kernels import transforms
from pymc_mixtures.kernels.jit import Array, Kernel


class Support(ABC):
    """A set of allowed values."""

    lower: float
    upper: float
    description: str

    @property
    @abstractmethod
    def kernels(self) -> tuple[Kernel, Kernel]:
        """The map from free coordinates to stored values, and its inverse."""

    @abstractmethod
    def contains(self, values: Array) -> bool:
        """Tell whether all the values are allowed."""

    def free_size(self, size: int) -> int:
        """Count the free coordinates behind ``size`` stored numbers."""
        return size

    def pack(self, values: Array) -> Array:
        """Convert values to the form in which kernels read them."""
        return values

    def unpack(self, stored: Array) -> Array:
        """Invert `pack`."""
        return stored


@dataclass(frozen=True)
class Interval(Support):
    """Numbers strictly between two bounds."""

    lower: float
    upper: float
    description: str

    @property
    def kernels(self) -> tuple[Kernel, Kernel]:
        return transforms.constrain_interval, transforms.unconstrain_interval

    def contains(self, values: Array) -> bool:
        return bool(((values > self.lower) & (values < self.upper)).all())


@dataclass(frozen=True)
class Simplex(Support):
    """Probabilities that sum to one along the last axis, stored as logarithms."""

    lower: float = 0.0
    upper: float = 1.0
    description: str = "non-negative and sum to one"

    @property
    def kernels(self) -> tuple[Kernel, Kernel]:
        return transforms.constrain_simplex, transforms.unconstrain_simplex

    def contains(self, values: Array) -> bool:
        return bool((values >= 0).all() and np.allclose(values.sum(axis=-1), 1, rtol=0, atol=1e-6))

    def free_size(self, size: int) -> int:
        return size - 1

    def pack(self, values: Array) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(values / values.sum(axis=-1, keepdims=True))

    def unpack(self, stored: Array) -> Array:
        return np.exp(stored)


REAL = Interval(-np.inf, np.inf, "finite")
POSITIVE = Interval(0.0, np.inf, "positive")
SIMPLEX = Simplex()
