"""Bridge sampling (Meng and Wong 1996): the integral of a density, from draws of it."""

from typing import NamedTuple

import numpy as np
from arviz_stats.base import array_stats
from scipy.optimize import brentq
from scipy.special import expit, logsumexp

from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.sampling.pieces import Pieces, log_t_constant

_MOST_PIECES = 10
_DRAWS_PER_NUMBER = 10  # of a piece's centre
_EM_STEPS = 9
_DEGREES = np.array([5.0, 10.0, 30.0, 1000.0])


class Approximation(NamedTuple):
    """A mixture of t distributions, whose ``pieces`` describe (x - origin) / scales."""

    origin: Array
    scales: Array
    pieces: Pieces
    degrees: float

    @classmethod
    def fitted(cls, draws: Array, blocks: Array) -> "Approximation":
        """Fit to ``draws[draw, D]``, in the way that best predicts a part of them held out.

        Few draws for many coordinates favour leaving out correlations between ``blocks[D]``.
        """
        origin, scales = draws.mean(axis=0), draws.std(axis=0) + 1e-300
        draws, size = (draws - origin) / scales, draws.shape[1]
        plain = Pieces(np.ones(1), np.zeros((1, size)), np.eye(size)[None])
        most = min(_MOST_PIECES, len(draws) // (_DRAWS_PER_NUMBER * size))

        def fit(some: Array, number: int, mask: Array | bool) -> Pieces:
            if number > 1:
                return plain.grown(some, number, _EM_STEPS)
            single = plain.refitted(some, np.ones((1, len(some))), inertia=2.0)
            return single._replace(covariances=single.covariances * mask)

        ways: list[tuple[int, Array | bool]] = [(1, True), (1, blocks[:, None] == blocks)]
        ways += [(number, True) for number in sorted({most // 3, most}) if number > 1]
        training, held_out = np.split(draws, [len(draws) * 3 // 4])
        scores = [
            _log_densities(fit(training, *way), held_out, _DEGREES[:, None, None]).mean(axis=1)
            for way in ways
        ]
        way, tails = np.unravel_index(np.argmax(scores), np.shape(scores))
        return cls(origin, scales, fit(draws, *ways[way]), _DEGREES[tails])

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        """Return independent draws."""
        weights, centres, covariances = self.pieces
        draws = rng.standard_normal((size, self.origin.size))
        draws *= np.sqrt(self.degrees / rng.chisquare(self.degrees, (size, 1)))
        which = rng.choice(len(weights), size, p=weights)
        for m, factor in enumerate(np.linalg.cholesky(covariances)):
            draws[which == m] = centres[m] + draws[which == m] @ factor.T
        return self.origin + self.scales * draws

    def log_density(self, draws: Array) -> Array:
        """Return the normalised log density."""
        standardised = (draws - self.origin) / self.scales
        return _log_densities(self.pieces, standardised, self.degrees) - np.log(self.scales).sum()


def _log_densities(pieces: Pieces, draws: Array, degrees: Array | float) -> Array:
    (distances, log_heights), size = pieces.distances(draws), draws.shape[1]
    decay = (degrees + size) / 2 * np.log1p(distances / degrees)
    return logsumexp(log_heights + log_t_constant(degrees, size) - decay, axis=-2)


def bridge(at_draws: Array, at_proposals: Array) -> tuple[float, float]:
    """Return the log integral and its standard error.

    Both arguments are log ratios of the density to the proposal's: at its own draws
    ``[chain, draw]``, and at the proposal's. The error is Fruehwirth-Schnatter's (2004).
    """
    if not np.isfinite(at_proposals).any():
        raise ValueError("The posterior is too irregular for its evidence to be estimated.")
    effective = min(float(array_stats.ess(at_draws, method="bulk")), at_draws.size)
    log_odds = np.log((effective if effective > 0 else at_draws.size) / at_proposals.size)

    def shares(value: float) -> tuple[Array, Array]:
        return expit(value - at_draws - log_odds), expit(at_proposals + log_odds - value)

    def imbalance(value: float) -> float:
        of_draws, of_proposals = shares(value)
        return np.exp(log_odds) * of_draws.mean() - of_proposals.mean()

    finite = np.append(at_draws, at_proposals[np.isfinite(at_proposals)])
    value = brentq(imbalance, min(at_draws.min(), finite.max()) - 50, finite.max() + 50)
    of_draws, of_proposals = shares(value)
    with np.errstate(invalid="ignore", divide="ignore"):
        errors = (
            np.nan_to_num(array_stats.mcse(of_draws / of_draws.mean())),
            of_proposals.std() / of_proposals.mean() / np.sqrt(of_proposals.size),
        )
    return float(value), float(np.hypot(*errors))
