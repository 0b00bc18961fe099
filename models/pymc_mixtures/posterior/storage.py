"""A fit as one netCDF file: ArviZ's groups, and a JSON header for the rest."""

import io
import json
import os
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from pymc_mixtures.families import Family
from pymc_mixtures.families.regression import Regression
from pymc_mixtures.families.wrapper import Wrapper
from pymc_mixtures.files import replacing
from pymc_mixtures.layout import Layout, Part
from pymc_mixtures.observations import Observations
from pymc_mixtures.posterior.diagnostics import Diagnostics, Problem
from pymc_mixtures.posterior.record import MixtureRecord, Tables
from pymc_mixtures.priors import TabledPrior
from pymc_mixtures.provenance import GIVEN
from pymc_mixtures.study import Roles, Study
from pymc_mixtures.study_layout import TermChoices, wrapped

FORMAT_VERSION = 1
_VERSION = "pymc_mixtures_format"
_HEADER = "pymc_mixtures_header"
_INDEX, _STUDY = "row_labels", "study_columns"


class Contents(NamedTuple):
    """Everything in a saved fit."""

    idata: xr.DataTree
    engine: str
    diagnostics: Diagnostics
    mixture: MixtureRecord | None


def _as_parquet(frame: pd.DataFrame) -> xr.Dataset:
    """Encode labels as Parquet, which keeps time zones, categories and levels."""
    index = frame.index
    if index.dtype == object and index.nlevels == 1 and "mixed" in index.inferred_type:
        index = index.astype(str)
    frame = frame.set_axis(index.set_names([None] * index.nlevels))
    encoded = frame.set_axis([str(i) for i in range(frame.shape[1])], axis=1).to_parquet(index=True)
    return xr.Dataset({"parquet": ("byte", np.frombuffer(encoded, np.uint8))})


def _from_parquet(group: Any) -> pd.DataFrame:
    return pd.read_parquet(io.BytesIO(np.asarray(group["parquet"]).tobytes()))


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.number) else str(value)


