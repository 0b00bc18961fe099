"""Drawing rows from a mixture in two steps: the indicator, then the value."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pymc as pm
from pymc.distributions.shape_utils import change_dist_size

from pymc_mixtures.graph import part_distribution
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.layout import WEIGHTS, Layout
from pymc_mixtures.structure import whole_number
from pymc_mixtures.symbolic import INTERPRETED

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
    for i, name in enumerate(layout.columns):
        column = values[:, i].astype(np.int64) if i in counts else values[:, i]
        levels = layout.levels.get(name)
        columns[name] = column if levels is None else pd.Categorical.from_codes(column, levels)
    if len(columns) == 1:
        return np.asarray(columns[layout.columns[0]])
    frame = pd.DataFrame(columns)
    return frame if labelled or layout.levels else frame.to_numpy()


def simulate(
    layout: Layout,
    parameters: dict[str, Array],
    size: int,
    seed: Seed,
    *,
    like: Array | None,
    labelled: bool,
) -> Simulation:
    """Draw ``size`` rows, each under a random one of the ``parameters[name][draw]``.

    What families take as given, such as trials, comes from the rows of ``like``: in order if it
    has ``size`` rows, and else at random.
    """
    size, rng = whole_number(size, "size", least=1), generator(seed)
    draw = rng.integers(len(parameters[WEIGHTS]), size=size)
    cumulative = np.cumsum(parameters[WEIGHTS], axis=1)[draw]
    z = (cumulative[:, :-1] <= rng.random((size, 1)) * cumulative[:, -1:]).sum(axis=1)
    if like is not None and len(like) != size:
        like = like[rng.integers(len(like), size=size)]
    values = np.zeros((size, len(layout.columns))) if like is None else like.copy()
    for part in layout.parts:
        if not (rows := np.flatnonzero(np.isin(z, part.components))).size:
            continue
        which = draw[rows], np.searchsorted(part.components, z[rows])
        theta = {
            v.name: parameters[v.name][draw[rows]] if v.shared else parameters[v.name]
            for v in layout.variables_of(part).values()
        }
        dist = part_distribution(layout, part, theta, which, None if like is None else like[rows])
        drawn = pm.draw(change_dist_size(dist, rows.shape), random_seed=rng, mode=INTERPRETED)
        values[np.ix_(rows, part.own_columns)] = drawn.reshape(rows.size, -1)
    return Simulation(_presented(layout, values, labelled), z)
