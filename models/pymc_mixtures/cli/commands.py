"""The commands."""

import sys
import warnings
from argparse import Namespace
from typing import Any

import matplotlib

from pymc_mixtures.cli import outputs
from pymc_mixtures.cli.inputs import new_rows_for, recipe_of
from pymc_mixtures.cli.report import report
from pymc_mixtures.cli.tables import PARQUET, WORKBOOKS
from pymc_mixtures.errors import MixtureWarning
from pymc_mixtures.files import replacing
from pymc_mixtures.fitting import sample
from pymc_mixtures.posterior.fit import MixtureFit, load
from pymc_mixtures.selection.forms import compare_forms
from pymc_mixtures.selection.infer import KPosterior, infer_k
from pymc_mixtures.selection.recipe import Recipe
from pymc_mixtures.selection.select import KSelection, select_k

_FIT_FILES = ("report.html", "memberships.csv", "plot.png", "fit.nc")
_CHOICE_FILES = ("choice_of_k.csv", "choice_of_k.png")
_COMPARISON_FILES = ("comparison.csv", "comparison.png")


def _running(options: Namespace) -> dict[str, Any]:
    return {"random_seed": options.seed, "progressbar": not options.quiet}


def _fitted(
    recipe: Recipe, options: Namespace
) -> tuple[MixtureFit, KSelection | KPosterior | None]:
    """Return the fit, after printing how its K was chosen if it was."""
    given = {"form": recipe.form, **_running(options), **recipe.options}
    if options.k == "auto":
        inferred = infer_k(recipe.data, recipe.family, **given)
        print(inferred, end="\n\n")
        return inferred.fit(**_running(options)), inferred
    if isinstance(options.k, range):
        selection = select_k(recipe.data, options.k, recipe.family, **given)
        print(selection, end="\n\n")
        if selection.best_k is None:
            raise ValueError("No K converged, so none is recommended. Fit a single K.")
        return selection.fits[selection.best_k], selection
    return sample(recipe.exactly(options.k), **_running(options)), None


def _fit(options: Namespace) -> None:
    outputs.check_folder(options.out, (*_FIT_FILES, *_CHOICE_FILES), options.overwrite)
    fit, choice = _fitted(recipe_of(options), options)
    print(fit)
    writers: list[outputs.Writer] = [
        lambda path: path.write_text(report(options.file.name, fit, choice), encoding="utf-8"),
        outputs.as_csv(outputs.membership_table(fit.predict_proba())),
        outputs.as_png(fit.plot),
        fit.save,
    ]
    if choice is not None:
        writers += [outputs.as_csv(choice.table), outputs.as_png(choice.plot)]
    files = dict(zip((*_FIT_FILES, *_CHOICE_FILES), writers, strict=False))
    # Another run may have written there in the meantime.
    outputs.check_folder(options.out, files, options.overwrite)
    folder = options.out or outputs.new_folder(f"{options.file.stem}-k{fit.mixture.layout.k}")
    outputs.write_all(folder, files, outdated=_CHOICE_FILES)


def _predict(options: Namespace) -> None:
    if options.out is not None and options.out.suffix.lower() in (*PARQUET, *WORKBOOKS):
        raise ValueError(f"--out is written as CSV, so it cannot be a {options.out.suffix} file.")
    if options.out is not None and options.out.exists():
        if any(map(options.out.samefile, (options.file, options.fit))):
            raise ValueError(f"--out would replace the input {options.out}.")
        if not options.overwrite:
            raise ValueError(f"{options.out} exists. Choose another --out, or pass --overwrite.")
    fit = load(options.fit)
    probabilities = fit.predict_proba(new_rows_for(fit.mixture.layout, options))
    write = outputs.as_csv(outputs.membership_table(probabilities))
    if options.out is None:
        write(sys.stdout)
    else:
        with replacing(options.out) as path:
            write(path)


def _compare(options: Namespace) -> None:
    outputs.check_folder(options.out, _COMPARISON_FILES, options.overwrite)
    recipe = recipe_of(options)
    given = _running(options) | recipe.options
    comparison = compare_forms(recipe.data, options.k, recipe.family, **given)
    print(comparison)
    for name, fit in comparison.fits.items():
        for problem in fit.diagnostics.problems:
            print(f"In the fit '{name}', {problem}")
    writers = outputs.as_csv(comparison.table.rename_axis("fit")), outputs.as_png(comparison.plot)
    folder = options.out or outputs.new_folder(f"{options.file.stem}-k{options.k}-forms")
    outputs.write_all(folder, dict(zip(_COMPARISON_FILES, writers, strict=True)))


def run(options: Namespace) -> None:
    """Carry out the command that the options name."""
    matplotlib.use("agg")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", MixtureWarning)  # the printed results list them
        {"fit": _fit, "predict": _predict, "compare": _compare}[options.command](options)
