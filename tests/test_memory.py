import subprocess
import sys

import numpy as np
import pytest

import pymc_mixtures as pmm
from pymc_mixtures import memory
from tests.support import sample, two_groups

CAPPED = """
import resource, sys, time, tracemalloc, warnings
import numpy as np, psutil
import pymc_mixtures as pmm
from pymc_mixtures.memory import sampling_bytes

def cost(n, d, draws):
    rng = np.random.default_rng(0)
    y = rng.normal(size=(n, d)) + 7 * rng.integers(3, size=(n, 1))
    tracemalloc.start()
    started = time.process_time()
    fit = pmm.sample(pmm.marginal_mixture(y, 3), draws, random_seed=0, progressbar=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return time.process_time() - started, peak, sampling_bytes(fit.mixture.layout, n, 4 * draws)

warnings.simplefilter("ignore")
n, d, draws, more_rows = map(int, sys.argv[1:])
cost(n, d, draws)
cap = psutil.Process().memory_info().vms + 1_500_000_000
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
print(*cost(n, d, draws), *cost(n * more_rows, d, draws * 10 // more_rows))
try:
    cost(n, d, 10**7)
except ValueError as error:
    print(error)
"""


def test_a_fit_too_large_for_the_machine_is_refused_before_it_starts():
    with pytest.raises(ValueError, match=r"would need about [\d,.]+ GB.*fewer draws"):
        sample(pmm.marginal_mixture(two_groups(), 2), 10**11)


def test_results_too_large_for_what_is_free_are_refused(marginal_fit, monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 1e9)
    for too_large in (
        lambda: marginal_fit.simulate(10**8),
        lambda: marginal_fit.predict_draws(draws=10**6),
    ):
        with pytest.raises(ValueError, match=r"1\.0 GB are free"):
            too_large()


def test_data_that_need_transposing_are_refused_by_their_columns():
    with pytest.raises(pmm.DataError, match="5,000 columns, above the limit of 2,000"):
        pmm.marginal_mixture(np.ones((3, 5000)), 2, "poisson")


@pytest.mark.slow
@pytest.mark.parametrize(
    "sizes", [(300_000, 1, 1000, 10), (5000, 4, 1000, 10), (500, 8, 2000, 1)], ids=str
)
def test_under_a_cap_ten_times_the_size_takes_at_most_ten_times_the_memory(sizes):
    command = [sys.executable, "-c", CAPPED, *map(str, sizes)]
    costs, refusal = subprocess.run(
        command, capture_output=True, text=True, check=True
    ).stdout.splitlines()
    print(f"seconds, peak and estimate, for {sizes} and for ten times that: {costs}")
    _, small, _, _, large, estimate = map(float, costs.split())
    assert large < 11 * small
    assert estimate / 3 < large < estimate
    assert "GB are free" in refusal
