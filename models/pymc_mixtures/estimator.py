"""The library behind scikit-learn's interface."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from pymc_mixtures.errors import DataError
from pymc_mixtures.families import MvNormal
from pymc_mixtures.fitting import Engine, sample
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.observations import default_names
from pymc_mixtures.selection.recipe import Recipe

_COVARIANCES: dict[str, Any] = {
    "full": "full",
    "tied": "full",
    "diag": "diagonal",
    "spherical": "spherical",
}
_WEIGHT = "sample weight"


class BayesianMixture(DensityMixin, BaseEstimator):
    """A mixture's full posterior, as a scikit-learn density estimator.

    Parameters
    ----------
    n_components : int, default 1
    family, shared, priors, ordered : optional
        As for `marginal_mixture`.
    covariance_type : {"full", "tied", "diag", "spherical"}
        For the default, Normal family.
    draws, tune, chains, cores, engine : optional
        As for `sample`.
    random_state : int or RandomState, optional

    Attributes
    ----------
    fit_ : MixtureFit
        For intervals, diagnostics and plots.
    weights_, means_, covariances_ : array
        Posterior means; the last two for Normal components only, with a full matrix for each.
    converged_ : bool

    Examples
    --------
    >>> X = pmm.load_dataset("faithful")
    >>> mixture = pmm.BayesianMixture(n_components=2, random_state=1).fit(X)
    >>> mixture.weights_.round(2), mixture.predict(X.head(2))
    (array([0.36, 0.64]), array([1, 0]))
    """

    def __init__(
        self,
        n_components: int = 1,
        *,
        family: Any = None,
        covariance_type: str = "full",
        shared: Any = None,
        priors: Any = None,
        ordered: bool | str = False,
        draws: int = 1000,
        tune: int | None = None,
        chains: int = 4,
        cores: int | None = None,
        engine: Engine = "auto",
        random_state: Any = None,
    ) -> None:
        self.n_components, self.family, self.covariance_type = n_components, family, covariance_type
        self.shared, self.priors, self.ordered = shared, priors, ordered
        self.draws, self.tune, self.chains, self.cores = draws, tune, chains, cores
        self.engine, self.random_state = engine, random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _frame(self, data: Any, *, reset: bool = False) -> pd.DataFrame:
        if not reset:
            check_is_fitted(self)
        values = validate_data(
            self,
            data,
            reset=reset,
            dtype=np.float64,
            ensure_all_finite="allow-nan",
            ensure_min_samples=2 if reset else 1,
        )
        by_position = isinstance(self.family, dict) and not hasattr(self, "feature_names_in_")
        names = range(values.shape[1]) if by_position else default_names(values.shape[1])
        return pd.DataFrame(values, columns=getattr(self, "feature_names_in_", names))

    def _structure(self) -> tuple[Any, list[str]]:
        """Return the family and the shared parameters."""
        shared = [self.shared] if isinstance(self.shared, str) else [*(self.shared or ())]
        if self.covariance_type not in _COVARIANCES:
            raise ValueError(
                f"covariance_type must be one of {[*_COVARIANCES]}; got {self.covariance_type!r}."
            )
        if self.family is not None:
            if self.covariance_type != "full":
                raise ValueError(
                    "covariance_type is for the default family; give one or the other."
                )
            return self.family, shared
        several = self.n_features_in_ > 1
        shared += ["cov" if several else "sigma"] * (self.covariance_type == "tied")
        return MvNormal(_COVARIANCES[self.covariance_type]) if several else "normal", shared

    def _seed(self) -> int:
        return int(check_random_state(self.random_state).randint(2**31))

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Sample the posterior. ``sample_weight`` counts each row, so it holds whole numbers."""
        frame = self._frame(X, reset=True)
        family, shared = self._structure()
        options = {"shared": shared, "ordered": self.ordered}
        if sample_weight is not None:
            weights = check_array(sample_weight, ensure_2d=False, input_name="sample_weight")
            if weights.shape != (len(frame),) or (weights % 1).any() or weights.min() < 0:
                raise DataError(
                    f"sample_weight must be {len(frame)} whole numbers, 0 or more. They count the "
                    "rows, and so set the posterior's width; survey weights do not."
                )
            if not weights.any():
                raise DataError("Every sample weight is zero.")
            frame, options["counts"] = frame.assign(**{_WEIGHT: weights}), _WEIGHT
        self.fit_ = sample(
            Recipe(frame, family, self.priors, "marginal", options).exactly(self.n_components),
            self.draws,
            tune=self.tune,
            chains=self.chains,
            cores=self.cores,
            engine=self.engine,
            random_seed=self._seed(),
            progressbar=False,
        )
        self.converged_ = self.fit_.diagnostics.converged
        self._summarise()
        return self

    def _summarise(self) -> None:
        layout, draws = self.fit_.mixture.layout, self.fit_.parameters()
        self.weights_ = draws["w"].mean(axis=0)
        for stale in ("means_", "covariances_"):
            self.__dict__.pop(stale, None)
        family = layout.parts[0].family
        if len(layout.parts) == 1 and family.name in ("normal", "mvnormal"):
            own = layout.parameters_of(layout.parts[0], draws)
            self.means_ = own["mu"].mean(axis=0).reshape(layout.k, -1)
            matrices = (
                family.matrices(**own)
                if isinstance(family, MvNormal)
                else own["sigma"][..., None, None] ** 2
            )
            self.covariances_ = matrices.mean(axis=0)

    def predict_proba(self, X: Any) -> Array:
        """Return each row's memberships, averaged over the posterior."""
        frame = self._frame(X)
        return self.fit_.predict_proba(frame).to_numpy(copy=True)

    def predict(self, X: Any) -> Array:
        """Return each row's most probable component."""
        return self.predict_proba(X).argmax(axis=1)

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and return the rows' most probable components."""
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def score_samples(self, X: Any) -> Array:
        """Return each row's log posterior-predictive density."""
        frame = self._frame(X)
        return self.fit_.log_density(frame).to_numpy(copy=True)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the mean of `score_samples`."""
        return float(np.average(self.score_samples(X), weights=sample_weight))

    def sample(self, n_samples: int = 1) -> tuple[Array, Array]:
        """Return rows drawn from the posterior predictive distribution, and their components."""
        check_is_fitted(self)
        rows, components = self.fit_.simulate(n_samples, self._seed(), return_z=True)
        return np.asarray(rows, float).reshape(n_samples, -1), components
