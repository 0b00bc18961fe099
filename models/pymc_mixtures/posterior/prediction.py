"""Posterior averages row by row, in chunks so that memory does not grow with draws times rows."""

from collections.abc import Callable

import numpy as np
import xarray as xr
from arviz_stats.base import array_stats
from arviz_stats.utils import ELPDDataLOO

from pymc_mixtures.errors import DataError
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.layout import Layout
from pymc_mixtures.likelihood import Likelihood
from pymc_mixtures.observations import Observations, describe_cells, distinct_rows, missing_patterns
from pymc_mixtures.parallel import Workers

_CELLS_PER_CHUNK = 2**21
_LEAST_ROWS_PER_CHUNK = 256


def _by_chunk[R](
    function: Callable[[Likelihood], R], layout: Layout, values: Array, n_draws: int
) -> list[R]:
    size = max(_LEAST_ROWS_PER_CHUNK, _CELLS_PER_CHUNK // n_draws)
    chunks = [values[start : start + size] for start in range(0, len(values), size)]
    if len(chunks) == 1:
        return [function(Likelihood(layout, values))]
    with Workers() as workers:
        return workers.map(lambda chunk: function(Likelihood(layout, chunk)), chunks)


def averages(layout: Layout, values: Array, states: Array) -> tuple[Array, Array]:
    """Return each row's log mean density, and its mean memberships."""
    # With many draws it pays to take equal rows once, and those that miss the same cells together.
    first, position = distinct_rows(values) if len(states) > 50 else [np.arange(len(values))] * 2
    order = np.argsort(missing_patterns(values[first]), kind="stable")
    parts = _by_chunk(lambda rows: rows.averages(states), layout, values[first[order]], len(states))
    log_densities, members = zip(*parts, strict=True)
    position = np.argsort(order)[position]
    return np.concatenate(log_densities)[position], np.concatenate(members)[position]


def log_density(layout: Layout, values: Array, states: Array) -> Array:
    """Return the log of each row's density, averaged over the states."""
    return averages(layout, values, states)[0]


def memberships(layout: Layout, rows: Observations, states: Array) -> Array:
    """Return the Bayes classifier ``[row, K]``, averaged over the states."""
    members = averages(layout, rows.values, states)[1]
    if (impossible := np.isnan(members).any(axis=1)).any():
        raise DataError(
            "Some rows have zero density under every component, so they belong to none: "
            f"{describe_cells(rows.frame(range(layout.n_responses)), impossible)}."
        )
    return members


def pointwise_log_likelihood(layout: Layout, values: Array, states: Array) -> Array:
    """Return the observed-data log-likelihood as ``[draw, row]``."""
    parts = _by_chunk(lambda rows: rows.log_densities(states), layout, values, len(states))
    return np.concatenate(parts, axis=1)


def loo(layout: Layout, values: Array, states: Array, relative_ess: float) -> ELPDDataLOO:
    """Return ArviZ's PSIS-LOO of the observed-data likelihood."""

    def pointwise(rows: Likelihood) -> Array:
        by_row = np.ascontiguousarray(rows.log_densities(states).T)
        return np.array(array_stats.loo(by_row, chain_axis=None, draw_axis=-1, r_eff=relative_ess))

    # Equal rows have equal terms.
    first, position = distinct_rows(values)
    parts = _by_chunk(pointwise, layout, values[first], len(states))
    elpd, pareto_k, effective = np.concatenate(parts, axis=1)[:, position]
    good_k = min(1 - 1 / np.log10(len(states)), 0.7)
    rows = {"obs": np.arange(len(values))}
    return ELPDDataLOO(
        elpd=float(elpd.sum()),
        se=float(np.sqrt(elpd.size * elpd.var(ddof=1))),
        p=float(effective.sum()),
        n_samples=len(states),
        n_data_points=len(values),
        scale="log",
        warning=bool((pareto_k > good_k).any()),
        good_k=good_k,
        elpd_i=xr.DataArray(elpd, rows, name="y"),
        pareto_k=xr.DataArray(pareto_k, rows, name="y"),
    )
