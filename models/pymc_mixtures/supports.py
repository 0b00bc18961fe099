"""The sets in which parameters live, and how the engine stores each."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from pymc_mixtures.kernels import transforms
from pymc_mixtures.kernels.jit import Array, Kernel
from pymc_mixtures.kernels.linalg import invert_each_lower


class Support(ABC):
    """A set of allowed values. One value spans the last ``ndim`` axes of an array."""

    lower: float = -np.inf
    upper: float = np.inf
    description: str = ""
    ndim: int = 0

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

    def comparable(self, draws: Array) -> Array:
        """Return ``draws[chain, draw, ...]`` in a form whose entries can be averaged and ranked."""
        return draws

    def power(self, values: Array, exponent: float) -> Array:
        """Raise values to a power, as when a variance becomes a standard deviation."""
        return values**exponent


@dataclass(frozen=True)
class Interval(Support):
    """Numbers between two bounds, which belong to it if it is ``closed``."""

    lower: float
    upper: float
    description: str = "within its bounds"
    closed: bool = False

    @property
    def kernels(self) -> tuple[Kernel, Kernel]:
        return transforms.constrain_interval, transforms.unconstrain_interval

    def contains(self, values: Array) -> bool:
        inside = (values > self.lower) & (values < self.upper)
        return bool((inside | (self.closed & np.isin(values, [self.lower, self.upper]))).all())


@dataclass(frozen=True)
class Circle(Interval):
    """Angles, whose two bounds are the same point."""

    @property
    def kernels(self) -> tuple[Kernel, Kernel]:
        return transforms.constrain_angle, transforms.unconstrain_angle

    def is_whole(self, lower: Array | float, upper: Array | float) -> bool:
        """Tell whether a prior with these bounds goes all the way round."""
        return bool(np.allclose(lower, self.lower) and np.allclose(upper, self.upper))

    def wrap(self, angles: Array) -> Array:
        """Move angles by whole turns to within the bounds."""
        return (angles - self.lower) % (self.upper - self.lower) + self.lower

    def comparable(self, draws: Array) -> Array:
        """Cut the circle opposite the mean direction."""
        direction = np.angle(np.exp(1j * draws).mean(axis=(0, 1)))
        return direction + self.wrap(draws - direction)


@dataclass(frozen=True)
class Whitened(Interval):
    """Regression coefficients, stored as those of an orthonormal design.

    The stored numbers are then nearly uncorrelated, however the predictors are scaled or shifted.
    """

    from_stored: tuple[tuple[float, ...], ...] = ()

    @classmethod
    def for_design(cls, design: Array, key: int) -> "Whitened":
        """Whiten so that the first stored number is a positive multiple of coefficient ``key``."""
        order = [*(i for i in range(design.shape[1]) if i != key), key]
        triangle = np.linalg.qr(design[:, order] / np.sqrt(len(design)), mode="r")
        inverse = solve_triangular(
            triangle * np.sign(np.diag(triangle))[:, None], np.eye(len(order))
        )
        matrix = inverse[np.argsort(order), ::-1]
        return cls(-np.inf, np.inf, "finite", from_stored=tuple(map(tuple, matrix.tolist())))

    def pack(self, values: Array) -> Array:
        return values @ np.linalg.inv(self.from_stored).T

    def unpack(self, stored: Array) -> Array:
        return stored @ np.array(self.from_stored).T


class ZeroSum(Support):
    """Numbers that sum to zero over the components."""

    description = "numbers that sum to zero over the components"

    @property
    def kernels(self) -> tuple[Kernel, Kernel]:
        return transforms.constrain_zero_sum, transforms.unconstrain_zero_sum

    def contains(self, values: Array) -> bool:
        return bool((np.abs(values.sum(axis=0)) <= 1e-6 * np.abs(values).sum(axis=0)).all())

    def free_size(self, size: int) -> int:
        return size - 1


class Simplex(Support):
    """Probabilities that sum to one, stored as logarithms."""

    lower, upper, ndim = 0.0, 1.0, 1
    description = "non-negative and sum to one"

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


def _inverse_of_lower(lower: Array) -> Array:
    stack = np.ascontiguousarray(lower).reshape(-1, *lower.shape[-2:])
    inverses = np.empty_like(stack)
    invert_each_lower(stack, inverses)
    return inverses.reshape(lower.shape)


class Covariance(Support):
    """Positive definite matrices, stored as the lower-triangular W with cov = (W'W)^-1."""

    ndim = 2
    description = "symmetric positive definite matrices"

    @property
    def kernels(self) -> tuple[Kernel, Kernel]:
        return transforms.constrain_covariance, transforms.unconstrain_covariance

    def contains(self, values: Array) -> bool:
        try:
            factor = np.linalg.cholesky(values)
        except np.linalg.LinAlgError:
            return False
        return bool(np.isfinite(factor).all() and np.allclose(values, values.mT, atol=0))

    def free_size(self, size: int) -> int:
        return (size + math.isqrt(size)) // 2

    def pack(self, values: Array) -> Array:
        return _inverse_of_lower(np.linalg.cholesky(values))

    def unpack(self, stored: Array) -> Array:
        factor = _inverse_of_lower(stored)
        # Keeps a component that has collapsed onto a line positive definite despite rounding.
        return factor @ factor.mT.copy() * (1 + 1e-14 * np.eye(stored.shape[-1]))

    def comparable(self, draws: Array) -> Array:
        """Blank the entries that only repeat others."""
        return np.tril(draws)

    def power(self, values: Array, exponent: float) -> Array:
        return np.linalg.matrix_power(values, int(exponent))


REAL = Interval(-np.inf, np.inf, "finite")
POSITIVE = Interval(0.0, np.inf, "positive")
PROBABILITY = Interval(0.0, 1.0, "between 0 and 1", closed=True)
CIRCLE = Circle(-np.pi, np.pi, "angles from -pi to pi", closed=True)
SIMPLEX = Simplex()
COVARIANCE = Covariance()
ZERO_SUM = ZeroSum()
