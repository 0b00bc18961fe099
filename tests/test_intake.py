"""Which data and family arguments are taken, and how the rest are refused."""

import numpy as np
import pandas as pd
import pytest

import pymc_mixtures as pmm
from pymc_mixtures.families import Binomial, MvNormal, Uniform
from tests.support import both_forms, sample

TABLE = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)), columns=["a", "b", "c"])


@both_forms
@pytest.mark.parametrize(
    ("family", "good", "bad"),
    [
        *[(name, [1, 2, 3], [0, -1]) for name in ("lognormal", "gamma", "weibull")],
        ("exponential", [0, 2, 3], [-1e-9]),
        ("beta", [0.1, 0.5, 0.9], [0, 1, 1.5]),
        ("von_mises", [-3, 0, np.pi], [3.2, 180]),
        *[(name, [0, 3.0, 9], [2.5, -1]) for name in ("poisson", "negative_binomial")],
        (Binomial(4), [0, 2, 4], [5, 1.5, -1]),
        ("bernoulli", [0, 1, 1], [2, 0.5]),
        (["zero", "poisson"], [0, 0, 3], [-1]),
        (["gamma", Uniform(-1, 0)], [-0.5, 1, 2], [-2]),
    ],
)
def test_values_outside_the_support_are_refused_with_their_rows(factory, family, good, bad):
    rows = ".*".join(f"row {3 + i} " for i in range(len(bad)))
    with pytest.raises(pmm.DataError, match=f"family needs.*{len(bad)} of {3 + len(bad)}: {rows}"):
        factory(good + bad, 2, family)
    fit = sample(factory(good, 2, family), 10, tune=0)
    with pytest.raises(pmm.DataError, match=r"family needs.*row 3 "):
        fit.predict_proba(good + bad)


@pytest.mark.parametrize(
    ("data", "family", "message"),
    [
        (TABLE.assign(b=2.0), None, "'b' is constant"),
        (TABLE.assign(d=TABLE["a"] + TABLE["c"]), None, "'a', 'c', 'd' are linearly dependent"),
        (TABLE[:3], None, "K=2.*n=3 rows and d=3"),
        (TABLE.assign(b=np.nan), None, "'b' has no values"),
        (TABLE.assign(b="text"), None, "'b' has text.*categorical"),
        (TABLE["a"], "mvnormal", "at least two columns"),
        (TABLE, {"e": "normal"}, "names the column 'e'"),
        (TABLE, ["normal", "student_t"], "normal family takes one column"),
        (TABLE.assign(b="same"), {"a": "normal", "b": "categorical"}, "'b' has 1"),
        ([[1, 2], [np.nan, 3], [0, 4]], "multinomial", "missing values.*row 1"),
        ([1, 2, 3], Binomial([4, 5]), "one array of 3 values"),
        ([1, 2, 3], Binomial([4, 1, 5]), r"trials.*row 1 \(2.0, 1.0\)"),
        ([1, 2, 3], Binomial("Total"), "needs the column 'Total'"),
    ],
)
def test_data_that_cannot_support_the_mixture_are_refused_by_column(data, family, message):
    with pytest.raises(pmm.DataError, match=message):
        pmm.marginal_mixture(data, 2, family)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": ["zero", "gamma"]}, r"mass \(zero\) cannot be mixed with a density \(gamma\)"),
        ({"family": ["normal"] * 3}, "lists 3 families, but k=2"),
        ({"family": "binomial"}, r"Binomial\(trials="),
        ({"family": "uniform"}, "nothing in which components differ"),
        ({"family": {("a", "b"): "normal"}}, "takes one column"),
        ({"ordered": "cov"}, "a matrix"),
    ],
)
def test_families_that_cannot_go_together_are_refused_by_name(options, message):
    with pytest.raises(ValueError, match=message):
        pmm.marginal_mixture(TABLE, 2, **options)


def test_an_unknown_covariance_is_refused():
    with pytest.raises(ValueError, match="'tied'"):
        MvNormal("tied")


def test_few_distinct_counts_may_have_many_components():
    assert sample(pmm.marginal_mixture([0, 1] * 20, 5, "poisson"), 50).predict_proba().shape == (
        40,
        5,
    )
