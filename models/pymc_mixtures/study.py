"""How the data were collected: predictors, groups, labels, counts, censoring and errors.

Each is turned into numeric columns that follow the responses, under the reserved names here.
"""

from collections.abc import Hashable, Mapping, Sized
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from pymc_mixtures import formulas
from pymc_mixtures.errors import DataError
from pymc_mixtures.families.imprecise import ERROR, LOWER, UPPER
from pymc_mixtures.families.regression import OFFSET, TERM_PREFIX
from pymc_mixtures.families.scales import whole_numbers
from pymc_mixtures.formulas import Design, require_columns
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.observations import as_numbers, describe_cells, listing

COUNT, LABEL, GROUP = ":count", ":label", ":group"
WEIGHTS_TERM = ":w:"
UNLABELLED = -1.0
INTERCEPT = "Intercept"
ROLE_ARGUMENTS = ("formula", "weights_formula", "groups", "labels", "counts", "censored", "errors")
_MOST_REPEATED_ROWS = 2_000_000


def repeated_positions(counts: Array) -> Array:
    """Return each row's position as often as it is counted, or in proportion if that is a lot."""
    share = min(1.0, _MOST_REPEATED_ROWS / counts.sum())
    return np.repeat(np.arange(len(counts)), np.ceil(share * counts).astype(int))


class Roles(NamedTuple):
    """A factory's arguments about the study, with arrays replaced by column names."""

    formula: Any = None
    weights_formula: Any = None
    groups: Any = None
    labels: Any = None
    counts: Any = None
    errors: Any = None
    lower: Any = None
    upper: Any = None

    @classmethod
    def given(
        cls,
        formula: Any,
        weights_formula: Any,
        groups: Any,
        labels: Any,
        counts: Any,
        censored: Any,
        errors: Any,
    ) -> "Roles":
        """Take them as a user gives them."""
        others = formula, weights_formula, groups, labels, counts, errors
        if censored is None:
            return cls(*others)
        if isinstance(censored, pd.DataFrame | np.ndarray) and np.shape(censored)[1:] == (2,):
            censored = tuple(np.asarray(censored).T)
        if isinstance(censored, str) or not isinstance(censored, Sized) or len(censored) != 2:
            raise ValueError("censored must be a pair, (lower, upper), of column names or arrays.")
        lower, upper = (np.nan if bound is None else bound for bound in cast(Any, censored))
        return cls(*others, lower, upper)

    @property
    def sources(self) -> dict[str, Any]:
        """The roles that are given by a column or an array."""
        return {
            role: x for role, x in self._asdict().items() if x is not None and "formula" not in role
        }

    def as_columns(self, frame: pd.DataFrame, indexed: bool) -> tuple["Roles", pd.DataFrame]:
        """Add arrays to the data as columns that are named after their roles.

        ``indexed`` says that the frame's index is the user's own.
        """
        added = {}
        for role, source in self.sources.items():
            if isinstance(source, str | int) and (source in frame or isinstance(source, str)):
                require_columns(frame, [source], role)
            elif np.ndim(source) == 0 and role in ("errors", "lower", "upper"):
                added[role] = np.full(len(frame), source)
            elif np.ndim(source) != 1 or len(source) != len(frame):
                raise DataError(
                    f"{role} must be a column's name or {len(frame)} values, one per row."
                )
            elif isinstance(source, pd.Series):
                reordered = (
                    not source.index.equals(frame.index) and source.index.isin(frame.index).all()
                )
                if reordered and indexed:
                    raise DataError(
                        f"{role} has the data's index in another order. Align them first."
                    )
                added[role] = source.set_axis(frame.index)
            else:
                added[role] = pd.Series(source, frame.index)
        for role in added.keys() & {*frame.columns}:
            if not frame[role].equals(pd.Series(added[role], frame.index)):
                raise DataError(
                    f"The data have a column {role!r}, so give {role} as a column's name."
                )
        named = self._replace(**{role: role for role in added})
        return named, frame.assign(**added) if added else frame


NO_ROLES = Roles()


def _check_constant_within(groups: Array, term: pd.Series) -> None:
    if (varies := (term != term.groupby(groups).transform("first")).to_numpy()).any():
        raise DataError(
            f"A group has one membership, so the weights' term {term.name!r} must be the same "
            f"for all its rows; see {describe_cells(term, varies)}."
        )


