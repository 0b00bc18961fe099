"""Models that users have extended, which only NUTS may sample."""

import numpy as np
import nutpie
import pymc as pm
import pytest
from scipy import special, stats

import pymc_mixtures as pmm
from pymc_mixtures.sampling.indicator_step import rows_are_independent
from tests.support import (
    assert_mean,
    assert_same_mean,
    both_forms,
    draws,
    groups,
    kinds,
    sample,
    two_groups,
)

Y = groups((-3, 1, 20), (3, 1, 30))
SHORT = {"draws": 600, "tune": 300, "chains": 2}


def with_potential(model):
    with model:
        pm.Potential("pull", -(model["mu"].sum() ** 2))
    return model


def with_variable(model):
    with model:
        pm.Normal("extra")
    return model


def with_other_transform(model):
    model.rvs_to_transforms[model["mu"]] = pm.distributions.transforms.ordered
    return model


@both_forms
@pytest.mark.parametrize("engine", ["compiled", "gibbs"])
@pytest.mark.parametrize(
    "change",
    [
        with_potential,
        with_variable,
        with_other_transform,
        lambda model: pm.do(model, {"sigma": [1.0, 1.0]}),
        lambda model: pm.observe(model, {"sigma_rate": 1.0}),
    ],
)
def test_no_engine_ignores_a_change(factory, engine, change):
    with pytest.raises(ValueError, match="model was changed"):
        sample(change(factory(Y, 2)), engine=engine)


def test_an_unknown_prior_is_never_swapped_for_another():
    model = pmm.marginal_mixture(Y, 1, priors={"mu": pm.Triangular.dist(10, 12, 10)})
    with pytest.raises(ValueError, match="does not know the prior of mu"):
        sample(model, engine="compiled")
    fit = sample(model, **SHORT)
    assert fit.engine == "nuts"
    assert draws(fit, "mu").min() > 10


@both_forms
def test_set_data_is_read_again_by_the_compiled_engine(factory):
    model = factory(Y, 2)
    pm.set_data({"y_data": two_groups() + 2}, model=model)
    fit = sample(model)
    assert fit.engine == "compiled"
    np.testing.assert_allclose(draws(fit, "mu").mean(axis=(0, 1)), [-1, 5], atol=0.3)
    assert len(fit.predict()) == 300
    pm.set_data({"y_data": np.array([1.0, np.inf, 3.0])}, model=model)
    with pytest.raises(pmm.DataError, match=r"infinite.*row 1"):
        sample(model)


def test_a_symmetric_extension_is_relabelled_with_its_own_variables(tmp_path):
    model = pm.do(pmm.marginal_mixture(Y, 2), {"sigma": [1.0, 1.0]})
    with model:
        pm.Normal("echo", model["mu"], 0.1, dims="component")
        pm.Deterministic("gap", model["mu"][1] - model["mu"][0])
    starts = [{"mu": [-3, 3], "echo": [-3, 3]}, {"mu": [3, -3], "echo": [3, -3]}]
    fit = sample(model, initvals=starts, **SHORT)
    assert fit.engine == "nuts"
    assert fit.diagnostics.label_switching
    assert np.abs(draws(fit, "echo") - draws(fit, "mu")).max() < 1
    np.testing.assert_allclose(draws(fit, "gap"), np.diff(draws(fit, "mu"))[..., 0])
    assert draws(fit, "gap").min() > 0

    w, mu = draws(fit, "w").reshape(-1, 2), draws(fit, "mu").reshape(-1, 2)
    expected = special.softmax(np.log(w) + stats.norm.logpdf(0.3, mu), axis=1).mean(axis=0)
    fit.save(tmp_path / "fit.nc")
    np.testing.assert_allclose(pmm.load(tmp_path / "fit.nc").predict_proba([0.3])[0], expected)


def test_components_that_a_change_tells_apart_keep_their_labels():
    model = pmm.marginal_mixture(Y, 2)
    with model:
        pm.Potential("first_is_high", pm.logp(pm.Normal.dist(5, 0.05), model["mu"][0]))
    fit = sample(model, **SHORT)
    np.testing.assert_allclose(draws(fit, "mu").mean(axis=(0, 1)), [5, -3], atol=0.7)
    assert not fit.diagnostics.label_switching


