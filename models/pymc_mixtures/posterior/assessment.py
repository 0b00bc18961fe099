"""What happens to every engine's draws: relabel first, then diagnose."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pymc as pm

from pymc_mixtures.draws import Draws
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.posterior.components import component_problems
from pymc_mixtures.posterior.diagnostics import Diagnostics, Mixing, Problem, divergence_problems
from pymc_mixtures.posterior.label_free import label_free_draws
from pymc_mixtures.posterior.matching import SOURCE, switched_share
from pymc_mixtures.posterior.relabelling import label_uncertainty, relabelled, stephens
from pymc_mixtures.reports import comparable, reports
from pymc_mixtures.spec import Spec
from pymc_mixtures.symbolic import recomputed

_MOST_UNREPAIRED = 0.05
_UNCERTAIN = 0.02
_SURPLUS = {"empty_component", "duplicate_components"}
_SWITCHING = Problem(
    "not_converged",
    "The components' labels switch, so summaries by component mix them up.",
    "The draws converge once relabelled: pass relabel=True.",
)


@dataclass(frozen=True)
class Assessor:
    """``classes`` groups the components that may trade labels; None if none may.

    Without ``relabel`` the draws keep the sampler's labels and are judged under them. With
    ``surplus_allowed``, a fit whose labels are not identified is judged on what is free of them.
    ``model`` is needed unless the compiled engine made the draws.
    """

    model: pm.Model | None
    spec: Spec | None
    classes: Array | None
    relabel: bool
    advice: str
    surplus_allowed: bool = False

    def __call__(self, raw: Draws) -> tuple[Draws, Diagnostics]:
        """Return the draws to keep and the verdict on them."""
        draws, spec = raw, self.spec
        of_components, uncertainty = list[Problem](), None
        if spec is not None and self.classes is not None:
            values = spec.observations.values
            draws = self._recomputed(relabelled(raw, spec.layout, values, self.classes))
            uncertainty = label_uncertainty(
                spec.layout, draws.parameters(spec.layout), self.classes
            )
        if spec is not None:
            of_components += component_problems(spec, draws.parameters(spec.layout))
        switched = switched_share(draws.stats[SOURCE]) if SOURCE in draws.stats else 0.0
        notes, mixing = list(self._notes(switched, uncertainty)), self._mixing(draws)
        problems = list(mixing.problems(draws.stats["lp"], self.advice))
        surplus = any(problem.kind in _SURPLUS for problem in of_components)
        if (
            spec
            and problems
            and self.surplus_allowed
            and (surplus or (uncertainty or 0) > _UNCERTAIN)
        ):
            mixing = Mixing(label_free_draws(spec.layout, spec.observations.values, draws))
            problems = list(mixing.problems(draws.stats["lp"], self.advice))
            notes.append(
                "The components are not identified, so convergence was judged on the mixture's "
                "density. Summaries by component have not converged."
            )
        if not self.relabel:
            draws, mixing = raw, self._mixing(raw)
            if not problems and any(mixing.problems(raw.stats["lp"], "")):
                problems.append(_SWITCHING)
        divergences = int(np.sum(draws.stats.get("diverging", 0)))
        problems += [*divergence_problems(divergences), *self._unrepaired_switching(draws)]
        return draws, Diagnostics(
            (*problems, *of_components),
            tuple(notes),
            float(mixing.rhat.max()),
            float(mixing.ess.min()),
            divergences,
            switched > 0,
            uncertainty,
        )

    def _mixing(self, draws: Draws) -> Mixing:
        sampled = draws.posterior if self.model is None else (x.name for x in self.model.free_RVs)
        free = [name for name in sampled if name in draws.posterior]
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
        if self.spec is None or self.model is None:
            return draws
        moved = {report.name for report in reports(self.spec.layout)}
        derived = [
            v.name for v in self.model.deterministics if v.name in draws.posterior.keys() - moved
        ]
        if not derived or (source == np.arange(source.shape[-1])).all():
            return draws
        fresh = recomputed(self.model, draws.dataset(draws.posterior), derived)
        return replace(draws, posterior=draws.posterior | fresh)

    def _notes(self, switched: float, uncertainty: float | None) -> Iterator[str]:
        if switched and self.relabel:
            yield f"Label switching was repaired: {switched:.2%} of the draws had other labels."
        if uncertainty and uncertainty > _UNCERTAIN:
            yield f"Labels stay uncertain: one is wrong in about {uncertainty:.0%} of the draws."
        if self.spec is None:
            yield "The model is not a factory's, so its draws were not relabelled; see relabel()."
        elif self.classes is not None and (self.classes != self.spec.layout.kinds).any():
            yield (
                "The model treats components differently, so only those that it treats alike "
                "were relabelled or sorted."
            )
