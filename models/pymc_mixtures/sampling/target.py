"""A spec translated into the arrays that the kernels work on."""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from pymc_mixtures.kernels import jumps
from pymc_mixtures.kernels import priors as prior_kernels
from pymc_mixtures.kernels.jit import Array, Kernel
from pymc_mixtures.kernels.sites import SITE, Labels, Target, Workspace
from pymc_mixtures.layout import WEIGHTS, Variable
from pymc_mixtures.likelihood import Likelihood
from pymc_mixtures.priors import CompiledPrior
from pymc_mixtures.spec import Spec
from pymc_mixtures.supports import POSITIVE, Support
from pymc_mixtures.symmetry import sort_within


def unknown_priors(spec: Spec) -> list[str]:
    """Name the variables whose prior is not in the compiled engine's table."""
    return [
        name
        for name, variable in spec.layout.variables.items()
        if spec.priors[name].compiled(variable.shape) is None
    ]


def _address(kernel: Kernel | None) -> int:
    return 0 if kernel is None else kernel.address


def _transform_fields(support: Support, size: int) -> dict[str, Any]:
    constrain, unconstrain = support.kernels
    return {
        "size": size,
        "free_size": support.free_size(size),
        "constrain": constrain.address,
        "unconstrain": unconstrain.address,
    }


