"""What can be asked of a posterior whatever its labels, and so also when K is unknown."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import pandas as pd

from pymc_mixtures.intake import new_rows
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.likelihood import Likelihood
from pymc_mixtures.observations import Observations
from pymc_mixtures.posterior import clustering, prediction
from pymc_mixtures.posterior.clustering import Loss, Partition
from pymc_mixtures.posterior.density_modes import Modes, density_modes
from pymc_mixtures.posterior.record import MixtureRecord
from pymc_mixtures.simulation import Seed, generator
from pymc_mixtures.structure import whole_number
from pymc_mixtures.study import COUNT
from pymc_mixtures.units import Units

_CELLS_PER_CHUNK = 2**24


def _spread(draws: Array, wanted: int) -> Array:
    wanted = min(whole_number(wanted, "draws", least=1), len(draws))
    return draws[np.arange(wanted) * len(draws) // wanted]


class Averages(ABC):
    """Methods shared by `MixtureFit` and `KPosterior`."""

    @property
    @abstractmethod
    def mixture(self) -> MixtureRecord:
        """The mixture's structure and training data."""

    @abstractmethod
    def _states(self) -> Array:
        """Return the draws as the kernels read them."""

    def _sampled_indicators(self) -> Array | None:
        """Return ``z[draw, row]`` if the parameters alone do not determine its distribution."""
        return None

    def _rows(self, data: Any, *, needs_response: bool = False) -> Observations:
        mixture = self.mixture
        return (
            mixture.observations if data is None else new_rows(data, mixture.layout, needs_response)
        )

    def log_density(self, data: Any = None) -> Any:
        """Return the log posterior-predictive density of each row; the training rows by default."""
        rows, layout = self._rows(data, needs_response=True), self.mixture.layout
        densities = prediction.log_density(layout, rows.values, self._states())
        return rows.per_row(densities, "log_density")

    def similarity(self, data: Any = None, *, draws: int = 1000) -> Any:
        """Return the probability that two rows share a component, for all pairs.

        Parameters
        ----------
        data : list, array, Series or DataFrame, optional
            At most 10,000 rows or groups; the training rows by default.
        draws : int, default 1000
            How many of the posterior's draws to average.
        """
        rows, layout = self._rows(data), self.mixture.layout
        if (n := Units(layout, rows.values).n) > clustering.MAX_SIMILARITY_ROWS:
            raise ValueError(
                f"The similarity matrix is limited to {clustering.MAX_SIMILARITY_ROWS:,} rows, "
                f"and there are {n:,}. Pass some of them, or use partition()."
            )
        z = self._sampled_indicators() if data is None else None
        source = _spread(self._states() if z is None else z, draws)
        chunks = np.array_split(source, 1 + len(source) * layout.k * n // _CELLS_PER_CHUNK)
        if z is None:
            prediction.memberships(layout, rows, source[:1])  # refuses impossible rows
            members = map(Likelihood(layout, rows.values).memberships, chunks)
        else:
            members = map(lambda z: np.eye(layout.k, dtype=np.float32)[z].mT, chunks)  # noqa: C417
        matrix = clustering.similarity(members, n)
        index = rows.index if rows.groups is None else rows.groups
        return pd.DataFrame(matrix, index, index, copy=False) if rows.labelled else matrix

    def partition(
        self, loss: Loss = "vi", *, draws: int = 1000, random_seed: Seed = 0
    ) -> Partition:
        """Return the clustering of the training rows with the least expected loss.

        Parameters
        ----------
        loss : {"vi", "binder"}
            The variation of information, or the number of pairs wrongly joined or parted. The
            latter tends to give doubtful rows clusters of their own.
        draws : int, default 1000
            How many draws of the indicators to average the loss over.
        random_seed : int or numpy.random.Generator, default 0
        """
        layout, rows = self.mixture.layout, self.mixture.observations
        counts, values = Units(layout, rows.values).counts, rows.values
        n = len(values) if counts is None else int(np.maximum(counts, 1).sum())
        states, z = _spread(self._states(), draws), self._sampled_indicators()
        if n * len(states) > clustering.MAX_PARTITION_CELLS:
            raise ValueError(
                f"partition is limited to {clustering.MAX_PARTITION_CELLS:,} rows x draws, and "
                f"has {n:,} rows. Pass draws={clustering.MAX_PARTITION_CELLS // n}."
            )
        if z is not None:
            return clustering.partition(_spread(z, draws), None, rows, loss)
        if counts is not None:
            values = np.repeat(values, np.maximum(counts, 1).astype(int), axis=0)
            layout.reserved(values, COUNT)[:] = 1
        z = Likelihood(layout, values).draw_labels(states, generator(random_seed))
        return clustering.partition(z, counts, rows, loss)

    def modes(self) -> Modes:
        """Return the posterior number and locations of the density's modes, for one column."""
        return density_modes(self.mixture.layout, self.mixture.observations.values, self._states())
