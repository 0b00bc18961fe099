"""The table of goals. Each function measures one data set, which ``make(simulate, n)`` draws."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm

import pymc_mixtures as pmm
from benchmarks import samplers, simulated
from benchmarks.measuring import in_new_process, peak_megabytes, require, run_r, timed
from benchmarks.samplers import ours

SAME_MAXIMUM = 0.1  # in log-likelihood


def _warm(y, k, family=None):
    pmm.sample(pmm.marginal_mixture(y[:5000], k, family), progressbar=False).loo()


def _own(result):
    return {"our seconds": result.seconds, "our ESS/s": result.rate, "our R-hat": result.rhat}


def normal(make, n, peer="bayesm"):
    y = make(simulated.normals, n)
    _warm(y, 3)
    own, theirs = ours(y, 3), getattr(samplers, peer)(y, 3)
    return _own(own) | {"their ESS/s": theirs.rate, "ratio": own.rate / theirs.rate}


def normal_million(make):
    """bayesm's effective draws per sweep are measured on 10,000 rows of the same mixture."""
    y = make(simulated.normals, 1_000_000)
    _warm(y, 3)
    own, small = ours(y, 3), samplers.bayesm(y[:10_000], 3)
    rate = small.ess / small.sweeps / samplers.bayesm_sweep_seconds(y, 3)
    return _own(own) | {"their ESS/s": rate, "ratio": own.rate / rate}


def _alone(y, k, family=None):
    _warm(y, k, family)
    return ours(y, k, partial(pmm.marginal_mixture, family=family)), peak_megabytes()


def _made_alone(make, simulate, n, k, family=None):
    return _alone(make(simulate, n), k, family)


def ten_million(make, family):
    require("sklearn")
    from sklearn.mixture import GaussianMixture

    simulate = simulated.counts if family == "poisson" else simulated.normals
    own, megabytes = in_new_process(_made_alone, make, simulate, 10_000_000, 3, family)
    seconds = timed(GaussianMixture(3, random_state=0).fit, make(simulate, 10_000_000))[1]
    return _own(own) | {"their seconds": seconds, "ratio": seconds / own.seconds, "MB": megabytes}


def mvnormal(make):
    y = make(partial(simulated.columns, d=5, k=4), 5000)
    _warm(y, 4)
    own, theirs = ours(y, 4), samplers.bayesm(y, 4)
    return _own(own) | {"their ESS/s": theirs.rate, "ratio": own.rate / theirs.rate}


def mvnormal_large(make):
    """Both run the same sweeps here, so bayesm is credited with our effective draws per sweep."""
    simulate = partial(simulated.columns, d=10, k=8)
    own, megabytes = in_new_process(_made_alone, make, simulate, 100_000, 8)
    rate = own.ess / own.sweeps / samplers.bayesm_sweep_seconds(make(simulate, 100_000), 8)
    return _own(own) | {"their ESS/s": rate, "ratio": own.rate / rate, "MB": megabytes}


def latent(make):
    y = make(simulated.normals, 200)
    ours(y, 3, pmm.latent_mixture)
    own, theirs = ours(y, 3, pmm.latent_mixture), samplers.pymc(y, 3, latent=True)
    return _own(own) | {"their ESS/s": theirs.rate, "ratio": own.rate / theirs.rate}


def _extend(sigma):
    pm.Normal("reported", sigma.mean(), pm.HalfNormal("noise", 0.3), observed=[0.9, 1.2, 1.1, 1.0])


def extended(make):
    y, models = make(simulated.normals, 10_000), []

    def build(y, k):
        with pmm.marginal_mixture(y, k) as model:
            _extend(model["sigma"])
        models.append(model)
        return model

    ours(y, 3, build, draws=10, tune=10)  # fills PyTensor's disk cache; the second run, theirs
    theirs = [samplers.pymc(y, 3, extend=_extend) for _ in range(2)][-1]
    own, refit = ours(y, 3, build), ours(y, 3, lambda *_: models[-1])
    ratios = {"ratio": own.rate / theirs.rate, "on a refit": refit.rate / theirs.rate}
    return _own(own) | {"their ESS/s": theirs.rate} | ratios


