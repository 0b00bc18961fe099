"""One mixture for each group of rows."""

import warnings
import zlib
from collections.abc import Hashable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pymc_mixtures import display
from pymc_mixtures.errors import DataError, MixtureWarning
from pymc_mixtures.executors import as_executor, cause_of, local_processes, run_tasks
from pymc_mixtures.fitting import Engine, sample_silently
from pymc_mixtures.jobs import sample_spec
from pymc_mixtures.observations import as_frame, describe_cells, listing
from pymc_mixtures.parallel import available_cores
from pymc_mixtures.posterior.fit import MixtureFit
from pymc_mixtures.posterior.summary import plain_statistics
from pymc_mixtures.sampling.progress import Progress
from pymc_mixtures.sampling.sites import unknown_priors
from pymc_mixtures.selection.recipe import Recipe
from pymc_mixtures.settings import Settings
from pymc_mixtures.simulation import Seed, generator
from pymc_mixtures.structure import whole_number
from pymc_mixtures.study import ROLE_ARGUMENTS

# Starting a process takes seconds, in which this many small fits are done without one.
_GROUPS_WORTH_PROCESSES = 60


@dataclass(frozen=True, repr=False)
class ManyFits:
    """The result of `fit_many`.

    Attributes
    ----------
    table : DataFrame
        One row per group and parameter: the group's key, ``parameter``, ``mean``, ``sd``, the ends
        of the 89% interval, and the group's ``rows``, ``converged`` and ``problems``.
    fits : dict of MixtureFit
        By group. They have no ``model``.
    failures : dict of str
        The cause, for each group that has no fit.
    """

    table: pd.DataFrame
    fits: dict[Hashable, MixtureFit]
    failures: dict[Hashable, str]

    @property
    def _lines(self) -> list[str]:
        converged = sum(fit.diagnostics.converged for fit in self.fits.values())
        heading = (
            f"ManyFits: {len(self.fits):,} groups fitted, of which {converged:,} converged; "
            f"{len(self.failures):,} failed"
        )
        return [heading, *(f"{key!r} failed: {why}" for key, why in [*self.failures.items()][:5])]

    def _repr_html_(self) -> str:
        heading, *causes = self._lines
        return display.card(
            heading, (display.verdict(x, good=False) for x in causes), self.table, 20
        )

    def __repr__(self) -> str:
        return "\n".join([*self._lines, self.table.to_string(max_rows=20)])


def _fit_group(
    recipe: Recipe, k: int, settings: Settings, seed: int, group: tuple[Any, pd.DataFrame]
) -> tuple[MixtureFit, dict[str, Any]]:
    key, rows = group
    rng, recipe = (
        np.random.default_rng([seed, zlib.crc32(str(key).encode())]),
        replace(recipe, data=rows),
    )
    spec = recipe.spec(k)
    if settings.engine in ("auto", "compiled") and not unknown_priors(spec):
        draws, diagnostics, record = sample_spec(spec, settings, rng)  # no need to build a graph
        fit = MixtureFit(draws.to_tree(), "compiled", diagnostics, record)
    else:
        fit = sample_silently(recipe.exactly(k), settings, rng)
        fit.model = None
    kinds = dict.fromkeys(problem.kind for problem in fit.diagnostics.problems)
    verdict = {
        "rows": len(rows),
        "converged": fit.diagnostics.converged,
        "problems": ", ".join(kinds),
    }
    return fit, plain_statistics(fit.idata, fit.mixture) | verdict


def _groups(data: Any, by: Any) -> tuple[list[Hashable], list[tuple[Any, pd.DataFrame]]]:
    """Return the keys' names, and each group's key and rows."""
    frame = as_frame(data)
    names = [by] if isinstance(by, str | int) else by
    if isinstance(names, list | tuple) and (len(names) != len(frame) or names[0] in frame):
        levels = [name for name in names if name not in frame and name in frame.index.names]
        frame = frame.assign(**{name: frame.index.get_level_values(name) for name in levels})
        if missing := [name for name in names if name not in frame]:
            raise DataError(
                f"by names the column {missing[0]!r}; the data have {listing(map(repr, frame))}."
            )
        keys, frame = frame[[*names]], frame.drop(columns=[*names])
    elif np.ndim(by) == 1 and len(by) == len(frame):
        if (
            isinstance(by, pd.Series)
            and isinstance(data, pd.Series | pd.DataFrame)
            and not by.index.equals(frame.index)
        ):
            raise DataError("by has another index than the data. Align them first.")
        keys = (
            pd.Series(by, name=getattr(by, "name", None) or "group")
            .set_axis(frame.index)
            .to_frame()
        )
    else:
        raise DataError(f"by must be a column's name, a list of names, or {len(frame)} values.")
    if (missing_keys := keys.isna().any(axis=1).to_numpy()).any():
        raise DataError(f"by is missing in {describe_cells(keys, missing_keys)}.")
    members = keys.reset_index(drop=True).groupby([*keys], observed=True)
    return [*keys], [
        (key if len(key) > 1 else key[0], frame.iloc[rows.index]) for key, rows in members
    ]


