"""Inputs that break mixture software, for every family to which each applies."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pymc_mixtures as pmm
from pymc_mixtures.families import Binomial, Multinomial
from pymc_mixtures.symmetry import permute_all
from tests.families.table import CASES
from tests.support import assert_same_mean, both_forms, draws, kinds, quick_for, sample

ONE_FAMILY = [name for name, case in CASES.items() if not isinstance(case.family, list)]
ON_THE_LINE = ["normal", "student_t", "skew_normal"]
POSITIVE = ["lognormal", "gamma", "weibull"]
WITH_A_WIDTH = [*ON_THE_LINE, *POSITIVE, "beta", "von_mises"]
ONE_COLUMN = [*WITH_A_WIDTH, "exponential", "poisson", "negative_binomial", "binomial"]
SEVERAL = ["mvnormal", "mvstudent_t", "diagonal missing", "spherical"]
SURPLUS = {"empty_component", "duplicate_components"}


def each(names, quick=1):
    return quick_for(names, names[::-1][:quick])


def data_of(name, n=300):
    return CASES[name].simulate(n)[0]


@each(WITH_A_WIDTH)
def test_a_narrow_group_beside_a_wide_one_keeps_its_width(name):
    rng = np.random.default_rng(0)
    narrow, wide = rng.normal(0.1, 1e-4, 300), rng.normal(0.6, 0.08, 300)
    fit = sample(pmm.marginal_mixture(np.r_[narrow, wide], 2, name))
    y, z = fit.simulate(40_000, random_seed=0, return_z=True)
    spreads = [np.subtract(*np.quantile(y[z == j], [0.84, 0.16])) / 2 for j in range(2)]
    expected = [1e-4, 0.08]
    if name == "weibull":  # which is skewed, so that its best fit to Normal values is wider
        best = stats.weibull_min(*stats.weibull_min.fit(narrow, 1000, floc=0, scale=0.1))
        expected[0] = np.subtract(*best.ppf([0.84, 0.16])) / 2
    np.testing.assert_allclose(spreads, expected, rtol=0.2)


@both_forms
@each([*ON_THE_LINE, *POSITIVE, "exponential", "poisson", "negative_binomial", *SEVERAL], quick=0)
def test_a_stray_value_does_not_disturb_the_groups(name, factory):
    case = CASES[name]
    y, z = case.simulate(300)
    fit = sample(factory(np.concatenate([y, np.full_like(y[:1], 1e6)]), 3, case.family))
    found = np.asarray(fit.predict())
    if name in ("student_t", "mvstudent_t"):  # heavy tails may take it, which frees a component
        assert SURPLUS & {*kinds(fit)}
        return
    assert (found == found[-1]).sum() <= 3
    assert "empty_component" in kinds(fit) or name in (
        *POSITIVE,
        "exponential",
        "negative_binomial",
    )
    best = case.log_joint(y).argmax(axis=1)
    assert (found[:-1] == z).mean() > (best == z).mean() - 0.05


@each(WITH_A_WIDTH)
def test_tied_values_keep_a_positive_width_and_are_named(name):
    y = np.r_[np.random.default_rng(0).normal(0.3, 0.05, 180), np.full(20, 0.7)]
    fit = sample(pmm.latent_mixture(y, 2, name))
    assert_same_mean(draws(fit, "w")[..., 1], np.random.default_rng(0).beta(21, 181, (4, 4000)))
    assert "collapsed onto the value 0.7, which occurs 20 times" in repr(fit.diagnostics)
    assert np.isfinite(fit.log_density()).all()


@pytest.mark.parametrize("name", WITH_A_WIDTH)
def test_two_distinct_values_cannot_support_five_widths(name):
    with pytest.raises(pmm.DataError, match=r"K=5.*0\.25, 0\.5"):
        pmm.marginal_mixture([0.25, 0.5] * 20, 5, name)


@pytest.mark.parametrize("name", SEVERAL)
def test_a_constant_column_is_named(name):
    data = pd.DataFrame(data_of(name, 40), columns=[*"abc"]).assign(b=2.0)
    with pytest.raises(pmm.DataError, match="'b' is constant"):
        pmm.marginal_mixture(data, 2, CASES[name].family)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
@each([*ON_THE_LINE, *POSITIVE, "exponential", *SEVERAL], quick=0)
def test_units_change_no_membership(name, scale):
    y = data_of(name)
    changed = y * scale + (1.7e9 if scale > 1 and name in (*ON_THE_LINE, *SEVERAL) else 0)
    plain, other = (sample(CASES[name].model(x)) for x in (y, changed))
    assert other.diagnostics.converged
    assert_same_mean(draws(other, "w"), draws(plain, "w"))
    error = 0.5 * np.sqrt(2 / min(fit.diagnostics.min_ess for fit in (plain, other)))
    np.testing.assert_allclose(other.predict_proba(), plain.predict_proba(), atol=4 * error)


@each(ONE_FAMILY, quick=0)
def test_too_many_components_are_kept_finite_and_flagged(name):
    case = CASES[name]
    fit = sample(pmm.marginal_mixture(data_of(name), 5, case.family, shared=case.shared), tune=200)
    assert draws(fit, "w").shape[-1] == 5
    assert all(np.isfinite(x).all() for x in fit.parameters().values())
    assert SURPLUS & {*kinds(fit)}


@each(list(CASES), quick=2)
def test_permuted_chains_are_realigned_and_new_rows_do_not_depend_on_each_other(name):
    case, y = CASES[name], data_of(name)
    fit = sample(case.model(y, pmm.latent_mixture), 250)
    assert not SURPLUS & {*kinds(fit)}
    layout, posterior = fit.mixture.layout, fit.idata["posterior"].to_dataset()
    order = np.tile(np.arange(case.k), (4, 250, 1))
    alike = np.flatnonzero(layout.kinds == np.bincount(layout.kinds).argmax())
    order[::2, :, alike] = alike[::-1]
    values, dims = (
        {n: x.values for n, x in posterior.items()},
        {n: x.dims[2:] for n, x in posterior.items()},
    )
    switched = fit.idata.copy()
    switched["posterior"] = posterior.copy(
        data=permute_all(values, dims, layout.component_dims, order)
    )
    tree = pmm.relabel(switched, by="w")
    heaviest = np.sort(draws(fit, "w").mean(axis=(0, 1)))
    np.testing.assert_allclose(np.sort(tree["posterior/w"].mean(["chain", "draw"])), heaviest)

    members = np.asarray(fit.predict_proba())
    for rows in ([7], [5, 2], np.arange(300)[::-1]):
        new = y.iloc[rows, ::-1] if isinstance(y, pd.DataFrame) else y[rows]
        np.testing.assert_allclose(fit.predict_proba(new), members[rows], atol=1e-12)


@each(ONE_COLUMN)
def test_every_container_gives_one_result_that_no_core_count_changes(name):
    y, state = data_of(name, 60), np.random.get_state()[1].copy()  # noqa: NPY002
    forms = [y, y[:, None], pd.DataFrame({"x": y}), y.tolist(), pd.array(y, dtype="Float64")]
    fits = [sample(CASES[name].model(x), 30, tune=20, cores=1 + i % 2) for i, x in enumerate(forms)]
    for fit in fits[1:]:
        np.testing.assert_array_equal(draws(fit, "w"), draws(fits[0], "w"))
    np.testing.assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


@pytest.mark.parametrize("bad", [np.inf, np.nan])
@pytest.mark.parametrize("name", ONE_COLUMN)
def test_infinite_and_missing_values_are_counted_and_placed(name, bad):
    y = data_of(name, 20)
    y[[3, 11]] = bad
    with pytest.raises(pmm.DataError, match=r"2 of 20: row 3 .*row 11"):
        CASES[name].model(y)


@pytest.mark.parametrize(
    ("family", "good", "bad"),
    [
        *((name, 1.5, 0) for name in POSITIVE),
        ("exponential", 1.5, -1),
        *(("beta", 0.5, bad) for bad in (0, 1)),
        ("von_mises", 1.5, 4),
        *((name, 3.0, bad) for name in ("poisson", "negative_binomial") for bad in (-1, 2.5)),
        (Binomial(trials=5), 3.0, 6),
        ("bernoulli", 1.0, 2),
        (Multinomial(), [1.0, 2], [0.5, 2]),
    ],
    ids=str,
)
def test_values_outside_the_support_are_refused_in_fitting_and_prediction(family, good, bad):
    rows = np.array(
        [good, np.floor_divide(good, 2) if np.all(np.mod(good, 1) == 0) else good / 2] * 5
    )
    name = getattr(family, "name", family)
    with pytest.raises(pmm.DataError, match=f"{name} family.*row 10"):
        pmm.marginal_mixture([*rows, bad], 1, family)
    with pytest.raises(pmm.DataError, match=f"{name} family.*row 1 "):
        pmm.fit_em(pmm.marginal_mixture(rows, 1, family), 0).predict_proba([good, bad])


def test_a_point_mass_that_no_row_matches_is_empty():
    fit = sample(pmm.marginal_mixture([3, 4, 5, 7] * 5, 2, ["zero", "poisson"]))
    assert kinds(fit) == ["empty_component"]
    assert_same_mean(draws(fit, "w")[..., 0], np.random.default_rng(0).beta(1, 21, (4, 4000)))
