"""Mixtures of regressions, beside hand-written PyMC with nutpie and, for EM, beside flexmix."""

import tempfile
from pathlib import Path

import arviz as az
import numpy as np
import pymc as pm

import pymc_mixtures as pmm
from benchmarks.families import COLUMNS, SIZES, compare
from benchmarks.measuring import print_row, run_r, timed
from tests.study.cases import COEF, Case

FLEXMIX_FAMILIES = {"normal": "gaussian", "poisson": "poisson"}
FORMULA = "y ~ arm + x"


def ours(family, data, weights_formula):
    model = pmm.marginal_mixture(data, 2, family, formula=FORMULA, weights_formula=weights_formula)
    return pmm.sample(model, random_seed=0, progressbar=False).diagnostics.min_ess


def by_hand(family, data, weights_formula, draws):
    design = np.column_stack([np.ones(len(data)), data["arm"] == "b", data["x"]])
    with pm.Model() as model:
        eta = design @ pm.Normal("coef", 0, 5, shape=(2, 3)).T
        w = pm.Dirichlet("w", np.ones(2))
        if weights_formula:
            age = (data[["age"]] - data["age"].mean()).to_numpy()
            w = pm.math.softmax(
                pm.math.log(w) + age * pm.ZeroSumNormal("slope", 0.25, shape=2), axis=1
            )
        if family == "normal":
            components = pm.Normal.dist(
                eta, tau=pm.Gamma("tau", 2, pm.Gamma("rate", 0.2, 0.1), shape=2)
            )
        else:
            components = pm.Poisson.dist(pm.math.exp(eta))
        pm.Mixture("y", w, components, observed=data["y"].to_numpy())
    # nutpie refuses a start where any gradient is exactly zero, as at a prior's own centre.
    near = {"coef": COEF, "w": [0.4, 0.6], "tau": [4.0, 4.0], "rate": 0.7}
    initvals = {name: value for name, value in near.items() if name in model}
    start = {"initvals": initvals, "compile_kwargs": {"jitter_rvs": set()}}
    idata = pm.sample(
        draws, tune=min(draws, 400), chains=4, model=model, random_seed=0, quiet=True, **start
    )
    return min(float(ess.min()) for ess in az.ess(idata["posterior"].to_dataset()).values())


def our_maximum(family, data):
    """Return the log-likelihood, and the seconds that the factory and then EM take."""
    model, building = timed(lambda: pmm.marginal_mixture(data, 2, family, formula=FORMULA))
    estimate, climbing = timed(pmm.fit_em, model, 0)
    return estimate.log_likelihood, building, climbing


def flexmix(family, data, target):
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(path := Path(folder, "data.csv"))
        return run_r("flexmix", path, FLEXMIX_FAMILIES[family], 2, target)


def main(seed):
    print_row("Model", *COLUMNS)
    for family, weights in [("normal", None), ("poisson", None), ("normal", "~ age")]:
        for n in SIZES:
            data = Case(family, roles=("weights",) * bool(weights)).simulate(n, seed)
            name = family + ", weights by age" * bool(weights)
            print_row(name, n, *compare(ours, by_hand, family, data, weights))
    print_row("Family", "Rows", "Factory", "fit_em", "flexmix", "Its shortfall", "Ratio", "In all")
    for family in FLEXMIX_FAMILIES:
        for n in SIZES:
            data = Case(family).simulate(n, seed)
            best, building, seconds = np.median([our_maximum(family, data) for _ in range(3)], 0)
            theirs, reached = flexmix(family, data, best)
            ratios = theirs / seconds, theirs / (building + seconds)
            print_row(family, n, building, seconds, theirs, best - reached, *ratios)
