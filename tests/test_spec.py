import numpy as np
import pymc as pm
import pytest

import pymc_mixtures as pmm
from tests.support import sample, two_groups

with pm.Model():
    NAMED = pm.Normal("named")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "k, the number of components.*got 0"),
        ({"k": 2.5}, "whole number"),
        ({"k": True}, "whole number"),
        ({"k": 101}, "limit of 100"),
        ({"family": "gauss"}, "Unknown family 'gauss'"),
        ({"ordered": "median"}, "ordered names 'median'"),
        ({"ordered": "sigma", "shared": ["sigma"]}, "they share it"),
        ({"shared": ["scale"]}, "shared names 'scale'"),
        ({"shared": ["w"]}, "cannot name 'w'"),
        ({"shared": ["mu", "sigma"]}, "nothing in which components differ"),
        ({"priors": "jeffreys"}, "no priors preset named 'jeffreys'"),
        ({"priors": [1]}, "must be a dict"),
        ({"priors": {"mean": pm.Normal.dist()}}, "priors names 'mean'.*mu, sigma, variance, tau"),
        ({"priors": {"mu": 3.0}}, "unnamed PyMC distribution"),
        ({"priors": {"mu": NAMED}}, "another random variable"),
        ({"priors": {"mu": pm.Normal.dist(pm.Normal.dist())}}, "another random variable"),
        ({"priors": {"mu": pm.Normal.dist([0, 1, 2])}}, r"shape \(3,\)"),
        ({"priors": {"mu": pm.Normal.dist(0, -1)}}, "invalid arguments"),
        ({"priors": {"mu": pm.Flat.dist()}}, "proper density"),
        ({"priors": {"mu": pm.ZeroSumNormal.dist(5, shape=2)}}, "proper density"),
        ({"priors": {"mu": pm.Censored.dist(pm.Normal.dist(), -2, 2)}}, "proper density"),
        ({"priors": {"mu": pm.Poisson.dist(3)}}, "continuous"),
        ({"priors": {"sigma": pm.Normal.dist(1, 1)}}, "positive"),
        ({"priors": {"w": pm.Beta.dist(1, 1, shape=2)}}, "sum to one"),
        ({"priors": {"w": pm.Dirichlet.dist([1, 1, 1])}}, r"shape \(3,\)"),
        ({"priors": {"sigma": pm.HalfNormal.dist(), "tau": pm.Gamma.dist(1, 1)}}, "twice"),
    ],
)
def test_bad_arguments_are_refused_by_name(options, message):
    with pytest.raises(ValueError, match=message):
        pmm.marginal_mixture(two_groups(), **{"k": 2} | options)


@pytest.mark.parametrize(
    "priors",
    [
        {"variance": pm.InverseGamma.dist(0.001, 0.001)},
        {"tau": pm.Gamma.dist(0.001, 0.001, shape=3)},
        {"w": pm.Dirichlet.dist([0.01] * 3)},
    ],
)
def test_priors_whose_draws_underflow_are_accepted_and_sampled(priors):
    fit = sample(pmm.marginal_mixture(two_groups(), 3, priors=priors), 200)
    assert np.isfinite(fit.log_density()).all()
