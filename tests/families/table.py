"""One row for each family: known parameters, and SciPy's version of each component.

A new family needs only a row here.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import stats

import pymc_mixtures as pmm
from pymc_mixtures.families import Binomial, Multinomial, MvNormal, Uniform

COVS = np.array(
    [[[1, 0.6, 0], [0.6, 1, -0.3], [0, -0.3, 2]], [[2, -0.5, 0.4], [-0.5, 0.5, 0], [0.4, 0, 1]]]
)
MEANS = np.array([[-2.0, 1, 0], [3, -1, 2]])
ANSWERS = np.array([[0.1, 0.2, 0.8, 0.15, 0.9, 0.3], [0.85, 0.8, 0.2, 0.7, 0.25, 0.9]])
CHOICES = np.array([[0.1, 0.2, 0.7], [0.6, 0.3, 0.1]])


class Columns:
    """Independent SciPy distributions side by side."""

    def __init__(self, *columns):
        self.columns = columns

    def rvs(self, size, random_state):
        return np.column_stack([c.rvs(size=size, random_state=random_state) for c in self.columns])

    def logpdf(self, rows):
        cells = zip(self.columns, rows.T, strict=True)
        return sum(np.where(np.isnan(y), 0, log_density(column, y)) for column, y in cells)


class Elliptical:
    """SciPy's multivariate Normal or t, on whichever cells of a row are there."""

    def __init__(self, mean, matrix, nu=None):
        self.mean, self.matrix, self.nu = mean, matrix, nu

    def on(self, seen):
        arguments = self.mean[seen], self.matrix[np.ix_(seen, seen)]
        if self.nu is None:
            return stats.multivariate_normal(*arguments)
        return stats.multivariate_t(*arguments, self.nu)

    def rvs(self, size, random_state):
        return self.on(np.ones(len(self.mean), bool)).rvs(size, random_state=random_state)

    def logpdf(self, rows):
        pairs = zip(rows, ~np.isnan(rows), strict=True)
        return np.array(
            [self.on(seen).logpdf(row[seen]) if seen.any() else 0 for row, seen in pairs]
        )


def log_density(dist, y):
    return dist.logpmf(y) if hasattr(dist, "logpmf") else dist.logpdf(y)


def labels(p):
    return stats.rv_discrete(values=(range(len(p)), p))


@dataclass
class Case:
    """``params`` lists components as a fit does. ``tails`` holds rows far from all of them."""

    family: object
    params: dict
    components: list
    n_parameters: int
    tails: list = field(default_factory=list)
    shared: tuple = ()
    missing: float = 0.0
    columns: list | None = None

    @property
    def w(self):
        return np.array([0.4, 0.6] if len(self.components) == 2 else [0.3, 0.45, 0.25])

    @property
    def k(self):
        return len(self.components)

    def simulate(self, n, seed=0):
        """Return rows and their components."""
        rng = np.random.default_rng(seed)
        z = rng.choice(self.k, n, p=self.w)
        y = np.array([c.rvs(size=n, random_state=rng) for c in self.components], float)[z, range(n)]
        if self.missing:
            y[rng.random(y.shape) < self.missing] = np.nan
        return self.presented(y), z

    def presented(self, y):
        return y if self.columns is None else pd.DataFrame(y, columns=self.columns)

    def log_joint(self, y):
        """SciPy's log w_j + log f_j(y_i), rows by components."""
        with np.errstate(all="ignore"):
            each = [log_density(component, np.asarray(y)) for component in self.components]
        return np.log(self.w) + np.transpose(each)

    def model(self, y, factory=pmm.marginal_mixture, **options):
        return factory(y, self.k, self.family, shared=self.shared, **options)

    def distribution(self):
        return pmm.MixtureDistribution(self.w, self.family, **self.params)


def mvnormal(covariance, covs, params, n_parameters, **options):
    components = [Elliptical(*pair) for pair in zip(MEANS, covs, strict=True)]
    family, tails = MvNormal(covariance), [[300, -200, 100]]
    return Case(family, {"mu": MEANS} | params, components, n_parameters, tails, **options)


def mvstudent_t(**options):
    params = {"mu": MEANS, "scale": COVS, "nu": [4, 9]}
    components = [Elliptical(*each) for each in zip(*params.values(), strict=True)]
    return Case("mvstudent_t", params, components, 21, [[1e8, 0, -1e5]], **options)


def mixed(**options):
    return Case(
        {"size": "normal", "visits": "poisson", "colour": "categorical"},
        {"mu_size": [0, 3], "sigma_size": [1, 0.5], "mu_visits": [9, 2], "p_colour": CHOICES},
        [
            Columns(stats.norm(0, 1), stats.poisson(9), labels(CHOICES[0])),
            Columns(stats.norm(3, 0.5), stats.poisson(2), labels(CHOICES[1])),
        ],
        11,
        [[100, 5000, 2]],
        columns=["size", "visits", "colour"],
        **options,
    )


