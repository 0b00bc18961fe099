"""Drawing rows from a mixture in two steps: the indicator, then the value."""

from typing import NamedTuple

import numpy as np
import pymc as pm

from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.layout import WEIGHTS, Layout
from pymc_mixtures.spec import whole_number
from pymc_mixtures.symbolic import INTERPRETED

type Seed = int | np.random.Generator | None


class Simulation(NamedTuple):
    """Simulated values ``y`` and the components ``z`` that they came from."""

    y: Array
    z: Array


def simulate(layout: Layout, parameters: dict[str, Array], size: int, seed: Seed) -> Simulation:
    """Draw ``size`` rows, each under a random one of the ``parameters[name][draw]``."""
    size, rng = whole_number(size, "size", least=1), np.random.default_rng(seed)
    draw = rng.integers(len(parameters[WEIGHTS]), size=size)
    cumulative = np.cumsum(parameters[WEIGHTS], axis=1)[draw]
    z = (cumulative[:, :-1] <= rng.random((size, 1)) * cumulative[:, -1:]).sum(axis=1)
    own = {
        name: values[draw] if name in layout.shared else values[draw, z]
        for name, values in parameters.items()
        if name != WEIGHTS
    }
    rows = layout.family.distribution(**own, shape=(size,))
    return Simulation(pm.draw(rows, random_seed=rng, mode=INTERPRETED), z)