def _label(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


def _term_choices(layout: Layout) -> TermChoices:
    for part in layout.parts:
        family = part.family
        while isinstance(family, Wrapper):
            if isinstance(family, Regression):
                return TermChoices(family.common, family.key)
            family = family.base
    return TermChoices()


def _describe(mixture: MixtureRecord) -> dict[str, Any]:
    layout, rows, tables = mixture.layout, mixture.observations, mixture.tables
    return {
        "form": mixture.form,
        "k": layout.k,
        "parts": [
            {
                "family": part.family.name,
                "options": {
                    f.name: getattr(part.family.unwrapped, f.name)
                    for f in fields(part.family.unwrapped)
                    if f.init
                },
                "columns": part.columns,
                "components": part.components,
                "label": part.label,
            }
            for part in layout.parts
        ],
        "shared": layout.shared,
        "roles": layout.study.roles._asdict(),
        "terms": _term_choices(layout),
        "study_columns": list(layout.study.training.columns),
        "columns": rows.columns,
        "index_names": list(rows.index.names),
        "labelled": rows.labelled,
        "ordered_by": mixture.ordered_by,
        "priors": mixture.priors,
        "modified": mixture.modified,
        "z_has_other_evidence": mixture.z_has_other_evidence,
        "tables": tables
        and {
            "priors": {name: prior.to_json() for name, prior in tables.priors.items()},
            "chains": {name: [x.tolist() for x in each] for name, each in tables.chains.items()},
        },
    }


def _tables(header: dict[str, Any]) -> Tables | None:
    if (saved := header.get("tables")) is None:
        return None
    texts = header["priors"]
    return Tables(
        {name: TabledPrior.from_json(x, texts[name]) for name, x in saved["priors"].items()},
        {name: [np.array(x) for x in each] for name, each in saved["chains"].items()},
    )


class UnknownFamilyError(LookupError):
    """A saved fit uses a family that this process has not defined."""


def _part(saved: dict[str, Any], study: Study, choices: TermChoices) -> Part:
    if (family := Family.by_name.get(saved["family"])) is None:
        raise UnknownFamilyError(saved["family"])
    options = {name: _label(value) for name, value in saved["options"].items()}
    return Part(
        wrapped(family(**options), study, choices),
        tuple(saved["columns"]),
        tuple(saved["components"]),
        saved["label"],
    )


def _restore(header: dict[str, Any], tree: xr.DataTree) -> MixtureRecord:
    columns, values = tuple(map(_label, header["columns"])), np.asarray(tree["observed_data/y"])
    values = values.reshape(len(values), -1)
    if values.shape[1] < len(columns):
        values = np.hstack([values, np.asarray(tree[f"constant_data/{GIVEN}"])])
    index = pd.RangeIndex(len(values))
    if _INDEX in tree:
        index = _from_parquet(tree[_INDEX]).index
    study = Study()
    if _STUDY in tree:
        training = _from_parquet(tree[_STUDY]).set_axis(header["study_columns"], axis=1)
        study = Study(Roles(**header["roles"]), training, header["k"])
    choices = TermChoices(*map(_label, header["terms"]))
    parts = tuple(_part(part, study, choices) for part in header["parts"])
    return MixtureRecord(
        header["form"],
        Layout(header["k"], parts, columns, tuple(header["shared"]), study),
        Observations(
            values,
            columns,
            index.set_names([_label(name) for name in header["index_names"]]),
            header["labelled"],
            study.group_codes(study.training)[1],
        ),
        tuple(header["ordered_by"]),
        header["priors"],
        header["modified"],
        header["z_has_other_evidence"],
        _tables(header),
    )


def _storable(attrs: dict[Any, Any]) -> dict[Any, Any]:
    """NetCDF attributes cannot be booleans, None or dicts, which ArviZ and users may add."""
    return {
        name: json.dumps(value, default=_plain) if isinstance(value, bool | dict | None) else value
        for name, value in attrs.items()
    }


def write(contents: Contents, path: str | os.PathLike[str]) -> None:
    """Write the file whole or not at all."""
    path, (idata, engine, diagnostics, mixture) = Path(path).expanduser(), contents
    tree = idata.copy()
    for node in tree.subtree:
        node.attrs = _storable(node.attrs)
    header = {
        "engine": engine,
        "diagnostics": asdict(diagnostics),
        "mixture": mixture and _describe(mixture),
    }
    tree.attrs |= {_VERSION: FORMAT_VERSION, _HEADER: json.dumps(header, default=_plain)}
    if mixture and not mixture.observations.index.equals(pd.RangeIndex(mixture.observations.n)):
        tree[_INDEX] = _as_parquet(pd.DataFrame(index=mixture.observations.index))
    if mixture and len(mixture.layout.study.training):
        tree[_STUDY] = _as_parquet(mixture.layout.study.training.reset_index(drop=True))
    has_z = "z" in tree["posterior"]
    encoding = {"/posterior": {"z": {"zlib": True, "complevel": 1}}} if has_z else None
    with replacing(path) as partial:
        tree.to_netcdf(partial, engine="h5netcdf", encoding=encoding)


def read(path: str | os.PathLike[str]) -> Contents:
    """Read a file into memory and close it."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    try:
        tree = xr.load_datatree(path, engine="h5netcdf")
    except (OSError, ValueError, KeyError) as error:
        raise ValueError(f"{path} is not a saved fit, or it is cut short or damaged.") from error
    if _VERSION not in tree.attrs:
        raise ValueError(f"{path} is a netCDF file, but not a fit saved by pymc-mixtures.")
    if (version := tree.attrs.pop(_VERSION)) != FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, and this release reads version "
            f"{FORMAT_VERSION}. Upgrade pymc-mixtures."
        )
    try:
        header = json.loads(tree.attrs.pop(_HEADER))
        found = header["diagnostics"]
        found["problems"] = tuple(Problem(**problem) for problem in found["problems"])
        found["notes"] = tuple(found["notes"])
        mixture = header["mixture"] and _restore(header["mixture"], tree)
        tree = tree.drop_nodes([_INDEX, _STUDY], errors="ignore")
        return Contents(tree, header["engine"], Diagnostics(**found), mixture)
    except UnknownFamilyError as error:
        raise ValueError(
            f"{path} uses the family {error.args[0]!r}, which is not built in. Define or "
            "import its class before loading; the file holds no code."
        ) from None
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(
            f"{path} is damaged: its header does not describe a fit ({error})."
        ) from error
