"""Users' data, checked and turned into a matrix of floats with NaN in missing cells."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pymc_mixtures.errors import DataError
from pymc_mixtures.kernels.jit import Array

# A variance has a variance, so fourth powers of the data must stay inside double precision.
LARGEST_MAGNITUDE = 1e60
_SHOWN = 5
# Splitting a count costs about as much as allocating this many rows.
_REPEATS_WORTH_COUNTING = 4
_ROWS_TO_PROBE = 20_000

type Levels = Mapping[Hashable, Sequence[Any]]


def listing(items: Iterable[Any], total: int | None = None) -> str:
    """Join the first few items for a message."""
    shown = [str(item) for item, _ in zip(items, range(_SHOWN + 1), strict=False)]
    more = len(shown) > _SHOWN or (total or 0) > len(shown)
    return ", ".join(shown[:_SHOWN]) + (", ..." if more else "")


def describe_cells(cells: pd.Series | pd.DataFrame, bad: Array) -> str:
    """Count the rows that are marked as bad, and name the first with their values."""
    count = int(bad.sum())
    first = cells.iloc[np.flatnonzero(bad)[:_SHOWN]]
    place = cells.index.name if isinstance(cells.index.name, str) else "row"
    values = (repr(value).strip("[]") for value in first.to_numpy().tolist())
    named = (f"{place} {at} ({value:.40})" for at, value in zip(first.index, values, strict=True))
    return f"{count} of {len(cells)}: {listing(named, count)}"


@dataclass(frozen=True, eq=False)
class Observations:
    """A rows-by-columns matrix with the labels that it came with.

    ``labelled`` says whether the data were a pandas object, whose index results then carry;
    or ``groups`` does, if results are by group.
    """

    values: Array
    columns: tuple[Hashable, ...]
    index: pd.Index
    labelled: bool
    groups: pd.Index | None = None

    @property
    def n(self) -> int:
        """The number of rows."""
        return len(self.values)

    def frame(self, positions: Sequence[int]) -> pd.DataFrame:
        """Return some columns with their labels."""
        names = pd.Index([self.columns[i] for i in positions], tupleize_cols=False)
        return pd.DataFrame(self.values[:, list(positions)], self.index, names, copy=False)

    def per_row(self, results: Array, name: str, columns: Sequence[Any] | None = None) -> Any:
        """Label a result, with one entry or one row for each row or group, as the data were."""
        if not self.labelled:
            return results
        index = self.index if self.groups is None else self.groups
        if results.ndim == 1:
            return pd.Series(results, index, name=name)
        return pd.DataFrame(results, index, columns).rename_axis(columns=name)


def default_names(d: int) -> list[Hashable]:
    """Name the columns of an array."""
    return ["y"] if d == 1 else [f"y{i}" for i in range(d)]


def as_frame(data: Any) -> pd.DataFrame:
    """Return any accepted container as a table with at least one row and distinct names."""
    frame = _as_frame(data)
    if frame.empty:
        raise DataError(f"The data have no {'columns' if len(frame) else 'rows'}.")
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()].unique()
        raise DataError(f"Column names must differ, but these repeat: {listing(repeated)}.")
    return frame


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
    return pd.DataFrame(array, columns=default_names(array.shape[1]), dtype=array.dtype, copy=False)


def _numbers(column: pd.Series) -> Array:
    if column.dtype.kind in "mMc":
        raise DataError(
            f"Column {column.name!r} has type {column.dtype}. Convert it to real numbers."
        )
    if column.dtype.kind not in "biuf":
        column = column.astype(object)
        unreadable = (pd.to_numeric(column, errors="coerce").isna() & column.notna()).to_numpy()
        text = unreadable if unreadable.any() else np.array([isinstance(x, str) for x in column])
        if text.any():
            advice = " Labels need the categorical family." if text.mean() > 0.5 else ""
            raise DataError(
                f"Column {column.name!r} has text where numbers are needed, in "
                f"{describe_cells(column, text)}.{advice}"
            )
    values = column.to_numpy(dtype=float, na_value=np.nan)
    if (huge := np.abs(values) > LARGEST_MAGNITUDE).any():
        infinite = np.isinf(values)
        what = "infinite values" if infinite.any() else f"values beyond {LARGEST_MAGNITUDE:g}"
        cells = describe_cells(column, infinite if infinite.any() else huge)
        raise DataError(f"Column {column.name!r} has {what} in {cells}. Correct or rescale them.")
    return values


def _codes(column: pd.Series, levels: Sequence[Any]) -> Array:
    codes = pd.Index(levels, dtype=object).get_indexer(column.astype(object)).astype(float)
    if (unknown := (codes < 0) & column.notna().to_numpy()).any():
        raise DataError(
            f"Column {column.name!r} has labels other than {listing(map(repr, levels))} in "
            f"{describe_cells(column, unknown)}."
        )
    return np.where(codes < 0, np.nan, codes)


def as_numbers(frame: pd.DataFrame, levels: Levels | None = None) -> Array:
    """Return a table's cells as floats; columns with ``levels`` give their labels' positions."""
    levels = levels or {}
    return np.column_stack(
        [_codes(x, levels[name]) if name in levels else _numbers(x) for name, x in frame.items()]
    )


def _resolution(column: Array) -> float:
    ordered = np.sort(column)
    gaps = np.diff(ordered)
    smallest = gaps.min(initial=np.inf, where=gaps > 0)
    most_noise = 16 * np.spacing(
        max(-np.fmin.reduce(ordered, initial=0), np.fmax.reduce(ordered, initial=0))
    )
    if smallest <= most_noise:  # only gaps up to the first that is surely real need a closer look
        near = np.flatnonzero(
            (gaps > 0) & (gaps <= gaps.min(initial=np.inf, where=gaps > most_noise))
        )
        real = gaps[near] > 16 * np.spacing(np.abs(ordered[near + 1]))
        smallest = gaps[near].min(initial=np.inf, where=real)
    return smallest if smallest < np.inf else most_noise


def resolutions(values: Array) -> Array:
    """Return each column's smallest gap between distinct values that is not rounding noise."""
    return np.fmax([_resolution(column) for column in values.T], 1 / LARGEST_MAGNITUDE)


def distinct_rows(values: Array) -> tuple[Array, Array]:
    """Return the first row of each set of equal rows, and the set that each row belongs to."""
    sets = np.zeros(len(values), dtype=np.int64)
    for column in values.T:
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
        sets = pd.factorize(sets * len(distinct) + codes)[0]
    first = np.empty(sets.max() + 1, dtype=np.int64)
    first[sets[::-1]] = np.arange(len(values))[::-1]
    return first, sets


def repeats(values: Array) -> tuple[Array, Array] | None:
    """Return the distinct rows and their counts, if that saves enough."""
    probe = values[:: 1 + len(values) // _ROWS_TO_PROBE, 0]
    if np.unique(probe).size >= len(probe) / 2:
        return None
    if values.shape[1] == 1:
        distinct, counts = np.unique(values, return_counts=True)
        distinct = distinct[:, None]
    else:
        first, sets = distinct_rows(values)
        order = np.argsort(missing_patterns(values[first]), kind="stable")
        distinct, counts = values[first[order]], np.bincount(sets)[order]
    worthwhile = len(counts) * _REPEATS_WORTH_COUNTING <= len(values)
    return (distinct, counts.astype(float)) if worthwhile else None


def missing_patterns(values: Array) -> Array:
    """Number the rows by which of their cells are missing."""
    missing = np.isnan(values)
    return (
        distinct_rows(np.packbits(missing, axis=1))[1] if missing.any() else np.zeros(len(values))
    )
