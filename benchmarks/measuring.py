"""Timing, peak memory, and which peers are installed."""

import importlib.util
import resource
import shutil
import subprocess
import time
import warnings
from functools import cache
from pathlib import Path

import loky
import numpy as np

import pymc_mixtures as pmm

SCRIPTS = Path(__file__).with_name("peers")


class MissingPeerError(Exception):
    """A comparison needs software that is not installed."""


@cache
def _is_installed(peer):
    if peer == "sklearn":
        return importlib.util.find_spec(peer) is not None
    command = ["Rscript", "-e", f"library({peer})"]
    return shutil.which("Rscript") and not subprocess.run(command, capture_output=True).returncode


def require(peer):
    if not _is_installed(peer):
        source = "PyPI: scikit-learn" if peer == "sklearn" else f"Debian: r-cran-{peer}"
        raise MissingPeerError(f"{peer} is not installed ({source})")


def run_r(peer, *arguments):
    """Return the numbers that a peer's script prints."""
    require(peer)
    command = ["Rscript", SCRIPTS / f"{peer}.R", *map(str, arguments)]
    return np.array(subprocess.run(command, capture_output=True, check=True).stdout.split(), float)


def timed(function, *arguments, **options):
    started = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - started


def peak_megabytes():
    """The most memory that this process has held, imports included."""
    status = Path("/proc/self/status")  # unlike rusage, it forgets the parent's peak
    if status.exists():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1e3
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def in_new_process(function, *arguments):
    quiet = {"initializer": warnings.simplefilter, "initargs": ("ignore", pmm.MixtureWarning)}
    with loky.ProcessPoolExecutor(1, **quiet) as pool:
        return pool.submit(function, *arguments).result()


def print_row(*cells):
    """Print a line of a Markdown table, with numbers to three digits."""

    def text(cell):
        if not isinstance(cell, float):
            return f"{cell:,}" if isinstance(cell, int) else str(cell)
        return f"{cell:,.0f}" if abs(cell) >= 100 else f"{cell:.{4 if 1 < cell < 1.1 else 3}g}"

    print(f"| {' | '.join(map(text, cells))} |", flush=True)
