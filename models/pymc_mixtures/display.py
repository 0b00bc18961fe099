"""Results as HTML, for notebooks and reports. Users' text is escaped here and nowhere else."""

from collections.abc import Iterable
from html import escape

import pandas as pd

from pymc_mixtures.posterior.diagnostics import Diagnostics

_MOST_ROWS = 40
_GOOD, _DOUBTFUL, _BAD = "#009E73", "#E69F00", "#D55E00"


def remark(text: str, colour: str = "#999") -> str:
    """Return a line with a coloured edge, which reads on light and dark pages."""
    style = f"margin:.25em 0;padding:.1em .6em;border-left:4px solid {colour};max-width:52em"
    return f'<div style="{style}">{escape(text)}</div>'


def verdict(text: str, *, good: bool | None) -> str:
    """Return a line whose edge says whether all is well, or that this is not known."""
    return remark(text, _DOUBTFUL if good is None else _GOOD if good else _BAD)


def findings(diagnostics: Diagnostics) -> list[str]:
    """Return the verdict, the problems and the notes."""
    return [
        verdict(diagnostics.verdict, good=diagnostics.converged),
        *(remark(str(problem), _DOUBTFUL) for problem in diagnostics.problems),
        *map(remark, diagnostics.notes),
    ]


def card(
    title: str, remarks: Iterable[str], table: pd.DataFrame, most: int | None = _MOST_ROWS
) -> str:
    """Return a heading, some lines from `remark`, and a table."""
    body = table.to_html(max_rows=most, border=0, na_rep="")
    # The classes keep notebooks from reading dollar signs as mathematics.
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<strong>{escape(title)}</strong>{''.join(remarks)}{body}</div>"
    )
