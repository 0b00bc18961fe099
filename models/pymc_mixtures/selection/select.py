"""Fits with different numbers of components, compared in one table."""

import warnings
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import entr

from pymc_mixtures import display
from pymc_mixtures.errors import MixtureWarning
from pymc_mixtures.executors import as_executor, cause_of, local_threads, run_tasks
from pymc_mixtures.fitting import Engine, sample_silently
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.maximum_likelihood import maximise
from pymc_mixtures.parallel import available_cores
from pymc_mixtures.posterior.fit import MixtureFit
from pymc_mixtures.provenance import provenance_of
from pymc_mixtures.sampling.progress import Progress
from pymc_mixtures.selection import evidence
from pymc_mixtures.selection.recipe import Recipe
from pymc_mixtures.settings import Settings
from pymc_mixtures.simulation import Seed, generator
from pymc_mixtures.structure import whole_number
from pymc_mixtures.units import Units

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# A larger K must be favoured by a Bayes factor of 3, beyond two Monte Carlo standard errors.
_LOG_BAYES_FACTOR, _STANDARD_ERRORS = np.log(3), 2
_RULES = {
    "log_evidence": "the smallest converged K that no other beats by a Bayes factor of 3",
    "bic": "the converged K of the lowest BIC, since the evidence is not available",
}
_COLUMNS = [
    "elpd_loo",
    "elpd_se",
    "elpd_diff",
    "elpd_diff_se",
    "p_loo",
    "pareto_k",
    "log_evidence",
    "log_evidence_se",
    "bic",
    "icl",
    "entropy",
    "n_parameters",
    "rhat",
    "ess",
    "converged",
    "status",
    "notes",
]
_PRINTED = [
    "elpd_diff",
    "elpd_diff_se",
    "pareto_k",
    "log_evidence",
    "log_evidence_se",
    "bic",
    "icl",
    "entropy",
    "status",
]


@dataclass(frozen=True, repr=False)
class KSelection:
    """The result of `select_k`.

    Attributes
    ----------
    table : DataFrame
        One row per K. ``status`` is ``"converged"``, ``"not converged"`` or ``"failed"``, and
        ``notes`` gives a failure's cause or the kinds of problem found.
    best_k : int or None
        The recommendation; None if no candidate converged.
    rule : str
        How it was reached.
    fits : dict of MixtureFit
        By K, for the candidates that did not fail.
    """

    table: pd.DataFrame
    best_k: int | None
    rule: str
    fits: dict[int, MixtureFit]

    def plot(self) -> "Figure":
        """Plot the evidence, LOO, BIC and ICL against K."""
        from pymc_mixtures.plots.choice import plot_selection  # matplotlib is slow to import

        return plot_selection(self.table, self.best_k)

    @property
    def _notes(self) -> list[str]:
        notes = [f"K={k}: {note}" for k, note in self.table["notes"].items() if note]
        return [*notes, *doubts(self.table, self.best_k)]

    @property
    def _verdict(self) -> str:
        if self.best_k is None:
            return "No candidate converged."
        return f"Recommended: K={self.best_k}, {self.rule}."

    def _repr_html_(self) -> str:
        good = None if self.best_k and not self.table["converged"].all() else bool(self.best_k)
        remarks = [display.verdict(self._verdict, good=good), *map(display.remark, self._notes)]
        return display.card("The choice of K", remarks, self.table[_PRINTED].round(2))

    def __repr__(self) -> str:
        table = self.table[_PRINTED].round(2).to_string(na_rep="")
        return "\n".join([table, *self._notes, self._verdict])


class _Candidate(NamedTuple):
    row: dict[str, Any]
    fit: MixtureFit | None = None
    pointwise: Array | None = None


def _counts(fit: MixtureFit) -> Array:
    return Units(fit.mixture.layout, fit.mixture.observations.values).repeats


def _measured(fit: MixtureFit, rng: np.random.Generator) -> _Candidate:
    diagnostics, counts = fit.diagnostics, _counts(fit)
    notes = list(dict.fromkeys(problem.kind for problem in diagnostics.problems))
    spec = provenance_of(fit.model).spec
    assert spec is not None
    estimate, loo = maximise(spec, rng), fit.loo_silently()
    degenerate = estimate.degenerate
    row = {
        "elpd_loo": loo.elpd,
        "elpd_se": loo.se,
        "p_loo": loo.p,
        "pareto_k": float(loo.pareto_k.max()),
        "bic": np.nan if degenerate else estimate.bic,
        "icl": np.nan if degenerate else estimate.icl,
        "entropy": counts @ entr(np.asarray(fit.predict_proba())).sum(axis=1),
        "n_parameters": estimate.n_parameters,
        "rhat": diagnostics.max_rhat,
        "ess": diagnostics.min_ess,
        "converged": diagnostics.converged,
        "status": "converged" if diagnostics.converged else "not converged",
    }
    remarks = ["no BIC: every maximum of the likelihood is degenerate"] * degenerate
    try:
        row["log_evidence"], row["log_evidence_se"] = evidence.estimate(fit, rng)
    except ValueError as error:
        remarks.append(f"no evidence: {error}")
    row["notes"] = "; ".join([*notes, *remarks])
    return _Candidate(row, fit, loo.elpd_i.values / np.maximum(counts, 1))


def _candidate(recipe: Recipe, settings: Settings, seed: int, k: int) -> _Candidate:
    rng = np.random.default_rng([seed, k])
    return _measured(sample_silently(recipe.model(k), settings, rng), rng)


