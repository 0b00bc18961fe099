"""The marginal likelihood of a mixture.

The posterior repeats itself under every labelling, and a sampler sees one or a few. So each state
is split into its *aligned* parameters, under the labelling that matches a pivot, and its *names*,
which say how its own labels differ. The proposal covers the aligned region and all names. It
thereby accounts for the K! labellings whether or not the draws visited them, and also when the
priors weigh them differently.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.replace import vectorize_graph
from scipy.special import gammaln

from pymc_mixtures.draws import Draws
from pymc_mixtures.errors import MixtureWarning
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.posterior.fit import MixtureFit
from pymc_mixtures.priors import Prior, TabledPrior
from pymc_mixtures.provenance import provenance_of
from pymc_mixtures.sampling.chain import Run
from pymc_mixtures.sampling.modes import pivot_of
from pymc_mixtures.sampling.sites import unknown_priors
from pymc_mixtures.sampling.target import Posterior
from pymc_mixtures.selection.bridge import Approximation, bridge
from pymc_mixtures.simulation import Seed, generator
from pymc_mixtures.spec import Spec
from pymc_mixtures.supports import Whitened
from pymc_mixtures.symbolic import INTERPRETED

_LEAST_DRAWS = 100  # in each chain
_ANY_NAMES = 0.1  # the share of proposals whose names are uniform
_DOUBTFUL_ERROR = 0.5


class Evidence(NamedTuple):
    """The log marginal likelihood, ``value``, and its Monte Carlo standard error, ``se``."""

    value: float
    se: float


def _log_arrangements(groups: Array) -> float:
    return float(gammaln(np.unique(groups, return_counts=True)[1] + 1).sum())


@dataclass(frozen=True)
class _Names:
    """A distribution on names that gives exchangeable components, ``classes``, equal chances."""

    seen: Array  # [draw, K]
    kinds: Array
    classes: Array

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        names = self.seen[rng.integers(len(self.seen), size=size)]
        rows = np.flatnonzero(rng.random(size) < _ANY_NAMES)
        for kind in np.unique(self.kinds):
            cells = np.ix_(rows, self.kinds == kind)
            names[cells] = rng.permuted(names[cells], axis=1)
        return names

    def log_probability(self, names: Array) -> Array:
        patterns = self.classes[np.concatenate([self.seen, names])].astype(np.int8)
        codes = np.unique(patterns.view(f"V{len(self.kinds)}").ravel(), return_inverse=True)[1]
        seen, asked = np.split(codes, [len(self.seen)])
        share = np.bincount(seen, minlength=codes.max() + 1)[asked] / len(seen)
        with np.errstate(divide="ignore"):
            usual = np.log((1 - _ANY_NAMES) * share) - _log_arrangements(self.classes)
        return np.logaddexp(usual, np.log(_ANY_NAMES) - _log_arrangements(self.kinds))


def _spec_of(fit: MixtureFit) -> Spec:
    """Return the fit's posterior, or say why its evidence cannot be had."""
    if not fit.is_of_a_mixture or fit.mixture.modified:
        raise ValueError(
            "log_evidence needs a normalised prior, and so a factory's model, unchanged. With a "
            "Potential, a flat prior or a constraint added, the prior does not integrate to one."
        )
    spec = fit.mixture.spec()
    if spec is None and fit.model is not None and (built := provenance_of(fit.model).spec):
        spec = replace(built, observations=fit.mixture.observations)
    if spec is None:
        raise ValueError("This fit no longer has its priors. Sample its model again.")
    for name, ordering in spec.orderings.items():
        if not spec.is_symmetric(ordering):
            raise ValueError(
                f"The prior of {name} is not normalised: it differs between the components, so "
                "ordering them cuts off an unknown share of it. Give one prior, or no ordering."
            )
    return spec


def _pymc_prior(prior: Prior, name: str, shape: tuple[int, ...]) -> Callable[[Array], Array]:
    value, values = pt.tensor(shape=shape), pt.tensor(shape=(None, *shape))
    log_density = pm.logp(prior.distribution(name, shape, ()), value).sum()
    return pm.compile([values], vectorize_graph(log_density, {value: values}), mode=INTERPRETED)


