"""The choice of K: the criteria of `select_k`, and the posterior of `infer_k`."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pymc_mixtures.plots.style import BAND_COLOUR, DATA_COLOUR, colour, one_panel

_VISIBLE = 0.002


def _criterion(
    ax: Axes, table: pd.DataFrame, name: str, errors: str | None, label: str, shade: str
) -> None:
    """Draw a criterion against K, with open marks for fits that have not converged."""
    spread = None if errors is None else 2 * table[errors]
    ax.errorbar(table.index, table[name], spread, fmt="o-", color=shade, label=label)
    doubtful = table[~table["converged"]]
    ax.plot(doubtful.index, doubtful[name], "o", color=shade, mfc="white", zorder=3)


def plot_selection(table: pd.DataFrame, best_k: int | None) -> Figure:
    """Plot the table of `select_k`."""
    table = table[table["status"] != "failed"]
    figure, (left, middle, right) = plt.subplots(1, 3, figsize=(11, 3.6), layout="constrained")
    _criterion(left, table, "log_evidence", "log_evidence_se", "", BAND_COLOUR)
    _criterion(middle, table, "elpd_diff", "elpd_diff_se", "", BAND_COLOUR)
    _criterion(right, table, "bic", None, "BIC", colour(0))
    _criterion(right, table, "icl", None, "ICL", colour(1))
    left.set_title("log evidence (higher is better)")
    middle.set_title("LOO less the best (higher is better)")
    right.set_title("BIC and ICL (lower is better)")
    right.legend(frameon=False)
    for ax in figure.axes:
        if best_k is not None:
            ax.axvline(best_k, color=DATA_COLOUR, lw=14, zorder=0)
        ax.set_xlabel("components")
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        ax.spines[["top", "right"]].set_visible(False)
    legend = "Bars: two standard errors." + " Open marks: not converged." * (
        not table["converged"].all()
    )
    figure.supxlabel(
        legend + (f" Shaded: the recommended K={best_k}." if best_k else ""), size="small"
    )
    return figure


def plot_k_posterior(table: pd.DataFrame, ax: Axes | None) -> Figure:
    """Plot the table of `infer_k`."""
    figure, ax = one_panel(ax)
    free = np.count_nonzero(table["prior"]) > 1
    shown = {"filled": "filled components"} | ({"posterior": "all components, K"} if free else {})
    table = table.loc[: table.index[table[[*shown]].max(axis=1) > _VISIBLE].max() + 1]
    for i, (name, label) in enumerate(shown.items()):
        places = table.index + 0.4 * (i - (len(shown) - 1) / 2)
        ax.bar(places, table[name], 0.4, yerr=2 * table[f"{name}_se"], color=colour(i), label=label)
    if free:
        ax.plot(table.index, table["prior"], ".:", color="0.3", label="prior of K")
    ax.set(xlabel="number of components", ylabel="posterior probability")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(frameon=False)
    return figure
