"""Components that the data do not support: empty ones, and ones that sit on tied values."""

from collections.abc import Iterator

import numpy as np

from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.layout import WEIGHTS, Layout
from pymc_mixtures.likelihood import Likelihood
from pymc_mixtures.posterior.diagnostics import Problem

_LEAST_ROWS = 2
_DRAWS_TO_COUNT_ROWS = 100


def component_problems(
    layout: Layout, values: Array, parameters: dict[str, Array]
) -> Iterator[Problem]:
    """Check relabelled parameters ``[draw, ...]``."""
    # Counting rows takes passes over the data, which a weight this large makes needless.
    if parameters[WEIGHTS].mean(axis=0).min() * len(values) < 10 * _LEAST_ROWS:
        states = layout.pack(parameters)
        some = states[:: max(1, len(states) // _DRAWS_TO_COUNT_ROWS)].copy()
        rows = Likelihood(layout, values).averages(some)[1].sum(axis=0)
        for j in np.flatnonzero(rows < _LEAST_ROWS):
            yield Problem(
                "empty_component",
                f"Component {j} holds {rows[j]:.1f} rows on average, so its parameters mostly "
                "reflect the prior.",
                "Fit fewer components, or check whether it has caught a stray value.",
            )
    for name, floor in layout.floors(values).items():
        widths = np.broadcast_to(np.median(parameters[name], axis=0), layout.k)
        for j in np.flatnonzero(widths < floor):
            centre = np.median(parameters[layout.family.location], axis=0)
            value = values.flat[np.abs(values - np.broadcast_to(centre, layout.k)[j]).argmin()]
            yield Problem(
                "collapsed_component",
                f"Component {j} has collapsed onto the value {value:.10g}, which occurs "
                f"{(values == value).sum()} times: its {name} is below the data's resolution.",
                "Its weight is meaningful, its width is not. Check whether that value is a code "
                "or a limit of detection.",
            )
