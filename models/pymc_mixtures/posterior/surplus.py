"""Components that a mixture does as well without: copies of others, and those of zero weight.

A surplus component wanders between holding nothing and sharing another's rows, so no test on its
parameters alone finds it. Those only pick the suspects. A suspect is surplus if the mixture
without it fits the data as well as the posterior does.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from pymc_mixtures.kernels.em import Stopping
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.layout import WEIGHTS, Layout
from pymc_mixtures.likelihood import Likelihood
from pymc_mixtures.sampling.em import Climber, Limits
from pymc_mixtures.sampling.stand_ins import with_stand_in_priors
from pymc_mixtures.sampling.target import Posterior
from pymc_mixtures.spec import Spec
from pymc_mixtures.subsets import Subset
from pymc_mixtures.units import Units

# Posterior standard deviations by which some parameter must differ to clear a pair of suspicion.
_DISTINCT = 4.0
_FEW_ROWS = 5
# Surplus components raise the posterior's mean log-likelihood by less than this, as a rule.
_CHANCE_GAIN = 2.5
_STOPPING = Stopping(tolerance=0.02, cycles=15)


class Surplus(NamedTuple):
    """A component, and the one whose parameters are nearest to its own, if any is like it."""

    component: int
    twin: int | None


class _Reduced(NamedTuple):
    kept: list[int]
    weights: Array
    dropped: list[Surplus]


def _distances(layout: Layout, parameters: dict[str, Array]) -> Array:
    """Return ``[K, K]``: the largest standardised difference between two components."""
    distances = np.full((layout.k, layout.k), np.inf)
    pairs = [
        (i, j) for i, j in combinations(range(layout.k), 2) if layout.kinds[i] == layout.kinds[j]
    ]
    first, second = np.array(pairs, dtype=int).reshape(-1, 2).T
    largest = np.zeros(len(pairs))
    for name, variable in layout.variables.items():
        own = np.isin(first, variable.components)
        if own.any() and not (variable.shared or variable.spans_components):
            values = variable.support.comparable(parameters[name][None])[0]
            one, other = (np.searchsorted(variable.components, x[own]) for x in (first, second))
            gaps = (values[:, one] - values[:, other]).reshape(len(values), len(one), -1)
            with np.errstate(over="ignore"):  # a gap can be so large that rounding fixes it
                scores = np.abs(gaps.mean(axis=0)) / (gaps.std(axis=0) + 1e-300)
            largest[own] = np.maximum(largest[own], scores.max(axis=1))
    distances[first, second] = distances[second, first] = largest
    return distances


def _highest_without(subset: Subset, spec: Spec, draw: dict[str, Array]) -> float:
    """Return the log-likelihood that EM reaches from one draw's kept components."""
    posterior = Posterior(subset.spec(with_stand_in_priors(replace(spec, priors={}))))
    values = {name: x[0] for name, x in subset.parameters(draw).items()}
    start = posterior.with_values(posterior.template, values)
    climber = Climber(posterior, Limits.of(posterior), posterior.likelihood, np.zeros(1, np.int64))
    return climber.climb(start, _STOPPING).log_likelihood


def find_surplus(spec: Spec, parameters: dict[str, Array]) -> list[Surplus]:
    """Examine about a hundred relabelled draws ``[draw, ...]``, the lightest component first."""
    layout, rows = spec.layout, spec.observations
    weights, units = parameters[WEIGHTS].mean(axis=0), Units(layout, rows.values)
    distances = _distances(layout, parameters)
    may_be_empty = np.quantile(parameters[WEIGHTS], 0.1, axis=0) * units.total < layout.least_rows
    light = may_be_empty & (weights * units.total < _FEW_ROWS * layout.least_rows)
    named = max(layout.study.classes.values(), default=-1)
    suspects = [
        j for j in np.argsort(weights) if j > named and (light[j] or distances[j].min() < _DISTINCT)
    ]
    if not suspects or layout.k == 1:
        return []
    heights = Likelihood(layout, rows.values, units.counts).totals(layout.pack(parameters))
    draw = {name: x[heights.argmax()][None] for name, x in parameters.items()}

    def without(base: _Reduced, j: int) -> Iterator[_Reduced]:
        """Yield the mixture in which j's twin has taken its weight, if j is still suspect."""
        others = [i for i in base.kept if i != j]
        if others and (light[j] or distances[j, others].min() < _DISTINCT):
            nearest, merged = others[distances[j, others].argmin()], base.weights + 1e-12
            twin = nearest if np.isfinite(distances[j, nearest]) else None
            if twin is not None:
                merged[0, twin] += merged[0, j]
            yield _Reduced(others, merged, [*base.dropped, Surplus(int(j), twin)])

    def fits_as_well(trial: _Reduced, later: list[int]) -> bool:
        # A maximum exceeds the posterior's mean by half the parameters that have rows to fit.
        busy = [i for i in trial.kept if not (i in later and light[i])] or trial.kept[:1]
        expected = heights.mean() + Subset(layout, busy).layout.n_parameters / 2
        reached = _highest_without(
            Subset(layout, trial.kept), spec, draw | {WEIGHTS: trial.weights}
        )
        return bool(reached > expected - _CHANCE_GAIN)

    # Copies that remain add parameters but no height, and so can hide that another is surplus.
    # A suspect that had to stay is therefore tried again, dropped together with the next.
    accepted = boldest = _Reduced(list(range(layout.k)), draw[WEIGHTS], [])
    for position, j in enumerate(suspects, start=1):
        trials = [*without(boldest, j), *(() if boldest is accepted else without(accepted, j))]
        if passed := next((x for x in trials if fits_as_well(x, suspects[position:])), None):
            accepted = boldest = passed
        elif trials:
            boldest = trials[0]
    return accepted.dropped
