"""Building and running small PyTensor graphs without waiting."""

from collections.abc import Sequence
from typing import Any

from pytensor.compile.mode import Mode

# NumPy evaluates a one-off graph long before Numba or a C compiler could have built it.
INTERPRETED = Mode(linker="py", optimizer="fast_compile")


def columns_at(values: Any, positions: Sequence[int]) -> Any:
    """Index the last axis, by a slice if possible, whose shape PyTensor infers sooner."""
    first, last = positions[0], positions[-1]
    return (
        values[..., first : last + 1]
        if [*positions] == [*range(first, last + 1)]
        else values[..., [*positions]]
    )
