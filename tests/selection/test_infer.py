import warnings

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import special, stats

import pymc_mixtures as pmm
from tests.families.table import CASES
from tests.selection import enumeration
from tests.selection.enumeration import COUNTS
from tests.study.cases import CASES as STUDIES
from tests.support import STANDARD_ERRORS, draws, galaxies, kinds, quick_for, sample, two_groups


def infer(*arguments, **options):
    return pmm.infer_k(*arguments, **{"random_seed": 0, "progressbar": False} | options)


@pytest.fixture(scope="module")
def inferred():
    return infer(two_groups(), precision=0.02)


def test_the_galaxies_posterior_is_richardson_and_greens():
    result = infer(galaxies(), priors="richardson-green")
    published = [0.061, 0.128, 0.182, 0.199, 0.160, 0.109, 0.071, 0.040]
    np.testing.assert_allclose(result.k_posterior.loc[3:10], published, atol=0.015)
    assert result.diagnostics.converged


ENUMERATED = {
    "learned prior": ({}, None),
    "conjugate": ({"priors": {"mu": pm.Gamma.dist(2, 0.3)}}, stats.gamma(2, scale=1 / 0.3)),
    "sliced": ({"priors": {"mu": pm.LogNormal.dist(1, 1.5)}}, stats.lognorm(1.5, scale=np.e)),
    "concentrated": ({"concentration": 3}, None),
    "sparse": ({"concentration": 0.01, "k_prior": {12: 1}}, None),
    "zero-inflated": ({"family": ["poisson", "zero"], "k_prior": {2: 1, 3: 1, 5: 2}}, None),
}


@quick_for(ENUMERATED, ENUMERATED.keys() - {"sparse"})
def test_both_posteriors_match_enumeration(name):
    options, rates = ENUMERATED[name]
    options = {"family": "poisson", "k_prior": {1: 1, 2: 1, 3: 2, 4: 1, 9: 3}} | options
    table = infer(COUNTS, **options).table
    joint = enumeration.joint(
        enumeration.default_prior() if rates is None else enumeration.fixed_prior(rates),
        len(table),
        options.get("concentration", 1),
        zero_inflated=name == "zero-inflated",
    )[1:] * [[options["k_prior"].get(k, 0)] for k in table.index]
    filled = pd.Series(joint.sum(axis=0)).reindex(table.index, fill_value=0)
    for column, exact in (("posterior", joint.sum(axis=1)), ("filled", filled)):
        # A probability too small to have been visited has no standard error.
        allowed = STANDARD_ERRORS * table[f"{column}_se"] + 1e-4
        assert (np.abs(table[column] - exact / joint.sum()) <= allowed).all()


def assert_agrees_with_the_evidence(data, family, ks, **options):
    """The two share the families' kernels, but neither their moves nor their constants."""
    table = infer(data, family, k_prior=dict.fromkeys(ks, 1), **options).table.loc[ks]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pmm.MixtureWarning)
        run = {"draws": 3000, "random_seed": 0, "progressbar": False}
        evidence = pmm.select_k(data, ks, family, **options, **run).table
    expected = special.softmax(evidence["log_evidence"])
    error = expected.prod() * np.hypot(*evidence["log_evidence_se"])
    allowed = STANDARD_ERRORS * np.hypot(table["posterior_se"], error) + 1e-4
    assert (np.abs(table["posterior"] - expected) <= allowed).all()


GROWING = [name for name in CASES if name != "unlike supports"]


@quick_for(GROWING, ["gamma"])
def test_every_family_agrees_with_the_evidence(name):
    case = CASES[name]
    ks = [case.k, case.k + 1]
    assert_agrees_with_the_evidence(case.simulate(30)[0], case.family, ks, shared=case.shared)


DIRICHLET_STUDIES = [name for name, case in STUDIES.items() if "weights" not in case.roles]


@quick_for(DIRICHLET_STUDIES, ["shared term"])
def test_regressions_and_studies_agree_with_the_evidence(name):
    case = STUDIES[name]
    data, family, options = case.model(
        case.simulate(60), lambda data, _, family, **options: (data, family, options)
    )
    assert_agrees_with_the_evidence(data, family, [2, 3], **options)


