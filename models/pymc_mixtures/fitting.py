"""The one wrapper: choose an engine, start the chains, sample, relabel and diagnose."""

import warnings
from typing import Any, Literal

import numpy as np
import pymc as pm

from pymc_mixtures.errors import MixtureWarning
from pymc_mixtures.jobs import Job, MixtureJob
from pymc_mixtures.parallel import Workers
from pymc_mixtures.posterior.fit import MixtureFit
from pymc_mixtures.provenance import Provenance, provenance_of
from pymc_mixtures.sampling.initvals import Initvals, per_chain
from pymc_mixtures.sampling.progress import Progress
from pymc_mixtures.sampling.sites import unknown_priors
from pymc_mixtures.settings import Settings
from pymc_mixtures.simulation import Seed, generator

type Engine = Literal["auto", "compiled", "gibbs", "nuts"]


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
    compress: bool = True,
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
        Warm-up draws per chain. By default NUTS takes 1000, or 300 given many rows. The other
        engines take what the posterior needs,
        repeating a run that mixed too slowly with more moves per draw.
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
    compress : bool, default True
        Lets the compiled engine replace thousands of rows of one column by a few hundred counted
        values. It checks the result against all rows, and keeps the error below a tenth of the
        Monte Carlo error.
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
    settings = Settings(
        draws, tune, chains, cores, engine, relabel, compress, nuts_options=nuts_options
    )
    fit = sample_silently(model, settings, generator(random_seed), progressbar, initvals)
    for problem in fit.diagnostics.problems:
        warnings.warn(str(problem), MixtureWarning, stacklevel=2)
    return fit


def sample_silently(
    model: pm.Model,
    settings: Settings,
    rng: np.random.Generator,
    progressbar: bool = False,
    initvals: Initvals = None,
) -> MixtureFit:
    """Do what `sample` does, and leave the warnings to the caller."""
    provenance = provenance_of(model)
    engine = _choose_engine(settings.engine, provenance, settings.nuts_options)
    given = per_chain(initvals, settings.chains, model, provenance.spec)
    with Workers(settings.cores) as workers, Progress(progressbar) as progress:
        arguments = (model, settings, given, rng, workers, progress)
        spec, unchanged = provenance
        job = Job(*arguments) if spec is None else MixtureJob(*arguments, spec, unchanged)
        result, diagnostics = job.run(engine)
    return MixtureFit(result.to_tree(), engine, diagnostics, job.record(), model)


def _choose_engine(engine: str, provenance: Provenance, nuts_options: dict[str, Any]) -> str:
    if provenance.spec is None:
        obstacle = "the model did not come from a factory"
    elif not provenance.unchanged:
        obstacle = "the model was changed or copied after the factory built it"
    elif unknown := unknown_priors(provenance.spec):
        obstacle = (
            f"it does not know the prior of {unknown[0]}, {provenance.spec.priors[unknown[0]]}"
        )
    elif nuts_options:
        obstacle = f"{next(iter(nuts_options))} is an option of NUTS"
    else:
        return "compiled" if engine == "auto" else engine
    if engine not in ("auto", "nuts"):
        raise ValueError(f"The {engine} engine cannot be used: {obstacle}. Use engine='nuts'.")
    return "nuts"
