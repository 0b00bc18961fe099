"""`relabel` and its inverse, for draws from any model."""

import json
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pymc as pm
import xarray as xr

from pymc_mixtures.draws import SAMPLE_DIMS
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.posterior import matching, tree_memberships
from pymc_mixtures.posterior.fit import MixtureFit
from pymc_mixtures.posterior.matching import SOURCE
from pymc_mixtures.posterior.record import MixtureRecord
from pymc_mixtures.posterior.relabelling import telling_rows
from pymc_mixtures.posterior.tree_components import LOCATIONS, TreeComponents, flat_draws
from pymc_mixtures.posterior.tree_memberships import Memberships
from pymc_mixtures.provenance import provenance_of
from pymc_mixtures.spec import Spec
from pymc_mixtures.symbolic import recomputed
from pymc_mixtures.symmetry import sort_within

type Method = Literal["auto", "order", "pivot", "ecr", "stephens"]

METHODS = ("auto", "order", "pivot", "ecr", "stephens")
PROBABILITY = "label_probability"
_MOVED = "relabelled"


def _group(tree: xr.DataTree, name: str) -> xr.Dataset:
    return tree[name].to_dataset() if name in tree else xr.Dataset()


def _best_draw(stats: xr.Dataset) -> int:
    return next((int(flat_draws(stats[x]).argmax()) for x in ("lp", "logp") if x in stats), 0)


def _keys(parameters: dict[str, Array], by: str | None) -> Array:
    """Return ``[draw, K]``: the first entry of the variable that orders the components."""
    if by is None:
        others = [name for name, x in parameters.items() if not np.allclose(x.sum(axis=1), 1)]
        by = next((x for x in LOCATIONS if x in parameters), next(iter(others or parameters)))
    if by not in parameters:
        raise ValueError(f"by must be one of {', '.join(parameters)}; got {by!r}.")
    return parameters[by].reshape(*parameters[by].shape[:2], -1)[..., 0]


def _factory_memberships(
    mixture: MixtureRecord | Spec, posterior: xr.Dataset, pivot: int
) -> Memberships | None:
    layout = mixture.layout
    if not layout.variables.keys() <= {*posterior}:
        return None
    states = layout.pack({name: flat_draws(posterior[name]) for name in layout.variables})
    rows = telling_rows(layout, mixture.observations.values, states[pivot])
    return lambda draws: rows.memberships(states[draws])


def _order(
    method: str, members: Memberships | None, features: Array, pivot: int, classes: Array
) -> Array:
    if method == "pivot":
        return matching.by_features(features, pivot, classes)
    if members is None:
        raise ValueError(
            f"method={method!r} needs memberships: draws of z, a MixtureFit in place of its "
            "idata, model= with an observed pm.Mixture, or memberships=. 'pivot' needs none."
        )
    if method == "stephens":
        return matching.by_memberships(members, len(features), pivot, classes)

    def allocations(draws: Array) -> Array:
        shares = members(draws)
        return (shares == shares.max(axis=1, keepdims=True)).astype(np.float32)

    return matching.by_memberships(
        allocations, len(features), pivot, classes, matching.modal_labels
    )


def _permuted(
    tree: xr.DataTree, components: TreeComponents, order: Array, model: pm.Model | None
) -> xr.DataTree:
    """Return a copy in which the posterior, and a model's Deterministics, follow ``order``."""
    posterior = components.permuted(_group(tree, "posterior"), order)
    if model is not None and (
        derived := [v.name for v in model.deterministics if v.name in posterior]
    ):
        fresh = recomputed(model, posterior, derived)
        posterior = posterior.assign({n: posterior[n].copy(data=x) for n, x in fresh.items()})
    tree = tree.copy()
    tree["posterior"] = xr.DataTree(posterior)
    return tree


def _recorded(posterior: xr.Dataset, source: xr.DataArray) -> TreeComponents:
    """Return what an earlier relabelling moved."""
    found = TreeComponents.named(posterior, str(source.dims[-1]))
    if _MOVED not in source.attrs:  # `sample` moves only what the factory named
        return replace(found, indicators=("z",) * ("z" in posterior))
    moved = json.loads(source.attrs[_MOVED])
    dims = {dim: found.dims.get(dim, np.arange(found.k)) for dim in moved["dims"]}
    return replace(found, dims=dims, indicators=tuple(moved["indicators"]))


