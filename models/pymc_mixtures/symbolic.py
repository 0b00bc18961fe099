"""Building and running small PyTensor graphs without waiting."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pymc as pm
import pytensor
import xarray as xr
from pytensor.compile.mode import Mode

# NumPy evaluates a one-off graph long before Numba or a C compiler could have built it.
INTERPRETED = Mode(linker="py", optimizer="fast_compile")
# Held while building or compiling a model, since PyTensor's settings are global.
GRAPH_LOCK = threading.RLock()


@contextmanager
def reproducible_code() -> Iterator[None]:
    """Compile without fast math, under which fresh and cached code round differently."""
    with GRAPH_LOCK, pytensor.config.change_flags(numba__fastmath=False):
        yield


def columns_at(values: Any, positions: Sequence[int]) -> Any:
    """Index the last axis, by a slice if possible, whose shape PyTensor infers sooner."""
    first, last = positions[0], positions[-1]
    return (
        values[..., first : last + 1]
        if [*positions] == [*range(first, last + 1)]
        else values[..., [*positions]]
    )


def recomputed(model: pm.Model, posterior: xr.Dataset, names: list[str]) -> dict[str, Any]:
    """Evaluate some of a model's Deterministics at every draw."""
    fresh = pm.compute_deterministics(
        posterior,
        var_names=names,
        model=model,
        progressbar=False,
        compile_kwargs={"mode": INTERPRETED},
    )
    return {name: fresh[name].values for name in names}
