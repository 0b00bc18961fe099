"""What the multivariate Normal and Student-t have in common outside their kernels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm

from pymc_mixtures.errors import DataError
from pymc_mixtures.families.base import NARROWEST, Kernels, MultivariateFamily, Priors
from pymc_mixtures.families.elliptical_kernels import (
    accumulate,
    augment,
    draw_cov,
    draw_mu,
    maximise_cov,
    maximise_mu,
)
from pymc_mixtures.families.scales import Extent
from pymc_mixtures.kernels import priors
from pymc_mixtures.kernels.jit import Array, Kernel
from pymc_mixtures.observations import missing_patterns
from pymc_mixtures.priors import CompiledPrior, GivenPrior, LearnedCovariance
from pymc_mixtures.supports import COVARIANCE

MAX_COLUMNS = 100
_COLLINEAR = 1e-6


def _check_rank(frame: pd.DataFrame, k: int) -> None:
    n, d = frame.shape
    if d > MAX_COLUMNS:
        raise DataError(
            f"Full covariances are limited to {MAX_COLUMNS} columns, and the data have {d}. "
            "Use MvNormal(covariance='diagonal')."
        )
    if n <= d:
        raise DataError(
            f"Full covariances for K={k} components need more rows than columns, but the data "
            f"have n={n} rows and d={d} columns. Use MvNormal(covariance='diagonal')."
        )
    complete = frame.dropna().to_numpy()
    centred = complete - complete.mean(axis=0) if len(complete) > d else np.zeros((0, d))
    if (norms := np.linalg.norm(centred, axis=0)).all():
        strengths, directions = np.linalg.eigh(centred.T @ centred / np.outer(norms, norms))
        if strengths[0] < _COLLINEAR**2:
            involved = frame.columns[np.abs(directions[:, 0]) > 1e-3]
            raise DataError(
                f"Columns {', '.join(map(repr, involved))} are linearly dependent, so their "
                "covariance is singular. Leave one of them out."
            )


@dataclass(frozen=True)
class Elliptical(MultivariateFamily):
    """A family with a mean vector ``mu`` and a full matrix, its second parameter."""

    location = "mu"
    integrates_missing_cells = True

    @property
    def _matrix(self) -> str:
        return self.parameters[1].name

    def _kernels(self, log_density: Kernel) -> Kernels:
        d, maximisers = self.d, {"mu": maximise_mu, self._matrix: maximise_cov}
        work = 1 + 0.25 * d + 0.06 * d * d
        return Kernels(log_density, accumulate, 2 + 2 * d + d * d, maximisers, augment, work)

    def default_priors(self, values: Array) -> Priors:
        centre, span, resolution = Extent.of(values)
        return {
            "mu": GivenPrior.of(pm.Normal, centre, span),
            self._matrix: LearnedCovariance.of_columns(span, resolution),
        }

    def check(self, frame: pd.DataFrame, k: int) -> None:
        _check_rank(frame, k)

    def prepare(self, values: Array) -> Array:
        return np.vstack([values.T, np.isnan(values).sum(axis=1), missing_patterns(values)])

    def conjugate_update(self, parameter: str, prior: CompiledPrior) -> Kernel | None:
        return {priors.normal: draw_mu, priors.inverse_wishart: draw_cov}.get(prior.density)

    def guess(self, values: Array, shares: Array) -> dict[str, Any]:
        """Give every component the columns' means and variances, which fill missing cells."""
        return {"mu": np.nanmean(values, axis=0), self._matrix: np.diag(np.nanvar(values, axis=0))}

    def floors(self, resolutions: Array) -> dict[str, Any]:
        return {self._matrix: NARROWEST * resolutions}

    def matrices(self, **params: Array) -> Array:
        """Return each component's covariance or scale matrix."""
        return params[self._matrix]

    def widths(self, **params: Array) -> Array:
        """Return each column's standard deviation given the others."""
        return np.linalg.norm(COVARIANCE.pack(params[self._matrix]), axis=-2) ** -1
