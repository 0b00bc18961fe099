"""The distribution that jumps are drawn from: the modes, refined by warm-up draws."""

import numpy as np

from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.kernels.jumps import Proposal
from pymc_mixtures.sampling.modes import Landscape
from pymc_mixtures.sampling.pieces import Pieces, log_t_constant

_DEGREES = 30.0
_FITTED_DEGREES = 10.0
# A wide, heavy-tailed share keeps a chain from sticking where the rest is too thin.
_DEFENSIVE_DEGREES = 4.0
_DEFENSIVE_SHARE = 0.08
_LEAST_WEIGHT = 0.03
_MOST_PIECES = 6
_MOST_DRAWS = 2000
_EM_STEPS = 6


def _at_modes(landscape: Landscape) -> Pieces:
    """Return pieces in units of `Landscape.scales`, about the heaviest mode."""
    scales, origin = landscape.scales, landscape.modes[0].gaussian.centre
    centres = np.array([(mode.gaussian.centre - origin) / scales for mode in landscape.modes])
    bases = np.array([mode.gaussian.basis / scales[:, None] for mode in landscape.modes])
    covariances = bases @ bases.swapaxes(1, 2)
    covariances[:, *np.diag_indices(origin.size)] *= 1 + 1e-9
    weights = np.maximum(landscape.masses, _LEAST_WEIGHT)
    return Pieces(weights / weights.sum(), centres, covariances)


def _assemble(landscape: Landscape, pieces: Pieces, degrees: float) -> Proposal:
    weights, centres, covariances = pieces
    size = centres.shape[1]
    mean = weights @ centres
    spread = np.tensordot(weights, covariances, 1) + (weights * (centres - mean).T) @ (
        centres - mean
    )
    weights = np.append((1 - _DEFENSIVE_SHARE) * weights, _DEFENSIVE_SHARE)
    all_degrees = np.append(np.full(len(centres), degrees), _DEFENSIVE_DEGREES)
    factors = np.linalg.cholesky(np.append(covariances, spread[None], axis=0))
    whiteners = np.linalg.inv(factors) / landscape.scales
    log_constants = (
        np.log(weights)
        + log_t_constant(all_degrees, size)
        + np.log(np.diagonal(whiteners, 0, 1, 2)).sum(axis=1)
    )
    origin = landscape.modes[0].gaussian.centre
    return Proposal(
        weights,
        origin + landscape.scales * np.append(centres, mean[None], axis=0),
        landscape.scales[:, None] * factors,
        whiteners,
        all_degrees,
        log_constants,
    )


def from_modes(landscape: Landscape) -> Proposal:
    """Centre a piece on each mode, weighted by its mass."""
    return _assemble(landscape, _at_modes(landscape), _DEGREES)


def from_draws(landscape: Landscape, free: Array) -> Proposal:
    """Fit more pieces to draws ``[draw, D]``, for posteriors that are skewed or curved."""
    origin = landscape.modes[0].gaussian.centre
    draws = (free[:: -(-len(free) // _MOST_DRAWS)] - origin) / landscape.scales
    draws = draws[np.isfinite(draws).all(axis=1)]
    wanted = min(_MOST_PIECES, len(draws) // (12 * origin.size))
    pieces = _at_modes(landscape).grown(draws, wanted, _EM_STEPS)
    weights = np.maximum(pieces.weights, _LEAST_WEIGHT)
    return _assemble(landscape, pieces._replace(weights=weights / weights.sum()), _FITTED_DEGREES)
