"""One call of `sample`, from checked arguments to assessed draws, on each engine."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pymc as pm

from pymc_mixtures.compiled_run import CompiledRun, Outcome
from pymc_mixtures.draws import Draws
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.likelihood import Likelihood
from pymc_mixtures.memory import require_for_sampling
from pymc_mixtures.parallel import Workers
from pymc_mixtures.posterior.assessment import Assessor
from pymc_mixtures.posterior.coverage import missed_regions
from pymc_mixtures.posterior.diagnostics import Diagnostics
from pymc_mixtures.posterior.record import MixtureRecord
from pymc_mixtures.provenance import (
    DATA,
    GIVEN,
    SEEN,
    current_value,
    data_dims,
    indicator_dims,
    responses,
)
from pymc_mixtures.reports import reported_arrays, reports
from pymc_mixtures.sampling import nuts
from pymc_mixtures.sampling.indicator_step import terms_informing_z
from pymc_mixtures.sampling.initvals import Point
from pymc_mixtures.sampling.model_density import MixtureDensity
from pymc_mixtures.sampling.nuts_starts import Starts, mixture_starts
from pymc_mixtures.sampling.progress import Progress
from pymc_mixtures.sampling.sites import unknown_priors
from pymc_mixtures.settings import Settings
from pymc_mixtures.spec import Spec
from pymc_mixtures.units import Units

MAX_STORED_INDICATORS = 100_000_000
_SYMMETRY_PROBES = 8
_ROWS_PER_PARAMETER = 100
_TRY_JUMPS = "engine='compiled' jumps between modes and weighs them."


@dataclass(frozen=True)
class Job:
    """Sampling a model of which nothing is known. ``given`` holds each chain's initvals."""

    model: pm.Model
    settings: Settings
    given: list[Point]
    rng: np.random.Generator
    workers: Workers
    progress: Progress

    def run(self, engine: str) -> Outcome:
        """Sample and assess."""
        draws = self._nuts(Starts(self.given, {})).sample(self.settings.nuts_options)
        return Assessor(self.model, None, None, self.settings.relabel, "")(draws)

    def record(self) -> MixtureRecord | None:
        """Return what the fit keeps of the model."""
        return None

    def _nuts(self, starts: Starts, *, near_gaussian: bool = False) -> nuts.NutsRun:
        sizes = self.settings.draws, self.settings.tune, self.workers.cores
        return nuts.NutsRun(self.model, starts, *sizes, self.rng, self.progress, near_gaussian)


