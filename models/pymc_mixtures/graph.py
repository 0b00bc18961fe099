"""What the two forms have in common: the data, the priors and the components' distributions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pytensor.tensor import TensorVariable

from pymc_mixtures.kernels import priors as prior_kernels
from pymc_mixtures.layout import WEIGHTS, Layout, Part, Variable
from pymc_mixtures.ordering import ordered
from pymc_mixtures.provenance import DATA, GIVEN, OBS, SEEN, data_arrays, data_dims
from pymc_mixtures.reports import reports
from pymc_mixtures.rows import joined, partly_seen
from pymc_mixtures.spec import Spec
from pymc_mixtures.supports import Simplex
from pymc_mixtures.transforms import ordered_transform, plain_transform


def part_distribution(
    layout: Layout, part: Part, theta: Mapping[str, Any], which: Any, cells: Any = None
) -> TensorVariable:
    """Return a part's distribution for the components at positions ``which`` within it.

    ``cells[..., column]`` holds all the data's columns, for families that take some as given.
    """
    params = {
        name: theta[variable.name] if variable.shared else theta[variable.name][which]
        for name, variable in layout.variables_of(part).items()
    }
    given = {} if cells is None else part.family.given(cells[..., list(part.columns)])
    return part.family.distribution(**params, **given)


def _side_by_side(layout: Layout, dists: list[TensorVariable]) -> TensorVariable:
    widths = [part.family.n_columns for part in layout.parts]
    return joined(dists, widths) if len(dists) > 1 else dists[0]


def components_of(
    layout: Layout, theta: Mapping[str, Any], cells: Any = None, seen: Any = None
) -> TensorVariable | list[TensorVariable]:
    """Return what `pymc.Mixture` takes: one batched distribution, or one for each component."""
    if layout.split_by_component:
        by_label = {
            j: part_distribution(layout, part, theta, position, cells)
            for part in layout.parts
            for position, j in enumerate(part.components)
        }
        return [_as_seen(by_label[j], seen) for j in range(layout.k)]
    cells, seen = (None if x is None else x[:, None] for x in (cells, seen))
    dists = [part_distribution(layout, part, theta, slice(None), cells) for part in layout.parts]
    batch = _side_by_side(layout, dists)
    if batch.ndim == batch.owner.op.ndim_supp:  # one component, which shares all its parameters
        batch = change_dist_size(batch, (1,))
    return _as_seen(batch, seen)


def _as_seen(dist: TensorVariable, seen: Any) -> TensorVariable:
    return dist if seen is None else partly_seen(dist, seen)


class Ingredients:
    """Adds a spec's data and parameters to the current model."""

    def __init__(self, spec: Spec) -> None:
        self.spec, self.layout, self.model = spec, spec.layout, pm.modelcontext(None)
        self.model.add_coords(self.layout.coords)
        self.model.add_coord(OBS, length=spec.observations.n)  # no labels, so set_data can resize
        dims = data_dims(self.layout)
        data = {
            name: pm.Data(name, values, dims=dims[name])
            for name, values in data_arrays(self.layout, spec.observations.values).items()
        }
        self.y, self.dims, self._seen = data[DATA], dims[DATA], data.get(SEEN)
        self._cells = self.y if self.y.ndim == 2 else self.y[:, None]
        if GIVEN in data:
            self._cells = pt.concatenate([self._cells, data[GIVEN]], axis=1)
        self.theta = {name: self._parameter(v) for name, v in self.layout.variables.items()}
        self.w = self.theta[WEIGHTS]
        for report in reports(self.layout):
            pm.Deterministic(report.name, report.compute(self.theta, pt), dims=report.dims or None)

    def components(self) -> TensorVariable | list[TensorVariable]:
        """Return f(. | theta_j) for all j."""
        return components_of(self.layout, self.theta, self._cells, self._seen)

    def component(self, z: TensorVariable) -> TensorVariable:
        """Return f(. | theta_z) for each row."""
        layout, size = self.layout, (self.model.dim_lengths[OBS],)
        if layout.split_by_component:  # weights of zero and one pick among unlike distributions
            return pm.Mixture.dist(
                pt.eye(layout.k, dtype="float64")[z], self.components(), size=size
            )
        dists = [part_distribution(layout, p, self.theta, z, self._cells) for p in layout.parts]
        return change_dist_size(_as_seen(_side_by_side(layout, dists), self._seen), size)

    def _parameter(self, variable: Variable) -> TensorVariable:
        name, shape = variable.name, variable.shape
        if name == WEIGHTS and self.layout.k == 1:
            return pm.Deterministic(name, pt.as_tensor(np.ones(1)), dims=variable.dims)
        prior = self.spec.priors[name]
        dist = prior.distribution(name, shape, variable.own_dims)
        lower, upper = prior.bounds()
        if (ordering := self.spec.orderings.get(name)) is None:
            transform = plain_transform(variable, lower, upper)
        else:
            transform = ordered_transform(variable, lower, upper, ordering.chains)
            lowest, highest = (
                np.broadcast_to(bound, shape).reshape(shape[0], -1)[:, 0]
                for bound in (lower, upper)
            )
            dist = ordered(
                dist,
                shape,
                ordering.chains,
                symmetric=self.spec.is_symmetric(ordering),
                rows_sum_to_one=isinstance(variable.support, Simplex),
                room=np.array([lowest.max(), highest.min(), self._spread(variable)]),
            )
        return self.model.register_rv(
            dist, name, dims=variable.dims or None, default_transform=transform
        )

    def _spread(self, variable: Variable) -> float:
        """Return how far apart an ordered variable's starting values may lie."""
        compiled = self.spec.priors[variable.name].compiled(variable.shape)
        if compiled is not None and compiled.density is prior_kernels.normal:
            return float(compiled.arguments[1].flat[0]) / 4
        if np.isfinite(variable.support.lower):
            return np.inf  # the bounds decide
        column = self.layout.terms[variable.part].columns[0]
        return float(np.nanstd(self.spec.observations.values[:, column]))
