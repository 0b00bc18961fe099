import numpy as np
import pandas as pd
import pymc as pm
import pytest

import pymc_mixtures as pmm
from pymc_mixtures.selection.forms import agreement
from tests.support import groups


@pytest.mark.slow
@pytest.mark.parametrize("ordered", [False, True])
def test_all_four_fits_are_tabulated_and_agree(ordered):
    y = groups((-3, 1, 30), (3, 1, 40))
    comparison = pmm.compare_forms(y, 2, ordered=ordered, random_seed=0, progressbar=False)
    table = comparison.table
    assert list(zip(table["form"], table["engine"], strict=True)) == [
        ("marginal", "nuts"),
        ("latent", "nuts"),
        ("latent", "gibbs"),
        ("marginal", "compiled"),
    ]
    assert comparison.agree is True
    assert table["converged"].all()
    for name, fit in comparison.fits.items():
        assert table.loc[name, "ess"] == pytest.approx(fit.summary()["ess_bulk"].min())
    np.testing.assert_allclose(table["ess_per_second"], table["ess"] / table["seconds"])
    assert table.loc["latent, gibbs", "memory_mb"] > table.loc["marginal, compiled", "memory_mb"]
    assert "agree within Monte Carlo error" in repr(comparison)
    assert len(comparison.plot().axes) == 2


@pytest.mark.slow
def test_a_prior_that_only_nuts_knows_leaves_the_two_nuts_fits():
    y, priors = groups((-3, 1, 30), (3, 1, 40)), {"mu": pm.Laplace.dist(0, 5)}
    comparison = pmm.compare_forms(y, 2, priors=priors, random_seed=0, progressbar=False)
    assert comparison.table["engine"].tolist() == ["nuts", "nuts"]
    assert comparison.agree


@pytest.mark.parametrize(
    ("shift", "stretch", "converged", "verdict"),
    [(0, 1, True, True), (0.2, 1, True, False), (0, 1.4, True, False), (5, 1, False, None)],
)
def test_agreement_sees_shifts_and_spreads_in_converged_fits(shift, stretch, converged, verdict):
    one, other = np.random.default_rng(0).normal(size=(2, 4, 1000))
    table = pd.DataFrame({"form": ["marginal", "latent"], "converged": [True, converged]})
    scalars = {0: {"x": one}, 1: {"x": other * stretch + shift}}
    assert agreement(table, scalars)[0] is verdict
