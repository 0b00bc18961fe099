"""The two forms of a finite mixture, as PyMC models."""

from collections.abc import Iterable
from typing import Any

import pymc as pm

from pymc_mixtures.graph import Ingredients
from pymc_mixtures.provenance import OBS, attach
from pymc_mixtures.spec import Priors, build_spec
from pymc_mixtures.structure import Families
from pymc_mixtures.study import Roles


def marginal_mixture(
    data: Any,
    k: int,
    family: Families = None,
    *,
    ordered: bool | str = False,
    priors: Priors = None,
    shared: Iterable[str] | None = None,
    formula: str | None = None,
    weights_formula: str | None = None,
    groups: Any = None,
    labels: Any = None,
    counts: Any = None,
    censored: Any = None,
    errors: Any = None,
) -> pm.Model:
    """Build a mixture with the indicators summed out: y ~ sum_j w_j f(y | theta_j).

    Parameters
    ----------
    data : list, array, Series or DataFrame
        One row per observation. With several columns, missing cells are integrated out.
    k : int
        The number of components.
    family : str, Family, list or dict, optional
        The components' distribution: a name, or an object from ``families``; a list with one
        for each component; or a dict from column to family, for columns that are independent
        within a component. By default Normal for one column and MvNormal for several.
    ordered : bool or str, default False
        True orders components by ascending location, a parameter's name by that parameter,
        and ``"w"`` by descending weight.
    priors : dict or str, optional
        Unnamed PyMC distributions by parameter, in the data's units, or
        ``"richardson-green"``. A Normal's scale may be given as ``"sigma"``, ``"variance"`` or
        ``"tau"``. Parameters left out keep their default prior.
    shared : list of str, optional
        Parameters or regression terms common to all components.
    formula : str, optional
        Makes each component a regression, as in ``"tuned ~ stretchratio"``.
    weights_formula : str, optional
        Covariates of the weights, as in ``"~ age + sex"``.
    groups, labels, counts, errors : str or array, optional
        For each row: the subject whose one membership it shares; its class, or a missing value
        if that is unknown; how many times it occurred; the standard deviation of its measurement
        error.
    censored : pair of str or array, optional
        The lower and upper bounds between which each row's true value lies: equal, or both
        missing, for an exact row, and missing or infinite on an open side.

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
    roles = Roles.given(formula, weights_formula, groups, labels, counts, censored, errors)
    spec = build_spec("marginal", data, k, family, ordered, priors, shared, roles)
    with pm.Model(model=None) as model:
        given = Ingredients(spec)
        if given.is_plain:
            pm.Mixture("y", given.w, given.components(), observed=given.y, dims=given.dims)
        else:
            model.register_rv(given.adapted_mixture(), "y", observed=given.y, dims=given.dims)
    return attach(spec, model)


def latent_mixture(
    data: Any,
    k: int,
    family: Families = None,
    *,
    ordered: bool | str = False,
    priors: Priors = None,
    shared: Iterable[str] | None = None,
    formula: str | None = None,
    weights_formula: str | None = None,
    groups: Any = None,
    labels: Any = None,
    counts: Any = None,
    censored: Any = None,
    errors: Any = None,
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
    roles = Roles.given(formula, weights_formula, groups, labels, counts, censored, errors)
    spec = build_spec("latent", data, k, family, ordered, priors, shared, roles)
    with pm.Model(model=None) as model:
        given = Ingredients(spec)
        z = pm.Categorical("z", given.w, dims=OBS) if given.is_plain else given.adapted_indicators()
        model.register_rv(given.component(z), "y", observed=given.y, dims=given.dims)
    return attach(spec, model)
