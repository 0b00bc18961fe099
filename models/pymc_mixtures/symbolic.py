"""Running small PyTensor graphs without waiting for a compiler."""

from pytensor.compile.mode import Mode

# NumPy evaluates a one-off graph long before Numba or a C compiler could have built it.
INTERPRETED = Mode(linker="py", optimizer="fast_compile")
