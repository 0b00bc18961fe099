import numpy as np
import pymc as pm
import pytest
import xarray as xr
from scipy import stats

import pymc_mixtures as pmm
from tests.families.table import CASES
from tests.support import sample, two_groups

SHAPE = (2, 150)
# No one parameter separates all three.
TRUTH = {"w": [0.35, 0.35, 0.3], "m": [0, 0, 8], "s": [0.5, 4, 0.5]}


def tree_of(variables):
    """Name the dimensions as PyMC does when a model leaves them out."""
    posterior = {
        name: (["chain", "draw", *(f"{name}_dim_{i}" for i in range(x.ndim - 2))], x)
        for name, x in variables.items()
    }
    return xr.DataTree.from_dict({"posterior": xr.Dataset(posterior)})


def shuffled(variables, rng):
    order = rng.permuted(np.tile(np.arange(variables["w"].shape[2]), (*SHAPE, 1)), axis=-1)
    moved = {
        name: np.take_along_axis(x, order.reshape(*order.shape, *[1] * (x.ndim - 3)), 2)
        for name, x in variables.items()
        if name != "z"
    }
    if "z" in variables:
        moved["z"] = np.take_along_axis(order.argsort(axis=-1), variables["z"], 2)
    return moved


def assert_undone(tree, variables):
    """Assert that one permutation, the same for all draws, restores every variable."""
    order = np.argmax(tree["posterior/w"].values[0, 0] == variables["w"][0, 0, :, None], axis=1)
    for name, x in variables.items():
        found = tree[f"posterior/{name}"].values
        np.testing.assert_array_equal(
            *((found, order[x]) if name == "z" else (found[:, :, order], x))
        )


@pytest.fixture(scope="module")
def hand_written():
    rng = np.random.default_rng(0)
    z = rng.choice(3, 200, p=TRUTH["w"])
    y = rng.normal(np.take(TRUTH["m"], z), np.take(TRUTH["s"], z))
    variables = {
        "w": rng.dirichlet(200 * np.array(TRUTH["w"]), SHAPE),
        "m": rng.normal(TRUTH["m"], 0.2, (*SHAPE, 3)),
        "s": rng.lognormal(np.log(TRUTH["s"]), 0.1, (*SHAPE, 3)),
    }
    w, m, s = (variables[name][:, :, None] for name in TRUTH)
    joint = np.log(w) + stats.norm.logpdf(y[:, None], m, s)
    variables["z"] = (joint + rng.gumbel(size=joint.shape)).argmax(axis=-1)
    with pm.Model() as model:
        m = pm.Normal("m", 0, 10, shape=3)
        pm.Deterministic("gap", m[2] - m[0])
        w, s = pm.Dirichlet("w", np.ones(3)), pm.HalfNormal("s", shape=3)
        pm.NormalMixture("y", w, m, s, observed=y)
    return variables, shuffled(variables, rng), model


@pytest.mark.parametrize("method", ["auto", "pivot", "ecr", "stephens"])
def test_each_method_undoes_switching_that_no_ordering_can(hand_written, method):
    variables, switched, _ = hand_written
    tree = pmm.relabel(tree_of(switched), method)
    assert_undone(tree, variables)
    assert tree["sample_stats/label_probability"].mean() > 0.999


def test_an_ordering_on_a_tied_parameter_leaves_labels_uncertain(hand_written):
    tree = pmm.relabel(tree_of(hand_written[1]), "order", by="m")
    assert (np.diff(tree["posterior/m"]) > 0).all()
    chances = tree["sample_stats/label_probability"].mean(["chain", "draw"])
    assert chances[0] < 0.9 < chances[2]


def test_a_models_mixture_gives_memberships_and_its_deterministics_follow(hand_written):
    variables, switched, model = hand_written
    raw = {name: switched[name] for name in TRUTH} | {"gap": np.zeros(SHAPE)}
    with pytest.raises(ValueError, match="needs memberships"):
        pmm.relabel(tree_of(raw), "stephens")
    tree = pmm.relabel(tree_of(raw), "stephens", model=model)
    assert_undone(tree, {name: variables[name] for name in TRUTH})
    m = tree["posterior/m"].values
    np.testing.assert_allclose(tree["posterior/gap"], m[..., 2] - m[..., 0])


def test_memberships_can_be_given(hand_written):
    variables, switched, _ = hand_written
    given = np.eye(3)[switched["z"]]
    raw = tree_of({name: switched[name] for name in TRUTH})
    assert_undone(pmm.relabel(raw, memberships=given), {name: variables[name] for name in TRUTH})


