"""Simulation-based calibration (Talts et al. 2018).

Parameters drawn from the prior are a draw from the posterior of the data that they generate, so
their rank among the sampler's draws is uniform. PyMC simulates; none of the kernels does.
"""

import itertools

import numpy as np
import pymc as pm
from scipy import special, stats

import pymc_mixtures as pmm
from pymc_mixtures.fitting import sample_silently
from pymc_mixtures.likelihood import Likelihood
from pymc_mixtures.provenance import provenance_of
from pymc_mixtures.settings import Settings
from pymc_mixtures.symbolic import INTERPRETED

KEPT, THINNING = 39, 5
_TERMS = 4


def simulations(model, count, rng):
    """Yield parameters and data; the parameters have a leading axis of one draw."""
    names = list(provenance_of(model).spec.layout.variables)
    variables = [model[name] for name in (*names, "y")]
    while True:
        drawn = pm.draw(variables, count, random_seed=rng, mode=INTERPRETED)
        for *values, y in zip(*drawn, strict=True):
            yield {name: x[None] for name, x in zip(names, values, strict=True)}, y


def quantities(mixture, parameters):
    """Return functions of the draws that no labelling affects, unless the model is ordered."""
    layout = mixture.layout
    states = layout.pack(parameters)
    found = {"log-likelihood": Likelihood(layout, mixture.observations.values).totals(states)}
    for name, variable in layout.variables.items():
        entries = variable.by_component(parameters[name])
        last = entries.reshape(*entries.shape[:2], -1)[..., -1]
        weights = parameters["w"][:, variable.components]
        found |= {f"mean {name}": (weights * last).sum(axis=1), f"largest {name}": last.max(axis=1)}
        if mixture.ordered_by:
            found[f"first {name}"] = last[:, 0]
    return found


def position(truth, draws, rng):
    """Return a rank as a number that is uniform on (0, 1); ties are broken at random."""
    return ((draws < truth).sum() + rng.random() * (1 + (draws == truth).sum())) / (len(draws) + 1)


def least_p_value(positions):
    """Return Neyman's smooth test of the worst quantity, corrected for their number, and its name.

    Its four terms detect a shift, a wrong spread, skewness and wrong tails.
    """
    p_values = {}
    for name in positions[0]:
        x = 2 * np.array([each[name] for each in positions]) - 1
        terms = [
            (2 * m + 1) * special.eval_legendre(m, x).mean() ** 2 for m in range(1, _TERMS + 1)
        ]
        p_values[name] = stats.chi2.sf(len(x) * sum(terms), _TERMS)
    worst = min(p_values, key=p_values.get)
    return min(1.0, p_values[worst] * len(p_values)), worst


def _accepted(replicate, source, count):
    """Leave out refused data, such as a constant column. Choosing by the data is harmless."""
    results = []
    for tried, simulation in enumerate(itertools.islice(source, 2 * count), start=1):
        try:
            results.append(replicate(*simulation))
        except pmm.DataError:
            continue
        if len(results) == count:
            assert tried < 1.1 * count
            return results
    raise AssertionError("Most simulated data sets were refused.")


def calibrate(model, engine, count):
    rng = np.random.default_rng(0)
    settings = Settings(KEPT * THINNING, chains=1, cores=1, engine=engine, surplus_allowed=True)

    def replicate(truth, y):
        pm.set_data({"y_data": y.astype(float)}, model=model)
        fit = sample_silently(model, settings, rng)
        draws = quantities(fit.mixture, {n: x[::THINNING] for n, x in fit.parameters().items()})
        return {n: position(x, draws[n], rng) for n, x in quantities(fit.mixture, truth).items()}

    return least_p_value(_accepted(replicate, simulations(model, count, rng), count))


def calibrate_k(family, priors, models, count):
    rng = np.random.default_rng(0)
    sources = {k: simulations(model, count // 3, rng) for k, model in models.items()}
    options = {"k_prior": dict.fromkeys(models, 1), "draws": KEPT, "chains": 1, "cores": 1}

    def replicate(k, truth, y):
        run = {"effort": 0.02, "precision": 1, "random_seed": rng, "progressbar": False}
        result = pmm.infer_k(y, family, priors=priors, **options, **run)
        layout, values = result.mixture.layout, result.mixture.observations.values
        states, own = result._states(), provenance_of(models[k]).spec.layout
        height = Likelihood(own, values).totals(own.pack(truth))
        below = result.k_posterior[: k - 1].sum() + rng.random() * result.k_posterior[k]
        return {
            "K": below,
            "largest w": position(np.log(truth["w"].max()), states[:, : layout.k].max(axis=1), rng),
            "log-likelihood": position(height, Likelihood(layout, values).totals(states), rng),
        }

    ks = (int(rng.choice(list(models))) for _ in itertools.count())
    return least_p_value(_accepted(replicate, ((k, *next(sources[k])) for k in ks), count))
