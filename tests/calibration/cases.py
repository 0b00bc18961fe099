"""Models whose priors are fixed before any data are simulated, and let components overlap."""

from functools import partial

import numpy as np
import pymc as pm

import pymc_mixtures as pmm
from tests.families.table import CASES
from tests.study.cases import CASES as STUDIES
from tests.study.cases import Case

ROWS = 24
LOCATED = {"mu": pm.Normal.dist(0, 2), "variance": pm.InverseGamma.dist(4, 3)}
POSITIVE, SHAPE = pm.LogNormal.dist(1.5, 0.8), pm.Gamma.dist(4, 1)
RATE, WISHART = pm.Gamma.dist(2, 0.3), pm.Wishart.dist(7, np.eye(3) / 6)
FAMILY_PRIORS = {
    "normal": LOCATED,
    "student_t": LOCATED | {"nu": pm.Gamma.dist(6, 1)},
    "skew_normal": LOCATED | {"alpha": pm.Normal.dist(0, 2)},
    "lognormal": LOCATED,
    "gamma": {"mu": POSITIVE, "alpha": SHAPE},
    "exponential": {"lam": pm.Gamma.dist(1.5, 1)},
    "weibull": {"beta": POSITIVE, "alpha": pm.Gamma.dist(6, 2)},
    "beta": {"mu": pm.Beta.dist(3, 3), "nu": pm.Gamma.dist(6, 0.4)},
    "von_mises": {"kappa": SHAPE},
    "poisson": {"mu": RATE},
    "negative_binomial": {"mu": RATE, "alpha": SHAPE},
    **{name: {} for name in ("binomial", "bernoulli", "categorical", "multinomial")},
    "mvnormal": {"mu": LOCATED["mu"], "tau": WISHART},
    "mvnormal shared": {"mu": LOCATED["mu"], "tau": WISHART},
    "mvnormal missing": {"mu": LOCATED["mu"], "tau": WISHART},
    "diagonal missing": LOCATED,
    "spherical": LOCATED,
    "mvstudent_t missing": {"mu": LOCATED["mu"], "tau": WISHART, "nu": pm.Gamma.dist(6, 1)},
    "mixed missing": {"mu_size": LOCATED["mu"], "variance": LOCATED["variance"], "mu_visits": RATE},
    "zero-inflated": {"mu": RATE},
    "background": LOCATED,
}
SLOPES = {"coef": pm.Normal.dist(0.3, 0.7)}
LINES = SLOPES | {"variance": LOCATED["variance"]}


def of_family(name, **options):
    """The data serve only for their shape, their missing cells, and any default priors."""
    case = CASES[name]
    return case.model(case.simulate(ROWS)[0], **{"priors": FAMILY_PRIORS[name]} | options)


def of_study(case, priors):
    return case.model(case.simulate(ROWS + 8), priors=priors)


MODELS = {
    **{name: partial(of_family, name) for name in FAMILY_PRIORS},
    "normal, learned scale": partial(of_family, "normal", priors={"mu": LOCATED["mu"]}),
    "poisson, learned scale": partial(of_family, "poisson", priors={}),
    "ordered by mu": partial(of_family, "normal", ordered=True),
    "ordered by sigma": partial(of_family, "normal", ordered="sigma"),
    "ordered by w": partial(of_family, "poisson", ordered="w"),
    "ordered, unequal priors": partial(
        of_family, "normal", ordered=True, priors=LOCATED | {"mu": pm.Normal.dist([0.5, 0], 2)}
    ),
    "normal regression": partial(of_study, STUDIES["normal"], LINES),
    "shared term": partial(of_study, STUDIES["shared term"], LINES),
    "poisson regression": partial(of_study, STUDIES["poisson"], SLOPES),
    "binomial regression": partial(of_study, STUDIES["binomial"], SLOPES),
    "gamma regression": partial(of_study, STUDIES["gamma"], SLOPES | {"alpha": SHAPE}),
    "ordered slope": partial(of_study, STUDIES["ordered slope"], SLOPES),
    "weights covariates": partial(of_study, STUDIES["weights"], LOCATED),
    "groups": partial(of_study, STUDIES["groups"], LOCATED),
    "grouped lines": partial(of_study, Case("normal", roles=("groups", "weights")), LINES),
}


def with_unknown_k(name):
    """Return the family, the priors and a model for each K."""
    case, priors = CASES[name], FAMILY_PRIORS[name]
    y = case.simulate(ROWS)[0]
    models = {k: pmm.marginal_mixture(y, k, case.family, priors=priors) for k in range(1, 5)}
    return case.family, priors, models