def _sklearn(y, k, attempt):
    require("sklearn")
    from sklearn.mixture import GaussianMixture

    mixture, seconds = timed(GaussianMixture(k, tol=1e-6, random_state=attempt).fit, y)
    return seconds, mixture.score(y) * len(y)


def _mclust(y, k, attempt):
    with tempfile.NamedTemporaryFile() as file:
        y.tofile(file.name)
        return run_r("mclust", file.name, *y.shape, k, 10.0 ** -(7 + attempt))


def em(make, peer):
    """A peer that falls short tries again, up to three times; only its last try is timed."""
    y = make(partial(simulated.columns, d=5, k=4), 100_000)
    pmm.fit_em(pmm.marginal_mixture(y[:2000], 4))
    estimate, own = timed(lambda: pmm.fit_em(pmm.marginal_mixture(y, 4), random_seed=0))
    for attempt in range(3):
        seconds, reached = {"sklearn": _sklearn, "mclust": _mclust}[peer](y, 4, attempt)
        if (shortfall := estimate.log_likelihood - reached) < SAME_MAXIMUM:
            break
    times = {"our seconds": own, "their seconds": seconds}
    return times | {"ratio": seconds / own, "their shortfall": shortfall}


def _predicting(make, method, n):
    y = make(simulated.normals, n)
    _warm(y, 3)
    fit = pmm.sample(pmm.marginal_mixture(y, 3), random_seed=0, progressbar=False)
    before = peak_megabytes()
    return timed(getattr(fit, method))[1], peak_megabytes() - before


def prediction(make, method):
    (tenth, _), (whole, extra) = (
        in_new_process(_predicting, make, method, n) for n in (10**5, 10**6)
    )
    return {"our seconds": whole, "over 100,000 rows": whole / tenth, "extra MB": extra}


def two_cores(make):
    y = make(partial(simulated.columns, d=5, k=4), 30_000)
    _warm(y, 4)
    one, two = (ours(y, 4, cores=cores).seconds for cores in (1, 2))
    return {"our seconds": two, "ratio": one / two}


def many(make):
    table = pd.DataFrame({"y": make(simulated.normals, 200_000)[:, 0]})
    table["group"] = np.arange(len(table)) // 200
    result, seconds = timed(pmm.fit_many, table, "group", 3, random_seed=0, progressbar=False)
    converged = sum(fit.diagnostics.converged for fit in result.fits.values())
    return {"our seconds": seconds, "converged": converged}


def command(_):
    program = Path(sys.executable).with_name("pymc-mixtures")
    runs = (timed(subprocess.run, [program, x], capture_output=True) for x in ("--help", "fit"))
    return {"our seconds": max(seconds for _, seconds in runs)}


# Name: the function, and the most data sets of each kind that are worth its time.
GOALS = {
    **{f"normal-{n}": (partial(normal, n=n), 9) for n in (200, 1000, 10_000)},
    "normal-million": (normal_million, 2),
    "jags-200": (partial(normal, n=200, peer="jags"), 2),
    "jags-1000": (partial(normal, n=1000, peer="jags"), 1),
    **{f"{f}-ten-million": (partial(ten_million, family=f), 1) for f in ("normal", "poisson")},
    "mvnormal-5000": (mvnormal, 2),
    "mvnormal-100000": (mvnormal_large, 1),
    "latent": (latent, 1),
    "extended": (extended, 1),
    **{f"em-{peer}": (partial(em, peer=peer), 2) for peer in ("sklearn", "mclust")},
    **{m: (partial(prediction, method=m), 1) for m in ("predict_proba", "log_density", "loo")},
    "two-cores": (two_cores, 1),
    "many": (many, 1),
    "command": (command, 1),
}
