"""Posterior averages row by row, in chunks so that memory does not grow with draws times rows."""

from collections.abc import Callable

import numpy as np
import xarray as xr
from arviz_stats.utils import ELPDDataLOO

from pymc_mixtures.errors import DataError
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.kernels.psis import smooth
from pymc_mixtures.layout import Layout
from pymc_mixtures.likelihood import Likelihood
from pymc_mixtures.memory import require
from pymc_mixtures.observations import Observations, describe_cells, distinct_rows, missing_patterns
from pymc_mixtures.parallel import Workers
from pymc_mixtures.provenance import indicator_dims
from pymc_mixtures.study import GROUP
from pymc_mixtures.units import Units

_CELLS_PER_CHUNK = 2**20
_LEAST_ROWS_PER_CHUNK = 256
_FEW_DRAWS = 50
_LEAST_TAIL = 5


def _by_chunk[R](
    function: Callable[[Likelihood], R], layout: Layout, values: Array, n_draws: int
) -> list[R]:
    size = max(_LEAST_ROWS_PER_CHUNK, _CELLS_PER_CHUNK // n_draws)
    units = Units(layout, values)
    size = max(1, size * units.n // len(values))
    chunks = [np.arange(start, min(start + size, units.n)) for start in range(0, units.n, size)]
    if len(chunks) == 1:
        return [function(Likelihood(layout, values))]
    with Workers() as workers:
        return workers.map(lambda chunk: function(Likelihood(layout, units.take(chunk))), chunks)


def _worth_evaluating(layout: Layout, values: Array, n_draws: int) -> tuple[Array, Array | slice]:
    """Take equal rows once, and those that miss the same cells together, if the draws are many.

    Returns those rows, and where each unit's result is among theirs.
    """
    if n_draws <= _FEW_DRAWS or GROUP in layout.columns:
        return values, slice(None)
    first, position = distinct_rows(values)
    order = np.argsort(missing_patterns(values[first]), kind="stable")
    return values[first[order]], np.argsort(order)[position]


def averages(layout: Layout, values: Array, states: Array) -> tuple[Array, Array]:
    """Return each unit's log mean density, and its mean memberships."""
    rows, position = _worth_evaluating(layout, values, len(states))
    parts = _by_chunk(lambda chunk: chunk.averages(states), layout, rows, len(states))
    log_densities, members = zip(*parts, strict=True)
    return np.concatenate(log_densities)[position], np.concatenate(members)[position]


def log_density(layout: Layout, values: Array, states: Array) -> Array:
    """Return the log of each row's density, averaged over the states."""
    return averages(layout, values, states)[0]


def memberships(layout: Layout, rows: Observations, states: Array) -> Array:
    """Return the Bayes classifier ``[row, K]``, averaged over the states."""
    members = averages(layout, rows.values, states)[1]
    if (impossible := np.isnan(members).any(axis=1)).any():
        in_rows = impossible[Units(layout, rows.values).of_row]
        raise DataError(
            "Some rows have zero density under every component, so they belong to none: "
            f"{describe_cells(rows.frame(range(layout.n_responses)), in_rows)}."
        )
    return members


def pointwise_log_likelihood(layout: Layout, values: Array, states: Array) -> Array:
    """Return the observed-data log-likelihood as ``[draw, row]``."""
    require(24.0 * len(states) * len(values), "The pointwise log-likelihood", "loo() needs none.")
    parts = _by_chunk(lambda rows: rows.log_densities(states), layout, values, len(states))
    counts = Units(layout, values).counts
    return np.concatenate(parts, axis=1) * (1 if counts is None else counts)


def leave_one_out(log_densities: Array, relative_ess: float) -> Array:
    """Return elpd, Pareto k and effective parameters for ``log_densities[row, draw]``."""
    n = log_densities.shape[1]
    size = int(3 * np.sqrt(n / relative_ess) if n * relative_ess > 225 else n / 5)
    if size < _LEAST_TAIL:
        raise ValueError(f"LOO needs at least {5 * _LEAST_TAIL} draws; there are {n}.")
    ordered, out = np.array(log_densities, order="C"), np.empty((3, len(log_densities)))
    ordered.partition(size, axis=1)
    ordered[:, :size].sort(axis=1)
    smooth(ordered, ordered.max(axis=1), np.empty((2, size)), np.empty(n), out)
    return out


def loo(layout: Layout, values: Array, states: Array, relative_ess: float) -> ELPDDataLOO:
    """Return ArviZ's PSIS-LOO of the observed-data likelihood."""

    def pointwise(rows: Likelihood) -> Array:
        return leave_one_out(rows.log_densities(states).T, relative_ess)

    rows, position = _worth_evaluating(layout, values, len(states))
    elpd, pareto_k, effective = np.concatenate(
        _by_chunk(pointwise, layout, rows, len(states)), axis=1
    )[:, position]
    # Leaving out one of a counted row's repeats has the same effect as leaving out any other.
    units = Units(layout, values)
    counts = units.repeats.astype(int)
    pareto_k[counts == 0] = 0.0
    good_k = min(1 - 1 / np.log10(len(states)), 0.7)
    coords = {indicator_dims(layout)[0]: np.arange(units.n)}
    return ELPDDataLOO(
        elpd=float(counts @ elpd),
        se=float(np.sqrt(counts.sum() * np.cov(elpd, fweights=counts))),
        p=float(counts @ effective),
        n_samples=len(states),
        n_data_points=int(counts.sum()),
        scale="log",
        warning=bool((pareto_k > good_k).any()),
        good_k=good_k,
        elpd_i=xr.DataArray(counts * elpd, coords, name="y"),
        pareto_k=xr.DataArray(pareto_k, coords, name="y"),
    )
