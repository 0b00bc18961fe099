"""What the command line does. Its arguments are declared in ``pymc_mixtures_command``."""

import itertools
import warnings
from argparse import Namespace
from dataclasses import fields
from pathlib import Path
from typing import Any

import matplotlib

from pymc_mixtures import formulas
from pymc_mixtures.errors import MixtureWarning
from pymc_mixtures.families import Binomial, Family, MvNormal
from pymc_mixtures.fitting import sample
from pymc_mixtures.posterior.fit import MixtureFit
from pymc_mixtures.selection.infer import KPosterior, infer_k
from pymc_mixtures.selection.recipe import Recipe
from pymc_mixtures.selection.select import KSelection, select_k
from pymc_mixtures.structure import Families, as_family, families_in
from pymc_mixtures.study import ROLE_ARGUMENTS
from pymc_mixtures.tables import Dialect, read_table

MEMBERSHIPS, PLOT, FIT = RESULTS = ("memberships.csv", "plot.png", "fit.nc")
CHOICE_TABLE, CHOICE_PLOT = CHOICE_RESULTS = ("choice_of_k.csv", "choice_of_k.png")

type Choice = KSelection | KPosterior


def _check_folder(folder: Path, overwrite: bool) -> None:
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise ValueError(f"--out needs a folder, but {nearest} is a file.")
    if not overwrite and (
        existing := [name for name in (*RESULTS, *CHOICE_RESULTS) if (folder / name).exists()]
    ):
        raise ValueError(
            f"{folder} already holds {', '.join(existing)}. Choose another --out, or pass "
            "--overwrite."
        )


def _new_folder(name: str) -> Path:
    """Create the first of results/NAME, results/NAME-2, ... that does not exist."""
    for number in itertools.count(1):
        folder = Path("results", name if number == 1 else f"{name}-{number}")
        try:
            folder.mkdir(parents=True)
            break
        except FileExistsError:
            continue
    return folder


def _as_text(label: Any) -> Any:
    """Keep a spreadsheet from reading a user's label as a formula, and drop a number's '.0'."""
    if isinstance(label, float) and label.is_integer():
        return int(label)
    return f"'{label}" if isinstance(label, str) and label.startswith(tuple("=+-@\t\r")) else label


def _write_results(fit: MixtureFit, choice: Choice | None, folder: Path) -> tuple[str, ...]:
    fit.save(folder / FIT)
    probabilities = fit.predict_proba()
    table = probabilities.add_prefix("p_")
    table.insert(0, "component", probabilities.idxmax(axis="columns"))
    table = table.rename(index=_as_text).rename_axis(index=_as_text(table.index.name))
    table["component"] = table["component"].map(_as_text)
    table.to_csv(folder / MEMBERSHIPS, float_format="%.10g")
    matplotlib.use("agg")
    fit.plot().savefig(folder / PLOT, dpi=150)
    if choice is None:
        for name in CHOICE_RESULTS:  # those of a run that this one overwrites
            (folder / name).unlink(missing_ok=True)
        return RESULTS
    choice.table.to_csv(folder / CHOICE_TABLE, float_format="%.10g")
    choice.plot().savefig(folder / CHOICE_PLOT, dpi=150)
    return *RESULTS, *CHOICE_RESULTS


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


def _fit(recipe: Recipe, options: Namespace) -> tuple[MixtureFit, Choice | None]:
    """Return the fit, after printing how its K was chosen if it was."""
    run: dict[str, Any] = {"random_seed": options.seed, "progressbar": not options.quiet}
    given = {"form": recipe.form, **run, **recipe.options}
    if options.k == "auto":
        inferred = infer_k(recipe.data, recipe.family, **given)
        print(inferred, end="\n\n")
        return inferred.fit(**run), inferred
    if isinstance(options.k, range):
        selection = select_k(recipe.data, options.k, recipe.family, **given)
        print(selection, end="\n\n")
        if selection.best_k is None:
            raise ValueError("No K converged, so none is recommended. Fit a single K.")
        return selection.fits[selection.best_k], selection
    return sample(recipe.exactly(options.k), **run), None


def fit_command(options: Namespace) -> None:
    """Fit a mixture to a file, print the posterior, and write the results."""
    if options.out is not None:
        _check_folder(options.out, options.overwrite)
    dialect = Dialect(**{field.name: getattr(options, field.name) for field in fields(Dialect)})
    family, columns = _family_and_columns(options)
    roles = {role: getattr(options, role) for role in ROLE_ARGUMENTS}
    columns = _with_study_columns(columns, family, roles)
    data = read_table(options.file, dialect, columns, [options.groups, options.labels])
    model_options = {"ordered": options.ordered, "shared": options.shared, **roles}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", MixtureWarning)  # the printed results list them
        fit, choice = _fit(Recipe(data, family, None, options.form, model_options), options)
    print(fit)
    folder = options.out or _new_folder(f"{options.file.stem}-k{fit.mixture.layout.k}")
    folder.mkdir(parents=True, exist_ok=True)
    written = _write_results(fit, choice, folder)
    print(f"\nWrote {', '.join(written)} to {folder}")
