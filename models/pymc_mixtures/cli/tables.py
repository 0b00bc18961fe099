"""Reading a table from a file, with rows labelled by their line numbers."""

import io
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from pymc_mixtures.errors import DataError
from pymc_mixtures.observations import listing

PARQUET, WORKBOOKS = (".parquet", ".pq"), (".xlsx", ".xlsm", ".xls", ".ods")
_SEPARATORS = ",;\t"
_QUOTED = re.compile(r'"[^"]*"')
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_UNNAMED = "unnamed"
_MISSING = ("", "NA", "N/A", "NaN", "nan", "null", "NULL", "#N/A")


@dataclass(frozen=True)
class Dialect:
    """How a file is laid out; the fields are the command line's options."""

    sep: str | None = None
    decimal: str = "."
    encoding: str = "utf-8-sig"
    skip_rows: int = 0
    no_header: bool = False
    sheet: str | None = None


def _text(path: Path, encoding: str) -> str:
    try:
        text = path.read_text(encoding=encoding)
    except LookupError as error:
        raise DataError(f"--encoding {encoding} is not a known encoding.") from error
    except UnicodeError as error:
        raise DataError(
            f"{path} is not {encoding.removesuffix('-sig')} text. Name its encoding, as in "
            "--encoding cp1252 or --encoding utf-16."
        ) from error
    return text.removeprefix("\ufeff")


def _cells(text: str, dialect: Dialect) -> pd.DataFrame:
    """Split text into stripped cells, leaving out rows that hold nothing."""
    lines = text.split("\n")
    first = next(
        (i for i in range(dialect.skip_rows, len(lines)) if lines[i].strip(f' "{_SEPARATORS}')),
        None,
    )
    if first is None:
        raise DataError("The file has no rows.")
    candidates = _SEPARATORS.replace(dialect.decimal, "")
    sep = dialect.sep or max(candidates, key=_QUOTED.sub("", lines[first]).count)
    guessed_comma = dialect.no_header and not dialect.sep and sep == ","
    if guessed_comma and re.fullmatch(r"[+-]?\d+,\d+", lines[first].strip()):
        raise DataError(
            f"Line {first + 1} ({lines[first].strip()!r}) may be one number or two. "
            "Pass --decimal , for one, or --sep , for two."
        )
    # Room for the widest row, so that pandas neither drops extra cells nor makes them an index.
    width = 1 + max(line.count(sep) for line in lines[first:])
    try:
        cells = pd.read_csv(
            io.StringIO("\n".join(lines[first:])),
            sep=sep,
            header=None,
            names=range(width),
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=sep != "\t",
        )
    except pd.errors.ParserError as error:
        raise DataError(f"The file is not a table; is a quote left open? ({error})") from error
    spanned = np.ones(len(cells), dtype=int)
    if '"' in text:
        spanned += sum(column.str.count("\n").to_numpy() for _, column in cells.items())
    cells.index = pd.Index(first + 1 + np.cumsum(spanned) - spanned, name="line")
    cells = cells.apply(lambda column: column.str.strip())
    return cells[(cells != "").any(axis="columns")]


def _sheet_cells(path: Path, dialect: Dialect) -> pd.DataFrame:
    """Return a workbook's cells as the text that a CSV file would hold."""
    try:
        sheets = pd.read_excel(
            path, None, header=None, dtype=object, na_filter=False, engine="openpyxl"
        )
    except (BadZipFile, KeyError, ValueError, OSError) as error:
        raise DataError(f"{path} is not an .xlsx workbook. Save it as one, or as CSV.") from error
    used = [name for name, sheet in sheets.items() if not sheet.empty]
    if not used:
        raise DataError("The file has no rows.")
    if dialect.sheet not in used and (dialect.sheet is not None or len(used) > 1):
        raise DataError(f"{path} has the sheets {listing(map(repr, used))}. Choose with --sheet.")

    def text(cell: object) -> str:
        if isinstance(cell, float):  # pandas gives NaN for an error such as #DIV/0!
            return "#ERROR" if np.isnan(cell) else repr(cell).replace(".", dialect.decimal)
        return str(cell).strip()

    cells = sheets[dialect.sheet or used[0]].map(text)
    cells = cells.set_axis(pd.RangeIndex(1, len(cells) + 1, name="line")).iloc[dialect.skip_rows :]
    if (cells := cells[(cells != "").any(axis="columns")]).empty:
        raise DataError("The file has no rows.")
    return cells


