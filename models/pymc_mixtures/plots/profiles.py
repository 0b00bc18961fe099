"""Latent classes: each one's probability of each answer."""

import numpy as np
from matplotlib.axes import Axes

from pymc_mixtures.layout import Layout
from pymc_mixtures.plots.columns import ColumnPlots
from pymc_mixtures.plots.style import colour, legend_beside, line, literal

_MOST_ANSWERS = 60


def has_profiles(layout: Layout) -> bool:
    """Tell whether several columns are described by a manageable number of probabilities."""
    variables = [v for v in layout.variables.values() if not v.spans_components]
    only_chances = all(variable.parameter.name == "p" for variable in variables)
    few = sum(variable.slots[0].size for variable in variables) <= _MOST_ANSWERS
    return layout.n_responses > 1 and not layout.split_by_component and only_chances and few


def plot_profiles(ax: Axes, plots: ColumnPlots) -> None:
    """Draw a line for each class across the items, or across each item's levels."""
    layout, parameters = plots.layout, plots.layout.unpack(plots.states)
    names, blocks, gaps = list[str](), [], []
    for part in layout.parts:
        variable, columns = (
            layout.variables_of(part)["p"],
            [layout.columns[c] for c in part.own_columns],
        )
        levels = part.family.level_names
        names += [f"{columns[0]}: {level}" for level in levels] if levels else map(str, columns)
        draws = variable.by_component(parameters[variable.name])
        blocks.append(draws.reshape(*draws.shape[:2], -1))
        gaps += [len(names)] * bool(levels)
    chances, places = np.concatenate(blocks, axis=2), np.arange(len(names))
    low, high = np.quantile(chances, plots.tails, axis=0)
    for j, mean in enumerate(chances.mean(axis=0)):
        x = places + 0.3 * (j - (layout.k - 1) / 2) / layout.k
        ax.vlines(x, low[j], high[j], color=colour(j), lw=3, alpha=0.4)
        broken = (np.insert(values, gaps, np.nan) for values in (x, mean))
        ax.plot(*broken, marker="o", ms=4, color=colour(j), ls=line(j), label=plots.label(j))
    slanted = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(places, [*map(literal, names)])
    for label in ax.get_xticklabels() if sum(map(len, names)) > 50 else ():
        label.set(**slanted)
    ax.set(ylabel=f"probability, with {plots.ci_prob:.0%} interval", ylim=(0, 1.02))
    legend_beside(ax)
