"""What a model expects of the data before it has seen them."""

from typing import TYPE_CHECKING

import numpy as np
import pymc as pm

from pymc_mixtures.provenance import provenance_of
from pymc_mixtures.simulation import Seed, generator
from pymc_mixtures.symbolic import INTERPRETED

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def plot_prior_predictive(
    model: pm.Model, ax: "Axes | None" = None, *, random_seed: Seed = 0
) -> "Figure":
    """Plot data sets simulated from a model's priors beside the real one.

    Parameters
    ----------
    model : pymc.Model
        From `marginal_mixture` or `latent_mixture`. Potentials that were added play no part.
    ax : matplotlib.axes.Axes, optional
        For data of one column.
    random_seed : int or numpy.random.Generator, default 0

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> y = pmm.load_dataset("faithful")["waiting"]
    >>> figure = pmm.plot_prior_predictive(pmm.marginal_mixture(y, k=2))
    """
    from pymc_mixtures.plots import predictive  # matplotlib is slow to import

    spec = provenance_of(model).spec if isinstance(model, pm.Model) else None
    if spec is None:
        raise ValueError("plot_prior_predictive needs a model from one of the two factories.")
    variables = spec.layout.variables
    drawn = pm.draw(
        [model[name] for name in variables],
        predictive.REPLICATES,
        random_seed=generator(random_seed),
        mode=INTERPRETED,
    )
    parameters = dict(zip(variables, map(np.asarray, drawn), strict=True))
    return predictive.plot_predictive(
        spec.layout, spec.observations.values, parameters, ax, "prior"
    )
