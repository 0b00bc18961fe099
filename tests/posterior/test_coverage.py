import numpy as np
import pytest

from pymc_mixtures.draws import Draws
from pymc_mixtures.posterior.coverage import missed_regions


def draws_with_a_minor_mode(share, seed):
    rng = np.random.default_rng(seed)
    mu = rng.normal([0, 10], 1, (4, 1000, 2))
    mu[..., 1] -= 6 * (rng.random((4, 1000)) < share)
    posterior = {"w": rng.dirichlet([5, 5], (4, 1000)), "mu": rng.permuted(mu, axis=-1)}
    return Draws(posterior | {"sigma": np.ones_like(mu)}, {}, {}, {})


@pytest.mark.parametrize(("share", "kinds"), [(0.025, []), (0.0, ["several_modes"])])
def test_a_region_that_every_chain_misses_is_reported(share, kinds, marginal_fit):
    layout = marginal_fit.mixture.layout
    found, reference = draws_with_a_minor_mode(share, 0), draws_with_a_minor_mode(0.025, 1)
    assert [problem.kind for problem in missed_regions(found, reference, layout)] == kinds
