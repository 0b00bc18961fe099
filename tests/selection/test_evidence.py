import itertools

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import special, stats

import pymc_mixtures as pmm
from pymc_mixtures.likelihood import Likelihood
from tests.families.table import CASES
from tests.selection import enumeration
from tests.selection.enumeration import COUNTS
from tests.study.cases import CASES as STUDIES
from tests.support import STANDARD_ERRORS, both_forms, galaxies, sample, two_groups


def assert_evidence(fit, expected, error=0.0):
    value, se = pmm.log_evidence(fit)
    assert se < 0.1
    assert abs(value - expected) <= STANDARD_ERRORS * np.hypot(se, error)


@pytest.mark.parametrize(
    ("k", "options", "published"),
    [
        (2, {"shared": ["sigma"]}, -239.764),
        (3, {"shared": ["sigma"]}, -226.803),
        (3, {}, -226.791),
        (3, {"ordered": True}, -226.791),
    ],
)
def test_the_galaxies_evidence_is_the_published_one(k, options, published):
    priors = {"mu": pm.Normal.dist(20, 10), "variance": pm.InverseGamma.dist(3, 20)}
    fit = sample(pmm.marginal_mixture(galaxies(), k, priors=priors, **options))
    assert pmm.log_evidence(fit).value == pytest.approx(published, abs=0.15)


@both_forms
@pytest.mark.parametrize("ordered", [False, True, "w"])
@pytest.mark.parametrize("k", [1, 2, 4])
def test_the_evidence_matches_enumeration_however_the_labels_are_fixed(factory, k, ordered):
    fit = sample(factory(COUNTS, k, "poisson", ordered=ordered))
    assert_evidence(fit, np.log(enumeration.joint(enumeration.default_prior(), k)[k].sum()))


def by_allocations(rate_priors, concentrations):
    likelihoods, total = [enumeration.fixed_prior(dist) for dist in rate_priors], 0.0
    for z in map(np.array, itertools.product(range(len(likelihoods)), repeat=len(COUNTS))):
        blocks = [tuple(np.flatnonzero(z == j)) for j in range(len(likelihoods))]
        chance = special.poch(concentrations, [*map(len, blocks)]).prod()
        total += chance * np.prod([f([b]) for f, b in zip(likelihoods, blocks, strict=True)])
    return np.log(total / special.poch(sum(concentrations), len(COUNTS)))


@pytest.mark.parametrize("rates", [[1, 0.2, 0.1], [1, 0.2, 0.2]], ids=["all differ", "two alike"])
def test_labellings_that_the_priors_weigh_differently_are_all_counted(rates):
    fit = sample(pmm.marginal_mixture(COUNTS, 3, "poisson", priors={"mu": pm.Gamma.dist(2, rates)}))
    assert_evidence(fit, by_allocations([stats.gamma(2, scale=1 / b) for b in rates], [1, 1, 1]))


def test_an_ordering_beside_unequal_weights_keeps_its_constant():
    priors = {"mu": pm.Gamma.dist(2, 0.3), "w": pm.Dirichlet.dist([4, 1])}
    fit = sample(pmm.marginal_mixture(COUNTS, 2, "poisson", priors=priors, ordered=True))
    rng, size = np.random.default_rng(0), 400_000
    mu, w = np.sort(rng.gamma(2, 1 / 0.3, (size, 2))), rng.dirichlet([4, 1], size)
    each = (stats.poisson.pmf(COUNTS[:, None, None], mu) * w).sum(axis=2).prod(axis=0)
    assert_evidence(fit, np.log(each.mean()), stats.sem(each) / each.mean())


@pytest.mark.slow
def test_a_prior_that_only_nuts_samples_has_an_evidence_too():
    fit = sample(pmm.marginal_mixture(COUNTS, 2, "poisson", priors={"mu": pm.Weibull.dist(1.5, 8)}))
    assert fit.engine == "nuts"
    assert_evidence(fit, by_allocations([stats.weibull_min(1.5, scale=8)] * 2, [1, 1]))


