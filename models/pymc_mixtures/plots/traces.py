"""The chains under the sampler's labels, and after relabelling."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from pymc_mixtures.draws import Draws
from pymc_mixtures.layout import Layout
from pymc_mixtures.plots.style import colour, literal
from pymc_mixtures.posterior.matching import SOURCE
from pymc_mixtures.symmetry import permute_all

_MOST_VARIABLES, _MOST_DRAWS = 4, 400


def plot_traces(layout: Layout, draws: Draws, var_names: list[str] | str | None) -> Figure:
    """Draw each variable's first entry for every component, with the chains end to end."""
    varying = [n for n, v in layout.variables.items() if n in draws.posterior and not v.shared]
    names = [var_names] if isinstance(var_names, str) else var_names or varying[:_MOST_VARIABLES]
    if unknown := [name for name in names if name not in varying]:
        raise ValueError(f"var_names has {unknown[0]!r}. Choose from: {', '.join(varying)}.")
    (chains, length), after = draws.stats["lp"].shape, {n: draws.posterior[n] for n in names}
    versions = {"as sampled": after}
    if SOURCE in draws.stats:
        undo = np.argsort(draws.stats[SOURCE], axis=-1)
        before = permute_all(after, draws.dims, layout.component_dims, undo)
        versions = {"as sampled": before, "relabelled": after}
    figure, axes = plt.subplots(
        len(names),
        len(versions),
        figsize=(3 + 3.5 * len(versions), 0.8 + 1.6 * len(names)),
        layout="constrained",
        sharex=True,
        sharey="row",
        squeeze=False,
    )
    kept = np.arange(0, length, -(-length // _MOST_DRAWS))
    for column, (title, values) in zip(axes.T, versions.items(), strict=True):
        for ax, name in zip(column, names, strict=True):
            series = values[name].reshape(*values[name].shape[:3], -1)[..., 0][:, kept]
            for (chain, position), _ in np.ndenumerate(series[:, 0]):
                shade = colour(int(layout.variables[name].components[position]))
                ax.plot(chain + kept / length, series[chain, :, position], color=shade, lw=0.6)
            for edge in range(1, chains):
                ax.axvline(edge, color="0.6", lw=0.6)
            ax.margins(x=0)
        column[0].set_title(title)
        column[-1].set_xticks(np.arange(chains) + 0.5, [f"chain {i}" for i in range(chains)])
    for ax, name in zip(axes[:, 0], names, strict=True):
        entry = ", ".join(str(layout.coords[dim][0]) for dim in layout.variables[name].own_dims)
        ax.set_ylabel(literal(f"{name}\n{entry}".strip()))
    return figure
