"""The same checks on every row of the table."""

from functools import cache

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import special, stats

import pymc_mixtures as pmm
from pymc_mixtures.families import Family
from pymc_mixtures.kernels.em import Stopping
from pymc_mixtures.likelihood import Likelihood
from pymc_mixtures.provenance import provenance_of
from pymc_mixtures.sampling.em import Climber, Limits
from pymc_mixtures.sampling.target import Posterior
from pymc_mixtures.structure import families_in
from pymc_mixtures.symbolic import INTERPRETED
from tests.families.table import CASES
from tests.support import (
    assert_mean,
    assert_same_mean,
    draws,
    log_density_of,
    quick_for,
    row_log_densities,
    sample,
)

every_case = pytest.mark.parametrize("name", CASES)
some_cases = quick_for(
    CASES,
    ["normal", "weibull", "categorical", "mvnormal missing", "mixed columns", "zero-inflated"],
)


@cache
def fitted(name):
    y, _ = CASES[name].simulate(1500)
    return y, sample(CASES[name].model(y))


def with_tails(case, n):
    y = np.asarray(case.simulate(n)[0])
    return case.presented(np.concatenate([y, case.tails]) if case.tails else y)


def point_at(fit, draw=0):
    names = [rv.name for rv in fit.model.free_RVs]
    return {name: draws(fit, name)[0, draw] for name in names}


def bounded(fit, name):
    """A parameter's draws on a scale whose mean and variance exist."""
    values = draws(fit, name)
    return np.cos(values - 1) if name == "mu" and "kappa" in fit.idata["posterior"] else values


def test_the_table_covers_every_built_in_family():
    built_in = {
        n for n, cls in Family.by_name.items() if cls.__module__.startswith("pymc_mixtures")
    }
    assert {f.name for case in CASES.values() for f in families_in(case.family)} == built_in


@every_case
def test_the_kernel_equals_scipy_also_in_far_tails(name):
    case = CASES[name]
    y, mixture = with_tails(case, 60), case.distribution()
    log_joint = case.log_joint(y)
    np.testing.assert_allclose(mixture.logpdf(y), special.logsumexp(log_joint, 1), 1e-11, 1e-11)
    np.testing.assert_allclose(mixture.predict_proba(y), special.softmax(log_joint, 1), atol=1e-9)


@some_cases
def test_the_kernel_equals_pymcs_logp_also_in_far_tails(name):
    case, (_, fit) = CASES[name], fitted(name)
    y = with_tails(case, 60)
    model, point = case.model(y), point_at(fit)
    expected = row_log_densities(model, ["y"], point)
    layout = fit.mixture.layout
    mixture = pmm.MixtureDistribution.from_layout(layout, {n: point[n] for n in layout.variables})
    np.testing.assert_allclose(mixture.logpdf(y), expected, rtol=1e-9, atol=1e-9)


@every_case
@pytest.mark.parametrize("ordered", [False, True, pytest.param("w", marks=pytest.mark.slow)])
def test_the_engines_posterior_density_equals_pymcs(name, ordered):
    case = CASES[name]
    fit = sample(case.model(case.simulate(60)[0], ordered=ordered), 3, tune=5, chains=1)
    assert fit.engine == "compiled"
    with np.errstate(all="ignore"):
        log_density = log_density_of(fit.model)
        expected = [log_density(point_at(fit, draw)) for draw in range(3)]
    np.testing.assert_allclose(fit.idata["sample_stats/lp"][0], expected, rtol=1e-9)


@some_cases
def test_the_latent_form_summed_over_z_is_the_marginal_form(name):
    case, (y, fit) = CASES[name], fitted(name)
    y, point = y[:40], point_at(fit)
    latent, marginal = case.model(y, pmm.latent_mixture), case.model(y)
    points = [point | {"z": np.full(40, j)} for j in range(case.k)]
    complete = [row_log_densities(latent, ["z", "y"], each) for each in points]
    observed = row_log_densities(marginal, ["y"], point)
    np.testing.assert_allclose(special.logsumexp(complete, axis=0), observed, atol=1e-10)


@some_cases
@pytest.mark.parametrize("factory", [pmm.marginal_mixture, pmm.latent_mixture])
def test_an_ordered_model_starts_and_simulates_in_order(name, factory):
    y = CASES[name].simulate(40)[0]
    model = CASES[name].model(y, factory, ordered=True)
    assert all(np.isfinite(value).all() for value in model.initial_point().values())
    orderings = provenance_of(model).spec.orderings
    with np.errstate(all="ignore"):
        *drawn, rows = pm.draw(
            [model[n] for n in (*orderings, "y")], draws=5, random_seed=0, mode=INTERPRETED
        )
    assert rows.shape == (5, *np.shape(y))
    for (_, chains), values in zip(orderings.values(), drawn, strict=True):
        assert (np.diff(values.reshape(*values.shape[:2], -1)[:, chains[0], 0]) >= 0).all()


