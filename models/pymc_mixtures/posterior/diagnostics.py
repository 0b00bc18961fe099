"""What may be wrong with a fit, each with its cause and a next step."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np

from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.posterior.mixing import rhat_and_bulk_ess

MAX_RHAT = 1.01
MIN_ESS = 400
# A chain has settled in a mode if it has this many effective draws of its own.
_SETTLED_ESS = 20

type Kind = Literal[
    "not_converged",
    "divergences",
    "several_modes",
    "empty_component",
    "duplicate_components",
    "collapsed_component",
    "ordering_binds",
    "label_switching",
]
_NOT_CONVERGED = ("not_converged", "divergences", "several_modes")


@dataclass(frozen=True)
class Problem:
    """One finding: its ``kind``, its ``cause`` in this fit, and a ``next_step``."""

    kind: Kind
    cause: str
    next_step: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.cause} {self.next_step}"


@dataclass(frozen=True, repr=False)
class Diagnostics:
    """The verdict on a fit.

    Attributes
    ----------
    problems : tuple of Problem
    notes : tuple of str
        Things that need no action, such as label switching that was repaired.
    max_rhat, min_ess : float
        The worst parameter's rank-normalised split R-hat and bulk ESS, after relabelling.
    divergences : int
    label_switching : bool
        Whether the sampler's labels differed between chains or within one.
    label_uncertainty : float or None
        The chance that, after relabelling, a draw's least certain label is still the wrong one.
    """

    problems: tuple[Problem, ...]
    notes: tuple[str, ...]
    max_rhat: float
    min_ess: float
    divergences: int
    label_switching: bool
    label_uncertainty: float | None = None

    @property
    def converged(self) -> bool:
        """Whether the draws can be taken to represent the posterior."""
        return not any(problem.kind in _NOT_CONVERGED for problem in self.problems)

    @property
    def verdict(self) -> str:
        """Whether the fit has converged, with the figures behind that."""
        return (
            f"{'Converged' if self.converged else 'NOT converged'}: R-hat <= {self.max_rhat:.3f}, "
            f"bulk ESS >= {self.min_ess:.0f}, {self.divergences} divergences"
        )

    def __repr__(self) -> str:
        findings = [f"Problem, {problem}" for problem in self.problems]
        return "\n".join([self.verdict, *findings, *(f"Note: {note}" for note in self.notes)])


def moving_scalars(variables: Mapping[str, Array]) -> dict[str, Array]:
    """Split variables ``[chain, draw, ...]`` into scalars, less constants such as K=1's weight."""
    scalars = {
        name + (str(list(index)) if index else ""): values[:, :, *index]
        for name, values in variables.items()
        for index in np.ndindex(values.shape[2:])
    }
    return {name: x for name, x in scalars.items() if x.min() != x.max()} or scalars


class Mixing:
    """R-hat and bulk ESS of each scalar in some variables."""

    def __init__(self, variables: Mapping[str, Array]) -> None:
        scalars = moving_scalars(variables)
        self.names, self.draws = list(scalars), np.array(list(scalars.values()), dtype=float)
        self.rhat, self.ess = rhat_and_bulk_ess(self.draws)

    def _chains_apart(self) -> str | None:
        """Name a scalar on which two chains have each settled, in ranges that do not meet."""
        for i in np.argsort(-self.rhat)[: min(10, (self.rhat > 1.1).sum())]:
            draws = self.draws[i]
            low, high = np.quantile(draws, [0.05, 0.95], axis=1)
            settled = np.flatnonzero(rhat_and_bulk_ess(draws[:, None])[1] >= _SETTLED_ESS)
            if any(low[a] > high[b] or low[b] > high[a] for a, b in combinations(settled, 2)):
                return self.names[i]
        return None

    def problems(self, log_posterior: Array, advice: str) -> Iterator[Problem]:
        """Report rival modes, or else slow mixing. ``advice`` is what to try about either."""
        if (apart := self._chains_apart()) is not None:
            heights = ", ".join(f"{height:.1f}" for height in log_posterior.mean(axis=1))
            yield Problem(
                "several_modes",
                f"Chains have settled in different modes, which differ in {apart}. Their mean "
                f"log densities are {heights}. All chains are kept, so the modes' shares reflect "
                "the starts and not the posterior.",
                f"Rival modes often mean too few components: try a larger k. {advice}",
            )
        elif self.rhat.max() > MAX_RHAT or self.ess.min() < MIN_ESS:
            yield Problem(
                "not_converged",
                f"R-hat is {self.rhat.max():.3f} for {self.names[self.rhat.argmax()]} (at most "
                f"{MAX_RHAT} is wanted) and bulk ESS is {self.ess.min():.0f} for "
                f"{self.names[self.ess.argmin()]} (at least {MIN_ESS}).",
                f"Sample more draws, or fit fewer components. {advice}",
            )


def divergence_problems(count: int) -> Iterator[Problem]:
    """Report NUTS's divergent transitions."""
    if count:
        yield Problem(
            "divergences",
            f"{count} NUTS transitions diverged, so part of the posterior may be missed.",
            "Pass target_accept=0.99, or use engine='compiled' if the model is unmodified.",
        )