def known_components(y):
    return pm.do(pmm.latent_mixture(y, 2), {"w": [0.5, 0.5], "mu": [0.0, 1.0], "sigma": [1.0, 1.0]})


def test_a_second_measurement_informs_the_indicators():
    y, x = np.array([0.0, 0.5, 1.0]), np.array([2.0, -1.0, 0.0])
    model = known_components(y)
    with model:
        pm.Normal("x", pm.math.as_tensor([-1.0, 1.0])[model["z"]], observed=x, dims="obs")
    assert rows_are_independent(model)
    fit = sample(model, **SHORT)
    expected = special.expit(y - 0.5 + 2 * x)
    assert_mean(draws(fit, "z"), expected)
    assert_mean(draws(fit, "z"), fit.predict_proba()[:, 1])
    with pytest.raises(ValueError, match="depend on z"):
        fit.loo()


@pytest.mark.parametrize(
    "coupling",
    [lambda z: z[0] * z[1], lambda z: z * z[::-1], lambda z: z * z.sum(), lambda z: z[z]],
)
def test_terms_that_couple_rows_are_recognised(coupling):
    model = known_components([0.0, 1.0])
    with model:
        pm.Potential("coupling", coupling(model["z"]) * 1.0)
    assert not rows_are_independent(model)


@pytest.mark.slow
def test_coupled_indicators_are_still_sampled_exactly():
    model = known_components([0.0, 1.0])
    with model:
        pm.Potential("together", 2.0 * pm.math.eq(model["z"][0], model["z"][1]))
    z = draws(sample(model, 3000), "z")
    together, apart = 2 * np.exp(2), np.exp(0.5) + np.exp(-0.5)
    assert_mean(z[..., 0] == z[..., 1], together / (together + apart))


@pytest.mark.slow
def test_a_hand_written_model_is_sampled_and_diagnosed(tmp_path):
    with pm.Model() as model:
        pm.Normal("x", 2, 1)
    fit = sample(model)
    assert_mean(draws(fit, "x"), 2)
    assert fit.diagnostics.converged
    fit.save(tmp_path / "fit.nc")
    with pytest.raises(ValueError, match="components are unknown"):
        pmm.load(tmp_path / "fit.nc").predict()


@pytest.mark.slow
def test_labellings_of_comparable_mass_each_get_a_chain():
    model = pmm.marginal_mixture(Y, 2, priors={"mu": pm.Normal.dist([-1, 1], 5)}).copy()
    assert kinds(sample(model))[0] == "several_modes"


@pytest.mark.slow
@pytest.mark.parametrize("fix", [pm.do, pm.observe])
def test_known_indicators_give_each_group_its_own_mean(fix):
    fit = sample(fix(pmm.latent_mixture(Y, 2), {"z": (Y < 0).astype(int)}), **SHORT)
    assert_mean(
        draws(fit, "mu"), [Y[Y > 0].mean(), Y[Y < 0].mean()], slack=0.005
    )  # the prior's pull


def test_a_refit_compiles_nothing_and_sees_new_data_but_a_new_term_is_compiled(monkeypatch):
    compiled, compile_model = [], nutpie.compile_pymc_model
    monkeypatch.setattr(
        nutpie, "compile_pymc_model", lambda m: compiled.append(m) or compile_model(m)
    )
    y = groups((-3, 1, 300), (3, 1, 400))
    with pmm.marginal_mixture(y, 2) as model:
        pm.Potential("gentle", -0.01 * model["sigma"].sum())
        before = sample(model, 300)
        pm.set_data({"y_data": y + 1})
    after = sample(model, 300)
    assert len(compiled) == 1
    assert after.idata["posterior"].attrs["tuning_steps"] == 300
    assert_same_mean(draws(after, "mu") - 1, draws(before, "mu"))
    with pytest.raises(ValueError, match="normalised prior"):
        pmm.log_evidence(after)

    with model:
        pm.Potential("another", model["mu"].sum())
    monkeypatch.setattr(nutpie, "compile_pymc_model", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        sample(model)
