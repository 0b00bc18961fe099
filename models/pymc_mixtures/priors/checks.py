"""Whether a distribution can serve as a parameter's prior."""

from typing import Any

import numpy as np
import pymc as pm
from pymc.distributions.censored import CensoredRV
from pymc.distributions.distribution import SymbolicRandomVariable, support_point
from pymc.logprob.utils import ParameterValueError
from pymc.pytensorf import rvs_in_graph
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.op import RandomVariable

from pymc_mixtures.priors.base import Shape
from pymc_mixtures.priors.given import GivenPrior
from pymc_mixtures.supports import Support
from pymc_mixtures.symbolic import INTERPRETED

_WITHOUT_DENSITY = (pm.Flat, pm.HalfFlat, pm.ZeroSumNormal, pm.DiracDelta, CensoredRV)


def _has_valid_arguments(dist: TensorVariable) -> bool:
    try:
        with np.errstate(all="ignore"):
            log_density = pm.logp(dist, support_point(dist), warn_rvs=False).eval(mode=INTERPRETED)
    except (ValueError, ParameterValueError):
        return False
    return not np.isnan(log_density).any()


def checked_prior(
    dist: Any, what: str, support: Support, shape: Shape, power: float = 1.0
) -> GivenPrior:
    """Return ``dist`` as the prior of a variable's ``power``, or say why it cannot be."""
    node = dist.owner if isinstance(dist, TensorVariable) else None
    if node is None or not isinstance(node.op, RandomVariable | SymbolicRandomVariable):
        raise ValueError(
            f"{what} must be an unnamed PyMC distribution, such as pm.Normal.dist(0, 2); "
            f"got {dist!r}."
        )
    if dist.name or (isinstance(node.op, RandomVariable) and rvs_in_graph(node.inputs)):
        raise ValueError(
            f"{what} is, or depends on, another random variable. Give it as .dist() of numbers."
        )
    prior = GivenPrior(dist, power)
    if isinstance(node.op, _WITHOUT_DENSITY):
        raise ValueError(f"{what} must have a proper density on an open set; got {prior!r}.")
    lower, upper = prior.given_bounds
    inside = (lower >= support.lower).all() and (upper <= support.upper).all()
    if not inside or dist.type.numpy_dtype.kind != "f" or node.op.ndim_supp < support.ndim:
        raise ValueError(
            f"{what} must be a continuous distribution whose values are {support.description}; "
            f"got {prior!r}."
        )
    given, whole = prior.given_shape, node.op.ndim_supp
    sizes = enumerate(zip(given[::-1], shape[::-1], strict=False))
    if len(given) > len(shape) or any(a != b and (a != 1 or i < whole) for i, (a, b) in sizes):
        raise ValueError(f"{what} has shape {given}, but the parameter has shape {shape}.")
    if not _has_valid_arguments(dist):
        raise ValueError(f"{what} has invalid arguments: {prior!r}.")
    return prior
