"""What a family declares."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import support_point
from pytensor.tensor import TensorVariable

from pymc_mixtures.kernels.interfaces import log_density_kernel
from pymc_mixtures.kernels.jit import Array, Kernel
from pymc_mixtures.priors import CompiledPrior, Prior
from pymc_mixtures.supports import Support
from pymc_mixtures.symbolic import GRAPH_LOCK, INTERPRETED

FEATURE, FEATURE_BIS, LEVEL = "feature", "feature_bis", "level"
# A Normal narrower than this many rounding steps gains likelihood just by sitting on a step.
NARROWEST = 0.6

type Priors = Mapping[str, Prior | TensorVariable]


@dataclass(frozen=True)
class Parameter:
    """One parameter of a component.

    Parameters
    ----------
    name : str
    support : Support
        ``REAL``, ``POSITIVE`` or ``PROBABILITY`` for a user's own family.
    powers : dict, optional
        Other names for powers of it, such as ``{"variance": 2}``.
    dims : tuple of str, optional
        The dimensions of one component's value.
    ceiling : float, optional
        Where maximum likelihood stops, for a parameter whose maximum can be infinite.
    key : int, optional
        The entry of a vector by which components are ordered.

    Examples
    --------
    >>> scale = pmm.families.Parameter("sigma", pmm.families.POSITIVE, powers={"variance": 2})
    """

    name: str
    support: Support
    powers: Mapping[str, float] = field(default_factory=dict)
    dims: tuple[str, ...] = ()
    ceiling: float = np.inf
    key: int = 0


@dataclass(frozen=True)
class Derived:
    """A quantity reported beside the parameters. ``formula`` takes arrays or PyTensor variables."""

    name: str
    needs: tuple[str, ...]
    formula: Callable[..., Any]
    dims: tuple[str, ...] = ()
    replaces_needs: bool = False


@dataclass(frozen=True)
class Link:
    """How a family takes predictors: ``parameter`` is the inverse link of the linear predictor.

    ``working(family, values)`` puts responses roughly on the link's scale, and ``log_density``
    is a kernel on the blocks that `pymc_mixtures.families.linear_kernels` describes.
    """

    parameter: str
    name: str
    working: Callable[[Any, Array], Array]
    log_density: Kernel
    work: float
    normal_errors: bool = False


@dataclass(frozen=True)
class Kernels:
    """A family's compiled code; `pymc_mixtures.kernels.interfaces` gives the signatures.

    ``work`` is the density's cost on one row, with the Normal's as the unit.
    """

    log_density: Kernel
    accumulate: Kernel | None = None
    n_statistics: int = 0
    maximisers: Mapping[str, Kernel] = field(default_factory=dict)
    augment: Kernel | None = None
    work: float = 1.0


@dataclass(frozen=True)
class Family(ABC):
    """The distribution of one component.

    A family of your own sets ``name``, ``parameters`` and ``location``, and defines
    `distribution` and `default_priors`; also `allows` and ``requirement`` unless every number is
    possible, and ``discrete`` for counts. The other members refine what those imply.

    Methods take the data as a matrix ``values[row, column]`` of the rows that the family allows.

    Examples
    --------
    >>> import pymc as pm
    >>> class HalfNormal(pmm.families.Family):
    ...     name = "half_normal"
    ...     parameters = (pmm.families.Parameter("sigma", pmm.families.POSITIVE),)
    ...     def distribution(self, sigma):
    ...         return pm.HalfNormal.dist(sigma)
    ...     def default_priors(self, values):
    ...         return {"sigma": pm.HalfNormal.dist(3 * values.std())}
    ...     def allows(self, values):
    ...         return values >= 0
    >>> pmm.marginal_mixture([0.1, 0.3, 2.0, 9.0], k=2, family=HalfNormal()).free_RVs
    [w, sigma]
    """

    name: ClassVar[str]
    discrete: ClassVar[bool] = False
    multivariate: ClassVar[bool] = False
    requirement: ClassVar[str] = "numbers"
    link: ClassVar[Link | None] = None
    # Whether its densities can be held against the data's resolution to detect a collapse.
    density_is_comparable: ClassVar[bool] = True
    by_name: ClassVar[dict[str, type["Family"]]] = {}

    def __init_subclass__(cls) -> None:
        # A saved fit names its families, so that loading it imports and runs nothing.
        if "name" in vars(cls):
            known = Family.by_name.get(cls.name)
            if known is not None and known.__module__.startswith(f"{__package__}."):
                raise TypeError(f"{cls.name!r} is a built-in family's name. Choose another.")
            Family.by_name[cls.name] = cls

    @property
    @abstractmethod
    def parameters(self) -> tuple[Parameter, ...]:
        """A component's parameters."""

    @property
    def location(self) -> str | None:
        """The parameter, or power of one, by which ``ordered=True`` orders components."""
        return None

    @property
    def derived(self) -> tuple[Derived, ...]:
        """What is reported beside the parameters."""
        return ()

    @abstractmethod
    def distribution(self, **params: Any) -> TensorVariable:
        """Return the unnamed PyMC distribution with these parameters and `given` values."""

    @abstractmethod
    def default_priors(self, values: Array) -> Priors:
        """Return a prior for each parameter that follows the data's units."""

    def allows(self, values: Array) -> Array:
        """Mark the rows that the family can produce, in an array with one entry per row."""
        return np.ones(len(values), dtype=bool)

    def preset_priors(self, preset: str, values: Array) -> Priors | None:
        """Return the priors published under a name, if there are any."""
        return None

    # What depends on the data's shape and labels.

    def parameterised_by(self, names: Collection[str]) -> Self:
        """Return the variant of the family that has the parameters which a user has named."""
        return self

    def with_columns(self) -> tuple[Self, dict[Hashable, Any]]:
        """Return the family with per-row options replaced by column names, and those columns."""
        return self, {}

    def for_data(self, frame: pd.DataFrame) -> Self:
        """Return the family with options that were left open taken from its columns."""
        return self

    def for_parameters(self, params: Mapping[str, Any]) -> Self:
        """Return the family with options that were left open taken from known parameters."""
        return self

    @property
    def n_columns(self) -> int:
        """The number of columns that it describes."""
        return 1

    @property
    def level_names(self) -> tuple[Any, ...] | None:
        """The labels that its column holds in place of numbers, if it does."""
        return None

    @property
    def n_coefficients(self) -> int:
        """The number of regression coefficients in a component."""
        return 0

    @property
    def unwrapped(self) -> "Family":
        """The family as the user gave it, before any predictors, errors or censoring."""
        return self

    def coords(self, dim: str) -> list[Any]:
        """Return the labels along one of its parameters' dimensions, other than its columns."""
        levels = list(self.level_names or ())
        return levels if {type(level) for level in levels} <= {int, float} else [*map(str, levels)]

    @property
    def given_columns(self) -> tuple[Hashable, ...]:
        """Columns that it reads but does not describe; in ``values`` they follow its own."""
        return ()

    def given(self, values: Any) -> dict[str, Any]:
        """Return the arguments of `distribution` that come from each row of the data."""
        return {}

    def check(self, frame: pd.DataFrame, k: int) -> None:
        """Refuse columns that cannot support ``k`` such components."""
        return

    # What the compiled engine and EM use.

    @property
    def kernels(self) -> Kernels:
        """The compiled code; by default PyTensor's translation of `distribution`."""
        with GRAPH_LOCK:
            return _translated(self)

    @property
    def integrates_missing_cells(self) -> bool:
        """Whether the kernels take rows in which only some of the family's cells are NaN."""
        return False

    def prepare(self, values: Array) -> Array:
        """Return the columns, as ``[column, row]``, that the kernels read."""
        return values.T

    def conjugate_update(self, parameter: str, prior: CompiledPrior) -> Kernel | None:
        """Return the exact update under a prior; without one the engine slice-samples."""
        return None

    def features(self, values: Array) -> Array:
        """Return coordinates ``[row, feature]`` in which rows of one component lie close."""
        return values

    def guess(self, values: Array, shares: Array) -> dict[str, Any]:
        """Return rough parameters ``[..., component]`` for weights ``shares[..., row]``.

        Parameters that it leaves out start at one.
        """
        if len(self.kernels.maximisers) == len(self.parameters):
            return {}
        priors = self.default_priors(values)
        return {
            name: support_point(prior).eval(mode=INTERPRETED)
            for name, prior in priors.items()
            if isinstance(prior, TensorVariable)
        }

    def floors(self, resolutions: Array) -> dict[str, Any]:
        """Return the values below which a parameter describes ties and not spread."""
        return {}

    def widths(self, **params: Array) -> Array | None:
        """Return roughly each component's standard deviation in each column, if it can shrink."""
        return None

    def position(self, **params: Array) -> Array | None:
        """Return what to list components by, if not by the ``location`` parameter."""
        return None

    def mean(self, **params: Any) -> Any:
        """Return the mean, for parameters and `given` values that broadcast."""
        return self.moments(**params)[0]

    def moments(self, **params: Array) -> tuple[Any, Any, Any, Any]:
        """Return the mean, variance, skewness and excess kurtosis."""
        raise NotImplementedError(f"The {self.name} family does not declare its moments.")


