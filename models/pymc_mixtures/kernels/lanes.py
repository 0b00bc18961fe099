"""One number for each of 32 rows, held in vector registers.

LLVM vectorises only innermost loops, which sends the sums of a matrix product through memory.
Lanes keep them in registers, on any processor. A block's size is a multiple of ``ROWS``.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

ROWS = 32
_VECTOR = ir.VectorType(ir.DoubleType(), ROWS)
_CONTRACT = ("contract",)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_LANES = _LanesType()


def _picked(builder: Any, vector: Any, positions: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(positions)), positions)
    return builder.shuffle_vector(vector, vector, mask)


def _pointer(context: Any, builder: Any, kind: Any, vector: Any, start: Any) -> Any:
    data = context.make_array(kind)(context, builder, vector).data
    return builder.bitcast(builder.gep(data, [start]), _VECTOR.as_pointer())


@intrinsic
def zero(_: Any) -> Any:
    """Return zeros."""
    return _LANES(), lambda *_: ir.Constant(_VECTOR, None)


@intrinsic
def load(_: Any, vector: Any, start: Any) -> Any:
    """Read a contiguous vector from ``start`` on."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, vector, *values), align=8, typ=_VECTOR)

    return _LANES(vector, types.intp), generate


@intrinsic
def store(_: Any, vector: Any, start: Any, values: Any) -> Any:
    """Write to a contiguous vector from ``start`` on."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[2], _pointer(context, builder, vector, *values[:2]), align=8)

    return types.void(vector, types.intp, _LANES), generate


@intrinsic
def fma(_: Any, factor: Any, values: Any, addend: Any) -> Any:
    """Return factor * values + addend, where the factor is lanes or one number."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        first = values[0]
        if factor != _LANES:
            first = builder.insert_element(ir.Constant(_VECTOR, None), first, cgutils.int32_t(0))
            first = _picked(builder, first, [0] * ROWS)
        product = builder.fmul(first, values[1], flags=_CONTRACT)
        return builder.fadd(product, values[2], flags=_CONTRACT)

    return _LANES(factor, _LANES, _LANES), generate


@intrinsic
def total(_: Any, values: Any) -> Any:
    """Sum the lanes."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        (vector,) = values
        while half := vector.type.count // 2:
            halves = (_picked(builder, vector, [*range(at, at + half)]) for at in (0, half))
            vector = builder.fadd(*halves)
        return builder.extract_element(vector, cgutils.int32_t(0))

    return types.float64(_LANES), generate
