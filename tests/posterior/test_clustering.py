import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import signal, stats
from sklearn.metrics import mutual_info_score

import pymc_mixtures as pmm
from pymc_mixtures.posterior import clustering
from pymc_mixtures.posterior.density_modes import density_modes
from tests.families.table import CASES
from tests.sampling.test_exactness import Y, exact_coclustering
from tests.selection.enumeration import partitions
from tests.support import groups, sample, training_observations, two_groups


def test_the_similarities_match_exact_enumeration():
    priors = {"mu": pm.Normal.dist(0, 2), "variance": pm.InverseGamma.dist(3, 2)}
    fit = sample(pmm.marginal_mixture(pd.Series(Y, [*"abcdefg"]), 2, priors=priors), 4000)
    matrix = fit.similarity(draws=16_000)
    error = 0.5 / np.sqrt(fit.diagnostics.min_ess)
    np.testing.assert_allclose(matrix.loc["a", "b":], exact_coclustering(), atol=4 * error)
    assert (np.diag(matrix) == 1).all()


def test_too_large_a_matrix_is_refused(marginal_fit):
    with pytest.raises(ValueError, match="limited to 10,000 rows"):
        marginal_fit.similarity(np.zeros(10_001))


def binder(one, other):
    return ((one[:, None] == one) != (other[:, None] == other)).sum() / 2


def variation_of_information(one, other):
    entropies = sum(stats.entropy(np.bincount(labels)) for labels in (one, other))
    return entropies - 2 * mutual_info_score(
        None, None, contingency=np.eye(6)[one].T @ np.eye(6)[other]
    )


@pytest.mark.parametrize(("name", "loss"), [("binder", binder), ("vi", variation_of_information)])
@pytest.mark.parametrize("seed", range(3))
def test_the_partition_is_the_best_of_all(name, loss, seed):
    rng = np.random.default_rng(seed)
    z = np.array([rng.choice(3, 8, p=p) for p in rng.dirichlet(np.full(3, 0.5), 5)], np.int8).T

    def expected(labels):
        return np.mean([loss(labels, draw) for draw in z])

    def labelled(blocks):
        return np.array([next(c for c, x in enumerate(blocks) if row in x) for row in range(5)])

    found = clustering.partition(z, None, training_observations(np.arange(5.0)), name)
    least = min(expected(labelled(blocks)) for blocks in partitions(tuple(range(5))))
    assert [expected(found.labels), found.expected_loss] == pytest.approx([least, least])


def test_a_rows_uncertainty_is_its_chance_of_the_other_component():
    y = pd.Series(groups((0, 1, 150), (4, 1, 150)), range(300, 600))
    fit = sample(pmm.marginal_mixture(y, 2))
    found, members = fit.partition(), fit.predict_proba()
    clear = members.max(axis=1) > 0.7
    assert found.labels[clear].equals(fit.predict()[clear].rename("cluster"))
    other = 1 - members.to_numpy()[np.arange(300), found.labels]
    assert (np.abs(found.uncertainty - other) <= 4.5 * np.sqrt(other / 1000) + 0.002).all()


def test_counted_and_grouped_rows_get_one_label_each():
    table = pd.DataFrame({"y": [0, 1, 2, 19, 20, 21], "n": [30, 0, 20, 5, 0, 40], "g": [*"aabbcc"]})
    counted = sample(pmm.marginal_mixture(table[["y", "n"]], 2, "poisson", counts="n"))
    assert counted.partition().labels.tolist() == [0, 0, 0, 1, 1, 1]
    table["g"] = [*"aabccd"]
    grouped = sample(pmm.marginal_mixture(table[["y", "g"]], 2, "poisson", groups="g"))
    assert grouped.partition("binder").labels.to_dict() == {"a": 0, "b": 0, "c": 1, "d": 1}
    assert grouped.similarity().shape == (4, 4)


@pytest.mark.parametrize(
    ("mixture", "low", "high"),
    [
        (pmm.MixtureDistribution([0.5, 0.5], mu=[0, 1.9], sigma=1), -3, 5),
        (pmm.MixtureDistribution([0.5, 0.5], mu=[0, 2.1], sigma=1), -3, 5),
        (pmm.MixtureDistribution([0.9, 0.1], mu=[0, 20], sigma=[30, 0.02]), -50, 50),
        (pmm.MixtureDistribution([0.5, 0.5], "gamma", mu=[1, 9], alpha=[3, 20]), 0.01, 15),
        (CASES["background"].distribution(), -29, 29),
        (CASES["von_mises"].distribution(), -1.5, 4.5),
    ],
    ids=["merged", "barely apart", "spike", "gamma", "background", "circle"],
)
def test_a_known_mixtures_modes_are_those_of_its_density(mixture, low, high):
    x = np.linspace(low, high, 400_001)
    inside = np.angle(np.exp(1j * x)) if "VonMises" in repr(mixture) else x
    expected = x[signal.find_peaks(mixture.logpdf(inside), prominence=1e-6)[0]]
    y = mixture.simulate(500, random_seed=0).y
    found = density_modes(mixture._layout, y[:, None], mixture._states)
    assert found.count.to_dict() == {len(expected): 1}
    np.testing.assert_allclose(found.locations["mean"], expected, atol=2e-3)


def test_modes_at_the_edge_of_the_support_count():
    fit = sample(
        pmm.marginal_mixture(
            CASES["zero-inflated"].simulate(3000)[0], 3, ["zero", "poisson", "poisson"]
        )
    )
    np.testing.assert_allclose(fit.modes().locations["mean"], [0, 3.5, 14.5], atol=0.6)
    decaying = sample(pmm.marginal_mixture(CASES["exponential"].simulate(200)[0], 2, "exponential"))
    assert decaying.modes().count.to_dict() == {1: 1}


def test_modes_need_one_column(marginal_fit):
    assert marginal_fit.modes().draws.shape == (4000, 2)
    wide = sample(pmm.marginal_mixture(np.c_[two_groups(), two_groups()[::-1]], 1), 20)
    with pytest.raises(ValueError, match="one numeric column"):
        wide.modes()
