"""Maximum likelihood, by the EM that also starts the chains."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm

from pymc_mixtures.distribution import MixtureDistribution
from pymc_mixtures.errors import MixtureWarning
from pymc_mixtures.kernels.em import Stopping
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.layout import COMPONENT
from pymc_mixtures.memory import require_for_sampling
from pymc_mixtures.observations import Observations
from pymc_mixtures.parallel import Workers
from pymc_mixtures.posterior import prediction
from pymc_mixtures.posterior.relabelling import location_order
from pymc_mixtures.provenance import provenance_of
from pymc_mixtures.reports import reported_arrays
from pymc_mixtures.sampling.em import Effort, find_maxima
from pymc_mixtures.sampling.stand_ins import with_stand_in_priors
from pymc_mixtures.sampling.target import Posterior
from pymc_mixtures.simulation import Seed, generator
from pymc_mixtures.spec import Spec
from pymc_mixtures.structure import whole_number
from pymc_mixtures.units import Units

_SEARCH = Stopping(tolerance=1e-3, cycles=25)
_FINISH = Stopping(tolerance=1e-7, cycles=2000)
_STARTS, _FINALISTS = 48, 4


@dataclass(frozen=True, repr=False)
class EMFit:
    """The result of `fit_em`.

    Attributes
    ----------
    params : dict of arrays
        The estimates under the model's names, with components in ascending location unless the
        model is ordered otherwise.
    log_likelihood : float
    n_parameters : int
    bic : float
        -2 log_likelihood + n_parameters log(rows); lower is better.
    icl : float
        ``bic`` less twice the summed log of each row's largest membership.
    converged : bool
    degenerate : bool
        Whether a component has collapsed, here and at every other maximum that was found.
    distribution : MixtureDistribution
        The fitted mixture, for densities and simulation.
    """

    params: dict[str, Array]
    log_likelihood: float
    n_parameters: int
    bic: float
    icl: float
    converged: bool
    degenerate: bool
    distribution: MixtureDistribution
    _training: Observations

    def predict_proba(self, data: Any = None) -> Any:
        """Return memberships at the estimates, for new rows or by default the training rows."""
        return self.distribution.predict_proba(self._training if data is None else data)

    def predict(self, data: Any = None) -> Any:
        """Return each row's most probable component."""
        members = self.predict_proba(data)
        if isinstance(members, np.ndarray):
            return pd.Index(self.distribution.component_names).to_numpy()[members.argmax(axis=1)]
        return members.idxmax(axis="columns").rename(COMPONENT)

    def __repr__(self) -> str:
        with np.printoptions(precision=5):
            estimates = [f"{name} = {value}" for name, value in self.params.items()]
        heading = (
            f"EMFit: log-likelihood {self.log_likelihood:.3f}, {self.n_parameters} parameters, "
            f"BIC {self.bic:.2f}, ICL {self.icl:.2f}"
        )
        return "\n".join([heading, *estimates])


def fit_em(model: pm.Model, random_seed: Seed = None, *, starts: int = _STARTS) -> EMFit:
    """Maximise a mixture's likelihood by accelerated EM from many starts. Priors play no part.

    Parameters
    ----------
    model : pymc.Model
        From `marginal_mixture` or `latent_mixture`, unchanged.
    random_seed : int or numpy.random.Generator, optional
    starts : int, default 48

    Returns
    -------
    EMFit
        The highest maximum at which no component has collapsed.

    Warns
    -----
    MixtureWarning
        If every maximum has a collapsed component, or EM has not converged.

    Examples
    --------
    >>> y = pmm.load_dataset("faithful")["waiting"]
    >>> estimate = pmm.fit_em(pmm.marginal_mixture(y, k=2, shared=["sigma"]), random_seed=1)
    >>> round(estimate.log_likelihood, 2), estimate.n_parameters
    (-1034.0, 4)
    """
    spec, unchanged = provenance_of(model) if isinstance(model, pm.Model) else (None, False)
    if spec is None or not unchanged:
        raise ValueError("fit_em needs a model from marginal_mixture or latent_mixture, unchanged.")
    fit = maximise(spec, generator(random_seed), whole_number(starts, "starts", least=1))
    if fit.degenerate:
        warnings.warn(
            "collapsed_component: at every maximum found, a component sits on tied values or on "
            "a few rows, so the log-likelihood overstates the fit. Fit fewer components.",
            MixtureWarning,
            stacklevel=2,
        )
    if not fit.converged:
        warnings.warn(
            "not_converged: EM was still rising when it stopped.", MixtureWarning, stacklevel=2
        )
    return fit


def maximise(
    spec: Spec, rng: np.random.Generator, starts: int = _STARTS, cores: int | None = None
) -> EMFit:
    """Do what `fit_em` does, and leave the warnings to the caller."""
    require_for_sampling(spec.layout, spec.observations.n, 0)
    posterior = Posterior(with_stand_in_priors(replace(spec, priors={})))
    with Workers(cores) as workers:
        maxima = find_maxima(
            posterior, Effort(starts, _FINALISTS, _SEARCH, _FINISH, strict=True), workers, rng
        )
    best = next((m for m in maxima if not m.collapsed), maxima[0])
    layout, rows = spec.layout, spec.observations
    order = location_order(layout, layout.unpack(best.state[None]), layout.kinds)
    state = posterior.in_order(posterior.permuted(best.state, order))
    params = layout.unpack(state)
    log_densities, members = prediction.averages(layout, rows.values, state[None])
    units = Units(layout, rows.values)
    counts = units.repeats
    log_likelihood = float(counts[counts > 0] @ log_densities[counts > 0])
    n = rows.n if units.row_counts is None else units.row_counts.sum()
    bic = -2 * log_likelihood + layout.n_parameters * float(np.log(n))
    return EMFit(
        params | reported_arrays(layout, params),
        log_likelihood,
        layout.n_parameters,
        bic,
        bic - 2 * float(np.nansum(counts * np.log(members.max(axis=1)))),
        best.converged,
        best.collapsed,
        MixtureDistribution.from_layout(layout, params),
        rows,
    )
