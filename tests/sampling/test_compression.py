import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import pymc_mixtures as pmm
from pymc_mixtures.sampling import compression
from pymc_mixtures.sampling.binning import first_edges, gauss_nodes
from tests.support import assert_same_mean, draws, groups, kinds, quick_for, sample

RNG = np.random.default_rng(0)
CASES = {
    "overlapping": (groups((0, 1, 8000), (3, 1, 12_000)), "normal", 2),
    "spike": (groups((0, 100, 19_800), (20, 0.001, 200)), "normal", 2),
    "heavy tails": (np.r_[RNG.standard_t(1, 5000), 30 + RNG.standard_t(2, 5000)], "student_t", 2),
    "outliers": (np.r_[groups((0, 1, 8000), (6, 1, 12_000)), 1e4, -3e3, 500, 7e3], "normal", 3),
}


def scipys_log_likelihood(y, counts, posterior, at):
    w, mu, sigma = (posterior[name].values[at] for name in ("w", "mu", "sigma"))
    dist = (
        stats.t(posterior["nu"].values[at], mu, sigma)
        if "nu" in posterior
        else stats.norm(mu, sigma)
    )
    return (counts * np.log(dist.pdf(y[:, None]) @ w)).sum()


@pytest.mark.parametrize("case", CASES)
def test_the_error_is_below_a_tenth_of_the_monte_carlo_error(case, monkeypatch):
    y, family, k = CASES[case]
    checked, error = [], compression.Sketch.error
    monkeypatch.setattr(compression.Sketch, "error", lambda s, x: checked.append(s) or error(s, x))
    fit = sample(pmm.marginal_mixture(y, k, family))
    posterior, (nodes, counts) = fit.idata["posterior"], checked[-1].spec.observations.values.T
    assert posterior.attrs["compressed_rows"] == len(nodes) < 1000
    assert "compressed" in repr(fit.diagnostics)
    errors = [
        scipys_log_likelihood(nodes, counts, posterior, at)
        - scipys_log_likelihood(y, 1, posterior, at)
        for at in itertools.product(range(4), range(7, 1000, 100))
    ]
    assert np.std(errors) < 0.1 / np.sqrt(fit.diagnostics.min_ess)


@quick_for(CASES, ["spike"])
def test_the_posterior_is_that_of_all_rows(name):
    y, family, k = CASES[name]
    model = pmm.marginal_mixture(y, k, family)
    compressed, whole = sample(model), sample(model, compress=False)
    assert "compressed_rows" not in whole.idata["posterior"].attrs
    for variable in ("w", "mu", "sigma"):
        assert_same_mean(draws(compressed, variable), draws(whole, variable))
    assert_same_mean(*(fit.idata["sample_stats/lp"].values for fit in (compressed, whole)))


def test_bins_that_hide_a_spike_are_refined(monkeypatch):
    monkeypatch.setattr(compression, "first_edges", lambda y: np.linspace(0, len(y), 9).astype(int))
    fit = sample(pmm.marginal_mixture(groups((0, 10, 9000), (3, 0.01, 1000)), 2))
    assert fit.idata["posterior"].attrs["compressed_rows"] > 16
    np.testing.assert_allclose(draws(fit, "sigma").mean(axis=(0, 1)), [10, 0.01], rtol=0.1)


def test_compression_that_stays_inexact_is_abandoned(monkeypatch):
    monkeypatch.setattr(compression, "tolerance", lambda _: 1e-14)
    fit = sample(pmm.marginal_mixture(CASES["overlapping"][0][:3000], 2), 200)
    assert "all rows were used" in repr(fit.diagnostics)
    assert "compressed_rows" not in fit.idata["posterior"].attrs


def test_a_tie_among_many_rows_is_named_with_its_count():
    fit = sample(pmm.latent_mixture(np.r_[groups((0, 1, 4500)), np.full(500, 7.0)], 2), 200)
    assert kinds(fit)[-1] == "collapsed_component"
    assert "value 7, which occurs 500 times" in repr(fit.diagnostics)
    assert (draws(fit, "z")[..., 4500:] == 1).all()


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(0, 2**32), st.sampled_from([0, 1e9]), st.sampled_from([None, 1, 3]))
def test_the_nodes_keep_the_count_mean_and_variance(seed, shift, decimals):
    y = np.random.default_rng(seed).standard_t(3, 3000)
    y = np.sort(y if decimals is None else y.round(decimals)) + shift
    nodes, counts = gauss_nodes(y, first_edges(y))
    assert (counts == counts.round()).all()
    repeated = np.repeat(nodes.ravel(), counts.ravel().astype(int))
    assert len(repeated) == len(y)
    assert (repeated - shift).mean() == pytest.approx((y - shift).mean(), abs=1e-3)
    assert repeated.std() == pytest.approx(y.std(), rel=1e-2)
