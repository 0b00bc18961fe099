import numpy as np
import pymc as pm
import pytest

import pymc_mixtures as pmm
from pymc_mixtures.provenance import provenance_of
from pymc_mixtures.sampling.target import Posterior
from tests.support import draws, groups, log_density_of, sample

Y = groups((1, 0.3, 15), (2, 0.3, 10), (4, 0.5, 15))
OPTIONS = [
    {},
    {"priors": "richardson-green", "ordered": True},
    {"shared": ["sigma"], "ordered": "w"},
    {"shared": ["mu"], "ordered": "sigma"},
    {"priors": {"mu": pm.Normal.dist([0, 2, 4], [1, 2, 3]), "sigma": pm.HalfNormal.dist(2)}},
    {"priors": {"mu": pm.Normal.dist([0, 2, 4], 2)}, "ordered": True},
    {"priors": {"w": pm.Dirichlet.dist([0.5, 2, 3])}, "ordered": True},
    {"priors": {"mu": pm.Uniform.dist(0, 9), "variance": pm.InverseGamma.dist(3, 2)}},
    {"priors": {"mu": pm.LogNormal.dist(0, 2), "tau": pm.LogNormal.dist(1, 2)}},
    {"priors": {"mu": pm.Gamma.dist(2, 0.5), "tau": pm.Exponential.dist(0.25)}},
    {"priors": {"mu": pm.Exponential.dist(0.5), "variance": pm.HalfNormal.dist(2)}},
    {"priors": {"sigma": pm.Beta.dist(2, 3)}},
    {"priors": {"sigma": pm.InverseGamma.dist(2, 1)}},
]


@pytest.mark.parametrize("options", OPTIONS)
def test_the_engines_density_equals_pymcs(options):
    model = pmm.marginal_mixture(Y, 3, **options)
    fit, log_density = sample(model, 10, tune=10, chains=2), log_density_of(model)
    assert fit.engine == "compiled"
    expected = [
        log_density({rv.name: draws(fit, rv.name)[index] for rv in model.free_RVs})
        for index in np.ndindex(2, 10)
    ]
    # PyMC takes the logarithm of a prior's whole-number arguments in single precision.
    tolerance = 2e-6 if isinstance(options.get("priors"), dict) else 1e-10
    np.testing.assert_allclose(fit.idata["sample_stats/lp"].values.ravel(), expected, 0, tolerance)


@pytest.mark.parametrize("options", [OPTIONS[0], OPTIONS[7]])
def test_the_jacobian_is_that_of_the_map_to_the_models_variables(options):
    model = pmm.marginal_mixture(Y, 3, **options)
    posterior = Posterior(provenance_of(model).spec)
    names, step = np.arange(3), 1e-6
    free = np.random.default_rng(0).normal(size=posterior.n_free)

    def coordinates(points):
        variables = posterior.variables(posterior.evaluate(points, names)[1])
        return np.column_stack([*variables.values()])[:, 1:]  # the first weight is determined

    shifts = step * np.eye(free.size)
    jacobian = (coordinates(free + shifts) - coordinates(free - shifts)) / (2 * step)
    (log_density,), (state,) = posterior.evaluate(free[None], names)
    expected = log_density_of(model)(posterior.variables(state)) + np.linalg.slogdet(jacobian)[1]
    assert log_density == pytest.approx(expected, abs=1e-5)