class Posterior:
    """A spec's posterior in compiled form.

    The state holds the layout's parameters, then the priors' arguments, hyperparameters among
    them. When all components are exchangeable, an ordering is left out and `variables` sorts the
    draws, which gives the same distribution and cannot trap a chain against the constraint.
    """

    def __init__(self, spec: Spec) -> None:
        self.spec, self.layout = spec, spec.layout
        self.likelihood = Likelihood(spec.layout, spec.observations.values)
        self.hyperparameters: dict[str, int] = {}
        self._memory = [1.0] * self.layout.size
        exchangeable = not spec.classes.any()
        self._truncated = None if spec.ordering is None or exchangeable else spec.ordering.name
        fields = [site for v in self.layout.variables.values() for site in self._sites_of(v)]
        sites = np.array(
            [tuple(site.get(name, 0) for name in SITE.fields or ()) for site in fields], SITE
        )
        sites["free_at"] = np.cumsum(sites["free_size"]) - sites["free_size"]
        self.n_free = int(sites["free_size"].sum())
        self.template = np.array(self._memory)
        self.has_slices = not sites["update"].all()
        self.floors = np.zeros(self.template.size)
        for name, floor in self.layout.floors(spec.observations.values).items():
            self.floors[self.layout.variables[name].slots] = floor

        owned = [v.slots for v in self.layout.variables.values() if not v.shared]
        labels = Labels(
            slots=np.column_stack(owned),
            kinds=np.zeros(self.layout.k, np.int64),
            ascending=self._ordered_slots() if self._truncated else np.zeros(0, np.int64),
            exchangeable=exchangeable,
        )
        self.target = Target(self.likelihood.terms, sites, self.likelihood.rows, labels)

    def _ordered_slots(self) -> Array:
        assert self.spec.ordering is not None
        name, descending = self.spec.ordering
        return self.layout.variables[name].slots[:: -1 if descending else 1].copy()

    def _store(self, arguments: Array) -> dict[str, int]:
        """Append a prior's arguments to the state."""
        matrix = arguments.reshape(len(arguments), -1)
        at = len(self._memory)
        self._memory.extend(matrix.flat)
        return {"prior_at": at, "prior_rows": len(matrix), "prior_columns": matrix.shape[1]}

    def _sites_of(self, variable: Variable) -> Iterator[dict[str, Any]]:
        name, k = variable.name, self.layout.k
        prior, family = self.spec.priors[name], self.layout.parts[variable.part].family
        compiled = prior.compiled(variable.shape)
        assert isinstance(compiled, CompiledPrior)
        update = None if name == self._truncated else family.conjugate_update(name, compiled)
        place = {"term": variable.part, "column": variable.column, "copies": 1}
        common = place | {
            "log_prior": compiled.density.address,
            "update": _address(update),
            "maximise": _address(family.kernels.maximisers.get(name)),
        }
        lower, upper = (np.broadcast_to(bound, variable.shape).ravel() for bound in prior.bounds())
        whole = variable.shared or name == WEIGHTS
        hyperparameter = prior.hyperparameter(name)
        stored: dict[str, int] = {}
        for j in range(1 if whole else k):
            # Components that share a hyperparameter read the same arguments.
            if not (stored and hyperparameter):
                stored = self._store(compiled.arguments if whole else compiled.arguments[:, j])
            yield {
                **common,
                **stored,
                **_transform_fields(variable.support, k if name == WEIGHTS else 1),
                "at": variable.slots[j],
                "copies": k if variable.shared else 1,
                "member": j,
                "n_members": k if whole else 1,
                "lower": lower[j],
                "upper": upper[j],
            }
        if hyperparameter:
            self.hyperparameters[hyperparameter] = at = stored["prior_at"] + prior_kernels.LEARNED
            yield {
                **place,
                **stored,
                **_transform_fields(POSITIVE, 1),
                "at": at,
                "n_members": 1 if variable.shared else k,
                "upper": np.inf,
                "log_prior": prior_kernels.learned_rate.address,
                "update": prior_kernels.update_learned_rate.address,
            }

    @property
    def rough_scales(self) -> Array:
        """Generous scales of the free coordinates, for slices taken before any is measured."""
        sites = self.target.sites
        in_data_units = np.repeat(np.isinf(sites["lower"]), sites["free_size"])
        return np.where(in_data_units, self.spec.observations.values.std(), 1.0)

    def workspace(self, likelihood: Likelihood | None = None) -> Workspace:
        """Allocate one thread's memory, for all rows or for those of ``likelihood``."""
        likelihood = likelihood or self.likelihood
        n_blocks, size = likelihood.rows.counts.shape
        return Workspace(
            weighing=likelihood.weighing(),
            stats=np.empty(likelihood.n_statistics),
            shares=np.empty((n_blocks if self.has_slices else 0, self.layout.k, size)),
            free=np.empty(self.n_free),
            spare=np.empty((3, self.template.size)),
        )

    def evaluate(self, free: Array, names: Array) -> tuple[Array, Array]:
        """Return the log density and the state at each row of aligned free coordinates."""
        states, log_density = np.empty((len(free), self.template.size)), np.empty(len(free))
        states[0] = self.template
        free = np.ascontiguousarray(free)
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
        result = states.copy()
        for slots in self.target.labels.slots.T:
            result[..., slots] = np.take_along_axis(states[..., slots], order, axis=-1)
        return result

    def in_order(self, states: Array) -> Array:
        """Sort components as the model's ordering demands."""
        if self.spec.ordering is None:
            return states
        name, descending = self.spec.ordering
        keys = states[..., self.layout.variables[name].slots] * (-1 if descending else 1)
        return self.permuted(states, sort_within(self.target.labels.kinds, keys))

    def admissible(self, state: Array) -> Array:
        """Move a maximum of the likelihood into the priors' support."""
        state = self.in_order(state).copy()
        for name, variable in self.layout.variables.items():
            if name != WEIGHTS:
                lower, upper = self.spec.priors[name].bounds()
                margin = np.where(np.isfinite(upper - lower), 1e-3 * (upper - lower), 0.0)
                state[variable.slots] = np.clip(
                    state[variable.slots], lower + margin, upper - margin
                )
        ascending = self.target.labels.ascending
        for before, after in itertools.pairwise(ascending):
            state[after] = max(state[after], state[before] + 1e-9 * abs(state[before]) + 1e-300)
        return state

    def with_values(self, state: Array, values: Mapping[str, Array]) -> Array:
        """Return a state in which some variables are replaced."""
        state = state.copy()
        for name, value in values.items():
            if variable := self.layout.variables.get(name):
                state[variable.slots] = variable.support.pack(value)
            elif name in self.hyperparameters:
                state[self.hyperparameters[name]] = value
        return state

    def variables(self, states: Array) -> dict[str, Array]:
        """Turn states into the model's variables, ordered if the model is."""
        states = self.in_order(states)
        learned = {name: states[..., at].copy() for name, at in self.hyperparameters.items()}
        return self.layout.unpack(states) | learned

    @property
    def log_constant(self) -> float:
        """What the ordering adds to the kernels' log posterior."""
        ordering = self.spec.ordering
        sorts = ordering is not None and self.spec.is_symmetric(ordering.name)
        return math.lgamma(self.layout.k + 1) if sorts else 0.0
