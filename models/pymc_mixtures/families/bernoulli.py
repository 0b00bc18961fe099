"""Bernoulli components: a binomial with one trial."""

from dataclasses import dataclass, field
from typing import Any

import pymc as pm
from pytensor.tensor import TensorVariable

from pymc_mixtures.families.binomial import Binomial


@dataclass(frozen=True)
class Bernoulli(Binomial):
    """Components for yes-or-no data, with probability ``p`` ~ Beta(1, 1).

    One column cannot tell components apart; several, independent within a component, can.

    Examples
    --------
    >>> family = pmm.families.Bernoulli()
    >>> mixture = pmm.MixtureDistribution([0.5, 0.5], family, p=[[0.1, 0.2, 0.9], [0.8, 0.7, 0.1]])
    >>> mixture.predict_proba([1, 1, 0]).argmax(axis=1)
    array([1])
    """

    trials: int = field(default=1, init=False, repr=False)

    name = "bernoulli"
    requirement = "0 or 1 (the categorical family takes labels)"

    def distribution(self, **params: Any) -> TensorVariable:
        return pm.Bernoulli.dist(**params)
