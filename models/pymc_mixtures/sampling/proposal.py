"""The distribution that jumps are drawn from: the modes, refined by warm-up draws."""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, softmax

from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.kernels.jumps import Proposal
from pymc_mixtures.sampling.modes import Landscape

_DEGREES = 30.0
_FITTED_DEGREES = 10.0
# A wide, heavy-tailed share keeps a chain from sticking where the rest is too thin.
_DEFENSIVE_DEGREES = 4.0
_DEFENSIVE_SHARE = 0.08
_LEAST_WEIGHT = 0.03
_MOST_PIECES = 6
_MOST_DRAWS = 2000
_EM_STEPS = 6


class _Pieces(NamedTuple):
    """A mixture of Gaussians in units of `Landscape.scales`, about the heaviest mode."""

    weights: Array  # [M]
    centres: Array  # [M, D]
    covariances: Array  # [M, D, D]

    def responsibilities(self, draws: Array) -> Array:
        """Return each piece's share of each draw, ``[M, draw]``."""
        whiteners = np.linalg.inv(np.linalg.cholesky(self.covariances))
        whitened = (draws - self.centres[:, None]) @ whiteners.swapaxes(1, 2)
        log_heights = np.log(self.weights * np.diagonal(whiteners, 0, 1, 2).prod(axis=1))
        distances = np.einsum("mnd,mnd->mn", whitened, whitened)
        return softmax(log_heights[:, None] - 0.5 * distances, axis=0)

    def refitted(self, draws: Array, shares: Array, inertia: float) -> "_Pieces":
        """Fit to weighted draws, counting the present fit as ``inertia`` draws more."""
        counts = shares.sum(axis=1) + inertia
        centres = (shares @ draws + inertia * self.centres) / counts[:, None]
        residuals = draws - centres[:, None]
        scatter = (shares[..., None] * residuals).swapaxes(1, 2) @ residuals
        covariances = (scatter + inertia * self.covariances) / counts[:, None, None]
        return _Pieces(counts / counts.sum(), centres, covariances)

    def split(self) -> "_Pieces":
        """Halve the heaviest piece along its longest axis, where sweeps mix worst."""
        m = self.weights.argmax()
        lengths, axes = np.linalg.eigh(self.covariances[m])
        shift = 0.7 * np.sqrt(lengths[-1]) * axes[:, -1]
        weights, centres, covariances = (np.append(x, x[m][None], axis=0) for x in self)
        weights[[m, -1]] /= 2
        centres[[m, -1]] += [shift, -shift]
        covariances[[m, -1]] -= np.outer(shift, shift)
        return _Pieces(weights, centres, covariances)


def _at_modes(landscape: Landscape) -> _Pieces:
    scales, origin = landscape.scales, landscape.modes[0].gaussian.centre
    centres = np.array([(mode.gaussian.centre - origin) / scales for mode in landscape.modes])
    bases = np.array([mode.gaussian.basis / scales[:, None] for mode in landscape.modes])
    covariances = bases @ bases.swapaxes(1, 2)
    covariances[:, *np.diag_indices(origin.size)] *= 1 + 1e-9
    weights = np.maximum(landscape.masses, _LEAST_WEIGHT)
    return _Pieces(weights / weights.sum(), centres, covariances)


def _assemble(landscape: Landscape, pieces: _Pieces, degrees: float) -> Proposal:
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
        + gammaln((all_degrees + size) / 2)
        - gammaln(all_degrees / 2)
        - size / 2 * np.log(all_degrees * np.pi)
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
    inertia = float(origin.size)
    pieces = _at_modes(landscape)
    wanted = min(_MOST_PIECES, len(draws) // (12 * origin.size))
    for _ in range(_EM_STEPS):
        pieces = pieces.refitted(draws, pieces.responsibilities(draws), inertia)
        for _ in range(min(2, wanted - len(pieces.weights))):
            pieces = pieces.split()
    weights = np.maximum(pieces.weights, _LEAST_WEIGHT)
    return _assemble(landscape, pieces._replace(weights=weights / weights.sum()), _FITTED_DEGREES)
