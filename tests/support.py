"""Data and comparisons that several test files use."""

import warnings

import numpy as np
import pytest
from arviz_stats.base import array_stats
from pymc.model.transform.conditioning import remove_value_transforms

import pymc_mixtures as pmm
from pymc_mixtures.intake import training_data
from pymc_mixtures.symbolic import INTERPRETED

FACTORIES = [pmm.marginal_mixture, pmm.latent_mixture]
both_forms = pytest.mark.parametrize("factory", FACTORIES, ids=["marginal", "latent"])
STANDARD_ERRORS = 4


def quick_for(names, quick):
    """Run a test for each name, and by default only for the ``quick`` ones."""
    params = [pytest.param(name, marks=() if name in quick else pytest.mark.slow) for name in names]
    return pytest.mark.parametrize("name", params)


def groups(*specs, seed=0):
    """Shuffled Normal groups, each given as (mean, sd, size)."""
    rng = np.random.default_rng(seed)
    return rng.permutation(np.concatenate([rng.normal(*spec) for spec in specs]))


def two_groups():
    return groups((-3, 1, 120), (3, 1, 180))


def training_observations(data):
    return training_data(data, 1, None, [], [])[1]


def galaxies():
    return pmm.load_dataset("galaxies")["velocity"]


def sample(model, *args, **options):
    """Sample without a progress bar or warnings; tests read the diagnostics instead."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pmm.MixtureWarning)
        return pmm.sample(model, *args, **{"random_seed": 0, "progressbar": False} | options)


def draws(fit, name):
    return fit.idata["posterior"][name].values


def kinds(fit):
    return [problem.kind for problem in fit.diagnostics.problems]


def mean_and_error(values):
    """The mean of ``values[chain, draw, ...]`` and its Monte Carlo standard error."""
    values = np.asarray(values, dtype=float)
    return values.mean(axis=(0, 1)), array_stats.mcse(values, 0, 1)


def assert_mean(values, expected, error=0.0, slack=0.0, standard_errors=STANDARD_ERRORS):
    """Assert agreement within four combined standard errors; ``slack`` is for rounding."""
    mean, own_error = mean_and_error(values)
    allowed = standard_errors * np.hypot(own_error, error) + slack
    assert (np.abs(mean - expected) <= allowed).all(), f"{mean} != {expected} +- {allowed}"


def assert_same_mean(values, others, **options):
    assert_mean(values, *mean_and_error(others), **options)


def log_density_of(model):
    """PyMC's own log density, as a function of a point in the variables' own units."""
    return remove_value_transforms(model).compile_logp(mode=INTERPRETED)


def row_log_densities(model, names, point):
    """PyMC's log density of some variables, summed for each row."""
    model = remove_value_transforms(model)
    terms = sum(model.logp([model[name] for name in names], sum=False))
    values = {value: point[value.name] for value in model.value_vars}
    with np.errstate(all="ignore"):
        return terms.eval(values, mode=INTERPRETED, on_unused_input="ignore")
