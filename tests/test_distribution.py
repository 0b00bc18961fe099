import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import pymc_mixtures as pmm

W, MU, SIGMA = np.array([0.5, 0.3, 0.2]), np.array([-2.0, 0.5, 6.0]), np.array([1.0, 0.2, 2.5])
MIXTURE = pmm.MixtureDistribution(W, "normal", mu=MU, sigma=SIGMA)
SCIPY = stats.Mixture(
    [stats.Normal(mu=m, sigma=s) for m, s in zip(MU, SIGMA, strict=True)], weights=W
)
Y = np.array([-40.0, -2.0, 0.4, 3.0, 50.0])


def test_density_cdf_and_quantiles_equal_scipys():
    np.testing.assert_allclose(MIXTURE.logpdf(Y), SCIPY.logpdf(Y), rtol=1e-12)
    np.testing.assert_allclose(MIXTURE.pdf(Y), SCIPY.pdf(Y), rtol=1e-11)
    np.testing.assert_allclose(MIXTURE.cdf(Y), SCIPY.cdf(Y), rtol=1e-10)
    q = np.array([1e-12, 0.01, 0.5, 0.79, 0.999])
    np.testing.assert_allclose(MIXTURE.ppf(q), SCIPY.icdf(q), rtol=1e-9)


def test_numbers_give_numbers_and_the_ends_are_exact():
    assert all(isinstance(f(0.3), float) for f in (MIXTURE.pdf, MIXTURE.cdf, MIXTURE.ppf))
    assert MIXTURE.ppf([0, 1]).tolist() == [-np.inf, np.inf]
    assert MIXTURE.cdf([-np.inf, np.inf]).tolist() == [0, 1]
    assert MIXTURE.pdf([-np.inf, np.inf]).tolist() == [0, 0]
    assert MIXTURE.pdf(np.zeros((2, 3))).shape == (2, 3)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1, 1.7e9)])
def test_quantiles_follow_units(scale, shift):
    moved = pmm.MixtureDistribution(W, mu=MU * scale + shift, sigma=SIGMA * scale)
    np.testing.assert_allclose((moved.ppf(0.3) - shift) / scale, MIXTURE.ppf(0.3), atol=1e-5)


def test_moments_equal_scipys():
    expected = SCIPY.mean(), SCIPY.variance(), SCIPY.skewness(), SCIPY.kurtosis() - 3
    np.testing.assert_allclose(MIXTURE.moments(), expected)
    assert (MIXTURE.mean(), MIXTURE.var(), MIXTURE.std() ** 2) == pytest.approx(
        (*expected[:2], expected[1])
    )


def test_simulation_draws_the_indicator_and_then_its_component():
    y, z = MIXTURE.simulate(5000, random_seed=0)
    assert stats.chisquare(np.bincount(z), 5000 * W).pvalue > 1e-4
    assert stats.kstest((y - MU[z]) / SIGMA[z], "norm").pvalue > 1e-4
    np.testing.assert_array_equal(MIXTURE.simulate(5000, random_seed=0).y, y)


def test_memberships_are_bayes_rule_even_where_densities_underflow():
    expected = special.softmax(np.log(W) + stats.norm.logpdf(1e3 * Y[:, None], MU, SIGMA), axis=1)
    found = MIXTURE.predict_proba(pd.Series(1e3 * Y, index=list("abcde")))
    np.testing.assert_allclose(found, expected)
    assert list(found.index) == list("abcde")


def test_the_complete_likelihood_splits_and_sums_to_the_observed_one():
    y, z = Y[1:4], np.array([0, 1, 1])
    total, conditional, weights = MIXTURE.complete_log_likelihood(y, z)
    assert conditional == pytest.approx(stats.norm.logpdf(y, MU[z], SIGMA[z]).sum())
    assert weights == pytest.approx(np.log(W[z]).sum())
    assert total == pytest.approx(conditional + weights)
    every = [
        MIXTURE.complete_log_likelihood(y, z).total for z in itertools.product(range(3), repeat=3)
    ]
    assert special.logsumexp(every) == pytest.approx(MIXTURE.log_likelihood(y))
    with pytest.raises(pmm.DataError, match="from 0 to 2"):
        MIXTURE.complete_log_likelihood(y, [0, 1, 3])


def test_a_zero_weight_and_a_common_variance_are_allowed():
    mixture = pmm.MixtureDistribution([0, 1], mu=[0, 5], variance=4)
    assert mixture.logpdf(1.0) == pytest.approx(stats.norm.logpdf(1, 5, 2))
    assert mixture.simulate(100, random_seed=0).z.all()
    assert mixture.predict_proba(0.0).tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("w", "params", "message"),
    [
        ([0.5, 0.6], {"mu": 0, "sigma": 1}, "sum to one"),
        ([-0.5, 1.5], {"mu": 0, "sigma": 1}, "non-negative"),
        (1.0, {"mu": 0, "sigma": 1}, "sequence of weights"),
        ([0.5, 0.5], {"mu": [0, 1, 2], "sigma": 1}, r"mu must be numbers of shape \(2,\)"),
        ([0.5, 0.5], {"mu": 0, "sigma": [1, 0]}, "sigma must be positive"),
        ([0.5, 0.5], {"mu": 0}, "needs a value for sigma"),
        ([0.5, 0.5], {"mu": 0, "sd": 1}, "names 'sd'"),
    ],
)
def test_bad_parameters_are_refused_by_name(w, params, message):
    with pytest.raises(ValueError, match=message):
        pmm.MixtureDistribution(w, "normal", **params)
