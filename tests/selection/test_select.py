import warnings

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import pymc_mixtures as pmm
from pymc_mixtures.selection import select
from tests.families.table import CASES
from tests.study.cases import CASES as STUDIES
from tests.support import groups, quick_for, two_groups


def select_k(*arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pmm.MixtureWarning)
        return pmm.select_k(*arguments, **{"random_seed": 0, "progressbar": False} | options)


@pytest.fixture(scope="module")
def selection():
    with pytest.warns(pmm.MixtureWarning, match="K=400 was left out"):
        return pmm.select_k(two_groups(), [1, 2, 3, 400], random_seed=0, progressbar=False)


def test_a_failure_is_listed_with_its_cause_and_stops_nothing(selection):
    assert selection.best_k == 2
    assert selection.table["status"].tolist() == ["converged"] * 3 + ["failed"]
    assert "limit of 100" in selection.table.loc[400, "notes"]
    assert list(selection.fits) == [1, 2, 3]
    assert "Recommended: K=2" in repr(selection)
    assert len(selection.plot().axes) == 3


def test_the_table_holds_what_arviz_and_the_single_fits_give(selection):
    table, fits = selection.table, selection.fits
    compared = az.compare({str(k): fit.loo() for k, fit in fits.items()}, round_to="none")
    compared = compared.rename(index=int).sort_index()
    np.testing.assert_allclose(table["elpd_loo"][:3], compared["elpd"])
    np.testing.assert_allclose(table["elpd_diff"][:3].abs(), compared["elpd_diff"].abs(), atol=1e-9)
    np.testing.assert_allclose(table["elpd_diff_se"][:3], compared["dse"], atol=1e-9)
    estimate = pmm.fit_em(fits[2].model, random_seed=1)
    np.testing.assert_allclose([*table.loc[2, ["bic", "icl"]]], [estimate.bic, estimate.icl])
    entropy = stats.entropy(fits[2].predict_proba(), axis=1).sum()
    assert table.loc[2, "entropy"] == pytest.approx(entropy)


def test_a_candidate_does_not_depend_on_the_others_or_on_the_cores(selection):
    alone = select_k(two_groups(), [3], cores=1).table
    columns = ["elpd_loo", "log_evidence", "bic", "ess"]
    pd.testing.assert_series_equal(alone.loc[3, columns], selection.table.loc[3, columns])


def test_too_large_a_k_is_judged_on_what_no_labelling_affects():
    y = groups((-3, 1, 800), (3, 1, 1200))
    fit = select_k(y, [5]).fits[5]
    assert fit.diagnostics.converged
    assert fit.summary()["ess_bulk"].min() < 400
    assert "judged on the mixture's density" in repr(fit.diagnostics)


def table_of(values, errors=0.01, converged=True):
    columns = {"log_evidence": values, "log_evidence_se": errors, "converged": converged}
    table = pd.DataFrame(columns, range(1, len(values) + 1)).assign(bic=np.nan, notes="")
    return table.assign(status=np.where(table["converged"], "converged", "not converged"))


@pytest.mark.parametrize(
    ("table", "k"),
    [
        (table_of([-10, -9.5, -9.2]), 1),
        (table_of([-10, -9.5, -8.6]), 2),
        (table_of([-10, -7], errors=[0, 1]), 1),
        (table_of([-10, np.nan]).assign(bic=[30, 20]), 2),
    ],
)
def test_a_larger_k_needs_a_bayes_factor_of_three(table, k):
    assert select.recommend(table)[0] == k


def test_an_unconverged_candidate_does_not_win_and_is_named():
    messages = select.doubts(table_of([-10, -2, -11], converged=[True, False, True]), 1)
    assert "K=2 would be chosen over K=1" in " ".join(messages)
    short = select_k(two_groups(), [1, 2], draws=100, chains=2)
    assert short.best_k is None
    assert short.table["status"].tolist() == ["not converged"] * 2


def test_bic_decides_where_the_prior_is_not_normalised():
    def priors(k):
        return {"mu": pm.Normal.dist(np.linspace(-1, 1, k), 5)}

    selection = select_k(two_groups(), [1, 2], priors=priors, ordered=True, form="latent")
    assert (selection.best_k, "BIC" in selection.rule) == (2, True)
    assert "not normalised" in selection.table.loc[2, "notes"]
    assert "z" in selection.fits[2].idata["posterior"]


def test_a_list_of_families_grows_by_its_last_one_with_parameters():
    y = CASES["zero-inflated"].simulate(300)[0]
    selection = select_k(y, [1, 2, 3, 4], ["zero", "poisson"])
    assert selection.best_k == 3
    assert "at least 2 components" in selection.table.loc[1, "notes"]


def test_bad_data_and_bad_arguments_raise_at_once():
    with pytest.raises(pmm.DataError, match="missing values"):
        select_k([1.0, np.nan, 3.0], [1, 2])
    with pytest.raises(TypeError, match="sharde"):
        select_k(two_groups(), [1, 2], sharde=["sigma"])
    with pytest.raises(ValueError, match="must list"):
        select_k(two_groups(), 3)


@quick_for(STUDIES, ["groups"])
def test_every_kind_of_study_gets_a_full_table(name):
    case = STUDIES[name]
    selection = case.model(
        case.simulate(240),
        lambda data, _, *rest, **options: select_k(data, [2, 3], *rest, **options),
    )
    assert selection.best_k == 2
    assert selection.table[["elpd_loo", "log_evidence", "entropy"]].notna().all(axis=None)
