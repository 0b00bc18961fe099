"""A mixture whose parameters are known."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pytensor.tensor import TensorVariable
from scipy.integrate import tanhsinh
from scipy.optimize import elementwise

from pymc_mixtures.canonical import canonical_parameters
from pymc_mixtures.errors import DataError
from pymc_mixtures.graph import components_of, part_distribution
from pymc_mixtures.intake import check_rows, unchecked_rows
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.known import known_mixture
from pymc_mixtures.layout import COMPONENT, WEIGHTS, Layout
from pymc_mixtures.likelihood import Likelihood
from pymc_mixtures.observations import LARGEST_MAGNITUDE, Observations
from pymc_mixtures.posterior import prediction
from pymc_mixtures.priors import GivenPrior
from pymc_mixtures.simulation import Seed, Simulation, simulate
from pymc_mixtures.structure import Families
from pymc_mixtures.symbolic import INTERPRETED


class Moments(NamedTuple):
    """The first four moments; ``kurtosis`` is the excess over a Normal's."""

    mean: float
    variance: float
    skewness: float
    kurtosis: float


class CompleteLogLikelihood(NamedTuple):
    """``total`` = log p(y, z) = ``conditional``, log p(y | z), + ``weights``, log p(z)."""

    total: float
    conditional: float
    weights: float


