import numba
import numpy as np
from scipy import stats

from pymc_mixtures.kernels import vectorised


@numba.njit
def exp_and_log(x):
    return [(vectorised.exp(value), vectorised.log(abs(value))) for value in x]


@numba.njit
def uniforms(rng, streams, size):
    out = np.empty((streams, size))
    for row in range(streams):
        stream = vectorised.new_stream(rng)
        for i in range(size):
            out[row, i] = vectorised.uniform(stream, i)
    return out


def test_exp_and_log_match_numpy_to_fourteen_digits():
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.uniform(-707, 708, 20_000), 1 + rng.normal(0, 1e-6, 100)])
    np.testing.assert_allclose(np.array(exp_and_log(x))[:, 0], np.exp(x), rtol=1e-14)
    x = np.concatenate([x, np.exp(x)])
    np.testing.assert_allclose(np.array(exp_and_log(x))[:, 1], np.log(np.abs(x)), rtol=1e-14)


def test_exp_and_log_handle_the_ends_of_their_range():
    exp, log = np.array(exp_and_log(np.array([-np.inf, -1e4, 0.0, 1e4, np.inf, np.nan]))).T
    np.testing.assert_array_equal(exp, [0, 0, 1, np.inf, np.inf, np.nan])
    np.testing.assert_array_equal(log[[2, 4, 5]], [-np.inf, np.inf, np.nan])


def test_streams_are_uniform_and_uncorrelated_within_and_between():
    u = uniforms(np.random.default_rng(0), 1000, 256)
    assert stats.kstest(u.ravel(), "uniform").pvalue > 1e-4
    for one, other in [(u[:, 1:], u[:, :-1]), (u[1:], u[:-1])]:
        assert abs(np.corrcoef(one.ravel(), other.ravel())[0, 1]) < 4 / np.sqrt(one.size)
