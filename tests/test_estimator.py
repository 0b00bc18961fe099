import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import pymc_mixtures as pmm
from tests.families.table import CASES
from tests.support import assert_same_mean, draws

pytestmark = pytest.mark.filterwarnings("ignore::pymc_mixtures.MixtureWarning")
X, Z = CASES["mvnormal"].simulate(600)
CANNOT_APPLY = {
    "check_sample_weight_equivalence_on_dense_data": (
        "Counted and repeated rows have the same posterior, but not the same Monte Carlo draws."
    )
}


@parametrize_with_checks(
    [pmm.BayesianMixture(2, draws=30, tune=10, chains=1)],
    expected_failed_checks=lambda _: CANNOT_APPLY,
)
def test_scikit_learns_checks_pass(estimator, check):
    check(estimator)


@pytest.mark.parametrize("covariance_type", ["full", "tied", "diag", "spherical"])
def test_the_estimates_lie_beside_scikit_learns(covariance_type):
    options = {"covariance_type": covariance_type, "random_state": 0}
    ours, theirs = pmm.BayesianMixture(2, **options).fit(X), GaussianMixture(2, **options).fit(X)
    order, spread = theirs.means_[:, 0].argsort(), draws(ours.fit_, "mu").std(axis=(0, 1))
    assert (np.abs(ours.means_ - theirs.means_[order]) < 0.5 * spread).all()
    assert ours.covariances_.shape == (2, 3, 3)
    assert ours.score(X) == pytest.approx(theirs.score(X), abs=0.01)
    assert (ours.predict(X) == order.argsort()[theirs.predict(X)]).mean() > 0.995


def test_weights_count_rows():
    y, weights = CASES["normal"].simulate(80)[0][:, None], np.resize([0, 1, 3], 80)
    counted = pmm.BayesianMixture(2, random_state=0).fit(y, sample_weight=weights)
    repeated = pmm.BayesianMixture(2, random_state=1).fit(np.repeat(y, weights, axis=0))
    assert_same_mean(draws(counted.fit_, "sigma"), draws(repeated.fit_, "sigma"))
    rows, components = counted.sample(500)
    assert rows.shape == (500, 1)
    assert rows[components == 0].mean() < 0 < rows[components == 1].mean()
    with pytest.raises(pmm.DataError, match="whole numbers"):
        counted.fit(y, sample_weight=weights / 2)


def test_a_grid_search_over_a_pipeline_finds_the_two_groups():
    pipeline = make_pipeline(StandardScaler(), pmm.BayesianMixture(draws=200, random_state=0))
    search = GridSearchCV(pipeline, {"bayesianmixture__n_components": [1, 2]}, cv=3).fit(X)
    assert search.best_params_ == {"bayesianmixture__n_components": 2}
    assert (search.predict(X) == Z).mean() > 0.98


def test_families_can_be_given_by_column_name():
    data = pd.DataFrame({"size": X[:, 0], "visits": np.where(Z, 2, 9)})
    family = {"size": "normal", "visits": "poisson"}
    mixture = pmm.BayesianMixture(2, family=family, random_state=0).fit(data)
    assert (mixture.predict(data) == Z).mean() > 0.98
    assert not hasattr(mixture, "means_")


@pytest.mark.slow
def test_the_library_imports_without_scikit_learn():
    code = "import sys; sys.modules['sklearn'] = None; import pymc_mixtures as p; p.BayesianMixture"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pymc-mixtures[sklearn]" in result.stderr
