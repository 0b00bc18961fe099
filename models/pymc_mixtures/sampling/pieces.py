"""Mixtures of Gaussians that approximate a posterior, for jumps and for the evidence."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaln, softmax

from pymc_mixtures.kernels.jit import Array


class Pieces(NamedTuple):
    """A mixture of Gaussians."""

    weights: Array  # [M]
    centres: Array  # [M, D]
    covariances: Array  # [M, D, D]

    def distances(self, draws: Array) -> tuple[Array, Array]:
        """Return squared Mahalanobis distances ``[M, draw]``, and log weight less log volume."""
        whiteners = np.linalg.inv(np.linalg.cholesky(self.covariances))
        whitened = (draws - self.centres[:, None]) @ whiteners.swapaxes(1, 2)
        log_heights = np.log(self.weights) + np.log(np.diagonal(whiteners, 0, 1, 2)).sum(axis=1)
        return np.einsum("mnd,mnd->mn", whitened, whitened), log_heights[:, None]

    def responsibilities(self, draws: Array) -> Array:
        """Return each piece's share of each draw, ``[M, draw]``."""
        distances, log_heights = self.distances(draws)
        return softmax(log_heights - 0.5 * distances, axis=0)

    def refitted(self, draws: Array, shares: Array, inertia: float) -> "Pieces":
        """Fit to weighted draws, counting the present fit as ``inertia`` draws more."""
        counts = shares.sum(axis=1) + inertia
        centres = (shares @ draws + inertia * self.centres) / counts[:, None]
        residuals = draws - centres[:, None]
        scatter = (shares[..., None] * residuals).swapaxes(1, 2) @ residuals
        covariances = (scatter + inertia * self.covariances) / counts[:, None, None]
        return Pieces(counts / counts.sum(), centres, covariances)

    def split(self) -> "Pieces":
        """Halve the heaviest piece along its longest axis, where sweeps mix worst."""
        m = self.weights.argmax()
        lengths, axes = np.linalg.eigh(self.covariances[m])
        shift = 0.7 * np.sqrt(lengths[-1]) * axes[:, -1]
        weights, centres, covariances = (np.append(x, x[m][None], axis=0) for x in self)
        weights[[m, -1]] /= 2
        centres[[m, -1]] += [shift, -shift]
        covariances[[m, -1]] -= np.outer(shift, shift)
        return Pieces(weights, centres, covariances)

    def grown(self, draws: Array, wanted: int, steps: int) -> "Pieces":
        """Alternate steps of EM with splits, until there are ``wanted`` pieces."""
        pieces = self
        for _ in range(steps):
            pieces = pieces.refitted(draws, pieces.responsibilities(draws), draws.shape[1])
            for _ in range(min(2, wanted - len(pieces.weights))):
                pieces = pieces.split()
        return pieces


def log_t_constant(degrees: Any, size: int) -> Any:
    """Return the log density of a standard multivariate t at its centre."""
    return gammaln((degrees + size) / 2) - gammaln(degrees / 2) - size / 2 * np.log(degrees * np.pi)
