"""Normal mixtures by each sampler, timed from the data to the diagnostics."""

import tempfile
from pathlib import Path
from typing import NamedTuple

import arviz as az
import numpy as np
import pymc as pm
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import pymc_mixtures as pmm
from benchmarks.hand_written import location, precision
from benchmarks.measuring import run_r, timed
from pymc_mixtures.parallel import available_cores

CHAINS = 4
# Longer runs than our default 1,000 draws, so that bayesm is not held back by its fixed costs.
DRAWS, BURN_IN = 4000, 500


class Result(NamedTuple):
    seconds: float
    ess: float
    rhat: float
    sweeps: float = np.nan

    @property
    def rate(self):
        return self.ess / self.seconds


def worst(w, mu, cov):
    """The least bulk ESS and the largest R-hat among draws ``[chain, draw, component, ...]``."""
    lower = cov[..., *np.tril_indices(cov.shape[-1])]
    draws = np.concatenate([x.reshape(*x.shape[:2], -1) for x in (w, mu, lower)], axis=-1)
    return float(az.ess(draws).min()), float(az.rhat(draws).max())


def worst_by_mean(w, mu, variance):
    order = mu.argsort(axis=-1)
    w, mu, variance = (np.take_along_axis(x, order, -1) for x in (w, mu, variance))
    return worst(w, mu, variance[..., None, None])


def ours(y, k, build=pmm.marginal_mixture, **options):
    fit, seconds = timed(
        lambda: pmm.sample(build(y, k), random_seed=0, progressbar=False, **options)
    )
    draws = {name: values.values for name, values in fit.idata["posterior"].items()}
    spread = draws["sigma"] if "sigma" in draws else draws["mu"]
    cov = draws["cov"] if "cov" in draws else spread[..., None, None] ** 2
    sweeps = fit.idata["posterior"].attrs.get("sweeps_per_draw", np.nan) * draws["w"][..., 0].size
    return Result(seconds, *worst(draws["w"], draws["mu"], cov), sweeps)


def _from_r(peer, y, k, draws, burn_in):
    """R's start and the files are not timed."""
    with tempfile.TemporaryDirectory() as folder:
        data, out = Path(folder, "data"), Path(folder, "draws")
        y.astype(float).tofile(data)
        settings = [*y.shape, k, CHAINS, available_cores(), draws, burn_in]
        (seconds,) = run_r(peer, data, out, *settings)
        return np.fromfile(out).reshape(CHAINS, draws, -1), float(seconds)


def bayesm_sweep_seconds(y, k, sweeps=20):
    """The time of one sweep with both cores busy, less what a run costs to set up."""
    short, long = (_from_r("bayesm", y, k, n, 1)[1] for n in (2, 2 + sweeps))
    return (long - short) / (CHAINS * sweeps)


def bayesm(y, k):
    (draws, seconds), d = _from_r("bayesm", y, k, DRAWS, BURN_IN), y.shape[1]
    w, rest = draws[..., :k], draws[..., k:].reshape(CHAINS, DRAWS, k, -1)

    def diagnose():
        if d == 1:
            return worst_by_mean(w, rest[..., 0], rest[..., 1] ** -2)
        means = rest[..., :d].mean(axis=1)  # match each chain's to the first chain's
        order = np.array([linear_sum_assignment(cdist(means[0], m))[1] for m in means])[:, None]
        own = np.take_along_axis(rest, order[..., None], 2)
        root = own[..., d:].reshape(CHAINS, DRAWS, k, d, d)
        return worst(np.take_along_axis(w, order, 2), own[..., :d], np.linalg.inv(root.mT @ root))

    verdict, diagnosing = timed(diagnose)
    return Result(seconds + diagnosing, *verdict, CHAINS * DRAWS)


def jags(y, k):
    draws, seconds = _from_r("rjags", y, k, 1000, BURN_IN)
    mu, tau, w = np.split(draws, 3, axis=-1)
    verdict, diagnosing = timed(worst_by_mean, w, mu, 1 / tau)
    return Result(seconds + diagnosing, *verdict)


def pymc(y, k, latent=False, extend=None):
    """The default sampler on a hand-written model, started at the maximum of the likelihood."""
    y, best = y[:, 0], pmm.fit_em(pmm.marginal_mixture(y, k), random_seed=0).params
    starts = {"w": best["w"], "mu": best["mu"], "tau": best["sigma"] ** -2}

    def fit():
        with pm.Model():
            w, mu, tau = pm.Dirichlet("w", np.ones(k)), location(y, k=k), precision(y, k=k)
            options = {}
            if latent:
                z = pm.Categorical("z", w, shape=len(y))
                pm.Normal("y", mu[z], tau=tau[z], observed=y)
                starts["z"] = np.abs(y[:, None] - best["mu"]).argmin(axis=1)
            else:
                pm.NormalMixture("y", w, mu, tau=tau, observed=y)
                options["compile_kwargs"] = {"jitter_rvs": set()}
            if extend:
                extend(tau**-0.5)
            options |= {"chains": CHAINS, "cores": available_cores(), "initvals": starts}
            draws = pm.sample(random_seed=0, quiet=True, **options)["posterior"]
        return worst_by_mean(draws["w"].values, draws["mu"].values, 1 / draws["tau"].values)

    verdict, seconds = timed(fit)
    return Result(seconds, *verdict)