@dataclass(frozen=True, eq=False)
class Study:
    """Roles with what they learned from ``training``, the columns that they read."""

    roles: Roles = NO_ROLES
    training: pd.DataFrame = field(default_factory=pd.DataFrame)
    k: int = 0

    @classmethod
    def of(cls, roles: Roles, frame: pd.DataFrame, k: int, reserved: list[Hashable]) -> "Study":
        """Check the formulas against the data. A '.' leaves ``reserved`` columns out."""
        read, responses, predictors = list(roles.sources.values()), [], []
        others: list[Hashable] = []
        if roles.formula is not None:
            left, right = formulas.sides(roles.formula, "formula")
            responses = formulas.parse(f"0 + {left}")[1] if left else []
            if not responses:
                raise ValueError(f"formula must name a response before '~'; got {roles.formula!r}.")
            if roles.lower is not None and left.strip("`") not in responses:
                raise ValueError(
                    f"censored cannot be used with the computed response {left!r}, since the "
                    "bounds could be on either scale. Compute it and its bounds as columns."
                )
            others = [name for name in frame if name not in (*read, *responses, *reserved)]
            right = formulas.with_dot_expanded(right, others)
            roles = roles._replace(formula=f"{left} ~ {right}")
            predictors += formulas.parse(right)[1]
        if roles.weights_formula is not None:
            left, right = formulas.sides(roles.weights_formula, "weights_formula")
            if left:
                raise ValueError(f"weights_formula takes nothing before '~'; got {left!r}.")
            expanded = formulas.with_dot_expanded(right, others)
            if expanded != right and not responses:
                raise ValueError("A '.' in weights_formula needs formula, to tell the response.")
            roles = roles._replace(weights_formula=f"~ {expanded}")
            predictors += formulas.parse(expanded)[1]
        if responses and {*responses} <= {*predictors}:
            raise ValueError(f"The response {responses[0]!r} cannot also be a predictor.")
        read += [*responses, *predictors]
        require_columns(frame, read, "The formula")
        return cls(roles, frame[list(dict.fromkeys(read))].copy(), k)

    @cached_property
    def _counts(self) -> Array:
        if self.roles.counts is None:
            return np.ones(len(self.training))
        return self._numbers(self.training, "counts", whole_numbers, "whole numbers, 0 or more")

    def _learn(self, text: str) -> Design:
        """Return a design whose transforms are those that repeating the rows would give."""
        if self.roles.counts is None or not formulas.learns_from_data(text):
            return Design(text, self.training)
        return Design(text, self.training.iloc[repeated_positions(self._counts)])

    @cached_property
    def response(self) -> Design | None:
        """The formula's left side."""
        if self.roles.formula is None:
            return None
        left = formulas.sides(self.roles.formula, "formula")[0]
        if left.strip("`") in self.training:
            return None
        design = self._learn(f"0 + {left}")
        if len(design.terms) != 1:
            raise ValueError(f"formula must have one numeric response; got {left!r}.")
        return design

    @property
    def response_name(self) -> str | None:
        """The name of the formula's response."""
        if self.roles.formula is None:
            return None
        left = formulas.sides(self.roles.formula, "formula")[0]
        return left.strip("`") if self.response is None else left

    @cached_property
    def design(self) -> Design | None:
        """The formula's right side."""
        if self.roles.formula is None:
            return None
        design = self._learn(formulas.sides(self.roles.formula, "formula")[1])
        if not design.terms:
            raise ValueError(f"formula has no terms to estimate: {self.roles.formula!r}.")
        formulas.check_rank(design.matrix(self.training)[0][self._counts > 0], design.terms)
        return design

    @cached_property
    def weights_design(self) -> Design | None:
        """The covariates of the weights, which one component does without."""
        if self.roles.weights_formula is None or self.k == 1:
            return None
        design = self._learn(formulas.sides(self.roles.weights_formula, "weights_formula")[1])
        matrix, offset = design.matrix(self.training)
        if design.terms[:1] != (INTERCEPT,) or offset.any():
            raise ValueError("weights_formula must keep its intercept, and takes no offset.")
        formulas.check_rank(matrix[self._counts > 0], design.terms)
        return design if len(design.terms) > 1 else None

    @property
    def predictors(self) -> list[str]:
        """The columns that the formulas' right sides read."""
        designs = filter(None, (self.design, self.weights_design))
        return list(dict.fromkeys(column for design in designs for column in design.columns))

    @property
    def unit_columns(self) -> list[Hashable]:
        """The reserved columns that no family reads."""
        terms = self.weights_design.terms[1:] if self.weights_design else ()
        roles = {COUNT: self.roles.counts, LABEL: self.roles.labels, GROUP: self.roles.groups}
        return [
            *(WEIGHTS_TERM + term for term in terms),
            *(c for c, x in roles.items() if x is not None),
        ]

    @cached_property
    def weights_centre(self) -> tuple[float, ...]:
        """The mean of the weights' covariates, at which the weights are ``w``."""
        if self.weights_design is None:
            return ()
        counts = self._counts if self.roles.groups is None else None
        matrix = self.weights_design.matrix(self.training)[0]
        return tuple(np.average(matrix[:, 1:], axis=0, weights=counts).tolist())

    @cached_property
    def classes(self) -> dict[Any, int]:
        """The component of each label. Whole numbers below K name components themselves."""
        if self.roles.labels is None:
            return {}
        known = self._known_labels(self.training)
        found = pd.Categorical(known).remove_unused_categories().categories.tolist()
        if len(found) > self.k:
            raise DataError(f"labels has {len(found)} classes ({listing(found)}), but k={self.k}.")
        if all(not isinstance(x, bool | str) and x in range(self.k) for x in found):
            return {int(x): int(x) for x in found}
        return {label: j for j, label in enumerate(found)}

    def _known_labels(self, frame: pd.DataFrame) -> pd.Series:
        labels = frame[self.roles.labels]
        if (labels == -1).any():
            raise DataError("labels holds -1. Mark unknown classes as missing (None or NaN).")
        return labels.mask(labels == "")

    @cached_property
    def component_names(self) -> list[Any]:
        """Class names, then the numbers of any further components."""
        if all(type(label) is int and label == j for label, j in self.classes.items()):
            return list(range(self.k))
        others = range(len(self.classes), self.k)
        return [*self.classes, *(f"component {j}" for j in others)]

    def group_codes(self, frame: pd.DataFrame) -> tuple[Array, pd.Index | None]:
        """Number the groups in sorted order. Without that column, each row is its own group."""
        if self.roles.groups is None or self.roles.groups not in frame:
            return np.arange(len(frame)), None
        codes, names = pd.factorize(column := frame[self.roles.groups], sort=True)
        if (missing := codes < 0).any():
            raise DataError(f"groups is missing in {describe_cells(column, missing)}.")
        return codes, pd.Index(names, name=self.roles.groups)

    def _numbers(self, frame: pd.DataFrame, role: str, allowed: Any, needs: str) -> Array:
        column = frame[getattr(self.roles, role)]
        values = as_numbers(column.to_frame())[:, 0]
        if (bad := ~allowed(values)).any():
            raise DataError(f"{role} must be {needs}, but is not in {describe_cells(column, bad)}.")
        if role == "counts" and not values.any():
            raise DataError("counts are all zero.")
        return values

    def _label_codes(self, frame: pd.DataFrame, groups: Array) -> Array:
        codes = self._known_labels(frame).astype(object).map(self.classes).astype(float).to_numpy()
        by_group = pd.Series(codes).groupby(groups)
        if (mixed := (by_group.transform("nunique") > 1).to_numpy()).any():
            cells = describe_cells(frame[self.roles.labels], mixed)
            raise DataError(f"A group has one membership, but labels differ within one in {cells}.")
        return by_group.transform("max").fillna(UNLABELLED).to_numpy()

    def columns(self, frame: pd.DataFrame, *, training: bool) -> dict[Hashable, Array]:
        """Return the reserved columns, other than censoring's.

        New rows are taken as unlabelled and counted once, and as exact if they have no errors.
        """
        roles, n = self.roles, len(frame)
        found: dict[Hashable, Array] = {}
        if roles == NO_ROLES:
            return found
        frame = self.training if training else frame  # whose designs are known already
        groups = self.group_codes(frame)[0]
        if self.design is not None:
            matrix, found[OFFSET] = self.design.matrix(frame)
            found |= {
                TERM_PREFIX + term: x for term, x in zip(self.design.terms, matrix.T, strict=True)
            }
        if self.weights_design is not None:
            matrix = self.weights_design.matrix(frame)[0]
            for term, x in zip(self.weights_design.terms[1:], matrix.T[1:], strict=True):
                found[WEIGHTS_TERM + term] = x
                if roles.groups is not None:
                    _check_constant_within(groups, pd.Series(x, frame.index, name=term))
        if roles.errors is not None:
            known = roles.errors in frame
            found[ERROR] = (
                self._numbers(frame, "errors", lambda x: x >= 0, "standard deviations")
                if known
                else np.zeros(n)
            )
        if roles.counts is not None:
            found[COUNT] = self._counts if training else np.ones(n)
        if roles.labels is not None:
            found[LABEL] = self._label_codes(frame, groups) if training else np.full(n, UNLABELLED)
        if roles.groups is not None:
            found[GROUP] = groups.astype(float)
        return found

    def censoring(self, frame: pd.DataFrame, y: Array) -> tuple[Array, Mapping[Hashable, Array]]:
        """Return a value for each row, a censored one's being a bound, and the bounds."""
        if self.roles.lower not in frame and self.roles.upper not in frame:
            return y, {LOWER: y, UPPER: y}
        require_columns(frame, [self.roles.lower, self.roles.upper], "censored")
        given = frame[[self.roles.lower, self.roles.upper]].set_axis(["lower", "upper"], axis=1)
        bounds = as_numbers(given.replace({"lower": {-np.inf: np.nan}, "upper": {np.inf: np.nan}}))
        lower, upper = np.where(np.isnan(bounds), [-np.inf, np.inf], bounds).T
        if (bad := (lower > upper) | (y < lower) | (y > upper)).any():
            raise DataError(
                "censored gives the bounds between which each row's true value lies, so they must "
                f"be in order and enclose any value given; see {describe_cells(given, bad)}."
            )
        exact = np.isnan(bounds).all(axis=1)
        lower, upper = np.where(exact, y, lower), np.where(exact, y, upper)
        return np.where(np.isfinite(upper), upper, lower), {LOWER: lower, UPPER: upper}
