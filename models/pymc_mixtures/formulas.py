"""Formulas turned into design matrices by formulaic, which may call only a fixed list of functions.

formulaic evaluates a formula's terms as Python, so every formula, typed or read from a file, is
checked first.
"""

import ast
import re
import warnings
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from pymc_mixtures.errors import DataError
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.observations import LARGEST_MAGNITUDE, describe_cells, listing

_MATHS = ("abs", "cos", "exp", "log", "log10", "log1p", "log2", "maximum", "minimum", "sin", "sqrt")
_CONTEXT = {name: getattr(np, name) for name in _MATHS} | {
    "logit": special.logit,
    "offset": lambda x: x,
}
_LEARNING = ("bs", "cc", "center", "cr", "poly", "scale")
FUNCTIONS = (*_CONTEXT, "C", "I", *_LEARNING)
_CONTRASTS = ("helmert", "poly", "sum", "treatment")
_DOTTED = {*(f"np.{name}" for name in (*_MATHS, "pi")), *(f"contr.{name}" for name in _CONTRASTS)}
_SYNTAX = (
    *(ast.Expression, ast.Constant, ast.List, ast.Tuple, ast.keyword, ast.Load),
    *(ast.BinOp, ast.UnaryOp, ast.Compare, ast.operator, ast.unaryop, ast.cmpop),
)
_QUOTED = re.compile(r"`([^`]*)`")
_COLLINEAR = 1e-7
MAX_TERMS = 100


def _columns_read(node: ast.AST, expression: str) -> list[str]:
    """Return the names that an expression looks up, refusing anything but arithmetic on them."""
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.Name):
        return [node.id]
    if isinstance(node, ast.Attribute) and ast.unparse(node) in _DOTTED:
        return []
    if isinstance(node, ast.Call) and ast.unparse(node.func) in {*FUNCTIONS, *_DOTTED}:
        children = [*node.args, *node.keywords]
    elif not isinstance(node, _SYNTAX):
        raise ValueError(
            f"The formula's term {expression!r} uses {ast.unparse(node)!r}. Only arithmetic and "
            f"these functions are allowed: {', '.join(FUNCTIONS)}. Compute other terms as columns."
        )
    return [name for child in children for name in _columns_read(child, expression)]


def _factor_columns(factor: Any) -> list[str]:
    if factor.eval_method.value != "python":
        return [factor.expr] * (factor.eval_method.value == "lookup")
    quoted: dict[str, str] = {}

    def placeholder(match: re.Match[str]) -> str:
        if re.search(r"""['"\\#\n]""", match[1]):  # these could end or begin a string
            raise ValueError(
                f"Rename the column {match[1]!r} to use it inside a formula's function."
            )
        quoted[name := f"_quoted_{len(quoted)}"] = match[1]
        return name

    tree = ast.parse(_QUOTED.sub(placeholder, factor.expr).strip(), mode="eval")
    return [quoted.get(name, name) for name in _columns_read(tree, factor.expr)]


def parse(text: str) -> tuple[Any, list[str]]:
    """Parse one side of a formula, and return it with the columns that it reads."""
    from formulaic import Formula, SimpleFormula, errors  # slow to import

    try:
        formula = Formula(text)
        if not isinstance(formula, SimpleFormula):
            raise ValueError(f"The formula {text!r} has several parts; only one is allowed.")
        read = [c for term in formula for factor in term.factors for c in _factor_columns(factor)]
    except (errors.FormulaicError, SyntaxError) as error:
        raise ValueError(f"The formula {text!r} cannot be read: {error}") from None
    return formula, list(dict.fromkeys(read))


def learns_from_data(text: str) -> bool:
    """Tell whether a formula has transforms that depend on all the rows."""
    return bool(re.search(rf"\b({'|'.join(_LEARNING)})\s*\(", text))


def _check_distinct_as_identifiers(columns: list[str]) -> None:
    """Refuse names under which formulaic would mix up what its transforms have learned."""
    seen: dict[str, str] = {}
    for name in columns:
        other = seen.setdefault(re.sub(r"\W|^(?=\d)", "_", name), name)
        if other != name:
            raise ValueError(
                f"The columns {other!r} and {name!r} differ only in punctuation, which a "
                "formula's transforms cannot tell apart. Rename one."
            )


def sides(formula: Any, argument: str) -> tuple[str, str]:
    """Split a formula at its tilde."""
    if not isinstance(formula, str) or formula.count("~") != 1:
        raise ValueError(f"{argument} must be text with one '~'; got {formula!r}.")
    left, right = formula.split("~")
    return left.strip(), right.strip()


def with_dot_expanded(right: str, others: list[Hashable]) -> str:
    """Write out a '.' as all the other columns."""
    everything = " + ".join(f"`{name}`" for name in others) or "1"
    return re.sub(r"(?<![\w.`])\.(?![\w.`])", lambda _: f"({everything})", right)


def require_columns(frame: pd.DataFrame, names: list[Any], what: str) -> None:
    """Refuse a table that lacks a column."""
    if missing := [name for name in names if name not in frame.columns]:
        raise DataError(
            f"{what} needs the column {missing[0]!r}, but the data have "
            f"{listing(map(repr, frame.columns))}."
        )


def _is_numeric(column: pd.Series) -> bool:
    return bool(column.dtype.kind in "biuf")


