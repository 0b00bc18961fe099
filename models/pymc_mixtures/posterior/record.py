"""What a fit keeps of its model: enough to predict and to be saved, without any PyMC object."""

from dataclasses import dataclass

import numpy as np

from pymc_mixtures.layout import Layout
from pymc_mixtures.observations import Observations, listing
from pymc_mixtures.spec import Form, Spec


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
        )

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
