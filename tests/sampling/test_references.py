"""Published data against a posterior from a long, independent Gibbs run."""

import numpy as np
import pytest

from tests.support import assert_mean, both_forms, draws, galaxies, sample

# Galaxies, K=3, Richardson and Green's prior, sorted by mean: (values, their last digit).
GALAXIES = {
    "w": ([0.094, 0.854, 0.051], 0.001),
    "mu": ([9.72, 21.39, 32.7], [0.01, 0.01, 0.1]),
    "sigma": ([0.88, 2.19, 1.48], 0.01),
}


def assert_galaxies_posterior(fit):
    order = np.argsort(draws(fit, "mu"))
    for name, (expected, digit) in GALAXIES.items():
        assert_mean(np.take_along_axis(draws(fit, name), order, -1), expected, slack=digit)
    assert_mean(draws(fit, "mu").max(axis=-1) > 28, 0.975, slack=0.001)


@both_forms
@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("engine", ["compiled", "gibbs"])
def test_the_galaxies_posterior_is_reproduced(factory, ordered, engine):
    model = factory(galaxies(), 3, priors="richardson-green", ordered=ordered)
    fit = sample(model, 5000, engine=engine)
    assert fit.diagnostics.converged
    assert_galaxies_posterior(fit)


@pytest.mark.slow
@both_forms
@pytest.mark.parametrize("ordered", [False, True])
def test_nuts_reproduces_the_galaxies_posterior_or_says_that_it_has_not(factory, ordered):
    model = factory(galaxies(), 3, priors="richardson-green", ordered=ordered)
    fit = sample(model, engine="nuts")
    if fit.diagnostics.converged:
        assert_galaxies_posterior(fit)
    else:
        assert fit.diagnostics.problems[0].next_step


@pytest.mark.slow
@both_forms
def test_galaxies_converge_by_default_on_twenty_seeds(factory):
    model = factory(galaxies(), 3)
    for seed in range(20):
        summary = sample(model, random_seed=seed).summary()
        assert summary["r_hat"].max() <= 1.01
        assert summary[["ess_bulk", "ess_tail"]].min(axis=None) >= 400
