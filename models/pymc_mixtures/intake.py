"""Rows matched to a layout: training data, and new data to predict."""

from collections.abc import Collection, Hashable
from typing import Any

import numpy as np
import pandas as pd

from pymc_mixtures.errors import DataError
from pymc_mixtures.families import Family
from pymc_mixtures.families.scales import check_spread
from pymc_mixtures.kernels.likelihood import IMPOSSIBLE, SEEN
from pymc_mixtures.layout import Layout, Part
from pymc_mixtures.observations import (
    Observations,
    as_frame,
    as_numbers,
    default_names,
    describe_cells,
    listing,
)
from pymc_mixtures.structure import Families, assign, build_layout, map_families


def _refuse_missing(rows: Observations, layout: Layout) -> None:
    """Refuse missing cells that cannot be integrated out."""
    needed = set(range(layout.n_responses, len(rows.columns)))
    for part in layout.parts:
        whole = len(part.own_columns) > 1 and not part.family.integrates_missing_cells
        needed.update(part.own_columns if whole or layout.n_responses == 1 else ())
    for column in sorted(needed):
        if (missing := np.isnan(rows.values[:, column])).any():
            raise DataError(
                f"Column {rows.columns[column]!r} has missing values (NaN) in "
                f"{describe_cells(rows.frame([column]), missing)}. Remove those rows; none is "
                "dropped unasked."
            )


def _refuse_impossible(rows: Observations, parts: Collection[Part]) -> None:
    """Refuse rows that none of these parts, which describe the same columns, can produce."""
    impossible = np.all([part.status(rows.values) == IMPOSSIBLE for part in parts], axis=0)
    if impossible.any():
        cells = rows.frame(max((part.columns for part in parts), key=len))
        needs = "; ".join(f"{p.family.name} family needs {p.family.requirement}" for p in parts)
        raise DataError(
            f"The {needs}, but column {listing(map(repr, cells.columns))} has other values in "
            f"{describe_cells(cells, impossible)}. Nothing is clipped or dropped."
        )


def check_rows(rows: Observations, layout: Layout) -> Observations:
    """Refuse rows that the mixture cannot describe."""
    _refuse_missing(rows, layout)
    for parts in [layout.parts] if layout.split_by_component else [[p] for p in layout.parts]:
        _refuse_impossible(rows, parts)
    return rows


def check_fittable(rows: Observations, layout: Layout) -> None:
    """Refuse training data that cannot support the mixture."""
    for part in layout.parts:
        family, frame = part.family, rows.frame(part.own_columns)
        frame = frame[part.status(rows.values) == SEEN]
        if (empty := frame.isna().all()).any() and family.parameters:
            raise DataError(
                f"Column {empty.idxmax()!r} has no values that the {family.name} family can use."
            )
        if not family.discrete and family.parameters:
            alone = layout.split_by_component or len(layout.parts) == 1
            check_spread(frame, len(part.components) if alone else 1, family.name)
        family.check(frame, layout.k)


def _observe(frame: pd.DataFrame, layout: Layout, labelled: bool) -> Observations:
    values = as_numbers(frame[list(layout.columns)], layout.levels)
    return Observations(values, layout.columns, frame.index, labelled)


def training_data(
    data: Any, k: int, families: Families, names: Collection[str], shared: Collection[str]
) -> tuple[Layout, Observations]:
    """Lay a mixture out over the data to which it is to be fitted."""
    frame = as_frame(data)
    if len(frame) == 1 and frame.shape[1] > 1:
        raise DataError(
            f"The data have shape {frame.shape}, which is one row of {frame.shape[1]} columns. "
            "Rows are observations: flatten or transpose the data."
        )
    if not isinstance(data, pd.Series | pd.DataFrame) and isinstance(families, dict):
        by_position = all(isinstance(key, int) for key in families)
        frame = frame.set_axis(range(frame.shape[1]), axis="columns") if by_position else frame
    added: dict[Hashable, Any] = {}

    def naming_its_columns(family: Family) -> Family:
        family, columns = family.with_columns()
        for name, values in columns.items():
            clash = name in frame or not np.array_equal(added.setdefault(name, values), values)
            if clash or len(values) != len(frame):
                raise DataError(
                    f"{name} must be one array of {len(frame)} values, and the data must not "
                    "have a column of that name; or else name a column."
                )
        return family

    families = map_families(families, naming_its_columns)
    if added:
        frame = frame.assign(**{str(name): np.asarray(x) for name, x in added.items()})
    assignments = assign(families, k, list(frame.columns))
    layout = build_layout(
        assignments, k, lambda each: each.family.for_data(frame[each.columns]), names, shared
    )
    rows = check_rows(_observe(frame, layout, isinstance(data, pd.Series | pd.DataFrame)), layout)
    check_fittable(rows, layout)
    return layout, rows


def unchecked_rows(data: Any, layout: Layout) -> Observations:
    """Read new rows. A frame's columns are matched by name, an array's by position."""
    columns = layout.columns
    frame = as_frame([data] if np.isscalar(data) and len(columns) == 1 else data)
    unnamed = (
        list(columns) == default_names(frame.shape[1]) and not frame.columns.isin(columns).any()
    )
    if isinstance(data, pd.DataFrame) and not unnamed:
        if missing := [name for name in columns if name not in frame.columns]:
            raise DataError(
                f"The new data lack the column {listing(map(repr, missing))}; "
                f"they have {listing(map(repr, frame.columns))}."
            )
    elif frame.shape[1] == len(columns):
        frame = frame.set_axis(pd.Index(columns, tupleize_cols=False), axis="columns")
    else:
        raise DataError(
            f"The new data have shape {frame.shape}, but the mixture needs rows of "
            f"{len(columns)} column(s): {listing(map(repr, columns))}."
        )
    return _observe(frame, layout, isinstance(data, pd.Series | pd.DataFrame))


def new_rows(data: Any, layout: Layout) -> Observations:
    """Read and check new rows."""
    return check_rows(unchecked_rows(data, layout), layout)
