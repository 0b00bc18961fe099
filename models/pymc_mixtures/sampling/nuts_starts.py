"""Where NUTS chains start: at the modes of the mixture that the model was built as."""

from typing import NamedTuple

import numpy as np
import pymc as pm

from pymc_mixtures.likelihood import Likelihood
from pymc_mixtures.parallel import Workers
from pymc_mixtures.sampling import initvals
from pymc_mixtures.sampling.chain import Chain, sweeps_only
from pymc_mixtures.sampling.initvals import Point
from pymc_mixtures.sampling.model_density import MixtureDensity
from pymc_mixtures.sampling.modes import survey
from pymc_mixtures.sampling.stand_ins import with_stand_in_priors
from pymc_mixtures.sampling.target import Posterior
from pymc_mixtures.spec import Spec

_SETTLING_SWEEPS = 10


class Starts(NamedTuple):
    """One point per chain, and a few draws near the heaviest mode that show its scale."""

    points: list[Point]
    nearby: Point


def mixture_starts(
    model: pm.Model,
    spec: Spec,
    density: MixtureDensity | None,
    given: list[Point],
    workers: Workers,
    rng: np.random.Generator,
) -> Starts:
    """Find starts. ``density`` is given when the compiled engine cannot stand for the model."""
    posterior = Posterior(with_stand_in_priors(spec))
    everyone = Likelihood(spec.layout, spec.observations.values)
    landscape = survey(posterior, workers, rng)
    free = {variable.name for variable in model.free_RVs}

    points: list[Point] = []
    for state, own in zip(landscape.starts(len(given), rng), given, strict=True):
        if own:
            state = initvals.apply(own, state, posterior)
        else:
            chain = Chain(posterior, state, rng, workers.stop)
            state = chain.run(sweeps_only(landscape.scales), _SETTLING_SWEEPS).states[-1]
        state = posterior.in_order(state)
        (z,) = everyone.draw_indicators(state[None], rng)
        found = posterior.variables(state) | {"z": z.astype(np.int64)}
        point = {name: value for name, value in found.items() if name in free} | own
        if density is not None:
            # Labellings that the model weighs differently are rival modes too.
            rivals = [point] if own else density.labellings(point)
            point = _possible(rivals[len(points) % len(rivals)], own, density)
        points.append(point)
    return Starts(points, posterior.variables(landscape.modes[0].pilot))


def _possible(point: Point, own: Point, density: MixtureDensity) -> Point:
    """Leave to the model's own starting values whatever it rules out."""
    if density(point) > -np.inf:
        return point
    kept = dict(own)
    for name, value in point.items():
        if density({name: value} | kept) > -np.inf:
            kept.setdefault(name, value)
    return kept