def _parquet(path: Path) -> pd.DataFrame:
    try:
        table = pd.read_parquet(path)
    except (ValueError, OSError) as error:
        raise DataError(f"{path} is not a Parquet file, or it is cut short.") from error
    table = table.reset_index(drop=not any(table.index.names)).rename(columns=str)
    return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="row"))


def _with_header(cells: pd.DataFrame, dialect: Dialect) -> pd.DataFrame:
    top, line = cells.iloc[0], cells.index[0]
    if dialect.no_header:
        width = int(np.flatnonzero((cells != "").any())[-1]) + 1
        return cells.iloc[:, :width].set_axis([f"column{i + 1}" for i in range(width)], axis=1)
    width = int(np.flatnonzero(top != "")[-1]) + 1
    names, body = top.iloc[:width].tolist(), cells.iloc[1:]
    if all(_NUMBER.fullmatch(name) for name in names if name):
        raise DataError(
            f"Line {line} holds numbers ({listing(names)}) where column names are expected. "
            "If the file has no header, pass --no-header."
        )
    if (overlong := (body.iloc[:, width:] != "").any(axis="columns")).any():
        raise DataError(
            f"Line {overlong.idxmax()} has more cells than the {width} named on line {line}. "
            "For decimal commas pass --decimal , and for title rows above the header --skip-rows N."
        )
    if body.empty:
        raise DataError("The file has a header but no rows.")
    used = [i for i, name in enumerate(names) if name or (body[i] != "").any()]
    names = [names[i] or f"{_UNNAMED}{i + 1}" for i in used]
    if repeated := [name for name in dict.fromkeys(names) if names.count(name) > 1]:
        raise DataError(f"Line {line} repeats the column name {listing(map(repr, repeated))}.")
    return body[used].set_axis(names, axis=1)


def _typed(column: pd.Series, decimal: str) -> pd.Series:
    """Return a column as numbers if it all reads so, and else as text."""
    cells = column.mask(column.isin(_MISSING))
    swapped = cells if decimal == "." else cells.str.translate(str.maketrans(",.", ".,"))
    try:
        return swapped.astype(float)
    except ValueError:
        readable = pd.to_numeric(swapped, errors="coerce")
        return cells.astype(object).where(readable.isna(), readable)


def _chosen(table: pd.DataFrame, path: Path, columns: list[str]) -> pd.DataFrame:
    if missing := [name for name in columns if name not in table.columns]:
        raise DataError(
            f"{path} has no column {missing[0]!r}; it has {listing(map(repr, table.columns))}. "
            "If title rows stand above the header, pass --skip-rows N."
        )
    if not columns and (unnamed := [n for n in table if re.fullmatch(rf"{_UNNAMED}\d+", n)]):
        raise DataError(
            f"Column {unnamed[0].removeprefix(_UNNAMED)} has no name and may just number the "
            f"rows. Choose the columns to model with --column: {listing(table.columns)}."
        )
    return table[columns or table.columns]


def read_table(
    path: Path,
    dialect: Dialect,
    columns: list[str],
    identifiers: Collection[str] = (),
    wanted: Collection[str] = (),
) -> pd.DataFrame:
    """Read the named columns; or else those ``wanted``, if the file has any; or else all.

    The index holds each row's line in the file. ``identifiers`` stay text if reading them as
    numbers would merge any, such as 1.1 and 1.10.
    """
    suffix = path.suffix.lower()
    if suffix in PARQUET:
        table = _parquet(path)
    elif suffix in WORKBOOKS:
        table = _with_header(_sheet_cells(path, dialect), dialect)
    else:
        table = _with_header(_cells(_text(path, dialect.encoding), dialect), dialect)
    chosen = _chosen(table, path, columns or [name for name in table if name in wanted])
    return chosen if suffix in PARQUET else _as_values(chosen, dialect, identifiers)


def _as_values(
    chosen: pd.DataFrame, dialect: Dialect, identifiers: Collection[str]
) -> pd.DataFrame:
    for name, column in chosen.items():
        other = "," if dialect.decimal == "." else "."
        marked = column.str.contains(other, regex=False)
        if marked.any() and _NUMBER.fullmatch(column[marked].iloc[0]):
            raise DataError(
                f"Column {name!r} has {column[marked].iloc[0]!r} on line {marked.idxmax()}. If "
                f"{other!r} marks decimals, pass --decimal {other} and if it groups thousands, "
                "remove it."
            )
    typed = chosen.apply(_typed, decimal=dialect.decimal)
    for name in chosen.columns.intersection([*identifiers]):
        text = chosen[name].mask(typed[name].isna())
        if text.nunique() > typed[name].nunique():
            typed[name] = text
    return typed
