"""Which components may trade labels, and how draws follow when they do."""

from collections.abc import Callable, Mapping

import numpy as np

from pymc_mixtures.kernels.jit import Array


def symmetry_classes(k: int, alike: Callable[[int, int], bool]) -> Array:
    """Label each component with the first one that it can be exchanged with.

    ``alike(i, j)`` tells whether swapping i and j changes nothing. That relation is transitive,
    so one member of each class is enough to test against.
    """
    classes: list[int] = []
    for j in range(k):
        classes.append(next((i for i in sorted(set(classes)) if alike(i, j)), j))
    return np.array(classes)


def sort_within(classes: Array, keys: Array) -> Array:
    """Return the permutation that sorts ``keys[..., K]`` among the members of each class."""
    order = np.empty(keys.shape, dtype=np.intp)
    for label in np.unique(classes):
        members = np.flatnonzero(classes == label)
        order[..., members] = members[np.argsort(keys[..., members], axis=-1, kind="stable")]
    return order


def permute_all(
    values: Mapping[str, Array], dims: Mapping[str, tuple[str, ...]], dim: str, order: Array
) -> dict[str, Array]:
    """Give label j to component ``order[..., j]``, in every variable and in ``z`` together.

    The values have the leading axes of ``order``, and then their ``dims``.
    """
    leading = order.ndim - 1
    moved = dict(values)
    for name, value in values.items():
        for axis in (leading + i for i, each in enumerate(dims.get(name, ())) if each == dim):
            shape = [*order.shape[:-1], *[1] * (value.ndim - leading)]
            shape[axis] = order.shape[-1]
            moved[name] = np.take_along_axis(moved[name], order.reshape(shape), axis=axis)
    if "z" in values:
        labels = np.argsort(order, axis=-1).astype(values["z"].dtype)
        moved["z"] = np.take_along_axis(labels, values["z"], axis=-1)
    return moved
