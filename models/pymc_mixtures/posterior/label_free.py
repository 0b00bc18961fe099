"""Quantities that no labelling affects, by which a mixture with surplus components is judged."""

import numpy as np

from pymc_mixtures.draws import Draws
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.layout import Layout
from pymc_mixtures.likelihood import Likelihood
from pymc_mixtures.units import Units

_PROBES = 8


def label_free_draws(layout: Layout, values: Array, draws: Draws) -> dict[str, Array]:
    """Return the log-likelihood, and the log density of rows spread over the data."""
    units, states, shape = Units(layout, values), draws.states(layout), draws.stats["lp"].shape
    ranked = np.argsort(values[units.firsts, 0])
    probes = np.unique(ranked[((np.arange(_PROBES) + 0.5) * units.n / _PROBES).astype(int)])
    densities = Likelihood(layout, units.take(probes)).log_densities(states)
    totals = Likelihood(layout, values, units.counts).totals(states)
    return {
        "the log-likelihood": totals.reshape(shape),
        "the density at probe": densities[:, np.isfinite(densities).all(axis=0)].reshape(
            *shape, -1
        ),
    }
