"""Refusing a job that cannot fit in memory, before it allocates any."""

from pathlib import Path

import psutil

from pymc_mixtures.layout import Layout

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_ALWAYS_THERE = 2e8
# Copies that are alive at the peak, as measured.
_OF_DRAWS, _OF_DATA, _OF_STARTS = 10, 8, 4 * 24


def available_bytes() -> float:
    """Return what the machine, a container and a limit on the address space leave free."""
    process, room = psutil.Process(), [float(psutil.virtual_memory().available)]
    used = process.memory_info()
    if _CONTAINER_LIMIT.exists() and (limit := _CONTAINER_LIMIT.read_text().strip()).isdecimal():
        room.append(int(limit) - used.rss)
    if hasattr(process, "rlimit") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        room.append(cap - used.vms)
    return min(room)


def require(need: float, what: str, remedy: str) -> None:
    """Raise an error if ``need`` bytes are not to be had."""
    if need > _ALWAYS_THERE and need > (room := available_bytes()):
        raise ValueError(
            f"{what} would need about {need / 1e9:,.1f} GB of memory, and {room / 1e9:,.1f} GB "
            f"are free. {remedy}"
        )


def sampling_bytes(layout: Layout, rows: int, draws: int) -> float:
    """Estimate the peak for ``draws`` in all; for none, that of EM."""
    searched = min(rows, max(1000, 10 * layout.n_parameters))
    numbers = _OF_DRAWS * draws * layout.size + _OF_DATA * rows * len(layout.columns)
    return 8.0 * (numbers + _OF_STARTS * layout.k * searched)


def require_for_sampling(layout: Layout, rows: int, draws: int) -> None:
    """Refuse a fit that is too large."""
    require(
        sampling_bytes(layout, rows, draws),
        f"Fitting {layout.n_parameters:,} parameters to {rows:,} rows, with {draws:,} draws,",
        "Take fewer draws, components or columns, or a diagonal covariance.",
    )
