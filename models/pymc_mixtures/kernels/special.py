"""Special functions that densities need; those applied row by row vectorise."""

import math
from typing import Any

import numpy as np
from scipy import special

from pymc_mixtures.kernels import vectorised
from pymc_mixtures.kernels.jit import helper, inlined
from pymc_mixtures.kernels.vectorised import LOG_2PI, polynomial

# (1 + 2x) erfcx(x) is nearly constant, and smooth in t = (x - c) / (x + c) on [-1, 1].
_ERFCX_CENTRE = 3.75


def _erfcx_coefficients() -> tuple[tuple[float, ...], tuple[float, ...]]:
    def smooth(t: Any) -> Any:
        x = _ERFCX_CENTRE * (1 + t) / (1 - t)
        return (1 + 2 * x) * special.erfcx(x)

    series = np.polynomial.chebyshev.cheb2poly(np.polynomial.chebyshev.chebinterpolate(smooth, 23))
    series = np.pad(series, (0, 24 - series.size))  # a last coefficient of zero is trimmed
    return tuple(series[0::2].tolist()), tuple(series[1::2].tolist())


_ERFCX_EVEN, _ERFCX_ODD = _erfcx_coefficients()


@inlined
def log_normal_cdf(x: float) -> float:
    """Return log Phi(x) with an error below 1e-13, relative in the lower tail."""
    size = abs(x) * math.sqrt(0.5)
    t = (size - _ERFCX_CENTRE) / (size + _ERFCX_CENTRE)
    smooth = polynomial(_ERFCX_EVEN, t * t) + t * polynomial(_ERFCX_ODD, t * t)
    scaled_tail = 0.5 * smooth / (1.0 + 2.0 * size)
    upper = 1.0 - scaled_tail * vectorised.exp(-size * size)
    return vectorised.log(scaled_tail if x < 0.0 else upper) - (size * size if x < 0.0 else 0.0)


@inlined
def _stirling_remainder(z: float) -> float:
    s = 1.0 / (z * z)
    tail = 1 / 1260 - s * (1 / 1680 - s * (1 / 1188 - s * 691 / 360360))
    return (1 / 12 - s * (1 / 360 - s * tail)) / z


@inlined
def _eight_rising(x: float) -> float:
    return x * (x + 1.0) * (x + 2.0) * (x + 3.0) * ((x + 4.0) * (x + 5.0) * (x + 6.0) * (x + 7.0))


@inlined
def log_rising(x: float, step: float) -> float:
    """Return log Gamma(x + step) - log Gamma(x) for 0 < x < 1e30, by Stirling's series at x + 8.

    Subtracting the two would lose all digits at the large x where a family nears its limit.
    """
    z = x + 8.0
    leading = (z - 0.5) * vectorised.log1p(step / z) + step * (vectorised.log(z + step) - 1.0)
    remainder = _stirling_remainder(z + step) - _stirling_remainder(z)
    return leading + remainder - vectorised.log(_eight_rising(x + step) / _eight_rising(x))


@helper
def log_scaled_bessel_i0(x: float) -> float:
    """Return log I_0(x) - x, by the power series for small x and the asymptotic one for large."""
    small = x < 20.0
    term = total = 1.0
    for m in range(1, 60):
        term *= 0.25 * x * x / (m * m) if small else (2 * m - 1) ** 2 / (8.0 * m * x)
        total += term
        if term < 1e-17 * total:
            break
    return math.log(total) - (x if small else 0.5 * (LOG_2PI + math.log(x)))
