"""Users' data, checked and turned into a matrix of floats."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pymc_mixtures.errors import DataError
from pymc_mixtures.kernels.jit import Array

# Squares of the data, and of their gaps, must stay well inside double precision.
LARGEST_MAGNITUDE = 1e100
_SHOWN = 5


def listing(items: Iterable[Any], total: int | None = None) -> str:
    """Join the first few items for a message."""
    shown = [str(item) for item, _ in zip(items, range(_SHOWN + 1), strict=False)]
    more = len(shown) > _SHOWN or (total or 0) > len(shown)
    return ", ".join(shown[:_SHOWN]) + (", ..." if more else "")


def describe_cells(column: pd.Series, bad: Array) -> str:
    """Count the cells of a column that are marked as bad, and name the first with their rows."""
    count = int(bad.sum())
    first = column.iloc[np.flatnonzero(bad)[:_SHOWN]]
    place = column.index.name if isinstance(column.index.name, str) else "row"
    cells = (
        f"{place} {label} ({value!r:.40})"
        for label, value in zip(first.index, first.tolist(), strict=True)
    )
    return f"{count} of {len(column)}: {listing(cells, count)}"


@dataclass(frozen=True, eq=False)
class Observations:
    """A rows-by-columns matrix with the labels that it came with.

    ``labelled`` says whether the data were a pandas object, whose index results then carry.
    """

    values: Array
    columns: tuple[Hashable, ...]
    index: pd.Index
    labelled: bool

    @property
    def n(self) -> int:
        """The number of rows."""
        return len(self.values)

    def column(self, position: int) -> pd.Series:
        """Return one column with its labels."""
        return pd.Series(self.values[:, position], self.index, name=self.columns[position])

    def per_row(self, results: Array, name: str) -> Any:
        """Label a result, one entry or one row of components per row, as the data were."""
        if not self.labelled:
            return results
        if results.ndim == 1:
            return pd.Series(results, self.index, name=name)
        return pd.DataFrame(results, self.index, pd.RangeIndex(results.shape[1], name=name))


def _as_frame(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, pd.Series):
        return data.to_frame("y" if data.name is None else data.name)
    if isinstance(data, np.ma.MaskedArray):
        data = np.where(np.ma.getmaskarray(data), np.nan, data.data)
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise DataError("The rows of the data differ in length.") from error
    if array.dtype.kind in "US":  # keep a list's numbers apart from its text
        array = np.asarray(data, dtype=object)
    if array.ndim not in (1, 2):
        given = f"shape {array.shape}" if array.ndim else f"a single {type(data).__name__}"
        raise DataError(
            f"Data must be a list, array, Series or DataFrame of shape (n,) or (n, columns); "
            f"got {given}."
        )
    array = array[:, None] if array.ndim == 1 else array
    names = ["y"] if array.shape[1] == 1 else [f"y{i}" for i in range(array.shape[1])]
    return pd.DataFrame(array, columns=names, dtype=array.dtype, copy=False)


def _as_floats(column: pd.Series) -> Array:
    if column.dtype.kind in "mMc":
        raise DataError(
            f"Column {column.name!r} has type {column.dtype}. Convert it to real numbers."
        )
    if column.dtype.kind not in "biuf":
        column = column.astype(object)
        unreadable = (pd.to_numeric(column, errors="coerce").isna() & column.notna()).to_numpy()
        text = unreadable if unreadable.any() else np.array([isinstance(x, str) for x in column])
        if text.any():
            raise DataError(
                f"Column {column.name!r} has text where numbers are needed, in "
                f"{describe_cells(column, text)}."
            )
    values = column.to_numpy(dtype=float, na_value=np.nan)
    if not (np.abs(values) <= LARGEST_MAGNITUDE).all():
        _refuse_unusable(pd.Series(values, column.index, name=column.name))
    return values


def _refuse_unusable(column: pd.Series) -> None:
    values = column.to_numpy()
    for bad, what, remedy in [
        (np.isnan(values), "missing values (NaN)", "Remove those rows; none is dropped unasked."),
        (np.isinf(values), "infinite values", "Remove or correct those rows."),
        (np.abs(values) > LARGEST_MAGNITUDE, f"values beyond {LARGEST_MAGNITUDE:g}", "Rescale it."),
    ]:
        if bad.any():
            raise DataError(
                f"Column {column.name!r} has {what} in {describe_cells(column, bad)}. {remedy}"
            )


def _observe(frame: pd.DataFrame, data: Any) -> Observations:
    if frame.empty:
        raise DataError(f"The data have no {'columns' if len(frame) else 'rows'}.")
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()].unique()
        raise DataError(f"Column names must differ, but these repeat: {listing(repeated)}.")
    values = np.column_stack([_as_floats(column) for _, column in frame.items()])
    labelled = isinstance(data, pd.Series | pd.DataFrame)
    return Observations(values, tuple(frame.columns), frame.index, labelled)


def training_observations(data: Any) -> Observations:
    """Check the data to which a mixture is to be fitted."""
    frame = _as_frame(data)
    if len(frame) == 1 and frame.shape[1] > 1:
        raise DataError(
            f"The data have shape {frame.shape}, which is one row of {frame.shape[1]} columns. "
            "Rows are observations: flatten or transpose the data."
        )
    return _observe(frame, data)


def new_observations(data: Any, columns: tuple[Hashable, ...]) -> Observations:
    """Check new rows. A frame's columns are matched by name, an array's by position."""
    frame = _as_frame([data] if isinstance(data, int | float | np.number) else data)
    only_one = columns == ("y",) and frame.shape[1] == 1
    if isinstance(data, pd.DataFrame) and not only_one:
        if missing := [name for name in columns if name not in frame.columns]:
            raise DataError(
                f"The new data lack the column {listing(map(repr, missing))}; "
                f"they have {listing(map(repr, frame.columns))}."
            )
        return _observe(frame[list(columns)], data)
    if frame.shape[1] != len(columns):
        raise DataError(
            f"The new data have shape {frame.shape}, but the mixture has {len(columns)} "
            f"column(s): {listing(map(repr, columns))}."
        )
    return _observe(frame.set_axis(list(columns), axis="columns"), data)


def resolution(distinct: Array) -> float:
    """Return the smallest gap between sorted distinct values that is not rounding noise."""
    gaps = np.diff(distinct)
    noise = 16 * np.spacing(np.abs(distinct[1:]))
    real = gaps[gaps > noise]
    return max(float(real.min() if real.size else noise.max()), 1 / LARGEST_MAGNITUDE)
