"""Data that break mixture software, under default settings."""

import numpy as np
import pymc as pm
import pytest
from scipy import optimize, special, stats
from scipy.differentiate import hessian

import pymc_mixtures as pmm
from tests.support import assert_mean, assert_same_mean, draws, groups, kinds, sample, two_groups


def means(fit, name):
    return draws(fit, name).mean(axis=(0, 1))


def fit_to(y, k, **options):
    return sample(pmm.marginal_mixture(y, k), **options)


@pytest.mark.parametrize(
    "specs",
    [[(0, 1, 100), (1000, 1, 100)], [(0, 0.01, 300), (50, 10, 300)]],
    ids=["far", "unequal"],
)
def test_the_prior_does_not_swamp_the_components_scale(specs):
    fit = fit_to(groups(*specs), 2)
    np.testing.assert_allclose(means(fit, "sigma"), [sd for _, sd, _ in specs], rtol=0.2)
    assert not fit.diagnostics.problems


@pytest.mark.parametrize("repeats", [1, 40])
def test_a_stray_value_gets_a_component_of_its_own_and_is_flagged(repeats):
    y = groups((-3, 1, 120 * repeats), (3, 1, 180 * repeats))
    fit = fit_to(np.append(y, 1e6), 3)
    np.testing.assert_allclose(means(fit, "mu")[:2], [-3, 3], atol=0.3)
    np.testing.assert_allclose(means(fit, "sigma")[:2], 1, rtol=0.2)
    assert kinds(fit) == ["empty_component"]


def test_a_spike_of_ties_keeps_a_positive_width_and_is_named():
    fit = fit_to(np.append(groups((0, 1, 180)), [7.0] * 20), 2)
    assert_mean(draws(fit, "w"), np.array([181, 21]) / 202)
    assert 1e-9 < draws(fit, "sigma").min() < 1e-2
    (problem,) = fit.diagnostics.problems
    assert problem.kind == "collapsed_component"
    assert "value 7, which occurs 20 times" in problem.cause


def test_rounding_does_not_collapse_components():
    fit = fit_to(np.append(groups((5, 0.15, 39)).round(1), 2.0), 2)
    assert 0.08 < means(fit, "sigma")[1] < 0.25
    heights = fit_to(groups((163, 6, 5000), (177, 7, 5000)).round(), 2)
    np.testing.assert_allclose(means(heights, "sigma"), [6, 7], rtol=0.1)
    assert not heights.diagnostics.problems


@pytest.mark.parametrize("engine", ["compiled", pytest.param("nuts", marks=pytest.mark.slow)])
@pytest.mark.parametrize("factory", [pmm.marginal_mixture, pmm.latent_mixture])
@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1, 1.7e9)])
def test_units_change_nothing_but_units(marginal_fit, factory, engine, scale, shift):
    fit = sample(factory(two_groups() * scale + shift, 2), engine=engine, random_seed=2)
    assert fit.diagnostics.converged
    assert_same_mean((draws(fit, "mu") - shift) / scale, draws(marginal_fit, "mu"))
    assert_same_mean(draws(fit, "sigma") / scale, draws(marginal_fit, "sigma"))
    np.testing.assert_array_equal(fit.predict(), marginal_fit.predict())


def test_surplus_components_are_kept_and_finite():
    fit = fit_to(two_groups(), 6)
    assert draws(fit, "mu").shape[-1] == 6
    assert np.isfinite(fit.summary()).all(axis=None)
    assert np.isfinite(fit.log_density()).all()


def test_overlapping_groups_give_a_wide_interval():
    low, high = np.quantile(
        draws(fit_to(groups((0, 1, 100), (2, 1, 300)), 2), "w")[..., 0], [0.025, 0.975]
    )
    assert low < 0.25 < high
    assert high - low > 0.2


def test_components_that_differ_only_in_scale_are_told_apart():
    fit = fit_to(groups((0, 1, 300), (0, 6, 200)), 2)
    assert fit.diagnostics.converged
    np.testing.assert_allclose(np.sort(means(fit, "sigma")), [1, 6], rtol=0.2)


def mirrored_groups():
    """Three equal groups, symmetric about zero, so that K=2 has two modes of equal mass."""
    half = groups((10, 1, 100), (0, 1, 50))
    return np.concatenate([half, -half])


def test_jumps_weigh_equal_rival_modes_equally():
    fit = fit_to(mirrored_groups(), 2)
    assert fit.diagnostics.converged
    assert_mean(draws(fit, "mu").sum(axis=-1) > 0, 0.5)


def test_jumps_weigh_unequal_rival_modes_as_importance_sampling_does():
    y = np.append(mirrored_groups(), 10.0)
    priors = {"mu": pm.Normal.dist(0, 10), "sigma": pm.LogNormal.dist(0, 2)}

    def log_posterior(x):
        odds, mu, log_sigma = x[..., :1], x[..., 1:3], x[..., 3:]
        log_w = special.log_expit(odds * [1, -1])
        joint = log_w + stats.norm.logpdf(y.reshape(-1, *[1] * x.ndim), mu, np.exp(log_sigma))
        prior = log_w + stats.norm.logpdf(mu, 0, 10) + stats.norm.logpdf(log_sigma, 0, 2)
        return special.logsumexp(joint, axis=-1).sum(axis=0) + prior.sum(axis=-1)

    log_weights = []
    for start in ([0.7, -5, 10, 1.6, 0], [-0.7, -10, 5, 0, 1.6]):
        mode = optimize.minimize(lambda x: -log_posterior(x), start)
        # The optimiser's own estimate of the curvature varies from one processor to another.
        curvature = -hessian(lambda x: log_posterior(np.moveaxis(x, 0, -1)), mode.x).ddf
        proposal = stats.multivariate_t(mode.x, 1.5 * np.linalg.inv(curvature), df=6, seed=0)
        points = proposal.rvs(20_000)
        log_weights.append(log_posterior(points) - proposal.logpdf(points))
    weights = np.exp(log_weights - np.max(log_weights))
    share = weights[0].sum() / weights.sum()
    error = share * (1 - share) * np.hypot(*stats.sem(weights, axis=1) / weights.mean(axis=1))

    fit = sample(pmm.marginal_mixture(y, 2, priors=priors))
    assert 0.6 < share < 0.97
    assert error < 0.005
    assert_mean(draws(fit, "mu").sum(axis=-1) > 0, share, error)


@pytest.mark.parametrize("engine", ["gibbs", pytest.param("nuts", marks=pytest.mark.slow)])
def test_engines_that_cannot_cross_report_the_rival_modes(engine):
    fit = fit_to(mirrored_groups(), 2, engine=engine, tune=300)
    assert kinds(fit) == ["several_modes"]
    assert not fit.diagnostics.converged
    assert draws(fit, "mu").shape[0] == 4
    for height in fit.idata["sample_stats/lp"].mean("draw").values:
        assert f"{height:.1f}" in fit.diagnostics.problems[0].cause


@pytest.mark.parametrize("n", [1000, 20_000])
@pytest.mark.parametrize("seed", range(3))
def test_a_light_spike_inside_a_wide_component_is_found(n, seed):
    y = groups((0, 100, n), (20, 0.001, n // 100), seed=seed)
    fit = sample(pmm.marginal_mixture(y, 2), random_seed=seed)
    assert not kinds(fit)
    narrow = draws(fit, "sigma").mean(axis=(0, 1)).argmin()
    assert np.abs(draws(fit, "mu")[..., narrow] - 20).max() < 0.01
