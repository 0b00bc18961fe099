"""The canonical form: no zero weights, no equal copies, and the heaviest component first."""

from dataclasses import replace

import numpy as np

from pymc_mixtures.draws import Draws
from pymc_mixtures.jobs import sample_spec
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.layout import WEIGHTS, Layout
from pymc_mixtures.posterior.components import KINDS, component_problems, some_draws
from pymc_mixtures.posterior.diagnostics import Diagnostics
from pymc_mixtures.posterior.matching import SOURCE
from pymc_mixtures.posterior.record import MixtureRecord, Tables
from pymc_mixtures.posterior.storage import Contents
from pymc_mixtures.posterior.surplus import find_surplus
from pymc_mixtures.settings import Settings
from pymc_mixtures.simulation import Seed, generator
from pymc_mixtures.spec import Spec, default_spec
from pymc_mixtures.subsets import Subset
from pymc_mixtures.symmetry import permute_all


def _refuse_labels(layout: Layout) -> None:
    if layout.study.classes:
        raise ValueError("There is no canonical form with labels, which name the components.")


def canonical_parameters(
    layout: Layout, params: dict[str, Array], tolerance: float
) -> tuple[Layout, dict[str, Array]]:
    """Reduce a mixture whose parameters are known."""
    _refuse_labels(layout)
    if not 0 <= tolerance < params[WEIGHTS].max():
        raise ValueError(f"tolerance must be from 0 to the largest weight; got {tolerance!r}.")
    own: list[list[float]] = [[] for _ in range(layout.k)]
    for name, variable in layout.variables.items():
        for j, value in zip(variable.components, variable.by_component(params[name]), strict=True):
            own[j].extend(np.ravel(value) if name != WEIGHTS else ())
    w = np.zeros(layout.k)
    for j in range(layout.k):
        alike = np.flatnonzero(layout.kinds == layout.kinds[j])
        first = next(i for i in alike if np.allclose(own[i], own[j], rtol=tolerance, atol=0))
        w[first] += params[WEIGHTS][j]
    family = {j: part.family.name for part in layout.parts for j in part.components}
    kept = sorted(
        np.flatnonzero(w > tolerance).tolist(), key=lambda j: (-w[j].round(12), family[j], own[j])
    )
    subset = Subset(layout, kept)
    taken = subset.parameters({name: x[None] for name, x in (params | {WEIGHTS: w}).items()})
    return subset.layout, {name: x[0] for name, x in taken.items()}


def _any_spec(mixture: MixtureRecord) -> Spec:
    """Return a spec with the mixture's likelihood, for checks in which priors play no part."""
    return mixture.spec() or default_spec(mixture.layout, mixture.observations)


def _by_weight(
    draws: Draws, diagnostics: Diagnostics, mixture: MixtureRecord, engine: str
) -> Contents:
    layout, spec, shape = mixture.layout, mixture.spec(), draws.stats["lp"].shape
    order = np.argsort(-draws.parameters(layout)[WEIGHTS].mean(axis=0), kind="stable")
    subset, each = Subset(layout, order), np.broadcast_to(order, (*shape, layout.k))
    stats = permute_all(draws.stats, draws.dims, layout.component_dims, each)
    if not np.array_equal(layout.kinds[order], layout.kinds):
        stats.pop(SOURCE, None)
    draws = replace(
        draws,
        posterior=permute_all(draws.posterior, draws.dims, layout.component_dims, each),
        constant=permute_all(draws.constant, draws.dims, layout.component_dims, order),
        stats=stats,
        coords=draws.coords | subset.layout.coords,
    )
    # Without its ordering, a model keeps its evidence only if the priors treat components alike.
    stands = spec is not None and (spec.exchangeable or not spec.orderings)
    tables = Tables.of(subset.spec(spec)) if spec and stands else None
    mixture = replace(mixture, layout=subset.layout, ordered_by=(), tables=tables)
    # Findings name components by number, so they are made again.
    problems = (
        *(problem for problem in diagnostics.problems if problem.kind not in KINDS),
        *component_problems(_any_spec(mixture), draws.parameters(subset.layout)),
    )
    return Contents(draws.to_tree(), engine, replace(diagnostics, problems=problems), mixture)


def canonical_fit(fit: Contents, mixture: MixtureRecord, seed: Seed) -> Contents:
    """Sample again without any surplus components, and list the rest by descending weight.

    Averaging the draws of two copies would understate their joint spread.
    """
    layout, rng = mixture.layout, generator(seed)
    draws, engine, diagnostics = Draws.from_tree(fit.idata), fit.engine, fit.diagnostics
    _refuse_labels(layout)
    while surplus := find_surplus(_any_spec(mixture), some_draws(draws.parameters(layout))):
        kept = np.setdiff1d(np.arange(layout.k), [each.component for each in surplus])
        if (spec := mixture.spec()) is None:
            raise ValueError(
                f"{len(kept)} of the {layout.k} components would do, but a changed model, or one "
                f"that only NUTS samples, cannot be rebuilt here. Build it with k={len(kept)}."
            )
        chains, length = draws.stats["lp"].shape
        settings = Settings(length, chains=chains)
        draws, diagnostics, mixture = sample_spec(Subset(layout, kept).spec(spec), settings, rng)
        layout, engine = mixture.layout, "compiled"
    return _by_weight(draws, diagnostics, mixture, engine)
