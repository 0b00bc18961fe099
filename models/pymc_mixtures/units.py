"""The things that have a membership: rows, or groups of rows."""

from functools import cached_property

import numpy as np
import pandas as pd

from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.layout import Layout
from pymc_mixtures.study import COUNT, GROUP, repeated_positions


class Units:
    """The units of some rows. ``of_row`` numbers them in the order of their group codes."""

    def __init__(self, layout: Layout, values: Array) -> None:
        self.values, self._codes = values, layout.reserved(values, GROUP)
        self.grouped = self._codes is not None
        self.n = int(self.of_row.max()) + 1 if self.grouped else len(values)
        self.row_counts = layout.reserved(values, COUNT)

    @cached_property
    def of_row(self) -> Array:
        """Each row's unit."""
        return pd.factorize(self._codes, sort=True)[0] if self.grouped else np.arange(self.n)

    @property
    def counts(self) -> Array | None:
        """How many times each unit occurs; within a group, a count repeats just its row."""
        return None if self.grouped else self.row_counts

    @property
    def repeats(self) -> Array:
        """The same, with ones if nothing is counted."""
        return np.ones(self.n) if self.counts is None else self.counts

    @property
    def total(self) -> float:
        """The number of units, repeats included."""
        return self.n if self.counts is None else float(self.counts.sum())

    @cached_property
    def order(self) -> Array:
        """The rows, unit by unit."""
        return np.argsort(self.of_row, kind="stable")

    @cached_property
    def starts(self) -> Array:
        """Where each unit begins in `order`, and where the last ends."""
        return np.searchsorted(self.of_row[self.order], np.arange(self.n + 1))

    @property
    def firsts(self) -> Array:
        """Each unit's first row."""
        return self.order[self.starts[:-1]]

    def take(self, units: Array) -> Array:
        """Return the rows of some units, which must ascend if they are groups."""
        if not self.grouped:
            return self.values[units]
        sizes = self.starts[units + 1] - self.starts[units]
        within = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        return self.values[self.order[np.repeat(self.starts[units], sizes) + within]]

    def means(self, by_row: Array) -> Array:
        """Average ``by_row[row, feature]`` within units."""
        return (
            pd.DataFrame(by_row).groupby(self.of_row).mean().to_numpy() if self.grouped else by_row
        )

    def repeated_rows(self) -> Array:
        """Return the rows as often as they are counted, or in proportion if that is very often."""
        if self.row_counts is None:
            return self.values
        return self.values[repeated_positions(self.row_counts)]
