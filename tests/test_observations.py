import numpy as np
import pandas as pd
import pytest

import pymc_mixtures as pmm
from pymc_mixtures.observations import resolutions
from tests.support import both_forms, training_observations

VALUES = [1, 2, 4, 8, 9]


@pytest.mark.parametrize(
    "data",
    [
        VALUES,
        tuple(VALUES),
        np.array(VALUES, np.uint8),
        np.array(VALUES, np.float32)[:, None],
        np.array(VALUES, object),
        np.ma.array(VALUES),
        pd.Series(VALUES, dtype="Int64"),
        pd.Series(VALUES, dtype="category"),
        pd.DataFrame({"x": VALUES}, index=list("abcde")),
    ],
)
def test_every_container_gives_the_same_floats(data):
    values = training_observations(data).values
    assert values.dtype == float
    np.testing.assert_array_equal(values, np.array(VALUES)[:, None])


def test_later_edits_to_the_data_do_not_reach_the_observations():
    data = np.array(VALUES, float)
    observations = training_observations(data)
    data[0] = 99
    assert observations.values[0, 0] == 1


@both_forms
@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([1, np.nan, 3, np.nan], r"missing values.* 2 of 4: row 1 .*row 3"),
        ([1, None, 3], "missing values.*row 1"),
        (np.ma.array([1, 2, 3], mask=[0, 0, 1]), "missing values.*row 2"),
        (pd.Series([1, pd.NA, 3], index=list("abc"), dtype="Int64"), "missing values.*row b"),
        ([1, 2, -np.inf], "infinite values.*row 2"),
        ([1, 2, 1e200], "beyond 1e.60.*row 2"),
        ([1e-200, 2e-200, 3e-200], "spans only"),
        ([1, "<0.1", 3], r"text.*row 1 \('<0.1'\)"),
        (["1", "2", "3"], "text.*3 of 3"),
        ([1j, 2, 3], "complex"),
        (pd.Series(pd.date_range("2020", periods=3)), "datetime"),
        (np.arange(5.0)[None], r"shape \(1, 5\)"),
        (np.zeros((3, 2, 2)), r"shape \(3, 2, 2\)"),
        ([[1, 2], [3]], "differ in length"),
        (3.0, "a single float"),
        ("data.csv", "a single str"),
        ([], "no rows"),
        (pd.Series([2, 2, 2], name="dose"), "'dose' is constant"),
    ],
)
def test_bad_data_are_refused_with_the_cause_and_the_place(factory, data, message):
    with pytest.raises(pmm.DataError, match=message):
        factory(data, 2)


def test_too_few_distinct_values_are_named_with_k():
    with pytest.raises(pmm.DataError, match=r"K=5 .* has 2: 0.0, 1.0"):
        pmm.marginal_mixture([0, 1] * 20, 5)


def test_resolution_ignores_floating_point_noise():
    assert resolutions(np.array([[0.1 + 0.2, 0.3, 0.4, 0.7, np.nan]]).T) == pytest.approx(0.1)