def _failure(error: Exception) -> _Candidate:
    return _Candidate({"converged": False, "status": "failed", "notes": cause_of(error)})


def recommend(table: pd.DataFrame) -> tuple[int | None, str]:
    """Return the K that the rule picks among all rows of a table, and the column that decided."""
    if table["log_evidence"].isna().any() and table["bic"].notna().any():
        return int(table["bic"].idxmin()), "bic"
    values, errors = (table[name].dropna() for name in ("log_evidence", "log_evidence_se"))
    for k, value in values.items():
        margins = _LOG_BAYES_FACTOR + _STANDARD_ERRORS * np.hypot(errors, errors[k])
        if not (values - value > margins).any():
            return int(k), "log_evidence"
    return None, "log_evidence"


def _table(candidates: dict[int, _Candidate]) -> pd.DataFrame:
    rows = {k: candidate.row for k, candidate in candidates.items()}
    table = pd.DataFrame.from_dict(rows, orient="index").reindex(index=[*rows], columns=_COLUMNS)
    eligible = table[table["converged"]] if table["converged"].any() else table
    best = candidates[int(eligible["elpd_loo"].idxmax())]
    assert best.fit is not None
    counts = _counts(best.fit)
    for k, candidate in candidates.items():
        if candidate.pointwise is not None:
            gaps = candidate.pointwise - best.pointwise
            spread = np.sqrt(counts @ (gaps - np.average(gaps, weights=counts)) ** 2)
            table.loc[k, ["elpd_diff", "elpd_diff_se"]] = counts @ gaps, spread
    return table.astype({"n_parameters": "Int64"}).rename_axis("k")


def doubts(table: pd.DataFrame, best_k: int | None) -> Iterable[str]:
    """Yield what a user should know before trusting the recommendation."""
    sampled = table[table["status"] != "failed"]
    if best_k is not None and (rival := recommend(sampled)[0]) != best_k:
        yield f"K={rival} would be chosen over K={best_k} if unconverged fits counted."
    if len(table) > 1 and best_k == table.index[-1]:
        yield f"K={best_k} is the largest that was tried, so a larger one may be better."


def select_k(
    data: Any,
    ks: Iterable[int] = range(1, 7),
    family: Any = None,
    *,
    priors: Any = None,
    form: str = "marginal",
    draws: int = 1000,
    tune: int | None = None,
    chains: int = 4,
    cores: int | None = None,
    engine: Engine = "auto",
    random_seed: Seed = None,
    progressbar: bool = True,
    executor: Any = None,
    **model_options: Any,
) -> KSelection:
    """Fit each number of components, and recommend one.

    The recommendation is the smallest converged K that no other beats in evidence by a Bayes
    factor of 3, beyond Monte Carlo error. Where the evidence is not available, BIC decides.

    Parameters
    ----------
    data, **model_options
        As for `marginal_mixture`.
    ks : iterable of int, default 1 to 6
    family : optional
        As for `marginal_mixture`. A list grows by repeating its last family that has parameters.
    priors : dict, str or function, optional
        As for `marginal_mixture`, or a function that returns them for each K.
    form : {"marginal", "latent"}
    draws, tune, chains, cores, engine, random_seed, progressbar
        As for `sample`.
    executor : optional
        A Dask ``distributed.Client`` or a `concurrent.futures.Executor`; by default the local
        cores. It does not affect the result.

    Returns
    -------
    KSelection

    Warns
    -----
    MixtureWarning
        For each candidate that failed or did not converge, for the recommended fit's problems,
        and if the largest K wins.

    Examples
    --------
    >>> y = pmm.load_dataset("faithful")["waiting"]
    >>> pmm.select_k(y, range(1, 4), random_seed=1, progressbar=False).best_k
    2
    """
    if isinstance(ks, Integral) or not isinstance(ks, Iterable):
        raise ValueError(f"ks must list the numbers of components, as range(1, 7); got {ks!r}.")
    if not (ks := sorted({whole_number(k, "Each of ks", least=1) for k in ks})):
        raise ValueError("ks is empty.")
    recipe = Recipe(data, family, priors, form, model_options)
    executor = as_executor(executor)
    settings = Settings(draws, tune, chains, 1 if executor else cores, engine, surplus_allowed=True)
    task = partial(_candidate, recipe, settings, int(generator(random_seed).integers(2**63)))
    with ExitStack() as stack:
        # A compiled fit leaves a core idle between its runs; NUTS may fork, and so runs alone.
        if not (recipe.needs_nuts(ks) or engine == "nuts" or executor):
            executor = stack.enter_context(local_threads(min(2, cores or available_cores())))
        progress = stack.enter_context(Progress(progressbar))
        done = run_tasks(task, ks[::-1], executor, progress)[::-1]  # the slowest first
    candidates = {
        k: _failure(each) if isinstance(each, Exception) else each
        for k, each in zip(ks, done, strict=True)
    }
    fits = {k: each.fit for k, each in candidates.items() if each.fit is not None}
    if not fits:
        raise next(each for each in done if isinstance(each, Exception))
    table = _table(candidates)
    best_k, criterion = recommend(table[table["converged"]])
    problems = () if best_k is None else fits[best_k].diagnostics.problems
    left_out = (
        f"K={k} was left out of the choice ({row['status']}): {row['notes']}"
        for k, row in table[~table["converged"]].iterrows()
    )
    for message in (*left_out, *doubts(table, best_k), *(f"At K={best_k}, {x}" for x in problems)):
        warnings.warn(message, MixtureWarning, stacklevel=2)
    return KSelection(table, best_k, _RULES[criterion], fits)
