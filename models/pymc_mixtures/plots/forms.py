"""The comparison of forms: what each fit cost, and whether they found the same posterior."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.plots.style import colour, literal

_MOST_PARAMETERS = 24


def plot_forms(table: pd.DataFrame, scalars: dict[str, dict[str, Array]]) -> Figure:
    """``scalars[fit][parameter]`` holds draws, under labels that match across the fits."""
    reference = scalars[table["ess"].idxmax()]
    names = list(reference)[:_MOST_PARAMETERS]
    figure, (speed, intervals) = plt.subplots(
        1, 2, figsize=(10, max(3.6, 0.45 * len(names))), layout="constrained"
    )
    colours = [colour(i) for i in range(len(table))]
    labels = [
        f"{name}{'' if ok else '\n(not converged)'}" for name, ok in table["converged"].items()
    ]
    bars = speed.barh(labels, table["ess_per_second"], color=colours, log=True)
    speed.bar_label(bars, fmt="{:,.0f}", padding=3)
    speed.set(xlabel="effective draws per second, worst parameter")
    speed.tick_params(axis="x", which="minor", labelbottom=False)
    speed.margins(x=0.15)

    for i, draws in enumerate(scalars.values()):
        standardised = [(draws[n] - reference[n].mean()) / reference[n].std() for n in names]
        low, middle, high = np.quantile(standardised, [0.055, 0.5, 0.945], axis=(1, 2))
        rows = np.arange(len(names)) + 0.18 * (i - (len(table) - 1) / 2)
        intervals.errorbar(middle, rows, xerr=[middle - low, high - middle], fmt=".", c=colours[i])
    intervals.set_yticks(range(len(names)), [literal(name) for name in names])
    intervals.set(xlabel="median and 89% interval, in posterior standard deviations")
    for ax in (speed, intervals):
        ax.invert_yaxis()
        ax.spines[["top", "right"]].set_visible(False)
    return figure
