"""The table that summarises a posterior."""

from itertools import product
from typing import Any

import arviz_stats
import numpy as np
import pandas as pd
import xarray as xr

from pymc_mixtures.posterior.record import MixtureRecord
from pymc_mixtures.reports import angles, reports


def _shown(names: list[str], mixture: MixtureRecord) -> list[str]:
    """Put gathered variables in their sources' place, and leave derived matrices out."""
    for report in reports(mixture.layout):
        if report.name in names and report.gathers:
            place = dict.fromkeys(report.gathers, report.name)
            names = list(dict.fromkeys(place.get(name, name) for name in names))
        elif report.name in names and len(report.dims) > 1:
            names.remove(report.name)
    return names


def _summarised(idata: xr.DataTree, mixture: MixtureRecord | None) -> tuple[xr.Dataset, list[str]]:
    """Return the posterior with angles about their mean direction, and the variables to show."""
    posterior = idata["posterior"].to_dataset()
    names = [str(name) for name in posterior.data_vars if name != "z"] or ["z"]
    if mixture is None:
        return posterior, names
    for name, circle in angles(mixture.layout).items():
        if name in posterior:
            posterior[name] = posterior[name].copy(data=circle.comparable(posterior[name].values))
    return posterior, _shown(names, mixture)


def summarise(idata: xr.DataTree, mixture: MixtureRecord | None, options: dict[str, Any]) -> Any:
    """Return `arviz.summary` of everything but the indicators."""
    posterior, names = _summarised(idata, mixture)
    with np.errstate(invalid="ignore", divide="ignore"):  # R-hat of a constant
        table = arviz_stats.summary(posterior, **{"var_names": names, "round_to": "none"} | options)
    table.attrs["missing_cells"] = mixture.missing_cells if mixture else 0
    return table


def plain_statistics(idata: xr.DataTree, mixture: MixtureRecord) -> dict[str, Any]:
    """Return the first columns of `summarise`, which takes as long as a small fit."""
    (posterior, names), labels = _summarised(idata, mixture), []
    for name in names:
        axes = (posterior.indexes[dim] for dim in posterior.variables[name].dims[2:])
        labels += [f"{name}[{', '.join(map(str, at))}]" if at else name for at in product(*axes)]
    size = posterior.sizes["chain"] * posterior.sizes["draw"]
    draws = np.vstack([posterior.variables[name].values.reshape(size, -1).T for name in names])
    lower, upper = np.quantile(draws, [0.055, 0.945], axis=1)
    moments = {"mean": draws.mean(axis=1), "sd": draws.std(axis=1, ddof=1)}
    return {"parameter": labels, **moments, "eti89_lb": lower, "eti89_ub": upper}


def to_precision(table: pd.DataFrame) -> pd.DataFrame:
    """Write each row to the second significant digit of its standard deviation."""

    def formatted(row: pd.Series) -> pd.Series:
        last = np.floor(np.log10(row["sd"])) - 1 if 0 < row["sd"] < np.inf else -3
        if -6 <= last <= 3:
            return row.map(lambda value: f"{value:.{max(0, -int(last))}f}")
        digits = np.clip(np.floor(np.log10(row.abs().clip(lower=1e-300))) - last, 1, 15)
        return row.combine(digits.fillna(1), lambda value, places: f"{value:.{int(places)}e}")

    return table.apply(formatted, axis="columns")