def test_the_raw_draws_are_recovered_even_after_two_relabellings(hand_written):
    raw = tree_of(hand_written[1])
    before = raw.copy(deep=True)
    restored = pmm.restore_labels(pmm.relabel(pmm.relabel(raw, "order"), "ecr"))
    xr.testing.assert_identical(raw, before)
    xr.testing.assert_equal(restored["posterior"], raw["posterior"])


def test_thirty_components_that_differ_in_two_of_many_columns_are_matched():
    rng = np.random.default_rng(0)
    mu = rng.normal(size=(*SHAPE, 30, 12))
    mu[..., :2] += 15 * np.array(np.divmod(np.arange(30), 6)).T
    variables = {"w": rng.dirichlet(np.full(30, 20), SHAPE), "mu": mu}
    assert_undone(pmm.relabel(tree_of(shuffled(variables, rng))), variables)


def test_a_vector_that_has_k_entries_by_chance_stays_put():
    rng = np.random.default_rng(0)
    variables = {"w": rng.dirichlet([50, 50], SHAPE), "mu": rng.normal([0, 9], 0.3, (*SHAPE, 2))}
    slopes = rng.normal([40, -40], 0.1, (*SHAPE, 2))
    tree = pmm.relabel(tree_of(shuffled(variables, rng) | {"slopes": slopes}))
    assert_undone(tree, variables)
    for each in (tree, pmm.relabel(tree, "order", by="w")):
        np.testing.assert_array_equal(each["posterior/slopes"], slopes)


@pytest.mark.parametrize("method", ["auto", "pivot", "ecr", "order"])
def test_a_factorys_raw_draws_become_what_sample_returns(method):
    y = CASES["zero-inflated"].simulate(300)[0]
    model = pmm.latent_mixture(y, 3, ["zero", "poisson", "poisson"])
    starts = [{"mu": [4, 15]}, {"mu": [15, 4]}] * 2
    raw, fit = (sample(model, 100, initvals=starts, relabel=x) for x in (False, True))
    for given in (raw, raw.idata):
        tree = pmm.relabel(given, method)
        for name in ("w", "mu"):
            xr.testing.assert_equal(tree[f"posterior/{name}"], fit.idata[f"posterior/{name}"])
    xr.testing.assert_equal(
        pmm.restore_labels(fit.idata)["posterior/mu"], raw.idata["posterior/mu"]
    )


def test_a_fit_reports_how_uncertain_its_labels_are(marginal_fit):
    assert marginal_fit.diagnostics.label_uncertainty < 1e-6
    blurred = sample(pmm.marginal_mixture(two_groups(), 4), tune=200).diagnostics
    assert blurred.label_uncertainty > 0.02
    assert "Labels stay uncertain" in repr(blurred)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "sort"}, "Unknown method"),
        ({"by": "mean"}, "by must be one of w, m, s"),
        ({"dim": "cluster"}, "no dimension 'cluster'"),
        ({"var_names": ["mu"]}, "no variable 'mu'"),
        ({"memberships": np.ones((2, 3))}, "must have the shape"),
    ],
)
def test_a_wrong_argument_is_named(hand_written, options, message):
    with pytest.raises(ValueError, match=message):
        pmm.relabel(tree_of(hand_written[1]), **options)


def test_without_switching_only_a_model_can_say_which_vectors_to_sort():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(50, 2))
    with pm.Model() as model:
        pi, centre = pm.Dirichlet("pi", np.ones(2)), pm.Normal("centre", 0, 5, shape=2)
        slopes = pm.Normal("slopes", 0, 5, shape=2)
        pm.NormalMixture("y", pi, centre + (x @ slopes)[:, None], 1, observed=x[:, 0])
    means = {"centre": [3, -3], "slopes": [1, -2]}
    variables = {name: rng.normal(mean, 0.1, (*SHAPE, 2)) for name, mean in means.items()}
    raw = tree_of({"pi": rng.dirichlet([120, 80], SHAPE)} | variables)
    xr.testing.assert_equal(pmm.relabel(raw)["posterior"], raw["posterior"])
    with pytest.raises(ValueError, match="whether 'slopes' varies"):
        pmm.relabel(raw, by="centre")
    tree = pmm.relabel(raw, by="centre", model=model)
    for name, step in {"pi": -1, "centre": -1, "slopes": 1}.items():
        np.testing.assert_array_equal(tree["posterior"][name], raw["posterior"][name][..., ::step])
