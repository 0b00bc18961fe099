"""What a fit expects of rows with given predictors: their weights, means and responses."""

import numpy as np

from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.layout import WEIGHTS, Layout
from pymc_mixtures.simulation import Seed, generator, replicate
from pymc_mixtures.structure import whole_number

_CELLS_PER_CHUNK = 2**21


def _needs_one_number(layout: Layout) -> None:
    if layout.n_responses > 1 or layout.levels:
        raise ValueError("Means and intervals are defined for a response of one numeric column.")


def row_weights(layout: Layout, parameters: dict[str, Array], values: Array) -> Array:
    """Return the weights as ``[draw, row, K]``, with one row for all if they have no covariates."""
    if not layout.terms[0].columns:
        return parameters[WEIGHTS][:, None]
    by_draw = {name: draws[:, None] for name, draws in parameters.items()}
    return layout.weights_of(by_draw, values)


def component_means(layout: Layout, parameters: dict[str, Array], values: Array) -> Array:
    """Return each component's mean response as ``[draw, row, K]``."""
    _needs_one_number(layout)
    means = np.empty((len(parameters[WEIGHTS]), len(values), layout.k))
    for part in layout.parts:
        own = {name: x[:, None] for name, x in layout.parameters_of(part, parameters).items()}
        given = part.family.given(values[:, None, list(part.columns)])
        means[..., list(part.components)] = part.family.mean(**own, **given)
    return means


def posterior_means(layout: Layout, parameters: dict[str, Array], values: Array) -> Array:
    """Return ``[row, K + 1]``: each component's mean response, and last the mixture's."""
    per_row = len(parameters[WEIGHTS]) * layout.k * max(1, layout.parts[-1].family.n_coefficients)
    results = []
    for chunk in np.array_split(
        values, min(len(values), 1 + len(values) * per_row // _CELLS_PER_CHUNK)
    ):
        means = component_means(layout, parameters, chunk)
        mixture = (row_weights(layout, parameters, chunk) * means).sum(axis=-1, keepdims=True)
        results.append(np.concatenate([means, mixture], axis=-1).mean(axis=0))
    return np.concatenate(results)


def predictive_quantiles(
    layout: Layout,
    parameters: dict[str, Array],
    values: Array,
    levels: list[float],
    draws: int,
    seed: Seed,
) -> Array:
    """Return ``[row, level]`` quantiles of the posterior predictive distribution."""
    _needs_one_number(layout)
    rng, draws = generator(seed), whole_number(draws, "draws", least=1)
    chunks = np.array_split(
        values, min(len(values), 1 + values.size * draws // (4 * _CELLS_PER_CHUNK))
    )
    replicates = (replicate(layout, parameters, chunk, draws, rng) for chunk in chunks)
    return np.concatenate(
        [np.quantile(y, levels, axis=0, method="inverted_cdf").T for y in replicates]
    )
