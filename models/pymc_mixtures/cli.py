"""What the command line does. Its arguments are declared in ``pymc_mixtures_command``."""

import itertools
import warnings
from argparse import Namespace
from dataclasses import fields
from pathlib import Path

import matplotlib

from pymc_mixtures.errors import DataError, MixtureWarning
from pymc_mixtures.factories import latent_mixture, marginal_mixture
from pymc_mixtures.fitting import sample
from pymc_mixtures.observations import listing
from pymc_mixtures.posterior.fit import MixtureFit
from pymc_mixtures.tables import Dialect, read_table

MEMBERSHIPS, PLOT, FIT = RESULTS = ("memberships.csv", "plot.png", "fit.nc")


def _check_folder(folder: Path, overwrite: bool) -> None:
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise ValueError(f"--out needs a folder, but {nearest} is a file.")
    if not overwrite and (existing := [name for name in RESULTS if (folder / name).exists()]):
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


def _write_results(fit: MixtureFit, folder: Path) -> None:
    fit.save(folder / FIT)
    probabilities = fit.predict_proba()
    table = probabilities.add_prefix("p_")
    table.insert(0, "component", probabilities.idxmax(axis="columns"))
    table.to_csv(folder / MEMBERSHIPS, float_format="%.10g")
    matplotlib.use("agg")
    fit.plot().savefig(folder / PLOT, dpi=150)


def fit_command(options: Namespace) -> None:
    """Fit a mixture to a file, print the posterior, and write the results."""
    if options.out is not None:
        _check_folder(options.out, options.overwrite)
    dialect = Dialect(**{field.name: getattr(options, field.name) for field in fields(Dialect)})
    data = read_table(options.file, dialect, options.column)
    if data.shape[1] > 1:
        raise DataError(
            f"Normal mixtures take one column. Choose one with --column: {listing(data.columns)}."
        )
    factory = latent_mixture if options.form == "latent" else marginal_mixture
    model = factory(data, options.k, ordered=options.ordered)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", MixtureWarning)  # the printed fit lists them
        fit = sample(model, random_seed=options.seed, progressbar=not options.quiet)
    print(fit)
    folder = options.out or _new_folder(f"{options.file.stem}-k{options.k}")
    folder.mkdir(parents=True, exist_ok=True)
    _write_results(fit, folder)
    print(f"\nWrote {', '.join(RESULTS)} to {folder}")
