"""The one wrapper: choose an engine, start the chains, sample, relabel and diagnose."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pymc as pm

from pymc_mixtures.draws import Draws
from pymc_mixtures.errors import MixtureWarning
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.likelihood import Likelihood
from pymc_mixtures.parallel import Workers
from pymc_mixtures.posterior.assessment import Assessor
from pymc_mixtures.posterior.diagnostics import MIN_ESS, Diagnostics
from pymc_mixtures.posterior.fit import MixtureFit
from pymc_mixtures.posterior.record import MixtureRecord
from pymc_mixtures.provenance import DATA, OBS, Provenance, current_value, provenance_of
from pymc_mixtures.sampling import initvals as starting_values
from pymc_mixtures.sampling import nuts
from pymc_mixtures.sampling.compiled import CompiledSampler
from pymc_mixtures.sampling.indicator_step import terms_informing_z
from pymc_mixtures.sampling.initvals import Initvals, Point
from pymc_mixtures.sampling.model_density import ModelDensity
from pymc_mixtures.sampling.modes import survey
from pymc_mixtures.sampling.nuts_starts import Starts, mixture_starts
from pymc_mixtures.sampling.progress import Progress
from pymc_mixtures.sampling.target import Posterior, unknown_priors
from pymc_mixtures.simulation import Seed
from pymc_mixtures.spec import Spec, whole_number

type Engine = Literal["auto", "compiled", "gibbs", "nuts"]

ENGINES = ("auto", "compiled", "gibbs", "nuts")
MAX_STORED_INDICATORS = 100_000_000
_SYMMETRY_PROBES = 8
_TRY_JUMPS = "engine='compiled' jumps between modes and weighs them."


def sample(
    model: pm.Model,
    draws: int = 1000,
    *,
    tune: int | None = None,
    chains: int = 4,
    cores: int | None = None,
    engine: Engine = "auto",
    random_seed: Seed = None,
    progressbar: bool = True,
    initvals: Initvals = None,
    relabel: bool = True,
    **nuts_options: Any,
) -> MixtureFit:
    """Sample a mixture's posterior, undo label switching, and check the result.

    Parameters
    ----------
    model : pymc.Model
        From `marginal_mixture` or `latent_mixture`, changed or not. Any other model is sampled
        and diagnosed, but not relabelled.
    draws : int, default 1000
        Draws kept per chain.
    tune : int, optional
        Warm-up draws per chain. By default NUTS takes 1000, and the other engines take what
        the posterior needs, repeating a run that mixed too slowly with more moves per draw.
    chains : int, default 4
    cores : int, optional
        Chains to run at once; all cores by default. It does not affect the result.
    engine : {"auto", "compiled", "gibbs", "nuts"}
        ``"auto"`` picks ``"compiled"``, unless the model was changed, has a prior that the
        engine does not know, or comes with ``nuts_options``.
    random_seed : int or numpy.random.Generator, optional
    progressbar : bool, default True
    initvals : dict or list of dict, optional
        Starting values by variable, for all chains or for each. By default chains are spread
        over the modes that many runs of EM find.
    relabel : bool, default True
        False keeps the sampler's labels, and diagnoses the draws as they are.
    **nuts_options
        For `pymc.sample`, such as ``target_accept``.

    Returns
    -------
    MixtureFit

    Warns
    -----
    MixtureWarning
        For each problem in ``fit.diagnostics.problems``.

    Examples
    --------
    >>> y = pmm.load_dataset("galaxies")["velocity"]
    >>> fit = pmm.sample(pmm.marginal_mixture(y, k=3), random_seed=1, progressbar=False)
    >>> fit.engine, fit.diagnostics.converged
    ('compiled', True)
    """
    if not isinstance(model, pm.Model):
        raise TypeError(
            f"model must be a pm.Model, as marginal_mixture returns; got {type(model).__name__}."
        )
    draws, chains = whole_number(draws, "draws", least=1), whole_number(chains, "chains", least=1)
    tune = None if tune is None else whole_number(tune, "tune", least=0)
    cores = None if cores is None else whole_number(cores, "cores", least=1)
    nuts.check_options(nuts_options)
    provenance = provenance_of(model)
    chosen = _choose_engine(engine, provenance, nuts_options)
    given = starting_values.per_chain(initvals, chains, model, provenance.spec)
    rng = np.random.default_rng(random_seed)

    with Workers(cores) as workers, Progress(progressbar) as progress:
        job = _Job(model, provenance, draws, tune, given, relabel, rng, workers, progress)
        result, diagnostics = job.nuts(nuts_options) if chosen == "nuts" else job.compiled(chosen)
    for problem in diagnostics.problems:
        warnings.warn(str(problem), MixtureWarning, stacklevel=2)
    return MixtureFit(result.to_tree(), chosen, diagnostics, job.record(), model)


def _choose_engine(engine: str, provenance: Provenance, nuts_options: dict[str, Any]) -> str:
    if engine not in ENGINES:
        raise ValueError(f"Unknown engine {engine!r}. Choose from: {', '.join(ENGINES)}.")
    if provenance.spec is None:
        obstacle = "the model did not come from a factory"
    elif not provenance.unchanged:
        obstacle = "the model was changed or copied after the factory built it"
    elif unknown := unknown_priors(provenance.spec):
        obstacle = f"it does not know the prior of {unknown[0]}, {provenance.spec.priors[unknown[0]]}"
    elif nuts_options:
        obstacle = f"{next(iter(nuts_options))} is an option of NUTS"
    else:
        return "compiled" if engine == "auto" else engine
    if engine not in ("auto", "nuts"):
        raise ValueError(f"The {engine} engine cannot be used: {obstacle}. Use engine='nuts'.")
    return "nuts"


@dataclass(frozen=True)
class _Job:
    """One call of `sample`, with its arguments checked."""

    model: pm.Model
    provenance: Provenance
    draws: int
    tune: int | None
    given: list[Point]
    relabel: bool
    rng: np.random.Generator
    workers: Workers
    progress: Progress

    @property
    def _has_indicators(self) -> bool:
        spec = self.provenance.spec
        return spec is not None and spec.form == "latent" and self.model["z"] in self.model.free_RVs

    def _indicators_fit(self, spec: Spec) -> bool:
        return len(self.given) * self.draws * spec.observations.n <= MAX_STORED_INDICATORS

    def record(self) -> MixtureRecord | None:
        """Return what the fit keeps of the model."""
        spec, unchanged = self.provenance
        informed = not unchanged and self._has_indicators and len(terms_informing_z(self.model)) > 1
        return spec and MixtureRecord.of(spec, modified=not unchanged, z_has_other_evidence=informed)

    def _assessor(self, classes: Array | None, advice: str) -> Assessor:
        spec = self.provenance.spec
        relabels = self.relabel and spec is not None and spec.ordering is None
        return Assessor(self.model, spec, classes if relabels else None, advice)

    def compiled(self, engine: str) -> tuple[Draws, Diagnostics]:
        """Run the compiled or the gibbs engine."""
        spec = self.provenance.spec
        assert spec is not None
        posterior = Posterior(spec)
        landscape = survey(posterior, self.workers, self.rng)
        starts = [
            starting_values.apply(point, start, posterior)
            for point, start in zip(self.given, landscape.starts(len(self.given), self.rng), strict=True)
        ]
        sampler = CompiledSampler(
            landscape, starts, self.rng, self.workers, self.progress, jumps=engine == "compiled"
        )
        sampler.warm_up(self.tune, self.draws)
        assess = self._assessor(spec.classes, _TRY_JUMPS if engine == "gibbs" else "")
        dims = {name: variable.dims for name, variable in spec.layout.variables.items()}
        dims |= {"y": (OBS,), "z": (OBS,)}
        observed = {"y": spec.observations.values[:, 0]}
        can_converge = self.tune is None and len(starts) * self.draws >= 2 * MIN_ESS
        while True:
            states, log_posterior = sampler.run(self.draws)
            variables, stats = posterior.variables(states), {"lp": log_posterior}
            result, diagnostics = assess(Draws(variables, stats, observed, dims, attrs=sampler.settings))
            if diagnostics.converged or not (can_converge and self.relabel and sampler.intensify(states)):
                break
        if self._has_indicators and self._indicators_fit(spec):
            result = replace(result, posterior=result.posterior | {"z": self._indicators(result, posterior.likelihood)})
        return result, self._noting_omitted_z(result, diagnostics)

    def _indicators(self, result: Draws, likelihood: Likelihood) -> Array:
        """Draw z given each kept draw, which makes the pairs draws from the joint posterior."""
        assert self.provenance.spec is not None
        by_chain = np.split(result.states(self.provenance.spec.layout), len(self.given))
        jobs = zip(by_chain, self.rng.spawn(len(by_chain)), strict=True)
        return np.array(self.workers.map(lambda job: likelihood.draw_indicators(*job), jobs))

    def _noting_omitted_z(self, result: Draws, diagnostics: Diagnostics) -> Diagnostics:
        if not self._has_indicators or "z" in result.posterior:
            return diagnostics
        note = (
            f"z was not kept, since rows x draws exceed {MAX_STORED_INDICATORS:,}. "
            "predict_proba() gives its posterior probabilities."
        )
        return replace(diagnostics, notes=(*diagnostics.notes, note))

    def nuts(self, options: dict[str, Any]) -> tuple[Draws, Diagnostics]:
        """Run the nuts engine."""
        (spec, unchanged), model = self.provenance, self.model
        starts, density, keep_z = Starts(self.given, {}), None, True
        if spec is not None:
            if not unchanged or unknown_priors(spec):
                density = ModelDensity(model, spec.layout.k)
            starts = mixture_starts(model, spec, density, self.given, self.workers, self.rng)
            keep_z = not unchanged or self._indicators_fit(spec)
        tune = nuts.DEFAULT_TUNE if self.tune is None else self.tune
        run = nuts.NutsRun(model, starts, self.draws, tune, self.workers.cores, self.rng, self.progress)
        result = run.sample(options, has_indicators=self._has_indicators, keep_z=keep_z)
        if spec is None:
            return self._assessor(None, "")(result)

        result = self._tidied(result, spec)
        classes = spec.classes if unchanged or density is None else density.classes(self._probes(result))
        result, diagnostics = self._assessor(classes, _TRY_JUMPS if density is None else "")(result)
        return result, self._noting_omitted_z(result, diagnostics)

    def _tidied(self, result: Draws, spec: Spec) -> Draws:
        """Store z as small integers, the data once, and any parameter that is held fixed."""
        posterior = dict(result.posterior)
        if "z" in posterior:
            posterior["z"] = posterior["z"].astype(np.int8)
        constant = {name: x for name, x in result.constant.items() if name != DATA}
        dims = dict(result.dims)
        for name, variable in spec.layout.variables.items():
            if name not in posterior and name not in result.observed:
                constant[name] = np.broadcast_to(current_value(self.model, name), variable.shape)
            dims[name] = variable.dims
        return replace(result, posterior=posterior, constant=constant, dims=dims)

    def _probes(self, result: Draws) -> list[Point]:
        chains = self.rng.integers(len(self.given), size=_SYMMETRY_PROBES)
        draws = self.rng.integers(self.draws, size=_SYMMETRY_PROBES)
        return [
            {name: values[chain, draw] for name, values in result.posterior.items()}
            for chain, draw in zip(chains, draws, strict=True)
        ]
