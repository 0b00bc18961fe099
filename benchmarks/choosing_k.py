"""How often `select_k` and `infer_k` find the true K, and how long they and `relabel` take."""

import numpy as np
import pandas as pd
from scipy import stats

import pymc_mixtures as pmm
from benchmarks import samplers
from benchmarks.measuring import timed

PUBLISHED = [0.061, 0.128, 0.182, 0.199, 0.160, 0.109, 0.071, 0.040]
QUIET = {"progressbar": False}
# SciPy's distribution for a component at position t, where neighbours are about 1 apart.
FAMILIES = {
    "normal": lambda t: stats.norm(5 * t),
    "student_t": lambda t: stats.t(5, 7 * t),
    "lognormal": lambda t: stats.lognorm(0.3, scale=np.exp(1.5 * t)),
    "gamma": lambda t: stats.gamma(12, scale=np.exp(1.5 * t)),
    "weibull": lambda t: stats.weibull_min(4, scale=np.exp(1.5 * t)),
    "beta": lambda t: stats.beta(10 + 25 * t, 100 - 25 * t),
    "von_mises": lambda t: stats.vonmises(12, 1.5 * t - 2),
    "poisson": lambda t: stats.poisson((1.5 + 2.5 * t) ** 2),
    "negative_binomial": lambda t: stats.nbinom(20, 20 / (20 + 4 * 4**t)),
    "mvnormal": lambda t: stats.multivariate_normal([4 * t, 4 * (t % 2), 0]),
}


def simulate(family, k, n, rng):
    sizes = rng.multinomial(n, rng.dirichlet(np.full(k, 10)))
    places = np.cumsum(rng.uniform(0.9, 1.1, k)) - 0.9
    parts = [
        FAMILIES[family](t).rvs(m, random_state=rng) for t, m in zip(places, sizes, strict=True)
    ]
    return np.concatenate(parts)


def recovery(seed, sets=50):
    """Cycle through the families and K = 1 to 4, at 300 rows."""
    rows, rng = [], np.random.default_rng(seed)
    for i in range(sets):
        family, k = [*FAMILIES][i % len(FAMILIES)], 1 + (i + i // len(FAMILIES)) % 4
        y, row = simulate(family, k, 300, rng), {"family": family, "k": k}
        for method in (pmm.select_k, pmm.infer_k):
            result, seconds = timed(method, y, family=family, random_seed=rng, **QUIET)
            row |= {method.__name__: result.best_k, f"{method.__name__} s": round(seconds, 1)}
        rows.append(row)
    table = pd.DataFrame(rows)
    print(table.to_string())
    for name in ("select_k", "infer_k"):
        right, ones = table[name] == table["k"], table["k"] == 1
        print(f"{name}: {right.sum()} of {sets}; K=1 in {right[ones].sum()} of {ones.sum()}")


def timings(seed):
    rng = np.random.default_rng(seed)
    galaxies = pmm.load_dataset("galaxies")["velocity"]
    for repeat in range(4):  # the first warms the caches
        options = {"random_seed": rng, **QUIET}
        inferred, inferring = timed(pmm.infer_k, galaxies, priors="richardson-green", **options)
        error = np.abs(inferred.k_posterior.loc[3:10] - PUBLISHED).max()
        y = simulate("normal", 3, 1000, rng)
        selecting, single = (
            timed(pmm.select_k, y, **options)[1],
            samplers.pymc(y[:, None], 3).seconds,
        )
        model = pmm.latent_mixture(simulate("normal", 5, 1000, rng), 5)
        starts = [{"mu": 5.0 * rng.permutation(5)} for _ in range(4)]
        raw = pmm.sample(model, initvals=starts, relabel=False, **options).idata
        methods = ("order", "pivot", "ecr", "stephens")
        relabelling = {name: round(timed(pmm.relabel, raw, name)[1], 2) for name in methods}
        if repeat:
            print(f"galaxies: {inferring:.1f} s, largest error {error:.3f}")
            print(f"select_k: {selecting:.1f} s; one hand-written fit: {single:.1f} s")
            print(f"relabel: {relabelling}")
