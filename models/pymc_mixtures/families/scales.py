"""Summaries of the data from which default priors and EM's first guesses are made."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pymc_mixtures.errors import DataError
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.observations import LARGEST_MAGNITUDE, listing, resolutions

# Densities written with a shape parameter lose their digits when it passes about 1e9.
_FINEST_RELATIVE_RESOLUTION = 1e-4
_LEAST_SPAN = 1e10 / LARGEST_MAGNITUDE
_ROWS_TO_PROBE = 1000


class Extent(NamedTuple):
    """Each column's midrange, range and resolution."""

    centre: Array
    span: Array
    resolution: Array

    @classmethod
    def of(cls, values: Array) -> "Extent":
        """Measure the columns, ignoring missing cells."""
        low, high = np.nanmin(values, axis=0), np.nanmax(values, axis=0)
        return cls(low + (high - low) / 2, high - low, resolutions(values))

    @classmethod
    def of_column(cls, values: Array) -> "Extent":
        """Measure a single column, as scalars."""
        return cls(*(measure[0] for measure in cls.of(values)))

    @classmethod
    def for_shape(cls, unitless: Array) -> "Extent":
        """Measure a column without units, such as logarithms, for a prior on a shape."""
        centre, span, resolution = cls.of_column(unitless)
        return cls(centre, *np.maximum([span, resolution], _FINEST_RELATIVE_RESOLUTION))


def weighted_mean(values: Array, shares: Array) -> Array:
    """Average ``values[row]`` under each of ``shares[..., row]``, or overall where it is empty."""
    return (shares @ values + 1e-9 * values.mean()) / (shares.sum(axis=-1) + 1e-9)


def weighted_moments(values: Array, shares: Array) -> tuple[Array, Array]:
    """Return means, and variances kept above zero, of ``values[row]`` under each weighting."""
    mean = weighted_mean(values, shares)
    squares = (shares * (values - mean[..., None]) ** 2).sum(axis=-1)
    least = resolutions(values[:, None])[0] ** 2 + 1e-12 * values.var()
    return mean, squares / (shares.sum(axis=-1) + 1e-9) + least


def whole_numbers(values: Array) -> Array:
    """Mark the entries that are counts."""
    return (values >= 0) & (values == np.floor(values)) & (values <= 2**53)


def check_spread(frame: pd.DataFrame, k: int, family: str) -> None:
    """Refuse columns in which ``k`` components cannot each have a width."""
    if len(frame) == 1:
        raise DataError(f"The {family} family cannot learn a spread from a single row.")
    most = 0
    for name, column in frame.items():
        distinct = column.iloc[:_ROWS_TO_PROBE].dropna().unique()
        if distinct.size <= k or np.ptp(distinct) < _LEAST_SPAN:
            distinct = column.dropna().unique()
        if distinct.size == 1:
            raise DataError(
                f"Column {name!r} is constant: its only distinct value is {distinct[0]:g}, "
                "so it has no spread to model."
            )
        if np.ptp(distinct) < _LEAST_SPAN:
            raise DataError(f"Column {name!r} spans only {np.ptp(distinct):g}. Rescale it.")
        most = max(most, distinct.size)
    if most < k and len(rows := frame.drop_duplicates()) < k:
        found = sorted(rows.squeeze(axis="columns")) if frame.shape[1] == 1 else ["..."]
        raise DataError(
            f"K={k} {family} components need at least {k} distinct values, but column "
            f"{listing(map(repr, frame.columns))} has {len(rows)}: {listing(found)}."
        )
