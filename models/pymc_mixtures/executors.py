"""Independent fits, here or on an executor that the user brings."""

import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from typing import Any

import loky

from pymc_mixtures.parallel import abandon_on
from pymc_mixtures.sampling.progress import Progress


def cause_of(error: BaseException) -> str:
    """Describe a task's failure for a table."""
    return str(error) if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"


def as_executor(given: Any) -> Executor | None:
    """Check the ``executor`` argument."""
    if given is None or isinstance(given, Executor):
        return given
    if hasattr(given, "get_executor"):  # Dask's client, which is an optional dependency
        return given.get_executor(pure=False)
    raise TypeError(
        "executor must be a distributed.Client or a concurrent.futures.Executor; "
        f"got {type(given).__name__}."
    )


@contextmanager
def local_threads(count: int) -> Iterator[Executor]:
    """Provide threads whose fits stop when the block is left, as by Ctrl-C."""
    left = threading.Event()
    pool = ThreadPoolExecutor(count, initializer=abandon_on, initargs=(left,))
    try:
        # Libraries that change the filters in two threads at once may leave them changed.
        with warnings.catch_warnings():
            yield pool
    finally:
        left.set()
        pool.shutdown(wait=False, cancel_futures=True)


@contextmanager
def local_processes(count: int) -> Iterator[Executor]:
    """Provide processes, which unlike the standard library's need no ``__main__`` guard."""
    single = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    pool = loky.ProcessPoolExecutor(count, env=single)
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def run_tasks[T, R](
    task: Callable[[T], R], items: Sequence[T], executor: Executor | None, progress: Progress
) -> list[R | Exception]:
    """Return each item's result or exception, in order. With no executor they run in turn."""
    progress.begin("sampling", len(items), "fits")
    results: list[Any] = []
    if executor is None:
        for item in items:
            try:
                results.append(task(item))
            except Exception as error:
                results.append(error)
            progress.reach(len(results))
        return results
    futures = [executor.submit(task, item) for item in items]
    try:
        for done, _ in enumerate(as_completed(futures), start=1):
            progress.reach(done)
    finally:
        for future in futures:
            future.cancel()
    results += [future.exception() or future.result() for future in futures]
    return results
