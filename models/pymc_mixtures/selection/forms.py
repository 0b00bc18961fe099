"""The marginal and the latent form of one mixture, fitted side by side."""

import time
import warnings
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy import stats

from pymc_mixtures import display
from pymc_mixtures.draws import Draws
from pymc_mixtures.errors import MixtureWarning
from pymc_mixtures.executors import as_executor, run_tasks
from pymc_mixtures.fitting import sample_silently
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.layout import Layout
from pymc_mixtures.posterior.diagnostics import Mixing, moving_scalars
from pymc_mixtures.posterior.fit import MixtureFit
from pymc_mixtures.posterior.matching import SOURCE
from pymc_mixtures.posterior.relabelling import stephens
from pymc_mixtures.reports import comparable
from pymc_mixtures.sampling.progress import Progress
from pymc_mixtures.sampling.sites import unknown_priors
from pymc_mixtures.selection.recipe import Recipe
from pymc_mixtures.settings import Settings
from pymc_mixtures.simulation import Seed, generator
from pymc_mixtures.spec import Spec
from pymc_mixtures.symmetry import permute_all

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The chance, over all the tests together, of calling equal posteriors different.
_FALSE_ALARM = 0.001
_VERDICTS = {
    True: "The converged fits agree within Monte Carlo error.",
    False: "The converged fits differ by more than Monte Carlo error.",
    None: "Agreement was not tested: a form has no converged fit.",
}
_RUNS = {
    "marginal, nuts": ("marginal", "nuts"),
    "latent, nuts": ("latent", "nuts"),
    "latent, gibbs": ("latent", "gibbs"),
    "marginal, compiled": ("marginal", "compiled"),
}


@dataclass(frozen=True, repr=False)
class FormComparison:
    """The result of `compare_forms`.

    Attributes
    ----------
    table : DataFrame
        One row per fit. ``seconds`` runs from the factory to the diagnostics, compiling
        included; ``ess`` and ``rhat`` are the worst parameter's; ``memory_mb`` is the size of
        the stored draws; ``max_z`` is the largest difference from another converged fit, in
        Monte Carlo standard errors.
    agree : bool or None
        Whether the converged fits agree within Monte Carlo error; None if a form has none.
    fits : dict of MixtureFit
        By the table's row labels.
    """

    table: pd.DataFrame
    agree: bool | None
    fits: dict[str, MixtureFit]
    _scalars: dict[str, dict[str, Array]]

    def plot(self) -> "Figure":
        """Plot each fit's speed beside its posterior intervals."""
        from pymc_mixtures.plots.forms import plot_forms  # matplotlib is slow to import

        return plot_forms(self.table, self._scalars)

    @property
    def _shown(self) -> pd.DataFrame:
        digits = {"seconds": 2, "rhat_before": 3, "rhat": 3, "memory_mb": 1, "max_z": 1}
        table = self.table.drop(columns=["form", "engine"]).round(digits)
        return table.astype({"ess": int, "ess_per_second": int})

    def _repr_html_(self) -> str:
        verdict = display.verdict(_VERDICTS[self.agree], good=self.agree)
        return display.card("The marginal and the latent form", [verdict], self._shown)

    def __repr__(self) -> str:
        return f"{self._shown.to_string()}\n{_VERDICTS[self.agree]}"


def _parameters(draws: Draws, layout: Layout, order: Array | None) -> dict[str, Array]:
    parameters = {name: values for name, values in draws.posterior.items() if name != "z"}
    if order is not None:
        parameters = permute_all(parameters, draws.dims, layout.component_dims, order)
    return comparable(layout, parameters)


def _row(fit: MixtureFit, seconds: float) -> dict[str, Any]:
    draws, diagnostics = Draws.from_tree(fit.idata), fit.diagnostics
    undo = np.argsort(draws.stats[SOURCE], axis=-1) if SOURCE in draws.stats else None
    return {
        "form": fit.mixture.form,
        "engine": fit.engine,
        "seconds": seconds,
        "ess": diagnostics.min_ess,
        "ess_per_second": diagnostics.min_ess / seconds,
        "rhat_before": float(Mixing(_parameters(draws, fit.mixture.layout, undo)).rhat.max()),
        "rhat": diagnostics.max_rhat,
        "divergences": diagnostics.divergences,
        "memory_mb": fit.idata.nbytes / 1e6,
        "converged": diagnostics.converged,
    }


