"""nutpie's compiled models, kept for as long as their PyMC model lives and stays the same."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pymc as pm

from pymc_mixtures.provenance import contents_of, same_contents
from pymc_mixtures.symbolic import reproducible_code

_compiled: WeakKeyDictionary[pm.Model, tuple[list[Any], Any]] = WeakKeyDictionary()


def _with_current_data(compiled: Any) -> Any | None:
    """Return it with what the shared variables hold now, unless that needs compiling."""
    names, updates = [variable.name for variable in compiled.shared_var_keys], {}
    for variable, key in compiled.shared_var_keys.items():
        now, then = variable.get_value(borrow=True), compiled.shared_data[key]
        if not np.array_equal(now, then):
            # A scalar may be the length of a dimension, on which the stored shapes depend.
            resized = np.shape(now) != then.shape or (then.ndim == 0 and then.dtype.kind == "i")
            if resized or variable.name is None or names.count(variable.name) > 1:
                return None
            updates[variable.name] = now
    return compiled.with_data(**updates)


def compiled_for(model: pm.Model) -> Any:
    """Compile a model, unless that was done for the same variables and sizes."""
    import nutpie  # slow to import, and no other engine needs it

    with reproducible_code():
        contents, compiled = _compiled.get(model, ([], None))
        if same_contents(model, contents) and (current := _with_current_data(compiled)):
            return current
        _compiled[model] = contents_of(model), nutpie.compile_pymc_model(model)
        return _compiled[model][1]
