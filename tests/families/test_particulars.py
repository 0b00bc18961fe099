"""What single families, and their combinations, promise beyond the table."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import special, stats
from sklearn.metrics import adjusted_rand_score

import pymc_mixtures as pmm
from pymc_mixtures.families import POSITIVE, REAL, Binomial, Family, MvNormal, Parameter
from pymc_mixtures.symbolic import INTERPRETED
from tests.families.table import CASES
from tests.support import (
    assert_mean,
    assert_same_mean,
    draws,
    groups,
    kinds,
    log_density_of,
    sample,
)

PENGUINS = pmm.load_dataset("penguins")
MEASURES = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"]


def blobs(*centres, n=100, seed=0):
    rng = np.random.default_rng(seed)
    return np.concatenate([rng.normal(centre, 1, (n, len(centre))) for centre in centres])


def test_penguins_give_back_their_species_with_missing_cells():
    fit = sample(pmm.marginal_mixture(PENGUINS[MEASURES], 3))
    assert not fit.diagnostics.problems
    assert adjusted_rand_score(PENGUINS["species"], fit.predict()) > 0.9
    assert "8 missing cells" in repr(fit)
    assert fit.summary().attrs["missing_cells"] == 8
    assert np.isnan(fit.idata["observed_data/y"]).sum() == 8
    unmeasured = fit.predict_proba()[PENGUINS[MEASURES].isna().all(axis=1)]
    np.testing.assert_allclose(unmeasured, [draws(fit, "w").mean(axis=(0, 1))] * 2)


def test_labels_keep_their_names_in_results_and_in_simulation(tmp_path):
    data = PENGUINS.assign(sex=pd.Categorical(PENGUINS["sex"], ["male", "female", "other"]))
    family = {tuple(MEASURES): "mvnormal", "island": "categorical", "sex": "categorical"}
    sample(pmm.latent_mixture(data, 3, family), 200).save(tmp_path / "fit.nc")
    fit = pmm.load(tmp_path / "fit.nc")
    assert {"p_island[0, Biscoe]", "p_sex[2, other]"} <= set(fit.summary().index)
    assert fit.idata["posterior/level_sex"].values.tolist() == ["male", "female", "other"]
    assert set(fit.simulate(200, 0)["island"]) == {"Biscoe", "Dream", "Torgersen"}
    pd.testing.assert_frame_equal(
        fit.predict_proba(data.iloc[::-1, ::-1]).sort_index(), fit.predict_proba()
    )
    with pytest.raises(pmm.DataError, match=r"'island' has labels other than.*row 0 \('Skye'\)"):
        fit.predict(data.assign(island="Skye"))


def test_missing_cells_in_prediction_leave_the_other_columns_marginal():
    fit = sample(pmm.marginal_mixture(blobs((0, 0), (4, 4)), 2), 50)
    w, mu, cov = fit.parameters().values()
    joint = np.log(w) + stats.norm.logpdf(1.5, mu[..., 1], np.sqrt(cov[..., 1, 1]))
    expected = special.softmax(joint, axis=1).mean(axis=0)
    np.testing.assert_allclose(fit.predict_proba([[np.nan, 1.5]])[0], expected)


@pytest.mark.parametrize("nu", [None, 5])
@pytest.mark.parametrize("repeats", [1, 6])
def test_sweeps_with_missing_cells_match_importance_sampling(nu, repeats):
    """Repeated rows are counted, so that their missing cells are drawn together."""
    y = np.array([[0.5, 1.0], [np.nan, -1.0], [1.5, np.nan], [-0.5, 0.0], [0.2, -0.6]])
    priors = {"mu": pm.Normal.dist(0, 0.5), "tau": pm.Wishart.dist(8, np.eye(2) / 5)}
    priors |= {"nu": pm.Uniform.dist(nu - 1e-3, nu + 1e-3)} if nu else {}
    model = pmm.marginal_mixture(
        np.tile(y, (repeats, 1)), 1, "mvstudent_t" if nu else None, priors=priors
    )
    fit = sample(model, 4000, engine="gibbs")

    rng, size = np.random.default_rng(0), 400_000
    mu = rng.normal(0, 0.5, (size, 2))
    cov = np.linalg.inv(stats.wishart(8, np.eye(2) / 5).rvs(size, random_state=rng))
    log_weights = 0
    for row in y:
        seen = ~np.isnan(row)
        residual, part = (row - mu)[:, seen], cov[:, seen][:, :, seen]
        distance = np.einsum("na,nab,nb->n", residual, np.linalg.inv(part), residual)
        tail = (nu + seen.sum()) * np.log1p(distance / nu) if nu else distance
        log_weights -= 0.5 * repeats * (tail + np.linalg.slogdet(part)[1])
    weights, values = special.softmax(log_weights), np.hstack([mu, cov.reshape(size, 4)])
    expected = weights @ values
    found = [draws(fit, "mu")[:, :, 0], draws(fit, "scale" if nu else "cov").reshape(4, -1, 4)]
    assert_mean(np.concatenate(found, -1), expected, np.sqrt(weights**2 @ (values - expected) ** 2))


def test_groups_that_tie_in_the_first_column_are_recovered():
    fit = sample(pmm.marginal_mixture(blobs((0, -5), (0, 5), (7, 0)), 3))
    assert not fit.diagnostics.problems
    assert adjusted_rand_score(np.repeat([0, 1, 2], 100), fit.predict()) > 0.98


@pytest.mark.parametrize("family", ["mvnormal", MvNormal("diagonal"), "mvstudent_t"])
def test_rescaling_a_column_changes_only_its_units(family):
    y, scale, shift = blobs((0, 0), (3, 4)), np.array([1e-9, 1e9]), np.array([0, 1e12])
    plain, moved = (sample(pmm.marginal_mixture(x, 2, family)) for x in (y, y * scale + shift))
    assert_same_mean((draws(moved, "mu") - shift) / scale, draws(plain, "mu"))
    assert not moved.diagnostics.problems


@pytest.mark.parametrize(
    "name", ["student_t", "skew_normal", "lognormal", "gamma", "exponential", "weibull"]
)
@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_default_priors_follow_the_datas_units(name, scale):
    y = CASES[name].simulate(300)[0]
    plain, scaled = (sample(CASES[name].model(x)) for x in (y, y * scale))
    assert_same_mean(draws(scaled, "w"), draws(plain, "w"))
    shifted = scaled.log_likelihood().sum("obs") + 300 * np.log(scale)
    assert_same_mean(shifted, plain.log_likelihood().sum("obs"))


@pytest.mark.parametrize("family", ["student_t", "lognormal", "gamma", "weibull"])
def test_narrow_groups_far_apart_keep_their_width(family):
    model = pmm.marginal_mixture(groups((100, 1, 200), (10_000, 30, 200)), 2, family)
    fitted = sample(model).simulate(4000, 0, return_z=True)
    without_prior = pmm.fit_em(model, 0).distribution.simulate(4000, 0)
    found, expected = ([stats.iqr(y[z == j]) for j in (0, 1)] for y, z in (fitted, without_prior))
    np.testing.assert_allclose(found, expected, rtol=0.2)


@pytest.mark.parametrize("family", ["student_t", "lognormal", "gamma", "weibull"])
def test_a_spike_of_ties_is_named_and_rounding_is_no_spike(family):
    fit = sample(pmm.marginal_mixture(np.append(groups((10, 1, 180)), [17.0] * 20), 2, family))
    assert "collapsed_component" in kinds(fit)
    assert "value 17, which occurs 20 times" in repr(fit)
    days = np.ceil(CASES["gamma"].simulate(1000)[0])
    if family != "student_t":
        assert not sample(pmm.marginal_mixture(days, 2, family)).diagnostics.problems


def test_few_rows_give_positive_definite_draws_and_a_warning():
    for y in (np.vstack([blobs((0, 0), n=28), blobs((9, 9), n=2)]), blobs([0] * 6, n=9)):
        fit = sample(pmm.marginal_mixture(y, 2))
        assert (np.linalg.eigvalsh(draws(fit, "cov")) > 0).all()
        assert fit.diagnostics.problems


def test_nearly_dependent_columns_fit():
    y = blobs((0, 0), (4, 4))
    noise = np.random.default_rng(1).normal(0, 0.05, 200)
    fit = sample(pmm.marginal_mixture(np.column_stack([y, y.sum(axis=1) + noise]), 2))
    assert not fit.diagnostics.problems
    residual_variance = np.einsum("...ab,a,b", draws(fit, "cov"), [1, 1, -1], [1, 1, -1])
    np.testing.assert_allclose(np.sqrt(residual_variance).mean(axis=(0, 1)), 0.05, rtol=0.2)


def test_a_direction_on_the_cut_is_summarised_on_the_circle():
    y = CASES["von_mises"].simulate(300)[0]
    plain = sample(pmm.marginal_mixture(np.angle(np.exp(1j * (y - 1.5))), 2, "von_mises"))
    turn = np.pi - draws(plain, "mu")[..., 1].mean()
    fit = sample(pmm.marginal_mixture(np.angle(np.exp(1j * (y - 1.5 + turn))), 2, "von_mises"))
    assert not fit.diagnostics.problems
    j = draws(fit, "kappa").mean(axis=(0, 1)).argmax()
    assert 0.3 < (draws(fit, "mu")[..., j] > 0).mean() < 0.7
    row, expected = fit.summary().loc[f"mu[{j}]"], plain.summary().loc["mu[1]"]
    assert abs(abs(row["mean"]) - np.pi) < 4 * np.hypot(row["mcse_mean"], expected["mcse_mean"])
    assert abs(row["sd"] - expected["sd"]) < 4 * np.hypot(row["mcse_sd"], expected["mcse_sd"])


@pytest.mark.parametrize("as_column", [True, False])
def test_trials_may_differ_by_row(as_column, tmp_path):
    rng = np.random.default_rng(0)
    trials = rng.integers(0, 40, 200)
    y = rng.binomial(trials, rng.choice([0.2, 0.7], 200))
    data = pd.DataFrame({"trials": trials, "y": y})
    model = pmm.marginal_mixture(
        *((data, 2, Binomial("trials")) if as_column else (y, 2, Binomial(trials)))
    )
    original = sample(model, 100)
    point = {name: draws(original, name)[0, 0] for name in ("w", "p")}
    expected = np.log(stats.binom.pmf(y[:, None], trials[:, None], point["p"]) @ point["w"]).sum()
    assert log_density_of(model)(point) == pytest.approx(expected)
    original.save(tmp_path / "fit.nc")
    fit = pmm.load(tmp_path / "fit.nc")
    assert fit.log_likelihood()[0, 0].sum() == pytest.approx(expected)
    assert fit.predict(pd.DataFrame({"y": [8, 8], "trials": [40, 10]})).tolist() == [0, 1]
    fresh = np.asarray(fit.simulate(random_seed=0))
    np.testing.assert_array_equal(fresh[:, 1], trials)
    assert (fresh[:, 0] <= trials).all()
    assert fit.plot().axes[0].has_data()


@pytest.mark.parametrize(
    ("name", "priors"),
    [
        ("gamma", {"alpha": pm.Gamma.dist(2, 0.25), "beta": pm.Gamma.dist(2, 1)}),
        ("beta", {"alpha": pm.Gamma.dist(2, 0.25), "beta": pm.Gamma.dist(2, 0.25)}),
        ("von_mises", {"mu": pm.VonMises.dist(1, 0.5)}),
        (
            "mvnormal",
            {"tau": pm.Wishart.dist(5, np.eye(3) + 0.5), "mu": pm.Normal.dist([0, 1, 2], 4)},
        ),
        ("mixed columns", {"mu_visits": pm.Gamma.dist(2, 0.25), "p": pm.Dirichlet.dist([1, 2, 4])}),
    ],
)
def test_priors_on_pymcs_own_parameters_run_on_the_compiled_engine(name, priors):
    model = CASES[name].model(CASES[name].simulate(200)[0], priors=priors)
    fit = sample(model)
    assert (fit.engine, fit.diagnostics.converged) == ("compiled", True)
    point = {rv.name: draws(fit, rv.name)[0, 0] for rv in model.free_RVs}
    assert float(fit.idata["sample_stats/lp"][0, 0]) == pytest.approx(
        log_density_of(model)(point), abs=1e-5
    )
    if "beta" in priors:
        assert (np.diff(draws(fit, "mu")) > 0).all()


def test_only_like_components_are_relabelled_or_ordered():
    y = np.concatenate(
        [groups((-8, 1, 100), (8, 1, 100)), np.random.default_rng(0).standard_t(2, 200)]
    )
    start = [
        {"mu_normal": [-8, 8], "mu_student_t": [0]},
        {"mu_normal": [8, -8], "mu_student_t": [0]},
    ]
    fit = sample(pmm.latent_mixture(y, 3, ["normal", "normal", "student_t"]), initvals=start * 2)
    assert fit.diagnostics.label_switching
    np.testing.assert_allclose(draws(fit, "mu").mean(axis=(0, 1)), [-8, 8, 0], atol=0.4)
    assert "nu[2]" in fit.summary().index
    assert_mean(draws(fit, "z")[..., :200] == 2, fit.predict_proba()[:200, 2], slack=1 / 4000)


def test_a_background_takes_outliers_in_its_box():
    y = np.append(groups((0, 1, 200)), [-40, 25, 60])
    fit = sample(pmm.marginal_mixture(y, 2, ["normal", "uniform"]))
    assert fit.predict([0, -40, 30]).tolist() == [0, 1, 1]
    assert draws(fit, "sigma").mean() == pytest.approx(1, rel=0.2)


class Gumbel(Family):
    name = "test_gumbel"
    parameters = (Parameter("mu", REAL), Parameter("beta", POSITIVE))
    location = "mu"

    def distribution(self, mu, beta):
        return pm.Gumbel.dist(mu, beta)

    def default_priors(self, values):
        return {"mu": pm.Normal.dist(values.mean(), 10), "beta": pm.LogNormal.dist(0, 1)}


def test_a_users_family_gets_every_engine_and_method(tmp_path, monkeypatch):
    truth = pmm.MixtureDistribution([0.4, 0.6], Gumbel(), mu=[0, 50], beta=[1, 2])
    y, _ = truth.simulate(300, 0)
    expected = np.log(stats.gumbel_r.pdf(y[:, None], [0, 50], [1, 2]) @ [0.4, 0.6])
    np.testing.assert_allclose(truth.logpdf(y), expected)
    model = pmm.latent_mixture(y, 2, Gumbel(), ordered=True)
    fit = sample(model)
    assert (fit.engine, fit.diagnostics.converged) == ("compiled", True)
    np.testing.assert_allclose(
        pmm.fit_em(model, 0).params["mu"][0], stats.gumbel_r.fit(y[y < 25])[0], atol=1e-3
    )
    fit.save(tmp_path / "fit.nc")
    np.testing.assert_array_equal(
        pmm.load(tmp_path / "fit.nc").predict_proba(), fit.predict_proba()
    )
    monkeypatch.delitem(Family.by_name, "test_gumbel")
    with pytest.raises(ValueError, match=r"'test_gumbel'.*Define or import"):
        pmm.load(tmp_path / "fit.nc")


@pytest.mark.slow
def test_a_users_family_with_unusual_priors_goes_to_nuts():
    class Unusual(Gumbel):
        def default_priors(self, values):
            return {"mu": pm.StudentT.dist(4, mu=25, sigma=30), "beta": pm.HalfCauchy.dist(2)}

    y, _ = pmm.MixtureDistribution([0.4, 0.6], Gumbel(), mu=[0, 50], beta=[1, 2]).simulate(300, 0)
    fit = sample(pmm.marginal_mixture(y, 2, Unusual()))
    assert (fit.engine, fit.diagnostics.converged) == ("nuts", True)
    np.testing.assert_allclose(draws(fit, "mu").mean(axis=(0, 1)), [0, 50], atol=0.7)


@pytest.mark.parametrize(
    "name", ["gamma", "zero-inflated", "background", "mvnormal", "mixed columns"]
)
def test_a_known_mixture_becomes_a_pymc_variable(name):
    case = CASES[name]
    y = np.asarray(case.simulate(20)[0])
    with pm.Model():
        variable = case.distribution().to_pymc("x", size=20)
    with np.errstate(all="ignore"):
        found = pm.logp(variable, y.astype(variable.dtype)).eval(mode=INTERPRETED)
    np.testing.assert_allclose(found, special.logsumexp(case.log_joint(y), axis=1))


@pytest.mark.slow
def test_a_mixture_prior_gives_the_exact_posterior():
    prior = pmm.MixtureDistribution([0.5, 0.5], mu=[-1, 1], sigma=1)
    with pm.Model() as model:
        pm.Normal("x", prior.to_pymc("effect"), 1, observed=1.0)
    weights = special.softmax(stats.norm.logpdf(1, [-1, 1], np.sqrt(2)))
    assert_mean(draws(sample(model), "effect"), weights @ [0, 1])


@pytest.mark.parametrize(
    "name",
    [
        name
        for name, case in CASES.items()
        if np.ndim(case.simulate(2)[0]) == 1 and name != "von_mises"
    ],
)
def test_cdfs_quantiles_and_moments_equal_scipys(name):
    case = CASES[name]
    mixture, y, q = case.distribution(), case.simulate(8)[0], np.array([0.01, 0.4, 0.97])
    cdf = lambda x: case.w @ [component.cdf(x) for component in case.components]  # noqa: E731
    np.testing.assert_allclose(mixture.cdf(y), cdf(y), atol=1e-9)
    step = 1 if hasattr(case.components[0], "pmf") else 1e-6
    quantiles = mixture.ppf(q)
    assert (cdf(quantiles - step) < q).all()
    assert (cdf(quantiles) >= q - 1e-9).all()
    with np.errstate(all="ignore"):  # SciPy divides by a point mass's variance
        mean, square = (case.w @ [c.moment(order) for c in case.components] for order in (1, 2))
    assert (mixture.mean(), mixture.var()) == pytest.approx((mean, square - mean**2))
