"""The nuts engine: nutpie where it can, and PyMC's own samplers where a variable is discrete."""

import inspect
import itertools
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from pymc.backends.arviz import find_constants, find_observations
from pymc.initial_point import make_initial_point_fn
from pymc.step_methods.hmc.quadpotential import QuadPotentialDiagAdapt

from pymc_mixtures.draws import SAMPLE_DIMS, Draws
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.sampling.indicator_step import IndicatorStep, rows_are_independent
from pymc_mixtures.sampling.nutpie_cache import compiled_for
from pymc_mixtures.sampling.nuts_starts import Starts
from pymc_mixtures.sampling.progress import Progress
from pymc_mixtures.symbolic import INTERPRETED, reproducible_code
from pymc_mixtures.units import Units

_TUNE, _SHORT_TUNE = 1000, 300
# Learning the correlations of a nearly Gaussian posterior triples the effective draws.
_PRECONDITIONING = {"adaptation": "low_rank", "mass_matrix_eigval_cutoff": 1.5}
_MOST_PRECONDITIONED = 300
# Narrow components make funnels, in which the usual 0.8 often diverges.
_TARGET_ACCEPT = 0.9
_POLL_SECONDS = 0.1
_STEP_OPTIONS = ("target_accept", "max_treedepth")
_OWN_OPTIONS = (
    "model",
    "callback",
    "return_inferencedata",
    "trace",
    "var_names",
    "idata_kwargs",
    "kwargs",
)
_NUTPIE_STAT_NAMES = {
    "logp": "lp",
    "depth": "tree_depth",
    "maxdepth_reached": "reached_max_treedepth",
}


def check_options(options: dict[str, Any]) -> None:
    """Refuse a misspelt option before anything is compiled."""
    known = {*inspect.signature(pm.sample).parameters, *_STEP_OPTIONS, "nuts"} - {*_OWN_OPTIONS}
    if own := sorted(options.keys() & {*_OWN_OPTIONS}):
        raise TypeError(f"sample() builds the result itself, so it does not take {own[0]!r}.")
    if unknown := sorted(options.keys() - known):
        raise TypeError(f"sample() got an unexpected keyword argument {unknown[0]!r}.")


class _UnclippedPotential(QuadPotentialDiagAdapt):
    """PyMC confines variances to 1e-12 ... 1e12, which data in small or large units exceed."""

    def _update_from_weightvar(self, weightvar: Any) -> None:
        variance = weightvar.current_variance()
        self._var = np.clip(variance, 1e-12 * self._initial_diag, 1e12 * self._initial_diag)
        self._stds = np.sqrt(self._var)
        self._inv_stds = 1 / self._stds
        self._var_pytensor.set_value(self._var)


