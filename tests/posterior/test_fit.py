import tracemalloc

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from arviz_stats.base import array_stats
from scipy import special, stats

import pymc_mixtures as pmm
from pymc_mixtures.posterior.prediction import leave_one_out
from pymc_mixtures.symbolic import INTERPRETED
from tests.support import galaxies, groups, sample, two_groups


def log_joint(fit, y):
    w, mu, sigma = (fit.parameters()[name] for name in ("w", "mu", "sigma"))
    return np.log(w) + stats.norm.logpdf(np.asarray(y)[:, None, None], mu, sigma)


@pytest.mark.parametrize("y", [[0.1], [0.1, -4.0], two_groups()[::-1], [1e3, -1e3]])
def test_the_classifier_and_density_average_the_formula_over_draws(latent_fit, y):
    joint = log_joint(latent_fit, y)
    expected = special.softmax(joint, axis=-1).mean(axis=1)
    np.testing.assert_allclose(latent_fit.predict_proba(y), expected, atol=1e-10)
    np.testing.assert_array_equal(latent_fit.predict(y), expected.argmax(axis=1))
    log_density = special.logsumexp(joint, axis=(1, 2)) - np.log(joint.shape[1])
    np.testing.assert_allclose(latent_fit.log_density(y), log_density, rtol=1e-12)


def test_no_data_means_the_training_rows(latent_fit):
    np.testing.assert_array_equal(
        latent_fit.predict_proba(), latent_fit.predict_proba(two_groups())
    )


def test_pandas_in_gives_pandas_out_and_columns_are_matched_by_name():
    y = galaxies().set_axis([f"g{i}" for i in range(82)])
    fit = sample(pmm.marginal_mixture(y, 3))
    assert fit.predict_proba().index.equals(y.index)
    new = pd.DataFrame({"note": ["a", "b"], "velocity": [33.0, 10.0]}, index=[7, 3])
    assert fit.predict(new).to_dict() == {7: 2, 3: 0}
    assert fit.log_density(new["velocity"]).index.tolist() == [7, 3]
    assert isinstance(fit.predict_proba([20.0]), np.ndarray)
    with pytest.raises(pmm.DataError, match="lack the column 'velocity'"):
        fit.predict(pd.DataFrame({"speed": [1.0]}))


@pytest.mark.parametrize(
    ("data", "message"), [([1, np.nan], "missing.*row 1"), (np.ones((3, 2)), r"shape \(3, 2\)")]
)
def test_bad_new_rows_are_refused(marginal_fit, data, message):
    with pytest.raises(pmm.DataError, match=message):
        marginal_fit.predict_proba(data)


def test_the_summary_is_arvizs_unrounded_and_without_z(latent_fit):
    summary = latent_fit.summary()
    assert list(summary.index[:6]) == ["w[0]", "w[1]", "mu[0]", "mu[1]", "sigma[0]", "sigma[1]"]
    assert not summary.index.str.startswith("z").any()
    assert summary.loc["mu[0]", "mean"] == pytest.approx(latent_fit.parameters()["mu"][:, 0].mean())
    assert summary["r_hat"].max() == pytest.approx(latent_fit.diagnostics.max_rhat)
    assert summary["ess_bulk"].min() == pytest.approx(latent_fit.diagnostics.min_ess)


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-9, 0), (1e9, 0), (1, 1.7e9)])
def test_the_repr_shows_enough_digits_in_any_units(scale, shift):
    fit = sample(pmm.marginal_mixture(two_groups() * scale + shift, 2))
    row = next(line for line in repr(fit).splitlines() if line.startswith("mu[0]"))
    mu = fit.parameters()["mu"][:, 0]
    assert abs(float(row.split()[1]) - mu.mean()) < 0.1 * mu.std()


