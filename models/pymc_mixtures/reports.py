"""Quantities that the model and the results show beside the free parameters.

These are a family's derived quantities, and a parameter that all parts have, gathered into one
variable under its plain name. Each is computed from arrays and from PyTensor variables alike.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from pymc_mixtures.families.base import FEATURE, Derived
from pymc_mixtures.layout import COMPONENT, Layout, Part, Variable
from pymc_mixtures.supports import Circle, Support

type Values = Mapping[str, Any]


class Report(NamedTuple):
    """``compute(values, np or pt)`` gives it; ``gathers`` names the variables that it repeats."""

    name: str
    dims: tuple[str, ...]
    compute: Callable[[Values, ModuleType], Any]
    gathers: tuple[str, ...] = ()


def _derive(derived: Derived, needs: list[Variable], values: Values, _: ModuleType) -> Any:
    shared = all(v.shared for v in needs) and not derived.replaces_needs
    return derived.formula(
        *(values[v.name] if shared else v.by_component(values[v.name]) for v in needs)
    )


def _derived(layout: Layout, part: Part) -> Iterator[Report]:
    own = layout.variables_of(part)
    for derived in part.family.derived:
        needs = [own[name] for name in derived.needs]
        dims = layout.dims_of(
            part, derived.dims, shared=all(v.shared for v in needs) and not derived.replaces_needs
        )
        yield Report(
            layout.name_of(part, derived.name),
            dims,
            partial(_derive, derived, needs),
            tuple(v.name for v in needs if derived.replaces_needs),
        )


def _across_components(sources: list[Variable], values: Values, xp: ModuleType) -> Any:
    axis = -1 - len(sources[0].own_dims)
    joined = xp.concatenate([v.by_component(values[v.name]) for v in sources], axis=axis)
    positions = np.argsort(np.concatenate([v.components for v in sources]))
    return xp.take(joined, positions, axis=axis)


def _across_columns(sources: list[Variable], values: Values, xp: ModuleType) -> Any:
    by_column = [v.by_component(values[v.name]) for v in sources]
    return xp.stack(by_column, axis=-1 - len(sources[0].own_dims))


def _gathered(layout: Layout) -> Iterator[Report]:
    first, *others = layout.parts
    for parameter in first.family.parameters if others else ():
        found = [layout.variables_of(part).get(parameter.name) for part in layout.parts]
        sources = [variable for variable in found if variable and variable.parameter == parameter]
        if len(sources) < len(found):
            continue
        names, own_dims = tuple(v.name for v in sources), sources[0].own_dims
        if layout.split_by_component:
            compute = partial(_across_components, sources)
            yield Report(parameter.name, (COMPONENT, *own_dims), compute, names)
        elif all(part.family == first.family and len(part.own_columns) == 1 for part in others):
            compute = partial(_across_columns, sources)
            yield Report(parameter.name, (COMPONENT, FEATURE, *own_dims), compute, names)


def reports(layout: Layout) -> list[Report]:
    """List everything that is shown beside the parameters."""
    return [
        *(report for part in layout.parts for report in _derived(layout, part)),
        *_gathered(layout),
    ]


def reported_arrays(layout: Layout, params: Values) -> dict[str, Any]:
    """Compute the reports from parameters with any leading axes."""
    return {report.name: report.compute(params, np) for report in reports(layout)}


def angles(layout: Layout) -> dict[str, Circle]:
    """Name the variables and reports that live on a circle."""
    supports: dict[str, Support] = {name: v.support for name, v in layout.variables.items()}
    supports |= {r.name: supports[r.gathers[0]] for r in reports(layout) if r.gathers}
    return {name: support for name, support in supports.items() if isinstance(support, Circle)}


def comparable(layout: Layout, draws: Values) -> dict[str, Any]:
    """Return the free variables among ``draws[name][chain, draw]``, ready to be ranked."""
    reported = {report.name for report in reports(layout)}
    return {
        name: layout.variables[name].support.comparable(x) if name in layout.variables else x
        for name, x in draws.items()
        if name not in reported
    }
