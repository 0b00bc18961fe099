"""The distributions that components can follow, one file each."""

from pymc_mixtures.families.base import Family, Parameter
from pymc_mixtures.families.normal import Normal

BUILT_IN: dict[str, type[Family]] = {family.name: family for family in (Normal,)}


def as_family(family: str | Family) -> Family:
    """Return a family object, given one or its name."""
    if isinstance(family, Family):
        return family
    if isinstance(family, str) and family in BUILT_IN:
        return BUILT_IN[family]()
    raise ValueError(f"Unknown family {family!r}. Choose from: {', '.join(BUILT_IN)}.")


__all__ = ["Family", "Normal", "Parameter"]
