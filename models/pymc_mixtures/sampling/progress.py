"""One progress bar for all stages of a fit."""

import sys
from contextlib import ExitStack
from typing import Any, Self

from numba.core import event
from tqdm import tqdm

_COUNTED = "{desc}: {percentage:3.0f}%|{bar:24}| {n_fmt}/{total_fmt} {unit} [{elapsed}<{remaining}]"
_UNCOUNTED = "{desc}..."
_LOG_SECONDS = 10.0  # a log file keeps every update
_COMPILING = "compiling (kept for later runs)"


class _Bar(tqdm):
    monitor_interval = 0  # no watchdog thread, since PyMC may fork


class Progress(event.Listener):
    """A line of text, which terminals and notebooks both redraw without any widget."""

    def __init__(self, shown: bool) -> None:
        self.shown = shown
        self._stage = ""
        self._compilations = 0
        self._exit = ExitStack()

    def __enter__(self) -> Self:
        # Notebooks paint standard error red.
        in_notebook = "ipykernel" in sys.modules
        stream = sys.stdout if in_notebook else sys.stderr
        interval = 0.1 if in_notebook or stream.isatty() else _LOG_SECONDS
        options = {"file": stream, "disable": not self.shown, "mininterval": interval}
        self._bar = self._exit.enter_context(
            _Bar(desc="starting", bar_format=_UNCOUNTED, **options)
        )
        if self.shown:
            self._exit.enter_context(event.install_listener("numba:compile", self))
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if self.shown and error is None:
            self._bar.set_description_str("sampled", refresh=False)
        self._exit.close()

    def begin(self, stage: str, total: int | None = None, unit: str = "draws") -> None:
        """Start a stage, of ``total`` units if it has any."""
        if self.shown:
            self._stage, self._bar.unit = stage, unit
            self._bar.bar_format = _COUNTED if total else _UNCOUNTED
            self._bar.set_description_str(stage, refresh=False)
            self._bar.reset(total)

    def reach(self, done: int) -> None:
        """Report how many units of this stage are done."""
        if self.shown:
            if not self._compilations:
                self._bar.set_description_str(self._stage, refresh=False)
            self._bar.update(done - self._bar.n)

    def on_start(self, _: Any) -> None:
        """Numba calls this when it has to compile, and not when it reads its cache."""
        self._compilations += 1
        if self._bar.desc != _COMPILING:
            self._bar.set_description_str(_COMPILING)

    def on_end(self, _: Any) -> None:
        """Numba calls this when it has compiled a function."""
        self._compilations -= 1
