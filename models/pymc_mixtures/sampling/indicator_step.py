"""An exact, vectorised draw of the latent form's indicators, as a PyMC step method."""

from typing import Any, ClassVar

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.step_methods.compound import BlockedStep
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.shape import SpecifyShape
from pytensor.tensor.subtensor import AdvancedSubtensor
from scipy.special import softmax

from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.units import Units


def _depends_on_z(expression: TensorVariable, model: pm.Model) -> bool:
    # Other random variables are given when z is drawn, so dependence does not pass through them.
    given = [rv for rv in model.basic_RVs if rv is not model["z"]]
    return model["z"] in ancestors([expression], blockers=given)


def terms_informing_z(model: pm.Model) -> list[TensorVariable]:
    """Return the variables and potentials whose density depends on z, other than z itself."""
    variables = [
        rv for rv in model.basic_RVs if any(_depends_on_z(x, model) for x in rv.owner.inputs)
    ]
    return variables + [term for term in model.potentials if _depends_on_z(term, model)]


def _is_row_by_row(expression: TensorVariable, model: pm.Model) -> bool:
    """Tell whether entry i along the first axis depends on z through z[i] alone."""
    return expression is model["z"] or _node_is_row_by_row(expression.owner, model)


def _node_is_row_by_row(node: Any, model: pm.Model) -> bool:
    op, inputs = node.op, node.inputs
    carriers = [x for x in inputs if _depends_on_z(x, model)]
    if isinstance(op, DimShuffle):
        keeps_rows = op.new_order[:1] == (0,)
    elif isinstance(op, AdvancedSubtensor):  # values[z], but not z[permutation]
        keeps_rows = len(inputs) == 2 and carriers == inputs[1:] and tuple(op.idx_list) == (0,)
    elif isinstance(op, RandomVariable):
        batch = op.batch_ndim(node)
        keeps_rows = all(
            x.ndim - core == batch > 0
            for x, core in zip(op.dist_params(node), op.ndims_params, strict=True)
            if x in carriers
        ) and not _depends_on_z(op.size_param(node), model)
    else:
        keeps_rows = isinstance(op, Elemwise | SpecifyShape)
    return keeps_rows and all(_is_row_by_row(x, model) for x in carriers)


def rows_are_independent(model: pm.Model) -> bool:
    """Tell whether the indicators are independent given everything else.

    The answer errs on the side of no: it must be evident from the graph.
    """
    others = [term for term in terms_informing_z(model) if term is not model["y"]]
    if others and model["z"].ndim > 1:
        raise ValueError("With counts, z splits each row, and added terms cannot depend on it.")
    return all(_is_row_by_row(term, model) for term in others)


class IndicatorStep(BlockedStep):
    """Draw all of ``z`` at once from the model's own density, at the cost of K evaluations."""

    name = "indicators"
    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {}

    def __init__(self, vars: list[TensorVariable], model: pm.Model, units: Units, **_: Any) -> None:
        (z,) = vars
        self.vars = [model.rvs_to_values[z]]
        self._k, self._counts = len(model.coords["component"]), units.counts
        informing = [z, *terms_informing_z(model)]
        by_unit = []
        for variable, term in zip(informing, model.logp(informing, sum=False), strict=True):
            term = term.sum(axis=tuple(range(1, term.ndim)))
            in_groups = units.grouped and variable is model["y"]
            by_unit.append(pt.zeros(units.n)[units.of_row].inc(term) if in_groups else term)
        self._log_densities = model.compile_fn(
            pt.add(*by_unit), inputs=model.value_vars, on_unused_input="ignore"
        )

    def _all_in(self, j: int, z: Array) -> Array:
        return (
            np.full_like(z, j)
            if self._counts is None
            else z.sum(axis=1)[:, None] * (np.arange(self._k) == j)
        )

    def step(self, point: dict[str, Any]) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        points = (point | {"z": self._all_in(j, point["z"])} for j in range(self._k))
        log_joint = np.array([self._log_densities(each) for each in points])
        if self._counts is None:
            z = (log_joint + self.rng.gumbel(size=log_joint.shape)).argmax(axis=0)
        else:  # each of a row's repeats has the same memberships
            members = softmax(log_joint / np.maximum(self._counts, 1), axis=0).T
            z = self.rng.multinomial(self._counts.astype(np.int64), members)
        return point | {"z": z.astype(point["z"].dtype)}, [{}]
