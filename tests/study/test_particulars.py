"""Published values, and what each role promises beyond the table."""

import json

import h5netcdf
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import optimize, special, stats

import pymc_mixtures as pmm
from pymc_mixtures.families import Binomial
from pymc_mixtures_command import main
from tests.study.cases import CASES
from tests.support import assert_mean, assert_same_mean, both_forms, draws, kinds, sample

TONE, DEATHS = pmm.load_dataset("tone"), pmm.load_dataset("death_notices")
DATA = CASES["normal"].simulate(200)


def tone_model(factory=pmm.marginal_mixture):
    return factory(TONE, 2, formula="tuned ~ stretchratio")


@pytest.mark.parametrize("seed", range(10))
def test_em_finds_the_tone_datas_best_maximum(seed):
    assert pmm.fit_em(tone_model(), seed).log_likelihood == pytest.approx(145.4168, abs=0.01)


def narrow_tone_mode_share():
    """Weigh the two modes by Laplace's method on PyMC's own density."""
    density = tone_model().logp_dlogp_function(ravel_inputs=True)
    density.set_extra_values({})

    def log_mass(coef, sigma):
        start = np.r_[0.3, coef, 2 * np.log(min(sigma)) + 1, np.log(sigma)]
        peak = optimize.minimize(lambda x: [-part for part in density(x)], start, jac=True)
        assert np.exp(peak.x[-2:]) == pytest.approx(sigma, rel=0.3)
        curvature = optimize.approx_fprime(peak.x, lambda x: -density(x)[1], 1e-7)
        return -peak.fun - np.linalg.slogdet(curvature)[1] / 2

    narrow = log_mass([1.561, 0.2176, 0.0032, 0.9989], [0.217, 0.0045])
    return special.expit(narrow - log_mass([1.916, 0.0425, -0.019, 0.992], [0.046, 0.133]))


def test_the_tone_datas_rival_modes_get_their_weight_on_ten_seeds():
    fits = [sample(tone_model(), random_seed=seed) for seed in range(10)]
    assert all(fit.diagnostics.converged for fit in fits)
    narrow = [draws(fit, "sigma").min(axis=-1) < 0.02 for fit in fits]
    expected = narrow_tone_mode_share()
    for share in narrow:
        assert_mean(share, expected, slack=1 / 4000)
    usual = np.concatenate(
        [draws(fit, "coef")[~share] for fit, share in zip(fits, narrow, strict=True)]
    )
    assert (
        np.abs(usual.mean(axis=0) - [[1.916, 0.0425], [-0.019, 0.992]]) < usual.std(axis=0)
    ).all()


@pytest.mark.parametrize(("k", "expected"), [(2, -181.3308), (3, -159.3605), (4, -158.2464)])
def test_betablocker_reaches_flexmixs_maxima(k, expected):
    options = {"formula": "Deaths ~ Treatment", "groups": "Center", "shared": ["Treatment"]}
    estimate = pmm.fit_em(
        pmm.marginal_mixture(pmm.load_dataset("betablocker"), k, Binomial("Total"), **options), 0
    )
    assert estimate.log_likelihood > expected - 0.01
    assert estimate.log_likelihood < expected + (0.01 if k < 4 else 3)
    assert estimate.n_parameters == 2 * k
    assert estimate.predict().index.tolist() == list(range(1, 23))


def test_biochemists_reach_flexmixs_maximum():
    estimate = pmm.fit_em(
        pmm.marginal_mixture(pmm.load_dataset("biochemists"), 2, "poisson", formula="art ~ ."), 0
    )
    assert estimate.log_likelihood > -1565.707 - 0.01
    assert estimate.n_parameters == 13