def test_loo_equals_arvizs_on_pymcs_log_likelihood(marginal_fit):
    idata = pm.compute_log_likelihood(
        marginal_fit.idata.copy(),
        model=marginal_fit.model,
        progressbar=False,
        compile_kwargs={"mode": INTERPRETED},
    )
    xr.testing.assert_allclose(idata["log_likelihood/y"], marginal_fit.log_likelihood())
    expected = az.loo(idata, reff=min(marginal_fit.diagnostics.min_ess / 4000, 1), pointwise=True)
    found = marginal_fit.loo()
    for field in ("elpd", "se", "p", "elpd_i", "pareto_k"):
        np.testing.assert_allclose(getattr(found, field), getattr(expected, field), atol=1e-6)
    assert "log_likelihood" not in marginal_fit.idata


def test_loo_is_the_same_in_both_forms_and_follows_units(marginal_fit, latent_fit):
    rescaled = sample(pmm.latent_mixture(two_groups() * 1000, 2)).loo()
    reference = marginal_fit.loo()
    # The Monte Carlo error of the total is about sqrt(p_loo / ESS).
    error = np.sqrt(2 * reference.p / marginal_fit.diagnostics.min_ess)
    assert abs(latent_fit.loo().elpd - reference.elpd) < 4 * error
    assert abs(rescaled.elpd + 300 * np.log(1000) - reference.elpd) < 4 * error
    one = sample(pmm.marginal_mixture(two_groups(), 1)).loo()
    assert az.compare({"one": one, "two": reference}).index[0] == "two"


def test_simulation_follows_the_predictive_distribution(latent_fit):
    w, mu, sigma = (latent_fit.parameters()[name] for name in ("w", "mu", "sigma"))
    y, z = latent_fit.simulate(2000, random_seed=0, return_z=True)
    uniforms = [(w * stats.norm.cdf(value, mu, sigma)).sum(axis=1).mean() for value in y]
    assert stats.kstest(uniforms, "uniform").pvalue > 1e-4
    assert (z == (y > 0)).mean() > 0.99
    np.testing.assert_array_equal(latent_fit.simulate(2000, random_seed=0), y)
    assert latent_fit.simulate().shape == (300,)


def test_prediction_holds_no_draws_by_rows_array(marginal_fit):
    y = groups((0, 3, 50_000))
    tracemalloc.start()
    members = marginal_fit.predict_proba(y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50_000 * 4000 / 10
    np.testing.assert_allclose(members[::999], marginal_fit.predict_proba(y[::999]))


def test_the_plot_shows_components_that_sum_to_the_density_inside_its_band():
    fit = sample(pmm.marginal_mixture(galaxies().rename("cost in $ or $k"), 3))
    figure = fit.plot()
    figure.canvas.draw()
    (ax,) = figure.axes
    total, *components = (line.get_ydata() for line in ax.lines)
    grid = ax.lines[0].get_xdata()
    assert len(components) == 3
    np.testing.assert_allclose(np.sum(components, axis=0), total)
    np.testing.assert_allclose(total, np.exp(fit.log_density(grid)), atol=0.005)
    assert ax.collections[0].get_paths()[0].contains_point((grid[total.argmax()], total.max()))
    assert ax.get_xlabel() == r"cost in \$ or \$k"


@pytest.mark.parametrize("relative_ess", [1.0, 0.03])
@pytest.mark.parametrize("degrees", [1.5, 50])
def test_the_smoothing_is_arvizs_row_by_row(degrees, relative_ess):
    log_densities = -np.abs(np.random.default_rng(0).standard_t(degrees, (20, 2000))).clip(max=60)
    expected = array_stats.loo(log_densities, chain_axis=None, draw_axis=-1, r_eff=relative_ess)
    np.testing.assert_allclose(leave_one_out(log_densities, relative_ess), expected, rtol=1e-7)


def test_one_row_of_a_frame_is_classified():
    data = pmm.load_dataset("faithful")
    fit = sample(pmm.marginal_mixture(data, 2), 50)
    assert fit.predict_proba(data.iloc[7]).equals(fit.predict_proba(data.iloc[[7]]))
