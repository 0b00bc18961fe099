"""Small dense linear algebra in place. Triangular matrices are read from their lower half."""

import math

import numpy as np

from pymc_mixtures.kernels.jit import Array, assign, entry, fill, helper


@helper
def cholesky(matrix: Array, floors: Array | None) -> bool:
    """Replace a matrix by its Cholesky factor; return whether a pivot was raised to its floor."""
    floored = False
    for a in range(matrix.shape[0]):
        for b in range(a + 1):
            rest = matrix[a, b]
            for c in range(b):
                rest -= matrix[a, c] * matrix[b, c]
            if b < a:
                matrix[a, b] = rest / matrix[b, b]
            elif floors is None:
                # Rounding can leave a nearly singular matrix's pivot at or below zero.
                matrix[a, a] = math.sqrt(max(rest, 1e-15 * matrix[a, a]))
            else:
                floored |= not rest > floors[a] ** 2
                matrix[a, a] = math.sqrt(rest) if rest > floors[a] ** 2 else floors[a]
    return floored


@helper
def solve_lower(lower: Array, vector: Array) -> None:
    """Replace v by L^-1 v."""
    for a in range(lower.shape[0]):
        for b in range(a):
            vector[a] -= lower[a, b] * vector[b]
        vector[a] /= lower[a, a]


@helper
def solve_upper(lower: Array, vector: Array) -> None:
    """Replace v by (L')^-1 v."""
    for a in range(lower.shape[0] - 1, -1, -1):
        vector[a] /= lower[a, a]
        for b in range(a):
            vector[b] -= lower[a, b] * vector[a]


@helper
def shift_by_gaussian(
    params: Array, first: int, precision: Array, pull: Array, rng: np.random.Generator | None
) -> None:
    """Move a parameter by a draw from N(precision^-1 pull, precision^-1), or by its mean.

    The parameter starts at column ``first``. ``precision`` and ``pull`` are used up.
    """
    cholesky(precision, None)
    solve_lower(precision, pull)
    if rng is not None:
        for a in range(pull.size):
            pull[a] += rng.standard_normal()
    solve_upper(precision, pull)
    for a in range(pull.size):
        assign(params, first + a, params[0, first + a] + pull[a])


@helper
def gram(lower: Array, out: Array) -> None:
    """Write L'L."""
    for a in range(lower.shape[0]):
        for b in range(a + 1):
            product = 0.0
            for c in range(a, lower.shape[0]):
                product += lower[c, a] * lower[c, b]
            out[a, b] = out[b, a] = product


@helper
def log_diagonal(lower: Array) -> float:
    """Return the log determinant of a triangular matrix."""
    result = 0.0
    for a in range(lower.shape[0]):
        result += math.log(lower[a, a])
    return result


@entry
def invert_each_lower(lowers: Array, out: Array) -> None:
    """Invert many small triangular matrices, which LAPACK would take one call at a time."""
    for i in range(lowers.shape[0]):
        for a in range(lowers.shape[1]):
            fill(out[i, a], 0.0)
            out[i, a, a] = 1.0
            solve_upper(lowers[i], out[i, a])