@both_forms
def test_counts_equal_repeating_the_rows(factory):
    counted = factory(DEATHS, 2, "poisson", counts="days")
    repeated = factory(np.repeat(DEATHS["deaths"], DEATHS["days"]), 2, "poisson")
    estimates = [pmm.fit_em(model, 0) for model in (counted, repeated)]
    assert estimates[0].log_likelihood == pytest.approx(-1989.94586, abs=1e-4)
    assert estimates[0].bic == pytest.approx(estimates[1].bic)
    fits = [sample(model, 2000) for model in (counted, repeated)]
    assert_same_mean(*(draws(fit, "w") * draws(fit, "mu") for fit in fits))
    one, other = (fit.loo() for fit in fits)
    assert abs(one.elpd - other.elpd) < 4 * np.sqrt(
        2 * one.p / min(f.diagnostics.min_ess for f in fits)
    )
    assert (one.n_data_points, len(fits[0].predict())) == (1096, 10)
    if factory is pmm.latent_mixture:
        assert (draws(fits[0], "z").sum(axis=-1) == DEATHS["days"].to_numpy()).all()


def crossing_lines(shift=0.0, scale=1.0):
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 300)
    return pd.DataFrame(
        {"x": x * scale + shift, "y": 1 + rng.choice([-2, 2], 300) * x + rng.normal(0, 0.3, 300)}
    )


@pytest.mark.parametrize("shared", [[], ["Intercept"]])
def test_lines_with_one_intercept_are_recovered_without_ordering(shared):
    fit = sample(pmm.marginal_mixture(crossing_lines(), 2, formula="y ~ x", shared=shared))
    assert not fit.diagnostics.problems
    coef = draws(fit, "coef").mean(axis=(0, 1))
    np.testing.assert_allclose(coef[coef[:, 1].argsort()], [[1, -2], [1, 2]], atol=0.1)
    assert {"coef[0, Intercept]", "coef[1, x]"} <= set(fit.summary().index)


@pytest.mark.parametrize(("shift", "scale"), [(2000, 1), (0, 1e-9), (1.7e9, 1e6)])
def test_coefficients_come_back_in_the_datas_units(shift, scale):
    plain, moved = (
        sample(pmm.marginal_mixture(data, 2, formula="y ~ x", ordered="x"))
        for data in (crossing_lines(), crossing_lines(shift, scale))
    )
    assert not moved.diagnostics.problems
    assert_same_mean(draws(moved, "coef")[..., 1] * scale, draws(plain, "coef")[..., 1])


def test_separation_gives_a_finite_posterior():
    x = np.linspace(-1, 1, 80)
    fit = sample(
        pmm.marginal_mixture(pd.DataFrame({"x": x, "y": x > 0}), 1, "bernoulli", formula="y ~ x")
    )
    assert fit.diagnostics.converged
    assert 0 < draws(fit, "coef")[..., 1].min() < draws(fit, "coef").max() < 50


def test_priors_may_name_single_terms():
    priors = {
        "x": pm.Normal.dist(5, 1e-3),
        "arm": pm.Normal.dist(-3, 1e-3),
        "w_coef": pm.Normal.dist(0, 1e-4),
    }
    options = {"formula": "y ~ arm + x", "shared": ["arm"], "weights_formula": "~ age"}
    fit = sample(pmm.marginal_mixture(DATA, 2, priors=priors, **options), 100)
    np.testing.assert_allclose(
        draws(fit, "coef").mean(axis=(0, 1))[:, 1:], [[-3, 5]] * 2, atol=0.01
    )
    assert np.abs(draws(fit, "w_coef")).max() < 1e-3


@pytest.mark.slow
def test_zero_inflated_regression_and_covariates_for_several_columns():
    data = pmm.load_dataset("biochemists")
    inflated = sample(
        pmm.marginal_mixture(
            data, 2, ["zero", "poisson"], formula="art ~ fem + ment", weights_formula="~ ment"
        )
    )
    assert inflated.diagnostics.converged
    assert (inflated.predict_mean(data[:3])[0] == 0).all()
    penguins = pmm.load_dataset("penguins")[["bill_length_mm", "flipper_length_mm", "island"]]
    fit = sample(pmm.marginal_mixture(penguins, 3, weights_formula="~ island"))
    assert fit.predict_proba(pd.DataFrame({"island": ["Torgersen"]})).iloc[0, 0] > 0.9
    assert len(fit.plot().axes) == 3


