"""A uniform background, which takes the outliers that other components would stretch to reach."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pymc as pm
from pytensor.tensor import TensorVariable
from scipy import stats

from pymc_mixtures.errors import DataError
from pymc_mixtures.families.base import Family, Kernels, Priors
from pymc_mixtures.kernels.interfaces import log_density_kernel
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.observations import as_numbers
from pymc_mixtures.rows import joined


@log_density_kernel
def log_density(block: Array, params: Array, out: Array) -> None:
    for j in range(out.shape[0]):
        for i in range(out.shape[1]):
            out[j, i] += block[0, i]


@dataclass(frozen=True)
class Uniform(Family):
    """A component with constant density in a box, as in ``family=["normal", "uniform"]``.

    Parameters
    ----------
    lower, upper : float or sequence, optional
        The box, by column; the training data's range by default. New rows outside it cannot
        belong to this component.

    Examples
    --------
    >>> family = ["normal", pmm.families.Uniform(-10, 10)]
    >>> mixture = pmm.MixtureDistribution([0.5, 0.5], family, mu=0, sigma=1)
    >>> mixture.predict_proba([8.0]).argmax(axis=1)
    array([1])
    """

    lower: Any = None
    upper: Any = None

    name = "uniform"
    parameters = ()
    multivariate = True
    requirement = "numbers within its bounds"
    kernels = Kernels(log_density)
    integrates_missing_cells = True

    def __post_init__(self) -> None:
        for name, bound in (("lower", self.lower), ("upper", self.upper)):
            if bound is not None:
                object.__setattr__(self, name, tuple(np.ravel(bound).astype(float).tolist()))

    def _with_bounds(self, lower: Any, upper: Any, d: int) -> Self:
        low, high = (np.broadcast_to(np.asarray(x, dtype=float), d) for x in (lower, upper))
        if not ((low < high) & np.isfinite(high - low)).all():
            raise DataError(f"The uniform family needs finite lower < upper; got {low}, {high}.")
        return replace(self, lower=low, upper=high)

    def for_data(self, frame: pd.DataFrame) -> Self:
        values = as_numbers(frame)
        lower, upper = self.lower or np.nanmin(values, 0), self.upper or np.nanmax(values, 0)
        return self._with_bounds(lower, upper, frame.shape[1])

    def for_parameters(self, params: Mapping[str, Any]) -> Self:
        return self._with_bounds(self.lower, self.upper, np.size(self.lower))

    @property
    def n_columns(self) -> int:
        return len(self.lower)

    def distribution(self, **params: Any) -> TensorVariable:
        sides = [pm.Uniform.dist(*side) for side in np.array([self.lower, self.upper]).T]
        return joined(sides, [1] * len(sides)) if len(sides) > 1 else sides[0]

    def default_priors(self, values: Array) -> Priors:
        return {}

    def allows(self, values: Array) -> Array:
        return ~((values < self.lower) | (values > self.upper)).any(axis=1)

    def prepare(self, values: Array) -> Array:
        return -(~np.isnan(values) @ np.log(np.subtract(self.upper, self.lower)))[None]

    def moments(self, **params: Array) -> tuple[Any, Any, Any, Any]:
        return stats.uniform(self.lower, np.subtract(self.upper, self.lower)).stats("mvsk")
