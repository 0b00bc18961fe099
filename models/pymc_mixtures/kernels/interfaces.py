"""The fixed signatures through which the engine reaches families, priors and supports.

Shapes: B rows of data in a block, C prepared columns, k components, P numbers that hold one
component's parameters, S statistics of one component.

``log_density(block[C, B], params[k, P], out[k, B])``
    Add each component's log density of each row to ``out``.
``accumulate(block[C, B], shares[k, B], params[k, P], stats[k, S])``
    Add the sufficient statistics of the rows, weighted by ``shares``, to ``stats``. Shares are
    indicators in a sweep and memberships in EM.
``augment(block[C, B], shares[k, B], params[k, P], stats[k, S], rng)``
    Replaces ``accumulate`` in sweeps for a family with latent variables of its own, such as
    missing cells: it draws them, where ``accumulate`` takes their expectations.
``update(stats[k, S], params[k, P], column, prior[A, size], rng)``
    Draw the parameter that starts at ``column`` from its full conditional, and write it to
    every row of ``params``. There are several rows when they share the parameter.
``maximise(stats[k, S], params[k, P], column, floor[size]) -> bool``
    The same for EM's maximisation; true when the value was held at the floor.
``log_prior(value[size], prior[A, size]) -> float``
    The normalised log density of one parameter, given its prior's A arguments.
``constrain(free, value, lower, upper) -> float`` and ``unconstrain(value, free, lower, upper)``
    Map real numbers to a parameter, returning the log Jacobian, and back.
"""

from numba.types import boolean, float64, int64, void

from pymc_mixtures.kernels.jit import GENERATOR, MATRIX, VECTOR, interface

log_density_kernel, call_log_density = interface(void(MATRIX, MATRIX, MATRIX))
accumulate_kernel, call_accumulate = interface(void(MATRIX, MATRIX, MATRIX, MATRIX))
augment_kernel, call_augment = interface(void(MATRIX, MATRIX, MATRIX, MATRIX, GENERATOR))
update_kernel, call_update = interface(void(MATRIX, MATRIX, int64, MATRIX, GENERATOR))
maximise_kernel, call_maximise = interface(boolean(MATRIX, MATRIX, int64, VECTOR))
log_prior_kernel, call_log_prior = interface(float64(VECTOR, MATRIX))
constrain_kernel, call_constrain = interface(float64(VECTOR, VECTOR, float64, float64))
unconstrain_kernel, call_unconstrain = interface(void(VECTOR, VECTOR, float64, float64))
