"""The exception and the warning that users can catch."""


class DataError(ValueError):
    """The data cannot be used as given. The message names the cause and the place.

    Examples
    --------
    >>> try:
    ...     pmm.marginal_mixture([1, 2, 0.5], k=1, family="poisson")
    ... except pmm.DataError as error:
    ...     "row 2 (0.5)" in str(error)
    True
    """


class MixtureWarning(UserWarning):
    """A fit finished, but its diagnostics found a problem.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(action="error", category=pmm.MixtureWarning):
    ...     model = pmm.marginal_mixture([1, 2, 4], k=1, family="poisson")
    ...     fit = pmm.sample(model, random_seed=1, progressbar=False)
    """
