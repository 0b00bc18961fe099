"""The figure that suits a fit: one panel, a panel for each column, or pairs with ellipses."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pymc_mixtures.families.elliptical import Elliptical
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.plots.columns import ColumnPlots
from pymc_mixtures.plots.profiles import has_profiles, plot_profiles
from pymc_mixtures.plots.regression import plot_lines, plot_weights
from pymc_mixtures.plots.style import MOST_IN_LEGEND, colour, literal, one_panel

_MOST_PAIRED, _MOST_PANELS = 5, 24
_MOST_POINTS = 3000


def _ellipse(mean: Array, matrix: Array) -> Array:
    """Return the outline at two standard deviations."""
    angles = np.linspace(0, 2 * np.pi, 100)
    return mean[:, None] + 2 * np.linalg.cholesky(matrix) @ [np.cos(angles), np.sin(angles)]


def _scatter(ax: Axes, plots: ColumnPlots, pair: list[int], means: dict[str, Array]) -> None:
    layout, some = plots.layout, slice(None, None, 1 + len(plots.values) // _MOST_POINTS)
    colours = [colour(j) for j in plots.members[some].argmax(axis=1)]
    x, y = plots.values[some][:, pair].T
    ax.scatter(x, y, s=6, c=colours, alpha=0.5, lw=0)
    for part in layout.parts:
        if isinstance(part.family, Elliptical):
            own = {n: v.by_component(means[v.name]) for n, v in layout.variables_of(part).items()}
            shapes = zip(part.components, own["mu"], part.family.matrices(**own), strict=True)
            for j, mean, matrix in shapes:
                ax.plot(*_ellipse(mean[pair], matrix[np.ix_(pair, pair)]), color=colour(j), lw=1.5)
    ax.set(xlabel=literal(layout.columns[pair[0]]), ylabel=literal(layout.columns[pair[1]]))


def _pairs(plots: ColumnPlots) -> Figure:
    d = min(plots.layout.n_responses, _MOST_PAIRED)
    size = max(2.3 * d, 6.5)
    figure, axes = plt.subplots(
        d, d, figsize=(size, 0.9 * size), layout="constrained", sharex="col"
    )
    means = {
        name: values.mean(axis=0) for name, values in plots.layout.unpack(plots.states).items()
    }
    for (row, column), ax in np.ndenumerate(axes):
        if row == column:
            plots.draw(ax, column)
        elif row > column:
            _scatter(ax, plots, [column, row], means)
        else:
            ax.remove()
        if row < d - 1:
            ax.set_xlabel("")
        if 0 < column < row:
            ax.set_ylabel("")
    return figure


def _panels(plots: ColumnPlots, against: str | None) -> Figure:
    d = min(plots.layout.n_responses, _MOST_PANELS)
    panels = d + (plots.layout.study.weights_design is not None)
    across = min(panels, 3 if panels <= 9 else 4)
    down = -(-panels // across)
    size = (3.3 * across, 2.4 * down + 0.6)
    figure, axes = plt.subplots(down, across, figsize=size, layout="constrained", squeeze=False)
    for column, ax in enumerate(axes.flat):
        if column < d:
            plots.draw(ax, column)
        elif column < panels:
            plot_weights(ax, plots, against)
        else:
            ax.remove()
    return figure


def plot_fit(plots: ColumnPlots, ax: Axes | None, against: str | None) -> Figure:
    """Plot a fit against its data."""
    layout, study = plots.layout, plots.layout.study
    if against is not None and against not in study.predictors:
        raise ValueError(
            f"against must be one of the predictors, {study.predictors}; got {against!r}."
        )
    if layout.n_responses == 1 or has_profiles(layout):
        if study.weights_design is not None and ax is None:
            figure, (ax, right) = plt.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
            plot_weights(right, plots, against)
            for each in figure.axes:
                each.spines[["top", "right"]].set_visible(False)
        figure, ax = one_panel(ax)
        if has_profiles(layout):
            plot_profiles(ax, plots)
            return figure
        if study.design is None:
            plots.draw(ax, 0)
        else:
            plot_lines(ax, plots, against)
        if layout.k + 3 <= MOST_IN_LEGEND:
            ax.legend(frameon=False, fontsize="small")
        return figure
    if ax is not None:
        raise ValueError("A fit to several columns takes several panels, so ax cannot be given.")
    paired = study.weights_design is None and any(
        isinstance(part.family, Elliptical) and part.family.d == layout.n_responses
        for part in layout.parts
    )
    figure = _pairs(plots) if paired else _panels(plots, against)
    for each in figure.axes:
        each.spines[["top", "right"]].set_visible(False)
    if (
        shown := min(layout.n_responses, _MOST_PAIRED if paired else _MOST_PANELS)
    ) < layout.n_responses:
        figure.suptitle(f"The first {shown} of {layout.n_responses} columns")
    handles, labels = figure.axes[0].get_legend_handles_labels()
    if len(labels) <= MOST_IN_LEGEND:
        place = {"loc": "upper right"} if paired else {"loc": "outside lower center", "ncols": 3}
        figure.legend(handles, labels, frameon=False, fontsize="small", **place)
    return figure
