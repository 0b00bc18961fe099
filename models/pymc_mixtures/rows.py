"""PyMC distributions for whole rows: several columns side by side, and rows with missing cells."""

from functools import singledispatch
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import SymbolicRandomVariable, _support_point, support_point
from pymc.distributions.multivariate import MvStudentTRV, quaddist_chol
from pymc.distributions.shape_utils import _change_dist_size, change_dist_size
from pymc.logprob.abstract import _logprob
from pytensor.tensor import TensorVariable


class JoinedRV(SymbolicRandomVariable):
    """Independent distributions, each for the next ``widths[i]`` columns."""

    _print_name = ("Joined", "\\operatorname{Joined}")
    widths: list[int]


class PartlySeenRV(SymbolicRandomVariable):
    """A distribution whose density is that of the cells which a mask marks as seen."""

    _print_name = ("PartlySeen", "\\operatorname{PartlySeen}")


def _side_by_side(values: list[Any], widths: list[int]) -> TensorVariable:
    blocks = [x[..., None] if width == 1 else x for x, width in zip(values, widths, strict=True)]
    zeros = pt.add(*(pt.zeros_like(block[..., :1], dtype="float64") for block in blocks))
    row = pt.concatenate([block + zeros for block in blocks], axis=-1)
    return pt.specify_shape(row, (*[None] * (row.ndim - 1), sum(widths)))


def joined(dists: list[TensorVariable], widths: list[int]) -> TensorVariable:
    """Return the distribution of a row whose columns are independent draws from ``dists``."""
    inputs = [dist.type() for dist in dists]
    op = JoinedRV(inputs=inputs, outputs=[_side_by_side(inputs, widths)], ndim_supp=1)
    op.widths = widths
    return op(*dists)


def partly_seen(dist: TensorVariable, seen: TensorVariable) -> TensorVariable:
    """Return a row distribution with the cells that are not ``seen`` integrated out."""
    inputs = [dist.type(), seen.type()]
    return PartlySeenRV(inputs=inputs, outputs=[inputs[0].copy()], ndim_supp=1)(dist, seen)


def _by_part(op: JoinedRV, row: Any) -> list[Any]:
    ends = np.cumsum(op.widths)
    return [
        row[..., end - 1] if width == 1 else row[..., end - width : end]
        for end, width in zip(ends.tolist(), op.widths, strict=True)
    ]


@_logprob.register(JoinedRV)
def _joined_logp(op: JoinedRV, values: Any, *dists: Any, **_: Any) -> Any:
    parts = zip(dists, _by_part(op, values[0]), strict=True)
    return pt.add(*(pm.logp(dist, value.astype(dist.dtype)) for dist, value in parts))


@singledispatch
def _seen_logp(op: Any, dist: Any, value: Any, seen: Any) -> Any:
    """A distribution that is seen whole or not at all."""
    whole = seen.all(axis=-1) if op.ndim_supp else seen
    return pt.switch(whole, pm.logp(dist, value.astype(dist.dtype)), 0.0)


@_seen_logp.register(JoinedRV)
def _seen_joined(op: JoinedRV, dist: Any, value: Any, seen: Any) -> Any:
    parts = zip(dist.owner.inputs, _by_part(op, value), _by_part(op, seen), strict=True)
    return pt.add(*(_seen_logp(part.owner.op, part, *cells) for part, *cells in parts))


def _seen_distance(mu: Any, matrix: Any, value: Any, seen: Any) -> tuple[Any, Any, Any]:
    """Give unseen cells unit variance and no residual, so that they drop out of both terms."""
    both = seen[..., None] & seen[..., None, :]
    padded = pt.switch(both, matrix, pt.eye(value.shape[-1]))
    residual = pt.switch(seen, value - mu, 0.0)
    distance, half_log_determinant, _ = quaddist_chol(residual, pt.zeros_like(residual), padded)
    return distance, half_log_determinant, seen.sum(axis=-1)


@_seen_logp.register(pm.MvNormal.rv_type)
def _seen_normal(op: Any, dist: Any, value: Any, seen: Any) -> Any:
    mu, cov = op.dist_params(dist.owner)
    distance, half_log_determinant, cells = _seen_distance(mu, cov, value, seen)
    return -0.5 * (distance + cells * np.log(2 * np.pi)) - half_log_determinant


@_seen_logp.register(MvStudentTRV)
def _seen_student_t(op: Any, dist: Any, value: Any, seen: Any) -> Any:
    nu, mu, scale = op.dist_params(dist.owner)
    distance, half_log_determinant, cells = _seen_distance(mu, scale, value, seen)
    constant = pt.gammaln((nu + cells) / 2) - pt.gammaln(nu / 2) - cells / 2 * pt.log(nu * np.pi)
    return constant - half_log_determinant - (nu + cells) / 2 * pt.log1p(distance / nu)


@_logprob.register(PartlySeenRV)
def _partly_seen_logp(op: PartlySeenRV, values: Any, dist: Any, seen: Any, **_: Any) -> Any:
    return _seen_logp(dist.owner.op, dist, values[0], seen > 0)


@_change_dist_size.register(JoinedRV)
def _resize_joined(op: JoinedRV, dist: Any, new_size: Any, expand: bool = False) -> Any:
    size = (*new_size, *dist.shape[:-1]) if expand else new_size
    return joined([change_dist_size(part, size) for part in dist.owner.inputs], op.widths)


@_change_dist_size.register(PartlySeenRV)
def _resize_partly_seen(op: PartlySeenRV, dist: Any, new_size: Any, expand: bool = False) -> Any:
    whole, seen = dist.owner.inputs
    return partly_seen(change_dist_size(whole, new_size, expand), seen)


@_support_point.register(JoinedRV)
def _joined_support_point(op: JoinedRV, rv: Any, *dists: Any) -> Any:
    return _side_by_side([support_point(dist) for dist in dists], op.widths)


@_support_point.register(PartlySeenRV)
def _partly_seen_support_point(op: PartlySeenRV, rv: Any, dist: Any, seen: Any) -> Any:
    return support_point(dist)