class MixtureDistribution:
    """The distribution sum_j w_j f(y | theta_j).

    Parameters
    ----------
    w : sequence of float
        The weights, which sum to one.
    family : str, Family, list or dict, default "normal"
        As for `marginal_mixture`.
    **params
        Each of the family's parameters, one value per component or one for all.

    Examples
    --------
    >>> mixture = pmm.MixtureDistribution([0.6, 0.4], "normal", mu=[0, 5], sigma=[1, 2])
    >>> mixture.mean()
    2.0
    >>> round(mixture.cdf(mixture.ppf(0.9)), 6)
    0.9
    >>> y, z = mixture.simulate(50, random_seed=1)
    """

    def __init__(self, w: Any, family: Families = "normal", **params: Any) -> None:
        self._set(*known_mixture(w, family, params))

    @classmethod
    def from_layout(cls, layout: Layout, params: dict[str, Array]) -> Self:
        """Build one from parameters that have been checked already."""
        mixture = cls.__new__(cls)
        mixture._set(layout, params)
        return mixture

    def _set(self, layout: Layout, params: dict[str, Array]) -> None:
        self._layout, self.k, self.w = layout, layout.k, params[WEIGHTS]
        self.component_names = layout.component_names
        self.params = {name: value for name, value in params.items() if name != WEIGHTS}
        self._one_draw = {name: value[None] for name, value in params.items()}
        self._states = layout.pack(self._one_draw)
        self._n_columns = len(layout.user_columns)

    def __repr__(self) -> str:
        families = ", ".join(dict.fromkeys(repr(part.family) for part in self._layout.parts))
        params = "".join(f", {name}={value.tolist()}" for name, value in self.params.items())
        return f"MixtureDistribution({self.w.tolist()}, {families}{params})"

    def canonical(self, tolerance: float = 1e-12) -> Self:
        """Return it without zero weights or equal copies, and in order of descending weight.

        ``tolerance`` is the largest weight that counts as zero, and the largest relative
        difference between parameters that count as equal.
        """
        params = {WEIGHTS: self.w, **self.params}
        return self.from_layout(*canonical_parameters(self._layout, params, tolerance))

    def _rows(self, y: Any) -> Observations:
        if isinstance(y, Observations):
            return y
        one_row = self._n_columns > 1 and np.ndim(y) == 1
        return unchecked_rows([list(y)] if one_row else y, self._layout)

    def logpdf(self, y: Any) -> Any:
        """Return the log density, or log probability, of each value or row."""
        layout = self._layout
        if len(layout.columns) > 1 or layout.levels:
            result = prediction.log_density(layout, self._rows(y).values, self._states)
            return result if np.ndim(y) > (self._n_columns > 1) else float(result[0])
        points = np.asarray(y, dtype=float)
        result = np.where(np.isnan(points), np.nan, -np.inf)
        if (finite := np.abs(points) <= LARGEST_MAGNITUDE).any():
            result[finite] = prediction.log_density(layout, points[finite][:, None], self._states)
        return result if result.ndim else float(result)

    def pdf(self, y: Any) -> Any:
        """Return the density, or probability, of each value or row."""
        return np.exp(self.logpdf(y))

    def predict_proba(self, y: Any) -> Any:
        """Return Pr(z = j | y) = w_j f_j(y) / sum_k w_k f_k(y), rows by components."""
        rows = check_rows(self._rows(y), self._layout)
        return rows.per_row(
            prediction.memberships(self._layout, rows, self._states),
            COMPONENT,
            self._layout.component_names,
        )

    def log_likelihood(self, y: Any) -> float:
        """Return the observed-data log-likelihood, in which the indicators are summed out."""
        rows = check_rows(self._rows(y), self._layout)
        return float(prediction.log_density(self._layout, rows.values, self._states).sum())

    def complete_log_likelihood(self, y: Any, z: Any) -> CompleteLogLikelihood:
        """Return the log-likelihood of rows together with their indicators, and its two parts."""
        rows, z = check_rows(self._rows(y), self._layout), np.atleast_1d(z)
        if z.shape != (rows.n,) or not np.isin(z, np.arange(self.k)).all():
            raise DataError(f"z must be {rows.n} whole numbers from 0 to {self.k - 1}.")
        z, slots = z.astype(int), self._layout.variables[WEIGHTS].slots
        unweighted = self._states.copy()
        unweighted[:, slots] = 0.0
        (densities,) = Likelihood(self._layout, rows.values).log_joints(unweighted)
        conditional = float(densities[z, np.arange(rows.n)].sum())
        weights = float(self._states[0, slots][z].sum())
        return CompleteLogLikelihood(conditional + weights, conditional, weights)

    def _needs_nothing_given(self, what: str) -> None:
        if given := self._layout.columns[self._layout.n_responses :]:
            raise ValueError(
                f"{what} is not defined for a mixture that depends on the column {given[0]!r}."
            )

    def simulate(self, size: int, random_seed: Seed = None) -> Simulation:
        """Draw indicators z from the weights, then y from their components; return ``(y, z)``."""
        self._needs_nothing_given("simulate")
        labelled = self._layout.columns[0] != "y0"
        return simulate(
            self._layout, self._one_draw, size, random_seed, like=None, labelled=labelled
        )

    def to_pymc(self, name: str | None = None, **options: Any) -> TensorVariable:
        """Return it as a variable of the current PyMC model, or unnamed, as for ``priors``.

        ``options``, such as ``shape``, ``dims`` or ``observed``, go to `pymc.Mixture`.
        """
        self._needs_nothing_given("to_pymc")
        theta = {key: pt.as_tensor(value) for key, value in self.params.items()}
        components = components_of(self._layout, theta)
        if name is None:
            return pm.Mixture.dist(self.w, components, **options)
        return pm.Mixture(name, self.w, components, **options)

    def _needs_one_number(self, what: str) -> None:
        self._needs_nothing_given(what)
        if self._layout.n_responses > 1 or self._layout.levels:
            raise ValueError(f"{what} is defined for a mixture of one numeric column.")

    @cached_property
    def _component_cdfs(self) -> list[Callable[[Array], Array]]:
        self._needs_one_number("The CDF")
        return [
            _cdf_of(part_distribution(self._layout, part, self.params, position))
            for j in range(self.k)
            for part in self._layout.parts
            for position in np.flatnonzero(np.equal(part.components, j))
        ]

    def _cdf(self, y: Array) -> Array:
        points = np.floor(y.ravel()) if self._layout.parts[0].family.discrete else y.ravel()
        with np.errstate(all="ignore"):
            inside = self.w @ [cdf(points) for cdf in self._component_cdfs] / self.w.sum()
        return np.where(np.isinf(y), y > 0, np.minimum(inside, 1.0).reshape(y.shape))

    def cdf(self, y: Any) -> Any:
        """Return Pr(Y <= y) for a number or an array."""
        result = self._cdf(np.asarray(y, dtype=float))
        return result if result.ndim else float(result)

    def ppf(self, q: Any) -> Any:
        """Return the least y with Pr(Y <= y) >= q; minus and plus infinity at 0 and 1."""
        self._needs_one_number("ppf")
        q = np.asarray(q, dtype=float)
        if not ((q >= 0) & (q <= 1)).all():
            raise ValueError(f"q must be probabilities between 0 and 1; got {q}.")
        inner, discrete = np.where((q > 0) & (q < 1), q, 0.5), self._layout.parts[0].family.discrete
        draws = self.simulate(32, random_seed=0).y.astype(float)  # to bracket on the right scale

        def excess(y: Array, probability: Array) -> Array:
            difference = self._cdf(y) - probability
            return np.where(difference < 0, -1.0, 1.0) if discrete else difference

        ends = draws.min(), draws.max() + discrete
        bracket = elementwise.bracket_root(excess, *ends, args=(inner,)).bracket
        tolerances = {"fatol": 0} | ({"xatol": 0.1} if discrete else {})
        roots = elementwise.find_root(excess, bracket, args=(inner,), tolerances=tolerances).x
        result = np.select(
            [q == 0, q == 1], [-np.inf, np.inf], np.round(roots) + 0 if discrete else roots
        )
        return result if result.ndim else float(result)

    def moments(self) -> Moments:
        """Return the mean, variance, skewness and excess kurtosis."""
        self._needs_one_number("moments")
        each = np.empty((4, self.k))
        for part in self._layout.parts:
            own = {name: self.params[v.name] for name, v in self._layout.variables_of(part).items()}
            for row, moment in zip(each, part.family.moments(**own), strict=True):
                row[list(part.components)] = moment
        w, (means, variances, skewness, kurtosis) = self.w[self.w > 0], each[:, self.w > 0]
        with np.errstate(invalid="ignore"):  # heavy tails have infinite moments
            mean = w @ means
            shift, third = means - mean, skewness * variances**1.5
            variance = w @ (variances + shift**2)
            cubes = w @ (third + 3 * shift * variances + shift**3)
            fourths = (kurtosis + 3) * variances**2 + 4 * shift * third + 6 * shift**2 * variances
            shape = cubes / variance**1.5, w @ (fourths + shift**4) / variance**2 - 3
        return Moments(*map(float, (mean, variance, *shape)))

    def mean(self) -> float:
        """Return the mean."""
        return self.moments().mean

    def var(self) -> float:
        """Return the variance."""
        return self.moments().variance

    def std(self) -> float:
        """Return the standard deviation."""
        return float(np.sqrt(self.var()))


def _cdf_of(dist: TensorVariable) -> Callable[[Array], Array]:
    """Return PyMC's CDF, or where it has none, the integral of its density."""
    y = pt.dvector()
    try:
        return pm.compile([y], pt.exp(pm.logcdf(dist, y)), mode=INTERPRETED)
    except NotImplementedError:
        if dist.type.numpy_dtype.kind != "f":
            raise
    density = pm.compile([y], pt.exp(pm.logp(dist, y)), mode=INTERPRETED)
    draws = pm.draw(change_dist_size(dist, (64,)), random_seed=0, mode=INTERPRETED)
    centre, scale, bounds = np.median(draws), draws.std(), GivenPrior(dist).given_bounds

    def standardised_density(x: Array) -> Array:
        return scale * density(centre + scale * x.ravel()).reshape(x.shape)

    def cdf(points: Array) -> Array:
        low, high = ((bound - centre) / scale for bound in bounds)
        x = np.clip((points - centre) / scale, low, high)
        tail = tanhsinh(
            standardised_density, np.where(x < 0, low, x), np.where(x < 0, x, high)
        ).integral
        return np.where(x < 0, tail, 1 - tail)

    return cdf