@dataclass(frozen=True)
class MixtureJob(Job):
    """Sampling a model that a factory built, and that the user may have changed since.

    The compiled engine does without ``model`` if it is unchanged.
    """

    spec: Spec
    unchanged: bool

    def run(self, engine: str) -> Outcome:
        total = self.settings.draws * self.settings.chains
        require_for_sampling(self.spec.layout, self.spec.observations.n, total)
        draws, diagnostics = self._by_nuts() if engine == "nuts" else self._compiled(engine)
        draws = self._with_data(draws)
        if not self._has_indicators or "z" in draws.posterior:
            return draws, diagnostics
        cells = self._units.n * (1 if self._units.counts is None else self.spec.layout.k)
        if draws.stats["lp"].size * cells <= MAX_STORED_INDICATORS:
            z = self._indicators(draws)
            posterior, dims = (
                draws.posterior | {"z": z},
                draws.dims | {"z": indicator_dims(self.spec.layout)},
            )
            return replace(draws, posterior=posterior, dims=dims), diagnostics
        note = (
            f"z was not kept, since rows x draws exceed {MAX_STORED_INDICATORS:,}. "
            "predict_proba() gives its posterior probabilities."
        )
        return draws, replace(diagnostics, notes=(*diagnostics.notes, note))

    def _with_data(self, draws: Draws) -> Draws:
        """Add the data, with NaN in missing cells, and whatever is reported but not sampled."""
        layout, values = self.spec.layout, self.spec.observations.values
        constant = {name: x for name, x in draws.constant.items() if name not in (DATA, SEEN)}
        if values.shape[1] > layout.n_responses:
            constant[GIVEN] = values[:, layout.n_responses :]
        reported = reported_arrays(layout, draws.posterior) if self.unchanged else {}
        return replace(
            draws,
            posterior=draws.posterior | reported,
            observed=draws.observed | {"y": responses(layout, values)},
            constant=constant,
            dims=draws.dims | data_dims(layout) | {r.name: r.dims for r in reports(layout)},
            coords=draws.coords | layout.coords,
        )

    def record(self) -> MixtureRecord:
        informed = self._keeps_indicators and len(terms_informing_z(self.model)) > 1
        return MixtureRecord.of(
            self.spec, modified=not self.unchanged, z_has_other_evidence=informed
        )

    @cached_property
    def _units(self) -> Units:
        return Units(self.spec.layout, self.spec.observations.values)

    @property
    def _has_indicators(self) -> bool:
        latent = self.spec.form == "latent"
        return latent and (self.unchanged or self.model["z"] in self.model.free_RVs)

    @property
    def _keeps_indicators(self) -> bool:
        """Whether the sampler's own z must be stored, since the user's terms may read it."""
        return self._has_indicators and not self.unchanged

    def _indicators(self, draws: Draws) -> Array:
        """Draw z given each kept draw, which makes the pairs draws from the joint posterior."""
        likelihood = Likelihood(self.spec.layout, self.spec.observations.values)
        by_chain = np.split(draws.states(self.spec.layout), len(self.given))
        tasks = zip(by_chain, self.rng.spawn(len(by_chain)), strict=True)
        return np.array(self.workers.map(lambda task: likelihood.draw_indicators(*task), tasks))

    def _assessor(self, spec: Spec, classes: Array, advice: str) -> Assessor:
        exchanged, settings = None if spec.orderings else classes, self.settings
        return Assessor(
            self.model, spec, exchanged, settings.relabel, advice, settings.surplus_allowed
        )

    def _compiled(self, engine: str) -> Outcome:
        advice = _TRY_JUMPS if engine == "gibbs" else ""
        run = CompiledRun(
            self.settings,
            engine,
            self.given,
            lambda spec: self._assessor(spec, spec.classes, advice),
            self.rng,
            self.workers,
            self.progress,
        )
        return run(self.spec)

    def _by_nuts(self) -> Outcome:
        spec, model = self.spec, self.model
        compilable = self.unchanged and not unknown_priors(spec)
        density = None if compilable else MixtureDensity(model, spec.layout)
        starts = mixture_starts(model, spec, density, self.given, self.workers, self.rng)
        self.workers.rest()  # PyMC may fork, which is unsafe beside other threads
        many_rows = self._units.total >= _ROWS_PER_PARAMETER * spec.layout.n_parameters
        draws = self._nuts(starts, near_gaussian=many_rows).sample(
            self.settings.nuts_options,
            units=self._units if self._has_indicators else None,
            keep_z=self._keeps_indicators,
        )
        draws = self._tidied(draws)
        if density is not None:
            classes = spec.classes if self.unchanged else density.classes(self._probes(draws))
            return self._assessor(spec, classes, "")(draws)
        draws, diagnostics = self._assessor(spec, spec.classes, _TRY_JUMPS)(draws)
        if diagnostics.converged:
            quiet = Progress(shown=False)
            settings = Settings(2000, surplus_allowed=self.settings.surplus_allowed)
            check = replace(self, settings=settings, given=[{}] * 4, progress=quiet)
            reference, verdict = check._compiled("compiled")
            missed = (
                tuple(missed_regions(draws, reference, spec.layout)) if verdict.converged else ()
            )
            diagnostics = replace(diagnostics, problems=missed + diagnostics.problems)
        return draws, diagnostics

    def _tidied(self, draws: Draws) -> Draws:
        """Store z as small integers, and any parameter that is held fixed."""
        variables = self.spec.layout.variables
        first = [name for name in variables if name in draws.posterior]
        posterior = {name: draws.posterior[name] for name in (*first, *draws.posterior)}
        if self._keeps_indicators and self._units.counts is None:
            posterior["z"] = posterior["z"].astype(np.int8)
        constant = dict(draws.constant)
        for name in variables.keys() - posterior.keys() - draws.observed.keys():
            constant[name] = np.broadcast_to(current_value(self.model, name), variables[name].shape)
        dims = draws.dims | {name: variable.dims for name, variable in variables.items()}
        return replace(draws, posterior=posterior, constant=constant, dims=dims)

    def _probes(self, draws: Draws) -> list[Point]:
        picks = self.rng.integers(draws.stats["lp"].shape, size=(_SYMMETRY_PROBES, 2))
        return [{name: x[*pick] for name, x in draws.posterior.items()} for pick in picks]


def sample_spec(
    spec: Spec, settings: Settings, rng: np.random.Generator
) -> tuple[Draws, Diagnostics, MixtureRecord]:
    """Run the compiled engine on a posterior that has no PyMC model."""
    with Workers(settings.cores) as workers:
        given: list[Point] = [{}] * settings.chains
        job = MixtureJob(None, settings, given, rng, workers, Progress(shown=False), spec, True)
        return *job.run("compiled"), job.record()
