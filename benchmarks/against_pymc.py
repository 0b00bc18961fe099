"""Effective draws per second of every family, beside the same model hand-written in PyMC.

Run from the project's root with ``uv run python -m benchmarks.against_pymc``. PyMC's nutpie is
started at the true parameters, and has compiled each model once before it is timed.
"""

import argparse
import time
import warnings

import arviz as az
import numpy as np
import pymc as pm

import pymc_mixtures as pmm
from benchmarks.hand_written import NAMES, model_of
from tests.families.table import CASES


def timed(function, *arguments):
    started = time.perf_counter()
    return function(*arguments), time.perf_counter() - started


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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--families", nargs="+", default=NAMES, choices=NAMES)
    parser.add_argument("--sizes", type=int, nargs="+", default=[300, 10_000])
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| Family | Rows | Our seconds | Our ESS/s | PyMC's seconds | PyMC's ESS/s | Ratio |")
    for name in options.families:
        for n in options.sizes:
            y = CASES[name].simulate(n, options.seed)[0]
            ours(name, y), by_hand(name, y, 10)
            (ess, seconds), (their_ess, theirs) = (
                timed(ours, name, y),
                timed(by_hand, name, y, 1000),
            )
            rate, their_rate = ess / seconds, their_ess / theirs
            print(
                f"| {name} | {n:,} | {seconds:.2f} | {rate:,.0f} | {theirs:.1f} "
                f"| {their_rate:,.0f} | {rate / their_rate:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
