"""From a command's options to its data and its model."""

from argparse import Namespace
from dataclasses import fields
from typing import Any

import pandas as pd

from pymc_mixtures import formulas
from pymc_mixtures.cli.tables import Dialect, read_table
from pymc_mixtures.families import Binomial, Family, MvNormal
from pymc_mixtures.layout import Layout
from pymc_mixtures.selection.recipe import Recipe
from pymc_mixtures.structure import Families, as_family, families_in
from pymc_mixtures.study import ROLE_ARGUMENTS


def _family(name: str, options: Namespace) -> Family:
    if name == "binomial":
        if options.trials is None:
            raise ValueError("The binomial family needs --trials, a number or a column's name.")
        return Binomial(int(options.trials) if options.trials.isdecimal() else options.trials)
    return MvNormal(options.covariance) if name == "mvnormal" else as_family(name)


def _family_and_columns(options: Namespace) -> tuple[Families, list[str]]:
    """Read --family, which gives one name, a name for each component, or one for each column."""
    given, columns = options.family or ["mvnormal"] * (options.covariance != "full"), options.column
    by_column = [entry.rpartition("=") for entry in given if "=" in entry]
    family: Families
    if by_column:
        if len(by_column) < len(given) or columns:
            raise ValueError("--family COLUMN=NAME chooses the columns; give every one that way.")
        family = {column: _family(name, options) for column, _, name in by_column}
        columns = [column for column, _, _ in by_column]
    else:
        listed = [_family(name, options) for entry in given for name in entry.split(",")]
        family = listed if len(listed) > 1 else next(iter(listed), None)
    if options.trials is not None and not any(f.name == "binomial" for f in families_in(family)):
        raise ValueError("--trials applies to --family binomial only.")
    return family, columns


def _with_study_columns(columns: list[str], family: Families, roles: dict[str, Any]) -> list[str]:
    """Add what the formulas and roles read, so that the file's other columns may hold anything."""
    texts = [roles["formula"], roles["weights_formula"]]
    halves = [half for text in texts if text for half in formulas.sides(text, "A formula") if half]
    if not (columns or roles["formula"]) or any(
        formulas.with_dot_expanded(h, []) != h for h in halves
    ):
        return columns
    read = [column for half in halves for column in formulas.parse(half)[1]]
    trials = [str(column) for each in families_in(family) for column in each.given_columns]
    named = [
        *filter(None, map(roles.get, ("groups", "labels", "counts", "errors"))),
        *(roles["censored"] or ()),
    ]
    return list(dict.fromkeys([*columns, *read, *trials, *named]))


def _dialect(options: Namespace) -> Dialect:
    return Dialect(**{field.name: getattr(options, field.name) for field in fields(Dialect)})


def recipe_of(options: Namespace) -> Recipe:
    """Read the file, and the options that define the model."""
    family, columns = _family_and_columns(options)
    roles = {role: getattr(options, role) for role in ROLE_ARGUMENTS}
    columns = _with_study_columns(columns, family, roles)
    data = read_table(options.file, _dialect(options), columns, [options.groups, options.labels])
    model_options = {"ordered": options.ordered, "shared": options.shared, **roles}
    return Recipe(data, family, None, options.form, model_options)


def new_rows_for(layout: Layout, options: Namespace) -> pd.DataFrame:
    """Read the columns that a fit can use. Those of a fit to an array match by position."""
    study = layout.study
    wanted = {str(name): name for name in (*layout.columns, *study.training.columns)}
    table = read_table(options.file, _dialect(options), [], [study.roles.groups], wanted)
    if options.no_header and not table.columns.isin(wanted).any():
        own = layout.user_columns
        wanted = dict(zip(table.columns, own, strict=True)) if len(own) == table.shape[1] else {}
    return table.rename(columns=wanted)
