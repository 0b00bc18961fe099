"""Effective draws per second of Normal mixtures, beside bayesm's rnmixGibbs on the same cores.

Run with ``uv run python benchmarks/against_bayesm.py``. It needs R and bayesm (on Debian,
``apt-get install r-cran-bayesm``).
"""

import argparse
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
from scipy import stats
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import pymc_mixtures as pmm
from pymc_mixtures.parallel import available_cores

CHAINS = 4
# Longer runs than our default 1,000 draws, so that bayesm is not held back by its fixed costs.
DRAWS, BURN_IN = 4000, 500
# Neighbouring means lie this many of their pooled standard deviations apart.
SEPARATIONS = {"overlapping": (3.0, 3.8), "separated": (5.0, 7.0)}


def simulate(n, separation, rng):
    w, sigma = rng.dirichlet(np.full(3, 15)), rng.uniform(0.7, 1.5, 3)
    gaps = rng.uniform(*separation, 2) * (sigma[1:] + sigma[:-1]) / 2
    z = rng.choice(3, n, p=w)
    return rng.normal(np.append(0, gaps.cumsum())[z], sigma[z])[:, None], 3


def simulate_columns(n, separation, rng, d=5, k=4):
    """Means at the corners of a randomly turned simplex, under covariances about the identity."""
    corners = stats.ortho_group.rvs(d, random_state=rng)[:k] * rng.uniform(*separation) / np.sqrt(2)
    factors = np.linalg.cholesky(stats.wishart(3 * d, np.eye(d) / (3 * d)).rvs(k, random_state=rng))
    z = rng.choice(k, n, p=rng.dirichlet(np.full(k, 15)))
    return corners[z] + np.einsum("nab,nb->na", factors[z], rng.normal(size=(n, d))), k


def worst(w, mu, cov):
    """The least bulk ESS and the largest R-hat among draws ``[chain, draw, component, ...]``."""
    lower = cov[..., *np.tril_indices(cov.shape[-1])]
    draws = np.concatenate([x.reshape(*x.shape[:2], -1) for x in (w, mu, lower)], axis=-1)
    return az.ess(draws).min(), az.rhat(draws).max()


def ours(y, k, seed):
    started = time.perf_counter()
    fit = pmm.sample(pmm.marginal_mixture(y, k), random_seed=seed, progressbar=False)
    seconds = time.perf_counter() - started
    draws = {name: values.values for name, values in fit.idata["posterior"].items()}
    cov = draws["cov"] if "cov" in draws else draws["sigma"][..., None, None] ** 2
    return seconds, *worst(draws["w"], draws["mu"], cov)


def bayesm(y, k, seed):
    """Time sampling, relabelling and diagnostics; R's start and the files are not timed."""
    with tempfile.TemporaryDirectory() as folder:
        data, out = Path(folder, "data.csv"), Path(folder, "draws")
        np.savetxt(data, y, delimiter=",")
        settings = [k, CHAINS, available_cores(), DRAWS, BURN_IN, seed]
        command = ["Rscript", Path(__file__).with_name("bayesm.R"), data, *map(str, settings), out]
        seconds = float(subprocess.run(command, capture_output=True, check=True).stdout)
        draws = np.fromfile(out).reshape(CHAINS, DRAWS, -1)
    started, d = time.perf_counter(), y.shape[1]
    w, rest = draws[..., :k], draws[..., k:].reshape(CHAINS, DRAWS, k, -1)
    if d == 1:
        order = rest[..., 0].argsort(axis=-1)
    else:  # match each chain's means to the first chain's
        means = rest[..., :d].mean(axis=1)
        order = np.array([linear_sum_assignment(cdist(means[0], m))[1] for m in means])[:, None]
    w, rest = np.take_along_axis(w, order, 2), np.take_along_axis(rest, order[..., None], 2)
    root = rest[..., d:].reshape(CHAINS, DRAWS, k, d, d)
    ess, rhat = worst(w, rest[..., :d], np.linalg.inv(root.mT @ root) if d > 1 else root**-2)
    return seconds + time.perf_counter() - started, ess, rhat


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[200, 1000, 10_000])
    parser.add_argument("--repeats", type=int, default=5, help="data sets of each kind and size")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--columns", action="store_true", help="d=5 and K=4, not d=1 and K=3")
    options = parser.parse_args()
    warnings.simplefilter("ignore", pmm.MixtureWarning)
    rng, rows = np.random.default_rng(options.seed), []
    make = simulate_columns if options.columns else simulate
    for seed in range(2):  # warm the caches
        ours(*make(2000, SEPARATIONS["overlapping"], rng), seed)
    for n in options.sizes:
        for kind, separation in SEPARATIONS.items():
            for seed in range(options.repeats):
                data, row = make(n, separation, rng), {"n": n, "data": kind}
                for sampler in (ours, bayesm):
                    seconds, ess, rhat = sampler(*data, seed)
                    name = sampler.__name__
                    row |= {f"{name} s": seconds, f"{name} ESS/s": ess / seconds}
                    row[f"{name} converged"] = rhat <= 1.01
                rows.append(row | {"ratio": row["ours ESS/s"] / row["bayesm ESS/s"]})
    table = pd.DataFrame(rows)
    how = {name: "sum" if "converged" in name else "median" for name in table.columns[2:]}
    both = pd.concat([table, table.assign(data="all")])
    print(both.groupby(["n", "data"]).agg(how).round(2).to_string())


if __name__ == "__main__":
    main()
