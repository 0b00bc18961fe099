import os
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from distributed import Client, LocalCluster

import pymc_mixtures as pmm
from pymc_mixtures import many
from tests.support import assert_same_mean, draws, groups, sample, two_groups

QUIET = {"random_seed": 0, "progressbar": False}


def sensors():
    parts = {f"s{i}": groups((0, 1, 40), (8 + i, 1, 60), seed=i) for i in range(3)}
    parts["stuck"] = np.full(20, 5.0)
    rows = [(name, value) for name, values in parts.items() for value in values]
    return pd.DataFrame(rows, columns=["sensor", "reading"]).sample(frac=1, random_state=0)


def fit_many(data, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pmm.MixtureWarning)
        return pmm.fit_many(data, **{"by": "sensor", "k": 2} | QUIET | options)


@pytest.fixture(scope="module")
def local():
    with pytest.warns(pmm.MixtureWarning, match="1 of 4 groups failed"):
        return pmm.fit_many(sensors(), "sensor", 2, **QUIET)


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


def test_a_group_that_fails_is_listed_and_the_rest_are_fitted(local):
    assert list(local.fits) == ["s0", "s1", "s2"]
    assert "is constant" in local.failures["stuck"]
    assert "3 groups fitted, of which 3 converged; 1 failed" in repr(local)


def test_each_group_has_the_fit_and_the_summary_of_its_own_rows(local):
    rows = sensors().query("sensor == 's2'")["reading"]
    assert_same_mean(
        draws(local.fits["s2"], "mu"), draws(sample(pmm.marginal_mixture(rows, 2)), "mu")
    )
    assert local.fits["s2"].predict().index.equals(rows.index)
    own = local.table.query("sensor == 's2'").set_index("parameter").rename_axis(None)
    summary = local.fits["s2"].summary(kind="stats")
    pd.testing.assert_frame_equal(own[summary.columns], summary)


def test_a_groups_result_does_not_depend_on_the_others(local):
    alone = fit_many(sensors().query("sensor == 's1'"))
    np.testing.assert_array_equal(draws(alone.fits["s1"], "mu"), draws(local.fits["s1"], "mu"))


def test_groups_can_be_several_columns_or_an_array():
    data = sensors().assign(mean=lambda table: table.index % 2)
    both = fit_many(data, by=["sensor", "mean"], k=1, draws=50)
    assert both.table.columns[:4].tolist() == ["sensor", "by_mean", "parameter", "mean"]
    assert ("s0", 1) in both.fits
    assert list(fit_many(two_groups(), by=np.arange(300) % 2, k=1, draws=50).fits) == [0, 1]


def test_groups_can_be_a_level_of_the_index(local):
    indexed = fit_many(sensors().set_index("sensor", append=True))
    pd.testing.assert_frame_equal(indexed.table, local.table)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"by": "site"}, pmm.DataError, "by names the column 'site'"),
        ({"by": [np.nan] * 320}, pmm.DataError, "by is missing in 320"),
        ({"counts": np.ones(320)}, ValueError, "must name a column"),
        ({"family": "poisson", "k": 400}, ValueError, "limit of 100"),
        ({"executor": 2}, TypeError, "distributed.Client"),
    ],
)
def test_a_wrong_argument_is_named(options, error, message):
    with pytest.raises(error, match=message):
        fit_many(sensors(), **options)


@pytest.mark.slow
def test_local_processes_give_the_same_results(local, monkeypatch):
    monkeypatch.setattr(many, "_GROUPS_WORTH_PROCESSES", 2)
    pd.testing.assert_frame_equal(fit_many(sensors(), cores=2).table, local.table, check_exact=True)


def test_a_cluster_gives_the_same_results_although_a_worker_dies(local, client, tmp_path):
    @dataclass
    class DiesOnce:
        marker: Path

        def __call__(self, k):
            if not self.marker.exists():
                self.marker.touch()
                os._exit(1)

    remote = fit_many(sensors(), executor=client, priors=DiesOnce(tmp_path / "died"))
    assert (tmp_path / "died").exists()
    pd.testing.assert_frame_equal(remote.table, local.table, check_exact=True)
    assert remote.failures == local.failures
    assert remote.fits["s0"].predict([0, 8]).tolist() == [0, 1]

    options = {"priors": {"mu": pm.Normal.dist(0, 9)}, **QUIET}
    with pytest.warns(pmm.MixtureWarning, match="largest that was tried"):
        tables = [
            pmm.select_k(two_groups(), [1, 2], executor=x, **options).table for x in (None, client)
        ]
    pd.testing.assert_frame_equal(*tables, check_exact=True)


@pytest.mark.slow
def test_a_task_that_kills_every_worker_is_listed_as_a_failure(client):
    caller = os.getpid()

    def fatal_at_three(k):
        if k == 3 and os.getpid() != caller:
            os._exit(1)

    with pytest.warns(pmm.MixtureWarning, match="K=3 was left out"):
        selection = pmm.select_k(
            two_groups(), [2, 3], priors=fatal_at_three, executor=client, **QUIET
        )
    assert selection.best_k == 2
    assert "KilledWorker" in selection.table.loc[3, "notes"]


@pytest.mark.slow
def test_the_forms_are_compared_alike_on_a_cluster(client):
    options = {"draws": 300, "tune": 300, **QUIET}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pmm.MixtureWarning)
        here, there = (
            pmm.compare_forms(two_groups(), 2, executor=x, **options) for x in (None, client)
        )
    for name, fit in here.fits.items():
        np.testing.assert_array_equal(draws(fit, "mu"), draws(there.fits[name], "mu"))
