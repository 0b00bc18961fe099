"""Predictive checks: data sets simulated from the prior or the posterior, beside the real one."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.layout import Layout
from pymc_mixtures.observations import resolutions
from pymc_mixtures.plots.style import BAND_COLOUR, literal, one_panel
from pymc_mixtures.simulation import replicate
from pymc_mixtures.units import Units

REPLICATES = 40
_MOST_ROWS, _MOST_PANELS, _MOST_BARS = 5000, 12, 30


def _frequencies(
    sets: Array, seen: Array, levels: tuple[object, ...], discrete: bool
) -> tuple[Array, Array]:
    """Return places along the axis, and each data set's share or density there."""
    if levels or (discrete and np.ptp(seen) <= _MOST_BARS):
        low, high = (
            (0, len(levels) - 1)
            if levels
            else (max(seen.min() - 2, 0), seen.max() + 2 * (seen.max() > 1))
        )
        edges = np.arange(low, high + 2) - 0.5
    else:
        # Wide enough to show where simulated rows stray, but never so wide as to hide the data.
        low, high = np.quantile(sets[np.isfinite(sets)], [0.02, 0.98])
        low = np.clip(low, seen.min() - np.ptp(seen), seen.min())
        high = np.clip(high, seen.max(), seen.max() + np.ptp(seen))
        (step,) = resolutions(seen[:, None])  # bins hold equally many rounded values
        bins = np.clip(2 * np.sqrt(len(seen)), 10, 50)
        width = step * max(np.ceil((high - low) / bins / step), 1)
        first, last = np.floor((np.array([low, high]) - seen.min()) / width)
        edges = seen.min() - step / 2 + width * np.arange(first - 1, last + 3)
    counts = np.array([np.histogram(each, edges)[0] for each in sets])
    return (edges[1:] + edges[:-1]) / 2, counts / len(seen) / np.diff(edges)


def plot_predictive(
    layout: Layout, values: Array, parameters: dict[str, Array], ax: Axes | None, source: str
) -> Figure:
    """Draw a frequency polygon for each data set, and a panel for each column."""
    rng, rows = np.random.default_rng(0), Units(layout, values).repeated_rows()
    rows = rows[np.sort(rng.choice(len(rows), min(len(rows), _MOST_ROWS), replace=False))]
    simulated = replicate(layout, parameters, rows, REPLICATES, rng).reshape(
        REPLICATES, len(rows), -1
    )
    d = min(layout.n_responses, _MOST_PANELS)
    if d == 1:
        figure, ax = one_panel(ax)
    elif ax is not None:
        raise ValueError("A fit to several columns takes several panels, so ax cannot be given.")
    else:
        across = 2 if d in (2, 4) else 3
        size = (max(3.4 * across, 7.5), 0.6 + 2.4 * -(-d // across))
        figure, axes = plt.subplots(-(-d // across), across, figsize=size, layout="constrained")
        for spare in axes.flat[d:]:
            spare.remove()
    panels = [ax] if ax is not None else figure.axes
    for column, panel in enumerate(panels):
        present, name = ~np.isnan(rows[:, column]), layout.columns[column]
        sets = np.vstack([rows[present, column], simulated[:, present, column]])
        discrete = any(p.family.discrete for p in layout.parts if column in p.own_columns)
        levels = layout.levels.get(name, ())
        places, heights = _frequencies(sets, sets[0], levels, discrete)
        lines = panel.plot(places, heights[1:].T, color=BAND_COLOUR, alpha=0.2, lw=0.8)
        lines[0].set_label(f"{REPLICATES} data sets from the {source}")
        panel.plot(places, heights[0], color="black", lw=2, label="data")
        panel.set(xlabel=literal(name), ylabel="share" if discrete else "density", ylim=0)
        panel.spines[["top", "right"]].set_visible(False)
        if levels:
            panel.set_xticks(places, [literal(level) for level in levels])
    if d == 1:
        panels[0].legend(frameon=False, fontsize="small")
    else:
        entries = panels[0].get_legend_handles_labels()
        figure.legend(*entries, frameon=False, loc="outside lower center", ncols=2)
    return figure
