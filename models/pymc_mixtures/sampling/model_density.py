"""Questions about a changed model that only its own density can answer."""

from itertools import combinations

import numpy as np
import pymc as pm
from pymc.initial_point import make_initial_point_fn
from pymc.model.transform.conditioning import remove_value_transforms

from pymc_mixtures.kernels.jit import Array
from pymc_mixtures.layout import Layout
from pymc_mixtures.sampling.initvals import Point
from pymc_mixtures.symbolic import INTERPRETED
from pymc_mixtures.symmetry import permute_all, symmetry_classes

_EQUAL = 1e-6
_RIVAL_WINDOW = 4.0  # in log density: about 2% of the mass


class ModelDensity:
    """A model's joint log density at points in the variables' own units."""

    def __init__(self, model: pm.Model) -> None:
        self._logp = remove_value_transforms(model).compile_logp(mode=INTERPRETED)
        self._defaults = make_initial_point_fn(model=model, return_transformed=False)(0)

    def __call__(self, point: Point) -> float:
        """Evaluate a point; variables left out stand at the model's own starting values."""
        full = {
            name: np.asarray(point.get(name, default), default.dtype)
            for name, default in self._defaults.items()
        }
        with np.errstate(all="ignore"):
            return float(np.nan_to_num(self._logp(full), nan=-np.inf, neginf=-np.inf))


class MixtureDensity(ModelDensity):
    """The same for a model that has a factory's components."""

    def __init__(self, model: pm.Model, layout: Layout) -> None:
        super().__init__(model)
        self.layout = layout
        self._dims = {
            name: tuple(model.named_vars_to_dims.get(name, ())) for name in self._defaults
        }

    def _traded(self, point: Point, first: int, second: int) -> Point:
        order = np.arange(self.layout.k)
        order[[first, second]] = second, first
        return permute_all(point, self._dims, self.layout.component_dims, order)

    def labellings(self, point: Point) -> list[Point]:
        """Return the best labelling, then others that differ from it and come close."""
        kinds, height = self.layout.kinds, self(point)
        pairs = [(i, j) for i, j in combinations(range(kinds.size), 2) if kinds[i] == kinds[j]]
        while True:
            neighbours = [self._traded(point, *pair) for pair in pairs]
            losses = [height - self(neighbour) for neighbour in neighbours]
            if not any(loss < -_EQUAL for loss in losses):
                rivals = zip(neighbours, losses, strict=True)
                return [point, *(x for x, loss in rivals if _EQUAL < loss < _RIVAL_WINDOW)]
            point = neighbours[np.nanargmin(losses)]
            height = self(point)

    def classes(self, points: list[Point]) -> Array:
        """Group the components that can trade labels at every one of these points."""
        heights = [self(point) for point in points]

        def alike(first: int, second: int) -> bool:
            traded = [self(self._traded(point, first, second)) for point in points]
            return np.allclose(heights, traded, rtol=1e-11, atol=1e-7)

        return symmetry_classes(self.layout.kinds, alike)
