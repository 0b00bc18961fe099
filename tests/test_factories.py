import itertools

import numpy as np
import pymc as pm
import pytest
from pymc.distributions.mixture import MixtureRV
from scipy import special, stats

import pymc_mixtures as pmm
from pymc_mixtures.symbolic import INTERPRETED
from tests.support import both_forms, log_density_of, two_groups

Y = np.array([-1.2, 0.4, 0.9, 3.0, 3.5])
POINT = {
    "w": np.array([0.5, 0.3, 0.2]),
    "mu": np.array([-1.0, 0.5, 3.0]),
    "sigma": np.array([0.5, 1.0, 2.0]),
    "sigma_rate": np.array(0.7),
}
FORWARD = {"compile_kwargs": {"mode": INTERPRETED}, "random_seed": 0}


def test_the_likelihoods_are_pymcs_own_distributions():
    assert isinstance(pmm.marginal_mixture(Y, 3)["y"].owner.op, MixtureRV)
    latent = pmm.latent_mixture(Y, 3)
    assert isinstance(latent["z"].owner.op, pm.Categorical)
    assert isinstance(latent["y"].owner.op, pm.Normal)
    assert latent.named_vars_to_dims["z"] == ("obs",)
    assert latent.named_vars_to_dims["mu"] == ("component",)


@pytest.mark.parametrize(
    "options", [{}, {"ordered": True}, {"ordered": "w"}, {"shared": ["sigma"]}]
)
def test_the_latent_density_summed_over_z_is_the_marginal_density(options):
    point = POINT | ({"sigma": np.array(1.3)} if "shared" in options else {})
    latent = log_density_of(pmm.latent_mixture(Y, 3, **options))
    terms = [latent(point | {"z": np.array(z)}) for z in itertools.product(range(3), repeat=5)]
    marginal = log_density_of(pmm.marginal_mixture(Y, 3, **options))(point)
    assert special.logsumexp(terms) == pytest.approx(marginal, abs=1e-10)


@pytest.mark.parametrize(("priors", "floor"), [(None, 0.5**2 / 2), ("richardson-green", 0)])
def test_the_density_is_the_documented_one(priors, floor):
    w, mu, sigma, b = POINT.values()
    span = np.ptp(Y)
    expected = (
        stats.dirichlet.logpdf(w, np.ones(3))
        + stats.norm.logpdf(mu, Y.min() + span / 2, span).sum()
        + stats.gamma.logpdf(b, 0.2, scale=span**2 / 10)
        + (stats.gamma.logpdf(sigma**-2, 2, scale=1 / (b + floor)) + np.log(2 / sigma**3)).sum()
        + np.log(stats.norm.pdf(Y[:, None], mu, sigma) @ w).sum()
    )
    model = pmm.marginal_mixture(Y, 3, priors=priors)
    assert log_density_of(model)(POINT) == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize(("name", "power"), [("sigma", 1), ("variance", 2), ("tau", -2)])
def test_a_scale_prior_describes_the_form_that_it_is_given_for(name, power):
    model = pmm.marginal_mixture(Y, 3, priors={name: pm.Gamma.dist(3, 2)})
    sigma = pm.draw(model["sigma"], draws=1000, random_seed=0, mode=INTERPRETED).ravel()
    assert stats.kstest(sigma**power, stats.gamma(3, scale=0.5).cdf).pvalue > 1e-4


@both_forms
@pytest.mark.parametrize("k", [1, 3])
def test_predictive_sampling_follows_new_data(factory, k):
    model = factory(Y, k, ordered=True)
    prior = pm.sample_prior_predictive(20, model=model, **FORWARD)
    assert prior["prior_predictive"]["y"].shape == (1, 20, 5)
    pm.set_data({"y_data": np.zeros(7)}, model=model)
    resampled = ["z", "y"] if factory is pmm.latent_mixture else ["y"]
    fresh = pm.sample_posterior_predictive(
        prior["prior"].to_dataset().drop_dims("obs", errors="ignore"),
        model=model,
        sample_vars=resampled,
        progressbar=False,
        **FORWARD,
    )
    assert fresh["posterior_predictive"]["y"].shape == (1, 20, 7)


@both_forms
def test_do_fixes_parameters_for_simulation(factory):
    fixed = {"w": [0.2, 0.8], "mu": [0.0, 100.0], "sigma": [1.0, 1.0]}
    model = pm.do(factory(two_groups(), 2, ordered=True), fixed)
    high = pm.draw(model["y"], draws=20, random_seed=0, mode=INTERPRETED) > 50
    assert abs(high.mean() - 0.8) < 4 * np.sqrt(0.2 * 0.8 / high.size)


@both_forms
def test_nothing_leaks_into_an_enclosing_model(factory):
    with pm.Model() as outer:
        factory(Y, 2)
    assert not outer.named_vars


@both_forms
def test_pymc_samples_an_ordered_model_without_help(factory):
    model = factory(np.array([-3.1, -2.9, -3.3, 3.0, 3.2, 2.7, 3.1]), 2, ordered=True)
    idata = pm.sample(200, tune=300, chains=1, model=model, random_seed=0, quiet=True)
    mu = idata["posterior"]["mu"].values
    assert (np.diff(mu) > 0).all()
    np.testing.assert_allclose(np.median(mu, axis=(0, 1)), [-3.1, 3.0], atol=0.5)
