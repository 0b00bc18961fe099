"""Drawing rows from a mixture in two steps: the indicator, then the value."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pymc as pm
from pymc.distributions.shape_utils import change_dist_size

from pymc_mixtures.graph import part_distribution
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.layout import WEIGHTS, Layout
from pymc_mixtures.memory import require
from pymc_mixtures.provenance import responses
from pymc_mixtures.structure import whole_number
from pymc_mixtures.study import COUNT, GROUP
from pymc_mixtures.symbolic import INTERPRETED
from pymc_mixtures.units import Units

type Seed = int | np.random.Generator | None


class Simulation(NamedTuple):
    """Simulated rows ``y`` and the components ``z`` that they came from."""

    y: Any
    z: Array


def generator(seed: Seed) -> np.random.Generator:
    """Return a generator that can spawn others, whatever kind of seed is given."""
    return np.random.default_rng(np.random.default_rng(seed).integers(2**63, size=2))


def _presented(layout: Layout, values: Array, labelled: bool) -> Any:
    """Return one column as an array, and several as the training data came."""
    counts = {c for part in layout.parts for c in part.columns if part.family.discrete}
    columns = {}
    for name in layout.user_columns:
        i = layout.columns.index(name)
        column = values[:, i].astype(np.int64) if i in counts else values[:, i]
        levels = layout.levels.get(name)
        columns[name] = column if levels is None else pd.Categorical.from_codes(column, levels)
    if len(columns) == 1:
        return np.asarray(columns[layout.columns[0]])
    frame = pd.DataFrame(columns)
    return frame if labelled or layout.levels else frame.to_numpy()


def _draw(
    layout: Layout,
    parameters: dict[str, Array],
    values: Array,
    draw: Array,
    given: bool,
    rng: np.random.Generator,
) -> Array:
    """Write responses into ``values``, each row under its ``draw``; return their components."""
    of_weights = {
        v.name: parameters[v.name][draw] for v in layout.variables_of(layout.terms[0]).values()
    }
    cumulative, units = (
        np.cumsum(layout.weights_of(of_weights, values), axis=1),
        Units(layout, values),
    )
    z = (cumulative[:, :-1] <= rng.random((units.n, 1))[units.of_row] * cumulative[:, -1:]).sum(
        axis=1
    )
    for part in layout.parts:
        if not (rows := np.flatnonzero(np.isin(z, part.components))).size:
            continue
        which = draw[rows], np.searchsorted(part.components, z[rows])
        theta = {
            v.name: parameters[v.name][draw[rows]] if v.shared else parameters[v.name]
            for v in layout.variables_of(part).values()
        }
        dist = part_distribution(layout, part, theta, which, values[rows] if given else None)
        drawn = pm.draw(change_dist_size(dist, rows.shape), random_seed=rng, mode=INTERPRETED)
        values[np.ix_(rows, part.own_columns)] = drawn.reshape(rows.size, -1)
    return z


def simulate(
    layout: Layout,
    parameters: dict[str, Array],
    size: int,
    seed: Seed,
    *,
    like: Array | None,
    labelled: bool,
) -> Simulation:
    """Draw ``size`` rows, each row or group under a random one of the ``parameters[name][draw]``.

    What the mixture takes as given, such as trials and predictors, comes from the rows of
    ``like``: in order if it has ``size`` uncounted rows, and else at random and without groups.
    """
    size, rng = whole_number(size, "size", least=1), generator(seed)
    require(8.0 * size * (len(layout.columns) + 8 * layout.k), "These rows", "Simulate fewer.")
    values = np.zeros((size, len(layout.columns))) if like is None else like.copy()
    counts = layout.reserved(values, COUNT)
    if len(values) != size or counts is not None:
        values = rng.choice(values, size, p=None if counts is None else counts / counts.sum())
        if GROUP in layout.columns:
            layout.reserved(values, GROUP)[:] = np.arange(size)
    units = Units(layout, values)
    draw = rng.integers(len(parameters[WEIGHTS]), size=units.n)[units.of_row]
    z = _draw(layout, parameters, values, draw, like is not None, rng)
    return Simulation(_presented(layout, values, labelled), z)


def replicate(
    layout: Layout, parameters: dict[str, Array], like: Array, draws: int, seed: Seed
) -> Array:
    """Draw responses for the rows of ``like``, each time under one draw of the parameters."""
    draws, rng, n = whole_number(draws, "draws", least=1), generator(seed), len(like)
    require(8.0 * draws * n * (like.shape[1] + 8 * layout.k), "These draws", "Take fewer.")
    values = np.tile(like, (draws, 1))
    if (groups := layout.reserved(values, GROUP)) is not None:
        groups += np.repeat(np.arange(draws), n) * (groups.max() + 1)
    draw = np.repeat(np.resize(rng.permutation(len(parameters[WEIGHTS])), draws), n)
    _draw(layout, parameters, values, draw, True, rng)
    found = responses(layout, values)
    return found.reshape(draws, n, *found.shape[1:])