def test_labels_name_the_components_and_are_never_moved():
    penguins = pmm.load_dataset("penguins")
    names = penguins["species"].replace({"Adelie": "zeta"})
    labels = names.where((np.arange(344) % 10 == 0) & (names != "Gentoo"))
    fit = sample(pmm.latent_mixture(penguins.iloc[:, 2:6], 3, labels=labels))
    assert not fit.diagnostics.problems
    assert fit.idata["posterior/component"].values.tolist() == ["Chinstrap", "zeta", "component 2"]
    assert (fit.predict() == names.replace({"Gentoo": "component 2"})).mean() > 0.95
    assert (draws(fit, "z")[..., labels == "zeta"] == 1).all()
    assert "mu[zeta, bill_length_mm]" in fit.summary().index


def test_fully_labelled_weights_are_the_dirichlet_posterior():
    labels = np.repeat([1, 0], [10, 30])
    fit = sample(pmm.marginal_mixture(np.random.default_rng(0).normal(size=40), 2, labels=labels))
    assert_mean(draws(fit, "w"), np.array([31, 11]) / 42)
    np.testing.assert_array_equal(fit.predict(), labels)


def test_known_errors_are_deconvolved():
    rng = np.random.default_rng(0)
    errors = rng.uniform(0.2, 2, 800)
    y = rng.normal(rng.choice([-3, 3], 800), 0.5) + rng.normal(0, errors)
    fit = sample(pmm.marginal_mixture(y, 2, errors=errors))
    sigma = draws(fit, "sigma")
    assert (np.abs(sigma.mean(axis=(0, 1)) - 0.5) < 4 * sigma.std(axis=(0, 1))).all()
    assert (
        fit.log_density([3.0])
        > fit.log_density(pd.DataFrame({"y": [3.0], "errors": [2.0]})).item() + 1
    )


def test_new_rows_use_the_training_transforms_and_need_no_response(tmp_path):
    formula = "log(exposure) ~ scale(x) * arm + bs(age, df=4) + C(trials > 10)"
    sample(pmm.marginal_mixture(DATA, 2, formula=formula), 50).save(tmp_path / "fit.nc")
    fit, one = pmm.load(tmp_path / "fit.nc"), DATA.iloc[[7], ::-1]
    pd.testing.assert_frame_equal(fit.predict_proba(one), fit.predict_proba().iloc[[7]])
    pd.testing.assert_frame_equal(
        fit.predict_mean(one.drop(columns="exposure")), fit.predict_mean().iloc[[7]]
    )
    np.testing.assert_allclose(
        fit.predict_proba(one.drop(columns="exposure")).iloc[0], draws(fit, "w").mean(axis=(0, 1))
    )
    for data, message in [
        (one.drop(columns="x"), "needs the column 'x'"),
        (one.assign(arm="c"), "'arm' has levels not seen"),
        (one.assign(x=np.nan), "'x' is missing"),
        (one.assign(x="high"), "'x' must be numbers"),
        (one.assign(age=500.0), "age"),
        (np.ones((1, 3)), "must be a DataFrame"),
    ]:
        with pytest.raises(pmm.DataError, match=message):
            fit.predict_proba(data)
    with pytest.raises(pmm.DataError, match="exposure"):
        fit.log_density(one.drop(columns="exposure"))


