"""Which components may trade labels, and how draws follow when they do."""

from collections.abc import Callable, Mapping

import numpy as np

from pymc_mixtures.kernels.jit import Array


def symmetry_classes(kinds: Array, alike: Callable[[int, int], bool]) -> Array:
    """Label each component with the first one of its kind that it can be exchanged with.

    ``alike(i, j)`` tells whether swapping i and j changes nothing. That relation is transitive,
    so one member of each class is enough to test against.
    """
    classes: list[int] = []
    for j, kind in enumerate(kinds):
        firsts = (i for i in sorted(set(classes)) if kinds[i] == kind)
        classes.append(next((i for i in firsts if alike(i, j)), j))
    return np.array(classes)


def sort_within(classes: Array, keys: Array) -> Array:
    """Return the permutation that sorts ``keys[..., K]`` among the members of each class."""
    order = np.empty(keys.shape, dtype=np.intp)
    for label in np.unique(classes):
        members = np.flatnonzero(classes == label)
        order[..., members] = members[np.argsort(keys[..., members], axis=-1, kind="stable")]
    return order


def permute_all(
    values: Mapping[str, Array],
    dims: Mapping[str, tuple[str, ...]],
    component_dims: Mapping[str, Array],
    order: Array,
    indicators: tuple[str, ...] = ("z",),
) -> dict[str, Array]:
    """Give label j to component ``order[..., j]``, in every variable and in ``z`` together.

    The values have the leading axes of ``order``, and then their ``dims``. ``component_dims``
    says which components each such dimension runs over.
    """
    leading = order.ndim - 1
    within = {
        dim: np.searchsorted(x, order[np.isin(order, x)]).reshape(*order.shape[:-1], -1)
        for dim, x in component_dims.items()
    }
    moved = dict(values)
    for name, value in values.items():
        for axis, dim in enumerate(dims.get(name, ()), start=leading):
            if dim in within:
                shape = [*order.shape[:-1], *[1] * (value.ndim - leading)]
                shape[axis] = value.shape[axis]
                moved[name] = np.take_along_axis(moved[name], within[dim].reshape(shape), axis)
    for name in values.keys() & indicators:
        if not component_dims.keys() & {*dims.get(name, ())}:
            z = values[name]
            labels = np.argsort(order, axis=-1).astype(z.dtype)
            flat = z.reshape(*order.shape[:-1], -1)
            moved[name] = np.take_along_axis(labels, flat, axis=-1).reshape(z.shape)
    return moved
