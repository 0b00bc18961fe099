"""A mixture's likelihood on given rows, for any number of parameter draws."""

import numpy as np

from pymc_mixtures.kernels import likelihood as kernels
from pymc_mixtures.kernels import prediction
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.layout import Layout, Part
from pymc_mixtures.units import Units


def _prepare(
    part: Part, values: Array, in_groups: Array | float | None
) -> tuple[Array, Array | None]:
    """Return the columns that a part's kernels read, and a mask unless they take each row once.

    ``in_groups`` gives the counts of rows that belong to groups.
    """
    status, cells = part.status(values), part.cells(values)
    seen = status == kernels.SEEN
    if in_groups is not None:
        status *= in_groups
    if seen.all():
        return part.family.prepare(cells), None if in_groups is None else status
    usable = part.family.prepare(cells[seen])
    columns = np.zeros((len(usable), len(values)))
    columns[:, seen] = usable
    return columns, status


def _paged(columns: Array, units: Units, counts: Array | None, masks: list[int]) -> kernels.Rows:
    size = kernels.block_size(len(units.values))
    n_blocks = -(-units.n // size)
    spans = np.full(n_blocks + 1, n_blocks)
    if units.grouped:
        source = [np.pad(units.firsts, (0, n_blocks * size - units.n), mode="edge")]
        # Each block's rows are padded with one more, which every mask leaves out.
        columns = np.vstack([columns, units.of_row % size])
        columns = np.column_stack([columns, columns[:, -1]])
        columns[masks, -1] = kernels.MISSING
        for rows in np.split(units.order, units.starts[size:-1:size]):
            source.append(np.pad(rows, (0, -len(rows) % size), constant_values=-1))
        spans = np.cumsum([len(rows) // size for rows in source])
        columns = columns[:, np.concatenate(source)]
    return kernels.Rows.of(columns, size, units.n, counts, spans)


class Likelihood:
    """Rows prepared for the kernels. Methods take ``states[draw, :]`` from `Layout.pack`.

    Results have an entry for each unit, which is a row unless rows are grouped. ``counts`` weighs
    the units.
    """

    def __init__(self, layout: Layout, values: Array, counts: Array | None = None) -> None:
        self.units = units = Units(layout, values)
        self.k, self.n, self.values = layout.k, units.n, values
        row_counts = 1.0 if units.row_counts is None else units.row_counts
        self.terms = np.zeros(len(layout.terms), kernels.TERM)
        self.n_statistics, self._work_per_row, at = 0, 1.0, 0
        prepared: list[Array] = []
        for term, part, slots in zip(self.terms, layout.terms, layout.matrices, strict=True):
            code, k = part.family.kernels, len(part.components)
            by_row = units.grouped and part in layout.parts
            columns, mask = _prepare(part, values, row_counts if by_row else None)
            term["owner"] = 0 if by_row else -1
            term["log_density"] = code.log_density.address
            term["accumulate"] = code.accumulate.address if code.accumulate else 0
            term["augment"] = code.augment.address if code.augment else 0
            term["k"], term["n_params"] = slots.shape
            term["components"][:k] = part.components
            term["direct"] = mask is None and part.components[-1] - part.components[0] == k - 1
            term["column"], term["n_columns"] = sum(map(len, prepared)), len(columns)
            term["mask"] = -1 if mask is None else term["column"] + len(columns)
            term["params_at"], term["stats_at"] = at, self.n_statistics
            term["n_stats"] = code.n_statistics
            prepared += [columns] if mask is None else [columns, mask[None]]
            at += slots.size
            self.n_statistics += k * code.n_statistics
            # The Normal's unit of work includes the weighing, which a row needs only once.
            self._work_per_row += k * (code.work - 0.7 if part.columns else 0.7)
        by_row = self.terms["owner"] == 0
        self.terms["owner"][by_row] = sum(map(len, prepared))
        self.rows = _paged(
            np.concatenate(prepared), units, counts, self.terms["mask"][by_row].tolist()
        )

    @property
    def counts(self) -> Array:
        """How many times each unit is counted."""
        return self.rows.counts.ravel()[: self.n]

    @property
    def total(self) -> float:
        """The number of units, repeats included."""
        return float(self.rows.counts.sum())

    @property
    def work(self) -> float:
        """Roughly what one pass costs, in evaluations of one Normal on one row."""
        return self.rows.pages[:, 0].size * self._work_per_row

    def weighing(self) -> kernels.Weighing:
        """Allocate one thread's working arrays."""
        return kernels.Weighing.empty(self.k, self.rows)

    def _by_component(self, blocks: Array) -> Array:
        """Turn ``[..., block, K, B]`` into ``[..., K, row]``."""
        joined = blocks.swapaxes(-3, -2).reshape(*blocks.shape[:-3], blocks.shape[-2], -1)
        return joined[..., : self.n]

    def log_joints(self, states: Array) -> Array:
        """Return log w_j + log f_j(y_i) as ``[draw, K, row]``."""
        n_blocks, size = self.rows.counts.shape
        out = np.zeros((len(states), n_blocks, self.k, size))
        prediction.log_joints(self.terms, self.rows, states, self.weighing(), out)
        return self._by_component(out)

    def _evaluate(self, states: Array, n_densities: int, n_members: int) -> tuple[Array, Array]:
        densities = np.empty((n_densities, self.rows.counts.size))
        members = np.empty((n_members, self.k, self.rows.counts.size), np.float32)
        prediction.evaluate(self.terms, self.rows, states, self.weighing(), densities, members)
        return densities[:, : self.n], members[..., : self.n]

    def log_densities(self, states: Array) -> Array:
        """Return the log mixture density as ``[draw, row]``."""
        return self._evaluate(states, len(states), 0)[0]

    def totals(self, states: Array) -> Array:
        """Return the log-likelihood of all units under each state."""
        out = np.empty(len(states))
        prediction.log_likelihoods(self.terms, self.rows, states, self.weighing(), out)
        return out

    def memberships(self, states: Array) -> Array:
        """Return Pr(z = j | y) times the row's count, in single precision: ``[draw, K, row]``."""
        return self._evaluate(states, 0, len(states))[1]

    def averages(self, states: Array) -> tuple[Array, Array]:
        """Return the log of the mean density ``[row]`` and mean memberships ``[row, K]``."""
        n_blocks, size = self.rows.counts.shape
        density, members = np.zeros((n_blocks, 2, size)), np.zeros((n_blocks, self.k, size))
        prediction.sum_over_states(self.terms, self.rows, states, self.weighing(), density, members)
        level, scaled = self._by_component(density)
        with np.errstate(divide="ignore"):
            log_density = level + np.log(scaled / len(states))
        return log_density, self._by_component(members).T / len(states)

    def draw_indicators(self, states: Array, rng: np.random.Generator) -> Array:
        """Draw z given each state: ``[draw, unit]``, or ``[draw, row, K]`` for counted rows."""
        if (counts := self.units.counts) is not None:
            members = np.nan_to_num(self.memberships(states).swapaxes(1, 2).astype(float), nan=1.0)
            splits = rng.multinomial(
                counts.astype(np.int64), members / members.sum(axis=-1, keepdims=True)
            )
            return splits.astype(np.min_scalar_type(-int(counts.max()) - 1))
        return self.draw_labels(states, rng)

    def draw_labels(self, states: Array, rng: np.random.Generator) -> Array:
        """Draw one component for each unit under each state: ``[draw, unit]``."""
        z = np.zeros((len(states), self.n), np.int8)
        prediction.draw_indicators(self.terms, self.rows, states, self.weighing(), rng, z)
        return z
