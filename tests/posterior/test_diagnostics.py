import arviz as az
import numpy as np
import pytest

from pymc_mixtures.posterior.diagnostics import Mixing, divergence_problems
from pymc_mixtures.posterior.mixing import rhat_and_bulk_ess


def kinds(chains):
    return [problem.kind for problem in Mixing({"x": chains}).problems(np.zeros_like(chains), "")]


@pytest.mark.parametrize("n_draws", [101, 1000])
def test_rhat_and_ess_are_arvizs_also_with_ties(n_draws):
    noise = np.random.default_rng(0).normal(size=(4, n_draws))
    scalars = np.array([noise, noise.cumsum(1), noise.round(), noise * [[1], [1], [1], [3]]])
    rhat, ess = rhat_and_bulk_ess(scalars)
    np.testing.assert_allclose(rhat, az.rhat(scalars, chain_axis=1, draw_axis=2), rtol=1e-12)
    np.testing.assert_allclose(ess, az.ess(scalars, chain_axis=1, draw_axis=2), rtol=1e-9)


def test_rival_modes_are_told_from_slow_mixing_and_from_crossing():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(4, 1000))
    assert kinds(noise) == []
    assert kinds(noise + np.array([[0], [0], [0], [8]])) == ["several_modes"]
    assert kinds(noise.cumsum(axis=1)) == ["not_converged"]
    assert kinds(noise + 8 * rng.integers(2, size=noise.shape)) == []


def test_chains_that_never_move_have_not_converged():
    assert kinds(np.ones((4, 1000))) == ["not_converged"]
    assert kinds(np.repeat(np.arange(4.0)[:, None], 1000, axis=1)) != []


def test_any_divergence_is_a_problem():
    assert [problem.kind for problem in divergence_problems(1)] == ["divergences"]
    assert not list(divergence_problems(0))
