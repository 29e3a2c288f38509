"""Check that a group has emcee's layout, and holds the steps that it declares."""

import math

import h5py

from chainwatch.accumulator.layout import check_shape_limits
from chainwatch.common.errors import InputError

_MAX_IN_FLIGHT_VALUE_COUNT = 2**27  # no single write has more values in flight


class InconsistentFileError(InputError):
    """The file contradicts itself. On a network file system a write may still be arriving."""


def read_step_count(group: h5py.Group, chain: h5py.Dataset, log_prob: h5py.Dataset) -> int:
    """Return the steps that were written. The datasets are allocated ahead, so they cannot tell."""
    chain_shape = chain.shape
    log_prob_shape = log_prob.shape
    is_real = chain.dtype.kind in "fiu"
    if len(chain_shape) != 3 or log_prob_shape[1:] != chain_shape[1:2] or not is_real:
        raise InputError(
            f"not emcee's layout: chain {chain_shape} {chain.dtype}, log_prob {log_prob_shape}"
        )
    check_shape_limits(*chain_shape[1:])
    iteration = group.attrs.get("iteration")
    if iteration is None:
        raise InconsistentFileError(
            "the group has no 'iteration' attribute: it is not emcee's, or its writer was killed "
            "in the middle of a step"
        )
    step_count = int(iteration)
    row_count = min(chain_shape[0], log_prob_shape[0])
    if not 0 <= step_count <= row_count:
        raise InconsistentFileError(
            f"corrupt or truncated: 'iteration' is {step_count}, but it has {row_count} rows"
        )
    return step_count


def check_steps_written(chain: h5py.Dataset, step_count: int, file_size: int) -> None:
    """Refuse steps that were declared but never written, for which HDF5 would return zeros."""
    declared_count = step_count * chain.shape[1] * chain.shape[2]
    if declared_count * chain.dtype.itemsize <= file_size or chain.is_virtual or chain.external:
        return
    stored_count = chain.id.get_num_chunks() * math.prod(chain.chunks) if chain.chunks else 0
    if stored_count < declared_count:
        is_permanent = declared_count - stored_count > _MAX_IN_FLIGHT_VALUE_COUNT
        error_type = InputError if is_permanent else InconsistentFileError
        raise error_type(f"corrupt: it declares {step_count:,} steps, but they were never written")
