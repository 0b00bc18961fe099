"""The nuts engine: nutpie where it can, and PyMC's own samplers where a variable is discrete."""

import inspect
import time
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
from pymc_mixtures.sampling.nuts_starts import Starts
from pymc_mixtures.sampling.progress import Progress
from pymc_mixtures.symbolic import INTERPRETED

DEFAULT_TUNE = 1000
# Narrow components make funnels, in which the usual 0.8 often diverges.
_TARGET_ACCEPT = 0.9
_POLL_SECONDS = 0.02
_STEP_OPTIONS = ("target_accept", "max_treedepth")
_OWN_OPTIONS = ("model", "callback", "return_inferencedata", "trace", "kwargs")
_NUTPIE_STAT_NAMES = {
    "logp": "lp",
    "depth": "tree_depth",
    "maxdepth_reached": "reached_max_treedepth",
}


def check_options(options: dict[str, Any]) -> None:
    """Refuse a misspelt option before anything is compiled."""
    known = {*inspect.signature(pm.sample).parameters, *_STEP_OPTIONS, "nuts"} - {*_OWN_OPTIONS}
    if unknown := sorted(options.keys() - known):
        raise TypeError(f"sample() got an unexpected keyword argument {unknown[0]!r}.")


@dataclass(frozen=True)
class NutsRun:
    """One call of the nuts engine."""

    model: pm.Model
    starts: Starts
    draws: int
    tune: int
    cores: int
    rng: np.random.Generator
    progress: Progress

    def sample(self, options: dict[str, Any], *, has_indicators: bool, keep_z: bool) -> Draws:
        """Run the chains. ``options`` are those of `pymc.sample`."""
        options = dict(options)
        step_options = {"target_accept": _TARGET_ACCEPT, **options.pop("nuts", {})}
        step_options |= {name: options.pop(name) for name in _STEP_OPTIONS if name in options}
        self.progress.begin("compiling the model")
        if self.model.discrete_value_vars or options not in ({}, {"nuts_sampler": "nutpie"}):
            if has_indicators and "step" not in options:
                options["step"] = self._steps_with_indicators(step_options)
            elif self.model.continuous_value_vars and "step" not in options:
                options["nuts"] = step_options
            if not keep_z:
                options["var_names"] = [v.name for v in self.model.unobserved_RVs if v.name != "z"]
            tree = self._run_pymc(options)
        else:
            tree = self._run_nutpie(step_options)
        return self._as_draws(tree)

    def _transformed_starts(self) -> list[dict[str, Array]]:
        """Complete each start; variables that it leaves out are jittered as PyMC would."""
        return [
            make_initial_point_fn(
                model=self.model,
                overrides=point,
                jitter_rvs={rv for rv in self.model.free_RVs if rv.name not in point},
            )(int(self.rng.integers(2**30)))
            for point in self.starts.points
        ]

    def _run_nutpie(self, step_options: dict[str, Any]) -> xr.DataTree:
        import nutpie  # slow to import, and no other engine needs it

        if "max_treedepth" in step_options:
            step_options["maxdepth"] = step_options.pop("max_treedepth")
        compiled = nutpie.compile_pymc_model(self.model)
        names = [self.model.rvs_to_values[rv].name for rv in self.model.free_RVs]
        starts = [np.concatenate([p[n].ravel() for n in names]) for p in self._transformed_starts()]
        done = [0] * len(starts)

        def launch(chain: int) -> Any:
            # nutpie cannot tell chains' starts apart, so each chain is a run of its own.
            return nutpie.sample(
                replace(compiled, initial_point_func=lambda _: starts[chain].copy()),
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

        self.progress.begin("sampling", len(starts) * (self.tune + self.draws))
        runs: list[Any] = []
        try:
            while (busy := sum(not run.is_finished for run in runs)) or len(runs) < len(starts):
                if busy < self.cores and len(runs) < len(starts):
                    runs.append(launch(len(runs)))
                else:
                    time.sleep(_POLL_SECONDS)
                    self.progress.reach(sum(done))
        except KeyboardInterrupt:
            for run in runs:
                run.cancel()
            raise
        trees = [run.wait() for run in runs]
        self.progress.reach(len(starts) * (self.tune + self.draws))
        groups = {
            group: xr.concat([tree[group].to_dataset() for tree in trees], "chain")
            for group in ("posterior", "sample_stats")
        }
        return xr.DataTree.from_dict(groups)

    def _steps_with_indicators(self, step_options: dict[str, Any]) -> list[Any]:
        """Return NUTS and, unless the user's additions couple the rows, the draw of z.

        PyMC assigns its own exact steps to whatever is left.
        """
        model, steps = self.model, []
        if continuous := model.continuous_value_vars:
            start = self._transformed_starts()[0]
            mean = np.concatenate([start[value.name].ravel() for value in continuous])
            variance = np.concatenate([self._variance(v, start[v.name]) for v in continuous])
            potential = QuadPotentialDiagAdapt(mean.size, mean, variance, initial_weight=10)
            steps.append(pm.NUTS(continuous, potential=potential, model=model, **step_options))
        if rows_are_independent(model):
            steps.append(IndicatorStep([model["z"]], model=model))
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
            name: tuple(dim or f"{name}_dim_{i}" for i, dim in enumerate(named.get(name, [None] * np.ndim(x))))
            for name, x in (observed | constant).items()
        }
        coords = {dim: list(c) for dim, c in self.model.coords.items() if c is not None}
        attrs = {"tuning_steps": self.tune}
        return Draws(found.posterior, stats, observed, found.dims | dims, constant, coords, attrs)
