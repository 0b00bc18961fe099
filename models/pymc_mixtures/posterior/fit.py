"""The result of sampling a mixture."""

import os
import warnings
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr
from arviz_stats.utils import ELPDDataLOO

from pymc_mixtures import display
from pymc_mixtures.canonical import canonical_fit
from pymc_mixtures.draws import SAMPLE_DIMS
from pymc_mixtures.errors import MixtureWarning
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.layout import COMPONENT
from pymc_mixtures.observations import Observations
from pymc_mixtures.posterior import prediction, storage
from pymc_mixtures.posterior.averages import Averages
from pymc_mixtures.posterior.diagnostics import Diagnostics
from pymc_mixtures.posterior.expectations import posterior_means, predictive_quantiles
from pymc_mixtures.posterior.figures import Figures
from pymc_mixtures.posterior.record import MixtureRecord
from pymc_mixtures.posterior.summary import summarise, to_precision
from pymc_mixtures.provenance import indicator_dims
from pymc_mixtures.simulation import Seed, replicate, simulate


class MixtureFit(Averages, Figures):
    """A relabelled and diagnosed posterior, as returned by `sample` and `load`.

    Attributes
    ----------
    idata : xarray.DataTree
        The draws, for ArviZ.
    engine : str
        ``"compiled"``, ``"gibbs"`` or ``"nuts"``.
    diagnostics : Diagnostics
        With ``.converged`` and ``.problems``.
    model : pymc.Model or None
        The model that was sampled; None after `load`.

    Examples
    --------
    >>> y = pmm.load_dataset("faithful")["waiting"]
    >>> fit = pmm.sample(pmm.marginal_mixture(y, k=2), random_seed=1, progressbar=False)
    >>> fit.predict([50, 90])
    array([0, 1])
    """

    def __init__(
        self,
        idata: xr.DataTree,
        engine: str,
        diagnostics: Diagnostics,
        mixture: MixtureRecord | None,
        model: pm.Model | None = None,
    ) -> None:
        self.idata, self.engine, self.diagnostics, self.model = idata, engine, diagnostics, model
        self._mixture = mixture

    @property
    def is_of_a_mixture(self) -> bool:
        """Whether the model came from a factory, so that its components are known."""
        return self._mixture is not None

    @property
    def mixture(self) -> MixtureRecord:
        """The mixture's structure and training data."""
        if self._mixture is None:
            raise ValueError(
                "This fit's model did not come from marginal_mixture or latent_mixture, so its "
                "components are unknown. Use summary(), diagnostics and idata."
            )
        return self._mixture

    def _states(self) -> Array:
        return self.mixture.layout.pack(self.parameters())

    def _sampled_indicators(self) -> Array | None:
        if not self.mixture.z_has_other_evidence or self.idata["posterior/z"].ndim > 3:
            return None
        return np.concatenate(np.asarray(self.idata["posterior/z"]))

    def summary(self, **options: Any) -> pd.DataFrame:
        """Return ArviZ's summary, unrounded. ``options`` go to `arviz.summary`.

        Angles are summarised about their mean direction. ``.attrs["missing_cells"]`` counts the
        cells of the data that were integrated out.
        """
        return summarise(self.idata, self._mixture, options)

    def _memberships(self, data: Any) -> tuple[Observations, Array]:
        rows, layout = self._rows(data), self.mixture.layout
        if data is None and self.mixture.z_has_other_evidence:
            z = np.asarray(self.idata["posterior/z"])
            return rows, np.column_stack([(z == j).mean(axis=(0, 1)) for j in range(layout.k)])
        return rows, prediction.memberships(layout, rows, self._states())

    def predict_proba(self, data: Any = None) -> Any:
        """Return Pr(z = j | y) = w_j f_j(y) / sum_k w_k f_k(y), averaged over the posterior.

        Parameters
        ----------
        data : list, array, Series or DataFrame, optional
            New rows; the training rows by default. A model with predictors takes rows without
            the response too, and then gives their weights.

        Returns
        -------
        array or DataFrame
            Rows, or groups, by components. pandas data give a DataFrame with their index.
        """
        rows, members = self._memberships(data)
        return rows.per_row(members, COMPONENT, self.mixture.layout.component_names)

    def predict(self, data: Any = None) -> Any:
        """Return each row's most probable component. See `predict_proba`."""
        rows, members = self._memberships(data)
        names = pd.Index(self.mixture.layout.component_names).to_numpy()
        return rows.per_row(names[members.argmax(axis=1)], COMPONENT)

    def predict_mean(self, data: Any = None) -> pd.DataFrame:
        """Return the mean response of each component, and in a last column that of the mixture.

        ``data`` holds predictors; a response in it plays no part.
        """
        rows, layout = self._rows(data), self.mixture.layout
        means = posterior_means(layout, self.parameters(), rows.values)
        return pd.DataFrame(means, rows.index, [*layout.component_names, "mixture"])

    def predict_draws(self, data: Any = None, draws: int = 1000, random_seed: Seed = None) -> Array:
        """Return posterior predictive responses for rows with given predictors: ``[draw, row]``.

        All rows of one draw share the parameters, and rows of one group share a component.
        """
        rows = self._rows(data)
        return replicate(self.mixture.layout, self.parameters(), rows.values, draws, random_seed)

    def predict_interval(
        self, data: Any = None, prob: float = 0.89, *, draws: int = 4000, random_seed: Seed = None
    ) -> pd.DataFrame:
        """Return the ``lower`` end, ``median`` and ``upper`` end of each row's predictive interval.

        They are quantiles of ``draws`` predictive draws, with equal tails.
        """
        if not 0 < prob < 1:
            raise ValueError(f"prob must be between 0 and 1; got {prob!r}.")
        rows, layout = self._rows(data), self.mixture.layout
        levels = [(1 - prob) / 2, 0.5, (1 + prob) / 2]
        ends = predictive_quantiles(
            layout, self.parameters(), rows.values, levels, draws, random_seed
        )
        return pd.DataFrame(ends, rows.index, ["lower", "median", "upper"])

    def log_likelihood(self) -> xr.DataArray:
        """Return the log-likelihood of each training row under each draw, ``z`` summed out.

        It takes 8 bytes for each row and draw, so it is not kept in ``idata``; `loo` does
        without it.
        """
        mixture, posterior = self.mixture, self.idata["posterior"]
        values = prediction.pointwise_log_likelihood(
            mixture.layout, mixture.observations.values, self._states()
        )
        coords = {dim: np.asarray(posterior[dim]) for dim in SAMPLE_DIMS}
        coords[indicator_dims(mixture.layout)[0]] = np.arange(values.shape[1])
        return xr.DataArray(values.reshape(*map(len, coords.values())), coords, name="y")

    def loo(self) -> ELPDDataLOO:
        """Return ArviZ's leave-one-out cross-validation, with ``z`` summed out in both forms."""
        result = self.loo_silently()
        if result.warning:
            warnings.warn(
                f"{int((result.pareto_k > result.good_k).sum())} rows have a Pareto k above "
                f"{result.good_k:.2f}. They weigh heavily on the fit, so LOO is unreliable there.",
                MixtureWarning,
                stacklevel=2,
            )
        return result

    def loo_silently(self) -> ELPDDataLOO:
        """Return `loo` without its warning, which ``.warning`` still records."""
        mixture, states = self.mixture, self._states()
        if mixture.z_has_other_evidence:
            raise ValueError(
                "Terms added to this model depend on z, so it cannot be summed out of y alone."
            )
        relative_ess = float(np.clip(self.diagnostics.min_ess / len(states), 0.01, 1.0))
        return prediction.loo(mixture.layout, mixture.observations.values, states, relative_ess)

    def simulate(
        self, size: int | None = None, random_seed: Seed = None, *, return_z: bool = False
    ) -> Any:
        """Draw fresh rows from the posterior predictive distribution.

        Parameters
        ----------
        size : int, optional
            The number of rows; as many as the training data by default. Trials and totals
            are then those of the training rows, and otherwise of rows picked at random.
        random_seed : int or numpy.random.Generator, optional
        return_z : bool, default False
            Return the pair ``(y, z)``, with each row's component.
        """
        rows = self.mixture.observations
        simulation = simulate(
            self.mixture.layout,
            self.parameters(),
            rows.n if size is None else size,
            random_seed,
            like=rows.values,
            labelled=rows.labelled,
        )
        return simulation if return_z else simulation.y

    def canonical(self, random_seed: Seed = 0) -> "MixtureFit":
        """Return the fit without surplus components, and with the rest by descending weight.

        Where components are copies or have no weight, the smaller mixture is sampled anew under
        the same priors. The result has no ``model``.
        """
        return MixtureFit(*canonical_fit(self._contents(), self.mixture, random_seed))

    def _contents(self) -> storage.Contents:
        return storage.Contents(self.idata, self.engine, self.diagnostics, self._mixture)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit to one netCDF file, which `load` reads. A failed save changes nothing."""
        storage.write(self._contents(), path)

    def __getstate__(self) -> dict[str, Any]:
        """Leave the model out, as `save` does: the standard pickle cannot take one."""
        return vars(self) | {"model": None}

    def _description(self) -> tuple[str, str]:
        sizes = self.idata["posterior"].sizes
        run = f"{sizes['chain']} chains of {sizes['draw']:,} draws by the {self.engine} engine"
        return f"MixtureFit: {self._mixture or 'a PyMC model'}", run

    def overview(self, kind: str = "stats") -> tuple[str, list[str], pd.DataFrame]:
        """Return the title, the lines of HTML and the rounded table with which a fit is shown."""
        (title, run), summary = self._description(), self.summary(kind=kind)
        table = to_precision(summary.iloc[:, :4])
        if kind == "all":
            table = table.assign(
                ess=summary["ess_bulk"].map("{:.0f}".format),
                rhat=summary["r_hat"].map("{:.3f}".format),
            )
        return f"{title}; {run}", display.findings(self.diagnostics), table

    def _repr_html_(self) -> str:
        return display.card(*self.overview())

    def __repr__(self) -> str:
        table = to_precision(self.summary(kind="stats")).to_string(max_rows=60)
        return "\n".join([*self._description(), repr(self.diagnostics), "", table])


def load(path: str | os.PathLike[str]) -> MixtureFit:
    """Read a fit written by `MixtureFit.save`. The file holds data only; no code is run.

    Examples
    --------
    >>> y = pmm.load_dataset("faithful")["waiting"]
    >>> pmm.sample(pmm.marginal_mixture(y, k=2), progressbar=False).save("faithful.nc")
    >>> pmm.load("faithful.nc").predict([50, 90])
    array([0, 1])
    """
    return MixtureFit(*storage.read(path))
