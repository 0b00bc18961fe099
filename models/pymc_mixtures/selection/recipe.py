"""A factory's arguments with the number of components left open."""

import inspect
from dataclasses import dataclass, replace
from typing import Any

import pymc as pm

from pymc_mixtures.factories import latent_mixture, marginal_mixture
from pymc_mixtures.families import Family
from pymc_mixtures.sampling.sites import unknown_priors
from pymc_mixtures.spec import Spec, build_spec
from pymc_mixtures.structure import as_family
from pymc_mixtures.study import ROLE_ARGUMENTS, Roles
from pymc_mixtures.symbolic import GRAPH_LOCK

_FACTORIES = {"marginal": marginal_mixture, "latent": latent_mixture}


@dataclass(frozen=True, eq=False)
class Recipe:
    """``priors`` may be a function of K. A list of families grows by repeating one of them."""

    data: Any
    family: Any
    priors: Any
    form: Any
    options: dict[str, Any]

    def __post_init__(self) -> None:
        if self.form not in _FACTORIES:
            raise ValueError(f"form must be 'marginal' or 'latent'; got {self.form!r}.")
        inspect.signature(marginal_mixture).bind(self.data, 1, **self.options)

    @property
    def listed(self) -> list[Family]:
        """The families, if they were given by component."""
        return [*map(as_family, self.family)] if isinstance(self.family, list | tuple) else []

    @property
    def growing(self) -> Family:
        """The last listed family that has parameters."""
        return next((f for f in reversed(self.listed) if f.parameters), self.listed[-1])

    @property
    def others(self) -> list[Family]:
        """The listed families that stand as often as they were given, whatever K is."""
        return [family for family in self.listed if family != self.growing]

    def families(self, k: int) -> Any:
        """Return the ``family`` argument for ``k`` components."""
        if not self.listed:
            return self.family
        if k <= len(others := self.others):
            raise ValueError(f"These families need at least {len(others) + 1} components.")
        at = self.listed.index(self.growing)
        return [*others[:at], *[self.growing] * (k - len(others)), *others[at:]]

    def model(self, k: int) -> pm.Model:
        """Build the model with ``k`` components."""
        return replace(self, family=self.families(k)).exactly(k)

    def exactly(self, k: int) -> pm.Model:
        """Build it from the families as they were given."""
        priors = self._priors(k)
        with GRAPH_LOCK:
            return _FACTORIES[self.form](self.data, k, self.family, priors=priors, **self.options)

    def spec(self, k: int, *, k_is_known: bool = True) -> Spec:
        """Check the arguments as `exactly` would, without building the model."""
        roles, get = Roles.given(*map(self.options.get, ROLE_ARGUMENTS)), self.options.get
        arguments = self.family, get("ordered", False), self._priors(k), get("shared"), roles
        with GRAPH_LOCK:
            return build_spec(self.form, self.data, k, *arguments, k_is_known=k_is_known)

    def _priors(self, k: int) -> Any:
        return self.priors(k) if callable(self.priors) else self.priors

    def needs_nuts(self, ks: list[int]) -> bool:
        """Tell from the first model that can be built; raise the first error if none can."""
        errors = []
        for k in ks:
            try:
                spec = replace(self, family=self.families(k)).spec(k)
            except ValueError as error:
                errors.append(error)
            else:
                return bool(unknown_priors(spec))
        raise errors[0]
