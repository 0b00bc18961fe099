"""Surplus components and binding orderings: how they are flagged, and the canonical form."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pymc_mixtures as pmm
from tests.families.table import CASES
from tests.support import assert_same_mean, draws, galaxies, groups, kinds, sample, two_groups

SURPLUS = {"empty_component", "duplicate_components"}


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.permutations(range(5)), st.floats(0.01, 0.99))
def test_every_way_of_writing_a_mixture_has_one_canonical_form(order, split):
    rows = [(0.6 * split, 5, 2), (0.6 * (1 - split), 5, 2), (0.2, 1, 1), (0.2, -1, 1), (0, 9, 9)]
    w, mu, sigma = np.array(rows)[list(order)].T
    mixture = pmm.MixtureDistribution(w, mu=mu, sigma=sigma)
    canonical = mixture.canonical()
    np.testing.assert_allclose(canonical.w, [0.6, 0.2, 0.2])
    assert canonical.params["mu"].tolist() == [5, -1, 1]
    np.testing.assert_allclose(canonical.pdf([-2, 0, 7]), mixture.pdf([-2, 0, 7]))


@pytest.mark.parametrize("name", CASES)
def test_the_canonical_form_is_the_same_distribution(name):
    mixture, y = CASES[name].distribution(), CASES[name].simulate(20)[0]
    canonical = mixture.canonical()
    assert canonical.w.tolist() == pytest.approx(sorted(mixture.w, reverse=True))
    np.testing.assert_allclose(canonical.logpdf(y), mixture.logpdf(y), atol=1e-12)


def test_a_family_without_weight_goes_with_its_names():
    params = {"mu_gamma": 12, "alpha": 5, "mu_normal": 0, "sigma": 1}
    canonical = pmm.MixtureDistribution([0, 1], ["gamma", "normal"], **params).canonical()
    assert {name: x.tolist() for name, x in canonical.params.items()} == {"mu": [0], "sigma": [1]}


def test_copies_are_flagged_and_the_canonical_fit_is_that_of_the_smaller_mixture(tmp_path):
    priors = {"mu": pm.Normal.dist(np.zeros(4), 5)}
    fit = sample(pmm.latent_mixture(two_groups(), 4, priors=priors), tune=200)
    assert sum(kind in SURPLUS for kind in kinds(fit)) == 2
    fit.save(tmp_path / "fit.nc")
    canonical = pmm.load(tmp_path / "fit.nc").canonical()
    assert not canonical.diagnostics.problems
    smaller = sample(pmm.marginal_mixture(two_groups(), 2, priors={"mu": pm.Normal.dist(0, 5)}))
    for name in ("w", "mu", "sigma"):
        assert_same_mean(draws(canonical, name), draws(smaller, name)[..., ::-1])
    assert (draws(canonical, "z")[..., two_groups() > 2] == 0).mean() > 0.999


def test_a_healthy_fit_is_only_reordered():
    y = CASES["zero-inflated"].simulate(400)[0]
    fit = sample(pmm.latent_mixture(y, 3, ["zero", "poisson", "poisson"], ordered=True))
    canonical, order = fit.canonical(), np.argsort(-draws(fit, "w").mean(axis=(0, 1)))
    assert order[0] == 1  # a Poisson moves ahead of the point mass
    np.testing.assert_array_equal(draws(canonical, "w"), draws(fit, "w")[..., order])
    np.testing.assert_array_equal(np.take(order, draws(canonical, "z")), draws(fit, "z"))
    np.testing.assert_allclose(canonical.predict_proba(), fit.predict_proba()[:, order])
    before, after = pmm.log_evidence(fit), pmm.log_evidence(canonical)
    assert abs(before.value - after.value) < 4 * np.hypot(before.se, after.se)


def test_one_line_fitted_twice_becomes_one_line():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=200)}).assign(y=lambda d: rng.normal(2 * d.x))
    fit = sample(pmm.marginal_mixture(data, 2, formula="y ~ x", weights_formula="~ x"), tune=200)
    assert SURPLUS & {*kinds(fit)}
    canonical = fit.canonical()
    assert canonical.predict_proba(data.head(2)).shape == (2, 1)


def test_a_stray_value_keeps_its_component():
    fit = sample(pmm.marginal_mixture(np.append(two_groups(), 1e6), 3))
    assert kinds(fit) == ["empty_component"]
    assert fit.canonical().mixture.layout.k == 3


@pytest.mark.parametrize(
    ("data", "k"),
    [
        (galaxies(), 3),
        (groups((0, 1, 400), (2.5, 1, 600)), 2),
        (groups((0, 0.5, 200), (0, 3, 200)), 2),
        (groups((0, 1, 490), (6, 1, 10)), 2),
    ],
    ids=["galaxies", "overlapping", "nested", "small"],
)
def test_components_that_the_data_need_are_not_flagged(data, k):
    assert kinds(sample(pmm.marginal_mixture(data, k))) == []


def test_priors_that_fight_the_data_do_not_make_a_component_surplus():
    y, priors = groups((0, 0.5, 9), (5, 1, 13)), {"mu": pm.Normal.dist([-1.5, 6.5], 0.3)}
    assert kinds(sample(pmm.marginal_mixture(y, 2, priors=priors))) == []


@pytest.mark.parametrize(
    ("ordered", "expected"), [("mu", ["ordering_binds"]), ("w", ["ordering_binds"]), ("sigma", [])]
)
def test_an_ordering_binds_on_a_parameter_that_ties(ordered, expected):
    y = groups((0, 0.5, 100), (0, 4, 100))
    assert kinds(sample(pmm.marginal_mixture([*y, *-y], 2, ordered=ordered))) == expected


def test_an_ordering_binds_where_the_priors_pull_the_other_way():
    priors = {"mu": pm.Normal.dist([0, 0], [4, 5])}
    y = groups((0, 0.5, 100), (0, 4, 100))
    fit = sample(pmm.marginal_mixture([*y, *-y], 2, priors=priors, ordered=True), tune=300)
    assert "ordering_binds" in kinds(fit)
