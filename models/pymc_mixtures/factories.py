"""The two forms of a finite mixture, as PyMC models."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from pymc_mixtures.families import Family
from pymc_mixtures.layout import COMPONENT, WEIGHTS, Variable
from pymc_mixtures.ordering import OrderedSimplex, bounded_transform, ordered, ordered_transform
from pymc_mixtures.provenance import DATA, OBS, attach
from pymc_mixtures.spec import Priors, Spec, build_spec


def marginal_mixture(
    data: Any,
    k: int,
    family: str | Family | None = None,
    *,
    ordered: bool | str = False,
    priors: Priors = None,
    shared: Iterable[str] | None = None,
) -> pm.Model:
    """Build a mixture with the indicators summed out: y ~ sum_j w_j f(y | theta_j).

    Parameters
    ----------
    data : list, array, Series or DataFrame
        One row per observation.
    k : int
        The number of components.
    family : str or Family, optional
        The components' distribution; Normal by default.
    ordered : bool or str, default False
        True orders components by ascending location, a parameter's name by that parameter,
        and ``"w"`` by descending weight.
    priors : dict or str, optional
        Unnamed PyMC distributions by parameter, in the data's units, or
        ``"richardson-green"``. A Normal's scale may be given as ``"sigma"``, ``"variance"`` or
        ``"tau"``. Parameters left out keep their default prior.
    shared : list of str, optional
        Parameters common to all components.

    Returns
    -------
    pymc.Model
        With the variables ``w``, the family's parameters and ``y``, and the data in ``y_data``.

    Raises
    ------
    DataError
        If the data cannot be modelled. The message names the rows.

    Examples
    --------
    >>> y = pmm.load_dataset("faithful")["waiting"]
    >>> model = pmm.marginal_mixture(y, k=2, shared=["sigma"], ordered=True)
    >>> model.free_RVs
    [w, mu, sigma_rate, sigma]
    """
    spec = build_spec("marginal", data, k, family, ordered, priors, shared)
    with pm.Model(model=None) as model:
        y, w, theta = _data_and_parameters(spec)
        components = spec.layout.family.distribution(**theta, shape=(k,))
        pm.Mixture("y", w, components, observed=y, dims=OBS)
    return attach(spec, model)


def latent_mixture(
    data: Any,
    k: int,
    family: str | Family | None = None,
    *,
    ordered: bool | str = False,
    priors: Priors = None,
    shared: Iterable[str] | None = None,
) -> pm.Model:
    """Build a mixture with explicit indicators: z ~ Categorical(w), y ~ f(y | theta_z).

    It takes the arguments of `marginal_mixture` and has the same posterior over the parameters.

    Returns
    -------
    pymc.Model
        With the variables of the marginal form, and ``z``.

    Examples
    --------
    >>> y = pmm.load_dataset("faithful")["waiting"]
    >>> pmm.latent_mixture(y, k=2).free_RVs
    [w, mu, sigma_rate, sigma, z]
    """
    spec = build_spec("latent", data, k, family, ordered, priors, shared)
    with pm.Model(model=None) as model:
        y, w, theta = _data_and_parameters(spec)
        z = pm.Categorical("z", w, dims=OBS)
        own = {name: x if name in spec.layout.shared else x[z] for name, x in theta.items()}
        rows = spec.layout.family.distribution(**own, shape=(model.dim_lengths[OBS],))
        model.register_rv(rows, "y", observed=y, dims=OBS)
    return attach(spec, model)


def _data_and_parameters(
    spec: Spec,
) -> tuple[TensorVariable, TensorVariable, dict[str, TensorVariable]]:
    """Add to the current model what the forms have in common: y's data, w and theta."""
    model = pm.modelcontext(None)
    model.add_coord(COMPONENT, range(spec.layout.k))
    model.add_coord(OBS, length=spec.observations.n)  # no labels, so set_data can resize it
    y = pm.Data(DATA, spec.observations.values[:, 0], dims=OBS)
    theta = {name: _parameter(spec, variable) for name, variable in spec.layout.variables.items()}
    return y, theta.pop(WEIGHTS), theta


def _parameter(spec: Spec, variable: Variable) -> TensorVariable:
    name, k = variable.name, spec.layout.k
    if name == WEIGHTS and k == 1:
        return pm.Deterministic(name, pt.as_tensor(np.ones(1)), dims=variable.dims)
    prior = spec.priors[name]
    dist = prior.distribution(name, variable.shape)
    lower, upper = prior.bounds()
    if spec.ordering is not None and spec.ordering.name == name:
        descending = spec.ordering.descending
        spread = 1.0 if name == WEIGHTS else spec.observations.values.std()
        room = np.array([lower.max(), upper.min(), spread])
        dist = ordered(dist, k, descending=descending, symmetric=spec.is_symmetric(name), room=room)
        transform = (
            OrderedSimplex(k) if name == WEIGHTS else ordered_transform(lower, upper, descending)
        )
    else:
        transform = (
            pm.distributions.transforms.simplex
            if name == WEIGHTS
            else bounded_transform(lower, upper)
        )
    return pm.modelcontext(None).register_rv(
        dist, name, dims=variable.dims or None, default_transform=transform
    )
