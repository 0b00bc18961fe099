"""A mixture whose parameters are known."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.optimize import elementwise

from pymc_mixtures.errors import DataError
from pymc_mixtures.families import Family
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.layout import COMPONENT, WEIGHTS
from pymc_mixtures.likelihood import Likelihood
from pymc_mixtures.observations import LARGEST_MAGNITUDE, Observations, new_observations
from pymc_mixtures.posterior import prediction
from pymc_mixtures.simulation import Seed, Simulation, simulate
from pymc_mixtures.spec import build_layout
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
    family : str or Family, default "normal"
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

    def __init__(self, w: Any, family: str | Family = "normal", **params: Any) -> None:
        if np.ndim(w) != 1:
            raise ValueError(f"w must be a sequence of weights, one per component; got {w!r}.")
        self._layout = layout = build_layout(len(w), family, shared=None)
        self.params: dict[str, Array] = {}
        for name, value in {WEIGHTS: w, **params}.items():
            variable, power = layout.find(name, "MixtureDistribution")
            if variable.name in self.params:
                raise ValueError(f"{variable.name!r} is given twice, once as {name!r}.")
            self.params[variable.name] = variable.checked(value, name) ** (1 / power)
        if missing := [name for name in layout.variables if name not in self.params]:
            raise ValueError(f"MixtureDistribution needs a value for {', '.join(missing)}.")
        self._one_draw = {name: value[None] for name, value in self.params.items()}
        self._states = layout.pack(self._one_draw)
        self.w = self.params.pop(WEIGHTS)

    @property
    def k(self) -> int:
        """The number of components."""
        return self._layout.k

    @property
    def family(self) -> Family:
        """The components' family."""
        return self._layout.family

    def __repr__(self) -> str:
        params = ", ".join(f"{name}={value.tolist()}" for name, value in self.params.items())
        return f"MixtureDistribution({self.w.tolist()}, {self.family.name!r}, {params})"

    def _rows(self, y: Any) -> Observations:
        return new_observations(y, ("y",))

    def logpdf(self, y: Any) -> Any:
        """Return the log density at a number, or at each entry of an array."""
        points = np.asarray(y, dtype=float)
        within = ~(np.abs(points) > LARGEST_MAGNITUDE)
        result = np.full(points.shape, -np.inf)
        if within.any():
            rows = self._rows(points[within])
            result[within] = prediction.log_density(self._layout, rows.values, self._states)
        return result if result.ndim else float(result)

    def pdf(self, y: Any) -> Any:
        """Return the density at a number, or at each entry of an array."""
        return np.exp(self.logpdf(y))

    def predict_proba(self, y: Any) -> Any:
        """Return Pr(z = j | y) = w_j f_j(y) / sum_k w_k f_k(y), rows by components."""
        rows = self._rows(y)
        return rows.per_row(prediction.memberships(self._layout, rows, self._states), COMPONENT)

    def log_likelihood(self, y: Any) -> float:
        """Return the observed-data log-likelihood, in which the indicators are summed out."""
        return float(prediction.log_density(self._layout, self._rows(y).values, self._states).sum())

    def complete_log_likelihood(self, y: Any, z: Any) -> CompleteLogLikelihood:
        """Return the log-likelihood of rows together with their indicators, and its two parts."""
        rows, z = self._rows(y), np.atleast_1d(z)
        if z.shape != (rows.n,) or not np.isin(z, np.arange(self.k)).all():
            raise DataError(f"z must be {rows.n} whole numbers from 0 to {self.k - 1}.")
        z = z.astype(int)
        unweighted = self._states.copy()
        unweighted[:, self._layout.variables[WEIGHTS].slots] = 0.0
        (densities,) = Likelihood(self._layout, rows.values).log_joints(unweighted)
        conditional = float(densities[z, np.arange(rows.n)].sum())
        weights = float(self._states[0, self._layout.variables[WEIGHTS].slots][z].sum())
        return CompleteLogLikelihood(conditional + weights, conditional, weights)

    def simulate(self, size: int, random_seed: Seed = None) -> Simulation:
        """Draw indicators z from the weights, then y from their components; return ``(y, z)``."""
        return simulate(self._layout, self._one_draw, size, random_seed)

    @cached_property
    def _component_log_cdfs(self) -> Callable[[Array], Array]:
        y = pt.dvector()
        log_cdfs = pm.logcdf(self.family.distribution(**self.params), y[:, None])
        return pm.compile([y], log_cdfs, mode=INTERPRETED)

    def _cdf(self, y: Array) -> Array:
        with np.errstate(all="ignore"):
            inside = np.exp(self._component_log_cdfs(y.ravel())) @ self.w / self.w.sum()
        return np.where(np.isinf(y), y > 0, np.minimum(inside, 1.0).reshape(y.shape))

    def cdf(self, y: Any) -> Any:
        """Return Pr(Y <= y) for a number or an array."""
        result = self._cdf(np.asarray(y, dtype=float))
        return result if result.ndim else float(result)

    def ppf(self, q: Any) -> Any:
        """Return the quantiles at the probabilities ``q``."""
        q = np.asarray(q, dtype=float)
        if not ((q >= 0) & (q <= 1)).all():
            raise ValueError(f"q must be probabilities between 0 and 1; got {q}.")
        inner = np.where((q > 0) & (q < 1), q, 0.5)
        draws = self.simulate(32, random_seed=0).y  # only to bracket on the right scale

        def excess(y: Array, probability: Array) -> Array:
            return self._cdf(y) - probability

        bracket = elementwise.bracket_root(excess, draws.min(), draws.max(), args=(inner,)).bracket
        roots = elementwise.find_root(excess, bracket, args=(inner,), tolerances={"fatol": 0}).x
        result = np.select([q == 0, q == 1], [-np.inf, np.inf], roots)
        return result if result.ndim else float(result)

    def moments(self) -> Moments:
        """Return the mean, variance, skewness and excess kurtosis."""
        used = self.w > 0
        w = self.w[used]
        means, variances, skewness, kurtosis = self.family.moments(
            **{name: value[used] for name, value in self.params.items()}
        )
        mean = w @ means
        shift, third = means - mean, skewness * variances**1.5
        variance = w @ (variances + shift**2)
        cubes = w @ (third + 3 * shift * variances + shift**3)
        fourths = w @ (
            (kurtosis + 3) * variances**2 + 4 * shift * third + 6 * shift**2 * variances + shift**4
        )
        return Moments(
            *map(float, (mean, variance, cubes / variance**1.5, fourths / variance**2 - 3))
        )

    def mean(self) -> float:
        """Return the mean."""
        return self.moments().mean

    def var(self) -> float:
        """Return the variance."""
        return self.moments().variance

    def std(self) -> float:
        """Return the standard deviation."""
        return float(np.sqrt(self.var()))
