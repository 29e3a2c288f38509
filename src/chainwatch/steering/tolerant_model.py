"""Evaluation of the user's model at points where it may raise, or return NaN or +inf.

Steering proposes points far outside the posterior, where many models were never meant to run.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from emcee.ensemble import _FunctionWrapper

from chainwatch.common.sampler_proxy import Sampler, SamplerProxy
from chainwatch.stats.arrays import Bools, Floats

# emcee has no types, and accepts many forms of each of these.
Blobs = Any
_ModelFunction = Any
_ModelInput = Any  # one point or several, as an array or by parameter name
_ModelResult = Any  # log_prob, alone or followed by blobs; None if the model raised


class TolerantEvaluation(NamedTuple):
    """The model's results, with one row for each point."""

    log_prob: Floats  # -inf where the model failed
    blobs: Blobs  # meaningless where the model failed
    is_failed: Bools


def compute_tolerant_log_prob(sampler: Sampler, coords: Floats) -> TolerantEvaluation:
    """Call the sampler's ``compute_log_prob``, but report failures of the model instead of raising.

    emcee still validates ``coords``, applies ``parameter_names`` and builds the array of blobs.
    """
    is_failed = np.zeros(len(coords), bool)

    def evaluate_points(points: _ModelInput) -> _ModelResult:
        results = _collect_results(sampler, points)
        failures = [_is_failure(result) for result in results]
        if not any(failures):
            return results
        is_failed[:] = failures
        # Another point's result has blobs of the shape and type that emcee expects.
        placeholder = -np.inf if all(failures) else results[failures.index(False)]
        return [
            placeholder if is_failure else result
            for result, is_failure in zip(results, failures, strict=True)
        ]

    proxy = SamplerProxy(sampler, {"log_prob_fn": evaluate_points, "vectorize": True})
    log_prob, blobs = type(sampler).compute_log_prob(proxy, coords)
    return TolerantEvaluation(np.where(is_failed, -np.inf, log_prob), blobs, is_failed)


def _collect_results(sampler: Sampler, points: _ModelInput) -> _ModelResult:
    """Return one result for each point, using the sampler's pool or its vectorized model."""
    call_model = partial(_call_model, sampler.log_prob_fn)
    if not sampler.vectorize:
        map_function = map if sampler.pool is None else sampler.pool.map
        return list(map_function(call_model, points))
    results = call_model(points)
    if results is not None:
        return results
    # The exception does not tell which points caused it.
    batches = (call_model(points[index : index + 1]) for index in range(len(points)))
    return [None if batch is None else batch[0] for batch in batches]


def _call_model(model: _ModelFunction, points: _ModelInput) -> _ModelResult:
    """Return None if the model raises: in a pool, an exception would discard the other results."""
    try:
        if isinstance(model, _FunctionWrapper):  # which would print a traceback
            return model.f(points, *model.args, **model.kwargs)
        return model(points)
    except Exception:
        return None


def _is_failure(result: _ModelResult) -> bool:
    log_prob = result[0] if isinstance(result, tuple | list) else result
    if log_prob is None:
        return True
    if not isinstance(log_prob, float):
        log_prob = np.ravel(log_prob)[0]
    return not log_prob < np.inf  # also true for NaN
