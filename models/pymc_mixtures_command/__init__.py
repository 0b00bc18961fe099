"""The ``pymc-mixtures`` command.

It stands outside the library so that help and argument errors need not wait for PyMC to import.
"""

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

_INTERRUPTED = 130
_MOST_COMPONENTS = 100


def _at_least(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"must be a whole number, at least {least}")
        return int(text)

    return parse


def _components(text: str) -> int | range | str:
    first, dash, last = text.partition("-")
    if text == "auto":
        return text
    if not first.isdecimal() or int(first) < 1 or (dash and not last.isdecimal()):
        raise argparse.ArgumentTypeError(
            "must be a whole number, at least 1; a range such as 1-6; or auto"
        )
    if dash and not int(first) <= int(last) <= _MOST_COMPONENTS:
        raise argparse.ArgumentTypeError(f"a range must ascend, to at most {_MOST_COMPONENTS}")
    return range(int(first), int(last) + 1) if dash else int(first)


def _existing_file(text: str) -> Path:
    if not Path(text).exists() or Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"there is no file {text}")
    return Path(text)


def _separator(text: str) -> str:
    text = "\t" if text in ("tab", r"\t") else text
    if len(text) != 1:
        raise argparse.ArgumentTypeError("must be one character, or 'tab'")
    return text


def _add_file_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading the file")
    group.add_argument(
        "--sep",
        type=_separator,
        help="default: whichever of comma, semicolon and tab the header holds most",
    )
    group.add_argument("--decimal", choices=[".", ","], default=".", metavar="MARK", help=". or ,")
    group.add_argument("--encoding", default="utf-8-sig", help="default: UTF-8")
    group.add_argument(
        "--skip-rows", type=_at_least(0), default=0, metavar="N", help="lines above the header"
    )
    group.add_argument(
        "--no-header", action="store_true", help="name the columns column1, column2, ..."
    )
    group.add_argument("--sheet", metavar="NAME", help="for a workbook that has several")


def _add_study_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("predictors, and how the data were collected")
    group.add_argument("--formula", help='a regression in each component, as "y ~ x"')
    group.add_argument("--weights-formula", metavar="FORMULA", help='covariates, as "~ age + sex"')
    for option, meaning in [
        ("--groups", "rows with one value here share a membership"),
        ("--labels", "known classes; empty where unknown"),
        ("--counts", "how many times each row occurred"),
        ("--errors", "each row's measurement error, as a standard deviation"),
    ]:
        group.add_argument(option, metavar="COLUMN", help=meaning)
    group.add_argument(
        "--censored", nargs=2, metavar=("LOWER", "UPPER"), help="columns that bound each true value"
    )


def _add_model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--column", action="append", default=[], metavar="NAME", help="default: all columns"
    )
    parser.add_argument(
        "--family",
        action="append",
        default=[],
        metavar="NAME",
        help="one family; one per component, as zero,poisson; or, repeated, COLUMN=NAME. "
        "Default: normal for one column and mvnormal for several",
    )
    parser.add_argument("--trials", metavar="N|COLUMN", help="for the binomial family")
    parser.add_argument("--covariance", choices=["full", "diagonal", "spherical"], default="full")
    parser.add_argument(
        "--shared", action="append", metavar="PARAMETER", help="common to all components"
    )
    parser.add_argument(
        "--ordered",
        nargs="?",
        const=True,
        default=False,
        metavar="PARAMETER",
        help="order the components by location, or by the parameter named (w: descending)",
    )
    parser.add_argument("--seed", type=_at_least(0), help="makes the result repeatable")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="default: a new folder under results/"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace results in --out")
    parser.add_argument("--quiet", action="store_true", help="show no progress bar")
    _add_study_options(parser)
    _add_file_options(parser)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pymc-mixtures", description="Bayesian finite mixture models."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    fit = commands.add_parser(
        "fit",
        help="fit a mixture to a file",
        description="Print the posterior, and write a report, memberships, a plot and the fit.",
    )
    predict = commands.add_parser(
        "predict", help="classify new rows", description="Print each row's memberships as CSV."
    )
    compare = commands.add_parser(
        "compare",
        help="compare the marginal and the latent form",
        description="Fit both forms, and compare their costs and their posteriors.",
    )
    predict.add_argument("fit", type=_existing_file, metavar="FIT", help="a saved fit.nc")
    for each in (fit, predict, compare):
        each.add_argument("file", type=_existing_file, metavar="FILE", help="CSV, Excel or Parquet")
    fit.add_argument(
        "-k",
        type=_components,
        required=True,
        help="the number of components; a range to compare, as 1-6; or auto, to infer it",
    )
    fit.add_argument("--form", choices=["marginal", "latent"], default="marginal")
    compare.add_argument("-k", type=_at_least(1), required=True, help="the number of components")
    compare.set_defaults(form="marginal")
    for each in (fit, compare):
        _add_model_options(each)
    predict.add_argument("--out", type=Path, metavar="FILE", help="default: standard output")
    predict.add_argument("--overwrite", action="store_true", help="replace the file --out")
    predict.set_defaults(quiet=True)
    _add_file_options(predict)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    options = _parser().parse_args(arguments)
    options.quiet = options.quiet or not sys.stderr.isatty()
    try:
        from pymc_mixtures.cli import commands

        commands.run(options)
    except BrokenPipeError:  # the reader, such as head, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ValueError, OSError) as error:
        print(f"pymc-mixtures: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("pymc-mixtures: interrupted", file=sys.stderr)
        return _INTERRUPTED
    return 0
