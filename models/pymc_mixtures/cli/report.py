"""A fit as one HTML page that needs no other file and runs no script."""

import base64
import io
from collections.abc import Iterator
from html import escape

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

from pymc_mixtures.display import card
from pymc_mixtures.posterior.fit import MixtureFit
from pymc_mixtures.selection.infer import KPosterior
from pymc_mixtures.selection.select import KSelection

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 68em; margin: 2em auto; padding: 0 1em }
h2 { margin-top: 1.8em; border-bottom: 1px solid #ddd }
img { max-width: 100% }
section { overflow-x: auto }
table { border-collapse: collapse; margin: .8em 0; font-variant-numeric: tabular-nums }
th, td { padding: .15em .7em; text-align: right }
tbody th { text-align: left; font-weight: normal }
tbody tr:nth-child(odd) { background: #f3f3f3 }
"""


def _image(figure: Figure, description: str) -> str:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=110)
    plt.close(figure)
    source = f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
    return f'<p>{description}</p><img alt="{description}" src="{source}">'


def _sections(fit: MixtureFit, choice: KSelection | KPosterior | None) -> Iterator[tuple[str, str]]:
    yield "Fit", _image(fit.plot(), "The data and the fitted components.")
    yield "Posterior", card(*fit.overview("all"), most=500)
    if choice is not None:
        plot = _image(choice.plot(), "How the data bear on the number of components.")
        yield "Number of components", choice._repr_html_() + plot
    if fit.mixture.layout.k > 1:
        yield "Memberships", _image(fit.plot_memberships(), "How surely rows are classified.")
    check = "Data simulated from the fit should look like the real data."
    yield "Predictive check", _image(fit.plot_predictive(), check)
    yield "Traces", _image(fit.plot_traces(), "After relabelling, the chains should look alike.")


def report(title: str, fit: MixtureFit, choice: KSelection | KPosterior | None = None) -> str:
    """Return the page."""
    sections = (
        f"<section><h2>{name}</h2>{body}</section>" for name, body in _sections(fit, choice)
    )
    return "\n".join(
        [
            '<!doctype html><html lang="en"><head><meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{escape(title)}</title><style>{_STYLE}</style></head>",
            f"<body><h1>{escape(title)}</h1>",
            *sections,
            "</body></html>",
        ]
    )
