"""What the two forms have in common: the data, the priors and the components' distributions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pytensor.tensor import TensorVariable

from pymc_mixtures.adapted_mixture import (
    adapted_mixture,
    complete_rows,
    observed_groups,
    observed_rows,
)
from pymc_mixtures.kernels import priors as prior_kernels
from pymc_mixtures.layout import WEIGHTS, Layout, Part, Variable
from pymc_mixtures.ordering import ordered
from pymc_mixtures.provenance import (
    DATA,
    GIVEN,
    GROUP_DIM,
    OBS,
    SEEN,
    data_arrays,
    data_dims,
    indicator_dims,
)
from pymc_mixtures.reports import reports
from pymc_mixtures.rows import joined, partly_seen
from pymc_mixtures.spec import Spec
from pymc_mixtures.study import COUNT, LABEL
from pymc_mixtures.supports import Simplex
from pymc_mixtures.symbolic import columns_at
from pymc_mixtures.transforms import ordered_transform, plain_transform
from pymc_mixtures.units import Units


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
    given = {} if cells is None else part.family.given(columns_at(cells, part.columns))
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
        self.units = Units(self.layout, spec.observations.values)
        self.z_dims = indicator_dims(self.layout)
        by_unit = self._cells
        if self.units.grouped:
            self.model.add_coord(GROUP_DIM, length=self.units.n)
            by_unit = self._cells[self.units.firsts]
        self.w = self.layout.weights_of(self.theta, by_unit, pt.special.softmax)
        self._labels = self.layout.reserved(by_unit, LABEL)
        self._counts = self.layout.reserved(self._cells, COUNT)
        for report in reports(self.layout):
            pm.Deterministic(report.name, report.compute(self.theta, pt), dims=report.dims or None)

    def components(self) -> TensorVariable | list[TensorVariable]:
        """Return f(. | theta_j) for all j."""
        return components_of(self.layout, self.theta, self._cells, self._seen)

    @property
    def is_plain(self) -> bool:
        """Whether each row has one unknown membership of its own, as `pymc.Mixture` assumes."""
        return not self.units.grouped and self._labels is None and self._counts is None

    def _adapted(self, index: Any, combine: Any, *arguments: Any) -> TensorVariable:
        size = self.model.dim_lengths[OBS], self.layout.k
        return adapted_mixture(self.components(), size, index, combine, *arguments)

    def _allowed(self) -> Any:
        """Mark the components that each unit's label leaves open."""
        return (self._labels[:, None] < 0) | pt.eq(self._labels[:, None], np.arange(self.layout.k))

    def _weights_given_labels(self) -> TensorVariable:
        if self._labels is None:
            return self.w
        return pt.switch(self._labels[:, None] < 0, self.w, self._allowed())

    def adapted_mixture(self) -> TensorVariable:
        """Return the observed-data likelihood of grouped, labelled or counted rows."""
        log_weights = pt.log(self.w)
        if self._labels is not None:
            log_weights = pt.switch(self._allowed(), log_weights, -np.inf)
        counts = pt.ones_like(self._cells[:, 0]) if self._counts is None else self._counts
        size = self.model.dim_lengths[self.z_dims[0]]
        z = pm.Categorical.dist(self._weights_given_labels(), size=(size,))
        if not self.units.grouped:
            return self._adapted(z, observed_rows, log_weights, counts)
        group, firsts = self.units.of_row, self.units.firsts
        return self._adapted(z[group], observed_groups, log_weights, counts, group, firsts)

    def adapted_indicators(self) -> TensorVariable:
        """Add z for grouped, labelled or counted rows. A count is split among the components."""
        counted = len(self.z_dims) == 2
        if self._labels is not None:  # a known class is still an outcome of the weights
            log_weights = pt.switch(
                self._labels < 0, 0.0, pt.log((self.w * self._allowed()).sum(axis=1))
            )
            pm.Potential("labels", log_weights * self._counts if counted else log_weights)
        if counted:
            return pm.Multinomial(
                "z", self._counts.astype("int64"), self._weights_given_labels(), dims=self.z_dims
            )
        return pm.Categorical("z", self._weights_given_labels(), dims=self.z_dims)

    def component(self, z: TensorVariable) -> TensorVariable:
        """Return f(. | theta_z) for each row."""
        layout, size = self.layout, (self.model.dim_lengths[OBS],)
        if z.ndim == 2:  # a simulated row is one of its repeats
            shares = (z + 1e-12) / (z + 1e-12).sum(axis=1, keepdims=True)
            return self._adapted(pm.Categorical.dist(shares, size=size), complete_rows, z)
        z = z[self.units.of_row] if self.units.grouped else z
        if self._counts is not None:
            return self._adapted(z, complete_rows, pt.eye(layout.k)[z] * self._counts[:, None])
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
                np.broadcast_to(bound, shape).reshape(shape[0], -1)[:, variable.parameter.key]
                for bound in (lower, upper)
            )
            dist = ordered(
                dist,
                shape,
                ordering.chains,
                key=variable.parameter.key if len(shape) > 1 else None,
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
            return float(compiled.arguments[1].flat[variable.parameter.key]) / 4
        if np.isfinite(variable.support.lower):
            return np.inf  # the bounds decide
        column = self.layout.terms[variable.part].columns[0]
        return float(np.nanstd(self.spec.observations.values[:, column]))
