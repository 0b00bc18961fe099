"""The peaks of a mixture's density, which need not be as many as its components."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pymc_mixtures.families.von_mises import VonMises
from pymc_mixtures.intake import unchecked_rows
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.layout import Layout
from pymc_mixtures.likelihood import Likelihood

_POINTS = 1024
_MARGIN = 0.05  # of the data's range, on each side
_NOISE = 1e-9  # in log density
_DRAWS_PER_CHUNK = 500


@dataclass(frozen=True, repr=False)
class Modes:
    """The posterior of the density's modes.

    Attributes
    ----------
    count : Series
        The probability of each number of modes.
    locations : DataFrame
        Each mode's mean, sd and 89% interval, given the most probable number of them.
    draws : array
        Each draw's modes in ascending order, padded with NaN.
    """

    count: pd.Series
    locations: pd.DataFrame
    draws: Array

    def __repr__(self) -> str:
        chances = ", ".join(f"{n}: {p:.3f}" for n, p in self.count.items())
        return f"Probability of each number of modes: {chances}\n{self.locations.to_string()}"


def _grid(y: Array, discrete: bool, circular: bool) -> Array:
    """Cover the data's range evenly, and more finely where the data are dense."""
    low, high = y.min() - _MARGIN * np.ptp(y), y.max() + _MARGIN * np.ptp(y)
    if circular:
        return np.linspace(-np.pi, np.pi, 4 * _POINTS, endpoint=False)
    values = np.quantile(y, np.linspace(0, 1, min(len(y), _POINTS // 4)))
    dense = np.interp(np.arange(4 * len(values) - 3) / 4, np.arange(len(values)), values)
    points = np.concatenate([np.linspace(low, high, _POINTS), dense])
    points = np.unique(np.round(points) if discrete else points)
    # Points that nearly coincide differ in density by rounding alone.
    return points[np.diff(points, prepend=-np.inf) > 1e-12 * np.abs(points)]


def _peaks(x: Array, heights: Array, refine: bool) -> Array:
    """Return each row's local maxima at ``x[1:-1]``, and NaN elsewhere."""
    with np.errstate(invalid="ignore", divide="ignore"):
        rises = np.diff(heights, axis=1)
        slopes = np.where(np.abs(rises) > _NOISE, np.sign(rises), np.nan)
        # A level stretch keeps the slope that led to it, so a flat background has no peaks.
        slopes = pd.DataFrame(slopes.T).ffill().to_numpy().T
        found = (slopes[:, :-1] > 0) & (slopes[:, 1:] < 0)
        before, after = (rises / np.diff(x))[:, :-1], (rises / np.diff(x))[:, 1:]
        vertex = (x[:-2] + x[1:-1]) / 2 + before / (before - after) * (x[2:] - x[:-2]) / 2
    return np.where(found, np.where(refine & np.isfinite(vertex), vertex, x[1:-1]), np.nan)


def density_modes(layout: Layout, values: Array, states: Array) -> Modes:
    """Find each state's modes within the range of the data."""
    families = [part.family.unwrapped for part in layout.parts]
    given = layout.study.predictors or any(family.given_columns for family in families)
    if layout.n_responses > 1 or layout.levels or given:
        raise ValueError("Modes are defined for one numeric column without predictors or trials.")
    discrete, circular = families[0].discrete, isinstance(families[0], VonMises)
    x = _grid(values[np.isfinite(values[:, 0]), 0], discrete, circular)
    if circular:
        x = np.concatenate([x[-1:] - 2 * np.pi, x, x[:1] + 2 * np.pi])
    else:  # beyond the support the density is zero, which makes a mode at its edge a peak
        step = max(x[1] - x[0], 1) if discrete and len(x) > 1 else np.ptp(x) / _POINTS or 1
        x = np.concatenate([x[:1] - step, x, x[-1:] + step])
    points = np.angle(np.exp(1j * x)) if circular else x
    grid = Likelihood(layout, unchecked_rows(points, layout).values)
    chunks = np.array_split(states, 1 + len(states) // _DRAWS_PER_CHUNK)
    peaks = [np.sort(_peaks(x, grid.log_densities(each), not discrete), axis=1) for each in chunks]
    numbers = np.concatenate([np.isfinite(each).sum(axis=1) for each in peaks])
    draws = np.concatenate([each[:, : numbers.max()] for each in peaks])
    count = pd.Series(numbers).value_counts(normalize=True).sort_index()
    usual = draws[numbers == count.idxmax(), : int(count.idxmax())]
    if circular and usual.size:  # cut the circle where no mode lies
        seen = np.sort(usual.ravel())
        cut = seen[np.diff(seen, prepend=seen[-1] - 2 * np.pi).argmax()]
        usual = np.sort((usual - cut) % (2 * np.pi) + cut, axis=1)
        usual -= 2 * np.pi * (usual.mean(axis=0) > np.pi)
    lower, upper = np.quantile(usual, [0.055, 0.945], axis=0) if usual.size else ([], [])
    summary: dict[str, Any] = {
        "mean": usual.mean(axis=0),
        "sd": usual.std(axis=0),
        "lower": lower,
        "upper": upper,
    }
    locations = pd.DataFrame(summary).sort_values("mean", ignore_index=True).rename_axis("mode")
    return Modes(count.rename("probability").rename_axis("modes"), locations, draws)
