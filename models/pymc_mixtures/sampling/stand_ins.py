"""Priors from the compiled engine's table in place of others, for finding maxima and starts."""

from dataclasses import replace

import numpy as np
import pymc as pm

from pymc_mixtures.priors import GivenPrior, Prior
from pymc_mixtures.sampling.sites import unknown_priors
from pymc_mixtures.spec import Spec
from pymc_mixtures.symbolic import INTERPRETED


def with_stand_in_priors(spec: Spec) -> Spec:
    """Replace priors that are absent or outside the engine's table, for finding starts only."""
    defaults = spec.defaults
    spec = replace(spec, priors=defaults | spec.priors)
    spec = replace(spec, priors=spec.priors | {n: defaults[n] for n in unknown_priors(spec)})
    # A user's family may have such defaults too.
    vague = {name: _vague(spec, name) for name in unknown_priors(spec)}
    return replace(spec, priors=spec.priors | vague)


def _vague(spec: Spec, name: str) -> Prior:
    """Return a prior from the engine's table that is at least as wide as a scalar's own."""
    support = spec.layout.variables[name].support
    if np.isfinite(support.upper):
        return GivenPrior.of(pm.Uniform, support.lower, support.upper)
    dist = spec.priors[name].distribution(name, (200,), ())
    draws, positive = pm.draw(dist, random_seed=0, mode=INTERPRETED), np.isfinite(support.lower)
    low, middle, high = np.quantile(np.log(draws) if positive else draws, [0.1, 0.5, 0.9])
    return GivenPrior.of(pm.LogNormal if positive else pm.Normal, middle, high - low)
