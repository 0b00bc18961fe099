"""Log-Normal components: log y ~ Normal(mu, sigma)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable
from scipy import stats

from pymc_mixtures.families import normal
from pymc_mixtures.families.base import NARROWEST, Family, Kernels, Link, Priors
from pymc_mixtures.families.scales import Extent
from pymc_mixtures.kernels.interfaces import log_density_kernel, maximise_kernel
from pymc_mixtures.kernels.jit import Array, Kernel, assign, inlined
from pymc_mixtures.priors import CompiledPrior


@inlined
def _add_jacobian(block: Array, out: Array) -> None:
    for j in range(out.shape[0]):
        for i in range(block.shape[1]):
            out[j, i] -= block[0, i]


@log_density_kernel
def log_density(block: Array, params: Array, out: Array) -> None:
    normal.add_log_density(block, params, out)
    _add_jacobian(block, out)


@log_density_kernel
def regression_log_density(block: Array, params: Array, out: Array) -> None:
    normal.add_regression_log_density(block, params, out)
    _add_jacobian(block, out)


@maximise_kernel
def maximise_sigma(stats: Array, params: Array, column: int, floor: Array) -> bool:
    """The floor is in the data's units, so on the log scale it depends on the location."""
    count, squares = normal.evidence_on_sigma(stats, params, 0)
    sigma, least = math.sqrt(squares / count) if count > 0.0 else 0.0, 1.0
    for j in range(params.shape[0]):
        least = min(least, floor[0] * math.exp(-params[j, 0]))
    assign(params, column, max(sigma, least))
    return sigma <= least


@dataclass(frozen=True)
class LogNormal(Family):
    """Positive components whose logarithm has mean ``mu`` and standard deviation ``sigma``.

    The default priors are the Normal's, applied to log y.

    Examples
    --------
    >>> family = pmm.families.LogNormal()
    >>> mixture = pmm.MixtureDistribution([0.5, 0.5], family, mu=[0, 2], sigma=0.5)
    >>> mixture.predict_proba([6.0]).argmax(axis=1)
    array([1])
    """

    name = "lognormal"
    parameters = (normal.MU, normal.SIGMA)
    location = "mu"
    requirement = "positive numbers"
    link = Link(
        "mu", "identity", normal.prepared_response, regression_log_density, 1.2, normal_errors=True
    )
    kernels = Kernels(
        log_density,
        normal.accumulate,
        normal.N_STATISTICS,
        {"mu": normal.maximise_mu, "sigma": maximise_sigma},
    )

    def distribution(self, **params: Any) -> TensorVariable:
        return pm.LogNormal.dist(**params)

    def default_priors(self, values: Array) -> Priors:
        return normal.richardson_green(Extent.of_column(np.log(values)))

    def allows(self, values: Array) -> Array:
        return values[:, 0] > 0

    def features(self, values: Array) -> Array:
        return np.log(values)

    def prepare(self, values: Array) -> Array:
        return np.log(values.T)

    def conjugate_update(self, parameter: str, prior: CompiledPrior) -> Kernel | None:
        return normal.conjugate_update(parameter, prior)

    def guess(self, values: Array, shares: Array) -> dict[str, Any]:
        return normal.Normal().guess(np.log(values), shares)

    def floors(self, resolutions: Array) -> dict[str, Any]:
        return {"sigma": NARROWEST * resolutions[0]}

    def widths(self, **params: Array) -> Array:
        return np.exp(params["mu"]) * params["sigma"]

    def mean(self, **params: Any) -> Any:
        return np.exp(params["mu"] + params["sigma"] ** 2 / 2)

    def moments(self, **params: Array) -> tuple[Any, Any, Any, Any]:
        return stats.lognorm(params["sigma"], scale=np.exp(params["mu"])).stats("mvsk")
