import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import stats

import pymc_mixtures as pmm
from pymc_mixtures.symbolic import INTERPRETED
from tests.support import both_forms, log_density_of

Y = np.array([-1.2, 0.4, 0.9, 3.0, 3.5])
CASES = [
    ("mu", {"mu": pm.Normal.dist(0, 1)}),
    ("mu", {"mu": pm.Uniform.dist(-2, 3)}),
    ("mu", {"mu": pm.Laplace.dist(0, 0.5)}),
    ("sigma", {"sigma": pm.HalfNormal.dist(0.5)}),
    ("sigma", {"tau": pm.Gamma.dist(3, 2)}),
    ("sigma", {"variance": pm.Uniform.dist(0.5, 4)}),
    ("mu", {"mu": pm.TruncatedNormal.dist(0, 1, upper=1)}),
    ("sigma", {"sigma": pm.Truncated.dist(pm.HalfCauchy.dist(1), upper=3)}),
    ("w", {"w": pm.Dirichlet.dist([2, 2, 2])}),
]


def mass_in_free_space(model, name):
    """Integrate a variable's transformed prior by importance sampling: (estimate, error)."""
    value = model.rvs_to_values[model[name]]
    size = model.initial_point()[value.name].size
    batch = pt.dmatrix()
    log_density = pytensor.graph.vectorize_graph(model.logp([model[name]]), {value: batch})
    proposal = stats.multivariate_t(np.zeros(size), 2, df=3, seed=0)
    points = proposal.rvs(100_000)
    with np.errstate(all="ignore"):
        weights = np.exp(
            log_density.eval({batch: points}, mode=INTERPRETED) - proposal.logpdf(points)
        )
    return np.nan_to_num(weights).mean(), np.nanstd(weights) / np.sqrt(weights.size)


@pytest.mark.parametrize(("name", "priors"), CASES)
def test_an_ordered_prior_integrates_to_one(name, priors):
    mass, error = mass_in_free_space(pmm.marginal_mixture(Y, 3, ordered=name, priors=priors), name)
    assert error < 0.05
    assert abs(mass - 1) < 4 * error


@pytest.mark.parametrize(("name", "priors"), CASES)
def test_prior_draws_are_the_order_statistics(name, priors):
    ordered, plain = (
        pm.draw(
            pmm.marginal_mixture(Y, 3, ordered=how, priors=priors)[name],
            draws=500,
            random_seed=seed,
            mode=INTERPRETED,
        )
        for seed, how in enumerate([name, False])
    )
    ordered = ordered[:, ::-1] if name == "w" else ordered
    assert (np.diff(ordered) > 0).all()
    assert stats.ks_2samp(ordered, np.sort(plain)).pvalue.min() > 1e-4


@both_forms
@pytest.mark.parametrize("name", ["mu", "sigma", "tau", "w"])
@pytest.mark.parametrize("data", [[0] * 20 + [1, 2, 3], Y * 1e-9, Y * 1e9, Y + 1.7e9])
def test_the_default_start_is_finite_without_initval(factory, name, data):
    model = factory(data, 4, ordered=name)
    assert all(value is None for value in model.rvs_to_initial_values.values())
    point = model.initial_point()
    assert all(np.isfinite(value).all() for value in point.values())
    assert np.isfinite(model.compile_logp(mode=INTERPRETED)(point))


def test_differing_priors_are_truncated_and_not_sorted():
    priors = {"mu": pm.Normal.dist([1, 0], 1)}
    model = pmm.marginal_mixture(Y, 2, ordered=True, priors=priors)
    mu = pm.draw(model["mu"], draws=400, random_seed=0, mode=INTERPRETED)
    gap = stats.truncnorm(1 / np.sqrt(2), np.inf, loc=-1, scale=np.sqrt(2))
    assert stats.kstest(np.diff(mu).ravel(), gap.cdf).pvalue > 1e-4

    point = {"w": [0.5, 0.5], "mu": [0.0, 1.0], "sigma": [1.0, 1.0], "sigma_rate": 1.0}
    unordered = pmm.marginal_mixture(Y, 2, priors=priors)
    assert log_density_of(model)(point) == pytest.approx(log_density_of(unordered)(point))
    assert log_density_of(model)(point | {"mu": [1.0, 0.0]}) == -np.inf


def test_priors_that_contradict_the_ordering_cannot_be_simulated():
    model = pmm.marginal_mixture(Y, 2, ordered=True, priors={"mu": pm.Normal.dist([9, 0], 0.1)})
    with pytest.raises(ValueError, match="contradict the ordering"):
        pm.draw(model["mu"], mode=INTERPRETED)
