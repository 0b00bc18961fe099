"""Properties that hold for any data."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import pymc_mixtures as pmm
from tests.families.table import CASES
from tests.support import assert_same_mean, draws, groups, sample

seeds = st.integers(0, 2**32)
NAMES = ["normal", "gamma", "poisson", "mvnormal missing", "mixed missing", "zero-inflated"]


def quick(examples):
    """Failures are not shrunk, since each try is a fit."""
    return settings(
        derandomize=True,
        deadline=None,
        max_examples=examples,
        database=None,
        phases=[Phase.generate],
    )


def assert_same_posterior(one, other):
    """Compare the shares below the medians, for which 5 standard errors allow for many tries."""
    for name, values in other.items():
        median = np.median(values, axis=(0, 1))
        assert_same_mean(one[name] < median, values < median, standard_errors=5)


def all_draws(fit):
    return {name: draws(fit, name) for name in ("w", "mu", "sigma")}


@quick(6)
@given(seeds)
def test_the_order_of_the_rows_changes_nothing(seed):
    y = pd.Series(groups((0, 1, 60), (5, 2, 90), seed=seed))
    fits = [sample(pmm.marginal_mixture(x, 2)) for x in (y, y.sample(frac=1, random_state=0))]
    assert_same_posterior(*map(all_draws, fits))
    assert fits[1].predict_proba().sort_index().equals(fits[1].predict_proba(y))


@quick(6)
@given(seeds, st.integers(-12, 12), st.floats(-1e6, 1e6))
def test_a_change_of_units_maps_the_posterior(seed, exponent, shift):
    y, scale = groups((0, 1, 60), (5, 2, 90), seed=seed), 10.0**exponent
    plain, moved = (all_draws(sample(pmm.marginal_mixture(x, 2))) for x in (y, (y + shift) * scale))
    moved |= {"mu": moved["mu"] / scale - shift, "sigma": moved["sigma"] / scale}
    assert_same_posterior(plain, moved)


@quick(20)
@given(st.permutations(range(4)), seeds)
def test_a_permutation_of_the_labels_only_permutes_the_memberships(order, seed):
    rng = np.random.default_rng(seed)
    params = {
        "w": rng.dirichlet(np.ones(4)),
        "mu": rng.normal(0, 3, 4),
        "sigma": rng.gamma(2, 1, 4),
    }
    one, other = (
        pmm.MixtureDistribution(**{n: x[at] for n, x in params.items()}) for at in (..., order)
    )
    y = rng.normal(0, 10, 30)
    np.testing.assert_allclose(other.logpdf(y), one.logpdf(y))
    np.testing.assert_allclose(other.predict_proba(y), one.predict_proba(y)[:, order], atol=1e-13)


@quick(12)
@given(st.sampled_from(NAMES), seeds, st.booleans())
def test_memberships_sum_to_one_and_survive_saving(tmp_path_factory, name, seed, latent):
    case, path = CASES[name], tmp_path_factory.mktemp("fit") / "fit.nc"
    factory = pmm.latent_mixture if latent else pmm.marginal_mixture
    fit = sample(case.model(case.simulate(40, seed)[0], factory), 20, tune=10)
    fit.save(path)
    loaded, members = pmm.load(path), np.asarray(fit.predict_proba())
    assert members.min() >= 0
    np.testing.assert_allclose(members.sum(axis=1), 1)
    xr.testing.assert_identical(loaded.idata, fit.idata)
    np.testing.assert_array_equal(loaded.predict_proba(), members)


ANY_ARRAY = arrays.arrays(
    float,
    st.tuples(st.integers(0, 12), st.integers(1, 3)),
    elements=st.floats() | st.floats(0, 1) | st.integers(0, 9) | st.floats(-1e3, 1e3),
)
ANY_COLUMN = st.lists(st.floats(1e-70, 1e70) | st.floats(0, 1), min_size=1, max_size=12)
ANY_COUNTS = st.lists(st.integers(0, 3) | st.integers(0, 2**53), min_size=1, max_size=12)
SINGLE = [name for name, case in CASES.items() if case.family == name]


def assert_finite_or_refused(data, k, family):
    try:
        fit = sample(pmm.marginal_mixture(data, k, family), 20, tune=10, chains=2)
    except pmm.DataError:
        return
    assert all(np.isfinite(x).all() for x in fit.parameters().values())
    assert np.isfinite(fit.log_density()).all()
    np.testing.assert_allclose(fit.predict_proba().sum(axis=1), 1)


@quick(100)
@given(ANY_ARRAY | ANY_COLUMN, st.integers(1, 3))
def test_any_array_gives_a_finite_fit_or_a_data_error(data, k):
    assert_finite_or_refused(data, k, None)


@pytest.mark.slow
@pytest.mark.parametrize("family", SINGLE)
@quick(100)
@given(data=ANY_ARRAY | ANY_COLUMN | ANY_COUNTS, k=st.integers(1, 3))
def test_any_array_gives_every_family_a_finite_fit_or_a_data_error(family, data, k):
    assert_finite_or_refused(data, k, family)
