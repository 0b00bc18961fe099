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

import pymc_mixtures as pmm
from pymc_mixtures.parallel import available_cores

CHAINS, K = 4, 3
# Longer runs than our default 1,000 draws, so that bayesm is not held back by its fixed costs.
DRAWS, BURN_IN = 4000, 500
# Neighbouring means lie this many of their pooled standard deviations apart.
SEPARATIONS = {"overlapping": (3.0, 3.8), "separated": (5.0, 7.0)}


def simulate(n, separation, rng):
    w, sigma = rng.dirichlet(np.full(K, 15)), rng.uniform(0.7, 1.5, K)
    gaps = rng.uniform(*separation, K - 1) * (sigma[1:] + sigma[:-1]) / 2
    z = rng.choice(K, n, p=w)
    return rng.normal(np.append(0, gaps.cumsum())[z], sigma[z])


def worst(draws):
    """The least bulk ESS and the largest R-hat of ``draws[chain, draw, parameter]``."""
    return az.ess(draws).min(), az.rhat(draws).max()


def ours(y, seed):
    started = time.perf_counter()
    fit = pmm.sample(pmm.marginal_mixture(y, K), random_seed=seed, progressbar=False)
    seconds = time.perf_counter() - started
    posterior = fit.idata["posterior"]
    return seconds, *worst(np.concatenate([posterior[v] for v in ("w", "mu", "sigma")], axis=-1))


def bayesm(y, seed):
    """Time sampling, sorting by mean, and diagnostics; R's start and the files are not timed."""
    with tempfile.TemporaryDirectory() as folder:
        data, out = Path(folder, "data.csv"), Path(folder, "draws")
        np.savetxt(data, y)
        settings = [K, CHAINS, available_cores(), DRAWS, BURN_IN, seed]
        command = ["Rscript", Path(__file__).with_name("bayesm.R"), data, *map(str, settings), out]
        seconds = float(subprocess.run(command, capture_output=True, check=True).stdout)
        draws = np.fromfile(out).reshape(CHAINS, DRAWS, -1)
    started = time.perf_counter()
    w, mu, sigma = draws[..., :K], draws[..., K::2], 1 / draws[..., K + 1 :: 2]
    order = mu.argsort(axis=-1)
    ess, rhat = worst(
        np.concatenate([np.take_along_axis(x, order, -1) for x in (w, mu, sigma)], -1)
    )
    return seconds + time.perf_counter() - started, ess, rhat


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[200, 1000, 10_000])
    parser.add_argument("--repeats", type=int, default=5, help="data sets of each kind and size")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore", pmm.MixtureWarning)
    rng, rows = np.random.default_rng(options.seed), []
    for seed in range(2):  # warm the caches
        ours(simulate(2000, SEPARATIONS["overlapping"], rng), seed)
    for n in options.sizes:
        for kind, separation in SEPARATIONS.items():
            for seed in range(options.repeats):
                y, row = simulate(n, separation, rng), {"n": n, "data": kind}
                for sampler in (ours, bayesm):
                    seconds, ess, rhat = sampler(y, seed)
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
