"""Each engine against posteriors computed without any of this package's code."""

import itertools

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

import pymc_mixtures as pmm
from tests.support import assert_mean, draws, sample

Y = np.array([-2.0, -1.5, -1.0, 0.0, 1.5, 2.0, 3.5])
PRIOR_DRAWS = 400_000
ENGINES = ["compiled", "gibbs", pytest.param("nuts", marks=pytest.mark.slow)]


def default_prior(rng, k):
    span = np.ptp(Y)
    rate = 0.5**2 / 2 + rng.gamma(0.2, span**2 / 10, (PRIOR_DRAWS, 1))
    return {
        "w": rng.dirichlet(np.ones(k), PRIOR_DRAWS),
        "mu": rng.normal(Y.min() + span / 2, span, (PRIOR_DRAWS, k)),
        "sigma": rng.gamma(2, 1 / rate, (PRIOR_DRAWS, k)) ** -0.5,
    }


# Factory options, and what to draw instead of the default prior.
CASES = {
    "default": ({}, {}),
    "three": ({"k": 3}, {}),
    "shared sigma": ({"shared": ["sigma"]}, {"sigma": lambda _, p: p["sigma"][:, :1]}),
    "shared mu": ({"shared": ["mu"]}, {"mu": lambda _, p: p["mu"][:, :1]}),
    "ordered mu": ({"ordered": True, "k": 3}, {}),
    "ordered sigma": ({"ordered": "sigma"}, {}),
    "ordered w": ({"ordered": "w"}, {}),
    "not conjugate": (
        {"priors": {"mu": pm.Uniform.dist(-1, 4), "sigma": pm.HalfNormal.dist(2)}},
        {
            "mu": lambda rng, p: rng.uniform(-1, 4, p["mu"].shape),
            "sigma": lambda rng, p: np.abs(rng.normal(0, 2, p["mu"].shape)),
        },
    ),
    "unequal weights": (
        {"priors": {"w": pm.Dirichlet.dist([3, 1])}},
        {"w": lambda rng, _: rng.dirichlet([3, 1], PRIOR_DRAWS)},
    ),
    "truncated mu": (
        {"priors": {"mu": pm.Normal.dist([1, 0], 1)}, "ordered": True},
        {"mu": lambda rng, p: rng.normal([1, 0], 1, p["mu"].shape)},
    ),
    "truncated w": (
        {"priors": {"w": pm.Dirichlet.dist([1, 3])}, "ordered": "w"},
        {"w": lambda rng, _: rng.dirichlet([1, 3], PRIOR_DRAWS)},
    ),
}


def features(params, labelled):
    """Bounded functions of the draws ``[..., K]``, free of labels unless those mean something."""
    w, mu, sigma = np.broadcast_arrays(params["w"], params["mu"], params["sigma"])
    each = np.stack([w**2, np.tanh(mu / 3), 1 / (1 + sigma), w * np.tanh(mu)], axis=-2)
    return each.reshape(*w.shape[:-1], -1) if labelled else each.sum(axis=-1)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("case", CASES)
def test_the_posterior_matches_importance_sampling_from_the_prior(case, engine):
    options, replacements = CASES[case]
    options, rng = {"k": 2} | options, np.random.default_rng(0)
    params = default_prior(rng, options["k"])
    params |= {name: draw(rng, params) for name, draw in replacements.items()}
    densities = stats.norm.pdf(Y[:, None, None], params["mu"], params["sigma"])
    weights = (densities * params["w"]).sum(axis=-1).prod(axis=0)
    if ordered := options.get("ordered"):
        key = -params["w"] if ordered == "w" else params["mu" if ordered is True else ordered]
        weights *= (np.diff(key) > 0).all(axis=1)
    weights /= weights.sum()
    labelled = bool(ordered) or case == "unequal weights"
    values = features(params, labelled)
    expected = weights @ values
    error = np.sqrt(weights**2 @ (values - expected) ** 2)

    fit = sample(pmm.marginal_mixture(Y, **options), 4000, engine=engine)
    found = {name: np.atleast_3d(draws(fit, name)) for name in params}
    assert_mean(features(found, labelled), expected, error)


def exact_coclustering():
    """Pr(z_i = z_j | y) for mu ~ N(0, 2), variance ~ IG(3, 2) and w ~ Dir(1, 1)."""
    variances = stats.invgamma.ppf((np.arange(400) + 0.5) / 400, 3, scale=2)

    def log_evidence(y):
        n, s = y.size, variances
        squares = (y**2).sum() / s - 4 * y.sum() ** 2 / (s * (s + 4 * n))
        log_determinant = n * np.log(2 * np.pi * s) + np.log1p(4 * n / s)
        return special.logsumexp(-0.5 * (squares + log_determinant)) + special.gammaln(n + 1)

    allocations = np.array(list(itertools.product([0, 1], repeat=Y.size)))
    weights = special.softmax(
        [log_evidence(Y[z == 0]) + log_evidence(Y[z == 1]) for z in allocations]
    )
    return weights @ (allocations[:, 1:] == allocations[:, :1])


@pytest.mark.parametrize(
    "engine", ["compiled", "gibbs", pytest.param("nuts", marks=pytest.mark.slow)]
)
def test_the_indicators_match_exact_enumeration(engine):
    priors = {"mu": pm.Normal.dist(0, 2), "variance": pm.InverseGamma.dist(3, 2)}
    fit = sample(pmm.latent_mixture(Y, 2, priors=priors), 2000, engine=engine)
    z = draws(fit, "z")
    assert z.dtype == np.int8
    assert_mean(z[..., 1:] == z[..., :1], exact_coclustering())
    # z belongs to the same draw, under the same labels, as the parameters.
    chosen = np.take_along_axis(draws(fit, "mu"), z, axis=-1)
    assert chosen[..., 0].mean() < 0 < chosen[..., -1].mean()
    assert_mean(z == 1, fit.predict_proba()[:, 1])
