"""Bayesian finite mixture models on PyMC."""

from importlib.metadata import version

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
    "relabel",
    "restore_labels",
    "sample",
    "select_k",
]

__version__ = version("pymc-mixtures")
