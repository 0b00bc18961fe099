import os

import matplotlib
import matplotlib.pyplot as plt
import pytest

import pymc_mixtures as pmm
from tests.support import sample, two_groups

matplotlib.use("agg")
# Without cached bytecode, every process that a test starts would take 8 s to import PyMC.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="session")
def marginal_fit():
    return sample(pmm.marginal_mixture(two_groups(), 2))


@pytest.fixture(scope="session")
def latent_fit():
    return sample(pmm.latent_mixture(two_groups(), 2), random_seed=1)
