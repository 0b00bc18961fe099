"""Where results go, and how they are written."""

import itertools
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from pymc_mixtures.files import replacing

type Writer = Callable[[Path], object]


def check_folder(folder: Path | None, names: Collection[str], overwrite: bool) -> None:
    """Refuse, before any work is done, a folder in which results would be lost."""
    if folder is None:
        return
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise ValueError(f"--out needs a folder, but {nearest} is a file.")
    if not overwrite and (existing := [name for name in names if (folder / name).exists()]):
        raise ValueError(
            f"{folder} already holds {', '.join(existing)}. Choose another --out, or pass "
            "--overwrite."
        )


def new_folder(name: str) -> Path:
    """Create the first of results/NAME, results/NAME-2, ... that does not exist."""
    Path("results").mkdir(exist_ok=True)
    for number in itertools.count(1):
        folder = Path("results", name if number == 1 else f"{name}-{number}")
        try:
            folder.mkdir()
            break
        except FileExistsError:
            continue
    return folder


def write_all(folder: Path, writers: Mapping[str, Writer], outdated: Collection[str] = ()) -> None:
    """Write every file before any replaces an earlier one, then remove the ``outdated``."""
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        for name, write in writers.items():
            write(stack.enter_context(replacing(folder / name)))
    for name in {*outdated} - {*writers}:
        (folder / name).unlink(missing_ok=True)
    print(f"\nWrote {', '.join(writers)} to {folder}")


def as_png(draw: Callable[[], Figure]) -> Writer:
    """Return a writer of a figure."""
    return lambda path: draw().savefig(path, format="png", dpi=150)


def as_csv(table: pd.DataFrame) -> Callable[[Any], object]:
    """Return a writer of a table, to a path or a stream."""
    return lambda target: table.to_csv(target, float_format="%.10g")


def _as_text(label: Any) -> Any:
    """Keep a spreadsheet from reading a user's label as a formula, and drop a number's '.0'."""
    if isinstance(label, float) and label.is_integer():
        return int(label)
    return f"'{label}" if isinstance(label, str) and label.startswith(tuple("=+-@\t\r")) else label


def membership_table(probabilities: pd.DataFrame) -> pd.DataFrame:
    """Put each row's likeliest component before its probabilities."""
    table = probabilities.add_prefix("p_")
    table.insert(0, "component", probabilities.idxmax(axis="columns").map(_as_text))
    return table.rename(index=_as_text).rename_axis(index=_as_text(table.index.name))
