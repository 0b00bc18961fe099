"""Undoing label switching in a factory's model, by Stephens's (2000) algorithm.

Each draw's components are matched to labels so that its memberships are as close as possible,
in Kullback-Leibler divergence, to their average over all draws. That needs no parameter to
separate the components, and it is the labelling under which averaged memberships are sharpest.
"""

from dataclasses import replace

import numpy as np

from pymc_mixtures.draws import Draws
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.layout import COMPONENT, WEIGHTS, Layout
from pymc_mixtures.likelihood import Likelihood
from pymc_mixtures.posterior import matching
from pymc_mixtures.posterior.matching import SOURCE
from pymc_mixtures.symmetry import permute_all, sort_within
from pymc_mixtures.units import Units

_DRAWS_TO_LOCATE = 4000
_ROWS = 96
_LEAST_ROWS_PER_COMPONENT = 8
_DRAWS_TO_JUDGE = 400


def telling_rows(layout: Layout, values: Array, pivot: Array) -> Likelihood:
    """Choose a few rows from each of the pivot's clusters, weighted to stand for the rest."""
    units = Units(layout, values)
    if units.n <= _ROWS:
        return Likelihood(layout, values, units.counts)
    clusters = Likelihood(layout, values).memberships(pivot[None])[0].argmax(axis=0)
    quota, weights = max(_ROWS // layout.k, _LEAST_ROWS_PER_COMPONENT), np.zeros(units.n)
    counts = units.repeats
    for cluster in np.unique(clusters[counts > 0]):
        members = np.flatnonzero(clusters == cluster)
        members = members[np.argsort(values[units.firsts[members], 0])]
        cumulative = np.cumsum(counts[members])
        picks = np.searchsorted(cumulative, (np.arange(quota) + 0.5) * cumulative[-1] / quota)
        np.add.at(weights, members[picks], cumulative[-1] / quota)
    return Likelihood(layout, units.take(np.flatnonzero(weights)), weights[weights > 0])


def stephens(layout: Layout, values: Array, states: Array, pivot: int, classes: Array) -> Array:
    """Return ``order[draw, label]``, the component of each draw that takes each label.

    Components move only within ``classes``. Labels start as those of draw ``pivot``.
    """
    if len(set(classes)) == layout.k:
        return np.tile(np.arange(layout.k), (len(states), 1))
    rows = telling_rows(layout, values, states[pivot])
    return matching.by_memberships(
        lambda draws: rows.memberships(states[draws]), len(states), pivot, classes
    )


def location_order(layout: Layout, parameters: dict[str, Array], classes: Array) -> Array:
    """Return the order that lists each class's components by their mean location.

    Where that is shared or is no parameter, the first quantity that varies stands in.
    """
    keys = parameters[WEIGHTS].mean(axis=0)
    for part in reversed(layout.parts):
        own = layout.variables_of(part)
        candidates = [(v, 1.0) for v in own.values() if v.support.ndim < 2]
        if part.family.location is not None:
            meant = layout.names[part.family.location]
            candidates.insert(0, next(x for x in meant if x[0] in own.values()))
        options = [part.family.position(**layout.parameters_of(part, parameters))]
        options += [
            np.sign(power) * v.support.comparable(parameters[v.name][None])[0]
            for v, power in candidates
            if not v.shared
        ]
        for draws in (x for x in options if x is not None):
            means = draws.reshape(*draws.shape[:2], -1)[..., 0].mean(axis=0)
            if np.ptp(means) > 1e-12 * np.abs(means).max():
                keys[list(part.components)] = means
                break
    return sort_within(classes, keys)


def relabelled(draws: Draws, layout: Layout, values: Array, classes: Array) -> Draws:
    """Align all draws, and put the members of each class in ascending location.

    ``stats["source_component"]`` records which of the sampler's components each label took.
    """
    parameters, log_posterior = draws.parameters(layout), draws.stats["lp"]
    order = stephens(layout, values, layout.pack(parameters), int(log_posterior.argmax()), classes)
    some = slice(None, None, 1 + len(order) // _DRAWS_TO_LOCATE)
    dims = {name: variable.dims for name, variable in layout.variables.items()}
    aligned = permute_all(
        {n: x[some] for n, x in parameters.items()}, dims, layout.component_dims, order[some]
    )
    order = order[:, location_order(layout, aligned, classes)].reshape(*log_posterior.shape, -1)
    return replace(
        draws,
        posterior=permute_all(draws.posterior, draws.dims, layout.component_dims, order),
        stats=draws.stats | {SOURCE: order.astype(np.int8)},
        dims=draws.dims | {SOURCE: (COMPONENT,)},
    )


def label_uncertainty(layout: Layout, parameters: dict[str, Array], classes: Array) -> float:
    """Return the chance that the least certain label of a relabelled draw is the wrong one."""
    by_component = {}
    for name, variable in layout.variables.items():
        if not variable.shared:
            some = parameters[name][:: 1 + len(parameters[name]) // _DRAWS_TO_JUDGE]
            by_component[name] = np.ones((len(some), layout.k, *some.shape[2:]))
            by_component[name][:, variable.components] = variable.support.comparable(some[None])[0]
    probabilities = matching.label_probabilities(matching.standardised(by_component), classes)
    return float(1 - probabilities.mean(axis=0).min())
