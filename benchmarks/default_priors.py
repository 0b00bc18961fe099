"""Whether default fits cover the truth, agree with long runs, and warn when they should."""

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy import special, stats
from scipy.optimize import linear_sum_assignment

import pymc_mixtures as pmm
from benchmarks.measuring import print_row

SURPLUS = {"empty_component", "duplicate_components"}
QUIET = {"progressbar": False}
# Eight comparisons of equal posteriors exceed this once in 2,000 data sets.
DISAGREEMENT = 4.0


def simulate(rng):
    """Vary K, the rows, the separation, the imbalance, the ratio of scales and the units."""
    k, n, lightest = rng.choice([2, 3]), rng.choice([300, 1000, 5000]), rng.choice([0.02, 0.1, 0.3])
    w = rng.permutation([lightest, *(1 - lightest) * rng.dirichlet(np.full(k - 1, 10))])
    sigma, gaps = np.exp(rng.uniform(0, np.log(10), k)), rng.uniform(2.5, 8, k - 1)
    mu = np.append(0, (gaps * (sigma[1:] + sigma[:-1]) / 2).cumsum()) + rng.normal(0, 100)
    unit, z = 10 ** rng.uniform(-6, 6), rng.choice(k, n, p=w)
    truth = {"w": w, "mu": unit * mu, "sigma": unit * sigma}
    clear = gaps.min() > 4 and np.bincount(z, minlength=k).min() >= 10
    return rng.normal(truth["mu"][z], truth["sigma"][z]), truth, clear


def covered(fit, truth):
    """Match components to the true ones by their means, and test each 90% interval."""
    draws = fit.parameters()
    distances = np.abs(truth["mu"][:, None] - np.median(draws["mu"], axis=0))
    order = linear_sum_assignment(distances)[1]
    ends = {name: np.quantile(draws[name][:, order], [0.05, 0.95], axis=0) for name in truth}
    return {name: (low < truth[name]) & (truth[name] < high) for name, (low, high) in ends.items()}


def largest_difference(fit, reference, y):
    """Compare the density at eight rows, in Monte Carlo standard errors of a median's rank."""
    probes = np.quantile(y, [0.005, 0.02, 0.2, 0.4, 0.6, 0.8, 0.98, 0.995])[:, None, None, None]

    def densities(each):
        w, mu, sigma = (each.idata["posterior"][name].values for name in ("w", "mu", "sigma"))
        return special.logsumexp(stats.norm.logpdf(probes, mu, sigma), b=w, axis=-1)

    own, others = densities(fit), densities(reference)
    below = [(x < np.median(others, axis=(1, 2), keepdims=True)) * 1.0 for x in (own, others)]
    errors = np.hypot(*(array_stats.mcse(x) for x in below))
    return np.abs((below[0].mean(axis=(1, 2)) - 0.5) / errors).max()


def kinds(fit):
    return {problem.kind for problem in fit.diagnostics.problems}


def trial(number, rng):
    y, truth, clear = simulate(rng)
    model = pmm.marginal_mixture(y, len(truth["w"]))
    fit = pmm.sample(model, random_seed=rng, **QUIET)
    # The reference takes every row, and half its chains start at the truth.
    starts = [truth, None] * 2
    reference = pmm.sample(model, 4000, initvals=starts, compress=False, random_seed=rng, **QUIET)
    result = covered(fit, truth) | {
        "light": truth["w"] == 0.02,
        "converged": fit.diagnostics.converged,
        "disagrees": largest_difference(fit, reference, y) > DISAGREEMENT,
        "false surplus": bool(kinds(fit) & SURPLUS) if clear else None,
    }
    if number % 4 == 0:
        too_many = pmm.marginal_mixture(y, len(truth["w"]) + 1)
        result["missed surplus"] = (
            not kinds(pmm.sample(too_many, tune=300, random_seed=rng, **QUIET)) & SURPLUS
        )
    return result


def main(seed, sets=240):
    table = pd.DataFrame([trial(i, np.random.default_rng([seed, i])) for i in range(sets)])
    light = np.concatenate(table["light"])
    for name in ("w", "mu", "sigma"):
        hits = np.concatenate(table[name])
        print_row(
            f"90% intervals that cover {name}",
            hits.mean(),
            f"of 2% components: {hits[light].mean():.3f} of {light.sum()}",
            len(hits),
        )
    rates = {
        "called converged, yet disagree": table["disagrees"][table["converged"]],
        "called unconverged, yet agree": ~table["disagrees"][~table["converged"]],
        "clear components called surplus": table["false surplus"].dropna(),
        "a surplus component not flagged": table["missed surplus"].dropna(),
    }
    for name, events in rates.items():
        print_row(name, int(events.sum()), len(events))
