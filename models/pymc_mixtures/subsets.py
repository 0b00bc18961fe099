"""Some of a mixture's components, in any order, as a mixture of its own."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from pymc_mixtures.families.weights import SLOPES
from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.layout import WEIGHTS, Layout, Variable
from pymc_mixtures.observations import Observations
from pymc_mixtures.priors import Prior, TabledPrior
from pymc_mixtures.spec import Spec
from pymc_mixtures.study import WEIGHTS_TERM


class Subset:
    """Component j of ``layout`` is component ``kept[j]`` of ``whole``.

    Components with known labels must keep their numbers.
    """

    def __init__(self, whole: Layout, kept: Sequence[int] | Array) -> None:
        self.whole, self.kept = whole, np.asarray(kept)
        k, study, columns = len(self.kept), whole.study, whole.columns
        self._sources = [p for p in whole.parts if np.isin(self.kept, p.components).any()]
        alone = whole.split_by_component and len(self._sources) == 1
        parts = tuple(
            replace(
                part,
                components=tuple(np.flatnonzero(np.isin(self.kept, part.components)).tolist()),
                label="" if alone else part.label,
            )
            for part in self._sources
        )
        if k == 1:  # one component needs no covariates for its weight
            columns = tuple(name for name in columns if not str(name).startswith(WEIGHTS_TERM))
        if k == 1 or study.classes:
            study = replace(study, k=k)
        self.layout = Layout(k, parts, columns, (), study)
        shared = tuple(new.name for new, old, _ in self._variables() if old.shared)
        self.layout = replace(self.layout, shared=shared)

    def _variables(self) -> Iterator[tuple[Variable, Variable, Array]]:
        """Pair each new variable with its source, and its components' positions in that."""
        sources = (self.whole.terms[0], *self._sources)
        for part, source in zip(self.layout.terms, sources, strict=False):
            old = self.whole.variables_of(source)
            positions = np.searchsorted(source.components, self.kept[list(part.components)])
            for name, variable in self.layout.variables_of(part).items():
                yield variable, old[name], positions

    def parameters(self, params: Mapping[str, Array]) -> dict[str, Array]:
        """Take parameters that have one leading axis of draws, and renormalise the weights."""
        taken = {
            new.name: params[old.name] if old.shared else params[old.name][:, positions]
            for new, old, positions in self._variables()
        }
        taken[WEIGHTS] = taken[WEIGHTS] / taken[WEIGHTS].sum(axis=1, keepdims=True)
        if SLOPES in taken:
            taken[SLOPES] = taken[SLOPES] - taken[SLOPES].mean(axis=1, keepdims=True)
        return taken

    def observations(self, rows: Observations) -> Observations:
        """Leave out the columns that are no longer read."""
        if (columns := self.layout.columns) == self.whole.columns:
            return rows
        values = rows.values[:, [self.whole.columns.index(name) for name in columns]]
        return replace(rows, values=values, columns=columns)

    def spec(self, whole: Spec) -> Spec:
        """Return the unordered model in which each component keeps its prior."""
        priors: dict[str, Prior] = {}
        for new, old, positions in self._variables():
            prior = TabledPrior.of(whole.priors[old.name], old.shape)
            priors[new.name] = prior if old.shared else prior.taking(positions)
        return Spec(
            whole.form, self.observations(whole.observations), self.layout, priors, {}, priors
        )
