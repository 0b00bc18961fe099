"""Which component each row belongs to, and which rows belong together."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.likelihood import Likelihood
from pymc_mixtures.plots.columns import ColumnPlots, grid_over
from pymc_mixtures.plots.style import colour, legend_beside, line, literal, one_panel
from pymc_mixtures.posterior import clustering
from pymc_mixtures.units import Units

_MOST_BARS, _MOST_CELLS, _MOST_TICKS = 500, 500, 500


def _some_units(plots: ColumnPlots, most: int) -> tuple[Array, str]:
    """Return the memberships ``[draw, K, unit]`` of a random few, and words for those."""
    units = Units(plots.layout, plots.values)
    chosen = np.sort(np.random.default_rng(0).choice(units.n, min(most, units.n), replace=False))
    members = Likelihood(plots.layout, units.take(chosen)).memberships(plots.states)
    noun = "groups" if units.grouped else "rows"
    return np.nan_to_num(members), noun if units.n <= most else f"{most} of {units.n:,} {noun}"


def _curves(ax: Axes, plots: ColumnPlots) -> None:
    y = plots.values[:, 0]
    grid = grid_over(y, discrete=plots.layout.parts[0].family.discrete, margin=0.0)
    members = Likelihood(plots.layout, plots.rows_at(0, grid)).memberships(plots.states)
    low, high = np.quantile(members, plots.tails, axis=0)
    for j, mean in enumerate(members.mean(axis=0)):
        ax.fill_between(grid, low[j], high[j], color=colour(j), alpha=0.25, lw=0)
        ax.plot(grid, mean, color=colour(j), ls=line(j), label=plots.label(j))
    ticks = np.quantile(y, np.linspace(0, 1, min(len(y), _MOST_TICKS)), method="nearest")
    ax.plot(ticks, np.full(len(ticks), -0.04), "|", color="0.3", alpha=0.4)
    ax.set(xlabel=literal(plots.layout.columns[0]), ylim=(-0.08, 1.03))
    ax.set_ylabel(f"membership, with {plots.ci_prob:.0%} band")


def _bars(ax: Axes, plots: ColumnPlots) -> None:
    members, noun = _some_units(plots, _MOST_BARS)
    means = members.mean(axis=0)
    order = np.lexsort((-means.max(axis=0), means.argmax(axis=0)))
    best, places = means.argmax(axis=0)[order], np.arange(len(order))
    low, high = np.quantile(members[:, best, order], plots.tails, axis=0)
    for j in range(len(means)):
        own = best == j
        ax.vlines(places[own], low[own], high[own], color=colour(j), alpha=0.4, lw=1.2)
        ax.plot(places[own], means[j, order[own]], ".", ms=4, color=colour(j), label=plots.label(j))
    ax.set(xlabel=f"{noun}, by their likeliest component", ylim=(0, 1.03), xticks=[])
    ax.set_ylabel(f"its probability, with {plots.ci_prob:.0%} interval")


def plot_memberships(plots: ColumnPlots, ax: Axes | None) -> Figure:
    """Draw memberships against the data if they depend on one number, and else row by row."""
    (figure, ax), layout = one_panel(ax), plots.layout
    named = [name for name in layout.columns if not str(name).startswith(":")]
    grouped = Units(layout, plots.values).grouped
    if len(named) == 1 and not (layout.levels or layout.study.predictors or grouped):
        _curves(ax, plots)
    else:
        _bars(ax, plots)
    legend_beside(ax)
    return figure


def plot_similarity(plots: ColumnPlots, ax: Axes | None) -> Figure:
    """Draw the similarity matrix, with rows that belong together side by side."""
    figure, ax = one_panel(ax, size=(5.6, 4.6))
    members, noun = _some_units(plots, _MOST_CELLS)
    matrix, order = clustering.similarity([members], members.shape[2]), [0]
    if len(matrix) > 1:
        tree = hierarchy.linkage(squareform(1 - matrix, checks=False), "average")
        order = hierarchy.leaves_list(tree)
    image = ax.imshow(matrix[np.ix_(order, order)], cmap="Purples", vmin=0, vmax=1)
    figure.colorbar(image, ax=ax, label="probability of sharing a component")
    ax.set(xlabel=f"{noun}, ordered by similarity", xticks=[], yticks=[])
    return figure
