"""A spec translated into the arrays that the kernels work on."""

import itertools
from collections.abc import Mapping

import numpy as np

from pymc_mixtures.kernels import jumps
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.kernels.sites import Labels, Target, Workspace
from pymc_mixtures.layout import Layout
from pymc_mixtures.likelihood import Likelihood
from pymc_mixtures.observations import missing_patterns, repeats
from pymc_mixtures.ordering import log_arrangements
from pymc_mixtures.sampling.sites import SiteTables
from pymc_mixtures.spec import Spec
from pymc_mixtures.supports import Interval, Whitened
from pymc_mixtures.units import Units


def _owned_slots(layout: Layout) -> Array:
    owned: list[list[int]] = [[] for _ in range(layout.k)]
    for variable in layout.variables.values():
        for j, slots in zip(variable.components, variable.slots, strict=True):
            owned[j].extend([] if variable.shared else slots.flat)
    return np.array(list(itertools.zip_longest(*owned, fillvalue=-1))).T.copy()


class Posterior:
    """A spec's posterior in compiled form.

    The state holds the layout's parameters, then the priors' arguments, hyperparameters among
    them. When like components are exchangeable, an ordering is left out and `variables` sorts
    the draws, which gives the same distribution and cannot trap a chain against the constraint.
    """

    def __init__(self, spec: Spec) -> None:
        self.spec, self.layout = spec, spec.layout
        self.values, units = spec.observations.values, Units(spec.layout, spec.observations.values)
        self.counts = units.counts
        if not units.grouped and units.counts is None:
            # Row order is of no consequence, and rows that miss the same cells go faster together.
            if np.isnan(self.values).any():
                self.values = self.values[np.argsort(missing_patterns(self.values), kind="stable")]
            self.values, self.counts = repeats(self.values) or (self.values, None)
        self.likelihood = Likelihood(spec.layout, self.values, self.counts)
        truncated = {} if spec.exchangeable else spec.orderings
        self.sites = SiteTables(spec, set(truncated))
        self.template, self.n_free = self.sites.template, self.sites.scales.size
        self.n_sliced = int(
            self.sites.sampling["free_size"][self.sites.sampling["update"] == 0].sum()
        )
        ascending = [
            pair
            for variable, chains in truncated.values()
            for chain in chains
            for pair in itertools.pairwise(variable.keys[chain])
        ]
        labels = Labels(
            slots=_owned_slots(self.layout),
            kinds=self.layout.kinds,
            ascending=np.array(ascending, np.int64).reshape(-1, 2),
            exchangeable=spec.exchangeable,
        )
        self.target = Target(
            self.likelihood.terms, self.sites.sampling, self.likelihood.rows, labels
        )

    def workspace(self, likelihood: Likelihood | None = None) -> Workspace:
        """Allocate one thread's memory, for all rows or for those of ``likelihood``."""
        likelihood = likelihood or self.likelihood
        n_blocks, size = likelihood.rows.counts.shape
        keeps_shares = self.n_sliced or not self.sites.maximising["maximise"].all()
        return Workspace(
            weighing=likelihood.weighing(),
            stats=np.empty(likelihood.n_statistics),
            shares=np.empty((n_blocks if keeps_shares else 0, self.layout.k, size)),
            free=np.empty(self.n_free),
            spare=np.empty((3, self.template.size)),
        )

    def evaluate(self, free: Array, names: Array) -> tuple[Array, Array]:
        """Return the log density and the state at each row of aligned free coordinates."""
        states, log_density = np.empty((len(free), self.template.size)), np.empty(len(free))
        states[0] = self.template
        free = np.ascontiguousarray(free)
        names = np.broadcast_to(names, (len(free), self.layout.k)).copy()
        jumps.evaluate_free(self.target, names, free, self.workspace(), states, log_density)
        return np.where(np.isfinite(log_density), log_density, -np.inf), states

    def locate(self, pivot: jumps.Pivot, states: Array) -> tuple[Array, Array]:
        """Return aligned free coordinates, and names, for states with any leading axes."""
        flat = np.ascontiguousarray(states).reshape(-1, states.shape[-1])
        free = np.empty((len(flat), self.n_free))
        names = np.empty((len(flat), self.layout.k), np.int64)
        jumps.locate_all(self.target, pivot, flat, self.workspace(), free, names)
        leading = states.shape[:-1]
        return free.reshape(*leading, self.n_free), names.reshape(*leading, self.layout.k)

    def permuted(self, states: Array, order: Array) -> Array:
        """Return states whose component j is the old component ``order[..., j]``."""
        slots, result = self.target.labels.slots, states.copy()
        used = slots >= 0
        result[..., slots[used]] = np.take_along_axis(states, slots[order][..., used], axis=-1)
        return result

    def in_order(self, states: Array) -> Array:
        """Sort components as the model's ordering demands."""
        for variable, chains in self.spec.orderings.values():
            order = np.tile(np.arange(self.layout.k), (*states.shape[:-1], 1))
            for chain in chains:
                members = variable.components[chain]
                order[..., members] = members[states[..., variable.keys[chain]].argsort(axis=-1)]
            states = self.permuted(states, order)
        return states

    def admissible(self, state: Array) -> Array:
        """Move a maximum of the likelihood into the priors' support."""
        state = self.in_order(state).copy()
        for name, variable in self.layout.variables.items():
            if isinstance(variable.support, Interval) and not isinstance(
                variable.support, Whitened
            ):
                lower, upper = self.spec.priors[name].bounds()
                margin = np.where(np.isfinite(upper - lower), 1e-4 * (upper - lower), 0.0)
                inside = np.clip(state[variable.slots], lower + margin, upper - margin)
                state[variable.slots] = np.where(inside == lower, lower + 1e-6, inside)
        for before, after in self.target.labels.ascending:
            state[after] = max(state[after], state[before] + 1e-9 * abs(state[before]) + 1e-300)
        return state

    def with_values(self, state: Array, values: Mapping[str, Array]) -> Array:
        """Return a state, or states on leading axes, in which some variables are replaced."""
        state = state.copy()
        for name, value in values.items():
            if variable := self.layout.variables.get(name):
                stored = variable.support.pack(value)
                if variable.shared:
                    stored = np.expand_dims(stored, state.ndim - 1)
                state[..., variable.slots] = stored
            elif name in self.sites.hyperparameters:
                state[..., self.sites.hyperparameters[name]] = value
        return state

    def variables(self, states: Array) -> dict[str, Array]:
        """Turn states into the model's variables, ordered if the model is."""
        states = self.in_order(states)
        learned = {name: states.take(at, -1) for name, at in self.sites.hyperparameters.items()}
        return self.layout.unpack(states) | learned

    @property
    def log_constant(self) -> float:
        """What the orderings add to the kernels' log posterior."""
        sorting = filter(self.spec.is_symmetric, self.spec.orderings.values())
        return sum(log_arrangements(ordering.chains) for ordering in sorting)
