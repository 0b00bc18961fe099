"""Categorical components: y is one of L levels, with probabilities p."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pymc as pm
from pytensor.tensor import TensorVariable

from pymc_mixtures.errors import DataError
from pymc_mixtures.families.base import LEVEL, Family, Kernels, Parameter, Priors, last_size
from pymc_mixtures.families.scales import whole_numbers
from pymc_mixtures.kernels import priors
from pymc_mixtures.kernels.interfaces import (
    accumulate_kernel,
    log_density_kernel,
    maximise_kernel,
    update_kernel,
)
from pymc_mixtures.kernels.jit import Array, Kernel, copy_into, inlined, pooled, scratch
from pymc_mixtures.kernels.transforms import normalise_logs
from pymc_mixtures.observations import listing
from pymc_mixtures.priors import CompiledPrior, GivenPrior
from pymc_mixtures.supports import SIMPLEX

MAX_LEVELS = 1000


@log_density_kernel
def log_density(block: Array, params: Array, out: Array) -> None:
    for j in range(params.shape[0]):
        for i in range(block.shape[1]):
            out[j, i] += params[j, int(block[0, i])]


@accumulate_kernel
def accumulate(block: Array, shares: Array, params: Array, stats: Array) -> None:
    for i in range(block.shape[1]):
        level = int(block[0, i])
        for j in range(params.shape[0]):
            stats[j, level] += shares[j, i]


@inlined
def _copy_first_row(params: Array) -> None:
    for j in range(1, params.shape[0]):
        copy_into(params[j], params[0])


@update_kernel
def draw_p(stats: Array, params: Array, _: int, prior: Array, rng: np.random.Generator) -> None:
    counts = scratch(1, stats.shape[1])[0]
    for level in range(counts.size):
        counts[level] = pooled(stats, level)
    priors.draw_log_dirichlet(counts, prior, params[0], rng)
    _copy_first_row(params)


@maximise_kernel
def maximise_p(stats: Array, params: Array, _: int, floor: Array) -> bool:
    for level in range(stats.shape[1]):
        params[0, level] = math.log(max(pooled(stats, level), 1e-12))
    normalise_logs(params[0])
    _copy_first_row(params)
    return False


def _levels_of(column: pd.Series) -> tuple[Any, ...]:
    levels = pd.Categorical(column).categories.tolist()
    if not 2 <= len(levels) <= MAX_LEVELS:
        raise DataError(
            f"A categorical column needs 2 to {MAX_LEVELS} levels, but {column.name!r} has "
            f"{len(levels)}: {listing(map(repr, levels))}."
        )
    if not all(isinstance(level, str | int | float) for level in levels):
        raise DataError(f"The levels of column {column.name!r} must be text or numbers.")
    return tuple(int(x) if isinstance(x, float) and x.is_integer() else x for x in levels)


@dataclass(frozen=True)
class Categorical(Family):
    """Components for labels, with probabilities ``p`` ~ Dirichlet(1, ..., 1).

    Components are listed by ascending probability of the first level.

    Parameters
    ----------
    levels : sequence, optional
        The possible labels. By default a pandas column's categories, or else the sorted values.

    Examples
    --------
    >>> family = pmm.families.Categorical()
    >>> mixture = pmm.MixtureDistribution([0.5, 0.5], family, p=[[0.7, 0.2, 0.1], [0.1, 0.2, 0.7]])
    >>> mixture.predict_proba([2]).argmax(axis=1)
    array([1])
    """

    levels: Any = None

    name = "categorical"
    parameters = (Parameter("p", SIMPLEX, dims=(LEVEL,)),)
    location = "p"
    discrete = True

    def __post_init__(self) -> None:
        if self.levels is not None:
            object.__setattr__(self, "levels", tuple(pd.Index(self.levels).unique().tolist()))

    def for_data(self, frame: pd.DataFrame) -> Self:
        return self if self.levels else replace(self, levels=_levels_of(frame.iloc[:, 0]))

    def for_parameters(self, params: Mapping[str, Any]) -> Self:
        return self if self.levels else replace(self, levels=range(last_size(params, "p")))

    @property
    def level_names(self) -> tuple[Any, ...]:
        return self.levels

    @property
    def kernels(self) -> Kernels:
        return Kernels(log_density, accumulate, len(self.levels), {"p": maximise_p}, work=1.5)

    def distribution(self, **params: Any) -> TensorVariable:
        return pm.Categorical.dist(**params)

    def default_priors(self, values: Array) -> Priors:
        return {"p": GivenPrior.of(pm.Dirichlet, np.ones(len(self.levels)))}

    def allows(self, values: Array) -> Array:
        return whole_numbers(values[:, 0]) & (values[:, 0] < len(self.levels))

    def features(self, values: Array) -> Array:
        commonest = np.argsort(-np.bincount(values[:, 0].astype(int)), kind="stable")[:12]
        return (values == commonest).astype(float)

    def conjugate_update(self, parameter: str, prior: CompiledPrior) -> Kernel | None:
        return draw_p if prior.density is priors.dirichlet else None