class Design:
    """One side of a formula, with the levels and transforms that it learned from training data."""

    def __init__(self, text: str, frame: pd.DataFrame) -> None:
        self.text = text
        self._formula, self.columns = parse(text)
        require_columns(frame, self.columns, f"The formula {text!r}")
        if learns_from_data(text):
            _check_distinct_as_identifiers(self.columns)
        # Integers stay so that C() names its levels well, except where arithmetic could overflow.
        self._computed_with = {
            column
            for term in self._formula
            for factor in term.factors
            if factor.eval_method.value == "python" and not factor.expr.startswith("C(")
            for column in _factor_columns(factor)
        }
        self._levels = {
            c: frame[c].dropna().unique() for c in self.columns if not _is_numeric(frame[c])
        }
        for name, levels in self._levels.items():
            numbers = pd.to_numeric(pd.Series(levels, dtype=object), errors="coerce").notna()
            if frame[name].dtype.kind in "mM" or (
                frame[name].dtype == object and 0.5 < numbers.mean() < 1
            ):
                odd = frame[name].isin(levels[~numbers.to_numpy()]).to_numpy()
                raise DataError(
                    f"Predictor {name!r} is neither numbers nor labels; see "
                    f"{describe_cells(frame[name], odd if odd.any() else ~odd)}."
                )
        matrix = self._evaluate(self._formula, frame)
        self._spec = matrix.model_spec
        names = list(self._spec.column_names)
        self._is_offset = np.array([name.startswith("offset(") for name in names], dtype=bool)
        if any(
            "offset(" in name and (":" in name or not name.startswith("offset(")) for name in names
        ):
            raise ValueError(f"An offset must be a term of its own in {text!r}.")
        if any(name.startswith("offset(") and not name.endswith(")") for name in names):
            raise DataError(f"An offset must be numbers, not labels, in {text!r}.")
        self.terms = tuple(name for name in names if not name.startswith("offset("))
        self._learned = frame, np.asarray(matrix)
        self.groupings = {
            str(term): [names[i] for i in indices]
            for term, indices in self._spec.term_indices.items()
        }

    def _evaluate(self, spec: Any, frame: pd.DataFrame) -> Any:
        from formulaic import errors

        require_columns(frame, self.columns, f"The formula {self.text!r}")
        used = frame[self.columns].copy()
        for name, column in used.items():
            if (missing := column.isna().to_numpy()).any():
                raise DataError(f"Column {name!r} is missing in {describe_cells(column, missing)}.")
            if name not in self._levels:
                if not _is_numeric(column):
                    raise DataError(f"Predictor {name!r} must be numbers, as it was in training.")
                whole = "b" if name in self._computed_with else "biu"
                used[name] = column.astype("int64" if column.dtype.kind in whole else float)
            elif (unseen := ~column.isin(self._levels[name]).to_numpy()).any():
                raise DataError(
                    f"Predictor {name!r} has levels not seen in training in "
                    f"{describe_cells(column, unseen)}."
                )
            else:
                used[name] = pd.Categorical(column).remove_unused_categories()
        try:
            with warnings.catch_warnings(), np.errstate(all="ignore"):
                warnings.simplefilter("error", errors.DataMismatchWarning)
                options = (
                    {"na_action": "ignore", "output": "numpy"} if spec is self._formula else {}
                )
                return spec.get_model_matrix(
                    used.reset_index(drop=True), context=_CONTEXT, **options
                )
        except (errors.FormulaicError, errors.DataMismatchWarning, ValueError) as error:
            raise DataError(
                f"The formula {self.text!r} cannot be applied to {listing(self.columns)}: {error}"
            ) from None

    def matrix(self, frame: pd.DataFrame) -> tuple[Array, Array]:
        """Return the design ``[row, term]`` and the sum of the offsets."""
        source, matrix = self._learned
        matrix = matrix if frame is source else self._evaluate(self._spec, frame)
        values = np.asarray(matrix, dtype=float).reshape(len(frame), -1)
        for name, column in zip(self._spec.column_names, values.T, strict=True):
            if (bad := ~(np.abs(column) <= LARGEST_MAGNITUDE)).any():
                cells = describe_cells(pd.Series(column, frame.index), bad)
                raise DataError(f"The term {name!r} is not finite in {cells}.")
        return values[:, ~self._is_offset], values[:, self._is_offset].sum(axis=1)


def check_rank(matrix: Array, terms: tuple[str, ...]) -> None:
    """Refuse a design whose coefficients the data cannot tell apart."""
    if len(terms) > MAX_TERMS:
        raise DataError(f"The formula has {len(terms)} terms, above the limit of {MAX_TERMS}.")
    if len(matrix) < len(terms):
        raise DataError(
            f"The formula has {len(terms)} terms, but the data only {len(matrix)} rows."
        )
    constant = np.ptp(matrix, axis=0) == 0
    # Centred beside an intercept, so that a predictor far from zero does not look like one.
    columns = matrix - matrix.mean(axis=0) * (~constant & (matrix[0] != 0)[constant].any())
    norms = np.linalg.norm(columns, axis=0)
    _, strengths, directions = np.linalg.svd(
        columns / np.where(norms > 0, norms, 1), full_matrices=False
    )
    if strengths[-1] < _COLLINEAR:
        involved = [term for term, x in zip(terms, directions[-1], strict=True) if abs(x) > 1e-3]
        raise DataError(
            f"The terms {', '.join(map(repr, involved))} are collinear or constant, so their "
            "coefficients cannot be told apart. Leave one out."
        )