@pytest.mark.parametrize(
    "term",
    [
        "open('{path}', 'w')",
        "{{open('{path}', 'w')}}",
        "np.save('{path}', x)",
        "x.to_csv('{path}')",
        "log(x.to_csv('{path}'))",
        "I([open('{path}', 'w') for _ in x])",
    ],
)
def test_a_formula_read_from_a_file_can_call_only_listed_functions(tmp_path, term):
    sample(pmm.marginal_mixture(DATA, 2, formula="y ~ x"), 10).save(tmp_path / "fit.nc")
    formula = "y ~ x + " + term.format(path=tmp_path / "written")
    with h5netcdf.File(tmp_path / "fit.nc", "r+") as file:
        header = json.loads(file.attrs["pymc_mixtures_header"])
        header["mixture"]["roles"]["formula"] = formula
        file.attrs["pymc_mixtures_header"] = json.dumps(header)
    with pytest.raises(ValueError, match="these functions are allowed"):
        pmm.load(tmp_path / "fit.nc")
    with pytest.raises(ValueError, match="these functions are allowed"):
        pmm.marginal_mixture(DATA, 2, formula=formula)
    assert [path.name for path in tmp_path.iterdir()] == ["fit.nc"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"formula": "y ~ dose"}, "column 'dose'"),
        ({"formula": "~ x"}, "must name a response"),
        ({"formula": "y ~ x + I(2 * x + 1)"}, r"'x', 'I\(2 \* x \+ 1\)' are collinear"),
        ({"formula": "y ~ log(x)"}, r"'log\(x\)' is not finite"),
        ({"formula": "y ~ kind"}, "'kind' is missing"),
        ({"formula": "y ~ x:offset(age)"}, "term of its own"),
        ({"formula": "exposure ~ x", "family": "weibull"}, "formula cannot be used with Weibull"),
        ({"formula": "y ~ x", "family": {"y": "normal"}}, "cannot be a dict"),
        ({"formula": "y ~ x", "shared": ["x"], "ordered": "x"}, "they share it"),
        ({"formula": "y ~ x", "priors": {"x": pm.Laplace.dist(0, 1)}}, "must be a Normal"),
        ({"formula": "y ~ x", "weights_formula": "y ~ age"}, "nothing before"),
        (
            {"formula": "y ~ x", "weights_formula": "~ age", "groups": "arm"},
            "'age' must be the same",
        ),
        ({"formula": "y ~ x", "labels": "kind", "groups": "arm"}, "labels differ"),
        ({"formula": "y ~ x", "labels": "subject"}, "200 classes"),
        ({"formula": "y ~ x", "labels": "kind", "ordered": True}, "cannot be used with labels"),
        ({"formula": "y ~ x", "groups": "kind"}, "groups is missing"),
        ({"formula": "y ~ x", "groups": [1, 2]}, "200 values"),
        ({"formula": "y ~ x", "counts": "exposure"}, "whole numbers"),
        ({"formula": "y ~ x", "errors": "x"}, "standard deviations"),
        ({"formula": "y ~ x", "errors": "error", "family": "student_t"}, "errors needs Normal"),
        ({"formula": "y ~ x", "censored": ("age", "x")}, "in order"),
        ({"formula": "y ~ x", "censored": "lower"}, "a pair"),
        ({"formula": "y ~ x", "censored": 5.0}, "a pair"),
        ({"formula": "log(exposure) ~ x", "censored": ("lower", "upper")}, "either scale"),
        ({"formula": "y ~ x + y"}, "cannot also be a predictor"),
        ({"formula": "y ~ x", "weights_formula": "~ y"}, "cannot also be a predictor"),
        ({"weights_formula": "~ ."}, "needs formula"),
        ({"formula": "y ~ x + offset(arm)"}, "not labels"),
        ({"formula": "y ~ x + I(2) - 1"}, "cannot be applied"),
        ({"formula": "y ~ x", "groups": DATA["subject"][::-1]}, "another order"),
        ({"formula": "y ~ I(x > 0)", "counts": (DATA["x"] > 0) * 1}, "collinear or constant"),
    ],
)
def test_what_cannot_work_is_refused_at_the_factory_by_name(options, message):
    with pytest.raises(ValueError, match=message):
        pmm.marginal_mixture(DATA, 2, **options)


def test_censoring_is_refused_without_a_cdf_or_with_several_columns():
    with pytest.raises(ValueError, match="censored cannot be used with the von_mises"):
        pmm.marginal_mixture([0, 1, 2], 2, "von_mises", censored=([0, 1, 2], [0, 1, 3]))
    with pytest.raises(ValueError, match="take one column"):
        pmm.marginal_mixture(DATA[["x", "y", "error"]], 2, errors="error")


def test_the_command_line_takes_the_same_options(tmp_path):
    data = CASES["everything"].simulate(200)
    data.assign(kind=data["kind"].replace({"late": "=late"}), note="a, b").to_csv(
        tmp_path / "data.csv", index=False
    )
    options = ["--formula", "y ~ arm + x", "--weights-formula", "~ age", "--shared", "arm"]
    options += ["--groups", "subject", "--labels", "kind", "--counts", "times"]
    assert (
        main(["fit", str(tmp_path / "data.csv"), "-k", "2", *options, "--out", str(tmp_path)]) == 0
    )
    table = pd.read_csv(tmp_path / "memberships.csv")
    assert table["subject"].tolist() == sorted(set(data["subject"]))
    assert set(table["component"]) == {"'=late", "early"}
    assert not kinds(pmm.load(tmp_path / "fit.nc"))


