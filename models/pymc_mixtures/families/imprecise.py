"""Families for values that were not recorded exactly: censored, or measured with known error.

Their compiled densities are PyTensor's translation of the PyMC distributions here.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from pymc_mixtures.censoring import within_bounds
from pymc_mixtures.families.wrapper import Wrapper
from pymc_mixtures.kernels.jit import Array

LOWER, UPPER, ERROR = ":lower", ":upper", ":error"


class _Imprecise(Wrapper):
    density_is_comparable = False

    def guess(self, values: Array, shares: Array) -> dict[str, Any]:
        return self.base.guess(self.split(values)[0], shares)

    def mean(self, **params: Any) -> Any:
        return self.base.mean(
            **{n: x for n, x in params.items() if n not in ("lower", "upper", "error")}
        )


@dataclass(frozen=True)
class Censored(_Imprecise):
    """Each row lies between two bounds, which are equal if it was observed exactly."""

    @property
    def added_columns(self) -> tuple[Hashable, ...]:
        return LOWER, UPPER

    def given(self, values: Any) -> dict[str, Any]:
        inner, bounds = self.split(values)
        return self.base.given(inner) | {"lower": bounds[..., 0], "upper": bounds[..., 1]}

    def distribution(self, **params: Any) -> TensorVariable:
        lower, upper = params.pop("lower"), params.pop("upper")
        probe = np.ones((1, 1 + len(self.unwrapped.given_columns)))
        least = -np.inf if np.all(self.unwrapped.allows(-probe)) else 0.0
        return within_bounds(self.base.distribution(**params), lower, upper, least)


@dataclass(frozen=True)
class Measured(_Imprecise):
    """A Normal value plus Normal noise whose standard deviation is known for each row."""

    @property
    def added_columns(self) -> tuple[Hashable, ...]:
        return (ERROR,)

    def given(self, values: Any) -> dict[str, Any]:
        inner, error = self.split(values)
        return self.base.given(inner) | {"error": error[..., 0]}

    def distribution(self, **params: Any) -> TensorVariable:
        sigma = pt.sqrt(params.pop("sigma") ** 2 + params.pop("error") ** 2)
        return self.base.distribution(**params, sigma=sigma)
