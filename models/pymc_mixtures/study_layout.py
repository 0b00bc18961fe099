"""Wrapping families so that they take a study's predictors, errors and censoring."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from pymc_mixtures.families import Family
from pymc_mixtures.families.imprecise import Censored, Measured
from pymc_mixtures.families.regression import COEF, Regression
from pymc_mixtures.study import Study


class TermChoices(NamedTuple):
    """The design's columns that all components share, and the one that orders them."""

    common: tuple[str, ...] = ()
    key: str | None = None


NO_CHOICES = TermChoices()


def columns_of_term(study: Study, name: object) -> list[str]:
    """Return the design's columns that a user means by a term's or a column's name."""
    if study.design is None or not isinstance(name, str):
        return []
    found = study.design.terms if name == COEF else study.design.groupings.get(name, [name])
    return [column for column in found if column in study.design.terms]


def term_choices(study: Study, shared: Collection[str], ordered: object) -> TermChoices:
    """Pick the terms out of ``shared`` and ``ordered``."""
    common = tuple(column for name in shared for column in columns_of_term(study, name))
    keys = [] if ordered == COEF else columns_of_term(study, ordered)
    if len(keys) > 1:
        raise ValueError(
            f"ordered names {ordered!r}, which has several columns. Choose from: {', '.join(keys)}."
        )
    if keys and keys[0] in common:
        raise ValueError(f"Components cannot be ordered by {ordered!r}, since they share it.")
    return TermChoices(common, next(iter(keys), None))


def _has_cdf(family: Family) -> bool:
    params = {parameter.name: pt.dscalar() for parameter in family.parameters}
    try:
        pm.logcdf(family.distribution(**params, **family.given(pt.dvector())), pt.dscalar())
    except NotImplementedError:
        return False
    return True


def wrapped(family: Family, study: Study, choices: TermChoices) -> Family:
    """Return the family that describes a study's rows, or refuse by name."""
    roles, base = study.roles, family
    one_number = family.n_columns == 1 and not family.level_names
    if study.design is not None and family.parameters:
        if family.link is None or family.location != family.link.parameter:
            able = [name for name, cls in sorted(Family.by_name.items()) if cls.link is not None]
            raise ValueError(f"formula cannot be used with {family}. It takes: {', '.join(able)}.")
        design = study.design.matrix(study.training)[0]
        family = Regression(
            family,
            study.design.terms,
            *choices,
            design,
            hash(np.ascontiguousarray(design).tobytes()),
        )
    if roles.errors is not None:
        if base.name != "normal":
            raise ValueError(
                f"errors needs Normal components, and cannot be used with {base.name}."
            )
        family = Measured(family)
    if roles.lower is not None:
        if not (one_number and base.parameters and _has_cdf(base)):
            raise ValueError(
                f"censored cannot be used with the {base.name} family: it needs a CDF."
            )
        family = Censored(family)
    return family
