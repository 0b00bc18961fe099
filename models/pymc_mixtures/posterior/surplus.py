"""Components that a mixture does as well without: copies of others, and those of zero weight.

A surplus component wanders between holding nothing and sharing another's rows, so no test on its
parameters alone finds it. Those only pick the suspects. A suspect is surplus if the mixture
without it fits the data as well as the posterior does.
"""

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
    draw = {name: x[heights.argmax()][None].copy() for name, x in parameters.items()}
    kept, found = list(range(layout.k)), list[Surplus]()
    for position, j in enumerate(suspects):
        if not (others := [i for i in kept if i != j]):
            break
        nearest = others[distances[j, others].argmin()]
        if not light[j] and distances[j, nearest] >= _DISTINCT:
            continue
        subset, merged = Subset(layout, others), draw[WEIGHTS] + 1e-12
        twin = nearest if np.isfinite(distances[j, nearest]) else None
        if twin is not None:
            merged[0, twin] += merged[0, j]
        # A maximum exceeds the posterior's mean by half the parameters that have rows to fit.
        idle = [i for i in suspects[position + 1 :] if light[i]]
        working = Subset(layout, [i for i in others if i not in idle] or others[:1])
        expected = heights.mean() + working.layout.n_parameters / 2
        if _highest_without(subset, spec, draw | {WEIGHTS: merged}) > expected - _CHANCE_GAIN:
            kept, draw[WEIGHTS] = others, merged
            found.append(Surplus(int(j), twin))
    return found
