"""Numba code that knows no family: the data pass, sweeps, jumps and EM."""
