import pickle
import signal
import subprocess
import sys
import time

import numba
import numpy as np
import pytest

import pymc_mixtures as pmm
from pymc_mixtures import jobs
from pymc_mixtures.sampling.progress import Progress
from tests.support import both_forms, draws, galaxies, kinds, sample, two_groups

SLOW_NUTS = pytest.param("nuts", marks=pytest.mark.slow)


@both_forms
@pytest.mark.parametrize("engine", ["compiled", "gibbs", SLOW_NUTS])
def test_a_seed_fixes_the_result_whatever_the_cores(factory, engine):
    model, state = factory(galaxies(), 3), np.random.get_state()[1].copy()  # noqa: NPY002
    one, two, other = (
        sample(model, 100, engine=engine, cores=cores, random_seed=seed).idata["posterior"]
        for cores, seed in [(1, 0), (2, 0), (2, 1)]
    )
    assert one.to_dataset().equals(two.to_dataset())
    assert not one["mu"].equals(other["mu"])
    np.testing.assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


@both_forms
def test_one_component_is_a_plain_normal_model(factory):
    y = two_groups()
    fit = sample(factory(y, 1))
    assert fit.diagnostics.converged
    assert (draws(fit, "w") == 1).all()
    assert draws(fit, "mu").mean() == pytest.approx(y.mean(), abs=4 * y.std() / np.sqrt(300 * 400))
    assert (fit.predict_proba() == 1).all()


@pytest.mark.parametrize("tune", [0, 7, 450])
def test_the_sizes_asked_for_are_the_sizes_given(tune):
    fit = sample(pmm.latent_mixture(two_groups(), 2), 33, tune=tune, chains=3)
    assert draws(fit, "z").shape == (3, 33, 300)
    assert fit.idata["posterior"].attrs["tuning_steps"] == tune


@pytest.mark.parametrize(("n_draws", "chains"), [(1, 1), (5, 2), (50, 4)])
def test_too_few_draws_are_a_warning_and_not_convergence(n_draws, chains):
    model = pmm.marginal_mixture(two_groups(), 2)
    with pytest.warns(pmm.MixtureWarning, match="not_converged"):
        fit = pmm.sample(model, n_draws, chains=chains, progressbar=False)
    assert not fit.diagnostics.converged
    assert "NOT converged" in repr(fit)


def test_one_chain_can_converge():
    assert sample(pmm.marginal_mixture(two_groups(), 2), 2000, chains=1).diagnostics.converged


@pytest.mark.parametrize(
    "start",
    [
        {"mu": [3, -3]},
        {"mu": [3, -3], "variance": [1, 1], "w": [0.6, 0.4], "sigma_rate": 1.0},
        {"z": (two_groups() < 0).astype(int)},
    ],
)
def test_chains_start_from_initvals(start):
    fit = sample(pmm.latent_mixture(two_groups(), 2), 50, initvals=start, relabel=False)
    assert (draws(fit, "mu")[..., 0] > 0).all()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"draws": 0}, ValueError, "draws must be"),
        ({"chains": 1.5}, ValueError, "chains must be"),
        ({"tune": -1}, ValueError, "tune must be"),
        ({"cores": 0}, ValueError, "cores must be"),
        ({"engine": "hmc"}, ValueError, "Unknown engine 'hmc'"),
        ({"var_names": ["mu"]}, TypeError, "does not take 'var_names'"),
        ({"initvals": {"sigma_rate": [1, 2]}}, ValueError, "sigma_rate.*shape"),
        ({"seed": 1}, TypeError, "unexpected keyword argument 'seed'"),
        ({"engine": "gibbs", "target_accept": 0.9}, ValueError, "option of NUTS"),
        ({"initvals": {"mean": [0, 1]}}, ValueError, "initvals names 'mean'"),
        ({"initvals": {"mu": [0, 1, 2]}}, ValueError, r"shape \(2,\)"),
        ({"initvals": {"mu": [1, 0]}}, ValueError, "in the model's order"),
        ({"initvals": {"sigma": [1, -1]}}, ValueError, "positive"),
        ({"initvals": {"w": [0.5, 0.6]}}, ValueError, "sum to one"),
        ({"initvals": [{}, {}]}, ValueError, "list of 4 dicts"),
    ],
)
def test_bad_arguments_are_refused_by_name(options, error, message):
    with pytest.raises(error, match=message):
        sample(pmm.marginal_mixture(two_groups(), 2, ordered=True), **options)


def test_indicators_are_left_out_above_the_stated_size(monkeypatch):
    monkeypatch.setattr(jobs, "MAX_STORED_INDICATORS", 1000)
    fit = sample(pmm.latent_mixture(two_groups(), 2))
    assert "z" not in fit.idata["posterior"]
    assert "z was not kept" in repr(fit)
    assert not kinds(fit)


@pytest.mark.parametrize("shown", [True, False])
def test_the_progress_bar_is_shown_only_when_wanted(capsys, shown):
    sample(pmm.marginal_mixture(two_groups(), 2), progressbar=shown)
    captured = capsys.readouterr()
    assert not captured.out
    assert "4000/4000" in captured.err if shown else not captured.err


def test_the_progress_bar_says_when_numba_compiles(capsys):
    with Progress(shown=True):
        assert "compiling" not in capsys.readouterr().err
        numba.njit(lambda: 1)()
    assert "compiling" in capsys.readouterr().err


ENDLESS = """
import signal, sys, numpy as np, pymc_mixtures as pmm
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts ignoring it
y = np.random.default_rng(0).normal(size=100_000)
pmm.sample(getattr(pmm, sys.argv[1])(y, 2), 10, tune=1_000_000, engine=sys.argv[2])
"""


@pytest.mark.parametrize(
    ("factory", "engine"),
    [
        ("marginal_mixture", "compiled"),
        pytest.param("marginal_mixture", "nuts", marks=pytest.mark.slow),
        pytest.param("latent_mixture", "nuts", marks=pytest.mark.slow),
    ],
)
def test_ctrl_c_ends_a_run_that_would_take_many_minutes(factory, engine):
    command = [sys.executable, "-c", ENDLESS, factory, engine]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            # Carriage returns end lines here, so each is one state of the bar.
            next(line for line in process.stderr if "draws [" in line)
            time.sleep(2)
            process.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in process.communicate(timeout=30)[1]
        finally:
            process.kill()


@pytest.mark.slow
@pytest.mark.parametrize("factory", ["marginal_mixture", "latent_mixture"])
def test_a_seed_fixes_nuts_whether_or_not_its_code_was_cached(factory, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTENSOR_FLAGS", f"base_compiledir={tmp_path}")
    code = f"""
import pymc_mixtures as pmm
model = pmm.{factory}(pmm.load_dataset("faithful")["waiting"], 2)
print(pmm.sample(model, 20, tune=50, engine="nuts", random_seed=0).parameters()["mu"].tolist())
"""
    fresh, cached = (subprocess.check_output([sys.executable, "-c", code]) for _ in range(2))
    assert fresh == cached


def test_initial_values_set_on_the_model_are_used():
    model = pmm.marginal_mixture(two_groups(), 2)
    model.set_initval(model["mu"], [3, -3])
    assert (draws(sample(model, 50, relabel=False), "mu")[..., 0] > 0).all()


def test_a_fit_survives_the_standard_pickle(latent_fit):
    copy = pickle.loads(pickle.dumps(latent_fit))
    np.testing.assert_array_equal(copy.predict_proba(), latent_fit.predict_proba())
    assert latent_fit.model is not None
