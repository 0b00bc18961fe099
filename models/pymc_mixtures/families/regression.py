"""Regression components: a family whose location is a function of predictors, through a link."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable
from scipy import special

from pymc_mixtures.families import linear_kernels
from pymc_mixtures.families.base import Derived, Kernels, Link, Parameter, Priors
from pymc_mixtures.families.wrapper import Wrapper
from pymc_mixtures.kernels import priors
from pymc_mixtures.kernels.jit import Array, Kernel
from pymc_mixtures.priors import CompiledPrior, GivenPrior
from pymc_mixtures.supports import Whitened
from pymc_mixtures.symbolic import columns_at

OFFSET, TERM_PREFIX = ":offset", ":x:"
COEF, OWN, SHARED, TERM = "coef", "coef_own", "coef_shared", "term"
# On a log or logit scale, one standard deviation of a predictor seldom moves a response further.
_LINKED_SCALE = 2.5
_INVERSES = {"identity": lambda x: x, "log": np.exp, "logit": special.expit}
_SYMBOLIC_INVERSES = {"identity": lambda x: x, "log": pt.exp, "logit": pt.sigmoid}


@dataclass(frozen=True)
class Regression(Wrapper):
    """``base`` with its location replaced by link^-1(offset + x . coef).

    ``common`` names the terms that all components share, and ``key`` the one that orders them.
    ``design`` is the training data's, from which the kernels' whitened coordinates come.
    """

    terms: tuple[str, ...]
    common: tuple[str, ...]
    key: str | None
    design: Array = field(compare=False, repr=False)
    # Stands for the design when compiled code is looked up by family.
    fingerprint: int = field(default=0, repr=False)

    @property
    def _link(self) -> Link:
        assert self.base.link is not None
        return self.base.link

    @property
    def added_columns(self) -> tuple[Hashable, ...]:
        return (OFFSET, *(TERM_PREFIX + term for term in self.terms))

    @property
    def n_coefficients(self) -> int:
        return len(self.terms)

    @cached_property
    def blocks(self) -> dict[str, list[int]]:
        """The variables that hold coefficients, with the positions of their terms."""
        own = [i for i, term in enumerate(self.terms) if term not in self.common]
        shared = [i for i, term in enumerate(self.terms) if term in self.common]
        named = {OWN: own, SHARED: shared} if shared else {COEF: own}
        return {name: positions for name, positions in named.items() if positions}

    def coords(self, dim: str) -> list[Any]:
        positions = self.blocks.get(dim.replace(TERM, COEF), range(len(self.terms)))
        return [self.terms[i] for i in positions]

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        coefficients = []
        for name, positions in self.blocks.items():
            key = next((at for at, i in enumerate(positions) if self.terms[i] == self.key), 0)
            support = Whitened.for_design(self.design[:, positions], key)
            coefficients.append(Parameter(name, support, dims=(name.replace(COEF, TERM),), key=key))
        others = (p for p in self.base.parameters if p.name != self._link.parameter)
        return (*coefficients, *others)

    @property
    def location(self) -> str | None:
        return next((name for name in self.blocks if name != SHARED), None)

    def _in_term_order(self, *blocks: Any) -> Any:
        places = (np.eye(len(self.terms))[positions] for positions in self.blocks.values())
        return sum(block @ place for block, place in zip(blocks, places, strict=True))

    @property
    def derived(self) -> tuple[Derived, ...]:
        gathered = Derived(
            COEF, tuple(self.blocks), self._in_term_order, (TERM,), replaces_needs=True
        )
        return (gathered,) if self.common else ()

    def given(self, values: Any) -> dict[str, Any]:
        inner, added = self.split(values)
        return self.base.given(inner) | {"offset": added[..., 0], "x": added[..., 1:]}

    def _base_params(self, params: dict[str, Any], inverses: dict[str, Any]) -> dict[str, Any]:
        x, eta = params.pop("x"), params.pop("offset")
        for name, positions in self.blocks.items():
            eta = eta + (columns_at(x, positions) * params.pop(name)).sum(axis=-1)
        return params | {self._link.parameter: inverses[self._link.name](eta)}

    def distribution(self, **params: Any) -> TensorVariable:
        return self.base.distribution(**self._base_params(params, _SYMBOLIC_INVERSES))

    def mean(self, **params: Any) -> Any:
        return self.base.mean(**self._base_params(params, _INVERSES))

    def position(self, **params: Array) -> Array:
        """Return the linear predictor at the training data's mean."""
        centre = self.design.mean(axis=0)
        return np.sum(
            [params[name] @ centre[positions] for name, positions in self.blocks.items()], axis=0
        )

    def _working(self, values: Array) -> Array:
        """Return the responses on the link's scale, less the offset."""
        inner, added = self.split(values)
        return self._link.working(self.base, inner) - added[:, 0]

    def default_priors(self, values: Array) -> Priors:
        working, x = self._working(values), self.split(values)[1][:, 1:]
        centre, span = (working.min() + working.max()) / 2, np.ptp(working)
        if self._link.name != "identity":
            span = max(span, _LINKED_SCALE)
        constant = np.ptp(x, axis=0) == 0
        means = np.zeros(len(self.terms))
        if constant.any():
            reach = span if self._link.name == "identity" else _LINKED_SCALE
            sds = reach / np.where(constant, np.inf, x.std(axis=0))
            # The intercept is the line's height at zero, which may be far from the data.
            means[constant] = centre / x[0, constant]
            sds[constant] = np.hypot(span, np.linalg.norm(sds * x.mean(axis=0))) / np.abs(
                x[0, constant]
            )
        else:
            sds = (span + abs(centre)) / np.sqrt((x**2).mean(axis=0))
        own = {n: GivenPrior.of(pm.Normal, means[at], sds[at]) for n, at in self.blocks.items()}
        return {**super().default_priors(values), **own}

    @property
    def kernels(self) -> Kernels:
        q, link = len(self.terms), self._link
        work = link.work + 0.15 * q
        if not link.normal_errors:
            return Kernels(link.log_density, work=work)
        maximisers = dict.fromkeys(self.blocks, linear_kernels.maximise_coefficients)
        maximisers["sigma"] = linear_kernels.maximise_sigma
        return Kernels(
            link.log_density, linear_kernels.accumulate, 2 + 2 * q + q * q, maximisers, work=work
        )

    def _whitened(self, values: Array) -> Array:
        x = self.split(values)[1][:, 1:]
        pairs = zip(self.parameters, self.blocks.values(), strict=False)
        return np.hstack([x[:, at] @ p.support.unpack(np.eye(len(at))).T for p, at in pairs])

    def prepare(self, values: Array) -> Array:
        inner, added = self.split(values)
        return np.vstack([self.base.prepare(inner), added[:, 0], self._whitened(values).T])

    def conjugate_update(self, parameter: str, prior: CompiledPrior) -> Kernel | None:
        if not self._link.normal_errors:
            return None
        if prior.density is priors.linear_normal:
            return linear_kernels.draw_coefficients
        return linear_kernels.draw_sigma if parameter == "sigma" and prior.is_gamma_on(-2) else None

    def features(self, values: Array) -> Array:
        """Return residuals from one line and, for lines that cross, their products with x."""
        x, working = self._whitened(values), self._working(values)
        residuals = working - x @ np.linalg.lstsq(x, working)[0]
        centred = self.split(values)[1][:, 1:] - self.design.mean(axis=0)
        varying = centred[:, centred.any(axis=0)][:, :3]
        return residuals[:, None] * np.hstack([np.ones((len(x), 2)), varying])

    def guess(self, values: Array, shares: Array) -> dict[str, Any]:
        """Fit weighted least squares on the link's scale, drawn slightly to the overall line."""
        x, working = self._whitened(values), self._working(values)
        weights = shares + 1e-6 * shares.mean()
        weighted = weights[..., None, :] * x.T
        fitted = np.linalg.solve(
            weighted @ x + 1e-9 * np.eye(x.shape[1]), (weighted @ working)[..., None]
        )[..., 0]
        squares = (weights * (working - fitted @ x.T) ** 2).sum(axis=-1) / weights.sum(axis=-1)
        variance = squares + 1e-6 * working.var()
        guesses: dict[str, Any] = {
            "sigma": np.sqrt(variance),
            "alpha": np.minimum(1 / variance, 50),
            "nu": 8.0,
        }
        ends = np.cumsum([len(at) for at in self.blocks.values()])
        for parameter, block in zip(
            self.parameters, np.split(fitted, ends[:-1], axis=-1), strict=False
        ):
            guesses[parameter.name] = parameter.support.unpack(block)
        return guesses

    def floors(self, resolutions: Array) -> dict[str, Any]:
        # Only a family on the whole line has its sigma in the data's units.
        on_whole_line = not self.discrete and np.all(self.base.allows(-np.ones((1, 1))))
        return super().floors(resolutions) if on_whole_line else {"sigma": 1e-6}
