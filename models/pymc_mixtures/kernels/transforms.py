"""Maps between free real coordinates and each kind of parameter."""

import math

import numpy as np

from pymc_mixtures.kernels.interfaces import constrain_kernel, unconstrain_kernel
from pymc_mixtures.kernels.jit import Array, inlined


@constrain_kernel
def constrain_interval(free: Array, value: Array, lower: float, upper: float) -> float:
    """Use the identity, a log or a logit, according to which bounds are finite."""
    log_jacobian = 0.0
    for i in range(value.size):
        if lower == -np.inf:
            value[i] = free[i]
        elif upper == np.inf:
            value[i] = lower + math.exp(free[i])
            log_jacobian += free[i]
        else:
            value[i] = lower + (upper - lower) / (1.0 + math.exp(-free[i]))
            size = abs(free[i])
            log_jacobian += math.log(upper - lower) - size - 2.0 * math.log1p(math.exp(-size))
    return log_jacobian


@unconstrain_kernel
def unconstrain_interval(value: Array, free: Array, lower: float, upper: float) -> None:
    """Invert `constrain_interval`."""
    for i in range(value.size):
        if lower == -np.inf:
            free[i] = value[i]
        elif upper == np.inf:
            free[i] = math.log(value[i] - lower)
        else:
            free[i] = math.log((value[i] - lower) / (upper - value[i]))


@inlined
def normalise_logs(logs: Array) -> None:
    """Shift logarithms so that their exponentials sum to one."""
    peak = -np.inf
    for value in logs:
        peak = max(peak, value)
    total = 0.0
    for value in logs:
        total += math.exp(value - peak)
    shift = peak + math.log(total)
    for i in range(logs.size):
        logs[i] -= shift


@constrain_kernel
def constrain_simplex(free: Array, value: Array, lower: float, upper: float) -> float:
    """Turn log odds against the last entry into log probabilities, which cannot underflow."""
    for i in range(free.size):
        value[i] = free[i]
    value[free.size] = 0.0
    normalise_logs(value)
    log_jacobian = 0.0
    for log_probability in value:
        log_jacobian += log_probability
    return log_jacobian


@unconstrain_kernel
def unconstrain_simplex(value: Array, free: Array, lower: float, upper: float) -> None:
    """Invert `constrain_simplex`."""
    for i in range(free.size):
        free[i] = value[i] - value[free.size]


@constrain_kernel
def constrain_angle(free: Array, value: Array, lower: float, upper: float) -> float:
    """Wrap the real line around the circle."""
    turn = upper - lower
    for i in range(value.size):
        value[i] = free[i] - turn * np.floor((free[i] - lower) / turn)
    return 0.0


@unconstrain_kernel
def unconstrain_angle(value: Array, free: Array, lower: float, upper: float) -> None:
    """Invert `constrain_angle`."""
    for i in range(value.size):
        free[i] = value[i]


@constrain_kernel
def constrain_covariance(free: Array, value: Array, lower: float, upper: float) -> float:
    """Fill the lower-triangular W of cov = (W'W)^-1, with logarithms on its diagonal."""
    d = round(math.sqrt(value.size))
    log_jacobian, i = d * math.log(2.0), 0
    for a in range(d):
        for b in range(a + 1):
            value[a * d + b] = math.exp(free[i]) if a == b else free[i]
            i += 1
        for b in range(a + 1, d):
            value[a * d + b] = 0.0
        # From the exponential, from W to the precision, and from the precision to cov.
        log_jacobian += (1 + (a + 1) - 2 * (d + 1)) * free[i - 1]
    return log_jacobian


@unconstrain_kernel
def unconstrain_covariance(value: Array, free: Array, lower: float, upper: float) -> None:
    """Invert `constrain_covariance`."""
    d, i = round(math.sqrt(value.size)), 0
    for a in range(d):
        for b in range(a + 1):
            free[i] = math.log(value[a * d + b]) if a == b else value[a * d + b]
            i += 1


@constrain_kernel
def constrain_zero_sum(free: Array, value: Array, lower: float, upper: float) -> float:
    """Let the last entry balance the others."""
    value[free.size] = 0.0
    for i in range(free.size):
        value[i] = free[i]
        value[free.size] -= free[i]
    return 0.5 * math.log(value.size)


@unconstrain_kernel
def unconstrain_zero_sum(value: Array, free: Array, lower: float, upper: float) -> None:
    """Invert `constrain_zero_sum`."""
    for i in range(free.size):
        free[i] = value[i]
