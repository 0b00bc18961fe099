"""Elementary functions without branches or library calls, so that LLVM vectorises them."""

import math
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from pymc_mixtures.kernels.jit import Array, inlined, summing

LOG_2PI = math.log(2 * math.pi)

# log 2 in two parts, the first short enough for its integer multiples to be exact.
_LOG2_HIGH = round(math.log(2) * 2**32) / 2**32
_LOG2_LOW = -4.2009150726810846e-11
_LOG2_E = 1 / math.log(2)
# Between 2^52 and 2^53 a double's last bits are its integer value.
_TWO_52 = 2.0**52
_TWO_52_BITS = int(np.float64(_TWO_52).view(np.int64))
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_EXPONENT_BIAS = 1023
_SMALLEST_NORMAL = float(np.finfo(float).smallest_normal)
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_ATANH_SERIES = tuple(1 / power for power in range(19, 0, -2))


def _reinterpret(source: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(target))

    return intrinsic(lambda _, value: (target(source), generate))


_to_bits = _reinterpret(types.float64, types.int64)
_from_bits = _reinterpret(types.int64, types.float64)


@inlined
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    value = coefficients[0]
    for coefficient in coefficients[1:]:
        value = value * x + coefficient
    return value


@inlined
def exp(x: float) -> float:
    """Return e^x to a few units in the last place; 0 below -708 and infinity above 709."""
    shifted = x * _LOG2_E + (_TWO_52 + _EXPONENT_BIAS)
    doublings = shifted - (_TWO_52 + _EXPONENT_BIAS)
    rest = x - doublings * _LOG2_HIGH - doublings * _LOG2_LOW
    value = _polynomial(_EXP_SERIES, rest) * _from_bits(_to_bits(shifted) << 52)
    value = 0.0 if x < -708.0 else value
    return np.inf if x > 709.0 else value


@inlined
def log(x: float) -> float:
    """Return log x to a few units in the last place; minus infinity below 2e-308."""
    bits = _to_bits(x)
    biased = (bits - _SQRT_HALF_BITS + (_EXPONENT_BIAS << 52)) >> 52
    mantissa = _from_bits(bits - ((biased - _EXPONENT_BIAS) << 52))
    doublings = _from_bits(biased | _TWO_52_BITS) - (_TWO_52 + _EXPONENT_BIAS)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    value = 2.0 * ratio * _polynomial(_ATANH_SERIES, ratio * ratio)
    value = value + doublings * _LOG2_LOW + doublings * _LOG2_HIGH
    value = -np.inf if x < _SMALLEST_NORMAL else value
    return value if x < np.inf else x


@summing
def total(values: Array) -> float:
    """Sum a vector."""
    result = 0.0
    for i in range(values.size):
        result += values[i]
    return result


@summing
def weighted_total(weights: Array, values: Array) -> float:
    """Sum weights times values, where a weight of zero cancels even an infinite value."""
    result = 0.0
    for i in range(values.size):
        term = weights[i] * values[i]
        result += term if weights[i] != 0.0 else 0.0
    return result
