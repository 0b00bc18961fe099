"""``uv run pytest -m "" tests/calibration -rP`` runs all of it, and prints each p-value."""

import numpy as np
import pytest

from pymc_mixtures.kernels import transforms
from pymc_mixtures.kernels.interfaces import constrain_kernel
from pymc_mixtures.sampling import proposal
from tests.calibration.cases import MODELS, with_unknown_k
from tests.calibration.ranks import calibrate, calibrate_k

# About the chance of four standard errors, for each case.
FALSE_ALARM = 1e-4
REPLICATIONS = {"compiled": 500, "gibbs": 250, "nuts": 100}
slow = pytest.mark.slow
pytestmark = pytest.mark.filterwarnings("ignore::pymc_mixtures.MixtureWarning")


def assert_uniform(result, request):
    print(f"calibration: {request.node.name} p={result[0]:.3g} ({result[1]})")
    assert result[0] > FALSE_ALARM, result


@pytest.mark.parametrize(("name", "engine"), [("gamma", "compiled"), ("ordered by mu", "gibbs")])
def test_a_quick_subset_has_uniform_ranks(name, engine, request):
    assert_uniform(calibrate(MODELS[name](), engine, 100), request)


@slow
@pytest.mark.parametrize("engine", ["compiled", "gibbs"])
@pytest.mark.parametrize("name", MODELS)
def test_the_ranks_are_uniform(name, engine, request):
    assert_uniform(calibrate(MODELS[name](), engine, REPLICATIONS[engine]), request)


@slow
@pytest.mark.parametrize("name", ["normal", "ordered by w", "poisson regression"])
def test_the_ranks_are_uniform_under_nuts(name, request, monkeypatch):
    # The compiled engine's check on NUTS changes no draw, and would take most of the time.
    monkeypatch.setattr("pymc_mixtures.posterior.diagnostics.MIN_ESS", np.inf)
    assert_uniform(calibrate(MODELS[name](), "nuts", REPLICATIONS["nuts"]), request)


@slow
@pytest.mark.parametrize("name", ["normal", "gamma", "poisson", "mvnormal"])
def test_the_ranks_are_uniform_with_k_unknown(name, request):
    assert_uniform(calibrate_k(*with_unknown_k(name), REPLICATIONS["compiled"]), request)


@slow
@pytest.mark.parametrize("engine", ["compiled", "gibbs"])
def test_a_dropped_jacobian_is_caught(engine, monkeypatch):
    def without_jacobian(free, value, lower, upper):
        for i in range(value.size):
            value[i] = lower + np.exp(free[i])
        return 0.0

    broken = constrain_kernel(without_jacobian, generated=True)
    monkeypatch.setattr(transforms, "constrain_interval", broken)
    p_value, _ = calibrate(MODELS["gamma"](), engine, REPLICATIONS[engine])
    print(f"calibration: dropped Jacobian, {engine} p={p_value:.3g}")
    assert p_value < FALSE_ALARM


@slow
def test_an_acceptance_ratio_without_the_proposals_density_is_caught(monkeypatch):
    assemble = proposal._assemble

    def flat(*arguments):
        right = assemble(*arguments)
        return right._replace(whiteners=np.zeros_like(right.whiteners))

    monkeypatch.setattr(proposal, "_assemble", flat)
    p_value, _ = calibrate(MODELS["gamma"](), "compiled", REPLICATIONS["compiled"])
    print(f"calibration: wrong acceptance ratio p={p_value:.3g}")
    assert p_value < FALSE_ALARM
