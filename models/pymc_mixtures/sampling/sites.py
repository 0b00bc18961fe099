"""A spec's priors laid out as the engine's sites."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pymc_mixtures.kernels import priors as prior_kernels
from pymc_mixtures.kernels.jit import Array, Kernel
from pymc_mixtures.kernels.sites import SITE
from pymc_mixtures.layout import Variable
from pymc_mixtures.priors import CompiledPrior
from pymc_mixtures.spec import Spec
from pymc_mixtures.supports import POSITIVE, Circle, Interval, Support, Whitened

type Fields = dict[str, Any]


def _bounds_by_site(spec: Spec, variable: Variable) -> Array:
    """Return ``[lower or upper, component, entry]``."""
    bounds = [np.broadcast_to(b, variable.slots.shape) for b in spec.priors[variable.name].bounds()]
    return np.reshape(bounds, (2, len(variable.slots), -1))


def _compiled_prior(spec: Spec, variable: Variable) -> CompiledPrior | None:
    """Return a variable's prior on the numbers that the state stores for it."""
    compiled, support = spec.priors[variable.name].compiled(variable.shape), variable.support
    if compiled is None or compiled.density is prior_kernels.flat:
        return compiled
    if not isinstance(support, Whitened):
        return compiled
    if compiled.density is not prior_kernels.normal:
        return None
    mapping = [np.broadcast_to(row, variable.shape) for row in support.from_stored]
    return CompiledPrior(prior_kernels.linear_normal, np.array([*compiled.arguments, *mapping]))


def _scale(density: Kernel, arguments: Array) -> float:
    """Return roughly how far the prior lets a site's free coordinates range."""
    if density is prior_kernels.linear_normal:
        return float(
            1
            / np.linalg.norm(
                arguments[prior_kernels.LINEAR_MAP :] / arguments[1, :, None], axis=0
            ).max()
        )
    in_own_units = density in (prior_kernels.normal, prior_kernels.zero_sum_normal)
    return float(arguments[1].max()) if in_own_units else 1.0


def unknown_priors(spec: Spec) -> list[str]:
    """Name the variables whose prior the compiled engine cannot take."""

    def known(variable: Variable) -> bool:
        if _compiled_prior(spec, variable) is None:
            return False
        bounds = _bounds_by_site(spec, variable)  # a site has one pair of bounds
        return bool((bounds == bounds[..., :1]).all())

    return [name for name, variable in spec.layout.variables.items() if not known(variable)]


def _address(kernel: Kernel | None) -> int:
    return 0 if kernel is None else kernel.address


def _transform(support: Support, size: int) -> Fields:
    constrain, unconstrain = support.kernels
    return {
        "size": size,
        "free_size": support.free_size(size),
        "lower": support.lower,
        "upper": support.upper,
        "constrain": constrain.address,
        "unconstrain": unconstrain.address,
    }


def _narrowed(support: Support, lower: float, upper: float) -> Support:
    """Return the part of a support that a prior allows."""
    whole_circle = isinstance(support, Circle) and support.is_whole(lower, upper)
    return Interval(lower, upper) if isinstance(support, Interval) and not whole_circle else support


def _table(sites: list[Fields]) -> Array:
    table = np.array(
        [tuple(site.get(name, 0) for name in SITE.names or ()) for site in sites], SITE
    )
    table["free_at"] = np.cumsum(table["free_size"]) - table["free_size"]
    return table


class SiteTables:
    """The sites for sampling and for EM, and the state that holds the priors' arguments.

    Variables in ``truncated`` are slice-sampled, since an exact update would ignore their order.
    """

    def __init__(self, spec: Spec, truncated: set[str]) -> None:
        self._spec, self._truncated = spec, truncated
        self._memory = [1.0] * spec.layout.size
        self.hyperparameters: dict[str, Array] = {}
        sites = [site for v in spec.layout.variables.values() for site in self._sites_of(v)]
        # Hyperparameters go first, so that a sweep from a maximum of the likelihood stays near it.
        sites.sort(key=lambda site: (not site["update"], "support" in site))
        self.sampling = _table(sites)
        self.maximising = _table(
            [
                site | _transform(site["support"], site["size"])
                for site in sites
                if "support" in site
            ]
        )
        self.scales = np.repeat([site["scale"] for site in sites], self.sampling["free_size"])
        self.em_scales = np.repeat(
            [site["scale"] for site in sites if "support" in site], self.maximising["free_size"]
        )
        self.template = np.array(self._memory)
        self.periods = np.zeros(self.template.size)
        for site in sites:
            self.periods[site["at"]] = site.get("period", 0.0)

    def _store(self, arguments: Array) -> Fields:
        """Append a prior's arguments to the state."""
        matrix = arguments.reshape(len(arguments), -1)
        at = len(self._memory)
        self._memory.extend(matrix.flat)
        return {"prior_at": at, "prior_rows": len(matrix), "prior_columns": matrix.shape[1]}

    def _sites_of(self, variable: Variable) -> Iterator[Fields]:
        name, k = variable.name, len(variable.slots)
        prior, family = self._spec.priors[name], self._spec.layout.terms[variable.part].family
        compiled = _compiled_prior(self._spec, variable)
        assert compiled is not None
        conjugate = family.conjugate_update(variable.parameter.name, compiled)
        place = {"term": variable.part, "column": variable.column, "copies": 1, "scale": 1.0}
        spans = variable.spans_components
        whole = variable.shared or spans
        bounds, stored = _bounds_by_site(self._spec, variable), dict[str, Any]()
        # A site for each component, or for each column of a variable that spans them.
        slots = variable.slots.reshape(k, -1).T if spans else variable.slots.reshape(k, -1)
        for j in range(1 if variable.shared else len(slots)):
            if spans:
                arguments = compiled.arguments.reshape(-1, k, len(slots))[..., j]
            else:
                arguments = compiled.arguments if whole else compiled.arguments[:, j]
            # Components that share a hyperparameter read the same arguments.
            if not (stored and compiled.hyper_update):
                stored = self._store(arguments)
            support = _narrowed(variable.support, *bounds[:, 0 if whole else j, 0])
            yield {
                **place,
                **stored,
                **_transform(support, slots.shape[1]),
                "at": slots[j, 0],
                "copies": k if variable.shared else 1,
                "member": 0 if whole else j,
                "n_members": k if whole else 1,
                "log_prior": compiled.density.address,
                "update": _address(None if name in self._truncated else conjugate),
                "maximise": _address(family.kernels.maximisers.get(variable.parameter.name)),
                "support": variable.support,
                "scale": _scale(compiled.density, arguments),
                "period": support.upper - support.lower if isinstance(support, Circle) else 0.0,
            }
        if hyperparameter := prior.hyperparameter(name):
            yield place | stored | self._hyper_site(hyperparameter, variable, compiled, stored)

    def _hyper_site(
        self, name: str, variable: Variable, compiled: CompiledPrior, stored: Fields
    ) -> Fields:
        size = stored["prior_columns"]
        at = stored["prior_at"] + prior_kernels.LEARNED * size
        self.hyperparameters[name] = np.arange(at, at + size).reshape(variable.slots.shape[1:2])
        return {
            **_transform(POSITIVE, size),
            "at": at,
            "n_members": 1 if variable.shared else len(variable.slots),
            "log_prior": prior_kernels.learned_rate.address,
            "update": _address(compiled.hyper_update),
        }
