"""What happens to every engine's draws: relabel first, then diagnose."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pymc as pm

from pymc_mixtures.draws import Draws
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.posterior.components import component_problems
from pymc_mixtures.posterior.diagnostics import Diagnostics, Mixing, Problem, divergence_problems
from pymc_mixtures.posterior.relabelling import SOURCE, relabelled, stephens, switched_share
from pymc_mixtures.reports import comparable, reports
from pymc_mixtures.spec import Spec
from pymc_mixtures.symbolic import INTERPRETED

_MOST_UNREPAIRED = 0.05
_SWITCHING = Problem(
    "not_converged",
    "The components' labels switch, so summaries by component mix them up.",
    "The draws converge once relabelled: pass relabel=True.",
)


@dataclass(frozen=True)
class Assessor:
    """``classes`` groups the components that may trade labels; None if none may.

    Without ``relabel`` the draws keep the sampler's labels and are judged under them.
    """

    model: pm.Model
    spec: Spec | None
    classes: Array | None
    relabel: bool
    advice: str

    def __call__(self, raw: Draws) -> tuple[Draws, Diagnostics]:
        """Return the draws to keep and the verdict on them."""
        draws = raw
        if self.spec is not None and self.classes is not None:
            values = self.spec.observations.values
            draws = self._recomputed(relabelled(raw, self.spec.layout, values, self.classes))
        switched = switched_share(draws.stats[SOURCE]) if SOURCE in draws.stats else 0.0
        mixing = self._mixing(draws)
        problems = list(mixing.problems(draws.stats["lp"], self.advice))
        if not self.relabel:
            draws, mixing = raw, self._mixing(raw)
            if not problems and any(mixing.problems(raw.stats["lp"], "")):
                problems.append(_SWITCHING)
        divergences = int(np.sum(draws.stats.get("diverging", 0)))
        problems += [*divergence_problems(divergences), *self._unrepaired_switching(draws)]
        if self.spec is not None:
            layout, values = self.spec.layout, self.spec.observations.values
            problems += component_problems(layout, values, draws.parameters(layout))
        return draws, Diagnostics(
            tuple(problems),
            tuple(self._notes(switched)),
            float(mixing.rhat.max()),
            float(mixing.ess.min()),
            divergences,
            label_switching=switched > 0,
        )

    def _mixing(self, draws: Draws) -> Mixing:
        free = [rv.name for rv in self.model.free_RVs if rv.name in draws.posterior]
        checked = [name for name in free if name != "z"] or free
        variables = {name: draws.posterior[name] for name in checked}
        return Mixing(variables if self.spec is None else comparable(self.spec.layout, variables))

    def _unrepaired_switching(self, draws: Draws) -> Iterator[Problem]:
        """Report labels that switch between components which the model tells apart too weakly."""
        spec = self.spec
        if spec is None or self.classes is None or np.array_equal(self.classes, spec.layout.kinds):
            return
        layout, pivot = spec.layout, int(draws.stats["lp"].argmax())
        order = stephens(
            layout, spec.observations.values, draws.states(layout), pivot, layout.kinds
        )
        if (share := switched_share(order)) > _MOST_UNREPAIRED:
            yield Problem(
                "label_switching",
                f"Components whose priors differ trade places in {share:.0%} of the draws. That "
                "cannot be undone without changing the posterior, so summaries and memberships "
                "blend them.",
                "Give all components the same prior, or priors further apart, or pass ordered=.",
            )

    def _recomputed(self, draws: Draws) -> Draws:
        """Make Deterministics, such as mu[1] - mu[0], follow the new labels."""
        source = draws.stats[SOURCE]
        assert self.spec is not None
        moved = {report.name for report in reports(self.spec.layout)}
        derived = [
            v.name for v in self.model.deterministics if v.name in draws.posterior.keys() - moved
        ]
        if not derived or (source == np.arange(source.shape[-1])).all():
            return draws
        fresh = pm.compute_deterministics(
            draws.dataset(draws.posterior),
            var_names=derived,
            model=self.model,
            progressbar=False,
            compile_kwargs={"mode": INTERPRETED},
        )
        return replace(draws, posterior=draws.posterior | {n: fresh[n].values for n in derived})

    def _notes(self, switched: float) -> Iterator[str]:
        if switched and self.relabel:
            yield f"Label switching was repaired: {switched:.2%} of the draws had other labels."
        if self.spec is None:
            yield "The model is not a factory's, so its draws were not relabelled."
        elif self.classes is not None and (self.classes != self.spec.layout.kinds).any():
            yield (
                "The model treats components differently, so only those that it treats alike "
                "were relabelled or sorted."
            )
