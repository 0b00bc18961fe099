"""Multivariate Normal components with full, diagonal or spherical covariance."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable

from pymc_mixtures.families import normal
from pymc_mixtures.families.base import (
    FEATURE,
    FEATURE_BIS,
    NARROWEST,
    Derived,
    Family,
    Kernels,
    Parameter,
    Priors,
)
from pymc_mixtures.families.elliptical import Elliptical
from pymc_mixtures.families.elliptical_kernels import measure
from pymc_mixtures.families.scales import Extent
from pymc_mixtures.kernels.interfaces import log_density_kernel
from pymc_mixtures.kernels.jit import Array, Kernel, scratch
from pymc_mixtures.kernels.vectorised import LOG_2PI
from pymc_mixtures.priors import CompiledPrior, LearnedScale
from pymc_mixtures.supports import COVARIANCE, POSITIVE, REAL

_MU = Parameter("mu", REAL, dims=(FEATURE,))
_MATRIX = (FEATURE, FEATURE_BIS)
_SIGMA_POWERS = {"variance": 2, "cov": 2, "tau": -2}


@log_density_kernel
def log_density(block: Array, params: Array, out: Array) -> None:
    d, vectors = block.shape[0] - 2, scratch(2, block.shape[1])
    distances, log_heights = vectors[0], vectors[1]
    for j in range(params.shape[0]):
        measure(block, params[j], distances, log_heights)
        for i in range(block.shape[1]):
            out[j, i] += log_heights[i] - 0.5 * (distances[i] + (d - block[d, i]) * LOG_2PI)


@dataclass(frozen=True)
class MvNormal(Elliptical):
    """Normal components for several columns, with means ``mu`` and covariance ``cov``.

    ``shared=["cov"]`` gives all components one covariance. Components are listed by their mean
    in the first column. Each column has the Normal's default prior on its mean. For d columns
    with ranges R and resolutions r, and with 2c the even number among d + 3 and d + 4::

        cov^-1 ~ Wishart(2c, diag(r^2 + 2 cov_rate)^-1)
        cov_rate[i] ~ Gamma(0.2, 10 / R[i]^2)

    Parameters
    ----------
    covariance : {"full", "diagonal", "spherical"}
        The last two have standard deviations ``sigma``, one per column or one in all, with the
        Normal's default prior; ``cov`` is then derived.

    Examples
    --------
    >>> family = pmm.families.MvNormal("spherical")
    >>> mixture = pmm.MixtureDistribution([0.5, 0.5], family, mu=[[0, 0], [3, 3]], sigma=1)
    >>> mixture.predict_proba([2, 3]).argmax(axis=1)
    array([1])
    """

    covariance: Literal["full", "diagonal", "spherical"] = "full"

    name = "mvnormal"

    def __new__(cls, covariance: str = "full", **_: Any) -> "MvNormal":
        if covariance not in ("full", "diagonal", "spherical"):
            raise ValueError(
                f"covariance must be 'full', 'diagonal' or 'spherical'; got {covariance!r}."
            )
        return super().__new__(cls if covariance == "full" else _Uncorrelated)

    def __repr__(self) -> str:
        return f"MvNormal(covariance={self.covariance!r})"

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return _MU, Parameter("cov", COVARIANCE, {"tau": -1}, _MATRIX)

    @property
    def kernels(self) -> Kernels:
        return self._kernels(log_density)

    def distribution(self, **params: Any) -> TensorVariable:
        return pm.MvNormal.dist(**params)


class _Uncorrelated(MvNormal):
    """The diagonal and spherical cases, which are the Normal's kernels on several columns."""

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        dims = (FEATURE,) if self.covariance == "diagonal" else ()
        return _MU, Parameter("sigma", POSITIVE, _SIGMA_POWERS, dims)

    def _by_column(self, sigma: Any) -> Any:
        return sigma if self.covariance == "diagonal" else sigma[..., None] * np.ones(self.d)

    def _cov(self, sigma: Any) -> Any:
        return self._by_column(sigma)[..., None] ** 2 * np.eye(self.d)

    @property
    def derived(self) -> tuple[Derived, ...]:
        # A matrix of mostly zeros for every draw soon outweighs everything else.
        return (Derived("cov", ("sigma",), self._cov, _MATRIX),) if self.d <= 12 else ()

    @property
    def kernels(self) -> Kernels:
        return normal.kernels_for(self.d)

    def distribution(self, **params: Any) -> TensorVariable:
        return pm.MvNormal.dist(params["mu"], self._cov(params["sigma"]))

    def default_priors(self, values: Array) -> Priors:
        extent = Extent.of(values)
        by_column = normal.richardson_green(extent)
        if self.covariance == "diagonal":
            return by_column
        sigma = LearnedScale.of_precision(-2.0, extent.span.max(), extent.resolution.min())
        return {**by_column, "sigma": sigma}

    check, prepare = Family.check, Family.prepare

    def guess(self, values: Array, shares: Array) -> dict[str, Any]:
        return {}

    def conjugate_update(self, parameter: str, prior: CompiledPrior) -> Kernel | None:
        return normal.conjugate_update(parameter, prior)

    def floors(self, resolutions: Array) -> dict[str, Any]:
        diagonal = self.covariance == "diagonal"
        return {"sigma": NARROWEST * (resolutions if diagonal else resolutions.min())}

    def matrices(self, **params: Array) -> Array:
        return self._cov(params["sigma"])

    def widths(self, **params: Array) -> Array:
        return self._by_column(params["sigma"])
