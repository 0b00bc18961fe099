import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from pymc_mixtures.families import Normal
from pymc_mixtures.kernels.likelihood import Weighing, split
from pymc_mixtures.layout import Layout, Part
from pymc_mixtures.likelihood import Likelihood


def setting(k, n, seed, spread=5.0):
    rng = np.random.default_rng(seed)
    params = {
        "w": rng.dirichlet(np.ones(k), 3),
        "mu": rng.normal(0, 3, (3, k)),
        "sigma": rng.lognormal(0, 1, (3, k)),
    }
    y = rng.normal(0, spread, n)
    log_joint = np.log(params["w"][..., None]) + stats.norm.logpdf(
        y, params["mu"][..., None], params["sigma"][..., None]
    )
    layout = Layout(k, (Part(Normal(), (0,), tuple(range(k))),), ("y",))
    return Likelihood(layout, y[:, None]), layout.pack(params), log_joint


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(1, 9), st.integers(1, 1100), st.integers(0, 99), st.sampled_from([1, 5, 1e4]))
def test_every_pass_equals_scipy_for_any_size_and_far_into_the_tails(k, n, seed, spread):
    likelihood, states, log_joint = setting(k, n, seed, spread)
    log_density, members = special.logsumexp(log_joint, axis=1), special.softmax(log_joint, axis=1)
    close = {"rtol": 1e-12, "atol": 1e-12}
    np.testing.assert_allclose(likelihood.log_joints(states), log_joint, **close)
    np.testing.assert_allclose(likelihood.log_densities(states), log_density, **close)
    np.testing.assert_allclose(likelihood.memberships(states), members, atol=1e-6)
    mean_density, mean_members = likelihood.averages(states)
    np.testing.assert_allclose(mean_density, special.logsumexp(log_density, 0, 1 / 3), **close)
    np.testing.assert_allclose(mean_members, members.mean(axis=0).T, atol=1e-9)


@pytest.mark.parametrize("k", [1, 2, 4])
def test_indicators_follow_the_memberships(k):
    likelihood, states, log_joint = setting(k, 300, seed=1)
    repeats = 5000
    z = likelihood.draw_indicators(np.repeat(states[:1], repeats, 0), np.random.default_rng(0))
    counts = (z[:, None] == np.arange(k)[:, None]).sum(axis=0)
    binomial = stats.binom(repeats, special.softmax(log_joint[0], axis=0))
    assert np.minimum(binomial.cdf(counts), binomial.sf(counts - 1)).min() > 1e-4 / counts.size


@pytest.mark.parametrize("count", [2, 40, 5000])
def test_counts_are_split_as_a_multinomial(count):
    chances, repeats = np.array([0.55, 0.05, 0.4]), 4096
    weighing = Weighing(
        np.outer(chances, np.ones(repeats)), *np.ones((2, repeats)), np.ones((1, 1))
    )
    numba.njit(lambda *arguments: split(*arguments))(
        np.full(repeats, float(count)), weighing, np.random.default_rng(0)
    )
    assert (weighing.shares.sum(axis=0) == count).all()
    for taken, chance in zip(weighing.shares, chances, strict=True):
        exact = stats.binom(count, chance)
        spread = exact.cdf(taken - 1) + np.random.default_rng(1).random(repeats) * exact.pmf(taken)
        assert stats.kstest(spread, "uniform").pvalue > 1e-4