SIGMAS = np.array([[1, 0.5, 2], [1.5, 1, 0.7]])
CASES = {
    "normal": Case(
        "normal",
        {"mu": [-2, 3], "sigma": [1, 1.5]},
        [stats.norm(-2, 1), stats.norm(3, 1.5)],
        5,
        [-1e4],
    ),
    "student_t": Case(
        "student_t",
        {"mu": [-4, 4], "sigma": [1, 1.5], "nu": [3, 8]},
        [stats.t(3, -4, 1), stats.t(8, 4, 1.5)],
        7,
        [1e12],
    ),
    "skew_normal": Case(
        "skew_normal",
        {"mu": [-4, 6], "sigma": [2, 1.5], "alpha": [4, -3]},
        [stats.skewnorm(4, -4, 2), stats.skewnorm(-3, 6, 1.5)],
        7,
        [-300, 300],
    ),
    "lognormal": Case(
        "lognormal",
        {"mu": [0, 3], "sigma": [0.7, 0.4]},
        [stats.lognorm(0.7), stats.lognorm(0.4, scale=np.exp(3))],
        5,
        [1e-40, 1e40],
    ),
    "gamma": Case(
        "gamma",
        {"mu": [2, 20], "alpha": [1.5, 12]},
        [stats.gamma(1.5, scale=2 / 1.5), stats.gamma(12, scale=20 / 12)],
        5,
        [1e-60, 1e6],
    ),
    "exponential": Case(
        "exponential", {"lam": [2, 0.05]}, [stats.expon(0, 0.5), stats.expon(0, 20)], 3, [0, 1e7]
    ),
    "weibull": Case(
        "weibull",
        {"beta": [2, 15], "alpha": [1.3, 4]},
        [stats.weibull_min(1.3, scale=2), stats.weibull_min(4, scale=15)],
        5,
        [1e-30, 1e4],
    ),
    "beta": Case(
        "beta",
        {"mu": [0.2, 0.75], "nu": [10, 20]},
        [stats.beta(2, 8), stats.beta(15, 5)],
        5,
        [1e-50, 1 - 1e-12],
    ),
    "von_mises": Case(
        "von_mises",
        {"mu": [0, 3.05], "kappa": [4, 30]},
        [stats.vonmises(4, 0), stats.vonmises(30, 3.05)],
        5,
        [-np.pi, 1.7],
    ),
    "poisson": Case("poisson", {"mu": [3, 12]}, [stats.poisson(3), stats.poisson(12)], 3, [50_000]),
    "negative_binomial": Case(
        "negative_binomial",
        {"mu": [3, 40], "alpha": [2, 10]},
        [stats.nbinom(2, 2 / 5), stats.nbinom(10, 10 / 50)],
        5,
        [50_000],
    ),
    "binomial": Case(
        Binomial(trials=12),
        {"p": [0.2, 0.7]},
        [stats.binom(12, 0.2), stats.binom(12, 0.7)],
        3,
        [0, 12],
    ),
    "bernoulli": Case(
        "bernoulli", {"p": ANSWERS}, [Columns(*map(stats.bernoulli, p)) for p in ANSWERS], 13
    ),
    "categorical": Case(
        "categorical",
        {"p": np.stack([CHOICES] * 4, axis=1)},
        [Columns(*[labels(p)] * 4) for p in CHOICES],
        17,
    ),
    "multinomial": Case(
        Multinomial(trials=15),
        {"p": CHOICES},
        [stats.multinomial(15, p) for p in CHOICES],
        5,
        [[15, 0, 0]],
    ),
    "mvnormal": mvnormal("full", COVS, {"cov": COVS}, 19),
    "mvnormal shared": mvnormal("full", COVS[[0, 0]], {"cov": COVS[0]}, 13, shared=["cov"]),
    "mvnormal missing": mvnormal("full", COVS, {"cov": COVS}, 19, missing=0.25),
    "diagonal missing": mvnormal(
        "diagonal", map(np.diag, SIGMAS**2), {"sigma": SIGMAS}, 13, missing=0.2
    ),
    "diagonal shared": mvnormal(
        "diagonal", [np.diag(SIGMAS[0] ** 2)] * 2, {"sigma": SIGMAS[0]}, 10, shared=["cov"]
    ),
    "spherical": mvnormal("spherical", [np.eye(3), 4 * np.eye(3)], {"sigma": [1, 2]}, 9),
    "spherical shared": mvnormal("spherical", [np.eye(3)] * 2, {"sigma": 1.0}, 8, shared=["cov"]),
    "mvstudent_t": mvstudent_t(),
    "mvstudent_t missing": mvstudent_t(missing=0.25),
    "mixed columns": mixed(),
    "mixed missing": mixed(missing=0.2),
    "zero-inflated": Case(
        ["zero", "poisson", "poisson"],
        {"mu": [4, 15]},
        [stats.randint(0, 1), stats.poisson(4), stats.poisson(15)],
        4,
        [900],
    ),
    "background": Case(
        ["normal", Uniform(-30, 30), "normal"],
        {"mu": [-3, 4], "sigma": [1, 0.5]},
        [stats.norm(-3, 1), stats.uniform(-30, 60), stats.norm(4, 0.5)],
        6,
        [31, -500],
    ),
    "unlike supports": Case(
        ["gamma", "normal"],
        {"mu_gamma": 12, "alpha": 5, "mu_normal": 0, "sigma": 1},
        [stats.gamma(5, scale=12 / 5), stats.norm(0, 1)],
        5,
        [-90, 0],
    ),
    "background in 3-D": Case(
        ["mvnormal", "mvnormal", Uniform([-15] * 3, [15] * 3)],
        {"mu": MEANS, "cov": COVS},
        [*map(Elliptical, MEANS, COVS), Columns(*[stats.uniform(-15, 30)] * 3)],
        20,
        [[40, 0, 0]],
        missing=0.1,
    ),
}
