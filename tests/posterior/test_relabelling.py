import itertools

import numpy as np
import pymc as pm
import pytest

import pymc_mixtures as pmm
from pymc_mixtures.draws import Draws
from pymc_mixtures.posterior.matching import best_assignments
from pymc_mixtures.posterior.relabelling import relabelled
from pymc_mixtures.symmetry import permute_all
from tests.support import draws, groups, kinds, sample, two_groups

SWAPPED_STARTS = [{"mu": [-3, 3]}, {"mu": [3, -3]}] * 2


def test_assignments_are_the_best_of_all_permutations():
    scores = np.random.default_rng(0).normal(size=(200, 4, 4))
    orders = np.array(list(itertools.permutations(range(4))))
    best = orders[scores[:, orders, np.arange(4)].sum(axis=-1).argmax(axis=1)]
    np.testing.assert_array_equal(best_assignments(scores), best)


@pytest.mark.parametrize(
    "specs",
    [
        [(-6, 1, 100), (0, 1, 150), (6, 1, 50)],
        [(0, 0.5, 300), (0, 6, 300), (30, 1, 100)],
        [(10 * j, 1, 40) for j in range(12)],
    ],
    ids=["apart", "tied means", "twelve"],
)
def test_any_shuffle_of_the_labels_is_undone_in_every_variable(specs):
    k = len(specs)
    fit = sample(pmm.latent_mixture(groups(*specs), k), 200)
    original = Draws.from_tree(fit.idata)
    order = np.random.default_rng(0).permuted(np.tile(np.arange(k), (4, 200, 1)), axis=-1)
    shuffled = permute_all(original.posterior, original.dims, {"component": np.arange(k)}, order)
    assert (shuffled["z"] != original.posterior["z"]).any()
    restored = relabelled(
        Draws(shuffled, original.stats, {}, original.dims),
        fit.mixture.layout,
        fit.mixture.observations.values,
        np.zeros(k, int),
    )
    for name, values in original.posterior.items():
        np.testing.assert_array_equal(restored.posterior[name], values)


@pytest.mark.parametrize("engine", ["compiled", "gibbs"])
def test_label_switching_is_repaired_and_noted_and_is_no_problem(engine):
    model = pmm.latent_mixture(two_groups(), 2)
    fit = sample(model, initvals=SWAPPED_STARTS, engine=engine)
    assert not fit.diagnostics.problems
    assert fit.diagnostics.label_switching
    assert "Label switching was repaired: 50.00%" in repr(fit)
    assert (np.diff(draws(fit, "mu")) > 0).all()

    raw = sample(model, initvals=SWAPPED_STARTS, engine=engine, relabel=False)
    assert raw.diagnostics.max_rhat > 1.5
    assert kinds(raw) == ["not_converged"]
    assert "relabel=True" in raw.diagnostics.problems[0].next_step
    source = fit.idata["sample_stats/source_component"].values
    np.testing.assert_array_equal(
        np.take_along_axis(draws(raw, "mu"), source, -1), draws(fit, "mu")
    )


def test_only_components_with_equal_priors_are_exchanged():
    y = groups((-6, 1, 60), (0, 1, 60), (6, 1, 60))
    model = pmm.marginal_mixture(y, 3, priors={"mu": pm.Normal.dist([6, -3, -3], [0.3, 3, 3])})
    fit = sample(model, initvals=[{"mu": [6, 0, -6]}, {"mu": [6, -6, 0]}] * 2)
    np.testing.assert_allclose(draws(fit, "mu").mean(axis=(0, 1)), [6, -6, 0], atol=0.5)
    assert fit.diagnostics.converged


@pytest.mark.parametrize(("name", "sign"), [("mu", 1), ("sigma", 1), ("w", -1)])
def test_an_ordered_model_keeps_its_order_in_every_draw(name, sign):
    fit = sample(pmm.latent_mixture(two_groups(), 2, ordered=name))
    assert (sign * np.diff(draws(fit, name)) > 0).all()


def test_labels_that_weakly_differing_priors_let_switch_are_reported():
    fit = sample(pmm.marginal_mixture(two_groups(), 2, priors={"mu": pm.Normal.dist([-1, 1], 5)}))
    assert kinds(fit) == ["label_switching"]
