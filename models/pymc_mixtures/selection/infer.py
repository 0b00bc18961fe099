"""The posterior of the number of components."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pymc as pm
from scipy import stats

from pymc_mixtures import display
from pymc_mixtures.errors import DataError, MixtureWarning
from pymc_mixtures.fitting import sample
from pymc_mixtures.kernels import priors as prior_kernels
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.kernels.likelihood import MAX_COMPONENTS
from pymc_mixtures.layout import WEIGHTS
from pymc_mixtures.memory import require_for_sampling
from pymc_mixtures.parallel import Workers
from pymc_mixtures.posterior.averages import Averages
from pymc_mixtures.posterior.diagnostics import Diagnostics, Mixing, Problem
from pymc_mixtures.posterior.fit import MixtureFit
from pymc_mixtures.posterior.record import MixtureRecord
from pymc_mixtures.priors import GivenPrior
from pymc_mixtures.sampling.progress import Progress
from pymc_mixtures.sampling.sites import unknown_priors
from pymc_mixtures.sampling.telescoping import KRun, TelescopingSampler
from pymc_mixtures.selection.recipe import Recipe
from pymc_mixtures.simulation import Seed, generator
from pymc_mixtures.spec import Spec
from pymc_mixtures.structure import whole_number
from pymc_mixtures.subsets import Subset

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

DEFAULT_LARGEST_K = 30
_MOST_ERROR, _MOST_RHAT = 0.025, 1.05
_MOST_AT_THE_LIMIT = 0.01


@dataclass(frozen=True, repr=False)
class KPosterior(Averages):
    """The result of `infer_k`.

    `log_density`, `similarity`, `partition` and `modes` are those of a `MixtureFit`, averaged
    over K.

    Attributes
    ----------
    table : DataFrame
        By K: its ``prior``, its ``posterior``, the probability that so many components are
        ``filled``, and the Monte Carlo standard errors of the last two.
    diagnostics : Diagnostics
    """

    table: pd.DataFrame
    diagnostics: Diagnostics
    _record: MixtureRecord
    _draws: Array
    _recipe: Recipe
    _seed: int

    @property
    def k_posterior(self) -> pd.Series:
        """The probability of each number of components, empty ones included."""
        return self.table["posterior"]

    @property
    def filled_posterior(self) -> pd.Series:
        """The probability of each number of components that hold a row."""
        return self.table["filled"]

    @property
    def best_k(self) -> int:
        """The most probable number of filled components."""
        return int(self.filled_posterior.idxmax())

    @property
    def mixture(self) -> MixtureRecord:
        return self._record

    def _states(self) -> Array:
        return self._draws

    def fit(self, k: int | None = None, **options: Any) -> MixtureFit:
        """Sample the mixture of ``k`` components, by default `best_k`, under the same priors.

        A concentration below one, whose purpose is to empty components, is raised to one.
        ``options`` go to `sample`.
        """
        least = len(self._recipe.others) + 1
        model = self._recipe.model(max(self.best_k, least) if k is None else k)
        defaults: dict[str, Any] = {"random_seed": self._seed, "progressbar": False}
        return sample(model, **defaults | options)

    def plot(self, ax: "Axes | None" = None) -> "Figure":
        """Plot the two posteriors beside the prior."""
        from pymc_mixtures.plots.choice import plot_k_posterior  # matplotlib is slow to import

        return plot_k_posterior(self.table, ax)

    @property
    def _title(self) -> str:
        return (
            f"KPosterior: {self.best_k} filled component{'s' * (self.best_k > 1)} with "
            f"probability {self.filled_posterior.max():.2f}"
        )

    @property
    def _shown(self) -> pd.DataFrame:
        return self.table[self.table[["posterior", "filled"]].max(axis=1) >= 0.001].round(3)

    def _repr_html_(self) -> str:
        return display.card(self._title, display.findings(self.diagnostics), self._shown)

    def __repr__(self) -> str:
        return "\n".join([self._title, self._shown.to_string(), repr(self.diagnostics)])


def _k_prior(k_prior: Any, priors: Any, least: int) -> Array:
    """Return the probabilities of K = 0, 1, ..., the largest possible."""
    usual = np.arange(1, DEFAULT_LARGEST_K + 1)
    if k_prior is None:
        flat = isinstance(priors, str) and priors == "richardson-green"
        k_prior = pd.Series(1.0 if flat else stats.betanbinom(1, 4, 3).pmf(usual - 1), usual)
        k_prior = k_prior[k_prior.index >= least]
    elif callable(k_prior):
        k_prior = {k: k_prior(k) for k in range(least, DEFAULT_LARGEST_K + 1)}
    if not isinstance(k_prior, Mapping | pd.Series):
        raise ValueError(f"k_prior must map each K to its probability; got {k_prior!r}.")
    prior = np.zeros(MAX_COMPONENTS + 1)
    for k, chance in k_prior.items():
        if not (isinstance(chance, Real) and 0 <= float(chance) < np.inf):
            raise ValueError(f"k_prior gives K={k!r} the probability {chance!r}.")
        if whole_number(k, "Each K in k_prior", least=least) > MAX_COMPONENTS:
            raise ValueError(f"k_prior has K={k}, above the limit of {MAX_COMPONENTS} components.")
        prior[k] = chance
    if not prior.any():
        raise ValueError("k_prior gives no K any probability.")
    return np.trim_zeros(prior, "b") / prior.sum()


def _concentration(priors: Any, concentration: Any) -> float:
    if isinstance(priors, Mapping) and WEIGHTS in priors:
        given = GivenPrior(priors[WEIGHTS]) if hasattr(priors[WEIGHTS], "owner") else None
        entry = given and given.compiled(given.given_shape)
        if (
            not entry
            or entry.density is not prior_kernels.dirichlet
            or np.ptp(entry.arguments)
            or concentration is not None
        ):
            raise ValueError(
                "With K unknown, the weights' prior is a symmetric Dirichlet. Give either that "
                "or its concentration."
            )
        return float(entry.arguments.flat[0])
    if concentration is None:
        return 1.0
    if not (isinstance(concentration, Real) and 0 < float(concentration) < np.inf):
        raise ValueError(f"concentration must be a positive number; got {concentration!r}.")
    return float(concentration)


def _largest_spec(recipe: Recipe, k: int) -> Spec:
    """Return the model with room for the largest K, and with the family that grows last."""
    if recipe.options.get("weights_formula") is not None:
        raise ValueError("infer_k needs Dirichlet weights, so no weights_formula. Use select_k.")
    family = recipe.family
    if recipe.listed:
        family = sorted(recipe.families(k), key=lambda family: family == recipe.growing)
    spec = replace(recipe, family=family).spec(k, k_is_known=False)
    if unknown := unknown_priors(spec):
        raise ValueError(
            f"infer_k runs on the compiled engine, which does not know the prior of {unknown[0]}, "
            f"{spec.priors[unknown[0]]}. Use select_k."
        )
    if not spec.exchangeable:
        raise ValueError("With K unknown, all components of a family must have the same prior.")
    classes = spec.layout.study.classes
    if classes and (recipe.others or max(classes.values()) >= len(classes)):
        raise DataError(
            "With K unknown, labels must be names or the numbers 0, 1, 2, ... without gaps, and "
            "all components must be of one family."
        )
    return replace(spec, orderings={})


def _diagnose(run: KRun, prior: Array, *, limited: bool) -> Diagnostics:
    mixing, problems, notes = Mixing({"log-likelihood": run.log_likelihood}), [], []
    if run.worst_error > _MOST_ERROR or mixing.rhat[0] > _MOST_RHAT:
        usual = ", ".join(map(str, run.filled.mean(axis=1).argmax(axis=1)))
        problems.append(
            Problem(
                "not_converged",
                f"The probabilities of K have standard errors of up to {run.worst_error:.3f}, and "
                f"the log-likelihood's R-hat is {mixing.rhat[0]:.3f}. The chains mostly had "
                f"{usual} filled components.",
                "Raise effort, or use select_k, which needs no moves between values of K.",
            )
        )
    if limited and (edge := run.k[..., -1].mean()) > _MOST_AT_THE_LIMIT:
        notes.append(f"K={len(prior) - 1}, the prior's limit, has probability {edge:.2f}.")
    return Diagnostics(tuple(problems), tuple(notes), mixing.rhat[0], mixing.ess[0], 0, False)


def infer_k(
    data: Any,
    family: Any = None,
    *,
    priors: Any = None,
    k_prior: Any = None,
    concentration: float | None = None,
    form: str = "marginal",
    precision: float = 0.004,
    effort: float = 1.0,
    draws: int = 500,
    chains: int = 4,
    cores: int | None = None,
    random_seed: Seed = None,
    progressbar: bool = True,
    **model_options: Any,
) -> KPosterior:
    """Sample the number of components together with their parameters.

    The answer depends on the priors, and it grows with the rows if the family is wrong.

    Parameters
    ----------
    data, family, priors, **model_options
        As for `marginal_mixture`, except for ``weights_formula``. A list of families grows by
        repeating the last one that has parameters.
    k_prior : dict, Series or function, optional
        The probability of each K, up to a constant; a function is asked about 1 to 30. By
        default K - 1 ~ BetaNegativeBinomial(1, 4, 3) up to 30, and uniform up to 30 with
        ``priors="richardson-green"``.
    concentration : float, default 1
        Of the weights' symmetric Dirichlet prior. A small one with a single large K, as in
        ``k_prior={20: 1}, concentration=0.01``, makes a sparse finite mixture.
    form : {"marginal", "latent"}
        That of the model behind `KPosterior.fit`.
    precision : float, default 0.004
        Sampling stops when no probability has a larger Monte Carlo standard error, or when the
        work runs out: a few seconds' worth once the errors are below 0.015, four times that before.
    effort : float, default 1
        Scales those limits on the work.
    draws : int, default 500
        States kept per chain. The probabilities use every sweep between them too.
    chains, cores, random_seed, progressbar
        As for `sample`.

    Returns
    -------
    KPosterior

    Warns
    -----
    MixtureWarning
        If the chains have not converged.

    Examples
    --------
    >>> y = pmm.load_dataset("faithful")["waiting"]
    >>> result = pmm.infer_k(y, precision=0.02, random_seed=1, progressbar=False)
    >>> result.best_k, result.fit().diagnostics.converged
    (2, True)
    """
    draws, chains = whole_number(draws, "draws", least=20), whole_number(chains, "chains", least=1)
    cores = None if cores is None else whole_number(cores, "cores", least=1)
    if not (precision > 0 and 0 < effort < np.inf):
        raise ValueError(f"precision and effort must be positive; got {precision} and {effort}.")
    if isinstance(family, range):
        raise ValueError(
            "infer_k's second argument is the family. Limit K with k_prior={K: 1, ...}."
        )
    gamma = _concentration(priors, concentration)
    if isinstance(priors, Mapping):
        priors = {name: prior for name, prior in priors.items() if name != WEIGHTS}
    recipe = Recipe(data, family, priors, form, model_options)
    fitting = _with_concentration(recipe, gamma)
    prior = _k_prior(k_prior, priors, len(recipe.others) + 1)
    spec = _largest_spec(recipe, len(prior) - 1)
    fixed = len(recipe.others) + len(spec.layout.study.classes)
    prior[:fixed] = 0.0  # each known class has a component
    require_for_sampling(spec.layout, spec.observations.n, draws * chains // 2)
    rng = generator(random_seed)
    with Workers(cores) as workers, Progress(progressbar) as progress:
        sampler = TelescopingSampler(spec, prior, fixed, gamma, chains, rng, workers, progress)
        run = sampler.sample(draws, precision, effort)

    columns = {
        "prior": prior / prior.sum(),
        "posterior": run.k.mean(axis=(0, 1)),
        "posterior_se": run.errors(run.k),
        "filled": run.filled.mean(axis=(0, 1)),
        "filled_se": run.errors(run.filled),
    }
    diagnostics = _diagnose(run, prior, limited=int(np.count_nonzero(prior)) > 1)
    for problem in diagnostics.problems:
        warnings.warn(str(problem), MixtureWarning, stacklevel=2)
    return KPosterior(
        pd.DataFrame(columns).iloc[1:].rename_axis("k"),
        diagnostics,
        *_trimmed(spec, np.concatenate(run.states)),
        fitting,
        int(rng.integers(2**63)),
    )


def _trimmed(spec: Spec, states: Array) -> tuple[MixtureRecord, Array]:
    """Leave out the components that no draw has."""
    whole = spec.layout
    layout = Subset(whole, range(np.isfinite(states[:, : whole.k]).sum(axis=1).max())).layout
    pairs = zip(whole.matrices, layout.matrices, strict=True)
    slots = np.concatenate([before[: len(after)].ravel() for before, after in pairs])
    return MixtureRecord(spec.form, layout, spec.observations, (), {}), states[:, slots].copy()


def _with_concentration(recipe: Recipe, concentration: float) -> Recipe:
    if concentration <= 1:
        return recipe
    if isinstance(recipe.priors, str):
        raise ValueError("A concentration above one cannot be combined with a preset of priors.")
    given = recipe.priors or {}
    return replace(
        recipe, priors=lambda k: given | {WEIGHTS: pm.Dirichlet.dist(np.full(k, concentration))}
    )
