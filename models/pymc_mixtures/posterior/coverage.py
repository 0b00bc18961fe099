"""Whether NUTS reached the whole posterior, judged against the compiled engine.

Chains that all miss a region agree with each other, so R-hat cannot see it. Where the compiled
engine applies, its draws cost little beside NUTS's and show the region.
"""

from collections.abc import Iterator

import numpy as np
from arviz_stats.base import array_stats

from pymc_mixtures.draws import Draws
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.layout import Layout
from pymc_mixtures.posterior.diagnostics import Problem, moving_scalars
from pymc_mixtures.supports import Circle

_TAILS = np.array([0.01, 0.025, 0.05])
_STANDARD_ERRORS = 4.0


def _order_statistics(draws: Draws, layout: Layout) -> dict[str, Array]:
    """Sort each parameter over components, which no labelling affects."""
    sorted_draws = {}
    for name, variable in layout.variables.items():
        values = draws.posterior[name]
        values = np.cos(values) if isinstance(variable.support, Circle) else values
        sorted_draws[name] = values if variable.shared else np.sort(values, axis=2)
    return moving_scalars(sorted_draws)


def missed_regions(draws: Draws, reference: Draws, layout: Layout) -> Iterator[Problem]:
    """Report a tail of ``reference`` that ``draws`` visit too seldom for chance."""
    found = _order_statistics(draws, layout)
    for name, expected in _order_statistics(reference, layout).items():
        for sign, side in ((1, "lowest"), (-1, "highest")):
            cuts = np.quantile(sign * expected, _TAILS)[:, None, None]
            visits = [(sign * x <= cuts).astype(float) for x in (found[name], expected)]
            variance = sum(1 / array_stats.ess(each, method="mean") for each in visits)
            shares = visits[0].mean(axis=(1, 2))
            scores = (_TAILS - shares) / np.sqrt(_TAILS * (1 - _TAILS) * variance)
            if scores[worst := scores.argmax()] > _STANDARD_ERRORS:
                yield Problem(
                    "several_modes",
                    f"NUTS seldom crosses into part of the posterior: the {side} "
                    f"{_TAILS[worst]:.1%} of the sorted {name}, as the compiled engine finds it, "
                    f"holds {shares[worst]:.1%} of these draws.",
                    "Use engine='compiled'.",
                )
                return
