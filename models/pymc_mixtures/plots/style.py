"""What all figures have in common."""

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's palette, which people with colour blindness can tell apart.
_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442")
_LINES = ("-", "--", ":", "-.")
DATA_COLOUR = "0.86"
BAND_COLOUR = "#4B3F8F"
MOST_IN_LEGEND = 13


def colour(component: int) -> str:
    """Return the colour that a component has in every figure."""
    return _COLOURS[component % len(_COLOURS)]


def line(component: int) -> str:
    """Return a line style that tells components of one colour apart."""
    return _LINES[component // len(_COLOURS) % len(_LINES)]


def literal(name: object) -> str:
    """Keep matplotlib from reading a user's text as mathematics."""
    return str(name).replace("$", r"\$")


def one_panel(ax: Axes | None, size: tuple[float, float] = (7.5, 4.2)) -> tuple[Figure, Axes]:
    """Return the user's axes, or new ones, with their figure."""
    if ax is None:
        _, ax = plt.subplots(figsize=size, layout="constrained")
        ax.spines[["top", "right"]].set_visible(False)
    figure = ax.get_figure(root=True)
    assert figure is not None
    return figure, ax


def legend_beside(ax: Axes) -> None:
    """Put the legend outside axes that the data fill, unless it would be too long to read."""
    if len(ax.get_legend_handles_labels()[1]) <= MOST_IN_LEGEND:
        ax.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
