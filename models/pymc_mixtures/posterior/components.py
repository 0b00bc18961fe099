"""Components that the data do not support: empty ones, and ones that sit on tied values."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from pymc_mixtures.families.base import NARROWEST
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.layout import WEIGHTS, Layout
from pymc_mixtures.likelihood import Likelihood
from pymc_mixtures.observations import resolutions
from pymc_mixtures.posterior.diagnostics import Problem
from pymc_mixtures.units import Units

_LEAST_ROWS = 2
_NARROW = 0.01
_DRAWS_TO_CHECK = 100


def _empty(layout: Layout, values: Array, parameters: dict[str, Array]) -> Iterator[Problem]:
    least = np.maximum(layout.least_rows, _LEAST_ROWS)
    units = Units(layout, values)
    # Counting rows takes passes over the data, which a weight this large makes needless.
    if (parameters[WEIGHTS].mean(axis=0) * units.total < 10 * least).any():
        members = Likelihood(layout, values, units.counts).averages(layout.pack(parameters))[1]
        rows = np.nansum(members[units.of_row], axis=0)
        for j in np.flatnonzero(rows < least):
            yield Problem(
                "empty_component",
                f"Component {j} holds {rows[j]:.1f} rows on average, so its parameters mostly "
                "reflect the prior.",
                "Fit fewer components, or check whether it has caught a stray value.",
            )


def _collapsed(layout: Layout, values: Array, parameters: dict[str, Array]) -> Iterator[Problem]:
    for part in layout.parts:
        own = {n: v.by_component(parameters[v.name]) for n, v in layout.variables_of(part).items()}
        if (widths := part.family.widths(**own)) is None:
            continue
        widths = np.median(widths, axis=0).reshape(len(part.components), -1)
        cells = part.usable(values)[:, : widths.shape[1]]
        unresolved = widths < NARROWEST * resolutions(cells)
        # A prior on a shape cannot follow the finest resolutions, so look at the narrow ones too.
        for position, which in np.argwhere(
            unresolved | (widths < _NARROW * np.nanstd(cells, axis=0))
        ):
            j, column = part.components[position], part.columns[which]
            members = Likelihood(layout, values).averages(layout.pack(parameters))[1][:, j]
            by_value = (
                pd.Series(members[Units(layout, values).of_row]).groupby(values[:, column]).sum()
            )
            value, tied = by_value.idxmax(), by_value.max() > max(0.9 * by_value.sum(), _LEAST_ROWS)
            if not (tied or unresolved[position, which]):
                continue
            yield Problem(
                "collapsed_component",
                f"Component {j} has collapsed onto the value {value:.10g}, which occurs "
                f"{(values[:, column] == value).sum()} times in column {layout.columns[column]!r}: "
                "the data show no spread there.",
                "Its weight is meaningful, its width is not. Check whether that value is a code "
                "or a limit of detection.",
            )


def component_problems(
    layout: Layout, values: Array, parameters: dict[str, Array]
) -> Iterator[Problem]:
    """Check relabelled parameters ``[draw, ...]``."""
    some = {name: x[:: max(1, len(x) // _DRAWS_TO_CHECK)] for name, x in parameters.items()}
    yield from _empty(layout, values, some)
    yield from _collapsed(layout, values, some)
