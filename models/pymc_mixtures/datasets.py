"""Classic data sets that ship with the package. ``data/README.md`` credits their sources."""

from pathlib import Path

import pandas as pd

_PACKAGE = Path(__file__).parent
# A wheel carries the folder inside the package; a checkout has it at the top level.
_FOLDER = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parents[1] / "data"


def load_dataset(name: str) -> pd.DataFrame:
    """Return one of the example data sets, such as ``"galaxies"`` or ``"faithful"``.

    Examples
    --------
    >>> pmm.load_dataset("galaxies").shape
    (82, 1)
    """
    files = {path.stem: path for path in sorted(_FOLDER.glob("*.csv"))}
    if name not in files:
        raise ValueError(f"Unknown data set {name!r}. Choose from: {', '.join(files)}.")
    return pd.read_csv(files[name])
