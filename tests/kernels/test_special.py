import numba
import numpy as np
from scipy import special

from pymc_mixtures.kernels.special import log_normal_cdf, log_rising, log_scaled_bessel_i0


@numba.njit
def evaluate(x, step):
    return [(log_normal_cdf(v), log_scaled_bessel_i0(abs(v)), log_rising(abs(v), step)) for v in x]


def test_special_functions_match_scipy_over_twenty_orders_of_magnitude():
    size = np.geomspace(1e-6, 1e14, 4000)
    x = np.concatenate([size, -size])
    cdf, bessel, rising = np.array(evaluate(x, 3.0)).T
    close = {"rtol": 1e-12, "atol": 1e-13}
    np.testing.assert_allclose(cdf, special.log_ndtr(x), **close)
    np.testing.assert_allclose(bessel, np.log(special.i0e(x)), **close)
    np.testing.assert_allclose(rising[:4000], np.log(size * (size + 1) * (size + 2)), **close)
