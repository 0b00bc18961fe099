"""A fit's figures. Each method imports what it needs, since matplotlib is slow to import."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

import xarray as xr

from pymc_mixtures.draws import Draws
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.posterior.record import MixtureRecord

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from pymc_mixtures.plots.columns import ColumnPlots

_MOST_DRAWS = 1000


class Figures(ABC):
    """The plotting methods of `MixtureFit`. Each returns its matplotlib figure."""

    idata: xr.DataTree

    @property
    @abstractmethod
    def mixture(self) -> MixtureRecord:
        """The mixture's structure and training data."""

    def parameters(self) -> dict[str, Array]:
        """Return the weights and the components' parameters, all chains' draws on one axis."""
        return Draws.from_tree(self.idata).parameters(self.mixture.layout)

    def _plots(self, ci_prob: float = 0.89) -> "ColumnPlots":
        from pymc_mixtures.plots.columns import ColumnPlots

        if not 0 < ci_prob < 1:
            raise ValueError(f"ci_prob must be between 0 and 1; got {ci_prob!r}.")
        layout = self.mixture.layout
        some = {name: x[:: -(-len(x) // _MOST_DRAWS)] for name, x in self.parameters().items()}
        return ColumnPlots(layout, self.mixture.observations.values, layout.pack(some), ci_prob)

    def plot(
        self, ax: "Axes | None" = None, *, ci_prob: float = 0.89, against: str | None = None
    ) -> "Figure":
        """Plot the data with the components, in the way that suits the model.

        That is a density with its band, bars for counts, pairs with ellipses, class profiles,
        regression lines, or a panel for each column. ``ax`` is for a figure of one panel.
        Lines and weights are drawn ``against`` a predictor, by default the first numeric one,
        with the others at their median or commonest value.
        """
        from pymc_mixtures.plots.fit import plot_fit

        return plot_fit(self._plots(ci_prob), ax, against)

    def plot_memberships(self, ax: "Axes | None" = None, *, ci_prob: float = 0.89) -> "Figure":
        """Plot memberships with their uncertainty: against the one column, or else row by row."""
        from pymc_mixtures.plots.memberships import plot_memberships

        return plot_memberships(self._plots(ci_prob), ax)

    def plot_similarity(self, ax: "Axes | None" = None) -> "Figure":
        """Plot the probability that two rows share a component, for up to 500 rows."""
        from pymc_mixtures.plots.memberships import plot_similarity

        return plot_similarity(self._plots(), ax)

    def plot_traces(self, var_names: list[str] | str | None = None) -> "Figure":
        """Plot the chains before and after relabelling; of a vector, its first entry."""
        from pymc_mixtures.plots.traces import plot_traces

        return plot_traces(self.mixture.layout, Draws.from_tree(self.idata), var_names)

    def plot_predictive(self, ax: "Axes | None" = None) -> "Figure":
        """Plot data sets simulated from the posterior beside the real one."""
        from pymc_mixtures.plots.predictive import plot_predictive

        layout, values = self.mixture.layout, self.mixture.observations.values
        return plot_predictive(layout, values, self.parameters(), ax, "posterior")
