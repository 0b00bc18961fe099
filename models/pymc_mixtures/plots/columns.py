"""One column's data under its fitted distribution, with the other columns integrated out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from matplotlib.axes import Axes

from pymc_mixtures.families.imprecise import ERROR, LOWER, UPPER
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.layout import WEIGHTS, Layout, Part
from pymc_mixtures.likelihood import Likelihood
from pymc_mixtures.observations import resolutions
from pymc_mixtures.plots.style import BAND_COLOUR, DATA_COLOUR, colour, line, literal
from pymc_mixtures.posterior.expectations import row_weights
from pymc_mixtures.study import COUNT, GROUP, LABEL, UNLABELLED
from pymc_mixtures.units import Units

_MOST_BARS = 60


def _bin_edges(y: Array) -> Array:
    """Return equal bins that each span a whole number of the data's rounding steps."""
    (step,) = resolutions(y[:, None])
    bins = np.clip(3 * np.sqrt(y.size), 10, 100)
    width = step * np.ceil(max(np.ptp(y) / bins / step, 1))
    return y.min() - step / 2 + width * np.arange(np.ptp(y) // width + 2)


def grid_over(y: Array, *, discrete: bool, margin: float = 0.08) -> Array:
    """Return points across the data, and more where they are dense, so no spike is stepped over."""
    even = np.linspace(y.min() - margin * np.ptp(y), y.max() + margin * np.ptp(y), 300)
    grid = np.union1d(even, np.quantile(y, np.linspace(0, 1, 150)))
    return np.unique(grid.round()) if discrete else grid


@dataclass(frozen=True)
class ColumnPlots:
    """Draws ``states`` of a fit to ``values``, ready to be plotted column by column."""

    layout: Layout
    values: Array
    states: Array
    ci_prob: float

    @cached_property
    def members(self) -> Array:
        """The rows' memberships, from a few of the draws."""
        some = self.states[:: 1 + len(self.states) // 20].copy()
        likelihood = Likelihood(self.layout, self.values)
        return np.nan_to_num(likelihood.averages(some)[1][likelihood.units.of_row])

    @cached_property
    def _repeated(self) -> Array:
        return Units(self.layout, self.values).repeated_rows()

    def totals(self, part: Part) -> Array | None:
        """Return the trials or totals that a part takes from each row, if it does."""
        return part.family.given(self.values[:, list(part.columns)]).get("n")

    def label(self, j: int) -> str:
        """Name a component for the legend."""
        weight = np.exp(self.states[:, self.layout.variables[WEIGHTS].slots[j]]).mean()
        name = self.layout.component_names[j]
        return f"{f'component {j}' if name == j else literal(name)} (w = {weight:.2f})"

    def draw(self, ax: Axes, column: int) -> None:
        """Pick the plot that suits the column."""
        parts = [part for part in self.layout.parts if column in part.own_columns]
        y = self._repeated[:, column]
        y, name = y[~np.isnan(y)], literal(self.layout.columns[column])
        levels = self.layout.levels.get(self.layout.columns[column])
        ax.set_xlabel(name)
        if given := [part for part in parts if self.totals(part) is not None]:
            self._shares(ax, column, given[0])
            ax.set(xlabel=f"{name}, as a share of the row's total", ylabel="rows")
        elif parts[0].family.discrete and (levels or np.ptp(y) <= _MOST_BARS):
            self._bars(
                ax, column, y, np.arange(len(levels)) if levels else np.arange(y.min(), y.max() + 1)
            )
            if levels:
                ax.set_xticks(range(len(levels)), [literal(level) for level in levels])
        else:
            self._density(ax, column, y, discrete=parts[0].family.discrete)

    @property
    def tails(self) -> list[float]:
        """The quantiles at which bands end."""
        return [(1 - self.ci_prob) / 2, (1 + self.ci_prob) / 2]

    def rows_at(self, column: int, grid: Array) -> Array:
        """Return rows that have only one column, and are exact, unlabelled and counted once."""
        layout = self.layout
        neutral = {
            LOWER: grid,
            UPPER: grid,
            ERROR: 0,
            COUNT: 1,
            LABEL: UNLABELLED,
            GROUP: np.arange(grid.size),
        }
        rows = np.full((grid.size, len(layout.columns)), np.nan)
        rows[:, list(layout.terms[0].columns)] = layout.study.weights_centre
        for i, name in enumerate(layout.columns):
            rows[:, i] = grid if i == column else neutral.get(str(name), rows[:, i])
        return rows

    def _curves(self, column: int, grid: Array) -> tuple[Array, Array, Array]:
        """Return each component's mean weighted density, and the band about their sum."""
        layout, rows = self.layout, self.rows_at(column, grid)
        # Over all rows, a component weighs the mean of its weights, and not that at the centre.
        parameters = layout.unpack(self.states)
        some = self._repeated[:: 1 + len(self._repeated) // 500]
        reweighing = row_weights(layout, parameters, some).mean(axis=1) / np.maximum(
            parameters[WEIGHTS], 1e-300
        )
        curves = np.exp(Likelihood(layout, rows).log_joints(self.states)) * reweighing[..., None]
        low, high = np.quantile(curves.sum(axis=1), self.tails, axis=0)
        return curves.mean(axis=0), low, high

    def _density(self, ax: Axes, column: int, y: Array, *, discrete: bool) -> None:
        grid = grid_over(y, discrete=discrete)
        curves, low, high = self._curves(column, grid)
        possible = curves.sum(axis=0) > 0
        grid, curves, low, high = (x[..., possible] for x in (grid, curves, low, high))
        heights, edges = np.histogram(y, _bin_edges(y), density=True)
        ax.stairs(heights, edges, fill=True, color=DATA_COLOUR, label="data")
        band = f"{self.ci_prob:.0%} band"
        ax.fill_between(grid, low, high, color=BAND_COLOUR, alpha=0.25, lw=0, label=band)
        ax.plot(grid, curves.sum(axis=0), color="black", lw=2.4, label="mixture")
        for j, curve in enumerate(curves):
            ax.plot(grid, curve, color=colour(j), ls=line(j), lw=1.5, label=self.label(j))
        # A spike on tied values would flatten everything else.
        top = 1.08 * min(max(high.max(), heights.max()), 3 * heights.max())
        ax.set(ylabel="probability" if discrete else "density", ylim=(0, top))
        ax.margins(x=0)

    def _bars(self, ax: Axes, column: int, y: Array, grid: Array) -> None:
        curves, low, high = self._curves(column, grid.astype(float))
        observed = np.bincount((y - grid[0]).astype(int), minlength=grid.size) / y.size
        ax.bar(grid, observed, 0.9, color=DATA_COLOUR, label="data")
        for j, (curve, top) in enumerate(zip(curves, curves.cumsum(axis=0), strict=True)):
            ax.bar(grid, curve, 0.45, top - curve, color=colour(j), label=self.label(j))
        ax.vlines(grid, low, high, color="black", lw=1.2, label=f"{self.ci_prob:.0%} interval")
        ax.locator_params(axis="x", integer=True)
        ax.set_ylabel("probability")

    def _shares(self, ax: Axes, column: int, part: Part) -> None:
        """Counts out of totals that vary have no one distribution, so show who takes which row."""
        totals = self.totals(part)
        assert totals is not None
        usable = (totals > 0) & ~np.isnan(self.values[:, column])
        shares, k = self.values[usable, column] / totals[usable], self.layout.k
        ax.hist(
            [shares] * k,
            bins=int(np.clip(np.sqrt(shares.size), 8, 40)),
            weights=list(self.members[usable].T),
            stacked=True,
            color=[colour(j) for j in range(k)],
            label=[self.label(j) for j in range(k)],
        )
