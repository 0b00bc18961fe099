"""The distributions that components can follow, one file each."""

from pymc_mixtures.families.base import Family, Parameter
from pymc_mixtures.families.bernoulli import Bernoulli
from pymc_mixtures.families.beta import Beta
from pymc_mixtures.families.binomial import Binomial
from pymc_mixtures.families.categorical import Categorical
from pymc_mixtures.families.exponential import Exponential
from pymc_mixtures.families.gamma import Gamma
from pymc_mixtures.families.lognormal import LogNormal
from pymc_mixtures.families.multinomial import Multinomial
from pymc_mixtures.families.mvnormal import MvNormal
from pymc_mixtures.families.mvstudent_t import MvStudentT
from pymc_mixtures.families.negative_binomial import NegativeBinomial
from pymc_mixtures.families.normal import Normal
from pymc_mixtures.families.poisson import Poisson
from pymc_mixtures.families.skew_normal import SkewNormal
from pymc_mixtures.families.student_t import StudentT
from pymc_mixtures.families.uniform import Uniform
from pymc_mixtures.families.von_mises import VonMises
from pymc_mixtures.families.weibull import Weibull
from pymc_mixtures.families.zero import Zero
from pymc_mixtures.supports import POSITIVE, PROBABILITY, REAL

__all__ = [
    "POSITIVE",
    "PROBABILITY",
    "REAL",
    "Bernoulli",
    "Beta",
    "Binomial",
    "Categorical",
    "Exponential",
    "Family",
    "Gamma",
    "LogNormal",
    "Multinomial",
    "MvNormal",
    "MvStudentT",
    "NegativeBinomial",
    "Normal",
    "Parameter",
    "Poisson",
    "SkewNormal",
    "StudentT",
    "Uniform",
    "VonMises",
    "Weibull",
    "Zero",
]
