"""Data sets drawn afresh from a seed."""

import numpy as np
from scipy import stats

# Neighbouring means lie this many of their pooled standard deviations apart.
SEPARATIONS = {"overlapping": (3.0, 3.8), "separated": (5.0, 7.0)}


def normals(n, separation, rng):
    """One column with three components. Equal seeds give the same mixture for any n."""
    w, sigma = rng.dirichlet(np.full(3, 15)), rng.uniform(0.7, 1.5, 3)
    gaps = rng.uniform(*separation, 2) * (sigma[1:] + sigma[:-1]) / 2
    parts = zip(np.append(0, gaps.cumsum()), sigma, rng.multinomial(n, w), strict=True)
    return rng.permutation(np.concatenate([rng.normal(*part) for part in parts]))[:, None]


def counts(n, separation, rng):
    roots = 1.5 + np.append(0, rng.uniform(*separation, 2).cumsum() / 2)
    parts = zip(roots**2, rng.multinomial(n, rng.dirichlet(np.full(3, 15))), strict=True)
    return rng.permutation(np.concatenate([rng.poisson(*part) for part in parts]))[:, None]


def columns(n, separation, rng, d, k):
    """Means at the corners of a randomly turned simplex, under covariances about the identity."""
    corners = stats.ortho_group.rvs(d, random_state=rng)[:k] * rng.uniform(*separation) / np.sqrt(2)
    factors = np.linalg.cholesky(stats.wishart(3 * d, np.eye(d) / (3 * d)).rvs(k, random_state=rng))
    sizes = rng.multinomial(n, rng.dirichlet(np.full(k, 15)))
    parts = zip(corners, factors, sizes, strict=True)
    return rng.permutation(np.vstack([c + rng.normal(size=(m, d)) @ f.T for c, f, m in parts]))
