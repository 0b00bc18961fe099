"""Run pymc-mixtures beside its peers, on the same data and cores."""

import argparse
import platform
import warnings
from functools import partial

import numpy as np
import pandas as pd

from benchmarks import choosing_k, default_priors, families, penguins, regression, start_up
from benchmarks.goals import GOALS
from benchmarks.measuring import MissingPeerError, print_row
from benchmarks.simulated import SEPARATIONS
from pymc_mixtures.parallel import available_cores

FURTHER = {
    "families": families.main,
    "regression": regression.main,
    "choosing-k": choosing_k.timings,
    "true-k": choosing_k.recovery,
    "default-priors": default_priors.main,
    "penguins": penguins.main,
    "start-up": start_up.main,
}


def _make(seed, separation, simulate, n):
    return simulate(n, separation, np.random.default_rng(seed))


def measure(name, seed, repeats):
    """Print each measure's median: for overlapping data, separated data, and both."""
    function, most = GOALS[name]
    results = {
        (kind, i): function(partial(_make, [seed, i, number], separation))
        for number, (kind, separation) in enumerate(SEPARATIONS.items())
        for i in range(min(repeats, most))
    }
    table = pd.DataFrame.from_dict(results, orient="index").astype(float)
    for what, values in table.items():
        how = "max" if "R-hat" in what or "MB" in what else "median"
        print_row(name, what, *values.groupby(level=0).agg(how).round(4), float(values.agg(how)))


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[*GOALS, *FURTHER], default=[*GOALS, *FURTHER])
    parser.add_argument("--repeats", type=int, default=3, help="data sets of each kind, at most")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print(f"{available_cores()} cores, {platform.machine()}, Python {platform.python_version()}")
    print_row("Work", "Measure", *SEPARATIONS, "all")
    for name in options.only:
        try:
            if name in GOALS:
                measure(name, options.seed, options.repeats)
            else:
                FURTHER[name](options.seed)
        except MissingPeerError as error:
            print(f"Skipped {name}: {error}")


if __name__ == "__main__":
    main()
