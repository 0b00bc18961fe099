"""One row for each way of collecting data, with its likelihood written naively in SciPy."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import special, stats

import pymc_mixtures as pmm
from pymc_mixtures.families import Binomial

# SciPy's distribution for a linear predictor and the family's other parameters.
REGRESSIONS = {
    "normal": lambda eta, sigma=0.5, **_: stats.norm(eta, sigma),
    "student_t": lambda eta, sigma=0.5, nu=4, **_: stats.t(nu, eta, sigma),
    "lognormal": lambda eta, sigma=0.5, **_: stats.lognorm(sigma, scale=np.exp(eta)),
    "gamma": lambda eta, alpha=6, **_: stats.gamma(alpha, scale=np.exp(eta) / alpha),
    "poisson": lambda eta, **_: stats.poisson(np.exp(eta)),
    "negative_binomial": lambda eta, alpha=6, **_: stats.nbinom(
        alpha, alpha / (alpha + np.exp(eta))
    ),
    "bernoulli": lambda eta, **_: stats.bernoulli(special.expit(eta)),
    "binomial": lambda eta, trials, **_: stats.binom(trials, special.expit(eta)),
}
# Intercept, arm[T.b] and x.
COEF = np.array([[-0.5, 0.5, 0.8], [2.5, 0.5, -0.4]])
OTHERS = ("sigma", "nu", "alpha")


@dataclass
class Case:
    """``roles`` lists what the factory is told; ``regression`` adds the formula."""

    family: str
    regression: bool = True
    roles: tuple = ()
    options: dict = field(default_factory=dict)

    def components(self, data, params):
        """SciPy's distribution of each row under each component, ``[row, K]``."""
        others = {name: params[name] for name in OTHERS if name in params}
        if "errors" in self.roles:
            others["sigma"] = np.hypot(others.get("sigma", 0.5), data[["error"]].to_numpy())
        if self.regression:
            design = np.column_stack([np.ones(len(data)), data["arm"] == "b", data["x"]])
            eta = design @ params["coef"].T + np.log(data[["exposure"]].to_numpy())
        else:
            mu = (
                params["mu"]
                if self.family in ("normal", "student_t", "lognormal")
                else np.log(params["mu"])
            )
            eta = np.broadcast_to(mu, (len(data), 2))
        return REGRESSIONS[self.family](eta, trials=data[["trials"]].to_numpy(), **others)

    def simulate(self, n, seed=0):
        rng = np.random.default_rng(seed)
        subject = np.sort(rng.integers(n // 4, size=n)) if "groups" in self.roles else np.arange(n)
        age = rng.normal(50, 10, n)[subject]
        high = rng.random(n)[subject] < special.expit(
            0.4 + 0.1 * (age - 50) * ("weights" in self.roles)
        )
        data = pd.DataFrame(
            {
                "x": rng.normal(0.5, 1, n),
                "arm": rng.choice(["a", "b"], n),
                "exposure": rng.uniform(0.8, 1.5, n),
                "trials": rng.integers(5, 20, n),
                "age": age,
                "subject": [f"s{code:05}" for code in subject],
                "times": rng.integers(0, 4, n),
                "error": rng.uniform(0, 0.6, n),
                "kind": np.where(rng.random(n) < 0.1, np.where(high, "late", "early"), None),
            }
        )
        mu = (
            COEF[:, 0]
            if self.family in ("normal", "student_t", "lognormal")
            else np.exp(COEF[:, 0])
        )
        y = self.components(data, {"coef": COEF, "mu": mu}).rvs(random_state=rng)[
            range(n), high * 1
        ]
        data = data.assign(y=y, lower=y * 1.0, upper=y * 1.0)
        if "censored" in self.roles:
            low, high = np.quantile(y, [0.15, 0.85], method="nearest")
            data.loc[y <= low, ["y", "lower", "upper"]] = [np.nan, np.nan, low]
            data.loc[y >= high, ["y", "lower", "upper"]] = [high, high, np.inf]
            coarse = (np.arange(n) % 5 == 0) & (y > low) & (y < high)
            data.loc[coarse, "lower"], data.loc[coarse, "upper"] = (
                np.floor(y[coarse]),
                np.floor(y[coarse]) + 1,
            )
        return data.sample(frac=1, random_state=seed)

    def model(self, data, factory=pmm.marginal_mixture, **options):
        given = {
            "weights": ("weights_formula", "~ age", ["age"]),
            "groups": ("groups", "subject", ["subject"]),
            "labels": ("labels", "kind", ["kind"]),
            "counts": ("counts", "times", ["times"]),
            "errors": ("errors", "error", ["error"]),
            "censored": ("censored", ("lower", "upper"), ["lower", "upper"]),
        }
        options = {given[role][0]: given[role][1] for role in self.roles} | self.options | options
        if self.regression:
            options["formula"] = "y ~ arm + x + offset(log(exposure))"
        else:
            data = data[["y", *(column for role in self.roles for column in given[role][2])]]
        return factory(
            data, 2, Binomial("trials") if self.family == "binomial" else self.family, **options
        )

    def log_weights(self, data, params, training):
        log_odds = np.broadcast_to(np.log(params["w"]), (len(data), 2))
        if "weights" in self.roles:
            counted = "counts" in self.roles and "groups" not in self.roles
            centre = np.average(training["age"], weights=training["times"] if counted else None)
            log_odds = log_odds + (data[["age"]].to_numpy() - centre) * params["w_coef"][:, 0]
        return special.log_softmax(log_odds, axis=1)

    def log_joint(self, data, params):
        """Return log w_j + log f_j by unit, and how often each unit occurs."""
        dist, y = self.components(data, params), data[["y"]].to_numpy()
        with np.errstate(all="ignore"):
            rows = dist.logpmf(y) if hasattr(dist, "logpmf") else dist.logpdf(y)
            if "censored" in self.roles:
                lower, upper = (
                    data[["lower"]].fillna(-np.inf).to_numpy(),
                    data[["upper"]].to_numpy(),
                )
                below = lower - hasattr(dist, "logpmf")
                interval = np.maximum(dist.cdf(upper) - dist.cdf(below), 0)
                interval = np.where(
                    dist.cdf(below) > 0.5, dist.sf(below) - dist.sf(upper), interval
                )
                rows = np.where(lower == upper, rows, np.log(interval))
        weights = self.log_weights(data, params, data)
        if "labels" in self.roles:
            ruled_out = np.column_stack([data["kind"] == "late", data["kind"] == "early"])
            weights = np.where(ruled_out, -np.inf, weights)
        times = data["times"].to_numpy() if "counts" in self.roles else np.ones(len(data))
        if "groups" not in self.roles:
            return weights + rows, times
        by = data["subject"].to_numpy()
        joint = (
            pd.DataFrame(rows * times[:, None]).groupby(by).sum()
            + pd.DataFrame(weights).groupby(by).min()
        )
        return joint.to_numpy(), np.ones(len(joint))

    def log_likelihood(self, data, params):
        joint, times = self.log_joint(data, params)
        return times * special.logsumexp(joint, axis=1)


EVERYTHING = ("weights", "groups", "labels", "counts")
CASES = {
    **{family: Case(family) for family in REGRESSIONS if family != "bernoulli"},
    "bernoulli in groups": Case("bernoulli", roles=("groups",)),
    "shared term": Case("normal", options={"shared": ["arm", "sigma"]}),
    "ordered slope": Case("poisson", options={"shared": ["arm"], "ordered": "x"}),
    **{role: Case("normal", False, (role,)) for role in (*EVERYTHING, "errors", "censored")},
    "counted labels": Case("poisson", False, ("weights", "labels", "counts")),
    "everything": Case("normal", roles=EVERYTHING),
    "censored counts": Case("poisson", False, ("censored", "counts")),
    "survival": Case("lognormal", roles=("censored", "groups")),
    "noisy lines": Case("normal", roles=("errors", "weights")),
}
