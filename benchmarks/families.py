"""Effective draws per second of every family, beside the same model hand-written in PyMC.

nutpie is started at the true parameters, and has compiled each model once before it is timed.
"""

import arviz as az
import numpy as np
import pymc as pm

import pymc_mixtures as pmm
from benchmarks.hand_written import NAMES, model_of
from benchmarks.measuring import print_row, timed
from tests.families.table import CASES

SIZES = (300, 10_000)
COLUMNS = ("Rows", "Our seconds", "Our ESS/s", "PyMC's seconds", "PyMC's ESS/s", "Ratio")


def compare(ours, by_hand, *given):
    """Warm both up, and return the cells after the first of `COLUMNS`."""
    ours(*given), by_hand(*given, 10)
    (ess, seconds), (their_ess, theirs) = timed(ours, *given), timed(by_hand, *given, 1000)
    return seconds, ess / seconds, theirs, their_ess / theirs, ess / seconds / (their_ess / theirs)


def ours(name, y):
    return pmm.sample(CASES[name].model(y), random_seed=0, progressbar=False).diagnostics.min_ess


def by_hand(name, y, draws):
    case, model = CASES[name], model_of(name, y)
    truth = {"w": case.w, **{key: np.array(value, float) for key, value in case.params.items()}}
    if matrices := [truth[key] for key in ("cov", "scale") if key in truth]:
        truth["tau"] = np.linalg.inv(matrices[0])
    elif "sigma" in truth:
        truth["tau"] = truth["sigma"] ** -2
    free = {rv.name for rv in model.free_RVs}
    idata = pm.sample(
        draws,
        tune=min(draws, 400),
        chains=4,
        model=model,
        initvals={key: value for key, value in truth.items() if key in free},
        compile_kwargs={"jitter_rvs": set()},
        random_seed=0,
        quiet=True,
    )
    return min(float(ess.min()) for ess in az.ess(idata["posterior"].to_dataset()).values())


def main(seed):
    print_row("Family", *COLUMNS)
    for name in NAMES:
        for n in SIZES:
            print_row(name, n, *compare(ours, by_hand, name, CASES[name].simulate(n, seed)[0]))
