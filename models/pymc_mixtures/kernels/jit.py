"""How functions are compiled, cached on disk, and handed to one another.

The engine calls a family's or a prior's functions through their addresses. Its own machine
code is therefore the same for every model, is compiled once, and is found in the disk cache
whichever families a later process uses.
"""

import hashlib
import math
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array
from numpy.typing import NDArray

type Array = NDArray[Any]
type Record = Any

VECTOR = types.float64[::1]
MATRIX = types.float64[:, ::1]
GENERATOR = types.NumPyRandomGeneratorType("NumPyRandomGeneratorType")

# Callers own all memory, so there is no reference counting to slow short calls down.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"contract"},
    "_nrt": False,
    "no_cfunc_wrapper": True,
}
_INNER_OPTIONS = _OPTIONS | {"no_cpython_wrapper": True}

_SHARED_SOURCE = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
).hexdigest()


class _SharedSourceCache(FunctionCache):
    """Numba watches only a function's own file, but code from this folder is inlined too."""

    def _index_key(self, sig: Any, codegen: Any) -> tuple[Any, str]:
        return super()._index_key(sig, codegen), _SHARED_SOURCE


def _cached(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    dispatcher = numba.njit(**options)(function)
    dispatcher._cache = _SharedSourceCache(function)
    return dispatcher


def helper[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only compiled code calls."""
    return cast(F, numba.njit(**_INNER_OPTIONS)(function))


def inlined[F: Callable[..., Any]](function: F) -> F:
    """Compile a helper into its callers, so that their loops still vectorise."""
    return cast(F, numba.njit(**_INNER_OPTIONS, forceinline=True)(function))


def viewing[F: Callable[..., Any]](function: F) -> F:
    """Compile a helper that returns a view, which Numba allows only with reference counting."""
    return cast(F, numba.njit(**_INNER_OPTIONS | {"_nrt": True}, forceinline=True)(function))


def summing[F: Callable[..., Any]](function: F) -> F:
    """Compile a helper whose sums may be reordered, which lets them vectorise."""
    options = _INNER_OPTIONS | {"fastmath": {"contract", "reassoc"}}
    return cast(F, numba.njit(**options, forceinline=True)(function))


def entry[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls, from any thread."""
    return cast(F, _cached(function, _OPTIONS | {"nogil": True}))


class Kernel:
    """A function of a fixed signature, compiled when its address is first needed."""

    def __init__(self, function: Callable[..., Any], signature: Any, *, generated: bool) -> None:
        self._function = function
        self._generated = generated
        self._signature = signature
        self._dispatcher: Any = None
        self.__module__ = function.__module__

    def __reduce__(self) -> str:
        # By name, since an address means nothing in another process.
        return self._function.__qualname__

    @cached_property
    def address(self) -> int:
        """Where the machine code starts in this process."""
        # The dispatcher owns that code, so two threads must not each make one.
        with global_compiler_lock:
            self._dispatcher = self._dispatcher or self._new_dispatcher()
            self._dispatcher.compile(self._signature)
            compiled = self._dispatcher.overloads[self._signature.args]
            return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))

    def _new_dispatcher(self) -> Any:
        if self._generated:  # PyTensor's code allocates, and has a cache of its own
            return numba.njit(**_INNER_OPTIONS | {"_nrt": True})(self._function)
        return _cached(self._function, _INNER_OPTIONS)


def interface(signature: Any) -> tuple[Callable[..., Kernel], Any]:
    """Return a decorator for kernels of one signature, and ``call(address, arguments)``."""

    def decorate(function: Callable[..., Any], *, generated: bool = False) -> Kernel:
        return Kernel(function, signature, generated=generated)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        convention = context.call_conv
        function_type = convention.get_function_type(signature.return_type, signature.args)
        status, result = convention.call_function(
            builder,
            builder.inttoptr(values[0], function_type.as_pointer()),
            signature.return_type,
            signature.args,
            cgutils.unpack_tuple(builder, values[1]),
        )
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    @intrinsic
    def call(_: Any, address: Any, arguments: Any) -> Any:
        return signature.return_type(types.int64, types.Tuple(signature.args)), generate

    return decorate, call


def _array(context: Any, builder: Any, kind: Any, data: Any, shape: Any) -> Any:
    """Build a contiguous array that owns no memory."""
    array = context.make_array(kind)(context, builder)
    item = context.get_constant(types.intp, kind.dtype.bitwidth // 8)
    strides = [builder.mul(item, shape[1]), item] if kind.ndim == 2 else [item]
    populate_array(array, data, shape, strides, itemsize=item, meminfo=None)
    return array._getvalue()


def _view(dtype: Any, ndim: int, *arguments: Any) -> Any:
    kind = types.Array(dtype, ndim, "C")

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        memory, offset, *shape = values
        source = context.make_array(signature.args[0])(context, builder, memory)
        return _array(context, builder, kind, builder.gep(source.data, [offset]), shape)

    return kind(*arguments, *[types.intp] * (1 + ndim)), generate


@intrinsic
def scratch(_: Any, rows: Any, columns: Any) -> Any:
    """Reserve a matrix on the stack until the calling function returns; not for use in loops."""

    def generate(context: Any, builder: Any, _: Any, shape: Any) -> Any:
        data = builder.alloca(context.get_value_type(types.float64), builder.mul(*shape))
        data.align = 64
        return _array(context, builder, MATRIX, data, list(shape))

    return MATRIX(types.intp, types.intp), generate


@intrinsic
def vector_at(_: Any, memory: Any, offset: Any, size: Any) -> Any:
    """View ``size`` numbers of a contiguous array, from its ``offset``-th on."""
    return _view(memory.dtype, 1, memory)


@intrinsic
def matrix_at(_: Any, memory: Any, offset: Any, rows: Any, columns: Any) -> Any:
    """View part of a contiguous array as a matrix, at less cost than slice and reshape."""
    return _view(memory.dtype, 2, memory)


@inlined
def copy_into(target: Array, source: Array) -> None:
    """Copy a vector without the overlap check, and the allocation, of slice assignment."""
    for i in range(source.size):
        target[i] = source[i]


@inlined
def assign(params: Array, column: int, value: float) -> None:
    """Give a parameter the same value in every component that shares it."""
    for j in range(params.shape[0]):
        params[j, column] = value


@inlined
def pooled(stats: Array, column: int) -> float:
    """Sum a statistic over the components that share a parameter."""
    result = 0.0
    for j in range(stats.shape[0]):
        result += stats[j, column]
    return result


@inlined
def fill(target: Array, value: float) -> None:
    """Set every element of a contiguous array."""
    flat = vector_at(target, 0, target.size)
    for i in range(flat.size):
        flat[i] = value


def aligned_empty(shape: tuple[int, ...]) -> Array:
    """Allocate doubles that start on a cache line, so that no vector load straddles two."""
    size, per_line = math.prod(shape), 8
    memory = np.empty(size + per_line)
    start = -(memory.ctypes.data // memory.itemsize) % per_line
    return memory[start : start + size].reshape(shape)
