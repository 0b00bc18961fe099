"""Bayesian finite mixture models on PyMC."""

from importlib.metadata import version

from pymc_mixtures import families
from pymc_mixtures.datasets import load_dataset
from pymc_mixtures.errors import DataError, MixtureWarning
from pymc_mixtures.factories import latent_mixture, marginal_mixture
from pymc_mixtures.fitting import sample
from pymc_mixtures.posterior.fit import MixtureFit, load

__version__ = version("pymc-mixtures")