class _Integrand:
    """The unnormalised posterior over aligned free coordinates and names."""

    def __init__(self, spec: Spec, draws: Draws) -> None:
        layout, unknown = spec.layout, unknown_priors(spec)
        self._others, flat = {}, {}
        for name in unknown:
            variable, prior = layout.variables[name], spec.priors[name]
            classes = 0 if variable.shared else spec.classes[variable.components]
            self._others[name] = _pymc_prior(prior, name, variable.shape)
            flat[name] = TabledPrior.flat(prior, variable.shape, classes)
        self.posterior = posterior = Posterior(replace(spec, priors=spec.priors | flat))
        # The kernels sort the draws of an exchangeable model, whose evidence ordering leaves alone.
        constrained = len(posterior.target.labels.ascending) > 0
        self.classes = np.arange(layout.k) if constrained else spec.classes
        self._constant = posterior.log_constant * constrained + sum(
            np.linalg.slogdet(v.support.from_stored).logabsdet * (1 if v.shared else len(v.slots))
            for v in layout.variables.values()
            if isinstance(v.support, Whitened)
        )
        heights = draws.stats["lp"].ravel()
        values = draws.parameters(layout)
        values |= {name: np.concatenate(draws.posterior[name]) for name in spec.hyperparameters}
        states = posterior.with_values(np.tile(posterior.template, (len(heights), 1)), values)
        if not np.isfinite(states).all():
            raise ValueError("Some weights are too small to represent, as under a sparse prior.")
        self.pivot = pivot_of(posterior, Run(states, heights, 0.0))
        self.free, self.names = posterior.locate(self.pivot, states)

    @property
    def blocks(self) -> Array:
        """For each free coordinate, its component, or -1 if it has no single one."""
        sites = self.posterior.sites.sampling
        owners = self.posterior.target.terms["components"][sites["term"], sites["member"]]
        return np.repeat(np.where(sites["n_members"] > 1, -1, owners), sites["free_size"])

    def __call__(self, free: Array, names: Array, *, proposed: bool) -> Array:
        log_density, states = self.posterior.evaluate(free, names)
        possible = np.flatnonzero(log_density > -np.inf)
        if self._others:
            values = self.posterior.layout.unpack(states[possible])
            with np.errstate(all="ignore"):
                log_density[possible] += sum(f(values[name]) for name, f in self._others.items())
        if proposed:
            own, found = self.posterior.locate(self.pivot, states[possible])
            sites = self.posterior.sites.sampling
            angles = np.repeat(self.pivot.periods[sites["at"]] > 0, sites["free_size"])
            turned = (np.abs(own - free[possible])[:, angles] > 1).any(axis=1)
            log_density[possible[turned | (found != names[possible]).any(axis=1)]] = -np.inf
        return np.where(np.isnan(log_density), -np.inf, log_density) + self._constant


def estimate(fit: MixtureFit, rng: np.random.Generator) -> Evidence:
    """Bridge from a proposal fitted to one half of each chain to the other half, both ways."""
    spec, draws = _spec_of(fit), Draws.from_tree(fit.idata)
    chains, length = draws.stats["lp"].shape
    if length < _LEAST_DRAWS:
        raise ValueError(f"log_evidence needs {_LEAST_DRAWS} draws a chain; there are {length}.")
    integrand = _Integrand(spec, draws)
    free, names = integrand.free, integrand.names
    if not free.shape[1]:  # nothing to integrate over
        return Evidence(float(integrand(free[:1], names[:1], proposed=False)[0]), 0.0)
    halves = np.array_split(np.arange(len(free)).reshape(chains, length), 2, axis=1)
    results = []
    for learned, kept in (halves, halves[::-1]):
        shape = Approximation.fitted(free[learned.ravel()], integrand.blocks)
        naming = _Names(names[learned.ravel()], spec.layout.kinds, integrand.classes)
        own = free[kept.ravel()], names[kept.ravel()]
        fresh = shape.draw(kept.size, rng), naming.draw(kept.size, rng)
        at_draws, at_proposals = (
            integrand(*x, proposed=x is fresh)
            - shape.log_density(x[0])
            - naming.log_probability(x[1])
            for x in (own, fresh)
        )
        results.append(bridge(at_draws.reshape(kept.shape), at_proposals))
    values, errors = np.transpose(results)
    # Halves that disagree by more than their errors allow have mixed worse than these show.
    return Evidence(float(values.mean()), float(max(np.hypot(*errors), np.ptp(values)) / 2))


def log_evidence(fit: MixtureFit, random_seed: Seed = 0) -> Evidence:
    """Estimate the log marginal likelihood, log p(y), by bridge sampling.

    It counts every labelling, so an ordered model and its unordered twin have the same value.

    Parameters
    ----------
    fit : MixtureFit
        Of a factory's model, in either form and from any engine.
    random_seed : int or numpy.random.Generator, default 0

    Returns
    -------
    Evidence
        With ``.value`` and its standard error ``.se``.

    Raises
    ------
    ValueError
        If the prior is not known to be normalised: the model was changed, or it orders
        components whose priors differ.

    Warns
    -----
    MixtureWarning
        If the fit has not converged, or the standard error is above 0.5.

    Examples
    --------
    >>> y = pmm.load_dataset("faithful")["waiting"]
    >>> fit = pmm.sample(pmm.marginal_mixture(y, k=2), random_seed=1, progressbar=False)
    >>> round(pmm.log_evidence(fit).value)
    -1050
    """
    if not isinstance(fit, MixtureFit):
        raise TypeError(f"fit must be a MixtureFit, as sample returns; got {type(fit).__name__}.")
    evidence = estimate(fit, generator(random_seed))
    if not fit.diagnostics.converged or not evidence.se <= _DOUBTFUL_ERROR:
        cause = "it is imprecise" if fit.diagnostics.converged else "the fit has not converged"
        warnings.warn(
            f"The log evidence is {evidence.value:.2f} +- {evidence.se:.2f}, but {cause} and may "
            "be off by more than that. Sample more draws.",
            MixtureWarning,
            stacklevel=2,
        )
    return evidence