def test_a_regressions_evidence_does_not_depend_on_its_whitening():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(30, 7, 20)}).assign(y=lambda d: rng.normal(0.1 * d.x))
    priors = {"coef": pm.Normal.dist(0, 3), "variance": pm.InverseGamma.dist(3, 2)}
    fit = sample(pmm.marginal_mixture(data, 1, formula="y ~ x", priors=priors))
    design = np.column_stack([np.ones(20), data["x"]])
    variances = stats.invgamma.ppf((np.arange(500) + 0.5) / 500, 3, scale=2)
    covariances = (9 * design @ design.T + variance * np.eye(20) for variance in variances)
    each = [stats.multivariate_normal(cov=cov).pdf(data["y"]) for cov in covariances]
    assert_evidence(fit, np.log(np.mean(each)))


def small_model(name):
    if name in CASES:
        return CASES[name].model(CASES[name].simulate(6)[0])
    return STUDIES[name].model(STUDIES[name].simulate(8))


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        *("normal", "student_t", "gamma", "weibull", "beta", "von_mises", "negative_binomial"),
        *("categorical", "multinomial", "zero-inflated", "background", "weights", "labels"),
    ],
)
def test_the_evidence_is_the_mean_likelihood_under_pymcs_prior(name):
    model = small_model(name)
    fit = sample(model, 4000)
    layout = fit.mixture.layout
    drawn = pm.draw([model[name] for name in layout.variables], 600_000, random_seed=0)
    states = layout.pack(dict(zip(layout.variables, drawn, strict=True)))
    each = np.nan_to_num(np.exp(Likelihood(layout, fit.mixture.observations.values).totals(states)))
    assert_evidence(fit, np.log(each.mean()), stats.sem(each) / each.mean())


def test_a_multivariate_normals_evidence_matches_its_closed_form():
    y = CASES["mvnormal"].simulate(12)[0]
    priors = {"mu": pm.Normal.dist(0, 1e-4), "tau": pm.Wishart.dist(6, np.eye(3) / 4)}
    scatter = np.linalg.slogdet(4 * np.eye(3) + y.T @ y).logabsdet
    gammas = special.multigammaln(9, 3) - special.multigammaln(3, 3)
    expected = gammas + 3 * np.log(4**3) - 9 * scatter - 18 * np.log(np.pi)
    assert_evidence(sample(pmm.marginal_mixture(y, 1, priors=priors)), expected)


def test_a_saved_fit_keeps_its_evidence(tmp_path):
    fit = sample(pmm.latent_mixture(two_groups(), 2, priors={"sigma": pm.HalfNormal.dist(3)}))
    fit.save(tmp_path / "fit.nc")
    assert pmm.log_evidence(pmm.load(tmp_path / "fit.nc")) == pmm.log_evidence(fit)


def test_an_ordering_that_truncates_the_prior_is_refused():
    priors = {"mu": pm.Normal.dist([-1, 1], 3)}
    fit = sample(pmm.marginal_mixture(two_groups(), 2, priors=priors, ordered=True), 100)
    with pytest.raises(ValueError, match="prior of mu is not normalised"):
        pmm.log_evidence(fit)


def test_an_unconverged_fit_is_warned_of():
    fit = sample(pmm.marginal_mixture(two_groups(), 2), 100, chains=1)
    with pytest.warns(pmm.MixtureWarning, match="has not converged"):
        pmm.log_evidence(fit)


@pytest.mark.slow
def test_an_ordering_beside_unequal_priors_that_only_nuts_samples():
    priors = {"mu": pm.Weibull.dist(1.5, [3, 12])}
    fit = sample(pmm.marginal_mixture(COUNTS, 2, "poisson", priors=priors, ordered="w"), 2000)
    rng, size = np.random.default_rng(0), 400_000
    mu, w = rng.weibull(1.5, (size, 2)) * [3, 12], -np.sort(-rng.dirichlet([1, 1], size))
    each = (stats.poisson.pmf(COUNTS[:, None, None], mu) * w).sum(axis=2).prod(axis=0)
    assert_evidence(fit, np.log(each.mean()), stats.sem(each) / each.mean())
