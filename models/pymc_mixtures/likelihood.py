"""A mixture's likelihood on given rows, for any number of parameter draws."""

import numpy as np

from pymc_mixtures.kernels import likelihood as kernels
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.layout import Layout


class Likelihood:
    """Rows prepared for the kernels. Methods take ``states[draw, :]`` from `Layout.pack`."""

    def __init__(self, layout: Layout, values: Array, counts: Array | None = None) -> None:
        self.k, self.n = layout.k, len(values)
        self.terms = np.zeros(len(layout.parts), kernels.TERM)
        prepared: list[Array] = []
        self.n_statistics = 0
        for term, part in zip(self.terms, layout.parts, strict=True):
            code = part.family.kernels
            columns = part.family.prepare(values[:, part.columns])
            term["log_density"] = code.log_density.address
            term["accumulate"] = code.accumulate.address if code.accumulate else 0
            term["k"], term["n_params"] = part.slots.shape
            term["column"], term["n_columns"] = sum(map(len, prepared)), len(columns)
            term["params_at"] = part.slots[0, 0]
            term["stats_at"], term["n_stats"] = self.n_statistics, code.n_statistics
            self.n_statistics += len(part.slots) * code.n_statistics
            prepared.append(columns)
        self.rows = kernels.Rows.from_columns(np.concatenate(prepared), counts)

    @property
    def work(self) -> int:
        """Roughly what one pass costs, in evaluations of one Normal on one row."""
        return self.rows.counts.size * (self.k + 1)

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
        kernels.log_joints(self.terms, self.rows, states, out)
        return self._by_component(out)

    def _evaluate(self, states: Array, n_densities: int, n_members: int) -> tuple[Array, Array]:
        densities = np.empty((n_densities, self.rows.counts.size))
        members = np.empty((n_members, self.k, self.rows.counts.size), np.float32)
        kernels.evaluate(self.terms, self.rows, states, self.weighing(), densities, members)
        return densities[:, : self.n], members[..., : self.n]

    def log_densities(self, states: Array) -> Array:
        """Return the log mixture density as ``[draw, row]``."""
        return self._evaluate(states, len(states), 0)[0]

    def memberships(self, states: Array) -> Array:
        """Return Pr(z = j | y) times the row's count, in single precision: ``[draw, K, row]``."""
        return self._evaluate(states, 0, len(states))[1]

    def averages(self, states: Array) -> tuple[Array, Array]:
        """Return the log of the mean density ``[row]`` and mean memberships ``[row, K]``."""
        n_blocks, size = self.rows.counts.shape
        density, members = np.zeros((n_blocks, 2, size)), np.zeros((n_blocks, self.k, size))
        kernels.sum_over_states(self.terms, self.rows, states, self.weighing(), density, members)
        level, scaled = self._by_component(density)
        with np.errstate(divide="ignore"):
            log_density = level + np.log(scaled / len(states))
        return log_density, self._by_component(members).T / len(states)

    def draw_indicators(self, states: Array, rng: np.random.Generator) -> Array:
        """Draw z given each state, as ``[draw, row]``."""
        z = np.zeros((len(states), self.n), np.int8)
        kernels.draw_indicators(self.terms, self.rows, states, self.weighing(), rng, z)
        return z