def test_the_fit_is_the_identified_mixture_of_the_likeliest_k(inferred):
    assert inferred.best_k == 2
    assert inferred.k_posterior.sum() == pytest.approx(1)
    fit = inferred.fit()
    assert not fit.diagnostics.problems
    np.testing.assert_allclose(draws(fit, "mu").mean(axis=(0, 1)), [-3, 3], atol=0.3)
    assert draws(inferred.fit(1), "mu").shape[-1] == 1


def test_the_density_averaged_over_k_is_that_of_enumeration():
    priors, k_prior = {"mu": pm.Gamma.dist(2, 0.3)}, {1: 1, 2: 1, 3: 1}
    likelihood = enumeration.fixed_prior(stats.gamma(2, scale=1 / 0.3))
    result = infer(COUNTS[:-1], "poisson", priors=priors, k_prior=k_prior, draws=10_000)
    with_last = enumeration.joint(likelihood, 3).sum()
    without = sum(
        likelihood(blocks)
        * special.factorial([*map(len, blocks)]).prod()
        * special.perm(k, len(blocks))
        / special.poch(k, 6)
        for blocks in enumeration.partitions(tuple(range(6)))
        for k in k_prior
    )
    # Each draw's density is below Poisson(20)'s peak, which bounds its variance.
    expected = with_last / without
    error = np.sqrt(stats.poisson.pmf(20, 20) * expected / 40_000)
    assert np.exp(result.log_density([20])[0]) == pytest.approx(expected, abs=4 * error)


def test_clusterings_are_averaged_over_k(inferred):
    assert inferred.partition().sizes.size == 2
    assert inferred.modes().count.idxmax() == 2
    assert inferred.similarity([-3, -3.1, 3])[0, 1:].round().tolist() == [1, 0]
    assert "2 filled components" in repr(inferred)
    assert inferred.plot().axes


def test_a_seed_fixes_the_result_on_any_number_of_cores():
    one, other = (infer(COUNTS, "poisson", precision=0.02, cores=cores) for cores in (1, 2))
    pd.testing.assert_frame_equal(one.table, other.table, check_exact=True)


def test_weights_that_underflow_do_no_harm():
    priors = {"w": pm.Dirichlet.dist(np.full(8, 1e-4))}
    result = infer(two_groups(), priors=priors, k_prior={8: 1})
    assert result.best_k == 2
    assert np.isfinite(result.log_density()).all()
    fit = sample(pmm.marginal_mixture(two_groups(), 8, priors=priors), 300, tune=300)
    assert (draws(fit, "w") == 0).any()
    assert kinds(fit).count("empty_component") == 6
    assert np.isfinite(fit.predict_proba()).all()
    assert np.isfinite(fit.loo().elpd)
    assert fit.canonical().mixture.layout.k == 2


def test_too_short_a_run_is_reported():
    with pytest.warns(pmm.MixtureWarning, match="not_converged"):
        result = infer(galaxies(), effort=1e-4, draws=20, precision=1e-3)
    assert not result.diagnostics.converged


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k_prior": {0: 1}}, "at least 1"),
        ({"k_prior": {2: -1}}, "probability -1"),
        ({"k_prior": {500: 1}}, "limit of 100"),
        ({"k_prior": [0.5, 0.5]}, "must map"),
        ({"concentration": 0}, "positive"),
        ({"priors": {"w": pm.Dirichlet.dist([1, 2])}}, "symmetric Dirichlet"),
        ({"priors": {"mu": pm.Cauchy.dist(0, 1)}}, "Use select_k"),
        ({"priors": {"mu": pm.Normal.dist([0, 1])}, "k_prior": {2: 1}}, "the same prior"),
        ({"weights_formula": "~ x"}, "Use select_k"),
        ({"labels": np.resize([1, 2], 300)}, "without gaps"),
    ],
)
def test_what_cannot_be_inferred_is_refused_by_name(options, message):
    with pytest.raises(ValueError, match=message):
        infer(two_groups(), **options)
