"""Components that the data do not support: empty, duplicate, collapsed, or forced apart."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd

from pymc_mixtures.families.base import NARROWEST
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.layout import WEIGHTS, Layout
from pymc_mixtures.likelihood import Likelihood
from pymc_mixtures.observations import resolutions
from pymc_mixtures.posterior.diagnostics import Problem
from pymc_mixtures.posterior.surplus import find_surplus
from pymc_mixtures.spec import Spec
from pymc_mixtures.units import Units

KINDS = ("empty_component", "duplicate_components", "collapsed_component", "ordering_binds")

_LEAST_ROWS = 2
_NARROW = 0.01
_DRAWS_TO_CHECK = 100
# A surplus component with fewer times the least rows than this is called empty, not a copy.
_NEARLY_EMPTY = 3
# A gap's 5% quantile over its median, when the two would cross in 5% of unordered draws.
_BINDING = 0.15


def some_draws(parameters: dict[str, Array]) -> dict[str, Array]:
    """Thin parameters ``[draw, ...]`` to what the checks need."""
    return {name: x[:: max(1, len(x) // _DRAWS_TO_CHECK)] for name, x in parameters.items()}


def _unneeded(spec: Spec, parameters: dict[str, Array]) -> Iterator[Problem]:
    layout, observations = spec.layout, spec.observations
    least = np.maximum(layout.least_rows, _LEAST_ROWS)
    units, twins = Units(layout, observations.values), dict(find_surplus(spec, parameters))
    rows = parameters[WEIGHTS].mean(axis=0) * units.total
    # Counting rows takes passes over the data, which a weight this large makes needless.
    if (rows < 10 * least).any():
        likelihood = Likelihood(layout, observations.values, units.counts)
        rows = np.nansum(likelihood.averages(layout.pack(parameters))[1][units.of_row], axis=0)
    for j in range(layout.k):
        unsupported = j in twins and (twins[j] is None or rows[j] < _NEARLY_EMPTY * least[j])
        if rows[j] < least[j] or unsupported:
            yield Problem(
                "empty_component",
                f"Component {j} holds {rows[j]:.1f} rows on average, "
                + (
                    "and the mixture fits as well without it."
                    if j in twins
                    else "so its parameters mostly reflect the prior."
                ),
                "Fit fewer components, or check whether it has caught a stray value.",
            )
        elif j in twins:
            yield Problem(
                "duplicate_components",
                f"The data do not tell component {j} from component {twins[j]}: the mixture fits "
                "as well with one of them, so their separate weights and parameters mean little.",
                f"Fit k={layout.k - len(twins)}, as fit.canonical() does, or use select_k.",
            )


def _binding(spec: Spec, parameters: dict[str, Array]) -> Iterator[Problem]:
    """Report neighbours in an ordering whose gap the posterior lets close."""
    for name, (variable, chains) in spec.orderings.items():
        keys = parameters[name].reshape(*parameters[name].shape[:2], -1)[
            ..., variable.parameter.key
        ]
        for pair in (pair for chain in chains for pair in pairwise(chain)):
            low, middle = np.quantile(np.abs(keys[:, pair[1]] - keys[:, pair[0]]), [0.05, 0.5])
            if low < _BINDING * middle:
                first, second = sorted(variable.components[list(pair)])
                yield Problem(
                    "ordering_binds",
                    f"Components {first} and {second} press against the ordering of {name}, which "
                    "does not separate them. Their summaries blend the two, and overstate their "
                    f"difference in {name}.",
                    "Order by a parameter in which they differ, or leave ordered out and let "
                    "sample relabel.",
                )


def _collapsed(layout: Layout, values: Array, parameters: dict[str, Array]) -> Iterator[Problem]:
    for part in layout.parts:
        if (widths := part.family.widths(**layout.parameters_of(part, parameters))) is None:
            continue
        widths = np.median(widths, axis=0).reshape(len(part.components), -1)
        cells = part.usable(values)[:, : widths.shape[1]]
        unresolved = widths < NARROWEST * resolutions(cells)
        # A prior on a shape cannot follow the finest resolutions, so look at the narrow ones too.
        for position, which in np.argwhere(
            unresolved | (widths < _NARROW * np.nanstd(cells, axis=0))
        ):
            j, column, units = part.components[position], part.columns[which], Units(layout, values)
            counts = np.ones(len(values)) if units.row_counts is None else units.row_counts
            members = Likelihood(layout, values).averages(layout.pack(parameters))[1][:, j]
            by_value = pd.Series(counts * members[units.of_row]).groupby(values[:, column]).sum()
            value, tied = by_value.idxmax(), by_value.max() > max(0.9 * by_value.sum(), _LEAST_ROWS)
            if not (tied or unresolved[position, which]):
                continue
            yield Problem(
                "collapsed_component",
                f"Component {j} has collapsed onto the value {value:.10g}, which occurs "
                f"{counts[values[:, column] == value].sum():.0f} times in column "
                f"{layout.columns[column]!r}: the data show no spread there.",
                "Its weight is meaningful, its width is not. Check whether that value is a code "
                "or a limit of detection.",
            )


def component_problems(spec: Spec, parameters: dict[str, Array]) -> Iterator[Problem]:
    """Check relabelled parameters ``[draw, ...]``."""
    some = some_draws(parameters)
    yield from _unneeded(spec, some)
    yield from _collapsed(spec.layout, spec.observations.values, some)
    yield from _binding(spec, parameters)
