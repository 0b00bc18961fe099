"""Bayesian finite mixture models on PyMC."""

from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

from pymc_mixtures import families
from pymc_mixtures.datasets import load_dataset
from pymc_mixtures.distribution import MixtureDistribution
from pymc_mixtures.errors import DataError, MixtureWarning
from pymc_mixtures.factories import latent_mixture, marginal_mixture
from pymc_mixtures.fitting import sample
from pymc_mixtures.many import fit_many
from pymc_mixtures.maximum_likelihood import fit_em
from pymc_mixtures.posterior.fit import MixtureFit, load
from pymc_mixtures.posterior.tree_relabelling import relabel, restore_labels
from pymc_mixtures.prior_check import plot_prior_predictive
from pymc_mixtures.selection.evidence import log_evidence
from pymc_mixtures.selection.forms import compare_forms
from pymc_mixtures.selection.infer import infer_k
from pymc_mixtures.selection.select import select_k

__all__ = [
    "DataError",
    "MixtureDistribution",
    "MixtureFit",
    "MixtureWarning",
    "compare_forms",
    "families",
    "fit_em",
    "fit_many",
    "infer_k",
    "latent_mixture",
    "load",
    "load_dataset",
    "log_evidence",
    "marginal_mixture",
    "plot_prior_predictive",
    "relabel",
    "restore_labels",
    "sample",
    "select_k",
]

__version__ = version("pymc-mixtures")


def __getattr__(name: str) -> Any:
    # Left out of __all__ and imported late, since scikit-learn is optional.
    if name != "BayesianMixture":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if find_spec("sklearn") is None:
        raise ImportError(
            "BayesianMixture needs scikit-learn: pip install 'pymc-mixtures[sklearn]'"
        )
    from pymc_mixtures.estimator import BayesianMixture

    return BayesianMixture
