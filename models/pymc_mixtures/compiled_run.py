"""One run of the compiled or gibbs engine, on as few rows as give the same posterior."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pymc_mixtures.draws import Draws
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.parallel import Workers
from pymc_mixtures.posterior.assessment import Assessor
from pymc_mixtures.posterior.diagnostics import MIN_ESS, Diagnostics
from pymc_mixtures.sampling import compression, initvals
from pymc_mixtures.sampling.compiled import CompiledSampler
from pymc_mixtures.sampling.compression import Sketch
from pymc_mixtures.sampling.initvals import Point
from pymc_mixtures.sampling.modes import survey
from pymc_mixtures.sampling.progress import Progress
from pymc_mixtures.sampling.target import Posterior
from pymc_mixtures.settings import Settings
from pymc_mixtures.spec import Spec

type Outcome = tuple[Draws, Diagnostics]


class _TooCoarseError(Exception):
    def __init__(self, states: Array) -> None:
        self.states = states


def _noted(outcome: Outcome, note: str) -> Outcome:
    return outcome[0], replace(outcome[1], notes=(*outcome[1].notes, note))


@dataclass(frozen=True)
class CompiledRun:
    """``given`` holds each chain's initvals, and ``assessor`` judges the draws of a spec."""

    settings: Settings
    engine: str
    given: list[Point]
    assessor: Callable[[Spec], Assessor]
    rng: np.random.Generator
    workers: Workers
    progress: Progress

    def __call__(self, spec: Spec) -> Outcome:
        """Sample ever finer sketches of the rows until one is close enough, or else all rows."""
        if any("z" in point for point in self.given):  # those belong to the rows as they are
            return self._sample(spec)
        spec, approximate = compression.collapsed(spec), self.settings.compress
        sketch = compression.first_sketch(spec, self.workers) if approximate else None
        if sketch is None or self.engine == "gibbs" or not sketch.is_worthwhile:
            return self._sample(spec)
        while sketch.is_worthwhile:
            try:
                outcome = self._sample(sketch.spec, sketch)
            except _TooCoarseError as error:
                sketch = sketch.refined(error.states, self._tolerance)
            else:
                return _noted(
                    outcome,
                    f"The rows were compressed to {sketch.spec.observations.n:,} counted values. "
                    "Checked against all rows, that shifts no mean by more than about "
                    f"{outcome[0].attrs['compression_error']:.0e} standard deviations.",
                )
        return _noted(self._sample(spec), "Compression was too inexact, so all rows were used.")

    @property
    def _tolerance(self) -> float:
        return compression.tolerance(len(self.given) * self.settings.draws)

    def _warmed_up(self, posterior: Posterior, sketch: Sketch | None) -> CompiledSampler:
        landscape = survey(posterior, self.workers, self.rng, sketch.genuine if sketch else None)
        pilots = np.concatenate([mode.pilot for mode in landscape.modes])
        if sketch is not None and sketch.rough_error(pilots) > self._tolerance / 2:
            raise _TooCoarseError(pilots)
        found = landscape.starts(len(self.given), self.rng)
        starts = [initvals.apply(*pair, posterior) for pair in zip(self.given, found, strict=True)]
        sampler = CompiledSampler(
            landscape, starts, self.rng, self.workers, self.progress, jumps=self.engine != "gibbs"
        )
        if self.settings.surplus_allowed:
            sampler.economise()
        sampler.warm_up(self.settings.tune, self.settings.draws)
        return sampler

    def _sample(self, spec: Spec, sketch: Sketch | None = None) -> Outcome:
        settings, posterior, assess = self.settings, Posterior(spec), self.assessor(spec)
        sampler = self._warmed_up(posterior, sketch)
        dims = {name: variable.dims for name, variable in spec.layout.variables.items()}
        dims |= {name: v.own_dims[:1] for name, v in spec.hyperparameters.items()}
        total = len(self.given) * settings.draws
        may_repeat = settings.tune is None and settings.relabel and total >= 2 * MIN_ESS
        while True:
            states, log_posterior = sampler.run(settings.draws)
            attrs = sampler.settings
            if sketch is not None:
                offset, error = sketch.error(np.concatenate(states))
                if not error < self._tolerance:
                    raise _TooCoarseError(np.concatenate(states))
                log_posterior -= offset
                attrs |= {"compressed_rows": spec.observations.n, "compression_error": error}
            variables = posterior.variables(states)
            outcome = assess(Draws(variables, {"lp": log_posterior}, {}, dims, attrs=attrs))
            if outcome[1].converged or not (may_repeat and sampler.intensify(states)):
                return outcome