@dataclass(frozen=True)
class NutsRun:
    """One call of the nuts engine.

    ``near_gaussian`` says that the chains start at the modes of a posterior based on many rows.
    """

    model: pm.Model
    starts: Starts
    draws: int
    given_tune: int | None
    cores: int
    rng: np.random.Generator
    progress: Progress
    near_gaussian: bool = False

    @property
    def tune(self) -> int:
        """The length of the warm-up."""
        short = self.near_gaussian and not self.model.discrete_value_vars
        return (_SHORT_TUNE if short else _TUNE) if self.given_tune is None else self.given_tune

    def sample(
        self, options: dict[str, Any], *, units: Units | None = None, keep_z: bool = False
    ) -> Draws:
        """Run the chains. ``options`` are those of `pymc.sample`, and ``units`` those of any z."""
        options = dict(options)
        step_options = {"target_accept": _TARGET_ACCEPT, **options.pop("nuts", {})}
        step_options |= {name: options.pop(name) for name in _STEP_OPTIONS if name in options}
        self.progress.begin("compiling the model")
        if self.model.discrete_value_vars or options not in ({}, {"nuts_sampler": "nutpie"}):
            if units is not None and not keep_z:
                options["var_names"] = [v.name for v in self.model.unobserved_RVs if v.name != "z"]
            with reproducible_code():
                if units is not None and "step" not in options:
                    options["step"] = self._steps_with_indicators(step_options, units)
                elif self.model.continuous_value_vars and "step" not in options:
                    options["nuts"] = step_options
                tree = self._run_pymc(options)
        else:
            tree = self._run_nutpie(step_options)
        return self._as_draws(tree)

    def _start_function(self, chain: int) -> Callable[[int], dict[str, Array]]:
        """Complete a chain's start; variables that it leaves out are jittered as PyMC would."""
        point = self.starts.points[chain]
        jittered = {rv for rv in self.model.free_RVs if rv.name not in point}
        return make_initial_point_fn(model=self.model, overrides=point, jitter_rvs=jittered)

    def _attempts(self, chain: int, rng: np.random.Generator) -> Iterator[Array]:
        """Yield a chain's start as one vector, and then ever larger disturbances of it.

        nutpie refuses a point at which any entry of the gradient is zero.
        """
        start = self._start_function(chain)
        names = [self.model.rvs_to_values[rv].name for rv in self.model.free_RVs]
        for attempt in itertools.count():
            point = start(int(rng.integers(2**30)))
            vector = np.concatenate([point[name].ravel() for name in names])
            size = 1e-15 * 4.0 ** min(attempt, 20) * np.where(vector == 0, 1.0, vector)
            yield vector + (attempt > 0) * size * rng.standard_normal(vector.size)

    def _run_nutpie(self, step_options: dict[str, Any]) -> xr.DataTree:
        import nutpie  # slow to import, and no other engine needs it

        if "max_treedepth" in step_options:
            step_options["maxdepth"] = step_options.pop("max_treedepth")
        compiled = compiled_for(self.model)
        small = compiled.n_dim <= _MOST_PRECONDITIONED
        if self.near_gaussian and small and "adaptation" not in step_options:
            step_options = _PRECONDITIONING | step_options
        chains = len(self.starts.points)
        starts = [self._attempts(*each) for each in enumerate(self.rng.spawn(chains))]
        with reproducible_code():  # PyTensor must compile in this thread
            firsts = [next(attempts) for attempts in starts]
        starts = [
            itertools.chain([first], rest) for first, rest in zip(firsts, starts, strict=True)
        ]
        done = [0] * chains

        def launch(chain: int) -> Any:
            # nutpie cannot tell chains' starts apart, so each chain is a run of its own.
            return nutpie.sample(
                replace(compiled, initial_point_func=lambda _: next(starts[chain])),
                draws=self.draws,
                tune=max(self.tune, 1),
                chains=1,
                seed=int(self.rng.integers(2**62)),
                save_warmup=False,
                blocking=False,
                progress_bar=False,
                progress_callback=lambda state: done.__setitem__(chain, state[0].finished_draws),
                **step_options,
            )

        self.progress.begin("sampling", chains * (self.tune + self.draws))
        runs: list[Any] = []
        trees: list[xr.DataTree] = []
        try:
            while len(trees) < chains:
                while len(runs) < min(len(trees) + self.cores, chains):
                    runs.append(launch(len(runs)))
                with suppress(TimeoutError):
                    trees.append(runs[len(trees)].wait(timeout=_POLL_SECONDS))
                self.progress.reach(sum(done))
        except BaseException:
            for run in runs[len(trees) :]:
                with suppress(ValueError):  # it has ended already
                    run.cancel()
            raise
        self.progress.reach(chains * (self.tune + self.draws))
        groups = {
            group: xr.concat([tree[group].to_dataset() for tree in trees], "chain")
            for group in ("posterior", "sample_stats")
        }
        return xr.DataTree.from_dict(groups)

    def _steps_with_indicators(self, step_options: dict[str, Any], units: Units) -> list[Any]:
        """Return NUTS and, unless the user's additions couple the rows, the draw of z.

        PyMC assigns its own exact steps to whatever is left.
        """
        model, steps = self.model, []
        start = self._start_function(0)(int(self.rng.integers(2**30)))
        if continuous := model.continuous_value_vars:
            mean = np.concatenate([start[value.name].ravel() for value in continuous])
            variance = np.concatenate([self._variance(v, start[v.name]) for v in continuous])
            potential = _UnclippedPotential(mean.size, mean, variance, initial_weight=10)
            steps.append(pm.NUTS(continuous, potential=potential, model=model, **step_options))
        if rows_are_independent(model):
            steps.append(IndicatorStep([model["z"]], model=model, units=units))
        for step in steps:  # Numba compiles at the first call, which each process would repeat
            step.setup_chain(self.rng.spawn(1)[0], self.tune, self.draws)
            untouched = step.sampling_state
            step.step(start)
            step.sampling_state = untouched
        return steps

    def _variance(self, value_variable: Any, start: Array) -> Array:
        """Guess a variable's posterior variance as NUTS sees it, so that units do not matter."""
        rv = self.model.values_to_rvs[value_variable]
        if (nearby := self.starts.nearby.get(rv.name)) is None:
            return np.ones(start.size)
        if (transform := self.model.rvs_to_transforms[rv]) is not None:
            nearby = transform.forward(pm.math.as_tensor(nearby)).eval(mode=INTERPRETED)
        variance = nearby.var(axis=0).ravel()
        return np.where(variance > 0, variance, 1.0)

    def _run_pymc(self, options: dict[str, Any]) -> xr.DataTree:
        chains, done = len(self.starts.points), 0
        total = chains * (self.tune + self.draws)

        def count(**_: Any) -> None:
            nonlocal done
            if not done:
                self.progress.begin("sampling", total)
            done += 1
            self.progress.reach(done)

        external = options.get("nuts_sampler", "pymc") != "pymc"
        defaults = {"quiet": True, "compute_convergence_checks": False}
        try:
            tree = pm.sample(
                self.draws,
                tune=self.tune,
                chains=chains,
                cores=self.cores,
                initvals=self.starts.points,
                random_seed=int(self.rng.integers(2**62)),
                callback=None if external else count,
                model=self.model,
                **defaults | options,
            )
        except ValueError as error:
            if "Not enough samples" in str(error):
                raise KeyboardInterrupt from None
            raise
        if done < total and not external:  # PyMC answers Ctrl-C by returning what it has
            raise KeyboardInterrupt
        return tree

    def _as_draws(self, tree: xr.DataTree) -> Draws:
        found = Draws.from_tree(tree)
        stats = {
            _NUTPIE_STAT_NAMES.get(name, name): values
            for name, values in found.stats.items()
            if values.dtype.kind in "biuf"
        }
        stats.setdefault("lp", np.zeros([tree["posterior"].sizes[dim] for dim in SAMPLE_DIMS]))
        observed, constant = find_observations(self.model), find_constants(self.model)
        named = self.model.named_vars_to_dims
        dims = {
            name: tuple(
                dim or f"{name}_dim_{i}"
                for i, dim in enumerate(named.get(name, [None] * np.ndim(x)))
            )
            for name, x in (observed | constant).items()
        }
        coords = {dim: list(c) for dim, c in self.model.coords.items() if c is not None}
        attrs = {"tuning_steps": self.tune}
        return Draws(found.posterior, stats, observed, found.dims | dims, constant, coords, attrs)
