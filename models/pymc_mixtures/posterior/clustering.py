"""Which rows belong together. Nothing here depends on the components' labels."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Literal

import numpy as np
from scipy.special import xlogy

from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.kernels.partitions import reassign, tabulate
from pymc_mixtures.observations import Observations

type Loss = Literal["vi", "binder"]

MAX_SIMILARITY_ROWS = 10_000
MAX_PARTITION_CELLS = 1_000_000_000  # rows times draws, at a byte each
_MOST_CLUSTERS = 100
_MOST_STARTS, _SEARCH_WORK = 16, 1e8
_MOST_SWEEPS = 50
_CELL_COSTS: dict[str, Callable[[Array], Array]] = {
    "vi": lambda count: xlogy(count, count),
    "binder": lambda count: 0.5 * count.astype(float) ** 2,
}


@dataclass(frozen=True, repr=False)
class Partition:
    """One clustering that stands for the posterior.

    Attributes
    ----------
    labels : array or Series
        Each row's cluster.
    uncertainty : array or Series
        The probability that a row lies in a component which mostly holds another cluster.
    loss : str
    expected_loss : float
        In nats for ``"vi"``, and in pairs of rows for ``"binder"``.
    """

    labels: Any
    uncertainty: Any
    loss: str
    expected_loss: float

    @property
    def sizes(self) -> Array:
        """The number of rows in each cluster."""
        return np.bincount(self.labels)

    def __repr__(self) -> str:
        return (
            f"Partition: {len(self.sizes)} clusters of {self.sizes.tolist()} rows, expected "
            f"{self.loss} loss {self.expected_loss:.4g}; {(self.uncertainty > 0.1).sum()} rows "
            "have an uncertainty above 0.1"
        )


def similarity(memberships: Iterable[Array], n: int) -> Array:
    """Average, over chunks ``[draw, K, row]``, the chance that two rows share a component."""
    total, n_draws = np.zeros((n, n), np.float32), 0
    for chunk in memberships:
        flat = chunk.reshape(-1, n)
        total += flat.T @ flat
        n_draws += len(chunk)
    total /= n_draws
    np.fill_diagonal(total, 1.0)
    return np.minimum(total, 1.0, out=total)


class _Search:
    """A partition with its cross-tables against ``z[row, draw]``."""

    def __init__(self, z: Array, start: Array, cost: Callable[[Array], Array]) -> None:
        self.z, self.cost, self.labels = z, cost, start.astype(np.int64)
        width = max(min(len(z), _MOST_CLUSTERS), int(self.labels.max()) + 1)
        self.sizes = np.zeros(width, np.int64)
        self.tables = np.zeros((z.shape[1], int(z.max()) + 1, width), np.int32)
        tabulate(z, self.labels, self.sizes, self.tables)

    def _cluster_loss(self, *clusters: Any) -> float:
        """Return what some clusters would add to the loss as one."""
        cells = self.tables[..., clusters].sum(axis=-1)
        return float(self.cost(cells[0].sum()) - 2 * self.cost(cells).sum() / len(cells))

    @property
    def loss(self) -> float:
        """The expected loss, times the rows for the variation of information."""
        of_draws = self.cost(self.tables.sum(axis=-1)).sum() / len(self.tables)
        return of_draws + sum(map(self._cluster_loss, np.flatnonzero(self.sizes)))

    def _merge(self) -> bool:
        """Merge the best pair of clusters if that gains, which moves of one row cannot find."""
        alone = {c: self._cluster_loss(c) for c in np.flatnonzero(self.sizes)}
        gains = {
            (a, b): alone[a] + alone[b] - self._cluster_loss(a, b)
            for a, b in combinations(alone, 2)
        }
        if max(gains.values(), default=0) <= 1e-9:
            return False
        kept, gone = max(gains, key=gains.__getitem__)
        self.labels[self.labels == gone] = kept
        for counts in (self.sizes, self.tables):
            counts[..., kept] += counts[..., gone]
            counts[..., gone] = 0
        return True

    def improved(self) -> "_Search":
        """Descend to a local minimum."""
        steps = np.diff(self.cost(np.arange(len(self.z) + 1)))
        for _ in range(_MOST_SWEEPS):
            if not (reassign(self.z, steps, self.labels, self.sizes, self.tables) or self._merge()):
                break
        return self

    def ranks(self) -> Array:
        """Number the clusters: first each component's main one, then the rest by size."""
        overlap = self.tables.sum(axis=0)
        main = [c for j, c in enumerate(overlap.argmax(axis=1)) if overlap[:, c].argmax() == j]
        return np.argsort([*dict.fromkeys([*main, *np.argsort(-self.sizes, kind="stable")])])


def partition(z: Array, counts: Array | None, rows: Observations, loss: str) -> Partition:
    """Minimise the expected loss over draws ``z[draw, row]``, in which counted rows repeat.

    A row that is counted zero times stands once, and plays no part in the search.
    """
    if loss not in _CELL_COSTS:
        raise ValueError(f"loss must be 'vi' or 'binder'; got {loss!r}.")
    repeats = np.ones(z.shape[1], int) if counts is None else counts.astype(int)
    unit = np.repeat(np.arange(len(repeats)), np.maximum(repeats, 1))
    present = np.ascontiguousarray(z[:, repeats[unit] > 0].T)
    n_starts = int(np.clip(_SEARCH_WORK / z.size, 1, min(_MOST_STARTS, len(z))))
    starts = [*present.T[:: len(z) // n_starts][:n_starts], np.zeros(len(present))]
    searches = (_Search(present, start, _CELL_COSTS[loss]).improved() for start in starts)
    best = min(searches, key=lambda search: search.loss)

    ranks, n_clusters = best.ranks(), np.count_nonzero(best.sizes)
    votes = np.zeros((z.shape[1], n_clusters))
    for draw, cluster_of in zip(z, ranks[best.tables.argmax(axis=2)], strict=True):
        votes[np.arange(len(draw)), np.minimum(cluster_of[draw], n_clusters - 1)] += 1
    labels = votes.argmax(axis=1)
    labels[repeats[unit] > 0] = ranks[best.labels]
    labels = labels[np.searchsorted(unit, np.arange(len(repeats)))]
    agreement = np.bincount(unit, votes[np.arange(len(unit)), labels[unit]]) / np.bincount(unit)
    return Partition(
        rows.per_row(labels, "cluster"),
        rows.per_row(1 - agreement / len(z), "uncertainty"),
        loss,
        max(float(best.loss), 0.0) / (len(present) if loss == "vi" else 1),
    )
