"""Fitted lines with their bands, and weights against a covariate."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pymc_mixtures.formulas import Design
from pymc_mixtures.intake import new_rows
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.plots.columns import ColumnPlots
from pymc_mixtures.plots.style import colour, line, literal
from pymc_mixtures.posterior.expectations import component_means, row_weights

_MOST_POINTS = 3000


def _is_continuous(column: pd.Series, design: Design) -> bool:
    as_labels = any(term.startswith(f"C({column.name}") for term in design.terms)
    return column.dtype.kind in "iuf" and column.nunique() > 2 and not as_labels


def _sweep(
    plots: ColumnPlots, design: Design, wanted: Hashable | None
) -> tuple[pd.Series, Array, Array, list[str]]:
    """Vary one predictor, with the others typical: return it, its grid, the rows, any labels."""
    training = plots.layout.study.training
    moving = [name for name in design.columns if any(name in term for term in design.terms)]
    continuous = [name for name in moving if _is_continuous(training[name], design)]
    name = wanted if wanted in design.columns else next(iter(continuous + moving), None)
    column = pd.Series(0, training.index, name="") if name is None else training[name]
    if name is not None and _is_continuous(column, design):
        values, levels = np.linspace(column.min(), column.max(), 100), []
    else:
        values = column.drop_duplicates().sort_values().to_numpy()
        levels = [literal(level) for level in values]
        column = pd.Series(pd.Index(values).get_indexer(column), name=column.name)
    typical = {
        other: x.quantile(0.5, interpolation="lower") if x.dtype.kind in "iuf" else x.mode().iloc[0]
        for other, x in training[plots.layout.study.predictors].items()
    }
    frame = pd.DataFrame(typical | {name or "": values})
    rows = new_rows(frame, plots.layout, needs_response=False).values
    return column, np.arange(len(levels)) if levels else values, rows, levels


def _curves(ax: Axes, plots: ColumnPlots, grid: Array, curves: Array, levels: list[str]) -> None:
    low, high = np.quantile(curves, plots.tails, axis=0)
    for j, mean in enumerate(curves.mean(axis=0).T):
        style: dict[str, Any] = {"color": colour(j), "label": plots.label(j)}
        if levels:
            ax.plot(grid, mean, marker="o", ls=line(j), **style)
            ax.vlines(grid, low[:, j], high[:, j], color=colour(j), lw=3, alpha=0.5)
            ax.set_xticks(grid, levels)
        else:
            ax.plot(grid, mean, ls=line(j), **style)
            ax.fill_between(grid, low[:, j], high[:, j], color=colour(j), alpha=0.25, lw=0)


def plot_lines(ax: Axes, plots: ColumnPlots, against: Hashable | None) -> None:
    """Draw each component's mean response over the data."""
    layout, design = plots.layout, plots.layout.study.design
    assert design is not None
    column, grid, rows, levels = _sweep(plots, design, against)
    y, name = plots.values[:, 0], literal(layout.columns[0])
    if (totals := plots.totals(layout.parts[-1])) is not None:
        y, name = y / np.maximum(totals, 1), f"{name}, as a share of the trials"
    if len(column) == len(y):  # unless set_data has replaced the rows
        some = slice(None, None, 1 + len(y) // _MOST_POINTS)
        jitter = np.random.default_rng(0).uniform(-0.12, 0.12, len(y)) * bool(levels)
        colours = [colour(j) for j in plots.members[some].argmax(axis=1)]
        ax.scatter((column + jitter).to_numpy()[some], y[some], s=12, c=colours, alpha=0.5, lw=0)
    _curves(ax, plots, grid, component_means(layout, layout.unpack(plots.states), rows), levels)
    ax.set(xlabel=literal(column.name), ylabel=name)


def plot_weights(ax: Axes, plots: ColumnPlots, against: Hashable | None) -> None:
    """Draw each component's weight against a covariate."""
    layout, design = plots.layout, plots.layout.study.weights_design
    assert design is not None
    column, grid, rows, levels = _sweep(plots, design, against)
    _curves(ax, plots, grid, row_weights(layout, layout.unpack(plots.states), rows), levels)
    ax.set(xlabel=literal(column.name), ylabel="weight", ylim=(0, 1))
