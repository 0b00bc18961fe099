"""From the ``family`` and ``shared`` arguments to a layout."""

import re
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

from pymc_mixtures.errors import DataError
from pymc_mixtures.families import Family
from pymc_mixtures.families.base import MultivariateFamily
from pymc_mixtures.families.regression import SHARED
from pymc_mixtures.kernels.likelihood import MAX_COMPONENTS
from pymc_mixtures.layout import Layout, Part
from pymc_mixtures.observations import listing
from pymc_mixtures.study import Study
from pymc_mixtures.study_layout import NO_CHOICES, TermChoices, columns_of_term, wrapped

MAX_DATA_COLUMNS = 2000

type OneFamily = str | Family
type Families = OneFamily | Sequence[OneFamily] | Mapping[Any, OneFamily] | None


class Assignment(NamedTuple):
    """A part whose columns are still names."""

    family: Family
    columns: list[Hashable]
    components: tuple[int, ...]
    label: str


def whole_number(value: Any, name: str, least: int) -> int:
    """Check an argument that counts something."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number, at least {least}; got {value!r}.")
    return int(value)


def as_family(family: Any) -> Family:
    """Return a family object, given one, its class or its name."""
    if isinstance(family, Family):
        return family
    if isinstance(family, type) and issubclass(family, Family):
        return family()
    if isinstance(family, str):
        by_letters = {name.replace("_", ""): cls for name, cls in Family.by_name.items()}
        if found := by_letters.get(family.replace("_", "")):
            return found()
    raise ValueError(
        f"Unknown family {family!r}. Choose from: {', '.join(sorted(Family.by_name))}."
    )


def map_families(families: Families, change: Callable[[Family], Family]) -> Any:
    """Apply a change to every family in the argument, keeping its form."""
    if isinstance(families, Mapping):
        return {columns: change(as_family(family)) for columns, family in families.items()}
    if isinstance(families, list | tuple):
        return [change(as_family(family)) for family in families]
    return None if families is None else change(as_family(families))


def families_in(families: Families) -> list[Family]:
    """List the families in the argument."""
    found = map_families(families, as_family)
    if isinstance(found, Family):
        return [found]
    return list(found.values() if isinstance(found, dict) else found or [])


def _labels(texts: Iterable[Any]) -> list[str]:
    """Make suffixes that are valid in names and cannot collide, hyperparameters included."""
    labels: list[str] = []
    for text in texts:
        label = stem = re.sub(r"[\W_]+", "_", str(text)).strip("_") or "column"
        number = 1
        while {label, f"{label}_rate", label.removesuffix("_rate")} & {*labels}:
            number += 1
            label = f"{stem}_{number}"
        labels.append(label)
    return labels


def _by_component(families: list[Family], k: int, columns: list[Hashable]) -> list[Assignment]:
    if len(families) != k:
        raise ValueError(f"family lists {len(families)} families, but k={k}.")
    distinct = list(dict.fromkeys(families))
    if len(distinct) == 1:
        return _for_all(distinct[0], k, columns)
    masses = [family.name for family in distinct if family.discrete]
    if masses and (densities := [family.name for family in distinct if not family.discrete]):
        raise ValueError(
            f"A probability mass ({masses[0]}) cannot be mixed with a density ({densities[0]}): "
            "their values are not comparable, so memberships would depend on the data's units."
        )
    if len(columns) > 1 and (single := [f.name for f in distinct if not f.multivariate]):
        raise DataError(
            f"The {single[0]} family takes one column in a list of families, but the data have "
            f"{len(columns)}: {listing(map(repr, columns))}."
        )
    if any(family.name == "categorical" for family in distinct):
        raise ValueError("The categorical family cannot be listed with other families.")
    return [
        Assignment(family, columns, tuple(j for j in range(k) if families[j] == family), label)
        for family, label in zip(distinct, _labels(f.name for f in distinct), strict=True)
    ]


def _by_column(
    families: Mapping[Any, Family], k: int, available: list[Hashable]
) -> list[Assignment]:
    groups = [
        [*key] if isinstance(key, tuple) and key not in available else [key] for key in families
    ]
    named = [column for group in groups for column in group]
    if missing := [column for column in named if column not in available]:
        raise DataError(
            f"family names the column {missing[0]!r}, but the data have "
            f"{listing(map(repr, available))}."
        )
    if not named or len(set(named)) < len(named):
        raise ValueError("family must name at least one column, and none twice.")
    for group, family in zip(groups, families.values(), strict=True):
        if len(group) > 1 and not family.multivariate:
            raise ValueError(f"The {family.name} family takes one column; got {tuple(group)}.")
    labels = _labels(group[0] for group in groups) if len(groups) > 1 else [""]
    return [
        Assignment(family, group, tuple(range(k)), label)
        for family, group, label in zip(families.values(), groups, labels, strict=True)
    ]


def _for_all(family: Family, k: int, columns: list[Hashable]) -> list[Assignment]:
    if family.multivariate:
        return [Assignment(family, columns, tuple(range(k)), "")]
    return _by_column(dict.fromkeys(columns, family), k, columns)


def assign(families: Families, k: int, available: list[Hashable]) -> list[Assignment]:
    """Say which family describes which columns for which components."""
    k = whole_number(k, "k, the number of components,", least=1)
    if k > MAX_COMPONENTS:
        raise ValueError(f"k={k} is above the limit of {MAX_COMPONENTS} components.")
    families = map_families(families, as_family)
    given = [column for family in families_in(families) for column in family.given_columns]
    if missing := [column for column in given if column not in available]:
        raise DataError(
            f"The family needs the column {missing[0]!r}, but the data have "
            f"{listing(map(repr, available))}."
        )
    if not (columns := [column for column in available if column not in given]):
        raise DataError(f"The data have no column to describe beside {given[0]!r}.")
    if len(columns) > MAX_DATA_COLUMNS and not isinstance(families, Mapping):
        raise DataError(
            f"The data have {len(columns):,} columns, above the limit of {MAX_DATA_COLUMNS:,}. "
            "Rows are observations: do they need transposing?"
        )
    if isinstance(families, Mapping):
        return _by_column(map_families(families, as_family), k, columns)
    if isinstance(families, list):
        return _by_component(families, k, columns)
    default = "normal" if len(columns) == 1 else "mvnormal"
    return _for_all(as_family(families or default), k, columns)


def _names_for(assignment: Assignment, names: Collection[str]) -> set[str]:
    suffix = f"_{assignment.label}"
    return {name.removesuffix(suffix) for name in names if isinstance(name, str)}


def build_layout(
    assignments: list[Assignment],
    k: int,
    complete: Callable[[Assignment], Family],
    names: Collection[str],
    shared: Collection[str] = (),
    study: Study | None = None,
    choices: TermChoices = NO_CHOICES,
) -> Layout:
    """Finish a layout. ``complete`` settles a family's open options; ``names`` are in use."""
    study = study or Study()
    families = []
    for each in assignments:
        family = complete(
            each._replace(family=each.family.parameterised_by(_names_for(each, names)))
        )
        if isinstance(family, MultivariateFamily) and family.d < 2:
            raise DataError(f"The {family.name} family needs at least two columns.")
        families.append(wrapped(family, study, choices))
    responses = dict.fromkeys(column for each in assignments for column in each.columns)
    given = dict.fromkeys(column for family in families for column in family.given_columns)
    columns = [*responses, *given, *study.unit_columns]
    parts = tuple(
        Part(
            family,
            tuple(map(columns.index, [*each.columns, *family.given_columns])),
            each.components,
            each.label,
        )
        for family, each in zip(families, assignments, strict=True)
    )
    shared = [name for name in shared if not columns_of_term(study, name)] + [SHARED] * bool(
        choices.common
    )
    return _sharing(Layout(int(k), parts, tuple(columns), study=study), shared)


def _sharing(layout: Layout, shared: Collection[str]) -> Layout:
    names = dict.fromkeys(v.name for name in shared for v, _ in layout.find(name, "shared"))
    if of_weights := [name for name in names if layout.variables[name].spans_components]:
        raise ValueError(
            f"shared cannot name {of_weights[0]!r}: each component has its own weight."
        )
    for kind in set(layout.kinds.tolist()):
        own = [
            v for v in layout.variables.values() if kind in v.components and not v.spans_components
        ]
        if (layout.kinds == kind).sum() > 1 and all(v.name in names for v in own):
            family = next(part.family for part in layout.parts if kind in part.components)
            raise ValueError(
                f"With shared={list(shared)} there is nothing in which components differ: the "
                f"{family.name} components would all be the same."
            )
    return replace(layout, shared=tuple(names))
