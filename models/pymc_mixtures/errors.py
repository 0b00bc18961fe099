"""The exception and the warning that users can catch."""


class DataError(ValueError):
    """The data cannot be used as given. The message names the cause and the place."""


class MixtureWarning(UserWarning):
    """A fit finished, but its diagnostics found a problem."""
