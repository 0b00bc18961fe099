"""What a fit keeps of its model: enough to predict and to be saved, without any PyMC object."""

from dataclasses import dataclass

import numpy as np

from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.layout import Layout
from pymc_mixtures.observations import Observations, listing
from pymc_mixtures.priors import Prior, TabledPrior
from pymc_mixtures.sampling.sites import unknown_priors
from pymc_mixtures.spec import Form, Ordering, Spec


@dataclass(frozen=True, eq=False)
class Tables:
    """The priors, and the chains of each ordering, of a model that the compiled engine takes."""

    priors: dict[str, TabledPrior]
    chains: dict[str, list[Array]]

    @classmethod
    def of(cls, spec: Spec) -> "Tables":
        """Tabulate a spec."""
        shapes = {name: variable.shape for name, variable in spec.layout.variables.items()}
        return cls(
            {name: TabledPrior.of(spec.priors[name], shape) for name, shape in shapes.items()},
            {name: ordering.chains for name, ordering in spec.orderings.items()},
        )


@dataclass(frozen=True, eq=False)
class MixtureRecord:
    """``modified`` marks a model that the user changed after the factory built it.

    ``z_has_other_evidence`` is set when that change lets more than ``y`` inform the indicators.
    """

    form: Form
    layout: Layout
    observations: Observations
    ordered_by: tuple[str, ...]
    priors: dict[str, str]
    modified: bool = False
    z_has_other_evidence: bool = False
    tables: Tables | None = None

    @classmethod
    def of(cls, spec: Spec, *, modified: bool, z_has_other_evidence: bool) -> "MixtureRecord":
        """Record a spec."""
        priors = {name: repr(prior) for name, prior in spec.priors.items()}
        return cls(
            spec.form,
            spec.layout,
            spec.observations,
            tuple(spec.orderings),
            priors,
            modified,
            z_has_other_evidence,
            None if modified or unknown_priors(spec) else Tables.of(spec),
        )

    def spec(self) -> Spec | None:
        """Return the posterior for the compiled engine, if that engine can take it."""
        if self.tables is None:
            return None
        priors: dict[str, Prior] = {**self.tables.priors}
        variables, chains = self.layout.variables, self.tables.chains
        orderings = {name: Ordering(variables[name], each) for name, each in chains.items()}
        return Spec(self.form, self.observations, self.layout, priors, orderings, priors)

    @property
    def classes(self) -> Array:
        """For each component, the first one that is known to be exchangeable with it."""
        spec = self.spec()
        return self.layout.kinds if spec is None else spec.classes

    def __str__(self) -> str:
        layout, rows = self.layout, self.observations
        details = [f"{self.form} form"]
        if self.ordered_by:
            details.append(f"ordered by {', '.join(self.ordered_by)}")
        if layout.shared:
            details.append(f"shared {listing(layout.shared)}")
        roles = layout.study.roles
        details += [
            text
            for text in (
                roles.formula,
                roles.weights_formula and f"weights {roles.weights_formula}",
            )
            if text
        ]
        details += [f"{role}: {column}" for role, column in roles.sources.items()]
        if self.missing_cells:
            details.append(f"{self.missing_cells:,} missing cells integrated out")
        if self.modified:
            details.append("modified")
        if layout.split_by_component:
            families = " + ".join(f"{len(p.components)} {p.family.name}" for p in layout.parts)
        else:
            names = dict.fromkeys(part.family.name for part in layout.parts)
            families = f"{layout.k} {' x '.join(names)}"
        return (
            f"{families} component{'s' * (layout.k > 1)} for {rows.n:,} rows "
            f"of {listing(rows.columns[: layout.n_responses])} ({'; '.join(details)})"
        )

    @property
    def missing_cells(self) -> int:
        """How many cells of the training data are missing."""
        return int(np.isnan(self.observations.values).sum())
