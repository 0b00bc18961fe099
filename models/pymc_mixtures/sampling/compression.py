"""Many rows as a few counted ones, which have nearly or exactly the same likelihood.

Equal rows collapse exactly. One continuous column is cut into bins, and each bin's rows become
two values with whole counts that keep their mean, variance and skewness: a Gauss rule. The result
is an ordinary model of counted data, so sweeps, jumps and diagnostics need not know of it.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.likelihood import Likelihood
from pymc_mixtures.observations import Observations, repeats
from pymc_mixtures.parallel import Workers
from pymc_mixtures.sampling.binning import first_edges, gauss_nodes, subdivisions
from pymc_mixtures.spec import Spec
from pymc_mixtures.study import COUNT, GROUP

_LEAST_ROWS = 2000
_ROWS_PER_NODE = 6  # fewer save too little, since counts are slow to split
_DRAWS_TO_CHECK, _DRAWS_TO_REFINE = 8, 48
# Eight draws estimate a standard deviation to within this factor.
_CAUTION = 2.0
_MOST_REFINEMENTS, _MOST_SUBDIVISIONS = 4, 20
_OVERSTATED = 5.0
_ROWS_PER_CHUNK = 2**16


def tolerance(draws: int) -> float:
    """Return the largest error, in posterior standard deviations, that is surely negligible.

    That is a tenth of the Monte Carlo error of independent draws.
    """
    return 0.1 / np.sqrt(max(draws, 1000)) / _CAUTION


def _counted_spec(spec: Spec, values: Array, counts: Array) -> Spec:
    columns, index = (*spec.layout.columns, COUNT), pd.RangeIndex(len(counts))
    rows = Observations(np.column_stack([values, counts]), columns, index, labelled=False)
    layout = replace(spec.layout, columns=columns)
    return replace(spec, form="marginal", observations=rows, layout=layout)


def _some(states: Array, count: int) -> Array:
    return states[np.linspace(0, len(states) - 1, count).astype(int)]


@dataclass(frozen=True, eq=False)
class Sketch:
    """The bins ``edges`` of the sorted rows ``y`` of ``whole``, after some ``refinements``."""

    whole: Spec
    y: Array
    edges: Array
    workers: Workers
    refinements: int = 0

    @cached_property
    def spec(self) -> Spec:
        """The model of the counted values."""
        nodes, counts = gauss_nodes(self.y, self.edges)
        values, which = np.unique(nodes[counts > 0], return_inverse=True)
        return _counted_spec(self.whole, values, np.bincount(which, counts[counts > 0]))

    @property
    def is_worthwhile(self) -> bool:
        """Whether sampling it would be quicker than sampling all the rows."""
        small = self.spec.observations.n * _ROWS_PER_NODE <= len(self.y)
        return small and self.refinements <= _MOST_REFINEMENTS

    def genuine(self, maxima: Array) -> Array:
        """Mark the states that do not owe their height to a component that sits on a node."""
        change = self._changes(self.edges, maxima)[1].sum(axis=1)
        finer = self._by_bin(self.edges, maxima).sum(axis=1) + change
        return (change > -_OVERSTATED) | (finer > finer.max() - _OVERSTATED)

    def error(self, states: Array) -> tuple[float, float]:
        """Return the mean and the standard deviation of the log-likelihood's error over draws.

        The latter bounds the bias of any posterior mean, in posterior standard deviations.
        """
        layout, some = self.whole.layout, _some(states, _DRAWS_TO_CHECK)
        chunks = np.array_split(self.y[:, None], 1 + len(self.y) // _ROWS_PER_CHUNK)
        true = sum(self.workers.map(lambda rows: Likelihood(layout, rows).totals(some), chunks))
        with np.errstate(invalid="ignore"):
            errors = self._by_bin(self.edges, some).sum(axis=1) - true
            return float(errors.mean()), float(errors.std(ddof=1))

    def _by_bin(self, edges: Array, states: Array) -> Array:
        nodes, counts = gauss_nodes(self.y, edges)
        densities = Likelihood(self.whole.layout, nodes.reshape(-1, 1)).log_densities(states)
        return (np.where(counts > 0, densities.reshape(-1, *counts.shape), 0) * counts).sum(axis=1)

    def _changes(self, edges: Array, states: Array) -> tuple[Array, Array]:
        """Return where bins are subdivided, and what that does to each: ``[state, bin]``."""
        cuts, some = subdivisions(self.y, edges), _some(states, min(len(states), _DRAWS_TO_REFINE))
        with np.errstate(invalid="ignore"):
            finer = (
                self._by_bin(np.append(cuts, edges[-1]), some).reshape(-1, *cuts.shape).sum(axis=2)
            )
            return cuts, np.nan_to_num(finer - self._by_bin(edges, some), posinf=1e9, neginf=-1e9)

    def rough_error(self, states: Array) -> float:
        """Foresee the standard deviation of `error` from finer bins, at little cost."""
        return float(self._changes(self.edges, states)[1].sum(axis=1).std())

    def refined(self, states: Array, tolerance: float) -> "Sketch":
        """Subdivide bins for as long as that changes their log-likelihood under these draws."""
        edges = self.edges
        for _ in range(_MOST_SUBDIVISIONS):
            cuts, changes = self._changes(edges, states)
            errors = changes.std(axis=0)
            allowed = tolerance / np.sqrt(len(edges)) / (3 * 2**self.refinements)
            if (errors <= allowed).all() or len(edges) * _ROWS_PER_NODE > len(self.y):
                break
            edges = np.union1d(edges, cuts[errors > allowed])
        return replace(self, edges=edges, refinements=self.refinements + 1)


def _is_compressible(spec: Spec) -> bool:
    return spec.observations.n >= _LEAST_ROWS and not {COUNT, GROUP} & {*spec.layout.columns}


def collapsed(spec: Spec) -> Spec:
    """Return the same posterior with equal rows counted, if there are enough of them."""
    counted = _is_compressible(spec) and repeats(spec.observations.values)
    return _counted_spec(spec, *counted) if counted else spec


def first_sketch(spec: Spec, workers: Workers) -> Sketch | None:
    """Bin the rows, if they are many values of one continuous column."""
    layout = spec.layout
    if not _is_compressible(spec) or len(layout.columns) > 1 or layout.parts[0].family.discrete:
        return None
    y = np.sort(spec.observations.values[:, 0])
    return Sketch(spec, y, first_edges(y), workers)
