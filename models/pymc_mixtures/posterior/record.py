"""What a fit keeps of its model: enough to predict and to be saved, without any PyMC object."""

from dataclasses import dataclass

from pymc_mixtures.layout import Layout
from pymc_mixtures.observations import Observations
from pymc_mixtures.spec import Form, Ordering, Spec


@dataclass(frozen=True, eq=False)
class MixtureRecord:
    """``modified`` marks a model that the user changed after the factory built it.

    ``z_has_other_evidence`` is set when that change lets more than ``y`` inform the indicators.
    """

    form: Form
    layout: Layout
    observations: Observations
    ordering: Ordering | None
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
            spec.ordering,
            priors,
            modified,
            z_has_other_evidence,
        )

    def __str__(self) -> str:
        layout, rows = self.layout, self.observations
        details = [f"{self.form} form"]
        if self.ordering is not None:
            details.append(f"ordered by {self.ordering.name}")
        if layout.shared:
            details.append(f"shared {', '.join(layout.shared)}")
        if self.modified:
            details.append("modified")
        return (
            f"{layout.k} {layout.family.name} component{'s' * (layout.k > 1)} for {rows.n:,} rows "
            f"of {', '.join(map(str, rows.columns))} ({'; '.join(details)})"
        )