def last_size(params: Mapping[str, Any], name: str) -> int:
    """Return the length of a known vector parameter."""
    if name not in params or not np.ndim(params[name]):
        raise ValueError(f"MixtureDistribution needs {name}, with a vector for each component.")
    return int(np.shape(params[name])[-1])


@dataclass(frozen=True)
class MultivariateFamily(Family):
    """A family for ``d`` columns together, whose first parameter has one entry for each."""

    d: int = field(default=0, kw_only=True, repr=False)

    multivariate = True

    def for_data(self, frame: pd.DataFrame) -> Self:
        return replace(self, d=frame.shape[1])

    def for_parameters(self, params: Mapping[str, Any]) -> Self:
        return replace(self, d=last_size(params, self.parameters[0].name))

    @property
    def n_columns(self) -> int:
        return self.d


@cache
def _translated(family: Family) -> Kernels:
    block, theta = pt.dmatrix(), pt.dvector()
    params, at = {}, 0
    for parameter in family.parameters:
        size = len(family.coords(parameter.dims[0])) if parameter.dims else 1
        stored = theta[at : at + size] if parameter.dims else theta[at]
        params[parameter.name], at = parameter.support.unpack(stored), at + size
    dist = family.distribution(**params, **family.given(block.T))
    if dist.owner.op.ndim_supp or family.discrete == (dist.type.numpy_dtype.kind == "f"):
        raise TypeError(
            f"The {family.name} family's distribution must describe one number, and the family "
            "must set discrete = True exactly when that is a whole number."
        )
    log_densities = pm.logp(dist, block[0].astype(dist.dtype))
    on_rows = pm.compile([block, theta], log_densities, mode="NUMBA").vm.jit_fn

    def log_density(block: Array, params: Array, out: Array) -> None:
        for j in range(params.shape[0]):
            (result,) = on_rows(block, params[j])
            for i in range(result.size):
                out[j, i] += result[i]

    return Kernels(log_density_kernel(log_density, generated=True), work=20.0)
