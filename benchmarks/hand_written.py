"""Each family's mixture as a PyMC user would write it, with our default priors."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

K = 2


def learned(name, shape, hyper_shape, hyper_rate, k=K):
    return pm.Gamma(name, shape, pm.Gamma(f"{name}_rate", hyper_shape, hyper_rate), shape=k)


def location(y, family=pm.Normal, k=K):
    return family("mu", (y.min() + y.max()) / 2, np.ptp(y), shape=k)


def precision(y, name="tau", k=K):
    return learned(name, 2, 0.2, 10 / np.ptp(y) ** 2, k)


def mean_count(y):
    return learned("mu", 0.5, 1, 2 * y.mean())


def means_and_precisions(y):
    d, span = y.shape[1], np.ptp(y, axis=0)
    mu = pm.Normal("mu", y.min(axis=0) + span / 2, span, shape=(K, d))
    rate = pm.Gamma("tau_rate", 0.2, 10 / span**2)
    transform = pm.distributions.transforms.CholeskyCovTransform(d)
    nu = 2 * ((d + 4) // 2)
    return mu, pm.Wishart("tau", nu, pt.diag(0.5 / rate), size=K, default_transform=transform)


def mvnormal(y):
    mu, tau = means_and_precisions(y)
    return [pm.MvNormal.dist(mu[j], tau=tau[j]) for j in range(K)]


def mvstudent_t(y):
    (mu, tau), nu = means_and_precisions(y), pm.Gamma("nu", 2, 0.1, shape=K)
    return [pm.MvStudentT.dist(nu[j], mu=mu[j], tau=tau[j]) for j in range(K)]


def gamma(y):
    alpha = precision(np.log(y), "alpha")
    return pm.Gamma.dist(alpha, alpha / location(np.log(y), pm.LogNormal))


def weibull(y):
    centre, span = (np.log(y.min()) + np.log(y.max())) / 2, np.ptp(np.log(y))
    return pm.Weibull.dist(precision(np.log(y)) ** 0.5, pm.LogNormal("beta", centre, span, shape=K))


COMPONENTS = {
    "normal": lambda y: pm.Normal.dist(location(y), tau=precision(y)),
    "student_t": lambda y: pm.StudentT.dist(
        pm.Gamma("nu", 2, 0.1, shape=K), location(y), lam=precision(y)
    ),
    "skew_normal": lambda y: pm.SkewNormal.dist(
        pm.Normal("alpha", 0, 5, shape=K), location(y), tau=precision(y)
    ),
    "lognormal": lambda y: pm.LogNormal.dist(location(np.log(y)), tau=precision(np.log(y))),
    "gamma": gamma,
    "exponential": lambda y: pm.Exponential.dist(learned("lam", 1, 0.5, 0.5 / y.mean())),
    "weibull": weibull,
    "beta": lambda y: pm.Beta.dist(mu=pm.Beta("mu", 1, 1, shape=K), nu=learned("nu", 1, 0.2, 1)),
    "von_mises": lambda y: pm.VonMises.dist(
        pm.Uniform("mu", -np.pi, np.pi, shape=K), learned("kappa", 1, 0.2, 1)
    ),
    "poisson": lambda y: pm.Poisson.dist(mean_count(y)),
    "negative_binomial": lambda y: pm.NegativeBinomial.dist(
        mean_count(y), pm.LogNormal("alpha", 2, 2, shape=K)
    ),
    "binomial": lambda y: pm.Binomial.dist(12, pm.Beta("p", 1, 1, shape=K)),
    "multinomial": lambda y: pm.Multinomial.dist(15, pm.Dirichlet("p", np.ones((K, y.shape[1])))),
    "mvnormal": mvnormal,
    "mvstudent_t": mvstudent_t,
}
# pm.Mixture has no independent columns, so latent class models sum their logs by hand.
COLUMNS = {
    "bernoulli": lambda y: pm.Bernoulli.dist(pm.Beta("p", 1, 1, shape=(K, y.shape[1]))),
    "categorical": lambda y: pm.Categorical.dist(pm.Dirichlet("p", np.ones((K, y.shape[1], 3)))),
}


def model_of(name, y):
    """Return the model for a row of the tests' family table."""
    with pm.Model() as model:
        w = pm.Dirichlet("w", np.ones(K + (name == "zero-inflated")))
        if name in COLUMNS:
            by_component = pm.logp(COLUMNS[name](y), y.astype(int)[:, None]).sum(axis=-1)
            pm.Potential("y", pm.logsumexp(pt.log(w) + by_component, axis=1))
        elif name == "zero-inflated":
            mu = mean_count(y)
            parts = [pm.DiracDelta.dist(0), pm.Poisson.dist(mu[0]), pm.Poisson.dist(mu[1])]
            pm.Mixture("y", w, parts, observed=y)
        else:
            pm.Mixture("y", w, COMPONENTS[name](y), observed=y)
    return model


NAMES = [*COMPONENTS, *COLUMNS, "zero-inflated"]
