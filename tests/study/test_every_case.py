"""The same checks on every way of collecting data."""

from functools import cache

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import special, stats

import pymc_mixtures as pmm
from pymc_mixtures.symbolic import INTERPRETED
from tests.study.cases import CASES, COEF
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
some_cases = quick_for(CASES, ["normal", "binomial", "everything", "censored", "counted labels"])


@cache
def fitted(name):
    data = CASES[name].simulate(1200 if "bernoulli" in name else 400)
    return data, sample(CASES[name].model(data, pmm.latent_mixture), 500)


def point_at(fit, draw=0):
    return {name: values.values[0, draw] for name, values in fit.idata["posterior"].items()}


@every_case
def test_the_kernels_and_pymc_equal_the_naive_likelihood(name):
    case, (data, fit) = CASES[name], fitted(name)
    point, model = point_at(fit), case.model(data)
    expected = case.log_likelihood(data, point)
    assert fit.engine == "compiled"
    np.testing.assert_allclose(fit.log_likelihood()[0, 0], expected, rtol=1e-8, atol=1e-9)
    assert row_log_densities(model, ["y"], point).sum() == pytest.approx(expected.sum(), rel=1e-9)
    with np.errstate(all="ignore"):
        whole = log_density_of(model)({rv.name: point[rv.name] for rv in model.free_RVs})
    assert float(fit.idata["sample_stats/lp"][0, 0]) == pytest.approx(whole, rel=1e-9)


@some_cases
def test_the_latent_form_is_the_marginal_times_the_indicators_conditional(name):
    """That holds for every z, so summing over z gives the marginal form."""
    case, (data, fit) = CASES[name], fitted(name)
    marginal = case.model(data)
    for draw in range(2):
        point = point_at(fit, draw)
        (joint, times), z = case.log_joint(data, point), point["z"].astype(int)
        members = special.softmax(joint, axis=1)
        split = z if z.ndim == 2 else np.eye(2)[z]
        conditional = stats.binom.logpmf(split[:, 0], times, members[:, 0]).sum()
        with np.errstate(all="ignore"):
            complete, observed = (
                log_density_of(model)({rv.name: point[rv.name] for rv in model.free_RVs})
                for model in (fit.model, marginal)
            )
        assert complete == pytest.approx(observed + conditional, rel=1e-8)


@some_cases
def test_the_posterior_converges_and_covers_the_truth(name):
    case, (_, fit) = CASES[name], fitted(name)
    assert not fit.diagnostics.problems
    if case.regression:
        coef, truth = draws(fit, "coef"), COEF[::-1] if "ordered" in case.options else COEF
        assert (np.abs(coef.mean(axis=(0, 1)) - truth) < 4 * coef.std(axis=(0, 1))).all()
    if "weights" in case.roles:
        gap = np.diff(draws(fit, "w_coef")[..., 0])
        assert abs(gap.mean() - 0.1) < 4 * gap.std()


@some_cases
def test_em_finds_a_maximum_of_the_naive_likelihood(name):
    case, (data, fit) = CASES[name], fitted(name)
    estimate = pmm.fit_em(fit.model, 0, starts=12)
    assert estimate.log_likelihood == pytest.approx(
        case.log_likelihood(data, estimate.params).sum()
    )
    excess = estimate.log_likelihood - fit.log_likelihood().values.sum(axis=-1)
    assert excess.min() > 0
    assert excess.mean() < stats.chi2.isf(1e-4, estimate.n_parameters) / 2


@some_cases
def test_memberships_and_loo_are_by_unit_and_survive_saving(name, tmp_path):
    case, (data, fit) = CASES[name], fitted(name)
    fit.save(tmp_path / "fit.nc")
    loaded = pmm.load(tmp_path / "fit.nc")
    members = loaded.predict_proba()
    units = sorted(set(data["subject"])) if "groups" in case.roles else data.index
    assert list(members.index) == list(units)
    assert list(members.columns) == (["early", "late"] if "labels" in case.roles else [0, 1])
    thinned = [
        special.softmax(case.log_joint(data, point_at(fit, d))[0], 1) for d in range(0, 500, 5)
    ]
    assert (
        np.abs(np.mean(thinned, axis=0) - members.to_numpy()).mean()
        < 4 * np.std(thinned, 0).mean() / 10
    )
    assert loaded.loo().elpd_i.size == len(units)
    new = case.simulate(40, seed=1)
    pd.testing.assert_frame_equal(loaded.predict_proba(new), fit.predict_proba(new))
    assert repr(loaded) == repr(fit)
    assert all(ax.has_data() for ax in loaded.plot().axes)
    assert len(loaded.simulate(30, 0)) == 30


@some_cases
def test_means_and_draws_follow_the_naive_distributions(name):
    case, (training, fit) = CASES[name], fitted(name)
    new = case.simulate(12, seed=2)
    posterior = fit.idata["posterior"].to_dataset().drop_vars("z").isel(draw=slice(25))
    few = pmm.MixtureFit(fit.idata.isel(draw=slice(25)), fit.engine, fit.diagnostics, fit.mixture)
    points = [{n: x.values[at] for n, x in posterior.items()} for at in np.ndindex(4, 25)]
    means = np.array([case.components(new, point).mean() for point in points])
    weights = np.exp([case.log_weights(new, point, training) for point in points])
    found = few.predict_mean(new)
    np.testing.assert_allclose(found.iloc[:, :2], means.mean(axis=0))
    np.testing.assert_allclose(found["mixture"], (weights * means).sum(axis=-1).mean(axis=0))

    cut = few.predict_interval(new, 0.5, draws=4000, random_seed=0)["upper"].to_numpy()
    below = np.array([case.components(new, point).cdf(cut[:, None]) for point in points])
    expected = (weights * below).sum(axis=-1).mean(axis=0)
    assert_mean(
        (few.predict_draws(new, 4000, random_seed=1) <= cut)[None], expected, slack=1 / 4000
    )
    assert (expected > 0.75 - 4 * np.sqrt(0.75 * 0.25 / 4000)).all()


@some_cases
@pytest.mark.parametrize("factory", [pmm.marginal_mixture, pmm.latent_mixture])
def test_the_model_starts_and_simulates(name, factory):
    model = CASES[name].model(CASES[name].simulate(60), factory)
    with np.errstate(all="ignore"):
        assert np.isfinite(model.compile_logp(mode=INTERPRETED)(model.initial_point()))
        _, fit = fitted(name)
        fixed = {n: x for n, x in point_at(fit).items() if n in fit.mixture.layout.variables}
        assert pm.draw(pm.do(model, fixed)["y"], mode=INTERPRETED, random_seed=0).shape == (60,)


@pytest.mark.slow
@every_case
@pytest.mark.parametrize("factory", [pmm.marginal_mixture, pmm.latent_mixture])
def test_the_compiled_engine_agrees_with_nuts(name, factory):
    data, compiled = fitted(name)
    nuts = sample(CASES[name].model(data, factory), 500, tune=300, engine="nuts")
    for parameter in compiled.mixture.layout.variables:
        assert_same_mean(draws(nuts, parameter), draws(compiled, parameter))
