"""Rows matched to a layout: training data, and new data to predict."""

from collections.abc import Collection, Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pymc_mixtures.errors import DataError
from pymc_mixtures.families import Family
from pymc_mixtures.families.imprecise import LOWER, UPPER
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
from pymc_mixtures.structure import (
    Families,
    assign,
    build_layout,
    families_in,
    map_families,
    whole_number,
)
from pymc_mixtures.study import COUNT, NO_ROLES, Roles, Study
from pymc_mixtures.study_layout import term_choices


def _refuse_missing(rows: Observations, layout: Layout, needs_response: bool) -> None:
    """Refuse missing cells that cannot be integrated out."""
    needed = {
        c
        for part in layout.parts
        for c in part.columns[1 : 1 + len(part.family.unwrapped.given_columns)]
    }
    for part in layout.parts if needs_response else ():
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
        shown = (
            p.columns[: len(p.own_columns) + len(p.family.unwrapped.given_columns)] for p in parts
        )
        cells = rows.frame(max(shown, key=len))
        needs = "; ".join(f"{p.family.name} family needs {p.family.requirement}" for p in parts)
        raise DataError(
            f"The {needs}, but column {listing(map(repr, cells.columns))} has other values in "
            f"{describe_cells(cells, impossible)}. Nothing is clipped or dropped."
        )


def check_rows(rows: Observations, layout: Layout, needs_response: bool = True) -> Observations:
    """Refuse rows that the mixture cannot describe."""
    _refuse_missing(rows, layout, needs_response)
    for parts in [layout.parts] if layout.split_by_component else [[p] for p in layout.parts]:
        _refuse_impossible(rows, parts)
    return rows


def check_fittable(rows: Observations, layout: Layout, k_is_known: bool = True) -> None:
    """Refuse training data that cannot support the mixture."""
    counts = layout.reserved(rows.values, COUNT)
    for part in layout.parts:
        family, frame = part.family, rows.frame(part.own_columns)
        used = (part.status(rows.values) == SEEN) & (counts is None or counts > 0)
        frame = frame if used.all() else frame[used]
        if (empty := frame.isna().all()).any() and family.parameters:
            raise DataError(
                f"Column {empty.idxmax()!r} has no values that the {family.name} family can use."
            )
        if not family.discrete and family.parameters:
            alone = k_is_known and (layout.split_by_component or len(layout.parts) == 1)
            check_spread(frame, len(part.components) if alone else 1, family.name)
        family.check(frame, layout.k)


def _observe(
    frame: pd.DataFrame, layout: Layout, labelled: bool, *, training: bool
) -> Observations:
    study = layout.study
    columns = study.columns(frame, training=training)
    plain = [name for name in layout.columns if name not in (*columns, LOWER, UPPER)]
    columns |= dict(zip(plain, as_numbers(frame[plain], layout.levels).T, strict=True))
    if LOWER in layout.columns:
        columns[plain[0]], bounds = study.censoring(frame, columns[plain[0]])
        columns |= bounds
    values = np.column_stack([columns[name] for name in layout.columns])
    return Observations(values, layout.columns, frame.index, labelled, study.group_codes(frame)[1])


def _with_response(frame: pd.DataFrame, study: Study) -> pd.DataFrame:
    """Add a formula's response if it is a function of columns that are there."""
    if study.response is None or not {*study.response.columns} <= {*frame.columns}:
        return frame
    return frame.assign(**{str(study.response_name): study.response.matrix(frame)[0][:, 0]})


def _described_columns(frame: pd.DataFrame, families: Families, study: Study) -> list[Hashable]:
    """Return the columns that families may describe or take as given."""
    if study.response_name is None:
        bounds = (study.roles.lower, study.roles.upper)
        rest = [name for name in frame.columns if name not in study.training]
        return rest or [name for name in bounds if name in frame][:1]
    if isinstance(families, Mapping):
        raise ValueError("formula describes one response, so family cannot be a dict of columns.")
    given = [column for family in families_in(families) for column in family.given_columns]
    return [study.response_name, *(column for column in given if column in frame)]


def training_data(
    data: Any,
    k: int,
    families: Families,
    names: Collection[str],
    shared: Collection[str],
    ordered: object = False,
    roles: Roles = NO_ROLES,
) -> tuple[Layout, Observations]:
    """Lay a mixture out over the data to which it is to be fitted."""
    k = whole_number(k, "k, the number of components,", least=1)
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
    labelled = isinstance(data, pd.Series | pd.DataFrame)
    roles, frame = roles.as_columns(frame, labelled)
    trials = [column for family in families_in(families) for column in family.given_columns]
    study = Study.of(roles, frame, k, trials)
    frame = _with_response(frame, study)
    assignments = assign(families, k, _described_columns(frame, families, study))
    responses = dict.fromkeys(column for each in assignments for column in each.columns)
    if len(responses) > 1 and (roles.lower is not None or roles.errors is not None):
        raise ValueError(
            f"censored and errors take one column, but the data have {listing(responses)}."
        )
    layout = build_layout(
        assignments,
        k,
        lambda each: each.family.for_data(frame[each.columns]),
        names,
        shared,
        study,
        term_choices(study, shared, ordered),
    )
    return layout, check_rows(_observe(frame, layout, labelled, training=True), layout)


def _with_what_may_be_absent(frame: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Let rows come with predictors alone: no responses, and then one trial each."""
    responses = layout.columns[: layout.n_responses]
    if frame.columns.isin(responses).any():
        return frame
    absent = dict.fromkeys(responses, np.nan)
    trials = (c for part in layout.parts for c in part.family.unwrapped.given_columns)
    absent |= {name: 1.0 for name in trials if name not in frame}
    return pd.concat([frame, pd.DataFrame(absent, frame.index)], axis="columns")


def unchecked_rows(data: Any, layout: Layout, needs_response: bool = True) -> Observations:
    """Read new rows. A frame's columns are matched by name, an array's by position."""
    study, columns = layout.study, layout.user_columns
    if isinstance(data, pd.Series) and len(columns) > 1 and data.index.isin(columns).any():
        data = data.to_frame().T.infer_objects()  # one row of a frame
    if isinstance(data, pd.DataFrame):
        data = _with_response(data, study)
        if study.roles.lower in data or (study.predictors and not needs_response):
            data = _with_what_may_be_absent(data, layout)
    elif study.predictors:
        raise DataError(
            f"New rows must be a DataFrame with the predictors {listing(study.predictors)}."
        )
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
    return _observe(frame, layout, isinstance(data, pd.Series | pd.DataFrame), training=False)


def new_rows(data: Any, layout: Layout, needs_response: bool = True) -> Observations:
    """Read and check new rows. Without ``needs_response``, predictors alone will do."""
    needs_response = needs_response or not layout.study.predictors
    return check_rows(unchecked_rows(data, layout, needs_response), layout, needs_response)