def _table(names: list[Hashable], summaries: dict[Any, dict[str, Any]]) -> pd.DataFrame:
    table = pd.concat([pd.DataFrame(each) for each in summaries.values()], ignore_index=True)
    keys = pd.DataFrame([key if len(names) > 1 else [key] for key in summaries], columns=names)
    keys = keys.rename(columns={name: f"by_{name}" for name in table.columns})
    sizes = [len(each["parameter"]) for each in summaries.values()]
    return pd.concat([keys.loc[keys.index.repeat(sizes)].reset_index(drop=True), table], axis=1)


def fit_many(
    data: Any,
    by: Any,
    k: int,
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
) -> ManyFits:
    """Fit a separate mixture to each group of rows. A group that fails does not stop the rest.

    Parameters
    ----------
    data, k, family, priors, **model_options
        As for `marginal_mixture`. Default priors follow each group's own data, and ``counts``
        and the like must be columns' names.
    by : str, list of str, or array
        The columns, or levels of the index, that define the groups; or each row's group.
    form : {"marginal", "latent"}
    draws, tune, chains, cores, engine, random_seed, progressbar
        As for `sample`. A group's result depends only on the seed, its key and its rows.
    executor : optional
        A Dask ``distributed.Client`` or a `concurrent.futures.Executor`; by default the local
        cores.

    Returns
    -------
    ManyFits

    Warns
    -----
    MixtureWarning
        Once if groups failed, and once if fits have problems.

    Examples
    --------
    >>> penguins = pmm.load_dataset("penguins")[["species", "body_mass_g"]].dropna()
    >>> many = pmm.fit_many(penguins, by="species", k=1, random_seed=1, progressbar=False)
    >>> many.table.query("parameter == 'mu[0]'")["mean"].round(-2).tolist()
    [3700.0, 3700.0, 5100.0]
    """
    k, (names, groups) = whole_number(k, "k", least=1), _groups(data, by)
    for role in ROLE_ARGUMENTS:
        given: Any = model_options.get(role)
        if any(
            np.ndim(each)
            for each in (given if role == "censored" and given is not None else [given])
        ):
            raise ValueError(f"In fit_many, {role} must name a column, and not be an array.")
    recipe, executor = Recipe(None, family, priors, form, model_options), as_executor(executor)
    settings = Settings(draws, tune, chains, cores, engine, surplus_allowed=True)
    count = settings.cores or available_cores()
    with ExitStack() as stack:
        if executor is None and count > 1 and len(groups) >= _GROUPS_WORTH_PROCESSES:
            executor = stack.enter_context(local_processes(count))
        settings = replace(settings, cores=1) if executor else settings
        task = partial(_fit_group, recipe, k, settings, int(generator(random_seed).integers(2**63)))
        done = run_tasks(task, groups, executor, stack.enter_context(Progress(progressbar)))
    results = {key: result for (key, _), result in zip(groups, done, strict=True)}
    errors = {key: each for key, each in results.items() if isinstance(each, Exception)}
    fitted = {key: each for key, each in results.items() if not isinstance(each, Exception)}
    if not fitted:
        key, error = next(iter(errors.items()))
        error.add_note(f"Every group failed; this is the error of {key!r}.")
        raise error
    fits = {key: fit for key, (fit, _) in fitted.items()}
    troubled = [key for key, fit in fits.items() if fit.diagnostics.problems]
    for keys, what in ((errors, "failed; see .failures"), (troubled, "have problems; see .table")):
        if keys:
            message = f"{len(keys):,} of {len(groups):,} groups {what}: {listing(map(repr, keys))}."
            warnings.warn(message, MixtureWarning, stacklevel=2)
    table = _table(names, {key: summary for key, (_, summary) in fitted.items()})
    return ManyFits(table, fits, {key: cause_of(error) for key, error in errors.items()})
