"""Priors, each as a PyMC distribution and, where it is in the engine's table, as a kernel."""

from pymc_mixtures.priors.base import CompiledPrior, Prior
from pymc_mixtures.priors.given import GivenPrior
from pymc_mixtures.priors.learned import LearnedCovariance, LearnedScale
from pymc_mixtures.priors.tabled import TabledPrior

__all__ = [
    "CompiledPrior",
    "GivenPrior",
    "LearnedCovariance",
    "LearnedScale",
    "Prior",
    "TabledPrior",
]
