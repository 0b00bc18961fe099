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
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12))
_ATANH_SERIES = tuple(1 / power for power in range(1, 24, 2))


def _reinterpret(source: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(target))

    return intrinsic(lambda _, value: (target(source), generate))


_to_bits = _reinterpret(types.float64, types.int64)
_from_bits = _reinterpret(types.int64, types.float64)


@inlined
def polynomial(c: tuple[float, ...], x: float) -> float:
    """Evaluate twelve ascending coefficients in three short chains, which run side by side."""
    square = x * x
    low = (c[0] + c[1] * x) + square * (c[2] + c[3] * x)
    middle = (c[4] + c[5] * x) + square * (c[6] + c[7] * x)
    high = (c[8] + c[9] * x) + square * (c[10] + c[11] * x)
    fourth = square * square
    return low + fourth * (middle + fourth * high)


@inlined
def exp(x: float) -> float:
    """Return e^x with a relative error below 1e-14; 0 below -708 and infinity above 709."""
    shifted = x * _LOG2_E + (_TWO_52 + _EXPONENT_BIAS)
    doublings = shifted - (_TWO_52 + _EXPONENT_BIAS)
    rest = x - doublings * _LOG2_HIGH - doublings * _LOG2_LOW
    value = polynomial(_EXP_SERIES, rest) * _from_bits(_to_bits(shifted) << 52)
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
    value = 2.0 * ratio * polynomial(_ATANH_SERIES, ratio * ratio)
    value = value + doublings * _LOG2_LOW + doublings * _LOG2_HIGH
    value = -np.inf if x < _SMALLEST_NORMAL else value
    return value if x < np.inf else x


@inlined
def log1p(x: float) -> float:
    """Return log(1 + x), adding back what rounding the sum lost."""
    total = 1.0 + x
    return log(total) + ((x - (total - 1.0)) / total if total < np.inf else 0.0)


@inlined
def uniform(stream: np.uint64, i: int) -> float:
    """Return the i-th number in [0, 1) of a SplitMix64 stream (Steele, Lea and Flood 2014).

    It needs no state, so a block's rows draw side by side from one seed.
    """
    bits = stream + np.uint64(i) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    mantissa = np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(12))
    return _from_bits(mantissa | (_EXPONENT_BIAS << 52)) - 1.0


@inlined
def new_stream(rng: np.random.Generator) -> np.uint64:
    """Seed a stream for `uniform`."""
    return np.uint64(rng.random() * 2.0**63)


@inlined
def count_times(count: float, log_probability: float) -> float:
    """Multiply, with a count of zero cancelling a probability of zero."""
    return count * log_probability if count > 0.0 else 0.0


@summing
def dot(one: Array, other: Array) -> float:
    """Return the inner product of finite vectors."""
    result = 0.0
    for i in range(one.size):
        result += one[i] * other[i]
    return result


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
