"""Seconds for the galaxies fit after the import: with an empty Numba cache, then with it filled."""

import os
import subprocess
import sys
import tempfile

FIT = """
import time
import pymc_mixtures as pmm
started = time.perf_counter()
y = pmm.load_dataset("galaxies")["velocity"]
pmm.sample(pmm.marginal_mixture(y, 3), random_seed=0, progressbar=False).predict_proba()
print(f"{time.perf_counter() - started:.2f} s")
"""


def main(_):
    with tempfile.TemporaryDirectory() as cache:
        for run in ("first ever", "later process"):
            print(f"{run}: ", end="", flush=True)
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            subprocess.run([sys.executable, "-c", FIT], env=environment, check=True)
