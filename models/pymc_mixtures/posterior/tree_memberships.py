"""Each draw's memberships, ``[draw, K, row]``, from whatever is known of a tree's model."""

from collections.abc import Callable

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from pymc.distributions.mixture import MixtureRV
from pytensor.graph.replace import vectorize_graph
from scipy.special import softmax

from pymc_mixtures.draws import SAMPLE_DIMS
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.posterior.tree_components import TreeComponents, flat_draws
from pymc_mixtures.symbolic import INTERPRETED

type Memberships = Callable[[Array], Array]

_MOST_ROWS = 1000
_CELLS_PER_CALL = 2**20


def _some_rows(values: Array) -> Array:
    """Thin the last axis evenly."""
    return values[..., :: -(-values.shape[-1] // _MOST_ROWS)]


def from_indicators(z: xr.DataArray, k: int) -> Memberships:
    """Return ones and zeros."""
    labels = flat_draws(z)
    labels = _some_rows(labels.reshape(len(labels), -1))
    return lambda draws: (labels[draws, None] == np.arange(k)[:, None]).astype(np.float32)


def from_array(given: xr.DataArray | Array, components: TreeComponents, size: int) -> Memberships:
    """Take a user's ``[chain, draw, row, K]``."""
    if isinstance(given, xr.DataArray):
        along = [dim for dim in given.dims if dim in components.dims]
        given = given.transpose(*SAMPLE_DIMS, ..., *along).values
    values = np.asarray(given, dtype=np.float32)
    if values.ndim != 4 or (np.prod(values.shape[:2]), values.shape[3]) != (size, components.k):
        raise ValueError(
            f"memberships must have the shape (chain, draw, row, {components.k}); "
            f"got {values.shape}."
        )
    return np.ascontiguousarray(_some_rows(values.reshape(size, -1, components.k).mT)).__getitem__


def from_model(model: pm.Model, posterior: xr.Dataset) -> Memberships | None:
    """Evaluate a model's observed `pymc.Mixture`, if it has one."""
    mixture = next((rv for rv in model.observed_RVs if isinstance(rv.owner.op, MixtureRV)), None)
    if mixture is None:
        return None
    _, weights, *components = mixture.owner.inputs
    y = model.rvs_to_values[mixture]
    if len(components) == 1:
        y = pt.expand_dims(y, -1 - components[0].owner.op.ndim_supp)
        log_densities = pm.logp(components[0], y, warn_rvs=False)
    else:
        log_densities = pt.stack([pm.logp(each, y, warn_rvs=False) for each in components], -1)
    log_joint = (pt.log(weights) + log_densities).reshape((-1, log_densities.shape[-1]))
    values = {rv: flat_draws(posterior[rv.name]) for rv in model.free_RVs if rv.name in posterior}
    inputs = {rv: pt.tensor(dtype=rv.dtype, shape=(None, *rv.type.shape)) for rv in values}
    evaluate = pm.compile(
        [*inputs.values()],
        vectorize_graph(log_joint, inputs),
        mode=INTERPRETED,
        on_unused_input="ignore",
    )

    def memberships(draws: Array) -> Array:
        with np.errstate(all="ignore"):
            joint = evaluate(*(x[draws] for x in values.values()))
        return softmax(_some_rows(joint.mT), axis=1).astype(np.float32)

    size = posterior.sizes["chain"] * posterior.sizes["draw"]
    cells = evaluate(*(x[:1] for x in values.values())).size
    chunks = np.array_split(np.arange(size), min(size, 1 + size * cells // _CELLS_PER_CALL))
    return np.concatenate([memberships(chunk) for chunk in chunks]).__getitem__