@pytest.mark.parametrize("side", [-1, 1])
def test_a_bound_of_none_leaves_that_side_open(side):
    limit = DATA["y"].median()
    beyond = side * (DATA["y"] - limit) > 0
    bounds = (np.where(beyond, limit, np.nan), None)[::side]
    estimate = pmm.fit_em(
        pmm.marginal_mixture(DATA["y"].mask(beyond, limit), 1, censored=bounds), 0
    )
    exact, at_limit = DATA["y"][~beyond], np.full(beyond.sum(), limit)
    sample_ = stats.CensoredData(exact, **{"right" if side > 0 else "left": at_limit})
    best = stats.norm(*stats.norm.fit(sample_))
    expected = best.logpdf(exact).sum() + (best.logsf if side > 0 else best.logcdf)(at_limit).sum()
    assert estimate.log_likelihood == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("formula", ["y ~ bs(x, df=6)", "scale(y) ~ x"])
def test_transforms_learn_from_counted_rows_as_from_repeated_ones(formula):
    times = np.where(DATA["x"] > DATA["x"].quantile(0.7), 20, 1)
    counted = pmm.marginal_mixture(DATA, 1, formula=formula, counts=times)
    repeated = pmm.marginal_mixture(DATA.loc[DATA.index.repeat(times)], 1, formula=formula)
    assert pmm.fit_em(counted, 0).bic == pytest.approx(pmm.fit_em(repeated, 0).bic, abs=1e-4)


def test_whole_number_predictors_do_not_overflow():
    people = np.random.default_rng(0).integers(10**6, 10**7, len(DATA))
    formula = "y ~ I(people**3) + I(people**-1)"
    whole, real = (
        pmm.fit_em(pmm.marginal_mixture(DATA.assign(people=x), 1, formula=formula), 0)
        for x in (people, people.astype(float))
    )
    assert whole.log_likelihood == pytest.approx(real.log_likelihood)


def test_transforms_refuse_columns_whose_names_they_would_confuse():
    data = DATA.rename(columns={"x": "dose (+)", "age": "dose (-)"})
    with pytest.raises(ValueError, match="differ only in punctuation"):
        pmm.marginal_mixture(data, 2, formula="y ~ scale(`dose (+)`) + scale(`dose (-)`)")


def test_a_dot_in_the_weights_formula_is_every_predictor():
    model = pmm.marginal_mixture(DATA[["y", "x", "age"]], 2, formula="y ~ x", weights_formula="~ .")
    assert model["w_coef"].eval().size == 4


def test_the_command_line_keeps_identifiers_apart_that_are_equal_as_numbers(tmp_path):
    names = [f"{site}.{visit}" for site in range(10) for visit in ("1", "10")]
    DATA[["y"]].assign(g=np.repeat(names, 10)).to_csv(tmp_path / "data.csv", index=False)
    arguments = [str(tmp_path / "data.csv"), "-k", "1", "--groups", "g", "--out", str(tmp_path)]
    assert main(["fit", *arguments]) == 0
    assert pd.read_csv(tmp_path / "memberships.csv", dtype=str)["g"].tolist() == names


@pytest.mark.parametrize("family", ["poisson", "exponential", "weibull", "lognormal"])
def test_a_bound_far_in_one_components_tail_leaves_the_gradient_finite(family):
    y = np.array([1, 2, 1, 3, 2, 70, 80, 75, 90, 85.0])
    model = pmm.marginal_mixture(y, 2, family, censored=(y, np.where(y > 78, np.inf, y)))
    point = model.initial_point()
    name = next(name for name in ("mu", "mu_log__", "lam_log__", "beta_log__") if name in point)
    point[name] = np.log([1.5, 80.0]) * (-1 if name.startswith("lam") else 1)
    assert np.isfinite(model.compile_dlogp(mode="FAST_COMPILE")(point)).all()