@every_case
def test_em_never_lowers_the_likelihood(name):
    case = CASES[name]
    spec = provenance_of(case.model(case.simulate(300)[0])).spec
    posterior, everyone = Posterior(spec), Likelihood(spec.layout, spec.observations.values)
    climber = Climber(posterior, Limits.of(posterior), posterior.likelihood, np.zeros(1, np.int64))
    shares = np.random.default_rng(0).dirichlet(np.ones(case.k), posterior.likelihood.n).T
    (start,) = climber.fit_shares(shares[None])
    for cycles in (0, 3):  # plain steps, then accelerated ones
        state, heights = start, []
        for _ in range(12):
            state = climber.climb(state, Stopping(-np.inf, cycles)).state
            heights.append(everyone.log_densities(state[None]).sum())
        assert np.diff(heights).min() > -1e-8


@some_cases
def test_maximum_likelihood_beats_the_truth_by_what_theory_allows(name):
    case, (y, fit) = CASES[name], fitted(name)
    estimate = pmm.fit_em(fit.model, random_seed=0)
    assert estimate.converged
    assert estimate.n_parameters == case.n_parameters
    gain = estimate.log_likelihood - special.logsumexp(case.log_joint(y), axis=1).sum()
    assert 0 < 2 * gain < stats.chi2.isf(1e-4, case.n_parameters)
    assert estimate.log_likelihood > fit.log_likelihood().sum("obs").max()
    assert estimate.bic == pytest.approx(
        -2 * estimate.log_likelihood + case.n_parameters * np.log(1500)
    )
    assert estimate.icl >= estimate.bic


@every_case
def test_the_posterior_converges_and_covers_the_truth(name):
    case, (_, fit) = CASES[name], fitted(name)
    assert not fit.diagnostics.problems
    for parameter, truth in {"w": case.w, **case.params}.items():
        values = draws(fit, parameter)
        if name == "von_mises" and parameter == "mu":
            values = truth + np.angle(np.exp(1j * (values - truth)))
        assert (np.abs(values.mean(axis=(0, 1)) - truth) <= 4 * values.std(axis=(0, 1))).all()


@some_cases
def test_sweeps_alone_and_with_jumps_find_the_same_posterior(name):
    """Sweeps rest on the updates, and jumps on the priors' densities and the Jacobians."""
    model = CASES[name].model(CASES[name].simulate(120)[0])
    gibbs, compiled = (sample(model, 1500, engine=engine) for engine in ("gibbs", "compiled"))
    assert_same_mean(gibbs.idata["sample_stats/lp"], compiled.idata["sample_stats/lp"])


@pytest.mark.slow
@every_case
@pytest.mark.parametrize(
    ("factory", "ordered"), [(pmm.marginal_mixture, False), (pmm.latent_mixture, True)]
)
def test_the_compiled_engine_agrees_with_nuts(name, factory, ordered):
    case = CASES[name]
    ordered = "w" if ordered and name == "von_mises" else ordered  # a mean sits on the cut
    model = case.model(case.simulate(250)[0], factory, ordered=ordered)
    compiled, nuts = sample(model, 2000), sample(model, 600, tune=400, engine="nuts")
    for parameter in compiled.mixture.layout.variables:
        assert_same_mean(bounded(nuts, parameter), bounded(compiled, parameter))


@some_cases
def test_saving_keeps_predictions_summaries_and_plots(name, tmp_path):
    _, fit = fitted(name)
    fit.save(tmp_path / "fit.nc")
    loaded, new = pmm.load(tmp_path / "fit.nc"), with_tails(CASES[name], 20)
    np.testing.assert_array_equal(loaded.predict_proba(new), fit.predict_proba(new))
    np.testing.assert_array_equal(loaded.log_density(new), fit.log_density(new))
    assert repr(loaded) == repr(fit)
    assert loaded.plot().axes[0].has_data()


@some_cases
def test_simulated_rows_are_as_probable_as_scipys(name):
    case = CASES[name]
    if case.missing:
        case = type(case)(**vars(case) | {"missing": 0.0})
    (ours, z), (theirs, _) = case.distribution().simulate(400, 0), case.simulate(400, seed=1)
    ours = np.asarray(pd.DataFrame(ours).astype(float)).reshape(np.shape(theirs))
    assert_mean((z == 0)[None], case.w[0])
    scores = (special.logsumexp(case.log_joint(y), axis=1).round(9) for y in (ours, theirs))
    assert stats.ks_2samp(*scores).pvalue > 1e-4
    assert np.shape(fitted(name)[1].simulate(7, 0)) == (7, *np.shape(theirs)[1:])