def relabel(
    idata: xr.DataTree | MixtureFit,
    method: Method = "auto",
    *,
    by: str | None = None,
    model: pm.Model | None = None,
    memberships: Any = None,
    dim: str | None = None,
    var_names: Iterable[str] | None = None,
    indicators: Iterable[str] | None = None,
) -> xr.DataTree:
    """Undo label switching in the draws of any mixture whose components have the same prior.

    Parameters
    ----------
    idata : DataTree or MixtureFit
        It is left as it was.
    method : {"auto", "stephens", "ecr", "pivot", "order"}
        Match each draw by its memberships, by its allocations, by all its parameters, or by
        sorting one. ``"auto"`` is ``"stephens"`` given a fit, a ``model`` with a mixture or
        ``memberships``, and otherwise ``"pivot"``.
    by : str, optional
        The variable in whose ascending order components are listed; by default a location.
    model : pymc.Model, optional
        Its observed `pymc.Mixture` gives the memberships, and its Deterministics are recomputed.
    memberships : str or array, optional
        A variable's name, or probabilities of shape (chain, draw, row, component).
    dim : str, optional
        The dimension that runs over components: by default ``"component"``, or the weights'.
    var_names : list of str, optional
        The variables to move, beside those that have ``dim``. By default, those whose
        dimensions the model left unnamed and that have an axis of K entries, unless the model
        or the draws show them to be common to all components.
    indicators : list of str, optional
        Variables whose values are components: by default ``z``, and integers from 0 to K - 1.

    Returns
    -------
    DataTree
        ``sample_stats`` gains ``source_component``, which `restore_labels` reads, and
        ``label_probability``, the chance that each label of each draw is the right one.

    Examples
    --------
    >>> y = pmm.load_dataset("faithful")["waiting"]
    >>> starts = [{"mu": [55, 80]}, {"mu": [80, 55]}] * 2
    >>> model = pmm.marginal_mixture(y, k=2)
    >>> raw = pmm.sample(model, initvals=starts, relabel=False, progressbar=False).idata
    >>> pmm.relabel(raw)["posterior/mu"].mean(["chain", "draw"]).values.round()
    array([55., 80.])
    """
    if method not in METHODS:
        raise ValueError(f"Unknown method {method!r}. Choose from: {', '.join(METHODS)}.")
    known: MixtureRecord | Spec | None = None if model is None else provenance_of(model).spec
    if isinstance(idata, MixtureFit):
        idata, known = idata.idata, idata.mixture if idata.is_of_a_mixture else known
    if not isinstance(idata, xr.DataTree) or "posterior" not in idata:
        raise ValueError("idata must be a DataTree with a posterior group, as pm.sample returns.")
    posterior, stats = _group(idata, "posterior"), _group(idata, "sample_stats")
    if SOURCE in stats and (dim, var_names, indicators) == (None, None, None):
        components = _recorded(posterior, stats[SOURCE])
    else:
        components = TreeComponents.find(posterior, dim, var_names, indicators, model)
    parameters, pivot = components.parameters(posterior), _best_draw(stats)
    classes = components.classes if known is None else known.classes
    shape = posterior.sizes["chain"], posterior.sizes["draw"], components.k
    if not parameters:
        raise ValueError(f"No real-valued variable runs along {components.dim!r}.")
    keys = _keys(parameters, by)

    members = None
    if memberships is not None:
        given = posterior[memberships] if isinstance(memberships, str) else memberships
        members = tree_memberships.from_array(given, components, len(keys))
    elif known is not None:
        members = _factory_memberships(known, posterior, pivot)
    elif model is not None and method not in ("order", "pivot"):
        members = tree_memberships.from_model(model, posterior)
    if method == "auto":
        method = "pivot" if members is None else "stephens"
    if components.indicators and (members is None or method == "ecr"):
        z = posterior[components.indicators[0]]
        members = tree_memberships.from_indicators(z, components.k)

    # Row-wise quantities would swamp the parameters.
    least = min(x[0, 0].size for x in parameters.values())
    features = matching.standardised(
        {n: x for n, x in parameters.items() if x[0, 0].size <= max(least, 100)}
    )
    doubtful = [name for name in components.guessed if name != by]
    if doubtful and (by is not None or method == "order"):
        raise ValueError(
            f"Too little switches to tell whether {doubtful[0]!r} varies by component or has "
            f"{components.k} entries by chance. Pass var_names= or model=."
        )
    if method == "order":
        order = sort_within(classes, keys)
    else:
        order = _order(method, members, features, pivot, classes)
        # Sorting all draws would corrupt a variable that was wrongly guessed.
        places = order if doubtful else np.take_along_axis(keys, order, 1)
        order = order[:, sort_within(classes, places.mean(axis=0))]
    aligned = np.take_along_axis(features, order[..., None], axis=1)
    probabilities = matching.label_probabilities(aligned, classes).reshape(shape)

    order = order.reshape(shape)
    tree = _permuted(idata, components, order, model)
    if SOURCE in stats:
        order = np.take_along_axis(stats[SOURCE].values, order, axis=-1)
    dims = (*SAMPLE_DIMS, components.dim)
    moved = {"dims": [*components.dims], "indicators": components.indicators}
    added = {
        SOURCE: (
            dims,
            order.astype(np.min_scalar_type(-components.k)),
            {_MOVED: json.dumps(moved)},
        ),
        PROBABILITY: (dims, probabilities),
    }
    tree["sample_stats"] = xr.DataTree(
        stats.assign(added).assign_coords({d: posterior[d] for d in dims})
    )
    return tree


def restore_labels(idata: xr.DataTree, *, model: pm.Model | None = None) -> xr.DataTree:
    """Return draws from `relabel` or `sample` under the sampler's own labels.

    ``model``'s Deterministics are recomputed, as in `relabel`.

    Examples
    --------
    >>> y = pmm.load_dataset("faithful")["waiting"]
    >>> starts = [{"mu": [55, 80]}, {"mu": [80, 55]}]
    >>> fit = pmm.sample(pmm.marginal_mixture(y, 2), chains=2, initvals=starts, progressbar=False)
    >>> pmm.restore_labels(fit.idata)["posterior/mu"].mean("draw").values.round()
    array([[55., 80.],
           [80., 55.]])
    """
    stats = _group(idata, "sample_stats")
    if SOURCE not in stats:
        return idata.copy()
    source = stats[SOURCE]
    components = _recorded(_group(idata, "posterior"), source)
    tree = _permuted(idata, components, np.argsort(source.values, axis=-1), model)
    tree["sample_stats"] = xr.DataTree(stats.drop_vars([SOURCE, PROBABILITY], errors="ignore"))
    return tree
