"""The data's histogram under the fitted density."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.layout import WEIGHTS
from pymc_mixtures.likelihood import Likelihood
from pymc_mixtures.observations import resolution
from pymc_mixtures.plots.style import BAND_COLOUR, DATA_COLOUR, colour, line, literal, one_panel
from pymc_mixtures.posterior.record import MixtureRecord

_MOST_DRAWS = 1000
_MOST_IN_LEGEND = 10


def _bin_edges(y: Array) -> Array:
    """Return equal bins that each span a whole number of the data's rounding steps."""
    step = resolution(np.unique(y))
    bins = np.clip(3 * np.sqrt(y.size), 10, 100)
    width = step * np.ceil(np.ptp(y) / bins / step)
    return y.min() - step / 2 + width * np.arange(np.ptp(y) // width + 2)


def plot_density(
    mixture: MixtureRecord, parameters: dict[str, Array], ax: Axes | None, ci_prob: float
) -> Figure:
    """Draw each component's weighted density, their sum, and its pointwise credible band."""
    if not 0 < ci_prob < 1:
        raise ValueError(f"ci_prob must be between 0 and 1; got {ci_prob!r}.")
    layout, y = mixture.layout, mixture.observations.values[:, 0]
    margin = 0.08 * np.ptp(y)
    # Quantiles put points where the data are, so a narrow component is not stepped over.
    grid = np.union1d(
        np.linspace(y.min() - margin, y.max() + margin, 300),
        np.quantile(y, np.linspace(0, 1, 150)),
    )
    states = layout.pack(parameters)
    states = states[:: -(-len(states) // _MOST_DRAWS)].copy()
    curves = np.exp(Likelihood(layout, grid[:, None]).log_joints(states))
    total = curves.sum(axis=1)
    low, high = np.quantile(total, [(1 - ci_prob) / 2, (1 + ci_prob) / 2], axis=0)

    figure, ax = one_panel(ax)
    heights, edges = np.histogram(y, _bin_edges(y), density=True)
    ax.stairs(heights, edges, fill=True, color=DATA_COLOUR, label="data")
    ax.fill_between(
        grid, low, high, color=BAND_COLOUR, alpha=0.25, lw=0, label=f"{ci_prob:.0%} band"
    )
    ax.plot(grid, total.mean(axis=0), color="black", lw=2.4, label="mixture")
    for j, weight in enumerate(parameters[WEIGHTS].mean(axis=0)):
        label = f"component {j} (w = {weight:.2f})" if layout.k <= _MOST_IN_LEGEND else None
        ax.plot(grid, curves[:, j].mean(axis=0), color=colour(j), ls=line(j), lw=1.5, label=label)
    # A spike on tied values would flatten everything else.
    top = 1.08 * min(max(high.max(), heights.max()), 3 * heights.max())
    ax.set(xlabel=literal(mixture.observations.columns[0]), ylabel="density", ylim=(0, top))
    ax.margins(x=0)
    ax.legend(frameon=False, fontsize="small")
    return figure
