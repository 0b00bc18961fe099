import numpy as np
import pymc as pm
import pytest
from sklearn.mixture import GaussianMixture

import pymc_mixtures as pmm
from pymc_mixtures.families import MvNormal
from tests.support import galaxies, groups

FAITHFUL = pmm.load_dataset("faithful")


def test_faithful_waiting_times_match_mixtools():
    estimate = pmm.fit_em(pmm.marginal_mixture(FAITHFUL["waiting"], 2, shared=["sigma"]), 0)
    assert estimate.log_likelihood == pytest.approx(-1034.002, abs=0.001)
    found = [estimate.params["w"][0], *estimate.params["mu"], estimate.params["sigma"]]
    np.testing.assert_allclose(found, [0.36085, 54.61364, 80.09031, 5.86909], atol=2e-4)


@pytest.mark.parametrize(("k", "shared", "expected"), [(2, [], -1130.264), (3, ["cov"], -1126.316)])
@pytest.mark.parametrize("seed", range(3))
def test_faithful_matches_mclust(k, shared, expected, seed):
    estimate = pmm.fit_em(pmm.latent_mixture(FAITHFUL, k, shared=shared), seed)
    assert estimate.log_likelihood == pytest.approx(expected, abs=0.01)


def test_death_notices_match_hasselblad():
    table = pmm.load_dataset("death_notices")
    estimate = pmm.fit_em(
        pmm.marginal_mixture(np.repeat(table["deaths"], table["days"]), 2, "poisson"), 0
    )
    assert estimate.log_likelihood == pytest.approx(-1989.94586, abs=1e-4)
    found = [estimate.params["w"][0], *estimate.params["mu"]]
    np.testing.assert_allclose(found, [0.3598854, 1.2560951, 2.6634044], atol=0.01)


@pytest.mark.parametrize(
    ("covariance", "shared", "theirs"),
    [
        ("full", [], "full"),
        ("full", ["cov"], "tied"),
        ("diagonal", [], "diag"),
        ("spherical", [], "spherical"),
    ],
)
def test_bic_icl_and_labels_match_scikit_learn(covariance, shared, theirs):
    estimate = pmm.fit_em(pmm.marginal_mixture(FAITHFUL, 2, MvNormal(covariance), shared=shared), 0)
    peer = GaussianMixture(2, covariance_type=theirs, tol=1e-10, reg_covar=0, random_state=0)
    peer.fit(FAITHFUL)
    members = peer.predict_proba(FAITHFUL)[:, peer.means_[:, 0].argsort()]
    assert estimate.bic == pytest.approx(peer.bic(FAITHFUL), abs=1e-4)
    assert estimate.icl - estimate.bic == pytest.approx(-2 * np.log(members.max(1)).sum(), abs=0.01)
    np.testing.assert_array_equal(estimate.predict(), members.argmax(axis=1))


@pytest.mark.parametrize(
    ("covariance", "shared", "count"),
    [("full", [], 44), ("full", ["cov"], 24), ("diagonal", [], 26)],
)
def test_parameters_are_counted_for_each_covariance(covariance, shared, count):
    y = np.random.default_rng(0).normal(size=(90, 4)) + np.repeat([0, 8, 16], 30)[:, None]
    assert (
        pmm.fit_em(pmm.marginal_mixture(y, 3, MvNormal(covariance), shared=shared)).n_parameters
        == count
    )


@pytest.mark.parametrize("family", ["normal", "student_t", "lognormal", "gamma", "weibull"])
def test_ties_and_close_pairs_do_not_win(family):
    y = np.concatenate([groups((20, 2, 100), (30, 2, 100)), [25.0] * 3])
    estimate = pmm.fit_em(pmm.marginal_mixture(y, 2, family), 0)
    assert estimate.params["w"].min() > 0.4


def test_a_collapse_that_cannot_be_avoided_is_a_warning():
    with pytest.warns(pmm.MixtureWarning, match="collapsed_component"):
        estimate = pmm.fit_em(pmm.marginal_mixture([0.0] * 10 + [1.0] * 10 + [9.0], 3), 0)
    assert np.isfinite(estimate.log_likelihood)


def test_priors_play_no_part_but_orderings_and_seeds_do():
    plain = pmm.fit_em(pmm.marginal_mixture(galaxies(), 3), 0)
    model = pmm.marginal_mixture(
        galaxies(), 3, ordered="w", priors={"mu": pm.Triangular.dist(0, 1, 1)}
    )
    ordered = pmm.fit_em(model, 0)
    assert ordered.log_likelihood == pytest.approx(plain.log_likelihood)
    assert (np.diff(ordered.params["w"]) < 0).all()
    assert repr(pmm.fit_em(model, 0)) == repr(ordered)
    with pytest.raises(ValueError, match="unchanged"):
        pmm.fit_em(model.copy())


def test_three_rows_are_enough_for_a_component():
    y = pmm.load_dataset("galaxies")["velocity"]
    theirs = GaussianMixture(3, means_init=[[10], [21], [33]], tol=1e-8).fit(y.to_frame())
    ours = pmm.fit_em(pmm.marginal_mixture(y, 3), random_seed=0)
    assert ours.log_likelihood == pytest.approx(theirs.score(y.to_frame()) * len(y), abs=0.01)
