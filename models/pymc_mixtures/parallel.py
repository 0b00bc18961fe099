"""Compiled work on threads, so that the main thread can show progress and hear Ctrl-C."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from typing import Self

import numpy as np

_POLL_SECONDS = 0.1
_this_thread = threading.local()


def abandon_on(event: threading.Event) -> None:
    """Stop this thread's fits once ``event`` is set; Ctrl-C reaches only the main thread."""
    _this_thread.abandoned = event.is_set


def available_cores() -> int:
    """Count the cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Workers:
    """A pool of threads. Long kernels watch ``stop``, which is set when the block is left."""

    def __init__(self, cores: int | None = None) -> None:
        self.cores = cores or available_cores()
        self.stop = np.zeros(1, dtype=np.int64)
        self._pool = ThreadPoolExecutor(self.cores)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop[0] = 1
        self._pool.shutdown(wait=False, cancel_futures=True)

    def rest(self) -> None:
        """End the idle threads; later work starts new ones."""
        self._pool.shutdown()
        self._pool = ThreadPoolExecutor(self.cores)

    def map[T, R](
        self,
        function: Callable[[T], R],
        items: Iterable[T],
        while_waiting: Callable[[], None] = lambda: None,
    ) -> list[R]:
        """Apply a function to each item, and return the results in order."""
        futures = [self._pool.submit(function, item) for item in items]
        while wait(futures, _POLL_SECONDS).not_done:
            if getattr(_this_thread, "abandoned", bool)():
                raise CancelledError
            while_waiting()
        while_waiting()
        return [future.result() for future in futures]