def _matched_scalars(fits: dict[str, MixtureFit], spec: Spec) -> dict[str, dict[str, Array]]:
    """Relabel all fits' draws together, since each alone may break a tie its own way."""
    draws = [Draws.from_tree(fit.idata) for fit in fits.values()]
    orders: list[Any] = [None] * len(draws)
    if not spec.orderings:
        states = np.concatenate([each.states(spec.layout) for each in draws])
        pivot = len(states) - draws[-1].stats["lp"].size + int(draws[-1].stats["lp"].argmax())
        order = stephens(spec.layout, spec.observations.values, states, pivot, spec.classes)
        orders = list(order.reshape(len(draws), *draws[0].stats["lp"].shape, -1))
    matched = [
        _parameters(each, spec.layout, order) for each, order in zip(draws, orders, strict=True)
    ]
    # Stacked as further chains, so that all fits cut a circle at the same place.
    stacked = {name: np.concatenate([each[name] for each in matched]) for name in matched[0]}
    scalars = moving_scalars(comparable(spec.layout, stacked))
    return {
        fit: {name: np.split(values, len(fits))[i] for name, values in scalars.items()}
        for i, fit in enumerate(fits)
    }


def _z_scores(one: dict[str, Array], other: dict[str, Array]) -> Array:
    """Compare the shares of draws below the pooled quartiles, which heavy tails cannot sway."""
    scores = []
    for name, draws in one.items():
        cuts = np.quantile([draws, other[name]], [0.25, 0.5, 0.75])[:, None, None]
        below = np.array([draws <= cuts, other[name] <= cuts], dtype=float)
        errors = np.hypot(*array_stats.mcse(below))
        with np.errstate(invalid="ignore", divide="ignore"):
            scores.append(np.nan_to_num(np.subtract(*below.mean(axis=(2, 3))) / errors))
    return np.abs(scores)


def agreement(
    table: pd.DataFrame, scalars: dict[str, dict[str, Array]]
) -> tuple[bool | None, pd.Series]:
    """Test the converged fits pair by pair; return the verdict and each fit's largest z."""
    converged = table[table["converged"]]
    largest, n_tests = pd.Series(np.nan, table.index), 0
    for pair in combinations(converged.index, 2):
        scores = _z_scores(*(scalars[name] for name in pair))
        largest[list(pair)] = np.fmax(largest[list(pair)], scores.max())
        n_tests += scores.size
    if converged["form"].nunique() < 2:
        return None, largest
    return bool(largest.max() < stats.norm.isf(_FALSE_ALARM / (2 * n_tests))), largest


def _timed_fit(
    recipe: Recipe, k: int, settings: Settings, seed: int, name: str
) -> tuple[MixtureFit, float]:
    (form, engine), started = _RUNS[name], time.perf_counter()
    rng, model = (
        np.random.default_rng([seed, [*_RUNS].index(name)]),
        replace(recipe, form=form).exactly(k),
    )
    fit = sample_silently(model, replace(settings, engine=engine), rng)
    return fit, time.perf_counter() - started


def compare_forms(
    data: Any,
    k: int,
    family: Any = None,
    *,
    draws: int = 1000,
    tune: int | None = None,
    chains: int = 4,
    cores: int | None = None,
    random_seed: Seed = None,
    progressbar: bool = True,
    executor: Any = None,
    **model_options: Any,
) -> FormComparison:
    """Fit one mixture in both forms, and compare the costs and the posteriors.

    The fits are: marginal with NUTS, latent with NUTS and the exact step for ``z``, latent with
    Gibbs sampling, and the default engine. The last two are left out under a prior that only
    NUTS can sample.

    Parameters
    ----------
    data, k, family, **model_options
        As for `marginal_mixture`.
    draws, tune, chains, cores, random_seed, progressbar
        As for `sample`.
    executor : optional
        A Dask ``distributed.Client`` or a `concurrent.futures.Executor`, on which each fit gets
        one core. By default they run here in turn, each on all cores.

    Returns
    -------
    FormComparison

    Examples
    --------
    >>> y = pmm.load_dataset("faithful")["waiting"]
    >>> comparison = pmm.compare_forms(y, k=2, random_seed=1, progressbar=False)
    >>> comparison.agree
    True
    """
    recipe = Recipe(data, family, model_options.pop("priors", None), "marginal", model_options)
    spec, executor = recipe.spec(k), as_executor(executor)
    settings = Settings(draws, tune, chains, 1 if executor else cores)
    names = [name for name, run in _RUNS.items() if run[1] == "nuts" or not unknown_priors(spec)]
    task = partial(_timed_fit, recipe, k, settings, int(generator(random_seed).integers(2**63)))
    with Progress(progressbar) as progress:
        done = run_tasks(task, names, executor, progress)
    fits, rows = {}, {}
    for name, result in zip(names, done, strict=True):
        if isinstance(result, Exception):
            raise result
        fits[name], rows[name] = result[0], _row(*result)
        for problem in fits[name].diagnostics.problems:
            warnings.warn(f"In the fit '{name}', {problem}", MixtureWarning, stacklevel=2)
    table, scalars = pd.DataFrame.from_dict(rows, orient="index"), _matched_scalars(fits, spec)
    agree, table["max_z"] = agreement(table, scalars)
    return FormComparison(table, agree, fits, scalars)
